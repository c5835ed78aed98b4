//! What the hubs of one pool do for each other. `docs/neighbours.md` is the manual.

use std::{net::IpAddr, sync::Arc, time::Duration};

use rustls::{SupportedProtocolVersion, sign::CertifiedKey};
use tokio::sync::watch;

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
