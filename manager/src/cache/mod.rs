//! Lean copies of a kind's objects, with one watch however many read them.
//!
//! `context.cache::<Node>()` gives a [`Cache`]. Its watch runs while anyone holds one, on a standby
//! too. To cache another kind, give a struct of the fields that are needed a [`Cached`].

mod cursor;
pub mod daemon_pod;
mod definition;
mod karmada;
mod mirror;
mod node;
mod pod;
mod pool;
mod state;

use std::{
    any::{Any, TypeId},
    collections::{HashMap, HashSet},
    future::pending,
    sync::{Arc, Mutex, Weak},
};

use bothy_daemon::{lock, shutdown::vital};
use futures::future::{LocalBoxFuture, select_all};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use crate::context::Context;
pub use cursor::Cursor;
pub use definition::{Served, is_installed};
pub use karmada::unless_karmada;
pub use node::Node;
pub use pod::Pod;
pub use pool::Pool;
use state::{Phase, State};

/// What is kept of an object. A change counts only if the two are not equal.
pub trait Cached: DeserializeOwned + PartialEq + Send + Sync + 'static {
    const SOURCE: Source;

    /// A label selector for a custom kind, escaped for a query.
    const LABELS: &str = "";

    /// What [`Cache::group`] finds it by.
    fn group(&self) -> Option<&str> {
        None
    }

    /// Whether to keep it at all, where no selector can say so.
    fn is_wanted(&self) -> bool {
        true
    }
}

/// Where a kind is listed.
#[derive(Clone, Copy)]
pub enum Source {
    /// At this path, which may have a query.
    BuiltIn(&'static str),
    /// At the storage version of the CRD of this name, once that is installed.
    Custom(&'static str),
}

/// A `resourceVersion`, for a write's precondition. All are equal, so a new one alone is no change:
/// after a 409, look again rather than wait for one.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Version(String);

impl Version {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl PartialEq for Version {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The caches that are in use.
#[derive(Default)]
pub struct Caches {
    running: Mutex<HashMap<TypeId, Weak<dyn Any + Send + Sync>>>,
    /// The CRDs whose absence is in the log.
    missed: Mutex<HashSet<&'static str>>,
}

struct Running<T> {
    state: watch::Sender<State<T>>,
    _task: AbortOnDropHandle<()>,
}

/// The objects of one kind, by key: `NAME`, or `NAMESPACE/NAME`.
pub struct Cache<T>(Arc<Running<T>>);

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl Context {
    /// The one cache of `T`, which is started if nobody holds it.
    pub fn cache<T: Cached>(&self) -> Cache<T> {
        let mut running = lock(&self.caches.running);
        let known = running.get(&TypeId::of::<T>()).and_then(Weak::upgrade);
        Cache(known.and_then(|known| known.downcast().ok()).unwrap_or_else(|| {
            let state = watch::Sender::default();
            let task = tokio::spawn(vital(mirror::keep(self.clone(), state.clone())));
            let new = Arc::new(Running { state, _task: AbortOnDropHandle::new(task) });
            running.insert(TypeId::of::<T>(), Arc::<Running<T>>::downgrade(&new));
            new
        }))
    }
}

impl<T: Cached> Cache<T> {
    pub fn get(&self, key: &str) -> Option<Arc<T>> {
        self.0.state.borrow().objects.get(key).cloned()
    }

    /// In the order of their keys.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.state.borrow().objects.values().cloned().collect()
    }

    /// Those with this [`Cached::group`], in the order of their keys.
    pub fn group(&self, group: &str) -> Vec<Arc<T>> {
        self.0.state.borrow().group(group)
    }

    /// Whether what it lacks does not exist. It is not before the first listing, during an outage,
    /// or without its CRD.
    pub fn is_complete(&self) -> bool {
        self.0.state.borrow().phase == Phase::Complete
    }

    /// Waits until it is complete, or empty for want of its CRD.
    pub async fn settled(&self) {
        state::until(&self.0.state, |state| state.phase != Phase::Listing).await;
    }

    /// For [`while_complete`], to go on once the CRD is deleted and clear up after its objects.
    pub fn or_removed(&self) -> impl Needed {
        OrRemoved(self.clone())
    }

    /// Waits until it has seen a write of ours that left an object at `version`, but not for long.
    pub async fn reaches(&self, version: &str) {
        let cursor = self.0.state.borrow().cursor.clone();
        cursor.reaches(version).await;
    }

    /// Where a custom kind is read, and so where to write it. Empty until it is first complete.
    pub fn served(&self) -> Arc<Served> {
        self.0.state.borrow().served.clone()
    }

    /// Calls `each` with the old and the new of every change, until dropped. What is there already
    /// comes first, as new. The cache has a change before `each` hears of it.
    pub async fn follow(&self, mut each: impl FnMut(Option<&T>, Option<&T>)) {
        let (sender, mut changes) = mpsc::unbounded_channel();
        self.0.state.send_if_modified(|state| {
            state.subscribe(sender);
            false
        });
        while let Some((old, new)) = changes.recv().await {
            each(old.as_deref(), new.as_deref());
        }
    }
}

/// A [`Cache`] of any kind.
pub trait Needed {
    fn until_complete_is(&self, complete: bool) -> LocalBoxFuture<'_, ()>;
    fn is_complete(&self) -> bool;
}

impl<T: Cached> Needed for Cache<T> {
    fn until_complete_is(&self, complete: bool) -> LocalBoxFuture<'_, ()> {
        let reached = move |state: &State<T>| (state.phase == Phase::Complete) == complete;
        Box::pin(state::until(&self.0.state, reached))
    }

    fn is_complete(&self) -> bool {
        self.is_complete()
    }
}

struct OrRemoved<T>(Cache<T>);

impl<T> OrRemoved<T> {
    fn holds(state: &State<T>) -> bool {
        matches!(state.phase, Phase::Complete | Phase::Removed)
    }
}

impl<T: Cached> Needed for OrRemoved<T> {
    fn until_complete_is(&self, complete: bool) -> LocalBoxFuture<'_, ()> {
        Box::pin(state::until(&self.0.0.state, move |state| Self::holds(state) == complete))
    }

    fn is_complete(&self) -> bool {
        Self::holds(&self.0.0.state.borrow())
    }
}

/// Starts `act` whenever all of `caches` are complete, and drops it when one is not. This is how a
/// controller waits for its CRDs.
pub async fn while_complete(caches: &[&dyn Needed], act: impl AsyncFn()) {
    loop {
        while let Some(cache) = caches.iter().find(|cache| !cache.is_complete()) {
            cache.until_complete_is(true).await;
        }
        let acting = async {
            act().await;
            pending::<()>().await;
        };
        tokio::select! {
            biased;
            _ = select_all(caches.iter().map(|cache| cache.until_complete_is(false))) => {}
            () = acting => {}
        }
    }
}
