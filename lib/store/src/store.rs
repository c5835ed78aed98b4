//! The handle that owners hold.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use bytes::Bytes;
use prometheus_client::registry::Registry;
use tokio::{
    sync::{oneshot, watch},
    time::timeout,
};
use tracing::{info_span, warn};

use crate::{
    Audit, Collection, Config, Error, Summary,
    change::{Change, Write},
    ledger::{Request, Shared},
    worker::Worker,
};

const STACK_BYTES: usize = 512 << 10;

/// How often a caller that is kept waiting looks whether the thread is stuck.
const STALL_CHECK: Duration = Duration::from_millis(500);

/// A handle on a store. All disk access happens on a thread of the store's own, which commits
/// what is pending and ends when the last handle is dropped.
///
/// Every future is cancel-safe, and gives up once the disk has made no progress for ten seconds.
#[derive(Clone)]
pub struct Store(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    /// Closes when the thread has let go of the directory.
    running: watch::Receiver<()>,
}

impl Handle {
    fn stop(&self) {
        self.shared.ledger().closed = true;
        self.shared.wake.notify_one();
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.stop();
    }
}

/// However the thread ends, nobody is left waiting for it, or believing that it still writes.
struct Exit {
    shared: Arc<Shared>,
    _alive: watch::Sender<()>,
}

impl Drop for Exit {
    fn drop(&mut self) {
        let mut ledger = self.shared.ledger();
        if !std::mem::replace(&mut ledger.closed, true) {
            self.shared.health.failing.store(true, SeqCst);
        }
        ledger.requests.clear();
        self.shared.health.rest();
    }
}

impl Store {
    /// Opens or creates a store. With a full, read-only or damaged disk it runs degraded and
    /// keeps trying.
    ///
    /// # Errors
    /// Only what an operator must fix: another process holds the directory, the format is newer
    /// than this release, or the key file is malformed.
    pub async fn open(config: Config) -> Result<Self, Error> {
        let shared = Arc::new(Shared::default());
        let (reply, opened) = oneshot::channel();
        let (alive, running) = watch::channel(());
        let store = Self(Arc::new(Handle { shared: shared.clone(), running }));
        let span = info_span!("store", dir = %config.dir.display());
        shared.health.progress();
        std::thread::Builder::new()
            .name("store".into())
            .stack_size(STACK_BYTES)
            .spawn(move || {
                let _exit = Exit { shared: shared.clone(), _alive: alive };
                span.in_scope(|| Worker::run(config, shared, reply));
            })
            .map_err(|_| Error::Stopped)?;
        match store.wait(opened).await.flatten() {
            Err(error @ Error::Stalled) => warn!(%error, "starting without the stored data"),
            opened => opened?,
        }
        Ok(store)
    }

    /// A handle with no directory behind it, which holds nothing and drops all that it is given.
    pub fn closed() -> Self {
        let handle = Handle { shared: Arc::default(), running: watch::channel(()).1 };
        handle.stop();
        Self(Arc::new(handle))
    }

    /// Every collection held, by name, uncommitted changes included.
    pub async fn list(&self) -> Vec<Summary> {
        let listed = self.ask(Request::List).await;
        listed.unwrap_or_else(|_| self.0.shared.ledger().list(&BTreeMap::new()))
    }

    /// A collection, whole and verified, with its uncommitted changes.
    ///
    /// `None` if it is unknown or lost. If it is still held, the disk cannot be read for now.
    pub async fn load(&self, name: &str) -> Option<Collection> {
        let known = self.0.shared.ledger().load(name);
        match known {
            Some(answer) => answer,
            None => self.ask(|reply| Request::Load(name.to_owned(), reply)).await.ok()?,
        }
    }

    /// Sets a collection's header and all its entries. Of entries with one key, the last counts.
    pub fn replace(&self, name: &str, header: Bytes, entries: Vec<(String, Bytes)>) {
        let entries = entries.into_iter().map(|(key, value)| (key, Some(value))).collect();
        self.record(name, Change::Write(Write { header, entries, whole: true }));
    }

    /// Sets a collection's header, and sets or deletes some entries. Dropped unless the
    /// collection is [held](Self::holds).
    pub fn update(&self, name: &str, header: Bytes, changes: Vec<(String, Option<Bytes>)>) {
        let entries = changes.into_iter().collect();
        self.record(name, Change::Write(Write { header, entries, whole: false }));
    }

    /// Deletes a collection.
    pub fn remove(&self, name: &str) {
        self.record(name, Change::Remove);
    }

    /// False once a collection is found damaged or lost: its owner must replace it.
    pub fn holds(&self, name: &str) -> bool {
        self.0.shared.ledger().held.contains_key(name)
    }

    /// Bumped whenever collections are lost, or an unreadable store becomes readable.
    pub fn losses(&self) -> watch::Receiver<u64> {
        self.0.shared.losses.subscribe()
    }

    /// Makes everything given so far durable, apart from collections reported lost.
    ///
    /// # Errors
    /// The disk does not take the changes. They stay pending.
    pub async fn flush(&self) -> Result<(), Error> {
        self.ask(Request::Flush).await?
    }

    /// Flushes, and reads every collection back from the disk, one at a time.
    pub async fn audit(&self) -> Audit {
        let damage = &self.0.shared.health.damage;
        let (held, before) = (self.list().await, damage.get());
        let flushed = self.flush().await.and(self.ask(Request::Reopen).await);
        let mut audit =
            Audit { problem: flushed.err().map(|it| it.to_string()), ..Audit::default() };
        for Summary { name, .. } in held {
            match self.load(&name).await {
                Some(_) => audit.intact += 1,
                None if self.holds(&name) => {
                    audit.problem.get_or_insert_with(|| format!("{name} cannot be read for now"));
                }
                // Without damage, its owner has removed it meanwhile.
                None => audit.lost.extend((damage.get() > before).then_some(name)),
            }
        }
        Audit { damaged: damage.get() > before, ..audit }
    }

    /// Whether the last commit failed, or the disk has stopped answering.
    pub fn behind(&self) -> bool {
        self.0.shared.health.behind()
    }

    /// Whether the store, when first read, held less than had last been committed to it.
    pub fn rolled_back(&self) -> bool {
        self.0.shared.health.rolled_back.load(SeqCst)
    }

    /// Keeps the present contents for good in the directory returned, and goes on empty.
    ///
    /// # Errors
    /// The directory cannot be renamed. The store then holds what it held.
    pub async fn set_aside(&self, reason: &str) -> Result<PathBuf, Error> {
        self.ask(|reply| Request::SetAside(reason.to_owned(), reply)).await?
    }

    /// Flushes, and releases the directory. Other handles on the store become useless.
    ///
    /// # Errors
    /// As for [`flush`](Self::flush), but the changes are lost.
    pub async fn close(self) -> Result<(), Error> {
        let flushed = self.flush().await;
        self.0.stop();
        let mut running = self.0.running.clone();
        match self.wait(running.changed()).await {
            Err(Error::Stalled) => Err(Error::Stalled),
            _ => flushed,
        }
    }

    /// Registers `behind`, `unsaved`, `damage`, `commits`, `commit_failures` and `bytes`.
    pub fn register_metrics(&self, registry: &mut Registry) {
        self.0.shared.health.register(registry);
    }

    fn record(&self, name: &str, change: Change) {
        let shared = &self.0.shared;
        let mut ledger = shared.ledger();
        if ledger.closed {
            return;
        }
        let was_idle = ledger.commit_at.is_none();
        let kept = ledger.record(name, change);
        if ledger.commit_at.is_some() {
            shared.health.unsaved.set(1);
        }
        drop(ledger);
        if was_idle {
            shared.wake.notify_one();
        }
        if !kept {
            warn!(collection = name, "too many deletions are pending; awaiting a replacement");
            shared.announce_loss();
        }
    }

    async fn ask<T>(
        &self,
        request: impl FnOnce(oneshot::Sender<T>) -> Request,
    ) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        {
            let mut ledger = self.0.shared.ledger();
            if ledger.closed {
                return Err(Error::Stopped);
            }
            // Behind a stuck disk, callers that gave up must not pile up.
            while ledger.requests.pop_front_if(|request| request.is_abandoned()).is_some() {}
            ledger.requests.push_back(request(reply));
        }
        self.0.shared.wake.notify_one();
        self.wait(answer).await
    }

    async fn wait<T, E>(&self, answer: impl Future<Output = Result<T, E>>) -> Result<T, Error> {
        let mut answer = std::pin::pin!(answer);
        while !self.0.shared.health.stalled() {
            if let Ok(answer) = timeout(STALL_CHECK, &mut answer).await {
                return answer.map_err(|_| Error::Stopped);
            }
        }
        Err(Error::Stalled)
    }
}
