//! What handles and the store's thread share. Its lock is never held across I/O.

use std::{
    collections::{BTreeMap, VecDeque},
    path::PathBuf,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use bytes::Bytes;
use tokio::sync::{oneshot, watch};

use crate::{
    Collection, Error, Summary,
    change::{Change, Write},
    health::Health,
    records::Heads,
};

/// Changes gather for this long, which leaves the commit the rest of a second.
const COMMIT_DELAY: Duration = Duration::from_millis(600);

/// Deletions of short-lived keys are the one thing that coalescing does not bound.
pub(crate) const MAX_PENDING_DELETIONS: usize = 1 << 16;

pub(crate) enum Request {
    List(oneshot::Sender<Vec<Summary>>),
    Load(String, oneshot::Sender<Option<Collection>>),
    Flush(oneshot::Sender<Result<(), Error>>),
    /// Closes sled, so that what is read next comes from the disk.
    Reopen(oneshot::Sender<()>),
    SetAside(String, oneshot::Sender<Result<PathBuf, Error>>),
}

impl Request {
    pub fn is_abandoned(&self) -> bool {
        match self {
            Self::List(reply) => reply.is_closed(),
            Self::Load(_, reply) => reply.is_closed(),
            Self::Flush(reply) => reply.is_closed(),
            Self::Reopen(reply) => reply.is_closed(),
            Self::SetAside(_, reply) => reply.is_closed(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Shared {
    ledger: Mutex<Ledger>,
    pub wake: Condvar,
    pub losses: watch::Sender<u64>,
    pub health: Arc<Health>,
}

impl Shared {
    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn announce_loss(&self) {
        self.losses.send_modify(|losses| *losses += 1);
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// The latest header of each collection that can be loaded and updated.
    pub held: BTreeMap<Arc<str>, Bytes>,
    pub pending: BTreeMap<Arc<str>, Change>,
    /// Of the collections as last committed.
    pub sizes: BTreeMap<Arc<str>, u64>,
    pub commit_at: Option<Instant>,
    pub requests: VecDeque<Request>,
    pub closed: bool,
}

impl Ledger {
    /// Returns false if the collection had to be given up, for its owner to replace.
    pub fn record(&mut self, name: &str, change: Change) -> bool {
        let name = match self.held.get_key_value(name) {
            Some((name, _)) => name.clone(),
            None if change.partial().is_some() => return true,
            None => name.into(),
        };
        let mut change = match self.pending.remove(&name) {
            Some(earlier) => earlier.then(change),
            None => change,
        };
        let overflowing = change.partial().is_some_and(has_too_many_deletions);
        if overflowing {
            change = Change::Remove;
        }
        match &change {
            Change::Write(write) => self.held.insert(name.clone(), write.header.clone()),
            Change::Remove => self.held.remove(&name),
        };
        self.pending.insert(name, change);
        self.commit_at.get_or_insert_with(|| Instant::now() + COMMIT_DELAY);
        !overflowing
    }

    pub fn take_pending(&mut self) -> BTreeMap<Arc<str>, Change> {
        self.commit_at = None;
        std::mem::take(&mut self.pending)
    }

    /// Puts the changes of a failed commit back, ahead of those given since.
    pub fn restore(&mut self, changes: BTreeMap<Arc<str>, Change>) {
        for (name, earlier) in changes {
            let change = match self.pending.remove(&name) {
                Some(later) => earlier.then(later),
                None => earlier,
            };
            self.pending.insert(name, change);
        }
        self.commit_at.get_or_insert_with(Instant::now);
    }

    /// Takes in what the disk holds when it is first read.
    pub fn adopt(&mut self, found: &Heads) {
        for (name, head) in found {
            if !self.pending.contains_key(name) {
                self.held.insert(name.clone(), head.header.clone());
            }
        }
    }

    /// Holds a reopened database against what it held before, and returns the collections lost.
    ///
    /// An older version counts as lost, because the owner's updates build on the newer one. A
    /// newer one is the work of a failed commit, whose changes are still pending.
    pub fn reconcile(&mut self, known: &Heads, found: &Heads) -> Vec<Arc<str>> {
        let rests_on_disk = |name: &Arc<str>| {
            self.pending.get(name).is_none_or(|change| change.partial().is_some())
        };
        let intact = |name: &Arc<str>| {
            let versions = known.get(name).zip(found.get(name));
            versions.is_some_and(|(known, found)| found.generation >= known.generation)
        };
        let lost: Vec<_> =
            self.held.keys().filter(|name| rests_on_disk(name) && !intact(name)).cloned().collect();
        for name in &lost {
            self.held.remove(name);
            self.pending.remove(name);
        }
        for name in found.keys() {
            if !self.held.contains_key(name) {
                self.record(name, Change::Remove);
            }
        }
        lost
    }

    /// The answer to a load, if it needs no disk.
    pub fn load(&self, name: &str) -> Option<Option<Collection>> {
        match self.pending.get(name) {
            Some(Change::Write(write)) if write.whole => Some(Some(write.applied_to(Vec::new()))),
            _ if !self.held.contains_key(name) => Some(None),
            _ => None,
        }
    }

    /// `overwritten` is how much of each stored collection its pending update replaces.
    pub fn list(&self, overwritten: &BTreeMap<&str, u64>) -> Vec<Summary> {
        let stored = |name: &str| {
            let size = self.sizes.get(name).unwrap_or(&0);
            size.saturating_sub(*overwritten.get(name).unwrap_or(&0))
        };
        let summarise = |(name, header): (&Arc<str>, &Bytes)| {
            let bytes = match self.pending.get(name) {
                Some(Change::Write(write)) if write.whole => write.bytes(),
                change => stored(name) + change.map_or(0, Change::bytes),
            };
            Summary { name: name.to_string(), header: header.clone(), bytes }
        };
        self.held.iter().map(summarise).collect()
    }
}

fn has_too_many_deletions(write: &Write) -> bool {
    // The first test spares nearly every call the counting.
    write.entries.len() > MAX_PENDING_DELETIONS
        && write.entries.values().filter(|value| value.is_none()).count() > MAX_PENDING_DELETIONS
}
