//! Everything that the hub keeps: views, recorded answers and queued Events.

mod answers;
mod budget;
mod catalog;
mod cluster;
pub(crate) mod events;
mod pages;
mod sweep;
mod upkeep;

use std::sync::Arc;

use bothy_daemon::shutdown::vital;
use bothy_link::Link;
use bothy_store::Store;
use tokio::{sync::watch, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(crate) use answers::{
    Relayed, Slot, Verdict, answers_about, answers_to, keep_latest, tokens_bound_to,
};
pub(crate) use budget::MAX_ENTRIES;
pub(crate) use catalog::{About, Catalog};
pub(crate) use events::Queued;

use crate::{
    Settings,
    access::{Accepted, Departed},
    filter::Filters,
    metrics::Metrics,
    pool::Pool,
    reboot::Clients,
    request::{Representation, Resource},
    share::Refusals,
    view::{ViewKey, Views},
};

pub(crate) struct Cache {
    pub settings: Settings,
    pub link: Link,
    /// The node's identity, as stored names have it.
    pub identity: Arc<str>,
    pub catalog: Catalog,
    pub views: Views,
    pub accepted: Accepted,
    pub clients: Clients,
    pub departed: Departed,
    pub filters: Filters,
    pub pool: Pool,
    pub unshared: Refusals,
    pub events: events::Queue,
    pub metrics: Metrics,
    pub started: Instant,
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
    /// Cancelled once the node has created a pod, which can only be the mirror of a static one.
    pub mirror_pod_made: CancellationToken,
    runs: pages::Runs,
    /// The authority under which the store's cluster was last met. `None` for a new store.
    met_under: watch::Sender<Option<String>>,
}

impl Cache {
    pub async fn start(
        settings: Settings,
        link: Link,
        identity: Arc<str>,
        store: Option<Store>,
        metrics: Metrics,
    ) -> Arc<Self> {
        let catalog = Catalog::new(store, settings.cache_limit, metrics.clone());
        let cache = Arc::new(Self {
            events: events::Queue::open(catalog.store.clone(), &identity).await,
            filters: Filters::new(&settings.filters, &settings.node_name, catalog.keeps),
            pool: Pool::default(),
            unshared: Refusals::default(),
            catalog,
            views: Views::default(),
            accepted: Accepted::default(),
            clients: Clients::default(),
            departed: Departed::default(),
            runs: pages::Runs::default(),
            started: Instant::now(),
            tasks: TaskTracker::new(),
            shutdown: CancellationToken::new(),
            mirror_pod_made: CancellationToken::new(),
            met_under: watch::Sender::new(None),
            settings,
            link,
            identity,
            metrics,
        });
        cache.catalog.reread().await;
        cache.load_statuses().await;
        let known = cache.known_cluster().await;
        let background = cache.clone();
        cache.spawn(async move {
            let cache = &*background;
            tokio::join!(
                cache.follow_cluster(known),
                cache.upload_events(),
                cache.upkeep(),
                cache.expire_statuses()
            );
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

    /// The view of its own Node that kubelet asks for.
    pub fn own_node(&self) -> ViewKey {
        let nodes = self.shared_view(&Resource::core("nodes", "", ""), Representation::PROTOBUF);
        nodes.narrowed("", &self.settings.node_name)
    }

    pub fn node_pods(&self) -> ViewKey {
        ViewKey::node_pods(&self.identity, &self.settings.node_name)
    }
}
