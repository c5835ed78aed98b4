//! The least and the most replicas for each member.

use bothy_policy::schedule::{Reason::*, limits_fault};
use serde_json::{Value, json};

use super::{division::weighted, *};

/// The annotation that gives each of these members its minimum and maximum.
pub fn written<'a>(ranges: impl Iterator<Item = (&'a str, i64, Option<i64>)>) -> String {
    let entry = |(name, min, max)| json!({"targetCluster": {"clusterNames": [name]}, "min": min, "max": max});
    Value::from_iter(ranges.map(entry)).to_string()
}

/// Each member is `NAME:WEIGHT:MIN:MAX`, where the maximum may be empty.
fn world(members: &str, replicas: i32) -> World {
    let members =
        Vec::from_iter(members.split_whitespace().map(|it| Vec::from_iter(it.split(':'))));
    let weights = members.iter().map(|it| (it[0], it[1].parse().unwrap()));
    let weights = Vec::from_iter(weights.filter(|(_, weight)| *weight > 0));
    let mut world = World::new("", replicas, &[&weighted(&weights)]);
    world.members.extend(members.iter().map(|it| member(it[0], 0)));
    let ranges = members.iter().map(|it| (it[0], it[2].parse().unwrap(), it[3].parse().ok()));
    World { limits: Some(written(ranges)), ..world }
}

fn limited(limits: &str, replicas: i32, placement: &[&str]) -> World {
    World { limits: Some(limits.into()), ..World::new("a=0 b=0 c=0", replicas, placement) }
}

/// Each line is `OBJECT | REPLICAS | MEMBERS | SHARES`, as the planner of KubeFed 0.10.0 gave them.
const BY_KUBEFED: &str = "
    test/db | 1 | a:1:0: b:1:0: c:1:0: | a=1
    test/db | 11445516 | a:0:0: b:3:0:93774911 c:1:42231109: | c=11445516
    shop/api | 12 | a:3:0: b:3:0: c:7:0: d:6:0: | a=1 b=2 c=5 d=4
    shop/web | 16 | a:110:1: b:917:9: c:333:6: d:718:4:4 | b=9 c=3 d=4
    kiosk | 24 | a:0:0:0 b:0:5: c:1:0:2 d:1:0: | b=5 c=2 d=17
    test/db | 101 | a:5:0: b:5:0:68 c:3:79:92 | a=9 b=9 c=83
    shop/api | 16 | a:0:0: b:1:3:4 c:0:0:1 d:1:4:5 e:1:0:4 | b=4 d=5 e=4
    shop/api | 12 | a:4:0:2 b:0:0:2 c:5:0:1 d:9:2: | a=2 c=1 d=9
    test/db | 8 | a:0:0:2 b:1:0: c:1:0:0 d:0:0:0 e:0:0: | b=8
    shop/api | 37 | a:3:0:0 b:3:0: c:1:0:10 d:1:0: e:3:2: | b=13 c=5 d=4 e=15
    kiosk | 5 | a:9:0: b:1:0: c:4:0: d:3:0:1 | a=3 c=2
    shop/api | 1 | a:1:0: b:0:0:5 c:0:0:4 d:1:0:2 | d=1
    kiosk | 24 | a:8:0:4 b:4:0:0 c:0:4: | a=4 c=4
    kiosk | 4 | a:974:0: b:583:0:1 c:38:0:1 d:86:0:0 e:492:0: | a=2 b=1 e=1
    shop/api | 11 | a:1:2:4 b:1:1:1 c:1:2:4 d:1:0:2 | a=4 b=1 c=4 d=2
    shop/api | 18 | a:0:0: b:0:0:1 c:1:0:3 d:1:0:4 | c=3 d=4
    shop/web | 3 | a:0:0:1 b:7:0:2 c:3:0:1 d:4:0:2 | b=2 d=1";

#[test]
fn replicas_are_divided_as_by_kubefed() {
    for row in BY_KUBEFED.trim().lines() {
        let parts = Vec::from_iter(row.split('|').map(str::trim));
        let mut world = world(parts[2], parts[1].parse().unwrap());
        let (namespace, name) = parts[0].split_once('/').unwrap_or(("", parts[0]));
        (world.spec.resource.namespace, world.spec.resource.name) = (namespace.into(), name.into());
        assert_eq!(shown(&world.run().clusters), parts[3], "{row}");
    }
}

#[test]
fn an_empty_list_changes_the_rounding() {
    let mut world = limited("[]", 7, &[&weighted(&[("a", 5), ("b", 2), ("c", 1)])]);
    assert_eq!(world.placed(), "a=5 b=2");
    world.limits = None;
    assert_eq!(world.placed(), "a=4 b=2 c=1");
}

#[test]
fn the_first_match_counts_in_yaml_or_json_and_no_weights_are_equal_ones() {
    let region =
        "{fieldSelector: {matchExpressions: [{key: region, operator: In, values: [a, b]}]}}";
    for limits in [
        &format!(
            "- targetCluster: {{exclude: [b, c]}}\n  max: 1\n- {{targetCluster: {region}, max: 2}}"
        ),
        "\u{feff}# With CRLF\r\n- {targetCluster: {clusterNames: [c, no]}}\r\n- targetCluster:\r\n    exclude: [a]\r\n  max: 2\r\n- max: 1\r\n",
        "[\n\t{\"targetCluster\": {\"clusterNames\": [\"c\"]}, \"max\": null},\n\t{\"targetCluster\":{\"exclude\":[\"a\"]},\"max\":2},{\"max\":1}\n]",
    ] {
        let outcome = limited(limits, 10, &[EVENLY]).run();
        assert_eq!(shown(&outcome.clusters), "a=1 b=2 c=7", "{}", outcome.message);
        assert_eq!(outcome.verdicts[1].why, "weight 1, at most 2");
    }
}

#[test]
fn what_the_maximums_leave_over_is_told_and_goes_to_a_member_that_joins() {
    let mut world = limited("[{max: 2}]", 7, &[EVENLY]);
    let outcome = world.run();
    assert_eq!((outcome.reason, &*shown(&outcome.clusters)), (Success, "a=2 b=2 c=2"));
    assert!(
        outcome.message.contains("; only 6 of 7 replicas are placed: bothy.dev/replica-limits")
    );
    assert_eq!(world.run(), outcome);
    world.members.push(member("d", 0));
    assert!(world.is_due());
    assert_eq!(world.run().message, "placed in 4 clusters");
    assert!(!world.is_due());

    world.limits = Some("[{max: 0}]".into());
    assert_eq!(
        world.refused(NoClusterFit, ""),
        "no cluster fits (a, b, c, d: weight 1, at most 0)"
    );
}

#[test]
fn minimums_above_the_replicas_are_met_by_weight() {
    let outcome = world("a:1:3: b:2:3: c:0:3:", 4).run();
    assert_eq!((outcome.reason, &*shown(&outcome.clusters)), (Success, "a=1 b=3"));
    assert!(outcome.message.contains("too few replicas for the minimums"));
}

#[test]
fn the_first_affinity_that_holds_all_is_used_or_else_the_one_that_holds_most() {
    let terms = "clusterAffinities: [{affinityName: p, clusterNames: [a]}, \
                 {affinityName: q, clusterNames: [b, c]}]";
    for (replicas, wanted) in [(2, "a=2"), (4, "b=2 c=2"), (9, "b=2 c=2")] {
        assert_eq!(limited("[{max: 2}]", replicas, &[terms, EVENLY]).placed(), wanted);
    }
}

#[test]
fn a_tainted_target_that_gets_nothing_does_not_sway_the_others() {
    let mut world = world("a:4:0: b:3:0: c:2:0: d:1:0:", 10);
    assert_eq!(world.placed(), "a=4 b=3 c=2 d=1");
    world.member("d").taints = yaml(UNREACHABLE);
    // With d in the first round, a, b and c would get 5, 3 and 2.
    world.limits = Some("[{targetCluster: {clusterNames: [d]}, max: 0}]".into());
    let first = world.placed();
    assert_eq!((&*first, &*world.placed()), ("a=5 b=4 c=1", "a=5 b=4 c=1"));
}

#[test]
fn a_kind_without_replicas_goes_everywhere_and_the_largest_numbers_are_exact() {
    let mut unsized_ = limited("[{max: 0}]", 0, &[EVENLY]);
    unsized_.spec.replicas = None;
    assert_eq!(unsized_.placed(), "a=0 b=0 c=0");
    let most = i64::MAX;
    let mut huge = world(&format!("a:{most}:0:5 b:{most}:1:{most} c:1:7:"), i32::MAX);
    assert_eq!(huge.placed(), "a=5 b=2147483634 c=8");
}

#[test]
fn a_fault_is_named_and_leaves_the_targets() {
    let (deep, long) = ("[".repeat(100_000), " ".repeat(300_000));
    let duplicated = "replicaScheduling: {replicaSchedulingType: Duplicated}";
    let odd = [
        ("", "expected a list"),
        ("{min: 1}", "expected a list"),
        ("[{min: 1}", "line"),
        ("[{min: 1, min: 2}]", "min"),
        ("[]\n---\n[]", "document"),
        (&deep, ""),
        (&long, "longer than 262144 bytes"),
        ("[{}, null]", "entry 2: it is not a map"),
        ("[{minReplicas: 1}]", "\"minReplicas\", not one of targetCluster, min, max"),
        ("[{min: -1}]", "min is -1, not a whole number"),
        ("[{max: 1.5}]", "max is 1.5"),
        ("[{max: '1'}]", "max is \"1\""),
        ("[{min: 2, max: 1}]", "max is below min"),
        ("[{targetCluster: [a]}]", "targetCluster: expected clusterNames"),
        ("[{targetCluster: {clusterName: []}}]", "clusterName"),
        ("[{targetCluster: {clusterNames: a}}]", "targetCluster: invalid type"),
        ("[{targetCluster: {labelSelector: {site: a}}}]", "site"),
        (
            "[{targetCluster: {labelSelector: {matchExpressions: [{key: k, operator: In}]}}}]",
            "no values",
        ),
        (
            "[{targetCluster: {fieldSelector: {matchExpressions: [{key: town}]}}}]",
            "takes provider, region or zone",
        ),
    ];
    let unfit = [
        ("", "has no replicaScheduling"),
        (duplicated, "is Duplicated"),
        (AGGREGATED, "is Aggregated"),
        (BY_ROOM, "has dynamicWeight"),
    ];
    let odd = odd.into_iter().map(|(limits, says)| (limits, EVENLY, says));
    for (limits, placement, says) in odd.chain(unfit.map(|(it, says)| ("[]", it, says))) {
        let mut world = limited(limits, 3, &[placement]);
        world.spec.clusters = targets("a=3");
        let message = world.refused(SchedulerError, "a=3");
        assert!(message.starts_with("invalid bothy.dev/replica-limits: "), "{message}");
        assert!(message.contains(says), "{message}");
        assert_eq!(limits_fault(limits, world.spec.placement.as_ref().unwrap()), Some(message));
    }
}
