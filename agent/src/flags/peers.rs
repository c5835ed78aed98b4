//! The flags of YurtHub (1.3 to 1.7), karmada-agent and klog that the agent does not act on.
//!
//! To act on one, move its row to `own.rs` and read it in `settings.rs`.

use super::{
    flag::{
        Kind::{self, Bool, Duration, Float, Int, List, Text},
        Peers,
        Role::{self, Either, Member, Node},
    },
    values::{boolean, items},
};

pub const TABLE: &[Peers] = &[
    Peers {
        role: Node,
        reason: "this release does not request certificates",
        inert: &[
            ("discovery-token-ca-cert-hash", List),
            ("discovery-token-unsafe-skip-ca-verification", Bool),
        ],
        refused: &[
            ("bootstrap-mode", Text, str::is_empty),
            ("bootstrap-file", Text, str::is_empty),
            ("join-token", Text, str::is_empty),
            ("hub-cert-organizations", List, str::is_empty),
        ],
        instead: "give the node's credentials with --node-kubeconfig",
    },
    Peers {
        role: Node,
        reason: "this release does not serve pods, so it has no TLS port or dummy interface",
        inert: &[("proxy-secure-port", Int), ("dummy-if-ip", Text), ("dummy-if-name", Text)],
        refused: &[("enable-dummy-if", Bool, off), ("enable-iptables", Bool, off)],
        instead: "leave it out, and let pods reach the API server directly",
    },
    Peers {
        role: Node,
        reason: "this release does not filter responses",
        inert: &[("disabled-resource-filters", List), ("nodepool-name", Text)],
        refused: &[
            ("enable-resource-filter", Bool, off),
            ("enable-pool-service-topology", Bool, off),
            ("enable-node-pool", Bool, off),
            ("access-server-through-hub", Bool, off),
        ],
        instead: "leave it out, or keep YurtHub on nodes that need its filters",
    },
    Peers {
        role: Node,
        reason: "hubs share nothing with the other nodes of their pool",
        inert: &[
            ("multiplexer-port", Int),
            ("node-ip", Text),
            ("pool-scope-resources", List),
            ("coordinator-server-addr", Text),
            ("coordinator-storage-addr", Text),
            ("coordinator-storage-prefix", Text),
            ("leader-elect-resource-lock", Text),
            ("leader-elect-resource-name", Text),
        ],
        refused: &[("enable-coordinator", Bool, off)],
        instead: "leave it out, and each hub keeps a link of its own",
    },
    Peers {
        role: Node,
        reason: "the agent does not balance a tenant's API servers",
        inert: &[],
        refused: &[("host-control-plane-address", Text, str::is_empty)],
        instead: "keep YurtHub for its local mode",
    },
    inert(Node, "the cache is kept in --root-dir", &[("disk-cache-path", Text)]),
    inert(Node, "this release reads no settings from the cluster", &[("namespace", Text)]),
    inert(
        Node,
        "kubelet alone renews the node's Lease",
        &[("kubelet-health-grace-period", Duration)],
    ),
    inert(Node, "the hub limits connections, not requests", &[("max-requests-in-flight", Int)]),
    Peers {
        role: Member,
        reason: "this release does not register the cluster",
        inert: &[],
        refused: &[
            ("cluster-api-endpoint", Text, str::is_empty),
            ("cluster-provider", Text, str::is_empty),
            ("cluster-region", Text, str::is_empty),
            ("cluster-zones", List, str::is_empty),
            ("cluster-namespace", Text, str::is_empty),
            ("proxy-server-address", Text, str::is_empty),
            ("report-secrets", List, |secrets| items(secrets).all(|secret| secret == "None")),
        ],
        instead: "leave it out, and set up the Cluster in the control plane yourself",
    },
    Peers {
        role: Member,
        reason: "this release does not report the cluster's status",
        inert: &[("concurrent-cluster-syncs", Int)],
        refused: &[
            ("cluster-status-update-frequency", Duration, never),
            ("cluster-lease-duration", Duration, never),
            ("cluster-lease-renew-interval-fraction", Float, never),
            ("cluster-success-threshold", Duration, never),
            ("cluster-failure-threshold", Duration, never),
            ("enable-cluster-resource-modeling", Bool, off),
        ],
        instead: "leave it out, or keep karmada-agent where the status is needed",
    },
    Peers {
        role: Member,
        reason: "this release runs the execution controller and no other",
        inert: &[],
        refused: &[
            ("controllers", List, only_execution),
            ("feature-gates", List, no_controller_gate),
        ],
        instead: "leave it out, or keep karmada-agent where the others are needed",
    },
    Peers {
        role: Member,
        reason: "this release does not elect a leader",
        inert: &[
            ("leader-elect-lease-duration", Duration),
            ("leader-elect-renew-deadline", Duration),
            ("leader-elect-retry-period", Duration),
            ("leader-elect-resource-namespace", Text),
        ],
        refused: &[("leader-elect", Bool, off)],
        instead: "leave it out, and run one replica",
    },
    inert(
        Member,
        "this release does not renew certificates",
        &[
            ("cert-rotation-checking-interval", Duration),
            ("cert-rotation-remaining-time-threshold", Float),
            ("karmada-kubeconfig-namespace", Text),
        ],
    ),
    inert(Member, "no Work waits for a cache to fill", &[("cluster-cache-sync-timeout", Duration)]),
    inert(
        Either,
        "the agent has no Go profiler",
        &[("profiling", Bool), ("enable-pprof", Bool), ("profiling-bind-address", Text)],
    ),
    Peers {
        role: Either,
        reason: "the whole log goes to standard error, shaped by --v and --logging-format alone",
        inert: &[
            ("add-dir-header", Bool),
            ("alsologtostderr", Bool),
            ("alsologtostderrthreshold", Text),
            ("legacy-stderr-threshold-behavior", Bool),
            ("log-backtrace-at", Text),
            ("log-dir", Text),
            ("log-file", Text),
            ("log-file-max-size", Int),
            ("log-flush-frequency", Duration),
            ("log-json-info-buffer-size", Text),
            ("log-json-split-stream", Bool),
            ("log-text-info-buffer-size", Text),
            ("log-text-split-stream", Bool),
            ("one-output", Bool),
            ("skip-headers", Bool),
            ("skip-log-headers", Bool),
            ("stderrthreshold", Text),
            ("vmodule", List),
        ],
        // klog itself writes no file until this one is false.
        refused: &[("logtostderr", Bool, |value| !off(value))],
        instead: "leave it out, and redirect standard error",
    },
];

const fn inert(role: Role, reason: &'static str, inert: &'static [(&'static str, Kind)]) -> Peers {
    Peers { role, reason, inert, refused: &[], instead: "" }
}

fn never(_: &str) -> bool {
    false
}

fn off(value: &str) -> bool {
    boolean(value) == Ok(false)
}

fn only_execution(controllers: &str) -> bool {
    let on = items(controllers).filter(|name| *name == "-execution" || !name.starts_with('-'));
    on.eq(["execution"])
}

/// Karmada's other gates change nothing that its agent does in a member.
fn no_controller_gate(gates: &str) -> bool {
    const GATES: [&str; 4] =
        ["AllAlpha", "AllBeta", "CustomizedClusterResourceModeling", "MultiClusterService"];
    items(gates).all(|gate| {
        let (name, value) = gate.split_once('=').unwrap_or((gate, ""));
        !GATES.contains(&name.trim()) || off(value.trim())
    })
}
