//! When a placed object moves, and when it must not.

use bothy_policy::schedule::Reason::*;

use super::*;

const ORDERED: &str = "clusterAffinities: [{affinityName: main, clusterNames: [a]}, \
    {affinityName: spare, clusterNames: [b]}]";

#[test]
fn a_divided_binding_is_due_only_for_a_cause() {
    type Change = fn(&mut World);
    let changes: [(&str, Change, bool); 13] = [
        ("nothing", |_| {}, false),
        ("a new member", |it| it.members.push(member("c", 9)), false),
        ("a taint", |it| it.member("a").taints = yaml(UNREACHABLE), false),
        ("an idle member leaves", |it| it.member("b").is_leaving = true, false),
        ("an old trigger", |it| it.spec.reschedule_triggered_at = Some(time(NOW)), false),
        ("no placement", |it| (it.spec.placement, it.spec.replicas) = (None, None), false),
        ("a trigger", World::trigger, true),
        ("replicas", |it| it.spec.replicas = Some(0), true),
        ("the placement", |it| it.follow(&[AGGREGATED]), true),
        ("a target leaves", |it| it.member("a").is_leaving = true, true),
        ("a target is gone", |it| it.members.retain(|member| member.name != "a"), true),
        ("no condition", |it| it.status.conditions.clear(), true),
        ("a failure", |it| it.status.conditions[0].status = "False".into(), true),
    ];
    for (name, change, is_due) in changes {
        let mut world = World::new("a=9 b=0", 2, &[BY_ROOM]);
        assert!(world.is_due());
        world.placed();
        change(&mut world);
        assert_eq!(world.is_due(), is_due, "{name}");
    }
    for (replicas, strategy) in [(Some(2), ""), (None, BY_ROOM)] {
        let mut world = World::new("a=9", 0, &[strategy]);
        world.spec.replicas = replicas;
        world.placed();
        assert!(world.is_due(), "{replicas:?}");
    }
}

#[test]
fn a_target_that_turns_unreachable_keeps_its_workload() {
    let (one, one_region) = (spread((1, 1), (0, 0)), spread((1, 1), (1, 1)));
    for placement in [
        &[&*one][..],
        &[&one_region],
        &[&one_region, BY_ROOM],
        &[&one, AGGREGATED],
        &[ORDERED],
        &[ORDERED, BY_ROOM],
    ] {
        let mut world = World::new("a=9 b=0", 3, placement);
        assert_eq!(world.placed(), "a=3");
        world.report("b=99");
        *world.member("a") =
            Member { taints: yaml(UNREACHABLE), summary: None, apis: "".into(), ..member("a", 0) };
        assert_eq!(world.placed(), "a=3", "{placement:?}");
        assert_eq!(world.scaled(2), "a=2", "{placement:?}");
    }
}

#[test]
fn a_target_that_is_too_small_gives_way_within_the_spread() {
    for (regions, region_of_b) in [((0, 0), "b"), ((1, 1), "b"), ((1, 1), "a")] {
        let mut world = World::new("a=5 b=4", 3, &[&spread((1, 1), regions), BY_ROOM]);
        world.member("b").region = region_of_b.into();
        assert_eq!(world.placed(), "a=3");
        world.report("a=2 b=20");
        assert_eq!(world.scaled(5), "a=5");
        world.report("a=0");
        assert_eq!(world.scaled(6), "b=6");
    }
}

#[test]
fn ordered_affinities_stay_with_the_term_that_works() {
    let mut world = World::new("a=2 b=9", 3, &[ORDERED, BY_ROOM]);
    let outcome = world.run();
    assert_eq!((&*shown(&outcome.clusters), &*outcome.affinity), ("b=3", "spare"));
    assert_eq!(outcome.message, "placed in 1 cluster by affinity spare");
    world.report("a=9");
    assert_eq!(world.scaled(4), "b=4");
    let mut triggered = world.clone();
    triggered.trigger();
    assert_eq!(triggered.placed(), "a=4");

    // With the last term gone, the first is better than none.
    world.member("b").is_leaving = true;
    assert_eq!(world.placed(), "a=4");
    world.spec.replicas = Some(50);
    assert_eq!(
        world.refused(Unschedulable, "a=4"),
        "affinity main: not enough room for 50 replicas (b: being deleted; a: too little room). \
         affinity spare: no cluster fits (b: being deleted; a: ruled out by the affinity's clusterNames)"
    );
}

#[test]
fn overflow_fills_in_order_and_drains_in_reverse() {
    let tiers = "clusterAffinities: [{affinityName: main, clusterNames: [a], overflowAffinities: \
        [{affinityName: near, clusterNames: [a, b]}, {affinityName: far, clusterNames: [c]}]}]";
    let mut world = World::new("a=3 b=2 c=50 d=50", 4, &[tiers, BY_ROOM]);
    assert_eq!(world.placed(), "a=3 b=1");
    world.report("a=0 b=1");
    assert_eq!(world.scaled(8), "a=3 b=2 c=3");
    assert_eq!(world.scaled(4), "a=3 b=1");
    world.report("a=5");
    assert_eq!(world.scaled(5), "a=4 b=1");
    world.trigger();
    assert_eq!(world.placed(), "a=5");
    world.spec.replicas = None;
    assert_eq!(world.placed(), "a=0");
}
