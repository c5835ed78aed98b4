//! The controllers. To add one, write its module and put it in [`ALL`].

mod app_set;
mod cluster;
pub mod csr_approver;
pub mod daemon_pods;
mod delegate_lease;
mod hub_leader;
mod image_preheat;
pub mod load_balancer_set;
mod networking;
mod node_bucket;
mod node_pool;
pub mod pod_binding;
mod propagation;
mod quota;
mod repairs;
mod service_isolation;
mod service_topology;
mod static_set;
mod taint_policy;

use std::fmt::Debug;

use bothy_flags::{Error, Own};
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use crate::{context::Context, flags::Given};

pub const ALL: &[Entry] = &[
    csr_approver::ENTRY,
    daemon_pods::ENTRY,
    image_preheat::ENTRY,
    node_pool::ENTRY,
    node_bucket::ENTRY,
    hub_leader::ELECTION,
    hub_leader::CONFIG,
    delegate_lease::ENTRY,
    app_set::SET,
    app_set::DAEMON,
    static_set::ENTRY,
    service_isolation::ENTRY,
    service_topology::ENTRY,
    load_balancer_set::ENTRY,
    pod_binding::ENTRY,
    cluster::ENTRY,
    propagation::BINDING,
    propagation::NAMESPACE,
    propagation::APPLICATION_FAILOVER,
    propagation::GRACEFUL_EVICTION,
    taint_policy::ENTRY,
    quota::SYNC,
    quota::STATUS,
    quota::ENFORCEMENT,
    networking::SERVICE_IMPORT,
    networking::ENDPOINT_SLICE,
    networking::INGRESS,
];

/// What the manager knows of a controller before it runs.
pub struct Entry {
    /// For `--controllers`, the log and metrics.
    pub name: &'static str,
    /// Its other names in yurt-manager and karmada-controller-manager.
    pub aliases: &'static [&'static str],
    pub flags: &'static [Own],
    /// Reads those flags.
    pub configure: fn(&Given) -> Result<Box<dyn Controller>, Error>,
}

/// A controller with its settings.
pub trait Controller: Debug {
    /// Adds its own metrics.
    fn register(&self, registry: &mut Registry);

    /// Acts until dropped, which may happen at any await: on a signal, in an outage, or with the
    /// loss of the Lease. It is then called again, and must start from what the API server has.
    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()>;
}
