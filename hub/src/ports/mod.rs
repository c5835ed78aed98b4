//! The hub's ports for its own node, and who gets in by each. `docs/ports.md` is the manual.

pub(crate) mod browser;
mod interface;
mod local;
pub(crate) mod netlink;
pub(crate) mod owner;
mod pods;
mod refusals;

use std::{net::SocketAddr, sync::Arc};

use bothy_daemon::server::{Answering, Body};
use bytes::Bytes;
use http::{Request, Response};
use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use rustls::{SupportedProtocolVersion, sign::CertifiedKey};
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;

pub(crate) use local::Peer;
pub use local::serve_beside;
pub(crate) use refusals::{Port, Refusal, Refusals};

use crate::{Hub, admin::Admin, filter::Input};

/// What the plain port and the admin port answer by themselves, to anyone.
pub const ALIVE: &str = "/v1/healthz";

/// Where a hub listens, and for whom.
pub struct Ports {
    /// The plain port, on a loopback address.
    pub plain: TcpListener,
    /// The admin port, on any address.
    pub admin: TcpListener,
    /// The local users who may act as the node, and use the guarded admin routes.
    pub allowed_uids: Vec<u32>,
    /// The TLS port, unless it is off.
    pub pods: Option<PodPort>,
    /// Further admin routes, all guarded.
    pub routes: Vec<Route>,
    /// Asked for each `/v1/readyz`. An error says why the node is not ready.
    pub ready: Box<dyn Fn() -> Result<(), String> + Send + Sync>,
}

/// The TLS port for pods. The hub binds it, and keeps trying if it cannot.
pub struct PodPort {
    /// Where it listens.
    pub address: SocketAddr,
    /// The name of the dummy interface that is to hold the address, if any.
    pub interface: Option<String>,
    /// What new handshakes get. While there is none, connections are closed.
    pub certificate: watch::Receiver<Option<Arc<CertifiedKey>>>,
    /// The versions of TLS that it speaks.
    pub versions: &'static [&'static SupportedProtocolVersion],
}

/// An admin route that only allowed users reach.
pub struct Route {
    pub(crate) path: &'static str,
    pub(crate) handler: Box<dyn Fn(Request<Bytes>) -> Answering + Send + Sync>,
}

impl Route {
    /// Gives `handler` the requests of any method for `path`, with their bodies of at most 64 KiB.
    /// A path that ends in a slash, but for the root, stands for all below it.
    pub fn new<F>(
        path: &'static str,
        handler: impl Fn(Request<Bytes>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        Self { path, handler: Box::new(move |request| Box::pin(handler(request))) }
    }

    pub(crate) fn serves(&self, path: &str) -> bool {
        path == self.path
            || (self.path.len() > 1 && self.path.ends_with('/') && path.starts_with(self.path))
    }
}

/// What the ports report.
#[derive(Default)]
pub(crate) struct Reports {
    pub refusals: Refusals,
    listening: Gauge,
}

impl Reports {
    pub fn new(registry: &mut Registry) -> Self {
        let (reports, hub) = (Self::default(), registry.sub_registry_with_prefix("bothy_hub"));
        let (refused, listening) = (reports.refusals.counts.clone(), reports.listening.clone());
        hub.register("refusals", "Requests and connections that a port refused", refused);
        hub.register("pod_port_listening", "Whether the TLS port is bound", listening);
        reports
    }
}

impl Ports {
    pub(crate) async fn serve(
        self,
        hub: &Arc<Hub>,
        registry: Arc<Registry>,
        shutdown: &CancellationToken,
    ) {
        let Self { plain, admin, allowed_uids, pods, routes, ready } = self;
        let guard = local::Guard::new(&plain, allowed_uids);
        let pages = Arc::new(Admin { hub: hub.clone(), registry, routes, ready });
        let pods = async {
            match pods {
                Some(pods) => pods.serve(hub, shutdown).await,
                None => hub.proxy.cache.filters.settle(Input::Hub),
            }
        };
        tokio::join!(
            guard.serve_plain(plain, hub, shutdown),
            guard.serve_admin(admin, pages, shutdown),
            pods
        );
    }
}
