//! Kills, power cuts and failing writes at every step of every way through the state machine.

use std::{path::Path, sync::Arc};

use super::{
    disk::{FILE, Fault, OTHER, Simulated, State, is_hidden, tend},
    release, text,
};
use crate::{Phase, Reason, machine::Machine};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Story {
    Good,
    Bad,
    TakenBack,
}

/// Plays the worker, the gate and the caller, until nothing is left to do or the agent has died.
fn play(disk: &Arc<Simulated>, story: Story) -> Option<Machine> {
    let mut machine = disk.boot()?;
    for _ in 0..12 {
        if disk.state().struck() == Some(Fault::Death) {
            return None;
        }
        tend(&mut machine);
        let status = machine.journal().status();
        let gating = status.phase == Phase::Verifying;
        if story == Story::Bad && machine.trouble().is_none() {
            assert_eq!(disk.manifest() == text("2"), gating, "a bad release outside its gate");
        }
        let target = machine.journal().target.clone();
        let _ = match status.phase {
            Phase::Settled if !status.failures.is_empty() => break,
            Phase::Settled if status.hash == "1" => machine.offer(release("2")),
            Phase::Settled if story != Story::TakenBack => break,
            Phase::Settled => machine.swap(machine.way_back().unwrap()),
            Phase::Offered => machine.pull("2", true),
            Phase::Staged => machine.swap(target.unwrap()),
            phase => {
                match phase {
                    Phase::Pulling => machine.has_images(true),
                    Phase::RollingBack => machine.rolled_back(None),
                    _ if story == Story::Bad => machine.fail(Reason::Crashed, "it crashed"),
                    _ => machine.pass(),
                }
                Ok(())
            }
        };
    }
    Some(machine)
}

fn assert_whole(state: &State) {
    let (old, new) = (text("1"), text("2"));
    for files in state.seen.iter().chain([&state.files]) {
        let visible =
            files.keys().filter(|path| path.starts_with("/manifests") && !is_hidden(path));
        assert_eq!(visible.count(), 2, "{files:?}");
        assert_eq!(files[Path::new(OTHER)], "etcd");
        assert!([&old, &new].contains(&&files[Path::new(FILE)]), "{files:?}");
    }
}

/// Starts the agent on a disk that works, and looks at where it ends.
fn assert_ends_well(state: &State, story: Story, only_crashes: bool) {
    let disk = Simulated::of(state.with(None));
    let mut machine = play(&disk, story).unwrap();
    tend(&mut machine);
    let status = machine.journal().status();
    assert_eq!((status.phase, status.repairs, machine.trouble()), (Phase::Settled, 0, None));
    assert_eq!(disk.manifest(), text(&status.hash));
    let reasons: Vec<_> = status.failures.iter().map(|failure| failure.reason).collect();
    match story {
        Story::Bad => assert_eq!((&*status.hash, reasons.len()), ("1", 1)),
        _ if !only_crashes && reasons == [Reason::DiskFailed] => {}
        Story::Good => assert_eq!((&*status.hash, &*reasons), ("2", &[][..])),
        Story::TakenBack => {
            assert_eq!((&*status.hash, &*reasons), ("1", &[Reason::RolledBack][..]))
        }
    }
    assert_whole(&disk.state());
    assert_eq!(disk.state().files.len(), 3, "left over: {:?}", disk.state().files.keys());
}

impl State {
    fn with(&self, fault: Option<(usize, Fault)>) -> Self {
        let mut state = self.clone();
        (state.steps, state.fault, state.seen) = (0, fault, Vec::new());
        state
    }

    /// Every state in which a fault at some step, and then a kill or a power cut, can leave the disk.
    fn outcomes(&self, story: Story, fault: Fault) -> Vec<Self> {
        let mut all = Vec::new();
        for step in 0.. {
            let disk = Simulated::of(self.with(Some((step, fault))));
            play(&disk, story);
            let state = disk.state();
            assert_whole(&state);
            if state.struck().is_none() {
                break;
            }
            all.push(state.with(None));
            all.extend(state.after_power_cut());
        }
        all
    }
}

const STORIES: [Story; 3] = [Story::Good, Story::Bad, Story::TakenBack];

#[test]
fn two_crashes_at_any_steps_end_as_none_would() {
    for story in STORIES {
        let first = Simulated::installed().state().outcomes(story, Fault::Death);
        assert!(first.iter().any(|state| state.files[Path::new(FILE)] == text("2")));
        let mut tried = std::collections::BTreeSet::new();
        for state in first.iter().filter(|state| tried.insert(state.files.clone())) {
            let mut known = std::collections::BTreeSet::new();
            for state in state.outcomes(story, Fault::Death).into_iter().chain([state.clone()]) {
                if known.insert(state.files.clone()) {
                    assert_ends_well(&state, story, true);
                }
            }
        }
    }
}

#[test]
fn a_write_that_fails_at_any_step_leaves_a_whole_manifest() {
    for (story, fault) in
        STORIES.into_iter().flat_map(|it| [(it, Fault::Glitch), (it, Fault::Full)])
    {
        for state in Simulated::installed().state().outcomes(story, fault) {
            assert_ends_well(&state, story, false);
        }
    }
}

#[test]
fn a_bad_release_goes_although_the_disk_fills_at_any_step_and_stays_full() {
    for step in 0.. {
        let disk = Simulated::installed();
        disk.state().fault = Some((step, Fault::Full));
        for _boot in 0..2 {
            play(&disk, Story::Bad);
            assert_eq!(disk.manifest(), text("1"), "full from step {step}");
        }
        if disk.state().struck().is_none() {
            return assert!(step > 20);
        }
    }
}
