//! What the loops share: the replica, its copy in the store, and the queues.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
};

use bothy_api::{names::execution_namespace, work::Work};
use bothy_daemon::lock;
use bothy_store::{Collection, Store};
use bytes::Bytes;
use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use serde::Serialize;
use tokio::sync::{Notify, watch};
use tracing::{info, warn};

use super::{
    Settings,
    echoes::Echoes,
    entry::Entry,
    events::Outbox,
    metrics::Metrics,
    queue::Queue,
    replica::{Header, Replica},
    revision::Revision,
};

/// One collection, so that the Works, the inventory and the cursor are committed together.
const COLLECTION: &str = "works";
/// Changes wait for the disk as text, which is a second copy of their Works.
const UNCOMMITTED_BYTES: usize = 256 << 10;

pub struct State {
    pub settings: Settings,
    pub namespace: String,
    pub to_apply: Queue,
    pub to_report: Queue,
    pub events: Outbox,
    pub echoes: Echoes,
    pub metrics: Metrics,
    /// Whether a watch keeps the replica current.
    pub synced: watch::Sender<bool>,
    /// Asks for a listing in place of the running watch.
    pub relist: Notify,
    /// The replica may have changed.
    pub edited: Notify,
    /// The member's record, while the replica is behind it.
    pub behind: Mutex<Option<Revision>>,
    replica: Mutex<Replica>,
    store: Store,
    /// Whether the store's collection is a copy of the replica, and so can take differences.
    mirrored: AtomicBool,
    /// The size of the changes since the last commit that was asked for.
    uncommitted: AtomicUsize,
}

impl State {
    pub fn new(settings: &Settings, store: Store, metrics: Metrics) -> Self {
        Self {
            settings: settings.clone(),
            events: Outbox::default(),
            echoes: Echoes::default(),
            edited: Notify::new(),
            namespace: execution_namespace(&settings.cluster_name),
            to_apply: Queue::new(settings.retries.clone()),
            to_report: Queue::default(),
            metrics,
            synced: watch::Sender::new(false),
            relist: Notify::new(),
            behind: Mutex::default(),
            replica: Mutex::default(),
            store,
            mirrored: AtomicBool::new(false),
            uncommitted: AtomicUsize::new(0),
        }
    }

    /// The path of the Works on the control plane.
    pub fn path(&self) -> String {
        Work::url_path(&(), Some(&self.namespace))
    }

    /// Says whether a watch keeps the replica current. True if that is news; otherwise nobody is
    /// woken, and no backoff is cut short.
    pub fn set_synced(&self, synced: bool) -> bool {
        let news = self.synced.send_if_modified(|was| std::mem::replace(was, synced) != synced);
        match (news, synced) {
            (false, _) => {}
            (true, false) => self.metrics.lost_sync(),
            (true, true) => {
                self.metrics.synced.set(1);
                self.to_report.retry_now();
            }
        }
        news
    }

    pub fn read<T>(&self, read: impl FnOnce(&Replica) -> T) -> T {
        read(&lock(&self.replica))
    }

    /// Changes the replica, and passes the consequences to the store and the queues.
    pub fn edit(&self, edit: impl FnOnce(&mut Replica)) {
        let mut replica = lock(&self.replica);
        let before = replica.header.clone();
        edit(&mut replica);
        if !before.cursor.is_empty() && replica.header.cursor != before.cursor
            || replica.header.heard == 0 && !replica.header.cursor.is_empty()
        {
            replica.header.heard = Timestamp::now().as_second();
        }
        let effects = std::mem::take(&mut replica.effects);
        if replica.header.cursor.is_empty() {
            // Nothing has been listed, so there is nothing to put in place of what the disk holds.
        } else if !(self.mirrored.swap(true, Relaxed) && self.store.holds(COLLECTION)) {
            let entries = replica.entries().iter().map(|(uid, entry)| (uid.clone(), encode(entry)));
            self.store.replace(COLLECTION, encode(&replica.header), entries.collect());
        } else if replica.header != before || !effects.store.is_empty() {
            let entry = |uid: &String| replica.entries().get(uid).map(encode);
            let changes: Vec<_> =
                effects.store.iter().map(|uid| (uid.clone(), entry(uid))).collect();
            let bytes = changes.iter().flat_map(|(_, text)| text).map(Bytes::len).sum();
            self.uncommitted.fetch_add(bytes, Relaxed);
            self.store.update(COLLECTION, encode(&replica.header), changes);
        }
        effects.apply.iter().for_each(|uid| self.to_apply.add(uid));
        effects.report.iter().for_each(|uid| self.to_report.add(uid));
        self.edited.notify_one();
        self.metrics.stored.set(replica.entries().len() as i64);
        self.metrics.held.set(replica.held().len() as i64);
    }

    /// Makes the replica durable as it is now.
    pub async fn commit(&self) -> Result<(), String> {
        self.edit(|_| ());
        self.uncommitted.store(0, Relaxed);
        self.store.flush().await.map_err(|error| error.to_string())?;
        self.store.holds(COLLECTION).then_some(()).ok_or_else(|| "the store lost its data".into())
    }

    /// Keeps a flood of changes to the pace of the disk.
    pub async fn let_store_catch_up(&self) {
        if self.uncommitted.load(Relaxed) > UNCOMMITTED_BYTES {
            // The store retries by itself, and the gate reports the fault.
            let _ = self.commit().await;
        }
    }

    /// Fills the replica from the store, unless the control plane was quicker.
    pub async fn load(&self) {
        let Some(collection) = self.store.load(COLLECTION).await else { return };
        if self.read(|replica| !replica.header.cursor.is_empty()) {
            return;
        }
        let unfit = match decode(&collection) {
            Ok((header, entries)) if header.namespace == self.namespace => {
                info!(works = entries.len(), "loaded the stored Works");
                if header.heard > 0 {
                    self.metrics.last_sync.set(header.heard);
                }
                self.mirrored.store(true, Relaxed);
                return self.edit(|replica| replica.reset(header, entries));
            }
            Ok((header, _)) => format!("it holds the Works of {}", header.namespace),
            Err(error) => format!("its Works cannot be read: {error}"),
        };
        if let Err(error) = self.set_aside(&unfit).await {
            warn!(error, "cannot set the store aside");
        }
    }

    /// Keeps the stored state for good, and goes on with none.
    pub async fn set_aside(&self, why: &str) -> Result<(), String> {
        let dir = self.store.set_aside("other-cluster").await.map_err(|error| error.to_string())?;
        warn!(dir = %dir.display(), "set the store aside, because {why}");
        self.mirrored.store(false, Relaxed);
        self.edit(|replica| replica.reset(Header::default(), Vec::new()));
        // A pass that ended meanwhile may have written to the new store.
        self.store.remove(COLLECTION);
        Ok(())
    }

    /// Writes the replica again when the store loses it, and reads a store that comes up late.
    pub async fn mend_store(&self) {
        let mut losses = self.store.losses();
        while losses.changed().await.is_ok() {
            if self.read(|replica| replica.header.cursor.is_empty()) {
                self.load().await;
            }
            self.edit(|_| ());
        }
    }
}

fn encode(value: &impl Serialize) -> Bytes {
    // Only a map whose keys are not strings could fail, and there is none.
    serde_json::to_vec(value).unwrap_or_default().into_boxed_slice().into()
}

fn decode(collection: &Collection) -> serde_json::Result<(Header, Vec<Entry>)> {
    let entries = collection.entries.iter().map(|(_, entry)| serde_json::from_slice(entry));
    Ok((serde_json::from_slice(&collection.header)?, entries.collect::<Result<_, _>>()?))
}
