//! The node role: the hub, with its link, its store and its ports.

use std::sync::Arc;

use anyhow::{Context, Result};
use bothy_hub::{Hub, PodPort, Ports};
use bothy_link::{Link, Source};
use bothy_store::Store;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::{
    flags::{self, Common},
    host, metrics,
    supervisor::Supervisor,
};

const STORE: &str = "hub";

/// The role with its credentials read and its store open, but no port bound.
pub struct Node {
    settings: flags::Node,
    link: Link,
    store: Option<Store>,
}

/// The role with its ports bound.
pub struct Bound {
    hub: Hub,
    store: Option<Store>,
    ports: Ports,
}

impl Node {
    pub async fn prepare(
        settings: flags::Node,
        common: &Common,
        hang_up: &CancellationToken,
        registry: &mut Registry,
    ) -> Result<Self> {
        let link = link(&settings, common, hang_up).await.context("--node-kubeconfig")?;
        metrics::add_link(registry, "node", &link);
        let mut store = None;
        if settings.keeps_store {
            let opened = store.insert(host::open_store(common, STORE).await?);
            metrics::add_store(registry, STORE, opened);
        }
        Ok(Self { settings, link, store })
    }

    /// Binds before the hub loads its state, so that early clients wait and are not turned away.
    pub async fn bind(self, registry: &mut Registry) -> Result<Bound> {
        let Self { settings, link, store } = self;
        let ports = Ports {
            plain: host::listen(settings.proxy).await?,
            admin: host::listen(settings.admin).await?,
            allowed_uids: settings.allowed_uids,
            pods: settings.pods.map(|pods| PodPort {
                address: pods.listener.address,
                interface: pods.interface,
                certificate: watch::channel(None).1,
            }),
            routes: Vec::new(),
            ready: Box::new(|| Ok(())),
        };
        info!(
            node = settings.name,
            proxy = %settings.proxy.address,
            admin = %settings.admin.address,
            "the node role is listening"
        );
        let hub = bothy_hub::Settings {
            node_name: settings.name,
            cache_limit: settings.cache_limit,
            gc_every: settings.gc_every,
            access_check_every: settings.access_check_every,
            min_request_timeout: settings.min_request_timeout,
        };
        Ok(Bound { hub: Hub::new(hub, link, store.clone(), registry).await, store, ports })
    }
}

impl Bound {
    pub fn start(self, registry: Arc<Registry>, supervisor: &mut Supervisor) {
        let Self { hub, store, ports } = self;
        if let Some(store) = store {
            supervisor.close_last(store);
        }
        supervisor.spawn("the hub", |shutdown| async move {
            hub.serve(ports, registry, shutdown).await;
        });
    }
}

async fn link(
    settings: &flags::Node,
    common: &Common,
    hang_up: &CancellationToken,
) -> Result<Link, bothy_link::Error> {
    let source = Source { path: settings.kubeconfig.clone(), same_user: true, ..Source::default() };
    let link = bothy_link::Settings {
        servers: settings.servers.clone(),
        balance: settings.balance,
        heartbeat: common.heartbeat,
    };
    Link::start(source, link, hang_up.clone()).await
}
