//! The steps that change which release the manifest holds.
//!
//! During a gate the old manifest lies beside the new one as the *spare*. So a rollback is a rename,
//! which needs no room on the disk. It also leaves a mark where no journal can be written: a gate
//! whose manifest is the old one, and whose spare has gone, has been rolled back.

use std::{
    io,
    path::{Path, PathBuf},
};

use tracing::{info, warn};

use super::{Machine, record};
use crate::{
    Error, Phase, Reason, brief,
    journal::{Journal, Target},
    pod::{self, MAX_MANIFEST},
};

/// A release that takes the node down never lets its gate run out.
const MAX_STARTS: u32 = 5;

impl Machine {
    /// Puts a target's manifest in place, and begins its gate. Nothing has changed if it is Refused.
    pub fn swap(&mut self, target: Target) -> Result<(), Error> {
        self.at_rest()?;
        let (file, draft, mode) = (self.file(), self.draft(), self.journal.mode);
        if !self.holds(&file, &self.journal.current.text) {
            return Err(Error::Refused(format!("{} is being changed by others", file.display())));
        }
        let hash = target.version.hash.clone();
        let written = self.write_spare();
        let written = written.and_then(|()| self.disk.write(&draft, &target.version.text, mode));
        let target = Some(Target { phase: Phase::Verifying, confirmed: true, starts: 0, ..target });
        let begun = written
            .map_err(|it| Error::Refused(format!("cannot write beside {}: {it}", file.display())))
            .and_then(|()| self.commit(Journal { target, ..self.journal.clone() }));
        if begun.is_err() {
            let _ = self.tidy();
            return begun;
        }
        info!(set = %self.journal.set, release = hash, "swapping a static pod's manifest");
        if let Err(error) = self.disk.rename(&draft, &file).and_then(|()| self.sync()) {
            self.fail(Reason::DiskFailed, &format!("cannot replace {}: {error}", file.display()));
        }
        self.target(&hash).map(drop)
    }

    /// Makes the target the release in place. The gate goes on if the journal cannot say so.
    pub fn pass(&mut self) {
        let mut next = self.journal.clone();
        let Some(target) = next.target.take().filter(|it| it.phase == Phase::Verifying) else {
            return;
        };
        let left = std::mem::replace(&mut next.current, target.version);
        next.adopted = false;
        if target.taking_back {
            next.failures.retain(|failure| failure.hash != next.current.hash);
            record(&mut next, &left.hash, Reason::RolledBack, "an operator rolled it back");
            (next.kept, next.failed) = (None, Some(left));
        } else {
            (next.kept, next.failed, next.failures) = (Some(left), None, Vec::new());
        }
        if self.commit(next).is_ok() {
            let Journal { set, current, .. } = &self.journal;
            info!(%set, release = current.hash, "a release has passed its gate");
            let _ = self.tidy();
        }
    }

    /// Gives the target up, and puts the old manifest back if it had been replaced.
    pub fn fail(&mut self, reason: Reason, message: &str) {
        let mut next = self.journal.clone();
        let Some(target) = next.target.take().filter(|it| it.phase != Phase::RollingBack) else {
            return;
        };
        record(&mut next, &target.version.hash, reason, message);
        if !target.taking_back {
            next.failed = Some(target.version.clone());
        }
        let swapped = target.phase == Phase::Verifying;
        next.target = swapped.then_some(Target { phase: Phase::RollingBack, ..target });
        self.force(next);
        if swapped {
            self.place();
        }
    }

    /// Lets the old pod start with no registry.
    pub fn stop_pulling(&mut self) {
        let mut next = self.journal.clone();
        let text = pod::without_pulls(&next.current.text);
        let Some(text) = text.filter(|_| next.phase() == Phase::RollingBack) else { return };
        // With no room for it, the journal must go on wanting the manifest that is in place.
        if self.disk.write(&self.draft(), &text, next.mode).is_err() {
            return;
        }
        next.current.text = text;
        append(&mut next, "the old pod could not pull, so its imagePullPolicy is now IfNotPresent");
        if self.commit(next).is_ok() {
            self.place();
        }
    }

    /// Ends a rollback, once the old manifest is in place. `unwell` says how its pod is not Ready.
    pub fn rolled_back(&mut self, unwell: Option<String>) {
        if self.journal.phase() == Phase::RollingBack && self.place() {
            let mut next = Journal { target: None, ..self.journal.clone() };
            match unwell {
                Some(how) => append(&mut next, &format!("the old pod is not Ready either: {how}")),
                None => info!(set = %next.set, "the old pod is Ready again"),
            }
            self.force(next);
        }
    }

    /// Takes up what the last run of the agent left.
    pub fn recover(&mut self) {
        let mut next = self.journal.clone();
        let Some(target) = next.target.as_mut().filter(|it| it.phase == Phase::Verifying) else {
            return;
        };
        let old = &self.journal.current.text;
        let (unswapped, spared) = (self.holds(&self.file(), old), self.holds(&self.spare(), old));
        target.starts += 1;
        // The last run may have ended between its rename and its sync.
        let _ = self.sync();
        if unswapped && !spared {
            self.fail(Reason::DiskFailed, "it was rolled back when the disk could not record why");
        } else if target.starts > MAX_STARTS {
            let message =
                format!("the agent or the node restarted {} times during its gate", target.starts);
            self.fail(Reason::Interrupted, &message);
        } else if let Err(error) = self.commit(next) {
            self.fail(Reason::DiskFailed, &format!("its gate could not go on: {error}"));
        } else if unswapped && !self.place() {
            let why = self.unplaced.clone().unwrap_or_default();
            self.fail(Reason::DiskFailed, &why);
        }
    }

    /// Makes the manifest the wanted one, and says whether it is.
    pub(super) fn place(&mut self) -> bool {
        let (file, spare, wanted) = (self.file(), self.spare(), &self.journal.wanted().text);
        let placed = if self.holds(&file, wanted) {
            // The rename that put it there may never have been synced.
            if self.journal.phase() == Phase::RollingBack { self.tidy() } else { self.sync() }
        } else if self.holds(&spare, wanted) {
            self.disk.rename(&spare, &file).and_then(|()| self.sync())
        } else {
            self.disk.replace(&file, &self.draft(), wanted, self.journal.mode)
        };
        let failure = placed.err().map(|it| format!("cannot write {}: {it}", file.display()));
        if let (Some(error), None) = (&failure, &self.unplaced) {
            warn!(set = %self.journal.set, "{error}");
        }
        self.unplaced = failure;
        self.unplaced.is_none()
    }

    pub(super) fn write_spare(&self) -> io::Result<()> {
        let Journal { current, mode, .. } = &self.journal;
        self.disk.replace(&self.spare(), &self.draft(), &current.text, *mode)
    }

    pub(super) fn tidy(&self) -> io::Result<()> {
        self.disk.remove(&self.draft())?;
        self.disk.remove(&self.spare())?;
        self.sync()
            .or_else(|it| if it.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(it) })
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.sync_names(&self.file())
    }

    pub(super) fn read(&self, path: &Path) -> Option<String> {
        self.disk.read(path, MAX_MANIFEST).ok()?.text().map(Into::into)
    }

    pub(super) fn holds(&self, path: &Path, text: &str) -> bool {
        self.read(path).as_deref() == Some(text)
    }

    /// A rename is atomic only within a file system, and kubelet passes over names with a first dot.
    pub(super) fn spare(&self) -> PathBuf {
        self.journal.directory.join(format!(".{}.was", self.journal.manifest))
    }

    pub(super) fn draft(&self) -> PathBuf {
        self.journal.directory.join(format!(".{}.new", self.journal.manifest))
    }
}

fn append(journal: &mut Journal, note: &str) {
    warn!(set = %journal.set, "{note}");
    if let Some(failure) = journal.failures.last_mut() {
        failure.message = brief(&format!("{}; {note}", failure.message));
    }
}
