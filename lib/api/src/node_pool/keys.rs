//! The labels and annotations of pools and their members, and those that a pool may not set.

use crate::pools::{DESIRED_NODE_POOL, HOST_NETWORK, NODE_POOL};

/// On a NodePool: its type, in lower case. The second is OpenYurt 1.3's spelling.
pub const TYPE_LABELS: [&str; 2] = ["nodepool.openyurt.io/type", "openyurt.io/node-pool-type"];
/// On a NodePool: the finalizer that holds it while it has members.
pub const HELD: &str = "bothy.dev/has-members";
/// On a Node: the labels, annotations and taints that its pool has put there, as JSON.
pub const APPLIED: &str = "nodepool.openyurt.io/previous-attributes";
/// On a Node: what else it takes to undo that, as JSON.
pub const UNDO: &str = "bothy.dev/nodepool-undo";
/// On a Node: the pool on which its two membership labels last agreed.
pub const AGREED: &str = "bothy.dev/nodepool-agreed";

/// Labels that say who is in a pool, or that kubelet sets.
pub const RESERVED_LABELS: &[&str] = &[
    NODE_POOL,
    DESIRED_NODE_POOL,
    HOST_NETWORK,
    "kubernetes.io/hostname",
    "kubernetes.io/os",
    "kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/arch",
];
/// The annotations in which the manager keeps its records, and those that Kubernetes keeps.
pub const RESERVED_ANNOTATIONS: &[&str] = &[
    APPLIED,
    UNDO,
    AGREED,
    "node.alpha.kubernetes.io/ttl",
    "volumes.kubernetes.io/controller-managed-attach-detach",
];
/// Taints that Kubernetes would take off as fast as a pool put them on.
pub const RESERVED_TAINTS: &[&str] = &[
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cloudprovider.kubernetes.io/shutdown",
];
