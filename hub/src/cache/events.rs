//! Writes of Events that wait for the link.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use bothy_daemon::{Backoff, lock};
use bothy_link::Pace;
use bothy_store::Store;
use bytes::Bytes;
use http::{Request, header::CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use tokio::{sync::Notify, time::sleep};

use super::Cache;
use crate::{
    request::Proof,
    upstream::{self, Failure},
};

const MAX_WRITES: usize = 1000;
const MAX_BYTES: usize = 1 << 20;
/// Spares a link that has just returned, and a control plane to which a whole fleet has.
const UPLOAD_GAP: Duration = Duration::from_millis(50);

/// A write, less its body.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Queued {
    pub method: String,
    pub path: String,
    pub content_type: String,
    /// A write replaces one that waits and is equal to it but for the body, unless this is empty.
    pub subject: String,
}

pub(crate) struct Queue {
    store: Store,
    name: String,
    waiting: Mutex<Waiting>,
    added: Notify,
}

#[derive(Default)]
struct Waiting {
    writes: BTreeMap<u64, (Queued, Bytes)>,
    next: u64,
}

impl Queue {
    pub async fn open(store: Store, identity: &str) -> Self {
        let name = format!("events {identity}");
        let entries = store.load(&name).await.unwrap_or_default().entries;
        let writes: BTreeMap<_, _> = entries.iter().filter_map(decode).collect();
        let next = writes.last_key_value().map_or(0, |(last, _)| last + 1);
        Self { store, name, waiting: Mutex::new(Waiting { writes, next }), added: Notify::new() }
    }

    pub fn len(&self) -> usize {
        lock(&self.waiting).writes.len()
    }

    /// Whether writes to the Event at `path` wait, which a later one must not overtake.
    pub fn awaits(&self, path: &str) -> bool {
        lock(&self.waiting).writes.values().any(|(w, _)| w.path == path || w.subject == path)
    }

    /// Queues a write. False if the queue is full.
    pub fn push(&self, write: Queued, body: Bytes) -> bool {
        let mut waiting = lock(&self.waiting);
        let same =
            |(_, (old, _)): &(&u64, &(Queued, Bytes))| !write.subject.is_empty() && *old == write;
        let replaced = waiting.writes.iter().find(same).map(|(id, _)| *id);
        let kept = || waiting.writes.iter().filter(|(id, _)| Some(**id) != replaced);
        let bytes: usize = kept().map(|(_, (write, body))| write.path.len() + body.len()).sum();
        if kept().count() >= MAX_WRITES || bytes + body.len() > MAX_BYTES {
            return false;
        }
        // A creation keeps its place ahead of the patches that build on it.
        let id = replaced.filter(|_| write.method == "POST").unwrap_or(waiting.next);
        waiting.next += 1;
        replaced.map(|replaced| waiting.writes.remove(&replaced));
        waiting.writes.insert(id, (write, body));
        self.save(&waiting, replaced.into_iter().chain([id]));
        self.added.notify_one();
        true
    }

    /// Forgets what waits, and leaves the store as it is.
    pub fn clear(&self) {
        lock(&self.waiting).writes.clear();
    }

    fn first(&self) -> Option<(u64, Queued, Bytes)> {
        let waiting = lock(&self.waiting);
        waiting
            .writes
            .first_key_value()
            .map(|(id, (write, body))| (*id, write.clone(), body.clone()))
    }

    fn remove(&self, id: u64) {
        let mut waiting = lock(&self.waiting);
        waiting.writes.remove(&id);
        self.save(&waiting, [id]);
    }

    fn save(&self, waiting: &Waiting, changed: impl IntoIterator<Item = u64>) {
        if self.store.holds(&self.name) {
            let change = |id: u64| (id.to_string(), waiting.writes.get(&id).map(encode));
            self.store.update(&self.name, Bytes::new(), changed.into_iter().map(change).collect());
        } else {
            let all = waiting.writes.iter().map(|(id, write)| (id.to_string(), encode(write)));
            self.store.replace(&self.name, Bytes::new(), all.collect());
        }
    }
}

/// A line of JSON, then the body.
pub(crate) fn encode((write, body): &(Queued, Bytes)) -> Bytes {
    [&serde_json::to_vec(write).unwrap_or_default()[..], b"\n", body].concat().into()
}

pub(crate) fn decode((id, value): &(String, Bytes)) -> Option<(u64, (Queued, Bytes))> {
    let end = value.iter().position(|byte| *byte == b'\n')?;
    Some((id.parse().ok()?, (serde_json::from_slice(&value[..end]).ok()?, value.slice(end + 1..))))
}

impl Cache {
    /// Uploads queued writes in order, whenever the link allows.
    pub(super) async fn upload_events(&self) {
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
        loop {
            self.online().await;
            let Some((id, write, body)) = self.events.first() else {
                self.events.added.notified().await;
                continue;
            };
            let request = Request::builder().method(write.method.as_str()).uri(&write.path);
            let request = request.header(CONTENT_TYPE, &write.content_type);
            match upstream::send(&self.link, &Proof::Node, request, body, Pace::Prompt).await {
                // It may have arrived before, just as the link went down.
                Ok(_) | Err(Failure::Unusable(_)) => {}
                Err(failure) if failure.code() == Some(409) => {}
                Err(failure) if failure.is_verdict() => {
                    tracing::warn!(path = write.path, %failure, "dropping a queued Event");
                }
                Err(failure) => {
                    sleep(backoff.next_delay_after(failure.retry_after())).await;
                    continue;
                }
            }
            self.events.remove(id);
            backoff.reset();
            sleep(UPLOAD_GAP).await;
        }
    }
}
