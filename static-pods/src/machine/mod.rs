//! The state machine of one set. Every write is here, and none waits for anything but the disk.
//!
//! ```text
//! Settled ─ Offered ─ Pulling ─ Staged ─ Verifying ─┬────────────── Settled, on the new release
//!                                                   └─ RollingBack ─ Settled, on the old one
//! ```
//!
//! A step towards a release is taken only once the journal has it. A step away from one is taken
//! whatever the disk says, and journalled when it can be.

mod guard;
mod swap;

use std::{io, path::PathBuf, sync::Arc};

use bothy_api::static_set::is_bare_name;
use tracing::{info, warn};

use crate::{
    Error, Failure, Phase, Reason, Release, SetName, Settings, brief, check,
    disk::{Disk, Found},
    journal::{self, Journal, Target, Version},
    pod::{self, MAX_MANIFEST},
};
pub use guard::Tended;

const MAX_FAILURES: usize = 8;

#[derive(Clone)]
pub struct Machine {
    disk: Arc<dyn Disk>,
    settings: Arc<Settings>,
    journal: Journal,
    /// Why the journal on disk may not be this one.
    unsaved: Option<String>,
    /// Why the manifest may not be the wanted one.
    unplaced: Option<String>,
    /// What someone else has left in the manifest's place, and may still be writing.
    suspect: Option<Found>,
}

impl Machine {
    /// Call [`recover`](Self::recover) next, if the journal is from the disk.
    pub fn new(disk: Arc<dyn Disk>, settings: Arc<Settings>, journal: Journal) -> Self {
        Self { disk, settings, journal, unsaved: None, unplaced: None, suspect: None }
    }

    /// Begins to manage a manifest as it is.
    pub fn manage(
        disk: Arc<dyn Disk>,
        settings: Arc<Settings>,
        set: SetName,
        manifest: String,
        guard: bool,
    ) -> Result<Self, Error> {
        if !is_bare_name(&manifest) {
            return Err(Error::Refused(brief(&format!("{manifest:?} is not a bare file name"))));
        }
        let directory = settings.manifest_dir.clone();
        let blank = Journal { set, directory, manifest, guard, ..<_>::default() };
        let mut new = Self::new(disk, settings, blank);
        let (file, mut journal) = (new.file(), new.journal.clone());
        let refuse = |why: &str| Error::Refused(format!("cannot manage {}: {why}", file.display()));
        let found = new.disk.read(&file, MAX_MANIFEST).map_err(|it| refuse(&it.to_string()))?;
        let (text, mode) = match found {
            Found::File { text, mode } => (text, mode),
            Found::Missing => return Err(refuse("there is no such file")),
            Found::Odd => return Err(refuse("it is not a plain file of UTF-8, of 1 MiB at most")),
        };
        (journal.current, journal.mode) = (new.version(&text).map_err(|why| refuse(&why))?, mode);
        // A spare with no journal means that the agent's state was lost during a gate.
        let spare = new.read(&new.spare()).and_then(|text| new.version(&text).ok());
        if let Some(old) = spare.filter(|old| old.hash != journal.current.hash) {
            let version = std::mem::replace(&mut journal.current, old);
            let phase = Phase::Verifying;
            journal.target = Some(Target { version, phase, confirmed: true, ..<_>::default() });
        }
        new.commit(journal)?;
        info!(set = %new.journal.set, file = %file.display(), "managing a static pod");
        Ok(new)
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// What is wrong with the disk.
    pub fn trouble(&self) -> Option<&str> {
        self.unplaced.as_deref().or(self.unsaved.as_deref())
    }

    pub fn file(&self) -> PathBuf {
        self.journal.directory.join(format!("{}.yaml", self.journal.manifest))
    }

    pub fn set_guard(&mut self, guard: bool) -> Result<(), Error> {
        self.commit(Journal { guard, ..self.journal.clone() })
    }

    pub fn let_go(&mut self) -> Result<(), Error> {
        self.at_rest()?;
        let path = self.journal_path();
        // The spare goes first: without a journal it would be taken for a gate's.
        let gone = self.tidy().and_then(|()| self.disk.remove(&path));
        gone.and_then(|()| self.disk.sync_names(&path)).map_err(|error| {
            let why = format!("cannot remove the journal {}: {error}", path.display());
            self.unsaved = Some(why.clone());
            Error::Refused(why)
        })
    }

    pub fn offer(&mut self, release: Release) -> Result<(), Error> {
        let mut next = self.journal.clone();
        let target = next.target.as_ref();
        let same = target.is_some_and(|target| target.version.hash == release.hash);
        if same && next.phase() == Phase::Verifying {
            return Ok(());
        }
        self.at_rest()?;
        if target.is_some_and(|target| target.taking_back) {
            return Err(Error::Busy(format!("{} is going back to its last release", next.set)));
        }
        if !release.retry.is_empty() {
            next.failures.retain(|failure| failure.retry == release.retry);
            next.retry.clone_from(&release.retry);
        }
        if same {
            return self.commit(next);
        }
        next.target = None;
        if release.hash == next.current.hash && !release.hash.is_empty() {
            return self.commit(next);
        }
        if !next.failures.iter().any(|failure| failure.hash == release.hash) {
            let Err(fault) = check::release(&release, self.settings.health_timeout) else {
                let version = Version { hash: release.hash, text: release.text };
                next.target = Some(Target { version, phase: Phase::Offered, ..<_>::default() });
                return self.commit(next);
            };
            let message = format!("the manifest is invalid: {fault}");
            record(&mut next, &release.hash, Reason::InvalidManifest, &message);
        }
        self.force(next);
        self.target(&release.hash).map(drop)
    }

    /// An operator's way back is not the caller's to withdraw.
    pub fn withdraw(&mut self) -> Result<(), Error> {
        self.at_rest()?;
        let target = self.journal.target.clone().filter(|target| target.taking_back);
        self.force(Journal { target, ..self.journal.clone() });
        Ok(())
    }

    /// The target, if it is the release `hash` and has not failed.
    pub fn target(&self, hash: &str) -> Result<&Target, Error> {
        let Journal { target, failures, set, .. } = &self.journal;
        let live = |it: &&Target| it.version.hash == hash && it.phase != Phase::RollingBack;
        target.as_ref().filter(live).ok_or_else(|| {
            match failures.iter().find(|failure| failure.hash == hash) {
                Some(failure) => Error::Failed(failure.clone()),
                None => Error::Refused(brief(&format!("release {hash} of {set} is not on offer"))),
            }
        })
    }

    /// Begins the pull unless that has been done, and with `confirm` lets the swap follow it.
    pub fn pull(&mut self, hash: &str, confirm: bool) -> Result<(), Error> {
        let mut target = self.target(hash)?.clone();
        target.confirmed |= confirm;
        if target.phase == Phase::Offered {
            target.phase = Phase::Pulling;
        }
        self.commit(Journal { target: Some(target), ..self.journal.clone() })
    }

    /// A confirmation that cannot be carried out must not take effect later, with nobody there.
    pub fn unconfirm(&mut self) {
        let mut next = self.journal.clone();
        if let Some(target) = next.target.take_if(|target| target.phase == Phase::Staged) {
            next.target = Some(Target { confirmed: false, ..target }).filter(|it| !it.taking_back);
            self.force(next);
        }
    }

    /// Notes whether the target's images are there, which a restart can find out again.
    pub fn has_images(&mut self, there: bool) {
        let mut next = self.journal.clone();
        let early = |target: &&mut Target| matches!(target.phase, Phase::Pulling | Phase::Staged);
        if let Some(target) = next.target.as_mut().filter(early) {
            target.phase = if there { Phase::Staged } else { Phase::Pulling };
            self.force(next);
        }
    }

    /// The kept release, as a target.
    pub fn way_back(&self) -> Result<Target, Error> {
        self.at_rest()?;
        let none = || Error::Refused(format!("no earlier release of {} is kept", self.journal.set));
        let version = self.journal.kept.clone().ok_or_else(none)?;
        Ok(Target { version, phase: Phase::Pulling, confirmed: true, taking_back: true, starts: 0 })
    }

    pub fn aim_at(&mut self, target: Target) -> Result<(), Error> {
        self.at_rest()?;
        self.commit(Journal { target: Some(target), ..self.journal.clone() })
    }

    pub fn retry(&mut self) -> Result<(), Error> {
        self.at_rest()?;
        let mut next = Journal { failures: Vec::new(), ..self.journal.clone() };
        let failed = next.failed.take().filter(|failed| failed.hash != next.current.hash);
        let offer = |version| Target { version, phase: Phase::Offered, ..<_>::default() };
        next.target = next.target.or(failed.map(offer));
        self.commit(next)
    }

    pub fn at_rest(&self) -> Result<(), Error> {
        let set = &self.journal.set;
        match self.journal.phase() {
            Phase::Verifying => Err(Error::Busy(format!("a release of {set} is in its gate"))),
            Phase::RollingBack => Err(Error::Busy(format!("{set} is being rolled back"))),
            _ => Ok(()),
        }
    }

    fn version(&self, text: &str) -> Result<Version, String> {
        let pod = pod::of_set(text, &self.journal.set)?;
        Ok(Version { hash: pod::hash(&pod), text: text.into() })
    }

    /// Takes a step only if the journal has it.
    fn commit(&mut self, next: Journal) -> Result<(), Error> {
        if next != self.journal {
            self.save(&next).map_err(Error::Refused)?;
            self.journal = next;
        }
        Ok(())
    }

    /// Takes a step in any case.
    fn force(&mut self, next: Journal) {
        if next != self.journal {
            let _ = self.save(&next);
            self.journal = next;
        }
    }

    fn save(&mut self, journal: &Journal) -> Result<(), String> {
        let path = self.journal_path();
        let write =
            |text: String| self.disk.replace(&path, &path.with_extension("new"), &text, 0o600);
        let saved = journal.encode().map_err(io::Error::other).and_then(write);
        let saved = saved.map_err(|error| format!("cannot write {}: {error}", path.display()));
        if let (Err(error), None) = (&saved, &self.unsaved) {
            warn!(set = %journal.set, "{error}");
        }
        // Even a write that failed may have reached the disk, so it is written over in time.
        self.unsaved = saved.clone().err();
        saved
    }

    fn journal_path(&self) -> PathBuf {
        journal::path(&self.settings.root_dir, &self.journal.set)
    }
}

fn record(journal: &mut Journal, hash: &str, reason: Reason, message: &str) {
    let (message, retry) = (brief(message), journal.retry.clone());
    warn!(set = %journal.set, release = hash, ?reason, "a release has failed: {message}");
    journal.failures.retain(|failure| failure.hash != hash);
    journal.failures.push(Failure { hash: hash.into(), reason, message, retry });
    journal.failures.drain(..journal.failures.len().saturating_sub(MAX_FAILURES));
}
