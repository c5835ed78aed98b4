//! The node role: the hub, with its link, its store and its ports.

mod client;
mod identity;
mod leader;
mod pki;
mod serving;
mod stand_in;
pub mod token;
mod yurthub;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use bothy_hub::{Hub, PodPort, PoolSettings, Ports, Route};
use bothy_store::Store;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::info;

use self::identity::Identity;
use crate::{
    flags::{self, Common},
    host, metrics, status,
    supervisor::Supervisor,
    systemd::Pulse,
    upgrades::Upgrades,
};

pub const STORE: &str = "hub";
const NODES: &str = "system:nodes";
const SERVICE: &str = "/api/v1/namespaces/default/services/kubernetes";

/// The role with its credentials read and its store open, but no port bound.
pub struct Node {
    settings: flags::Node,
    root_dir: PathBuf,
    volatile: Option<String>,
    beat_every: Duration,
    identity: Identity,
    store: Option<Store>,
}

/// The role with its ports bound.
pub struct Bound {
    hub: Hub,
    identity: Identity,
    store: Option<Store>,
    ports: Ports,
    upgrades: Arc<Upgrades>,
}

impl Node {
    pub async fn prepare(
        settings: flags::Node,
        common: &Common,
        hang_up: &CancellationToken,
        registry: &mut Registry,
    ) -> Result<Self> {
        let identity = Identity::prepare(&settings, common, hang_up, registry).await?;
        metrics::add_link(registry, "node", &identity.link);
        let mut store = None;
        if settings.keeps_store {
            let opened = store.insert(host::open_store(common, STORE).await?);
            metrics::add_store(registry, STORE, opened);
        }
        Ok(Self {
            settings,
            root_dir: common.root_dir.clone(),
            volatile: common.volatile.clone(),
            beat_every: common.heartbeat.interval,
            identity,
            store,
        })
    }

    /// Binds before the hub loads its state, so that early clients wait and are not turned away.
    pub async fn bind(self, registry: &mut Registry) -> Result<(Bound, status::Node)> {
        let Self { settings, root_dir, volatile, beat_every, mut identity, store } = self;
        let mut pods = None;
        if let Some(port) = settings.pods {
            let (address, interface) = (port.listener.address, port.interface);
            let certificate = identity.serve_at(address.ip(), registry).await;
            pods = Some(PodPort { address, interface, certificate, versions: port.versions });
        }
        let mut ports = Ports {
            plain: host::listen(settings.proxy).await?,
            admin: host::listen(settings.admin).await?,
            allowed_uids: settings.allowed_uids,
            pods,
            routes: vec![identity.token_route()],
            ready: identity.readiness(),
        };
        info!(
            node = settings.name,
            proxy = %settings.proxy.address,
            admin = %settings.admin.address,
            "the node role is listening"
        );
        let namespace = settings.filters.namespace.clone();
        let hub = bothy_hub::Settings {
            node_name: settings.name.clone(),
            cache_limit: settings.cache_limit,
            gc_every: settings.gc_every,
            access_check_every: settings.access_check_every,
            min_request_timeout: settings.min_request_timeout,
            volatile,
            filters: settings.filters,
            shared: settings.shared,
        };
        let mut hub = Hub::new(hub, identity.link.clone(), store.clone(), registry).await;
        if let Some(neighbours) = settings.neighbours {
            let (leads_at, leading) = watch::channel(None);
            hub = hub.with_pool(PoolSettings {
                port: neighbours.port,
                address: neighbours.address,
                unasked: neighbours.unasked,
                kubelet_grace: neighbours.kubelet_grace,
                beat_every,
                versions: neighbours.versions,
                leads_at,
                certificate: identity.lead_at(leading),
            });
        }
        let upgrades = Upgrades::new(
            hub.own(),
            settings.name.clone(),
            root_dir,
            settings.static_pods,
            registry,
        );
        ports.routes.extend(upgrades.routes());
        let shown = status::Node {
            name: settings.name,
            proxy: settings.proxy.address,
            namespace,
            link: identity.link.clone(),
            certificates: identity.certificates.clone(),
            store: store.clone(),
            hub: hub.own(),
            upgrades: upgrades.clone(),
        };
        Ok((Bound { hub, identity, store, ports, upgrades }, shown))
    }
}

impl Bound {
    pub fn pulses(&self) -> impl Iterator<Item = Pulse> {
        let ports = [&self.ports.plain, &self.ports.admin].into_iter();
        ports.filter_map(|port| Some((port.local_addr().ok()?, bothy_hub::ALIVE)))
    }

    pub fn start(self, registry: Arc<Registry>, routes: Vec<Route>, supervisor: &mut Supervisor) {
        let Self { hub, identity, store, mut ports, upgrades } = self;
        ports.routes.extend(routes);
        identity.start(supervisor);
        if let Some(store) = store {
            supervisor.close_last(store);
        }
        supervisor.spawn("upgrades", |shutdown| async move {
            shutdown.run_until_cancelled(upgrades.run()).await;
        });
        supervisor.spawn("the hub", |shutdown| async move {
            hub.serve(ports, registry, shutdown).await;
        });
    }
}

fn user(node: &str) -> String {
    format!("system:node:{node}")
}
