//! What the hubs of one pool do for each other. `docs/neighbours.md` is the manual.

mod contact;
mod dial;
mod doctor;
mod exchange;
mod leaders;
mod port;
pub(crate) mod report;
pub(crate) mod roster;
mod serve;
mod tls;
mod vouch;

use std::{
    net::IpAddr,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use bothy_daemon::with_each;
use rustls::{SupportedProtocolVersion, sign::CertifiedKey};
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

pub(crate) use dial::{Fault, Neighbour};
pub(crate) use leaders::Probes;
pub(crate) use serve::PULSE;

use crate::{Hub, cache::Cache, request::Resource};
use contact::Contacts;
use roster::Roster;

/// How a hub works with the others of its pool.
pub struct PoolSettings {
    /// The multiplexer port, which is the same on all of them.
    pub port: u16,
    /// Where it listens, if not at the address that the pool has for the node.
    pub address: Option<IpAddr>,
    /// Whether it does so though the pool asks for neither leaders nor `interConnectivity`.
    pub unasked: bool,
    /// How long kubelet counts as alive after it has asked about its Lease.
    pub kubelet_grace: Duration,
    /// How often a cut-off node has a neighbour vouch for it.
    pub beat_every: Duration,
    /// The versions of TLS that the port speaks.
    pub versions: &'static [&'static SupportedProtocolVersion],
    /// Is told the address at which the pool has this node lead, or that it does not.
    pub leads_at: watch::Sender<Option<IpAddr>>,
    /// A serving certificate for that address, which is shown to callers other than Bothy's hubs.
    pub certificate: watch::Receiver<Option<Arc<CertifiedKey>>>,
}

#[derive(Default)]
pub(crate) struct Pool {
    settings: OnceLock<PoolSettings>,
    /// Absent unless the pool's hubs work together.
    roster: watch::Sender<Option<Arc<Roster>>>,
    /// Whether a stored roster is still being read.
    loading: watch::Sender<bool>,
    contacts: watch::Sender<Contacts>,
    own_pods: report::Latest,
    rights: serve::Rights,
    /// When kubelet last asked about its Lease.
    kubelet: Mutex<Option<Instant>>,
    /// Whether the last answer was no renewal, as after a conflict.
    kubelet_retries: watch::Sender<bool>,
}

impl Pool {
    fn roster(&self) -> Option<Arc<Roster>> {
        self.roster.borrow().clone()
    }

    fn has_member(&self, node: &str) -> bool {
        self.roster().is_some_and(|roster| roster.members.contains_key(node))
    }

    /// Whether leaders read `resource` for the pool.
    pub fn shares(&self, resource: &Resource) -> bool {
        self.roster().is_some_and(|roster| roster.resources.iter().any(|it| it.is(resource)))
    }

    /// Runs `work` for what `pick` takes from the roster, and anew whenever that changes.
    async fn for_each<T: Clone + PartialEq, F: Future<Output = ()>>(
        &self,
        pick: impl Fn(&Roster) -> Option<T>,
        work: impl Fn(T) -> F,
    ) {
        with_each(self.roster.subscribe(), |roster| roster.as_deref().and_then(&pick), work).await;
    }
}

impl Cache {
    pub fn join_pool(&self, settings: PoolSettings) {
        if self.pool.settings.set(settings).is_ok() {
            self.pool.loading.send_replace(roster::is_stored(self));
        }
    }

    pub fn is_cut_off(&self) -> bool {
        self.link.state().borrow().is_unreachable()
    }
}

/// Does the hub's part until `shutdown`.
pub(crate) async fn run(hub: &Arc<Hub>, shutdown: &CancellationToken) {
    let cache = &hub.proxy.cache;
    let Some(settings) = cache.pool.settings.get() else { return };
    let all = async {
        tokio::join!(
            roster::follow(cache, settings),
            port::serve(hub, settings),
            exchange::run(cache, settings),
            vouch::run(cache, settings)
        )
    };
    shutdown.run_until_cancelled(all).await;
}
