//! The hub: a node-local proxy of the Kubernetes API that keeps answering when the link is down.
//!
//! `docs/hub.md` says what it answers, and `docs/architecture.md` why.

mod access;
mod admin;
mod answer;
mod autonomy;
mod cache;
mod filter;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod inspect;
mod metrics;
mod own;
mod pool;
mod ports;
mod proxy;
mod reboot;
mod request;
mod share;
mod upstream;
mod view;

use std::{sync::Arc, time::Duration};

use bothy_link::Link;
use bothy_store::Store;
use prometheus_client::registry::Registry;
use tokio_util::sync::CancellationToken;

pub use filter::{FilterSettings, Members, filter_names};
pub use inspect::Wanted;
pub use own::Own;
pub use pool::PoolSettings;
pub use ports::{ALIVE, PodPort, Ports, Route, serve_beside};
pub use share::SharedResource;

use crate::{cache::Cache, metrics::Metrics, ports::Reports, proxy::Proxy};

/// How a hub behaves.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The name of the Node that the hub serves.
    pub node_name: String,
    /// How many bytes of objects and answers may be cached, before compression.
    pub cache_limit: u64,
    /// How often upstream is asked whether it would still give what is cached.
    pub gc_every: Duration,
    /// How long upstream's word on a bearer token, and on what it may watch, is good for.
    pub access_check_every: Duration,
    /// A watch that names no timeout lasts between this long and twice as long.
    pub min_request_timeout: Duration,
    /// Why the store would not outlast a reboot, if it would not.
    pub volatile: Option<String>,
    /// Which filters run.
    pub filters: FilterSettings,
    /// The resources that cross the link once, however many callers and selectors read them.
    pub shared: Vec<SharedResource>,
}

/// A hub that is ready to serve.
pub struct Hub {
    proxy: Proxy,
    reports: Reports,
}

impl Hub {
    /// A hub in front of `link`. Without a `store` it caches nothing, as suits a node in the cloud.
    pub async fn new(
        settings: Settings,
        link: Link,
        store: Option<Store>,
        registry: &mut Registry,
    ) -> Self {
        let metrics = Metrics::default();
        metrics.register(registry, &link);
        let identity: Arc<str> = format!("node:{}", link.identity()).into();
        let cache =
            Cache::start(settings, link.clone(), identity.clone(), store, metrics.clone()).await;
        if cache.catalog.keeps {
            cache.spawn(proxy::refill::run(cache.clone()));
        }
        cache.spawn(autonomy::report(cache.clone()));
        Self { proxy: Proxy { link, identity, cache, metrics }, reports: Reports::new(registry) }
    }

    /// Has the hub work with its neighbours whenever its pool asks for that.
    pub fn with_pool(self, settings: PoolSettings) -> Self {
        self.proxy.cache.join_pool(settings);
        self
    }

    /// The node's own views and rights, for the rest of the agent.
    pub fn own(&self) -> Own {
        Own(self.proxy.cache.clone())
    }

    /// Serves the ports until `shutdown`. The store then has all that it should keep.
    pub async fn serve(self, ports: Ports, registry: Arc<Registry>, shutdown: CancellationToken) {
        let hub = Arc::new(self);
        // Ending the views ends their watches, for which the drain would otherwise wait.
        let stop = async {
            shutdown.cancelled().await;
            hub.proxy.cache.stop().await;
        };
        tokio::join!(ports.serve(&hub, registry, &shutdown), pool::run(&hub, &shutdown), stop);
    }
}
