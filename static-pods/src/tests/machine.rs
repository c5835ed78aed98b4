//! The state machine's rules, and what it makes of other people's writes.

use std::sync::Arc;

use super::{
    disk::{Fault, Simulated, tend},
    pod, release, text,
};
use crate::{
    Error, Phase, Reason, Release,
    journal::Journal,
    machine::{Machine, Tended},
};

fn settled() -> (Arc<Simulated>, Machine) {
    let disk = Simulated::installed();
    (disk.clone(), disk.boot().unwrap())
}

fn swap(machine: &mut Machine, release: Release) -> Result<(), Error> {
    let hash = release.hash.clone();
    machine.offer(release)?;
    machine.swap(machine.target(&hash)?.clone())
}

fn fails(machine: &mut Machine, release: Release) {
    swap(machine, release).unwrap();
    machine.fail(Reason::Crashed, "it crashed");
    machine.rolled_back(None);
}

#[test]
fn a_failed_release_is_tried_again_only_when_an_operator_says_so() {
    let (disk, mut machine) = settled();
    let under = |retry: &str| Release { retry: retry.into(), ..release("2") };
    fails(&mut machine, under("a"));
    let mut machine = disk.boot().unwrap();
    machine.offer(release("3")).unwrap();
    for retry in ["a", ""] {
        let refused = machine.offer(under(retry));
        assert!(
            matches!(refused, Err(Error::Failed(it)) if it.retry == "a" && it.message == "it crashed")
        );
        assert!(matches!(machine.pull("2", true), Err(Error::Failed(_))));
    }
    fails(&mut machine, under("b"));
    machine.retry().unwrap();
    assert_eq!(machine.target("2").unwrap().phase, Phase::Offered);
}

#[test]
fn nothing_but_a_rollback_disturbs_a_gate() {
    let (disk, mut machine) = settled();
    swap(&mut machine, release("2")).unwrap();
    machine.offer(release("2")).unwrap();
    let answers =
        [machine.offer(release("3")), machine.withdraw(), machine.let_go(), machine.retry()];
    assert!(answers.iter().all(|answer| matches!(answer, Err(Error::Busy(_)))), "{answers:?}");
    disk.by_hand(Some(&text("4")));
    tend(&mut machine);
    assert_eq!((disk.manifest(), machine.journal().repairs), (text("2"), 1));
}

#[test]
fn a_confirmation_is_of_one_release() {
    let (_, mut machine) = settled();
    machine.offer(release("2")).unwrap();
    machine.pull("2", true).unwrap();
    machine.offer(release("3")).unwrap();
    assert!(!machine.journal().status().confirmed);
    assert!(matches!(machine.pull("2", true), Err(Error::Refused(_))));
    machine.offer(release("1")).unwrap();
    assert_eq!(machine.journal().phase(), Phase::Settled);
}

#[test]
fn a_release_that_keeps_taking_the_node_down_is_rolled_back() {
    let (disk, mut machine) = settled();
    swap(&mut machine, release("2")).unwrap();
    for _ in 0..5 {
        assert_eq!(disk.boot().unwrap().journal().phase(), Phase::Verifying);
    }
    assert_eq!(disk.boot().unwrap().journal().failures[0].reason, Reason::Interrupted);
    assert_eq!(disk.manifest(), text("1"));
}

#[test]
fn a_rollback_that_no_journal_recorded_is_not_undone() {
    let (disk, mut machine) = settled();
    swap(&mut machine, release("2")).unwrap();
    disk.fail_from_now(Fault::Full);
    machine.fail(Reason::Crashed, "it crashed");
    assert!(machine.trouble().unwrap().contains("cannot write /state/static-pods/"));
    disk.state().fault = None;
    assert_eq!(disk.boot().unwrap().journal().failures[0].reason, Reason::DiskFailed);
    assert_eq!(disk.manifest(), text("1"));
}

#[test]
fn a_gate_outlasts_the_loss_of_the_agents_state() {
    let (disk, mut machine) = settled();
    swap(&mut machine, release("2")).unwrap();
    disk.state().files.retain(|path, _| !path.starts_with("/state"));
    disk.boot().unwrap().fail(Reason::Crashed, "it crashed");
    assert_eq!(disk.manifest(), text("1"));
}

#[test]
fn an_old_pod_that_cannot_pull_is_started_from_the_image_on_the_node() {
    let pulling = text("1").replace("web:v1", "web");
    let mut expected = pod("1");
    expected["spec"]["containers"][0]["image"] = "web".into();
    expected["spec"]["containers"][0]["imagePullPolicy"] = "IfNotPresent".into();
    for step in 0.. {
        let disk = Simulated::installed();
        disk.by_hand(Some(&pulling));
        let mut machine = disk.boot().unwrap();
        swap(&mut machine, release("2")).unwrap();
        machine.fail(Reason::Crashed, "it crashed");
        let steps = disk.state().steps;
        disk.state().fault = Some((steps + step, Fault::Death));
        machine.stop_pulling();
        let died = disk.state().struck().is_some();
        disk.state().fault = None;

        let mut machine = disk.boot().unwrap();
        tend(&mut machine);
        machine.stop_pulling();
        assert_eq!(crate::pod::parse(&disk.manifest()).as_ref(), Ok(&expected));
        assert_eq!(machine.journal().repairs, 0);
        assert_eq!(machine.journal().failures[0].message.matches("is now IfNotPresent").count(), 1);
        if !died {
            break;
        }
    }
}

#[test]
fn edits_are_undone_and_releases_are_adopted() {
    let edited = text("1").replace("web:v1", "web:mine");
    let another_pod = text("2").replace(r#""web""#, r#""db""#);
    let undone = [
        None,
        Some(""),
        Some("{"),
        Some(&*edited),
        Some(&*another_pod),
        Some(&text("")),
        Some(&text("2")[..99]),
    ]
    .map(|it| it.map(String::from));
    let (disk, mut machine) = settled();
    for (before, content) in undone.iter().enumerate() {
        disk.by_hand(content.as_deref());
        assert_eq!(tend(&mut machine), Tended::Done);
        assert_eq!((disk.manifest(), machine.journal().repairs), (text("1"), before as u32 + 1));
    }

    machine.offer(release("2")).unwrap();
    for content in ["", &text("2")] {
        disk.by_hand(Some(content));
        assert_eq!((machine.tend(), disk.manifest()), (Tended::Changed, content.into()));
    }
    machine.tend();
    let status = machine.journal().status();
    assert_eq!((&*status.hash, status.kept, status.target), ("2", Some("1".into()), None));
    assert_eq!((disk.manifest(), status.repairs), (text("2"), 7));
}

#[test]
fn a_workers_backup_is_adopted_although_it_has_no_hash() {
    let disk = Simulated::installed();
    disk.by_hand(Some(&text("")));
    let mut machine = disk.boot().unwrap();
    for hash in ["2", ""] {
        disk.by_hand(Some(&text(hash)));
        tend(&mut machine);
        assert_eq!((disk.manifest(), &*machine.journal().current.hash), (text(hash), hash));
    }
    assert_eq!(machine.journal().kept, None);
}

#[test]
fn without_a_guard_edits_stay_and_a_deletion_ends_it() {
    let (disk, mut machine) = settled();
    machine.set_guard(false).unwrap();
    let edited = text("1").replace("web:v1", "web:mine");
    disk.by_hand(Some(&edited));
    tend(&mut machine);
    assert_eq!(machine.journal().current.text, edited);
    disk.by_hand(None);
    assert_eq!((tend(&mut machine), disk.state().files.len()), (Tended::Gone, 1));
}

#[test]
fn a_repair_waits_for_room_and_is_counted_once() {
    let (disk, mut machine) = settled();
    disk.fail_from_now(Fault::Full);
    disk.by_hand(None);
    for _ in 0..3 {
        tend(&mut machine);
        assert!(machine.trouble().unwrap().starts_with("cannot write /manifests/web.yaml"));
    }
    disk.state().fault = None;
    machine.tend();
    assert_eq!(
        (disk.manifest(), machine.journal().repairs, machine.trouble()),
        (text("1"), 1, None)
    );
}

#[test]
fn no_damaged_journal_is_believed() {
    let journal = settled().1.journal().clone();
    let stored = journal.encode().unwrap();
    assert_eq!(Journal::decode(&stored), Some(journal));
    for at in 0..stored.len() {
        let mut flipped = stored.clone().into_bytes();
        flipped[at] ^= 1;
        assert_eq!(Journal::decode(str::from_utf8(&flipped).unwrap()), None);
        assert_eq!(Journal::decode(&stored[..at]), None);
    }
}
