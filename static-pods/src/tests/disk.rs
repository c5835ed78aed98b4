//! A disk in memory that can fail at any step, and can forget what was never synced.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use super::{settings, text, web};
use crate::{
    disk::{Disk, Found},
    journal::{self, Journal},
    machine::{Machine, Tended},
};

pub const FILE: &str = "/manifests/web.yaml";
pub const OTHER: &str = "/manifests/etcd.yaml";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The agent dies in this step: neither it nor any later one is done.
    Death,
    /// This step fails.
    Glitch,
    /// From this step on no file can be written, but they can be renamed and removed.
    Full,
}

type Files = BTreeMap<PathBuf, String>;

#[derive(Clone, Default)]
pub struct State {
    pub files: Files,
    /// What outlasts a power cut in any case.
    synced: Files,
    /// The changes since, each of which may outlast it or not: what names then lead to.
    pending: Vec<Vec<(PathBuf, Option<String>)>>,
    pub steps: usize,
    pub fault: Option<(usize, Fault)>,
    /// All that kubelet could have read after each step.
    pub seen: Vec<Files>,
}

#[derive(Default)]
pub struct Simulated(Mutex<State>);

impl State {
    pub fn struck(&self) -> Option<Fault> {
        self.fault.filter(|(step, _)| self.steps > *step).map(|(_, fault)| fault)
    }

    /// Every state that a power cut can leave, which includes the one that a kill does.
    pub fn after_power_cut(&self) -> Vec<Self> {
        let outcome = |kept: usize| {
            let mut files = self.synced.clone();
            let changes = self.pending.iter().enumerate().filter(|(n, _)| kept >> n & 1 == 1);
            changes.for_each(|(_, change)| apply(&mut files, change));
            files
        };
        let all: std::collections::BTreeSet<_> =
            (0..1 << self.pending.len()).map(outcome).collect();
        all.into_iter()
            .map(|files| Self { synced: files.clone(), files, ..<_>::default() })
            .collect()
    }

    fn change(&mut self, change: Vec<(PathBuf, Option<String>)>) {
        apply(&mut self.files, &change);
        self.pending.push(change);
        let mut visible = self.files.clone();
        visible.retain(|path, _| path.starts_with("/manifests") && !is_hidden(path));
        self.seen.push(visible);
    }

    fn step(&mut self, needs_room: bool) -> io::Result<()> {
        self.steps += 1;
        match (self.struck(), self.fault) {
            (Some(Fault::Death), _) => Err(ErrorKind::Other.into()),
            (Some(Fault::Full), _) if needs_room => Err(ErrorKind::StorageFull.into()),
            (_, Some((step, Fault::Glitch))) if step + 1 == self.steps => {
                Err(ErrorKind::Other.into())
            }
            _ => Ok(()),
        }
    }
}

pub fn is_hidden(path: &Path) -> bool {
    path.file_name().unwrap().to_str().unwrap().starts_with('.')
}

fn apply(files: &mut Files, change: &[(PathBuf, Option<String>)]) {
    for (path, content) in change {
        match content {
            Some(content) => files.insert(path.clone(), content.clone()),
            None => files.remove(path),
        };
    }
}

impl Simulated {
    /// With release 1 in place, beside another pod's manifest.
    pub fn installed() -> Arc<Self> {
        let files = Files::from([(FILE.into(), text("1")), (OTHER.into(), "etcd".into())]);
        Self::of(State { synced: files.clone(), files, ..State::default() })
    }

    pub fn of(state: State) -> Arc<Self> {
        Arc::new(Self(Mutex::new(state)))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn manifest(&self) -> String {
        self.state().files.get(Path::new(FILE)).cloned().unwrap_or_default()
    }

    pub fn by_hand(&self, content: Option<&str>) {
        let (mut state, change) = (self.state(), [(FILE.into(), content.map(Into::into))]);
        apply(&mut state.files, &change);
        apply(&mut state.synced, &change);
    }

    pub fn fail_from_now(&self, fault: Fault) {
        let mut state = self.state();
        state.fault = Some((state.steps, fault));
    }

    /// Starts the agent, which finds its journal or else is told to manage the set.
    pub fn boot(self: &Arc<Self>) -> Option<Machine> {
        let settings = Arc::new(settings(Path::new("/")));
        let stored = self.state().files.get(&journal::path(&settings.root_dir, &web())).cloned();
        let Some(stored) = stored else {
            return Machine::manage(self.clone(), settings, web(), "web".into(), true).ok();
        };
        let journal = Journal::decode(&stored).expect("a whole journal");
        let mut machine = Machine::new(self.clone(), settings, journal);
        machine.recover();
        Some(machine)
    }
}

/// As a worker does when nobody writes meanwhile.
pub fn tend(machine: &mut Machine) -> Tended {
    match machine.tend() {
        Tended::Changed => machine.tend(),
        tended => tended,
    }
}

impl Disk for Simulated {
    fn read(&self, path: &Path, _: usize) -> io::Result<Found> {
        let text = self.state().files.get(path).cloned();
        Ok(text.map_or(Found::Missing, |text| Found::File { text, mode: 0o600 }))
    }

    fn write(&self, path: &Path, text: &str, _: u32) -> io::Result<()> {
        let mut state = self.state();
        state.step(true)?;
        state.change(vec![(path.into(), Some(text[..text.len() / 2].into()))]);
        state.step(true)?;
        state.pending.pop();
        state.change(vec![(path.into(), Some(text.into()))]);
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.state();
        state.step(false)?;
        let text = state.files.get(from).cloned().ok_or(ErrorKind::NotFound)?;
        state.change(vec![(from.into(), None), (to.into(), Some(text))]);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.state();
        if state.files.contains_key(path) {
            state.step(false)?;
            state.change(vec![(path.into(), None)]);
        }
        Ok(())
    }

    fn sync_names(&self, path: &Path) -> io::Result<()> {
        let state = &mut *self.state();
        state.step(false)?;
        for change in state.pending.extract_if(.., |change| change[0].0.parent() == path.parent()) {
            apply(&mut state.synced, &change);
        }
        Ok(())
    }
}
