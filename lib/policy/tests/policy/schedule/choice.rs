//! Which members are used, and what is said of the others.

use bothy_policy::schedule::{Reason::*, schedule};

use super::*;

#[test]
fn an_affinity_takes_the_members_that_pass_all_its_tests() {
    let field = |key, operator, value| {
        format!(
            "fieldSelector: {{matchExpressions: [{{key: {key}, operator: {operator}, values: [{value}]}}]}}"
        )
    };
    for (affinity, expected) in [
        ("", "a=2 b=2 c=2"),
        ("clusterNames: [c, a, absent]", "a=2 c=2"),
        ("clusterNames: [a, b], exclude: [a]", "b=2"),
        ("labelSelector: {matchLabels: {tier: edge}}", "b=2"),
        (&field("region", "NotIn", "a"), "b=2 c=2"),
        (&field("zone", "In", "z2"), "c=2"),
    ] {
        let mut world =
            World::new("c=0 a=0 b=0", 2, &[&format!("clusterAffinity: {{{affinity}}}")]);
        world.member("b").labels = yaml("tier: edge");
        world.member("c").zones = yaml("[z1, z2]");
        assert_eq!(world.placed(), expected, "{affinity}");
    }
}

#[test]
fn a_taint_must_be_tolerated() {
    for (effect, toleration, fits) in [
        ("PreferNoSchedule", "key: other", true),
        ("NoSchedule", "key: other, operator: Exists", false),
        ("NoExecute", "key: k", false),
        ("NoExecute", "key: k, value: v", true),
        ("NoExecute", "key: k, operator: '', value: w", false),
        ("NoSchedule", "key: k, operator: Equal, value: v, effect: NoSchedule", true),
        ("NoSchedule", "key: k, operator: Exists, effect: NoExecute", false),
        ("NoSchedule", "operator: Exists", true),
    ] {
        let mut world = World::new("a=0", 1, &[&format!("clusterTolerations: [{{{toleration}}}]")]);
        world.member("a").taints = yaml(&format!("[{{key: k, value: v, effect: {effect}}}]"));
        assert_eq!(world.run().reason == Success, fits, "{effect} {toleration}");
    }
}

#[test]
fn a_failure_says_why_each_member_was_ruled_out() {
    let placement = [
        "clusterAffinity: {exclude: [a, b]}",
        "spreadConstraints: [{spreadByField: cluster}, {spreadByField: zone}]",
    ];
    let mut world = World::new("a=1 b=1 c=1 d=1 e=1 f=1 g=1", 1, &placement);
    world.spec.clusters = targets("a=1 c=1");
    world.member("c").is_leaving = true;
    world.spec.graceful_eviction_tasks = yaml("[{fromCluster: d, reason: r, producer: p}]");
    world.members[5..].iter_mut().for_each(|member| member.zones = yaml("[z]"));
    world.member("f").taints = yaml("[{key: gpu, value: only, effect: NoSchedule}]");
    world.member("g").apis = "\napps/v1 DeploymentConfig\n".into();
    assert_eq!(
        world.refused(NoClusterFit, ""),
        "no cluster fits (c: being deleted; d: being evicted from; \
         g: no API for apps/v1 Deployment reported; e: no zone to spread by; \
         a, b: ruled out by the affinity's exclude; f: untolerated taint gpu=only:NoSchedule)"
    );
    assert_eq!(World::new("", 1, &[]).refused(NoClusterFit, ""), "there are no clusters");
}

#[test]
fn the_message_is_bounded_and_the_verdicts_are_whole() {
    let mut world = World::new("", 1, &[]);
    world.members.extend((0..1000).map(|n| member(&format!("site-{n:04}"), 1)));
    let taints: Vec<_> = yaml(UNREACHABLE);
    world.members.iter_mut().for_each(|member| member.taints.clone_from(&taints));
    let message = world.refused(NoClusterFit, "");
    assert!(message.contains("site-0049 and 950 more: untolerated taint cluster."), "{message}");

    for member in &mut world.members {
        member.taints[0].value = Some(format!("ééé{}", member.name));
    }
    let outcome = world.run();
    assert!((4000..=4096).contains(&outcome.message.len()) && outcome.message.ends_with("..."));
    assert_eq!(outcome.verdicts.len(), 1000);
    assert!(outcome.verdicts.iter().all(|verdict| verdict.why.contains(&verdict.member)));
}

#[test]
fn spread_constraints_select_clusters_and_regions() {
    let rooms = "e1=9 e2=8 e3=1 n1=20 w1=7 w2=6";
    for (clusters, regions, strategy, replicas, expected) in [
        ((0, 2), (0, 0), "", 1, "e1=1 n1=1"),
        ((2, 0), (0, 0), "", 1, "e1=1 e2=1 e3=1 n1=1 w1=1 w2=1"),
        ((1, 2), (0, 0), BY_ROOM, 29, "e1=9 n1=20"),
        // Regions rank by the clusters that could run a full copy.
        ((2, 2), (2, 2), "", 1, "e1=1 w1=1"),
        ((2, 3), (2, 2), "", 1, "e1=1 e2=1 w1=1"),
        ((1, 0), (1, 0), "", 10, "n1=10"),
        ((2, 0), (1, 0), "", 10, "e1=10 e2=10 e3=10 n1=10"),
        ((2, 2), (1, 1), "", 10, "e1=10 e2=10"),
        ((3, 3), (3, 3), "", 1, "e1=1 n1=1 w1=1"),
        // With division, by their room.
        ((1, 3), (1, 1), AGGREGATED, 19, "n1=19"),
    ] {
        let spread = spread(clusters, regions);
        let mut world = World::new(rooms, replicas, &[&spread, strategy]);
        assert_eq!(world.placed(), expected, "{spread} {strategy}");
    }
    for (clusters, regions, strategy, cause) in [
        ((7, 0), (0, 0), "", "minGroups asks for 7 clusters, and only 6 can be used ("),
        ((4, 4), (4, 4), "", "minGroups asks for 4 regions, and only 3 can be used ("),
        ((4, 4), (1, 1), "", "minGroups asks for 4 clusters, which cannot be found in 1 region ("),
        ((1, 2), (0, 0), BY_ROOM, "not enough room for 30 replicas within the spread ("),
    ] {
        let mut world = World::new(rooms, 30, &[&spread(clusters, regions), strategy]);
        let message = world.refused(Unschedulable, "");
        assert!(message.starts_with(cause), "{message}");
    }
}

#[test]
fn hundreds_of_regions_are_no_obstacle() {
    let mut world = World::new("", 1, &[&spread((600, 600), (250, 300))]);
    let sizes = (0..500).flat_map(|region| (0..=region % 3).map(move |n| (region, n)));
    world.members.extend(sizes.map(|(region, n)| member(&format!("r{region}-{n}"), 1)));
    assert_eq!(world.run().clusters.len(), 600);
}

#[test]
fn what_has_no_effect_is_told() {
    let mut world = World::new("a=0 b=0", 4, &[EVENLY, &spread((1, 1), (0, 0))]);
    assert_eq!(world.placed(), "a=2 b=2");
    let told = "placed in 2 clusters; minGroups and maxGroups have no effect with static weights";
    assert_eq!(world.run().message, told);
    world.follow(&[
        "spreadConstraints: [{maxGroups: 1}, {spreadByLabel: a}]",
        "workloadAffinity: {}",
    ]);
    let told = "placed in 1 cluster; spreadByLabel has no effect; workloadAffinity has no effect";
    assert_eq!(world.run().message, told);
}

#[test]
fn a_placement_that_makes_no_sense_moves_nothing() {
    let selector =
        |kind, test| format!("clusterAffinity: {{{kind}: {{matchExpressions: [{{{test}}}]}}}}");
    let weights = "replicaScheduling: {weightPreference: {staticWeightList: [{targetCluster: {}, weight: 0}]}}";
    for (placement, cause) in [
        ("clusterAffinity: {}, clusterAffinities: [{affinityName: a}]", "both set"),
        ("clusterAffinities: [{affinityName: ''}]", "no affinityName"),
        ("clusterAffinities: [{affinityName: a}, {affinityName: a}]", "are named \"a\""),
        (
            "clusterAffinities: [{affinityName: a, overflowAffinities: [{affinityName: b}]}]",
            "need dyn",
        ),
        (&selector("fieldSelector", "key: rack, operator: In"), "key is \"rack\""),
        (&selector("fieldSelector", "key: zone, operator: Exists"), "operator is \"Exists\""),
        (&selector("labelSelector", "key: k, operator: in"), "operator is \"in\""),
        (&selector("labelSelector", "key: k, operator: In"), "no values"),
        ("clusterTolerations: [{operator: Gt}]", "operator is \"Gt\""),
        (weights, "below 1"),
        ("spreadConstraints: [{minGroups: -1}]", "negative"),
        ("spreadConstraints: [{minGroups: 3, maxGroups: 2}]", "maxGroups is below minGroups"),
        ("spreadConstraints: [{}, {spreadByField: cluster}]", "the same spreadByField"),
        ("spreadConstraints: [{spreadByField: region}]", "by cluster too"),
        ("spreadConstraints: [{spreadByLabel: rack}]", "not supported"),
        ("spreadConstraints: [{spreadByLabel: rack, spreadByField: cluster}]", "both set"),
        (&spread((1, 1), (2, 2)), "above maxGroups for clusters"),
    ] {
        let mut world = World::new("a=9 b=9 c=9", 2, &[placement]);
        world.spec.clusters = targets("gone=2 b=2 a=2");
        world.member("b").is_leaving = true;
        let message = world.refused(SchedulerError, "a=2");
        assert!(message.starts_with("invalid placement: ") && message.contains(cause), "{message}");
    }
    assert!(World::new("a=1", -1, &[]).refused(SchedulerError, "").contains("negative"));
}

#[test]
fn every_step_is_told_under_karmadas_name() {
    let world = World::new("a=1 b=1", 1, &[]);
    let mut steps = Vec::new();
    schedule(world.request(), &Vec::from_iter(&world.members), &mut |step| {
        steps.push(format!("{}/{}", step.extension_point, step.plugin.unwrap_or_default()));
    });
    assert_eq!(
        steps.join(" "),
        "Filter/ClusterAffinity Filter/ClusterEviction Filter/SpreadConstraint \
         Filter/TaintToleration Filter/APIEnablement Filter/ Score/ClusterLocality Score/ \
         Select/ AssignReplicas/"
    );
}
