//! Random histories, in which Kubernetes' controller and the kubelets act when they please.

use fastrand::Rng;

use super::{
    super::{ota, rolling, set::Limit, spot::Step},
    *,
};

const SEEDS: u64 = 100;

fn serves(spot: &Spot) -> bool {
    spot.live().any(|pod| pod.daemon.containers_are_ready)
}

fn runs(spot: &Spot, hash: &str) -> bool {
    spot.pod().is_some_and(|pod| pod.daemon.hash == hash)
}

fn change(spot: &mut Spot, is_it: impl Fn(&Pod) -> bool, edit: impl Fn(&mut Pod)) {
    spot.pods.iter_mut().filter(|pod| is_it(pod)).for_each(|pod| edit(Arc::make_mut(pod)));
}

/// The next thing that Kubernetes does. A new pod comes to be what `outcome` says.
fn advance(spot: &mut Spot, outcome: &str) {
    let started = |pod: &Pod| pod.daemon.is_gated || !pod.daemon.is_creating;
    if spot.pods.iter().any(|pod| pod.is_terminating) {
        spot.pods.retain(|pod| !pod.is_terminating);
    } else if spot.pods.is_empty() {
        spot.pods.push(Arc::new(pod("new.creating")));
    } else if spot.pods.len() > 1 {
        spot.pods.truncate(1);
    } else if !started(&spot.pods[0]) {
        spot.pods[0] = Arc::new(pod(if runs(spot, "new") { outcome } else { "old" }));
    } else {
        spot.is_steady = spot.pods[0].is_ready;
        return;
    }
    spot.is_steady = false;
}

#[test]
fn a_rolling_update_keeps_its_limit_finishes_if_sound_and_stops_if_not() {
    let set = daemon_set();
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let (size, limit) = (rng.usize(1..12), rng.usize(1..4));
        let release = ["sound", "crashes", "cuts off", "carries the link"][rng.usize(..4)];
        let mut spots = vec![spot("old"); size];
        for round in 0..1500 {
            let is_calm = round >= 300;
            let one = &mut spots[rng.usize(..size)];
            if release == "cuts off" && runs(one, "new") {
                // It may report the pod Ready, but sends no later heartbeat and is then missed.
                one.pods[0] = Arc::new(pod("new"));
                one.node = node("n", if rng.bool() { "Unknown" } else { "True" }, 50);
            } else if release == "carries the link" && !serves(one) {
                one.node = node("n", "Unknown", 50);
            } else if is_calm && !one.node.is_ready() || !is_calm && rng.u8(..8) == 0 {
                let is_settled = serves(one) && (one.is_steady || runs(one, "old"));
                one.node = node("n", if is_settled && !is_calm { "Unknown" } else { "True" }, 900);
            } else if one.node.is_ready() {
                advance(one, if release == "crashes" { "new.crashing" } else { "new" });
            }
            let plan =
                rolling::plan(&goal(&set, "new"), Limit::Count(limit), false, &spots, &after(0));
            for place in Vec::from_iter(plan.steps.iter().map(|(place, _)| *place)) {
                assert!(spots[place].node.is_ready() && runs(&spots[place], "old"), "seed {seed}");
                spots[place].pods = vec![Arc::new(pod("old.replaced"))];
            }
            assert!(spots.iter().filter(|spot| !serves(spot)).count() <= limit, "seed {seed}");
        }
        let upgraded = spots.iter().filter(|spot| !runs(spot, "old")).count();
        assert!(release != "sound" || spots.iter().all(serves), "seed {seed}");
        let expected = if release == "sound" { size } else { size.min(limit) };
        assert_eq!(upgraded, expected, "seed {seed}: {release}");
    }
}

fn carry_out(spot: &mut Spot, step: Step, rng: &mut Rng, losses: &mut u8) {
    match step {
        Step::Record(record) => spot.record = record,
        Step::Note(_, notes) if notes[0]["$patch"] == "delete" => {
            change(spot, |_| true, |pod| pod.daemon.request = None);
        }
        Step::Note(..) => {
            change(spot, |_| true, |it| it.daemon.image = pod("old.pulled").daemon.image)
        }
        Step::Delete(it) | Step::Replace(it, _) => {
            change(spot, |pod| pod == it, |pod| pod.is_terminating = true)
        }
        Step::Ungate(_) => change(spot, |_| true, |pod| pod.daemon.is_gated = false),
        Step::Restore(record) => {
            spot.record = Some(record);
            change(spot, |_| true, |pod| pod.is_terminating = true);
            // The manager dies half way, or the controller is quicker.
            let mishap = if *losses > 0 { rng.u8(..3) } else { 0 };
            *losses -= u8::from(mishap > 0);
            if mishap == 2 {
                spot.pods = vec![Arc::new(pod("new.creating"))];
            }
            if mishap != 1 {
                spot.pods.push(Arc::new(pod("old.gated.creating")));
            }
        }
    }
}

#[test]
fn an_ota_upgrade_ends_with_one_version_serving_and_the_record_saying_which() {
    let set = daemon_set();
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let outcome = ["new", "new.crashing", "new.unready"][rng.usize(..3)];
        let (by_yurthub, regrets) = (rng.bool(), outcome == "new" && rng.bool());
        let (mut spot, mut losses) = (spot("old"), 4);
        for round in 0..600 {
            match round {
                0..50 => assert!(runs(&spot, "old") && serves(&spot), "seed {seed}"),
                50 if by_yurthub => change(&mut spot, |_| true, |pod| pod.is_terminating = true),
                50 => spot.pods[0] = Arc::new(pod("old.Upgrade")),
                300 if regrets => spot.pods[0] = Arc::new(pod("new.Rollback")),
                _ => {}
            }
            if rng.bool() {
                advance(&mut spot, outcome);
                continue;
            }
            // Time runs out only where nothing more is going to happen.
            let clock = |spot: &Spot, wait| match wait {
                Wait::NewPod if spot.pod() == Some(&pod("new.unready")) => set.health_timeout,
                Wait::Restored(_) => set.health_timeout,
                _ => Duration::ZERO,
            };
            let seen = spot.clone();
            if let Some(step) = ota::step(&goal(&set, "new"), &seen, &clock) {
                assert!(round < 550, "seed {seed} does not come to rest: {step:?}");
                carry_out(&mut spot, step, &mut rng, &mut losses);
            }
            let running = spot.pods.iter().filter(|pod| !pod.daemon.is_gated);
            assert!(running.count() <= 1, "seed {seed}");
        }
        let (phase, hash) = match outcome {
            "new" if regrets => (Phase::RolledBack, "old"),
            "new" => (Phase::Idle, "new"),
            _ => (Phase::Failed, "old"),
        };
        let record = spot.record.clone().unwrap();
        assert!(runs(&spot, hash) && serves(&spot), "seed {seed}: {spot:?}");
        assert_eq!((record.phase, &*record.current), (phase, hash), "seed {seed}");
        assert_eq!(record.reason.is_empty(), phase != Phase::Failed, "seed {seed}");
    }
}
