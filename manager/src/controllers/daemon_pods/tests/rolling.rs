use super::{
    super::{
        gate,
        heartbeats::{Beats, pause},
        rolling::{plan, standing},
        set::Limit,
        spot::Step,
    },
    *,
};

#[test]
fn a_node_counts_against_the_limit_only_for_what_the_revision_did() {
    let set = daemon_set();
    for (words, expected) in [
        ("old", "Behind"),
        ("old.marked", "Behind"),
        ("old.unready", "Ailing"),
        ("old returning", "Skipped"),
        ("old tainted", "Skipped"),
        ("old unwanted", "Outside"),
        ("old lost", "Skipped"),
        ("old vouched", "Skipped"),
        ("old.replaced vouched", "Broken"),
        ("new vouched", "Broken"),
        ("new vouched-later", "Skipped"),
        ("old sick", "Skipped"),
        ("old.unready sick", "Skipped"),
        ("old.crashing lost", "Skipped"),
        ("old.crashing sick", "Ailing"),
        ("old.crashing sick returning", "Skipped"),
        ("old.stopping", "Changing"),
        ("old.stopping lost", "Skipped"),
        ("old.replaced lost", "Broken"),
        ("old.replaced sick", "Changing"),
        ("sick", "Changing"),
        ("sick returning", "Outside"),
        ("old new", "Changing"),
        ("", "Changing"),
        ("lost", "Outside"),
        ("tainted", "Outside"),
        ("new", "Changing"),
        ("new.steady", "Done"),
        ("new lost", "Broken"),
        ("new sick", "Changing"),
        ("new.unready lost-later", "Broken"),
        ("new.marked lost-later", "Skipped"),
        ("new.unready lost-before", "Skipped"),
    ] {
        let found = format!("{:?}", standing(&goal(&set, "new"), &spot(words)));
        assert!(found.starts_with(expected), "{words}: {found}");
    }
}

/// For each node: `D` if its pod is deleted, `P` if it is to pull, `!` if it is reported.
fn planned(limit: Limit, pre_pulls: bool, nodes: &str, waited: u64) -> String {
    let named = |(place, words): (usize, &str)| {
        let mut spot = spot(words);
        Arc::make_mut(&mut spot.node).name = place.to_string();
        spot
    };
    let (set, spots) = (daemon_set(), Vec::from_iter(nodes.split(',').enumerate().map(named)));
    let plan = plan(&goal(&set, "new"), limit, pre_pulls, &spots, &after(waited));
    let mut marks = vec!['-'; spots.len()];
    for (place, step) in plan.steps {
        marks[place] = if matches!(step, Step::Replace(..)) { 'D' } else { 'P' };
    }
    plan.failures.iter().for_each(|(node, _)| marks[node.parse::<usize>().unwrap()] = '!');
    String::from_iter(marks)
}

#[test]
fn the_next_nodes_are_those_that_the_limit_has_room_for() {
    use Limit::{Count, Percent};
    for (limit, nodes, expected) in [
        (Count(1), "old lost, old lost, old, old", "--D-"),
        (Count(2), "new.steady, old, old, old", "-DD-"),
        (Count(2), "new, old, old", "-D-"),
        (Count(1), "old, , old", "---"),
        (Count(1), "new lost, old", "!-"),
        (Count(1), "new.crashing, old, old.unready", "!--"),
        (Count(1), "old, old.crashing, old.unready", "-DD"),
        (Count(1), "new lost, new.crashing, old lost", "!!-"),
        (Count(1), "old.replaced lost, old", "!-"),
        (Count(1), "old.replaced sick, old", "--"),
        (Percent(34), "old, old, old lost, unwanted, tainted", "DD---"),
        (Percent(33), "old, old, old lost, unwanted, tainted", "D----"),
    ] {
        assert_eq!(planned(limit, false, nodes, 0), expected, "{limit:?} {nodes}");
    }
    assert_eq!(planned(Count(2), false, "new.unready, , old", 120), "!!-");
}

#[test]
fn with_a_pre_pull_no_serving_pod_goes_before_its_images_are_there() {
    for (nodes, expected) in [
        ("old, old", "P-"),
        ("old.asked, old", "--"),
        ("old.pulled, old", "D-"),
        ("new, old, old", "-P-"),
        ("new, old.pulled, old", "---"),
        ("old.unpulled, old", "!-"),
        ("old.asked lost, old", "-P"),
    ] {
        assert_eq!(planned(Limit::Count(1), true, nodes, 0), expected, "{nodes}");
    }
}

#[test]
fn a_pod_is_steady_by_its_nodes_heartbeat_if_there_is_one() {
    for (min_ready, heartbeat, now, expected) in [
        (0, Some(9), 999, false),
        (0, Some(10), -999, true),
        (1, Some(0), 999, false),
        (1, Some(1), 0, true),
        (60, Some(59), 999, false),
        (0, None, -999, true),
        (60, None, 59, false),
        (60, None, 60, true),
    ] {
        let beats = heartbeat.map(|after| Beats { first: START, last: START + after });
        let found = gate::shortfall(&pod("new"), min_ready, beats, START + now) <= 0;
        assert_eq!(found, expected, "{min_ready} {heartbeat:?} {now}");
    }
}

#[test]
fn a_clock_that_is_set_back_delays_the_gate_by_a_minute() {
    let first = START - 86_400;
    let short =
        |after| gate::shortfall(&pod("new"), 0, Some(Beats { first, last: first + after }), 0);
    assert_eq!([0, 69, 70].map(short), [70, 1, 0]);
}

#[test]
fn a_lease_is_read_when_it_may_have_news_and_less_often_among_many() {
    for (shortfall, waiting, seconds) in
        [(10, 0, 1), (1, 20, 1), (40, 1, 30), (900, 1, 60), (1, 300, 15)]
    {
        assert_eq!(pause(shortfall, waiting).as_secs(), seconds, "{shortfall} {waiting}");
    }
}
