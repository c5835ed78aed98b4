//! The flags of YurtHub (1.3 to 1.7), karmada-agent and klog that the agent does not act on.
//!
//! To act on one, move its row to `own.rs` and read it in `settings.rs`.

use bothy_flags::common::{klog, off};

use super::flag::{
    Kind::{self, Bool, Int, Text},
    Peers,
    Role::{self, Either, Member, Node},
};

pub const TABLE: &[Peers] = &[
    Peers {
        role: Node,
        reason: "the agent writes no firewall rules",
        inert: &[],
        refused: &[("enable-iptables", Bool, off)],
        instead: "leave it out, since pods reach the TLS port without any",
    },
    inert(
        Node,
        "a pool's hubs reach each other directly, with no coordinator",
        &[
            ("coordinator-server-addr", Text),
            ("coordinator-storage-addr", Text),
            ("coordinator-storage-prefix", Text),
            ("leader-elect-resource-lock", Text),
            ("leader-elect-resource-name", Text),
        ],
    ),
    Peers {
        role: Node,
        reason: "the agent does not balance a tenant's API servers",
        inert: &[],
        refused: &[("host-control-plane-address", Text, str::is_empty)],
        instead: "keep YurtHub for its local mode",
    },
    inert(Node, "the cache is kept in --root-dir", &[("disk-cache-path", Text)]),
    inert(Node, "the hub limits connections, not requests", &[("max-requests-in-flight", Int)]),
    inert(Member, "an agent has one Cluster", &[("concurrent-cluster-syncs", Int)]),
    inert(
        Either,
        "the agent has no Go profiler",
        &[("profiling", Bool), ("enable-pprof", Bool), ("profiling-bind-address", Text)],
    ),
    klog(Either),
];

const fn inert(role: Role, reason: &'static str, inert: &'static [(&'static str, Kind)]) -> Peers {
    Peers::inert(role, reason, inert)
}
