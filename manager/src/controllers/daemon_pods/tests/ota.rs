use Phase::*;

use super::{
    super::{notes, ota, spot::Step},
    *,
};

fn decided(record: Option<Record>, words: &str, hash: &str, waited: u64) -> String {
    let (set, spot) = (daemon_set(), Spot { record, ..spot(words) });
    match ota::step(&goal(&set, hash), &spot, &after(waited)) {
        None => "wait".into(),
        Some(Step::Record(None)) => "forget".into(),
        Some(Step::Record(Some(Record {
            phase, previous, current, attempted, reason, ..
        }))) => format!("{phase:?} {previous}<{current}>{attempted} {reason}").trim().into(),
        Some(Step::Note(_, notes)) if notes == [notes::ask_for_images(hash)] => "pull".into(),
        Some(Step::Note(_, notes)) if notes == [notes::remove("bothy.dev/Request")] => {
            "drop".into()
        }
        Some(step @ (Step::Note(..) | Step::Replace(..))) => panic!("{step:?}"),
        Some(Step::Delete(pod)) => format!("delete {}", pod.daemon.hash),
        Some(Step::Restore(record)) => format!("restore {} {}", record.current, record.tries),
        Some(Step::Ungate(_)) => "ungate".into(),
    }
}

#[test]
#[rustfmt::skip]
fn each_phase_has_its_next_step() {
    for (phase, words, waited, expected) in [
        (Idle, "old.pulled", 9999, "wait"),
        (Idle, "old.Upgrade", 0, "Pulling older<old>new"),
        (Idle, "old.Rollback", 0, "RollingBack <older>old"),
        (Idle, "old.Other", 0, "drop"),
        (Idle, "old.stopping", 0, "Upgrading older<old>new"),
        (Idle, "new", 0, "Upgrading older<old>new"),
        (Idle, "tainted", 0, "wait"),
        (Idle, "unwanted", 0, "forget"),
        (Failed, "old", 9999, "wait"),
        (Failed, "old.unpulled.Upgrade", 0, "pull"),
        (Failed, "old.asked.Upgrade", 0, "Pulling older<old>new"),
        (Pulling, "old.pulled.Upgrade", 0, "drop"),
        (Pulling, "old", 0, "pull"),
        (Pulling, "old.asked", 9999, "wait"),
        (Pulling, "old.pulled", 0, "delete old"),
        (Pulling, "old.pulled lost", 0, "wait"),
        (Pulling, "old.pulled returning", 0, "wait"),
        (Pulling, "old.pulled tainted", 0, "Failed older<old>new the node's taint gpu would keep its pod away"),
        (Pulling, "old.unpulled", 0, "Failed older<old>new its images cannot be pulled: gone"),
        (Upgrading, "old.stopping", 9999, "wait"),
        (Upgrading, "new", 9999, "wait"),
        (Upgrading, "new.steady", 0, "Idle old<new>"),
        (Upgrading, "new.unready", 119, "wait"),
        (Upgrading, "new.unready", 120, "RollingBack older<old>new its pod was not Ready after 120s"),
        (Upgrading, "new.unready lost", 9999, "wait"),
        (Upgrading, "new.crashing", 0, "RollingBack older<old>new its pod keeps crashing: code 3"),
        (Upgrading, "new sick", 120, "RollingBack older<old>new the node was not Ready after 120s"),
        (Upgrading, "", 120, "RollingBack older<old>new no pod of it was running after 120s"),
        (Upgrading, "new.creating", 3600, "wait"),
        (Upgrading, "new.creating", 7200, "RollingBack older<old>new its containers were not created within 2h"),
        (Upgrading, "new.Rollback", 0, "RollingBack older<old>new"),
        (Upgrading, "newer", 0, "Upgrading older<old>newer"),
        (Upgrading, "old", 0, "Idle older<old>"),
        (RollingBack, "new.Rollback", 0, "drop"),
        (RollingBack, "new", 0, "restore old 1"),
        (RollingBack, "new lost", 0, "wait"),
        (RollingBack, "new.stopping old.gated", 9999, "wait"),
        (RollingBack, "new old.gated", 0, "delete new"),
        (RollingBack, "old.gated", 0, "ungate"),
        (RollingBack, "old", 0, "RolledBack older<old>new"),
        (RollingBack, "old.unready", 119, "wait"),
        (RollingBack, "old.unready", 120, "Failed older<old>new revision old is back, but is not Ready"),
    ] {
        assert_eq!(decided(Some(record(phase)), words, "new", waited), expected, "{phase:?} {words}");
    }
}

#[test]
#[rustfmt::skip]
fn the_rest_of_the_record_has_its_say() {
    let failing = |tries| Some(Record { tries, reason: "bad".into(), ..record(RollingBack) });
    for (record, words, hash, waited, expected) in [
        (None, "old", "new", 0, "Idle <old>"),
        (None, "new", "new", 0, "wait"),
        (Some(Record { uid: "gone".into(), ..record(RollingBack) }), "old", "new", 0, "Idle <old>"),
        (Some(record(Idle)), "", "old", 0, "wait"),
        (Some(record(Idle)), "old.Upgrade", "old", 0, "drop"),
        (Some(Record { previous: "".into(), ..record(Idle) }), "old.Rollback", "new", 0, "drop"),
        (Some(record(Pulling)), "old.pulled", "newer", 0, "Failed older<old>new revision newer has taken its place"),
        (Some(Record { pulled: true, ..record(Upgrading) }), "new.creating", "new", 120, "RollingBack older<old>new its pod was not Ready after 120s"),
        (failing(1), "old", "new", 0, "Failed older<old>new bad"),
        (failing(1), "new", "new", 4, "wait"),
        (failing(1), "new", "new", 5, "restore old 2"),
        (failing(5), "new", "new", 5, "Failed old<new>new bad; cannot roll back to old: its pod is removed as often as it is made"),
    ] {
        assert_eq!(decided(record.clone(), words, hash, waited), expected, "{record:?} {words}");
    }
}

#[test]
fn an_offer_is_written_once_and_a_pod_of_the_same_template_needs_none() {
    let set = DaemonSet { template_generation: "4".into(), ..daemon_set() };
    let (goal, mut pod) = (goal(&set, "new"), pod("old.pulled.Upgrade"));
    assert_eq!(
        notes::offer(&goal, &pod),
        [notes::set("PodNeedUpgrade", true, None, &message("new"))]
    );
    pod.daemon.offer = condition(true, "", message("new"));
    assert!(notes::offer(&goal, &pod).is_empty());
    pod.daemon.generation = "4".into();
    assert_eq!(notes::offer(&goal, &pod)[0]["status"], "False");
    assert_eq!([Some("new"), None].map(|kept| notes::withdraw(&pod, kept).len()), [2, 3]);
}

#[test]
fn a_sound_pod_is_not_given_up_for_one_that_cannot_run_there() {
    let (asked, barred) = (record(RollingBack), Fit::Barred("gpu".into()));
    let failed = Record { reason: "bad".into(), ..asked.clone() };
    for (record, fit, is_barred) in [
        (&asked, Fit::Wanted, false),
        (&asked, Fit::Later, false),
        (&asked, barred.clone(), true),
        (&failed, barred, false),
        (&failed, Fit::Unwanted, true),
    ] {
        assert_eq!(ota::obstacle(record, &fit).is_some(), is_barred, "{record:?} {fit:?}");
    }
}
