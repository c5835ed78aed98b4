//! How many replicas each member gets.

use bothy_policy::{
    names::fnv,
    schedule::{Reason::*, in_proportion},
};

use super::*;

/// The names of a rule are joined by commas.
pub fn weighted(rules: &[(&str, i64)]) -> String {
    let rule = |(names, weight): &(&str, i64)| {
        format!("{{targetCluster: {{clusterNames: [{names}]}}, weight: {weight}}}")
    };
    let rules = Vec::from_iter(rules.iter().map(rule)).join(", ");
    format!("replicaScheduling: {{weightPreference: {{staticWeightList: [{rules}]}}}}")
}

#[test]
fn the_worked_examples_of_rounding_hold() {
    let (even, odd) = ("a", "b");
    assert_eq!((fnv(even) % 2, fnv(odd) % 2), (0, 1));
    let weights = weighted(&[("a", 2), ("b, c", 1)]);
    for (replicas, uid, expected) in [
        (7, even, "a=3 b=2 c=2"),
        (7, odd, "a=3 b=2 c=2"),
        (6, even, "a=3 b=2 c=1"),
        (6, "", "a=3 b=2 c=1"),
        (6, odd, "a=3 b=1 c=2"),
    ] {
        let mut world = World::new("a=0 b=0 c=0", replicas, &[&weights]);
        world.spec.resource.uid = uid.into();
        assert_eq!(world.placed(), expected, "{replicas} {uid:?}");
    }
    let mut world = World::new("a=10 b=8 c=2", 12, &[AGGREGATED]);
    world.keeps_empty = true;
    assert_eq!(world.placed(), "a=7 b=5 c=0");
}

#[test]
fn static_weights_take_the_largest_rule_and_ignore_room() {
    let huge = i64::MAX;
    for (rules, replicas, expected) in [
        (&[("a, b", 1), ("a", 3), ("a", 2)][..], 8, "a=6 b=2"),
        (&[("elsewhere", 5)], 7, "a=3 b=2 c=2"),
        (&[], 2, "a=1 b=1"),
        // As floating-point numbers these weights are equal.
        (&[("a", huge - 1), ("b", huge)], 1, "b=1"),
        (&[("a", huge - 1), ("b", huge), ("c", 1)], i32::MAX, "a=1073741823 b=1073741824"),
    ] {
        assert_eq!(World::new("a=1 b=1 c=1", replicas, &[&weighted(rules)]).placed(), expected);
    }
}

#[test]
fn completions_follow_the_replicas() {
    for (total, replicas, expected) in [
        (10, "b=3 a=1 c=0", "b=7 a=3 c=0"),
        (3, "a=0 b=0", "a=2 b=1"),
        (-1, "a=1", "a=0"),
        (1, "", ""),
    ] {
        assert_eq!(shown(&in_proportion(total, &targets(replicas), "")), expected);
    }
}

#[test]
fn scaling_moves_no_replica_until_the_trigger() {
    let mut world = World::new("a=6 b=3 c=0", 6, &[BY_ROOM]);
    assert_eq!(world.placed(), "a=4 b=2");
    world.report("a=0 b=10 c=30");
    assert_eq!(world.scaled(10), "a=4 b=3 c=3");
    assert_eq!(world.scaled(4), "a=2 b=1 c=1");
    world.trigger();
    assert_eq!(world.placed(), "b=1 c=3");

    let mut world = World::new("a=5 b=4 c=3", 4, &[AGGREGATED]);
    assert_eq!(world.placed(), "a=4");
    world.report("a=2 b=20");
    assert_eq!(world.scaled(6), "a=6");
    world.report("a=0");
    assert_eq!(world.scaled(9), "a=6 b=3");
    assert_eq!(world.scaled(5), "a=5");
    world.trigger();
    assert_eq!(world.placed(), "b=5");
}

#[test]
fn too_little_room_keeps_the_targets_and_the_message() {
    let mut world = World::new("a=4 b=2 c=0", 3, &[BY_ROOM]);
    world.member("c").summary = None;
    assert_eq!(world.placed(), "a=2 b=1");
    world.spec.replicas = Some(20);
    let message =
        "not enough room for 20 replicas (c: no resources reported; a, b: too little room)";
    assert_eq!(world.refused(Unschedulable, "a=2 b=1"), message);
    world.report("a=3 b=0");
    assert_eq!(world.refused(Unschedulable, "a=2 b=1"), message);
    assert_eq!(world.run().verdicts[0].why, "too little room (had 2, room for 3 more)");
    world.member("b").is_leaving = true;
    world.refused(Unschedulable, "a=2");
}

#[test]
fn empty_shares_are_dropped_unless_they_are_kept() {
    for (replicas, strategy, dropped, kept) in [
        (Some(1), EVENLY, "a=1", "a=1 b=0"),
        (Some(0), "", "", "a=0 b=0"),
        (Some(0), BY_ROOM, "", "a=0 b=0"),
        (None, BY_ROOM, "a=0 b=0", "a=0 b=0"),
        (None, &weighted(&[("a", 1)]), "a=0 b=0", "a=0 b=0"),
        (None, &spread((1, 1), (0, 0)), "a=0", "a=0"),
    ] {
        for (keeps_empty, expected) in [(false, dropped), (true, kept)] {
            let mut world = World::new("a=0 b=0", 0, &[strategy]);
            (world.spec.replicas, world.keeps_empty) = (replicas, keeps_empty);
            world.spec.replica_requirements = Some(Default::default());
            assert_eq!(world.placed(), expected, "{replicas:?} {strategy}");
        }
    }
    let mut weightless = World::new("a=0 b=0", 0, &[BY_ROOM]);
    weightless.spec.replica_requirements = None;
    assert_eq!(weightless.placed(), "a=0 b=0");
}

#[test]
fn room_is_estimated_from_summaries_and_models() {
    let sums = "allocatable: {pods: 500, cpu: 40, memory: 100Gi, example.com/gpu: 4}, \
        allocated: {pods: 90, cpu: 9, example.com/gpu: 1}, allocating: {pods: 10, cpu: 500m}";
    let graded = |counts| format!("{sums}, allocatableModelings: [{counts}]");
    let (few, many) = (
        graded("{grade: 0, count: 1}, {grade: 1, count: 2}, {grade: 7, count: 9}"),
        graded("{grade: 1, count: 9223372036854775807}, {grade: 0, count: -5}"),
    );
    let models = "[{grade: 0, ranges: [{name: cpu, min: 0, max: 4}, {name: memory, min: 0, max: 16Gi}]}, \
        {grade: 1, ranges: [{name: cpu, min: 4, max: 99}, {name: memory, min: 16Gi, max: 99Gi}]}]";
    for (summary, request, room) in [
        (sums, "", 400),
        (sums, "cpu: 250m", 122),
        (sums, "cpu: 250m, memory: 3Gi", 33),
        (sums, "cpu: 1m, absent: 0", 400),
        (sums, "absent: 1", 0),
        ("allocatable: {cpu: 4}", "cpu: 1", 0),
        ("allocatable: {pods: 9, cpu: 1}, allocated: {cpu: 3}", "cpu: 1", 0),
        ("allocatable: {pods: 1e28, cpu: 1e28}", "cpu: 1m", i32::MAX),
        (&few, "cpu: 1500m", 4),
        (&few, "cpu: 1, memory: 9Gi", 2),
        (&few, "cpu: 1m", 220),
        (&few, "cpu: 1, example.com/gpu: 1", 3),
        (&many, "cpu: 1", 400),
    ] {
        let mut world = World::new("a=0", 1, &[BY_ROOM]);
        world.spec.replica_requirements = Some(yaml(&format!("resourceRequest: {{{request}}}")));
        world.member("a").summary = Some(yaml(&format!("{{{summary}}}")));
        world.member("a").models = yaml(models);
        let why = world.run().verdicts.remove(0).why;
        let told = why.trim_end_matches(')').ends_with(&format!("room for {room}"));
        assert!(told, "{request} in {summary}: {why}");
    }
}
