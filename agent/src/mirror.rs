//! Keeps a copy of a small collection, and knows whether that copy is complete and current.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use bothy_daemon::{Backoff, lock};
use bothy_interpreter::text;
use bothy_link::Link;
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use crate::works::{
    Limiter,
    rest::{Change, Detail, Error, Rest, Result},
};

const WATCH_SPAN: Duration = Duration::from_secs(1800);
/// A watch that lasted this long was a success, however it ended.
const STEADY: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Item<T> {
    /// The UID and the resourceVersion, which alone can repeat after a restore.
    pub version: String,
    pub value: T,
}

/// By name, or by `namespace/name` if there is a namespace.
pub type Items<T> = BTreeMap<String, Item<T>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// The items are what was last known, if anything was.
    Stale,
    /// The same, and the server forbids us to read them.
    Refused,
    /// The items are all that there is. A kind that is not served has none.
    Current,
}

pub struct View<T> {
    pub items: Items<T>,
    pub standing: Standing,
}

/// Follows its collection until it is dropped.
pub struct Mirror<T> {
    view: Arc<Mutex<View<T>>>,
    _task: AbortOnDropHandle<()>,
}

impl<T> Mirror<T> {
    pub fn view(&self) -> MutexGuard<'_, View<T>> {
        lock(&self.view)
    }

    /// The view, if an absence from it is proof.
    pub fn current(&self) -> Option<MutexGuard<'_, View<T>>> {
        Some(self.view()).filter(|view| view.standing == Standing::Current)
    }
}

/// A cluster to mirror from.
#[derive(Clone)]
pub struct Source {
    pub api: Rest,
    /// None for the member, where listing costs little.
    pub link: Option<Link>,
    /// Told of each change to any mirror from here.
    pub changed: Arc<Notify>,
}

impl Source {
    pub fn control_plane(link: &Link, limit: &Limiter) -> Self {
        let api = Rest::new(link.kube_client()).limited(limit);
        Self { api, link: Some(link.clone()), changed: Arc::default() }
    }

    /// Mirrors `path`, which ends in `?` or `&`. `keep` picks what is needed of each object.
    pub fn mirror<T: Send + 'static>(
        &self,
        what: &str,
        path: String,
        known: Items<T>,
        keep: fn(Value) -> T,
    ) -> Mirror<T> {
        let view = Arc::new(Mutex::new(View { items: known, standing: Standing::Stale }));
        let follower = Follower { source: self.clone(), path, view: view.clone(), keep };
        Mirror { view, _task: AbortOnDropHandle::new(tokio::spawn(follower.run(what.into()))) }
    }
}

struct Follower<T> {
    source: Source,
    path: String,
    view: Arc<Mutex<View<T>>>,
    keep: fn(Value) -> T,
}

impl<T> Follower<T> {
    async fn run(self, what: String) {
        let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(15));
        let mut polls = Backoff::new(Duration::from_secs(1), Duration::from_secs(120));
        let mut complaint = None;
        loop {
            if let Some(link) = self.source.link.as_ref().filter(|link| !link.is_up()) {
                link.up().await;
                backoff.reset();
            }
            let result = match self.list().await {
                Ok(cursor) => {
                    self.edit(|view| view.standing = Standing::Current);
                    let began = Instant::now();
                    let result = self.watch(cursor).await;
                    if began.elapsed() > STEADY {
                        backoff.reset();
                        polls.reset();
                        complaint = None;
                    }
                    result
                }
                Err(error) => Err(error),
            };
            let error = result.err().filter(|error| error.code != 410);
            let code = error.as_ref().map(|error| error.code);
            self.edit(|view| match code {
                Some(404) => *view = View { items: Items::new(), standing: Standing::Current },
                Some(403) => view.standing = Standing::Refused,
                _ => view.standing = Standing::Stale,
            });
            match error.as_ref().filter(|error| complaint.replace(error.code) != Some(error.code)) {
                Some(Error { code: 404, .. }) => info!("{what} are not served; waiting for them"),
                Some(error) => warn!(%error, "cannot follow {what}"),
                None => {}
            }
            let delays = if matches!(code, Some(403 | 404)) { &mut polls } else { &mut backoff };
            sleep(delays.next_delay_after(error.and_then(|error| error.retry_after))).await;
        }
    }

    /// Brings the items up to date, and returns where a watch is to begin.
    async fn list(&self) -> Result<String> {
        let api = &self.source.api;
        if self.source.link.is_some() && !lock(&self.view).items.is_empty() {
            let mut versions = BTreeMap::new();
            let each = |item: &_| {
                let (key, version, _) = read(item)?;
                versions.insert(key, version);
                Ok(())
            };
            let cursor = api.list(&self.path, Detail::Metadata, each).await?;
            let view = lock(&self.view);
            if view.items.iter().map(|(key, item)| (key, &item.version)).eq(&versions) {
                return Ok(cursor);
            }
        }
        let mut items = Items::new();
        let each = |item: &_| {
            let (key, version, object) = read(item)?;
            items.insert(key, Item { version, value: (self.keep)(object) });
            Ok(())
        };
        let cursor = api.list(&self.path, Detail::Whole, each).await?;
        self.edit(|view| view.items = items);
        Ok(cursor)
    }

    /// Watches until a watch is cut short. The server may then come back from a backup, and a
    /// watch that resumed would miss that.
    async fn watch(&self, mut cursor: String) -> Result<()> {
        loop {
            let began = Instant::now();
            let mut events = pin!(self.source.api.watch(&self.path, &cursor, WATCH_SPAN).await?);
            while let Some(event) = events.try_next().await? {
                let (key, version, object) = read(&event.object)?;
                cursor = text(&object["metadata"]["resourceVersion"]).into();
                match event.change {
                    Change::Added | Change::Modified => self.edit(|view| {
                        view.items.insert(key, Item { version, value: (self.keep)(object) });
                    }),
                    Change::Deleted => self.edit(|view| drop(view.items.remove(&key))),
                    Change::Bookmark | Change::Error => {}
                }
            }
            if began.elapsed().abs_diff(WATCH_SPAN) > STEADY {
                return Ok(());
            }
        }
    }

    fn edit(&self, edit: impl FnOnce(&mut View<T>)) {
        edit(&mut lock(&self.view));
        self.source.changed.notify_one();
    }
}

/// An object's key and version, and the object.
fn read(object: &RawValue) -> Result<(String, String, Value)> {
    let object: Value = serde_json::from_str(object.get())?;
    let field = |name| text(&object["metadata"][name]);
    let key = match field("namespace") {
        "" => field("name").into(),
        namespace => format!("{namespace}/{}", field("name")),
    };
    Ok((key, version(&object), object))
}

/// What [`Item::version`] is for this object.
pub fn version(object: &Value) -> String {
    let metadata = &object["metadata"];
    format!("{}/{}", text(&metadata["uid"]), text(&metadata["resourceVersion"]))
}
