//! Keeps the manifest and the journal as they should be, and adopts what another upgrader writes.

use tracing::{info, warn};

use super::Machine;
use crate::{
    Phase,
    disk::Found,
    journal::{Journal, Version},
    pod::{self, MAX_MANIFEST},
};

/// What is to follow a look at the manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tended {
    Done,
    /// Someone has changed it. Look again when they have had time to finish.
    Changed,
    /// It was not guarded and has gone, and so has the journal.
    Gone,
}

impl Machine {
    pub fn tend(&mut self) -> Tended {
        let tended = self.tend_manifest();
        if tended == Tended::Gone {
            return tended;
        }
        if self.unsaved.is_some() {
            let _ = self.save(&self.journal.clone());
        }
        let left = |path| self.disk.read(path, 0).is_ok_and(|found| found != Found::Missing);
        let (spare, draft) = (self.spare(), self.draft());
        if self.journal.phase() == Phase::Verifying {
            if !self.holds(&spare, &self.journal.current.text) {
                // A rollback can do without it, unless the disk is full.
                let _ = self.write_spare();
            }
        } else if self.trouble().is_none() && (left(&spare) || left(&draft)) {
            let _ = self.tidy();
        }
        tended
    }

    fn tend_manifest(&mut self) -> Tended {
        let (file, suspect) = (self.file(), self.suspect.take());
        let rolling_back = self.journal.phase() == Phase::RollingBack;
        let found = match self.disk.read(&file, MAX_MANIFEST) {
            Ok(found) => found,
            Err(_) if rolling_back => Found::Odd,
            Err(error) => {
                self.unplaced = Some(format!("cannot read {}: {error}", file.display()));
                return Tended::Done;
            }
        };
        let is = |version: &Version| found.text() == Some(&version.text);
        let pulls = |text| pod::without_pulls(text).as_ref() == Some(&self.journal.current.text);
        // What a rollback that was cut short has yet to replace.
        let stale = rolling_back
            && (self.journal.target.as_ref().is_some_and(|it| is(&it.version))
                || found.text().is_some_and(pulls));
        if is(self.journal.wanted()) || stale {
            if stale || self.unplaced.is_some() {
                self.place();
            }
            self.keep_mode(&found);
            return Tended::Done;
        }
        // yurt-manager's worker truncates and then writes.
        if suspect.as_ref() != Some(&found) {
            self.suspect = Some(found);
            return Tended::Changed;
        }
        let tended = self.answer(&found);
        self.suspect = self.unplaced.is_some().then_some(found);
        tended
    }

    fn answer(&mut self, found: &Found) -> Tended {
        let journal = &self.journal;
        if !journal.is_changing() {
            let version = found.text().and_then(|text| self.version(text).ok());
            match version.filter(|version| adopts(journal, version)) {
                Some(version) => {
                    self.adopt(version);
                    self.keep_mode(found);
                    return Tended::Done;
                }
                None if !journal.guard => {
                    return if self.let_go().is_ok() { Tended::Gone } else { Tended::Done };
                }
                None => {}
            }
        }
        if self.place() {
            let what = if *found == Found::Missing { "deleted" } else { "edited" };
            let last_repair =
                format!("{} was {what}, and has been restored", self.file().display());
            warn!(set = %self.journal.set, "{last_repair}");
            let repairs = self.journal.repairs.saturating_add(1);
            self.force(Journal { repairs, last_repair, ..self.journal.clone() });
        }
        Tended::Done
    }

    /// A manifest that its owner has made private must not be readable again after a swap.
    fn keep_mode(&mut self, found: &Found) {
        if let Found::File { mode, .. } = *found
            && mode != self.journal.mode
        {
            self.force(Journal { mode, ..self.journal.clone() });
        }
    }

    fn adopt(&mut self, version: Version) {
        let mut next = self.journal.clone();
        info!(set = %next.set, release = version.hash, "adopted a manifest that others wrote");
        let left = std::mem::replace(&mut next.current, version);
        let hash = &next.current.hash;
        if left.hash != *hash {
            next.target.take_if(|target| target.taking_back || target.version.hash == *hash);
            next.failures.retain(|failure| failure.hash != *hash);
            // If they went back to the kept release, what they left is no release to return to.
            let returned = next.kept.as_ref().is_some_and(|kept| kept.hash == *hash);
            (next.kept, next.adopted) = ((!returned).then_some(left), true);
        }
        self.unplaced = None;
        self.force(next);
    }
}

/// Another hash marks a release, as no edit by hand does. The backup that an upgrader puts back
/// after a failure may have no hash.
fn adopts(journal: &Journal, found: &Version) -> bool {
    let release = !found.hash.is_empty() && found.hash != journal.current.hash;
    !journal.guard || release || journal.adopted && journal.kept.as_ref() == Some(found)
}
