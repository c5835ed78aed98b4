//! Finds what the agent's last run left on the disk.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use tracing::warn;

use crate::{
    Settings,
    disk::{Disk, RealDisk},
    journal::{self, Journal, MAX_JOURNAL},
    machine::Machine,
    pod::{self, MAX_MANIFEST},
};

pub fn load(settings: &Arc<Settings>) -> Vec<Machine> {
    let (mut machines, mut lost) = (Vec::new(), false);
    let paths = entries(&journal::directory(&settings.root_dir));
    for path in paths.into_iter().filter(|path| journal::is_journal(path)) {
        let found = RealDisk.read(&path, MAX_JOURNAL).ok();
        let journal = found.and_then(|found| Journal::decode(found.text()?));
        match journal.filter(|it| journal::path(&settings.root_dir, &it.set) == path) {
            Some(journal) if journal.directory != settings.manifest_dir => {
                let (set, directory) = (journal.set, journal.directory.display());
                warn!(%set, %directory, "passing over the journal of another --manifest-dir");
                lost = true;
            }
            Some(journal) => {
                let mut machine = Machine::new(Arc::new(RealDisk), settings.clone(), journal);
                machine.recover();
                machines.push(machine);
            }
            None => {
                warn!(file = %path.display(), "setting a static pod's damaged journal aside");
                let _ = fs::rename(&path, path.with_extension("damaged"));
                lost = true;
            }
        }
    }
    if lost {
        for path in entries(&settings.manifest_dir) {
            machines.extend(from_spare(settings, &path, &machines));
        }
    }
    machines
}

/// A gate that has lost its journal cannot wait for the link to say that its set is managed.
fn from_spare(settings: &Arc<Settings>, path: &Path, known: &[Machine]) -> Option<Machine> {
    let manifest = path.file_name()?.to_str()?.strip_prefix('.')?.strip_suffix(".was")?;
    let set = pod::name(&pod::parse(RealDisk.read(path, MAX_MANIFEST).ok()?.text()?).ok()?);
    if known.iter().any(|machine| machine.journal().set == set) {
        return None;
    }
    Machine::manage(Arc::new(RealDisk), settings.clone(), set, manifest.into(), false).ok()
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
