//! Everything that the hub keeps: views, recorded answers and queued Events.

mod answers;
mod budget;
mod catalog;
mod cluster;
mod events;
mod pages;
mod upkeep;

use std::sync::Arc;

use bothy_daemon::shutdown::vital;
use bothy_link::Link;
use bothy_store::Store;
use tokio::{sync::watch, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use answers::{Slot, Verdict, answers_about, tokens_bound_to};
pub(crate) use budget::MAX_ENTRIES;
pub(crate) use catalog::{About, Catalog};
pub(crate) use events::Queued;

use crate::{
    Settings,
    metrics::Metrics,
    view::{ViewKey, Views},
};

pub(crate) struct Cache {
    pub settings: Settings,
    pub link: Link,
    /// The node's identity, as stored names have it.
    pub identity: Arc<str>,
    pub catalog: Catalog,
    pub views: Views,
    pub events: events::Queue,
    pub metrics: Metrics,
    pub started: Instant,
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
    runs: pages::Runs,
    /// Whether the store is known to be of the cluster at the other end of the link.
    same_cluster: watch::Sender<bool>,
}

impl Cache {
    pub async fn start(
        settings: Settings,
        link: Link,
        identity: Arc<str>,
        store: Store,
        metrics: Metrics,
    ) -> Arc<Self> {
        let cache = Arc::new(Self {
            events: events::Queue::open(store.clone(), &identity).await,
            catalog: Catalog::new(store, settings.cache_limit, metrics.clone()),
            views: Views::default(),
            runs: pages::Runs::default(),
            started: Instant::now(),
            tasks: TaskTracker::new(),
            shutdown: CancellationToken::new(),
            same_cluster: watch::Sender::new(false),
            settings,
            link,
            identity,
            metrics,
        });
        cache.catalog.reread().await;
        let known = cache.known_cluster().await;
        let background = cache.clone();
        cache.spawn(async move {
            let cache = &*background;
            tokio::join!(cache.identify_cluster(known), cache.upload_events(), cache.upkeep());
        });
        cache
    }

    /// Runs `task` until the cache stops.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.shutdown.clone().run_until_cancelled_owned(vital(task)));
    }

    /// Stops feeding views, and hands their cursors to the store.
    pub async fn stop(&self) {
        self.shutdown.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Resolves when the link is up and leads to the cluster that the store is of.
    pub async fn online(&self) {
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.same_cluster.subscribe().wait_for(|same| *same).await;
        self.link.up().await;
    }

    /// Whether what upstream says may be stored beside what is there.
    pub fn may_record(&self) -> bool {
        *self.same_cluster.borrow()
    }

    pub fn node_pods(&self) -> ViewKey {
        ViewKey::node_pods(&self.identity, &self.settings.node_name)
    }
}
