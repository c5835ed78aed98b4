//! The flags and controllers of yurt-manager (1.3 to 1.7) that the manager does not have.

use bothy_flags::{
    Kind::{Duration, Float, Int, List, Text},
    Peers,
    common::klog,
};

use super::table::Part::{self, General};

pub const TABLE: &[Peers<Part>] = &[
    Peers::inert(
        General,
        "this release does not have its controller",
        &[
            ("concurrent-gateway-dns-workers", Int),
            ("concurrent-gateway-internal-svc-workers", Int),
            ("concurrent-gateway-pickup-workers", Int),
            ("concurrent-gateway-public-svc-workers", Int),
            ("concurrent-hubleader-workers", Int),
            ("concurrent-hubleaderconfig-workers", Int),
            ("concurrent-hubleaderrbac-workers", Int),
            ("concurrent-platform-administrator-workers", Int),
            ("concurrent-yurtappset-workers", Int),
            ("concurrent-yurtnodeconversion-workers", Int),
        ],
    ),
    Peers::inert(
        General,
        "the agent upgrades static pods itself, with no worker pod",
        &[("node-servant-image", Text)],
    ),
    Peers::inert(
        General,
        "the node lifecycle controller is kube-controller-manager's: keep that one on, and give it this flag",
        &[
            ("large-cluster-size-threshold", Int),
            ("node-eviction-rate", Float),
            ("node-monitor-grace-period", Duration),
            ("node-startup-grace-period", Duration),
            ("secondary-node-eviction-rate", Float),
            ("unhealthy-zone-threshold", Float),
        ],
    ),
    Peers::inert(General, "the manager has no feature gates", &[("feature-gates", List)]),
    Peers {
        role: General,
        reason: "the election is always held over a Lease",
        inert: &[],
        refused: &[("leader-elect-resource-lock", Text, |lock| lock == "leases")],
        instead: "leave it out",
    },
    klog(General),
];

/// yurt-manager's replacement for Kubernetes' controller, which its users have switched off.
pub const NODE_LIFECYCLE: [&str; 2] = ["nodelifecycle", "node-life-cycle-controller"];

/// They can be switched off, but not on.
#[rustfmt::skip]
pub const CONTROLLERS: &[&str] = &[
    "delegatelease", "delegate-lease-controller",
    "gatewaydns", "gateway-dns-controller",
    "gatewayinternalservice", "gateway-internal-service-controller",
    "gatewaypickup", "gateway-pickup-controller",
    "gatewaypublicservice", "gateway-public-service-controller",
    "hubleader", "hubleader-controller",
    "hubleaderconfig", "hubleaderconfig-controller",
    "hubleaderrbac", "hubleaderrbac-controller",
    NODE_LIFECYCLE[0], NODE_LIFECYCLE[1],
    "platformadmin", "platform-admin-controller",
    "yurtappset", "yurt-app-set-controller",
    "yurtnodeconversion", "yurt-node-conversion-controller",
    // Only in 1.3.
    "poolcoordinatorcert", "ravenl3", "yurtappdaemon",
];
