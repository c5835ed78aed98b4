//! What holds for every placement, member and history.

use std::{
    cmp::Ordering::{Equal, Less},
    collections::BTreeSet,
};

use bothy_policy::{
    names::fnv,
    schedule::{Reason::*, in_proportion},
};
use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};

use super::{division::weighted, *};

/// The definition, one replica at a time.
fn webster(total: i32, weights: &[i32], uid: &str) -> Vec<i32> {
    let mut held = vec![0; weights.len()];
    let is_descending = !uid.is_empty() && fnv(uid) % 2 == 1;
    for _ in 0..total {
        let next = (0..weights.len()).min_by(|&a, &b| {
            let claim = |of: usize, to: usize| i64::from(weights[of]) * i64::from(2 * held[to] + 1);
            let by_name = if is_descending { b.cmp(&a) } else { a.cmp(&b) };
            claim(b, a).cmp(&claim(a, b)).then(held[a].cmp(&held[b])).then(by_name)
        });
        held[next.unwrap()] += 1;
    }
    held
}

const NAMES: [&str; 8] = ["e1", "e2", "e3", "n1", "s1", "s2", "w1", "w2"];

fn members() -> impl Strategy<Value = Vec<Member>> {
    vec((0..12, 0..14), NAMES.len()).prop_map(|all| {
        let one = |(name, (room, fate)): (&str, _)| {
            let mut member = member(name, room);
            match fate {
                0 => return None,
                1 => member.is_leaving = true,
                2 => member.summary = None,
                3 | 4 => member.taints = yaml(UNREACHABLE),
                _ => {}
            }
            Some(member)
        };
        NAMES.into_iter().zip(all).filter_map(one).collect()
    })
}

/// With whether it divides, and whether it heeds room.
fn placement() -> impl Strategy<Value = (Vec<String>, bool, bool)> {
    let names = || prop::sample::subsequence(&NAMES[..], 1..7).prop_map(|names| names.join(", "));
    let bounds = |least| (least..4_usize, option::of(0..3_usize));
    let parts =
        (0..4, 0..3, [names(), names(), names()], option::of((bounds(1), bounds(0))), 1..9_i64);
    parts.prop_map(|(strategy, affinity, [a, b, c], constraints, weight)| {
        let heeds_room = strategy > 1;
        let weights = weighted(&[(&b, weight), (&c, 2)]);
        let overflow = format!("overflowAffinities: [{{affinityName: o, clusterNames: [{c}]}}]");
        let overflow = if heeds_room { &overflow } else { "" };
        let max = |(min, more): (usize, Option<usize>)| (min, more.map_or(0, |more| min + more));
        let mut fields = Vec::from_iter(constraints.map(|(c, r)| spread(max(c), max(r))));
        fields.extend(match affinity {
            0 => None,
            1 => Some(format!("clusterAffinity: {{clusterNames: [{a}]}}")),
            _ => Some(format!(
                "clusterAffinities: [{{affinityName: p, clusterNames: [{a}], {overflow}}}, \
                 {{affinityName: q, clusterNames: [{b}]}}]"
            )),
        });
        fields.push(["", &weights, BY_ROOM, AGGREGATED][strategy as usize].into());
        (fields, strategy > 0, heeds_room)
    })
}

fn held(targets: &[Target], name: &str) -> i64 {
    targets.iter().find(|it| it.name == name).map_or(0, |it| it.replicas.into())
}

fn check(world: &mut World, divides: bool, heeds_room: bool) {
    let before = world.clone();
    let outcome = world.run();

    let mut reordered = before.clone();
    reordered.members.reverse();
    reordered.spec.clusters.reverse();
    assert_eq!(reordered.run(), outcome);

    assert!(
        outcome.verdicts.iter().map(|it| &it.member).eq(world.members.iter().map(|it| &it.name))
    );
    assert!(outcome.verdicts.iter().all(|it| !it.why.is_empty()));
    for Target { name, replicas } in &outcome.clusters {
        let member = world.member(name);
        let was_target = before.spec.clusters.iter().any(|it| it.name == *name);
        assert!(!member.is_leaving && (was_target || member.taints.is_empty()));
        let room = member.summary.as_ref().map_or(0, |it| it.allocatable["pods"].units());
        assert!(!heeds_room || i64::from(*replicas) <= held(&before.spec.clusters, name) + room);
    }
    if let (Success, Some(replicas)) = (outcome.reason, world.spec.replicas) {
        let mut shares = outcome.clusters.iter().map(|it| it.replicas);
        if divides {
            let placed = shares.sum::<i32>();
            let is_short = outcome.message.contains(&format!("only {placed} of {replicas} "));
            assert_eq!(placed.cmp(&replicas), if is_short { Less } else { Equal });
            assert!(world.limits.is_some() || !is_short);
            assert_eq!(world.is_due(), is_short);
        } else {
            assert!(shares.all(|share| share == replicas));
        }
    }

    // It is a fixed point, and after a success it stays one whatever the members have free.
    let mut again = world.clone();
    if outcome.reason == Success && world.spec.clusters.len().is_multiple_of(2) {
        again.members.iter_mut().step_by(2).for_each(|member| member.summary = None);
    }
    assert_eq!(Outcome { verdicts: outcome.verdicts.clone(), ..again.run() }, outcome);
    assert_eq!((&again.spec, &again.status), (&world.spec, &world.status));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn rounding_equals_its_definition(
        total in 0..200,
        weights in vec(prop_oneof![0..8, 1..1000, Just(i32::MAX)], 0..9),
        last in 1..8,
        uid in "[a-d]?",
    ) {
        let weights = [weights, vec![last]].concat();
        let target = |(n, &replicas): (usize, _)| Target { name: n.to_string(), replicas };
        let shares = in_proportion(total, &Vec::from_iter(weights.iter().enumerate().map(target)), &uid);
        assert_eq!(Vec::from_iter(shares.iter().map(|it| it.replicas)), webster(total, &weights, &uid));
    }

    #[test]
    fn any_total_is_conserved(total in 0..=i32::MAX, weights in vec(1..=i64::MAX, NAMES.len())) {
        let mut world = World::new("", total, &[&weighted(&Vec::from_iter(NAMES.into_iter().zip(weights)))]);
        world.members.extend(NAMES.map(|name| member(name, 0)));
        assert_eq!(world.run().clusters.iter().map(|it| it.replicas).sum::<i32>(), total);
    }

    #[test]
    fn outcomes_conserve_replicas_respect_room_and_are_fixed_points(
        placements in [placement(), placement()],
        history in vec((members(), option::weighted(0.9, 0..25), 0..8), 1..6),
        keeps_empty in prop::bool::weighted(0.2),
        uid in "[a-d]?",
    ) {
        let mut world = World { keeps_empty, ..World::new("", 0, &[]) };
        world.spec.resource.uid = uid;
        for (members, replicas, event) in history {
            let (fields, divides, heeds_room) = &placements[usize::from(event == 0)];
            world.follow(&Vec::from_iter(fields.iter().map(String::as_str)));
            (world.members, world.spec.replicas) = (members, replicas);
            if event == 1 {
                world.trigger();
            }
            check(&mut world, *divides, *heeds_room);
        }
    }

    #[test]
    fn regions_are_found_whenever_some_would_do(
        regions in vec((1..5_usize, 0..3), 1..7),
        (clusters, more_clusters) in (1..10_usize, 3..5_usize),
        (least, more) in (1..4_usize, 0..3_usize),
    ) {
        let (most_clusters, most) = (clusters + more_clusters, least + more);
        let mut world = World::new("", 2, &[&spread((clusters, most_clusters), (least, most))]);
        for (region, &(size, room)) in regions.iter().enumerate() {
            world.members.extend((0..size).map(|n| member(&format!("r{region}-{n}"), room)));
        }
        let would_do = |set: usize| {
            let chosen = regions.iter().enumerate().filter(|(n, _)| set >> n & 1 == 1);
            (least..=most).contains(&(set.count_ones() as usize))
                && chosen.map(|(_, (size, _))| size).sum::<usize>() >= clusters
        };
        let outcome = world.run();
        assert_eq!(outcome.reason == Success, (0..1 << regions.len()).any(would_do));
        if outcome.reason == Success {
            let used = BTreeSet::from_iter(outcome.clusters.iter().map(|it| &it.name[..2]));
            assert!((least..=most).contains(&used.len()));
            assert!((clusters..=most_clusters).contains(&outcome.clusters.len()));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(9),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn outcomes_keep_to_limits_and_are_fixed_points(
        weights in vec(0..6_i64, NAMES.len()),
        ranges in vec((prop_oneof![3 => Just(0), 1 => 0..4_i64], option::of(0..5_i64)), NAMES.len()),
        split in 0..NAMES.len(),
        history in vec((members(), option::weighted(0.9, 0..25), 0..8), 1..8),
        keeps_empty in prop::bool::weighted(0.2),
    ) {
        let weights = Vec::from_iter(NAMES.into_iter().zip(weights).filter(|it| it.1 > 0));
        let (first, second) = (NAMES[..split].join(", "), NAMES[split..].join(", "));
        let terms = format!(
            "clusterAffinities: [{{affinityName: p, clusterNames: [{first}]}}, \
             {{affinityName: q, clusterNames: [{second}]}}]"
        );
        let mut world = World { keeps_empty, ..World::new("", 0, &[&terms, &weighted(&weights)]) };
        let ranges = NAMES.into_iter().zip(ranges);
        let ranges = Vec::from_iter(ranges.map(|(name, (min, more))| (name, min, more.map(|it| min + it))));
        world.limits = Some(limits::written(ranges.iter().copied()));
        for (members, replicas, event) in history {
            (world.members, world.spec.replicas) = (members, replicas);
            if event == 1 {
                world.trigger();
            }
            check(&mut world, true, false);
            let outcome = world.run();
            for (name, min, max) in &ranges {
                let share = held(&outcome.clusters, name);
                assert!(max.is_none_or(|max| share <= max));
                assert!(share == 0 || share >= *min || outcome.message.contains("too few replicas"));
            }
        }
    }
}
