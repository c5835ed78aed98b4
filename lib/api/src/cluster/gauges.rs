//! A Cluster's status as Karmada's metrics.

use super::{ClusterStatus, Resources};

/// A gauge's value, if the status has one.
pub type Reading = fn(&ClusterStatus) -> Option<f64>;

/// Each gauge's name after `cluster_`, its help, and its value.
#[rustfmt::skip]
pub const GAUGES: [(&str, &str, Reading); 9] = [
    ("ready_state", "Whether the member is Ready", |status| Some(status.is_ready().into())),
    ("node_number", "Nodes", |status| Some(status.node_summary?.total_num.into())),
    ("ready_node_number", "Ready nodes", |status| Some(status.node_summary?.ready_num.into())),
    ("cpu_allocatable_number", "Cores that nodes offer", |status| offered(status, "cpu")),
    ("memory_allocatable_bytes", "Memory that nodes offer", |status| offered(status, "memory")),
    ("pod_allocatable_number", "Pods that nodes have room for", |status| offered(status, "pods")),
    ("cpu_allocated_number", "Cores that pods on nodes request", |status| used(status, "cpu")),
    ("memory_allocated_bytes", "Memory that pods on nodes request", |status| used(status, "memory")),
    ("pod_allocated_number", "Unfinished pods on nodes", |status| used(status, "pods")),
];

fn offered(status: &ClusterStatus, name: &str) -> Option<f64> {
    Some(amount(&status.resource_summary.as_ref()?.allocatable, name))
}

fn used(status: &ClusterStatus, name: &str) -> Option<f64> {
    Some(amount(&status.resource_summary.as_ref()?.allocated, name))
}

fn amount(resources: &Resources, name: &str) -> f64 {
    resources.get(name).map_or(0.0, |amount| amount.to_f64())
}
