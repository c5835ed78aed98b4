//! The flags and controllers of yurt-manager (1.3 to 1.7), karmada-controller-manager and
//! karmada-scheduler (1.18) that the manager does not have.

use bothy_flags::{
    Kind::{Bool, Duration, Float, Int, List, Text},
    Peers,
    common::{klog, off},
    values::items,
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
            ("concurrent-hubleaderrbac-workers", Int),
            ("concurrent-platform-administrator-workers", Int),
            ("concurrent-yurtnodeconversion-workers", Int),
            ("horizontal-pod-autoscaler-cpu-initialization-period", Duration),
            ("horizontal-pod-autoscaler-downscale-delay", Duration),
            ("horizontal-pod-autoscaler-downscale-stabilization", Duration),
            ("horizontal-pod-autoscaler-initial-readiness-delay", Duration),
            ("horizontal-pod-autoscaler-sync-period", Duration),
            ("horizontal-pod-autoscaler-tolerance", Float),
            ("horizontal-pod-autoscaler-upscale-delay", Duration),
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
    Peers::inert(
        General,
        "the manager dials no member: give this flag to the agents",
        &[
            ("cluster-api-burst", Int),
            ("cluster-api-qps", Float),
            ("cluster-cache-sync-timeout", Duration),
            ("cluster-failure-threshold", Duration),
            ("cluster-status-update-frequency", Duration),
            ("cluster-success-threshold", Duration),
            ("enable-cluster-resource-modeling", Bool),
        ],
    ),
    Peers::inert(
        General,
        "a failure is tried again after 0.5s, doubling up to a minute, within --rest-config-qps",
        &[
            ("rate-limiter-base-delay", Duration),
            ("rate-limiter-bucket-size", Int),
            ("rate-limiter-max-delay", Duration),
            ("rate-limiter-qps", Int),
        ],
    ),
    Peers::inert(
        General,
        "the manager has no profiler",
        &[("enable-pprof", Bool), ("profiling-bind-address", Text)],
    ),
    Peers {
        role: General,
        reason: "estimates come from the members' resource summaries and models",
        inert: &[
            ("disable-scheduler-estimator-in-pull-mode", Bool),
            ("insecure-skip-estimator-verify", Bool),
            ("scheduler-estimator-ca-file", Text),
            ("scheduler-estimator-cert-file", Text),
            ("scheduler-estimator-key-file", Text),
            ("scheduler-estimator-port", Int),
            ("scheduler-estimator-service-namespace", Text),
            ("scheduler-estimator-service-prefix", Text),
            ("scheduler-estimator-timeout", Duration),
        ],
        refused: &[("enable-scheduler-estimator", Bool, off)],
        instead: "leave it out",
    },
    Peers {
        role: General,
        reason: "the manager does not register Cluster API's clusters",
        inert: &[("cluster-api-context", Text)],
        refused: &[("cluster-api-kubeconfig", Text, str::is_empty)],
        instead: "run bothy register for each",
    },
    Peers {
        role: General,
        reason: "the scheduler always applies all its rules",
        inert: &[],
        refused: &[("plugins", List, |plugins| items(plugins).all(|one| one == "*"))],
        instead: "leave it out",
    },
    Peers {
        role: General,
        reason: "the API server is the kubeconfig's",
        inert: &[],
        refused: &[("master", Text, str::is_empty)],
        instead: "put the address in that file",
    },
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

/// yurt-manager's. They can be switched off, but not on.
#[rustfmt::skip]
pub const CONTROLLERS: &[&str] = &[
    "gatewaydns", "gateway-dns-controller",
    "gatewayinternalservice", "gateway-internal-service-controller",
    "gatewaypickup", "gateway-pickup-controller",
    "gatewaypublicservice", "gateway-public-service-controller",
    "hubleaderrbac", "hubleaderrbac-controller",
    NODE_LIFECYCLE[0], NODE_LIFECYCLE[1],
    "platformadmin", "platform-admin-controller",
    "yurtnodeconversion", "yurt-node-conversion-controller",
    // Only in 1.3.
    "poolcoordinatorcert", "ravenl3",
];

/// karmada-controller-manager's, for members that it dials. In pull mode the agents do their work.
pub const OF_AGENTS: &[&str] =
    &["clusterStatus", "endpointsliceCollect", "execution", "serviceExport", "workStatus"];

/// Its others, which can also be switched off, but not on.
pub const OF_KARMADA: &[&str] = &[
    "cronFederatedHorizontalPodAutoscaler",
    "deploymentReplicasSyncer",
    "endpointsliceDispatch",
    "federatedHorizontalPodAutoscaler",
    "hpaScaleTargetMarker",
    "multiclusterservice",
    "remedy",
    "unifiedAuth",
    "workloadRebalancer",
];

/// The controllers of all peers that the manager does not have.
pub fn controllers() -> impl Iterator<Item = &'static str> {
    [CONTROLLERS, OF_AGENTS, OF_KARMADA].into_iter().flatten().copied()
}
