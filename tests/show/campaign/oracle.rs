//! Judges what the hub served and what the agent did to the member, by the two clusters' histories. No I/O.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use super::history::{History, Manifests, State, Version};

const INVENTED: &str = "a state that upstream never had";
const DELETED: &str = "wrongly deleted";

/// An object as it was served.
#[derive(Clone, Debug)]
pub struct Item {
    pub name: String,
    pub version: u64,
    pub digest: u64,
}

/// Something that a client was sent.
#[derive(Clone, Debug)]
pub enum Sighting {
    List(u64, Vec<Item>),
    Put(Item),
    Deleted(String),
    Bookmark(u64),
}

/// The revision at which each object was written, by name.
type Holding = BTreeMap<String, u64>;

/// The objects that a query is for.
#[derive(Clone)]
pub struct Scope {
    pub prefix: String,
    pub has_selector: bool,
    /// A filtered program may be shown an object under another version than its own.
    pub filtered: bool,
}

impl Scope {
    fn shows(&self, state: Option<&State>) -> bool {
        state.is_some_and(|state| state.selected || !self.has_selector)
    }

    fn versions<'a>(&self, history: &'a History, name: &str) -> &'a [Version] {
        history.versions(&format!("{}{name}", self.prefix))
    }

    fn at(&self, history: &History, revision: u64) -> Holding {
        let shown = history.at(&self.prefix, revision).filter(|found| self.shows(Some(found.2)));
        shown.map(|(key, revision, _)| (key[self.prefix.len()..].to_owned(), revision)).collect()
    }

    /// The revision at which upstream had this very object.
    pub fn identify(&self, history: &History, item: &Item) -> Result<u64> {
        let found = self.versions(history, &item.name).iter().rfind(|version| {
            let state = version.state.as_ref().filter(|state| state.digest == item.digest);
            self.shows(state) && (self.filtered || version.revision == item.version)
        });
        found.map(|version| version.revision).with_context(|| format!("{INVENTED}: {item:?}"))
    }

    /// The last revision that changed the answer to the query.
    pub fn last_change(&self, history: &History) -> u64 {
        let last = history.under(&self.prefix).filter_map(|(_, versions)| {
            let shown = versions.iter().rposition(|version| self.shows(version.state.as_ref()))?;
            Some(versions.get(shown + 1).unwrap_or(&versions[shown]).revision)
        });
        last.max().unwrap_or(0)
    }

    fn compare(&self, history: &History, held: &Holding, revision: u64) -> Result<()> {
        ensure!(revision <= history.revision, "{INVENTED}: version {revision} is yet to come");
        let real = self.at(history, revision);
        let names: BTreeSet<_> = real.keys().chain(held.keys()).collect();
        for name in names {
            let (held, real) = (held.get(name), real.get(name));
            let fault = if held.is_none() { DELETED } else { INVENTED };
            ensure!(held == real, "{fault}: at {revision}, {name} is {held:?} and not {real:?}");
        }
        Ok(())
    }
}

/// Follows what one client holds.
pub struct Witness {
    pub scope: Scope,
    held: Holding,
}

impl Witness {
    pub fn new(scope: Scope) -> Self {
        Self { scope, held: Holding::new() }
    }

    /// The history must have all that was written before the sighting.
    ///
    /// Events may skip versions, as they do after a compaction, so the whole is compared at lists and bookmarks.
    pub fn judge(&mut self, history: &History, sighting: &Sighting) -> Result<()> {
        let scope = &self.scope;
        match sighting {
            Sighting::List(version, items) => {
                let identify =
                    |item: &Item| Ok((item.name.clone(), scope.identify(history, item)?));
                self.held = items.iter().map(identify).collect::<Result<_>>()?;
                ensure!(self.held.len() == items.len(), "{INVENTED}: a list has a name twice");
                scope.compare(history, &self.held, *version).context("in a list")?;
            }
            Sighting::Bookmark(version) => {
                scope.compare(history, &self.held, *version).context("at a bookmark")?;
            }
            Sighting::Put(item) => {
                let revision = scope.identify(history, item)?;
                let before = self.held.insert(item.name.clone(), revision).unwrap_or(0);
                ensure!(before <= revision, "a watch went back from {before} to {item:?}");
            }
            Sighting::Deleted(name) => {
                let held = self.held.remove(name).unwrap_or(0);
                let went = |version: &Version| {
                    version.revision > held && !scope.shows(version.state.as_ref())
                };
                let went = scope.versions(history, name).iter().any(went);
                ensure!(went, "{DELETED}: {name} has been there ever since {held}");
            }
        }
        Ok(())
    }

    /// Fails unless the client holds upstream's present state.
    pub fn is_current(&self, history: &History) -> Result<()> {
        let real = self.scope.at(history, history.revision);
        ensure!(self.held == real, "it holds {:?}, and not {real:?}", self.held);
        Ok(())
    }
}

/// One member's Works, and the objects that they have led to.
pub struct Delivery<'a> {
    pub central: &'a History,
    pub works: &'a str,
    pub member: &'a History,
    pub objects: &'a [String],
}

impl Delivery<'_> {
    /// Judges the writes to the member after a revision. The central history must be at least as recent.
    pub fn judge(&self, after: u64, until: u64) -> Result<usize> {
        let mut judged = 0;
        for (key, versions) in self.objects.iter().flat_map(|prefix| self.member.under(prefix)) {
            let mut applied = 0;
            for version in versions.iter().take_while(|version| version.revision <= until) {
                if version.revision > after {
                    self.judge_write(key, applied, version.state.as_ref())?;
                    judged += 1;
                }
                applied = version.state.as_ref().and_then(|state| state.serial).unwrap_or(applied);
            }
        }
        Ok(judged)
    }

    /// `applied` is the last payload that the object had. An object is named after its Work.
    fn judge_write(&self, key: &str, applied: u64, state: Option<&State>) -> Result<()> {
        let work = format!("{}{}", self.works, key.rsplit('/').next().unwrap_or_default());
        let versions = self.central.versions(&work).iter();
        let mut asked = versions.map(|version| version.state.as_ref()?.manifests.get(key).copied());
        match state.map(|state| state.serial) {
            None => {
                let withdrawn =
                    asked.any(|was| was == Some(applied)) && asked.any(|was| was.is_none());
                ensure!(withdrawn, "{DELETED}: {key} has been wanted ever since write {applied}");
            }
            Some(Some(serial)) => {
                ensure!(
                    asked.any(|was| was == Some(serial)),
                    "{INVENTED}: {key} has write {serial}"
                );
                ensure!(serial >= applied, "{key} went back from write {applied} to {serial}");
            }
            // The campaign's own drift.
            Some(None) => {}
        }
        Ok(())
    }

    /// Fails unless every Work is applied and says so. Returns the keys of the objects that no Work wants.
    pub fn surplus(&self) -> Result<Vec<String>> {
        let mut wanted = Manifests::new();
        for (key, _, work) in self.central.now(self.works) {
            ensure!(work.settled, "{key} is not Applied, or not yet gone");
            wanted.extend(work.manifests.clone());
        }
        let mut surplus = Vec::new();
        for (key, _, object) in self.objects.iter().flat_map(|prefix| self.member.now(prefix)) {
            match wanted.remove(key) {
                None => surplus.push(key.to_owned()),
                Some(serial) if object.serial == Some(serial) => {}
                Some(serial) => bail!("{key} has write {:?}, and not {serial}", object.serial),
            }
        }
        ensure!(wanted.is_empty(), "the member lacks {wanted:?}");
        Ok(surplus)
    }
}

#[cfg(test)]
#[path = "oracle_tests.rs"]
mod tests;
