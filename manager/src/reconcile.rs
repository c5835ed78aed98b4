//! The loop around a controller's reconcile function: workers, retries, metrics and the log.

use std::{
    collections::{BTreeMap, HashMap},
    convert::Infallible,
    fmt::Debug,
    hash::Hash,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use bothy_daemon::{Backoff, describe, lock};
use futures::{StreamExt, future::join_all};
use kube::{
    Resource, ResourceExt,
    api::ObjectMeta,
    runtime::{
        controller::{Action, Config, Controller, Error},
        watcher,
    },
};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use tokio::{task::yield_now, time::sleep};
use tracing::{debug, warn};

use crate::{context::Context, queue::Queue};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(60);
pub const LAST_WATCH_RETRY: Duration = Duration::from_secs(5);

/// What is to follow a reconcile that did not fail.
pub enum Next {
    /// Nothing, until the object changes.
    Rest,
    /// Another look, sooner at first: it waits for something that is not watched.
    LookAgain,
}

/// What follows a write that rested on a cache: another look, if the cache was behind.
pub fn unless_stale<T>(written: bothy_rest::Result<T>) -> bothy_rest::Result<Next> {
    match written {
        Err(bothy_rest::Error { code: 404 | 409, .. }) => Ok(Next::LookAgain),
        other => other.map(|_| Next::Rest),
    }
}

/// A cache is behind the API server, or something that the reconcile needs is still on its way.
#[derive(Debug, thiserror::Error)]
#[error("not yet")]
pub struct Stale;

/// Whether a failure is [`Stale`], or one that [`unless_stale`] would let pass.
pub fn is_stale(error: &anyhow::Error) -> bool {
    error.is::<Stale>()
        || matches!(error.downcast_ref(), Some(bothy_rest::Error { code: 404 | 409, .. }))
}

/// An object that is being retried.
struct Retry {
    backoff: Backoff,
    complaint: String,
}

/// By namespace and name.
type Retries = Mutex<HashMap<(Option<String>, String), Retry>>;

/// Calls `reconcile` for each object of `watched`, until dropped. Dropping it stops those under way.
pub async fn run<K, F>(
    context: &Context,
    watched: Controller<K>,
    workers: u16,
    reconcile: impl Fn(Arc<K>) -> F,
) where
    K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
    K::DynamicType: Clone + Debug + Eq + Hash + Unpin,
    F: Future<Output = anyhow::Result<Next>> + Send + 'static,
{
    context.reconciles.introduce(context.name, workers);
    let retries = Arc::<Retries>::default();
    let step = |object: Arc<K>, retries: Arc<Retries>| {
        let key = (object.namespace(), object.name_any());
        let (context, work) = (context.clone(), reconcile(object));
        async move {
            let delay = attempt(&context, &retries, key, work).await;
            Ok::<_, Infallible>(delay.map_or_else(Action::await_change, Action::requeue))
        }
    };
    let outcomes = watched
        .with_config(Config::default().concurrency(workers))
        .trigger_backoff(Rewatch(Backoff::new(FIRST_RETRY, LAST_WATCH_RETRY)))
        .run(step, |_, never, _| match *never {}, retries.clone());
    let follow = outcomes.for_each(async |outcome| match outcome {
        Err(Error::ObjectNotFound(gone)) => {
            drop(lock(&retries).remove(&(gone.namespace, gone.name)))
        }
        Err(Error::QueueError(error)) => context.faults.note_watcher(context.name, &error),
        _ => {}
    });
    follow.await;
}

/// Calls `reconcile` for each key of `queue`, until dropped. Dropping it stops those under way.
pub async fn work(
    context: &Context,
    queue: &Queue,
    workers: u16,
    reconcile: impl AsyncFn(&str) -> anyhow::Result<Next>,
) {
    context.reconciles.introduce(context.name, workers);
    let retries = Retries::default();
    let worker = async |_| {
        loop {
            let key = queue.take().await;
            let delay = attempt(context, &retries, (None, key.clone()), reconcile(&key)).await;
            queue.done(&key);
            if let Some(delay) = delay {
                queue.push_after(&key, delay);
            }
            // Thousands of keys with nothing to write must not hold up the election.
            yield_now().await;
        }
    };
    join_all((0..workers).map(worker)).await;
}

/// Calls `each` after every `period`, until dropped. Without a period it returns at once.
pub async fn every(period: Option<Duration>, mut each: impl FnMut()) {
    let Some(period) = period else { return };
    loop {
        sleep(period).await;
        each();
    }
}

/// Tells when to try again, if at all.
async fn attempt(
    context: &Context,
    retries: &Retries,
    key: (Option<String>, String),
    work: impl Future<Output = anyhow::Result<Next>>,
) -> Option<Duration> {
    let under_way = context.reconciles.begin(context.name);
    let outcome = work.await;
    under_way.end(match outcome {
        Ok(Next::Rest) => "success",
        Ok(Next::LookAgain) => "requeue",
        Err(_) => "error",
    });
    let mut retries = lock(retries);
    if let Ok(Next::Rest) = outcome {
        retries.remove(&key);
        return None;
    }
    let retry = retries.entry(key.clone()).or_insert_with(|| Retry {
        backoff: Backoff::new(FIRST_RETRY, LAST_RETRY),
        complaint: String::new(),
    });
    let error = outcome.err().map(|error| describe(&*error)).unwrap_or_default();
    if !error.is_empty() && error != retry.complaint {
        let (namespace, name) = key;
        warn!(controller = context.name, namespace, name, error, "cannot reconcile; trying again");
    }
    retry.complaint = error;
    Some(retry.backoff.next_delay())
}

struct Rewatch(Backoff);

impl Iterator for Rewatch {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        Some(self.0.next_delay())
    }
}

impl kube::runtime::utils::Backoff for Rewatch {
    fn reset(&mut self) {
        self.0.reset();
    }
}

/// Why controllers and caches cannot watch. kube tells of each failure but not of a recovery, so a fault
/// counts as over once it has missed its next turn.
#[derive(Default)]
pub struct Faults(Mutex<BTreeMap<&'static str, (String, Instant)>>);

impl Faults {
    pub fn present(&self) -> BTreeMap<&'static str, String> {
        let faults = lock(&self.0);
        let recent = faults.iter().filter(|(_, (_, at))| at.elapsed() < 2 * LAST_WATCH_RETRY);
        recent.map(|(controller, (why, _))| (*controller, why.clone())).collect()
    }

    pub fn note_watcher(&self, controller: &'static str, error: &watcher::Error) {
        use watcher::Error::{InitialListFailed, WatchStartFailed};
        let why = match error {
            InitialListFailed(kube::Error::Api(status))
            | WatchStartFailed(kube::Error::Api(status)) => status.message.clone(),
            InitialListFailed(error @ kube::Error::SerdeError(_)) => describe(error),
            // The link tells of outages, and a watch that ends or expires is routine.
            _ => return debug!(controller, %error, "watching again"),
        };
        self.note(controller, why);
    }

    pub fn note(&self, controller: &'static str, why: String) {
        if self.present().get(controller) != Some(&why) {
            warn!(controller, error = why, "cannot watch");
        }
        lock(&self.0).insert(controller, (why, Instant::now()));
    }
}

/// For `deserialize_with`: metadata without `managedFields`. They are large, and whoever writes an
/// object may put a time there that k8s-openapi cannot read, which would fail a whole listing.
pub fn lean_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<ObjectMeta, D::Error> {
    let mut fields = serde_json::Map::deserialize(deserializer)?;
    fields.remove("managedFields");
    serde_json::from_value(fields.into()).map_err(serde::de::Error::custom)
}
