//! The store's thread: answers requests first, then commits, then verifies, then sleeps.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    path::PathBuf,
    sync::{Arc, PoisonError, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use tokio::sync::oneshot;
use tracing::{error, info, warn};

use crate::{
    Collection, Config, Error, Summary,
    change::Change,
    disk::{Access, Disk},
    error::{Fault, Result},
    ledger::{Request, Shared},
    records::Heads,
    sys,
};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(8);

/// Owners load what they need first, which verifies it too.
const VERIFY_DELAY: Duration = Duration::from_millis(500);

/// sled keeps nearly every page that it has touched, so it is closed after this many bytes...
const TOUCHED_WHEN_QUIET: usize = 2 << 20;
/// ...once it has been left alone for this long...
const QUIET: Duration = Duration::from_secs(1);
/// ...and after this many, however busy it is.
const TOUCHED_AT_MOST: usize = 6 << 20;
/// Opening takes longer the more is stored, so a large store may cache one part in this many.
const CACHED_SHARE: usize = 4;
/// How long a stream of requests can put a commit off.
const REQUESTS_FIRST: Duration = Duration::from_millis(200);

enum Task {
    Answer(Request),
    Commit,
    Verify,
    Shed,
    Stop,
}

pub(crate) struct Worker {
    shared: Arc<Shared>,
    disk: Disk,
    /// What is committed. Empty until the disk has been read.
    heads: Heads,
    has_read: bool,
    unverified: BTreeSet<Arc<str>>,
    verify_at: Instant,
    retry_at: Option<Instant>,
    retry_delay: Duration,
    touched: usize,
}

impl Worker {
    pub fn run(config: Config, shared: Arc<Shared>, opened: oneshot::Sender<Result<(), Error>>) {
        let mut worker = Self {
            disk: Disk::new(config, shared.health.clone()),
            shared,
            heads: Heads::new(),
            has_read: false,
            unverified: BTreeSet::new(),
            verify_at: Instant::now(),
            retry_at: None,
            retry_delay: FIRST_RETRY,
            touched: 0,
        };
        match worker.attempt(Access::Read, |_| Ok(())) {
            Ok(()) => {}
            Err(error @ Error::Disk(_)) => worker.back_off(&error),
            Err(error) => {
                drop(worker);
                if let Err(Err(error)) = opened.send(Err(error)) {
                    error!(%error, "nothing will be stored");
                }
                return;
            }
        }
        if opened.send(Ok(())).is_err() {
            // The caller stopped waiting, and went on as if the store were empty.
            worker.shared.announce_loss();
        }
        loop {
            // The outcomes ignored here are logged, and retried if need be.
            match worker.next_task() {
                Task::Answer(request) => worker.answer(request),
                Task::Commit => drop(worker.commit()),
                Task::Verify => worker.verify_one(),
                Task::Shed => worker.shed(),
                Task::Stop => return drop(worker.commit()),
            }
        }
    }

    fn next_task(&mut self) -> Task {
        self.touched += self.disk.take_touched();
        let stored = usize::try_from(self.shared.health.bytes.get()).unwrap_or(usize::MAX);
        // However often a small store is touched, it cannot fill much memory.
        let cached = self.touched.min(stored);
        if cached > TOUCHED_AT_MOST.max(stored / CACHED_SHARE) {
            return Task::Shed;
        }
        let shed_at = (cached > TOUCHED_WHEN_QUIET).then(|| Instant::now() + QUIET);
        let verify_at = (!self.unverified.is_empty()).then_some(self.verify_at);
        let mut ledger = self.shared.ledger();
        loop {
            let now = Instant::now();
            let due = |at: Option<Instant>| at.is_some_and(|at| at <= now);
            let commit_at = self.retry_at.or(ledger.commit_at);
            self.shared.health.progress();
            if due(commit_at.map(|at| at + REQUESTS_FIRST)) {
                return Task::Commit;
            } else if let Some(request) = ledger.requests.pop_front() {
                return Task::Answer(request);
            } else if ledger.closed {
                return Task::Stop;
            } else if due(commit_at) {
                return Task::Commit;
            } else if due(verify_at) {
                return Task::Verify;
            } else if due(shed_at) {
                return Task::Shed;
            }
            self.shared.health.rest();
            let wake = &self.shared.wake;
            ledger = match [commit_at, verify_at, shed_at].into_iter().flatten().min() {
                Some(at) => {
                    wake.wait_timeout(ledger, at - now).unwrap_or_else(PoisonError::into_inner).0
                }
                None => wake.wait(ledger).unwrap_or_else(PoisonError::into_inner),
            };
        }
    }

    fn answer(&mut self, request: Request) {
        match request {
            _ if request.is_abandoned() => {}
            Request::List(reply) => drop(reply.send(self.list())),
            Request::Load(name, reply) => drop(reply.send(self.load(&name))),
            Request::Flush(reply) => drop(reply.send(self.commit())),
            Request::Reopen(reply) => {
                self.shed();
                let _ = reply.send(());
            }
            Request::SetAside(reason, reply) => drop(reply.send(self.set_aside(&reason))),
        }
    }

    /// Runs `operation` on an open database. After damage it gets a second go, on what was saved.
    fn attempt<T>(
        &mut self,
        access: Access,
        mut operation: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T, Error> {
        // A read may need a third: in place, then in a copy, then in what was salvaged from it.
        let mut goes_left = if access == Access::Read { 3 } else { 2 };
        loop {
            let was_open = self.disk.is_open_for(access);
            let opened = if was_open { Ok(()) } else { self.open(access) };
            let fault = match opened.and_then(|()| operation(self)) {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            self.disk.fail(&fault);
            goes_left -= 1;
            let may_help =
                matches!(fault, Fault::Damage(_)) || (was_open && access == Access::Read);
            if goes_left == 0 || !may_help {
                return Err(fault.into());
            }
        }
    }

    fn open(&mut self, access: Access) -> Result<()> {
        let survey = self.disk.open(access)?;
        self.touched = 0;
        if mem::replace(&mut self.has_read, true) {
            let lost = self.shared.ledger().reconcile(&self.heads, &survey.heads);
            for name in &lost {
                error!(collection = &**name, "lost a stored collection");
            }
            if !lost.is_empty() {
                self.shared.announce_loss();
            }
        } else {
            self.shared.health.rolled_back.store(survey.rolled_back, SeqCst);
            self.shared.ledger().adopt(&survey.heads);
            self.unverified = survey.heads.keys().cloned().collect();
            self.verify_at = Instant::now() + VERIFY_DELAY;
            if self.retry_at.is_some() {
                self.shared.announce_loss();
            }
        }
        // The names and headers already in memory are shared with the ledger; keep those.
        let mut known = mem::take(&mut self.heads);
        for (name, head) in survey.heads {
            let same = known.remove_entry(&name).filter(|(_, known)| known.tag == head.tag);
            self.heads.extend([same.unwrap_or((name, head))]);
        }
        self.publish_sizes();
        Ok(())
    }

    fn publish_sizes(&self) {
        let sizes = self.heads.iter().map(|(name, head)| (name.clone(), head.bytes)).collect();
        self.shared.ledger().sizes = sizes;
        let bytes: u64 = self.heads.values().map(|head| head.bytes).sum();
        self.shared.health.bytes.set(i64::try_from(bytes).unwrap_or(i64::MAX));
    }

    fn publish_unsaved(&self) {
        let ledger = self.shared.ledger();
        self.shared.health.unsaved.set((!ledger.pending.is_empty()).into());
    }

    fn commit(&mut self) -> Result<(), Error> {
        if !self.has_read {
            // What is stored may have become readable, even if the disk still takes no writes.
            self.attempt(Access::Read, |_| Ok(())).inspect_err(|error| self.back_off(error))?;
        }
        let idle = {
            let mut ledger = self.shared.ledger();
            ledger.commit_at = None;
            ledger.pending.is_empty()
        };
        if !idle {
            self.attempt(Access::Write, Self::write_pending).inspect_err(|error| {
                self.shared.health.commit_failures.inc();
                self.back_off(error);
            })?;
        }
        self.publish_unsaved();
        (self.retry_at, self.retry_delay) = (None, FIRST_RETRY);
        if self.shared.health.failing.swap(false, SeqCst) {
            info!("the store has caught up");
        }
        Ok(())
    }

    fn write_pending(&mut self) -> Result<()> {
        let changes = self.shared.ledger().take_pending();
        let outcome = self.disk.commit(&mut self.heads, &changes);
        match outcome {
            Ok(true) => {
                // Whoever sees the commit counted must see its size too.
                self.publish_sizes();
                self.shared.health.commits.inc();
            }
            Ok(false) => {}
            Err(_) => self.shared.ledger().restore(changes),
        }
        outcome.map(drop)
    }

    fn back_off(&mut self, error: &Error) {
        if !self.shared.health.failing.swap(true, SeqCst) {
            warn!(%error, "the store is behind; keeping changes in memory and retrying");
        }
        self.retry_at = Some(Instant::now() + self.retry_delay);
        self.retry_delay = (self.retry_delay * 2).min(LONGEST_RETRY);
    }

    fn load(&mut self, name: &str) -> Option<Collection> {
        if let Some(answer) = self.shared.ledger().load(name) {
            return answer;
        }
        let stored = self.attempt(Access::Read, |worker| {
            let Some(head) = worker.heads.get(name) else { return Ok(None) };
            let entries = worker.disk.records()?.load(name, head)?;
            Ok(Some(Collection { header: head.header.clone(), entries }))
        });
        let stored = stored.inspect_err(|error| warn!(%error, name, "cannot load a collection"));
        let ledger = self.shared.ledger();
        ledger.load(name).unwrap_or_else(|| {
            let stored = stored.ok()??;
            self.unverified.remove(name);
            Some(match ledger.pending.get(name).and_then(Change::partial) {
                Some(write) => write.applied_to(stored.entries),
                None => stored,
            })
        })
    }

    /// Looks up what pending updates overwrite, to give exact sizes.
    fn list(&mut self) -> Vec<Summary> {
        let updated: Vec<(Arc<str>, Vec<String>)> = (self.shared.ledger().pending.iter())
            .filter_map(|(name, change)| {
                Some((name.clone(), change.partial()?.entries.keys().cloned().collect()))
            })
            .collect();
        let mut overwritten = BTreeMap::new();
        if !updated.is_empty() {
            // Should this fail, the sizes err on the high side.
            let _ = self.attempt(Access::Read, |worker| {
                let mut records = worker.disk.records()?;
                for (name, keys) in &updated {
                    if let Some(head) = worker.heads.get(name) {
                        overwritten.insert(&**name, records.bytes_under(name, head, keys)?);
                    }
                }
                Ok(())
            });
        }
        self.shared.ledger().list(&overwritten)
    }

    fn verify_one(&mut self) {
        let Some(name) = self.unverified.pop_first() else { return };
        let verified = self.attempt(Access::Read, |worker| match worker.heads.get(&name) {
            Some(head) => worker.disk.records()?.verify(&name, head),
            None => Ok(()),
        });
        if let Err(error) = verified {
            // Loading verifies too, so nothing unchecked is ever served.
            warn!(%error, "cannot verify the store");
            self.unverified.clear();
        }
    }

    fn shed(&mut self) {
        self.disk.close();
        self.touched = 0;
        sys::release_memory();
    }

    fn set_aside(&mut self, reason: &str) -> Result<PathBuf, Error> {
        // On a full disk the last changes are not kept, but the rest can still be renamed.
        let _ = self.commit();
        // Even a store that has never been written to leaves a directory.
        let _ = self.attempt(Access::Write, |_| Ok(()));
        let kept = self.disk.set_aside(reason)?;
        self.heads.clear();
        self.unverified.clear();
        self.has_read = true;
        {
            let mut ledger = self.shared.ledger();
            ledger.held.clear();
            ledger.take_pending();
        }
        self.publish_sizes();
        self.publish_unsaved();
        self.shared.announce_loss();
        Ok(kept)
    }
}
