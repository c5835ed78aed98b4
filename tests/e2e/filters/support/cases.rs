//! For each filter, objects that it must change and objects that it must not, and what its program is to see.

use bothy_tests::{JSON, eventually};
use futures::future::join_all;
use serde_json::json;

use super::{ADDRESSES, Edge, Field, LISTEN, NAMES, Reading, TOPOLOGY};
use crate::hub::support::list;

/// The address of the dummy interface.
pub const HUB: &str = "169.254.2.1";
const SYSTEM: &str = "/api/v1/namespaces/kube-system";

const CLUSTER_IPS_AND_PORTS: &[Field] = &[
    &[("spec", 2), ("clusterIP", 3)],
    &[("spec", 2), ("clusterIPs", 18)],
    &[("spec", 2), ("ports", 1), ("port", 3)],
];
const ENDPOINTS_AND_PORTS: &[Field] = &[
    ADDRESSES[0],
    &[("endpoints", 2), ("conditions", 2), ("ready", 1)],
    &[("ports", 3), ("port", 3)],
];
const DATA: &[Field] = &[&[("data", 2), ("*", 2)]];
const ENVIRONMENTS: &[Field] = &[
    &[("spec", 2), ("containers", 2), ("env", 7), ("value", 2)],
    &[("spec", 2), ("initContainers", 20), ("env", 7), ("value", 2)],
];

type Row<'a> = (&'static str, Reading, &'a [&'a str]);

pub struct Case {
    pub filter: &'static str,
    pub reading: Reading,
    pub filtered: Vec<String>,
    /// What the API server gives.
    pub unfiltered: Vec<String>,
}

impl Case {
    async fn new(edge: &Edge<'_>, (filter, reading, filtered): Row<'_>) -> Self {
        let unfiltered = reading.lines(&list(&edge.upstream, &reading.path, JSON).await.items);
        assert_ne!(unfiltered, filtered, "{filter} has nothing to do");
        let filtered = filtered.iter().map(ToString::to_string).collect();
        Self { filter, reading, filtered, unfiltered }
    }

    /// Every way to read must give the filtered lines at once.
    pub async fn assert_filtered(&self, edge: &Edge<'_>) {
        self.reading.assert_lists(&self.filtered).await;
        self.reading.assert_gets(&edge.upstream, &self.filtered).await;
    }
}

/// Makes the objects for the filters that keep traffic in its place.
pub async fn pool_cases(edge: &Edge<'_>) -> Vec<Case> {
    listening_services(edge).await;
    cloud_services(edge).await;
    confined_services(edge).await;
    allow_gets(edge).await;
    let services = edge.services_for("kube-proxy");
    let group = |name| services.with(&format!("labelSelector=group%3D{name}"));
    let system = Reading::new(edge.client("kube-proxy"), format!("{SYSTEM}/services"), NAMES);
    let listening = ["listen-all", "listen-first", "listen-here", "listen-inside", "listen-unsaid"];
    let kept = ["cloud-false", "cloud-port", "cloud-skip", "cloud-unsaid"];
    let confined = [
        "near-host 10.1.0.1",
        "near-orphan 10.1.0.1 10.1.0.2 10.1.0.3 10.1.0.4 10.1.0.5",
        "near-other 10.1.0.1 10.1.0.2 10.1.0.3 10.1.0.4 10.1.0.5",
        "near-pool 10.1.0.1 10.1.0.4",
        "near-remote",
        "near-zone 10.1.0.1 10.1.0.4",
    ];
    let rows: [Row; _] = [
        ("nodeportisolation", group("listen"), &listening),
        ("discardcloudservice", group("cloud"), &kept),
        ("discardcloudservice", system, &["x-tunnel-server-svc"]),
        ("servicetopology", edge.slices_for("kube-proxy"), &confined),
        ("servicetopology", edge.slices_for("nginx-ingress-controller"), &confined),
        ("servicetopology", edge.endpoints_for_coredns().await, &confined),
    ];
    join_all(rows.map(|row| Case::new(edge, row))).await
}

/// Makes the objects for the filters that point pods at the hub.
pub async fn hub_cases(edge: &Edge<'_>) -> Vec<Case> {
    proxy_pod(edge).await;
    allow_gets(edge).await;
    let (name, kubelet) =
        (&edge.name, |path: &str, fields| Reading::new(edge.client("kubelet"), path, fields));
    let services = kubelet("/api/v1/namespaces/default/services", CLUSTER_IPS_AND_PORTS);
    let slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
    let slices = Reading::new(edge.client("kube-proxy"), slices, ENDPOINTS_AND_PORTS);
    let maps =
        kubelet(&format!("{SYSTEM}/configmaps?fieldSelector=metadata.name%3Dkube-proxy"), DATA);
    let pods =
        kubelet(&format!("{SYSTEM}/pods?fieldSelector=spec.nodeName%3D{name}"), ENVIRONMENTS);
    let untouched = "lookalike 10.0.0.1 10.0.0.2 0 1 6443";
    let settings = "kube-proxy clientConnection:\n  #kubeconfig: /var/lib/kube-proxy/kubeconfig.conf\n  \
        qps: 5\nmode: iptables kubeconfig: stays";
    let rows: [Row; _] = [
        ("masterservice", services, &[&format!("kubernetes {HUB} {HUB} 10268")]),
        ("forwardkubesvctraffic", slices, &[&format!("kubernetes {HUB} 1 10268"), untouched]),
        ("inclusterconfig", maps, &[settings]),
        ("serviceenvupdater", pods, &[&format!("{name} {HUB} kept 10268 api.example kept 6443")]),
    ];
    join_all(rows.map(|row| Case::new(edge, row))).await
}

/// kube-proxy itself only lists and watches.
async fn allow_gets(edge: &Edge<'_>) {
    edge.grant(&edge.user(), "", "endpointslices", &["get"]).await;
}

async fn listening_services(edge: &Edge<'_>) {
    let pool = &edge.pool;
    for (name, kind, value) in [
        ("all", "NodePort", "-elsewhere,*"),
        ("balanced", "LoadBalancer", "elsewhere"),
        ("barred", "NodePort", &format!("*,-{pool}")),
        ("empty", "NodePort", ""),
        ("first", "NodePort", &format!("{pool},-{pool}")),
        ("here", "LoadBalancer", &format!("elsewhere , {pool}")),
        ("inside", "ClusterIP", "elsewhere"),
        ("longer", "NodePort", &format!("{pool}-2")),
        ("negative", "NodePort", "-elsewhere"),
    ] {
        edge.service(&format!("listen-{name}"), kind, json!({LISTEN: value})).await;
    }
    edge.service("listen-unsaid", "NodePort", json!({})).await;
}

/// OpenYurt 1.3 hid every LoadBalancer but those that said `skip-discard`. Its later versions hide those that ask.
async fn cloud_services(edge: &Edge<'_>) {
    const DISCARD: &str = "svc.openyurt.io/discard";
    for (name, kind, annotations) in [
        ("cloud-asks", "LoadBalancer", json!({DISCARD: "true"})),
        ("cloud-false", "LoadBalancer", json!({DISCARD: "false"})),
        ("cloud-port", "NodePort", json!({DISCARD: "true"})),
        ("cloud-skip", "LoadBalancer", json!({"openyurt.io/skip-discard": "true"})),
        ("cloud-unsaid", "LoadBalancer", json!({})),
    ] {
        edge.service(name, kind, annotations).await;
    }
}

async fn confined_services(edge: &Edge<'_>) {
    for (name, keys) in [
        ("near-host", "kubernetes.io/hostname"),
        ("near-other", "example.com/rack"),
        ("near-pool", "openyurt.io/nodepool"),
        ("near-zone", "kubernetes.io/zone"),
    ] {
        edge.service(name, "ClusterIP", json!({TOPOLOGY: keys})).await;
        edge.spread(name).await;
    }
    edge.spread("near-orphan").await;
    edge.service("near-remote", "ClusterIP", json!({TOPOLOGY: "openyurt.io/nodepool"})).await;
    edge.set_endpoints("near-remote", &["far"]).await;
}

/// A pod with the node's name, which names the API server itself and lets the node read kube-proxy's ConfigMap.
async fn proxy_pod(edge: &Edge<'_>) {
    let env = json!([
        {"name": "KUBERNETES_SERVICE_HOST", "value": "api.example"},
        {"name": "KUBERNETES_SERVICE_HOST_NAME", "value": "kept"},
        {"name": "KUBERNETES_SERVICE_PORT", "value": "6443"},
    ]);
    let spec = json!({
        "nodeName": edge.name,
        "initContainers": [{"name": "init", "image": "none", "env": env}],
        "containers": [{"name": "bare", "image": "none"}, {"name": "main", "image": "none", "env": env}],
        "volumes": [{"name": "settings", "configMap": {"name": "kube-proxy"}}],
    });
    let pod = json!({"metadata": {"name": edge.name}, "spec": spec});
    edge.upstream.create("/api/v1/namespaces/kube-system/pods", pod).await;
    let node = edge.cluster.api(&bothy_tests::User::node(&edge.name));
    let map = "/api/v1/namespaces/kube-system/configmaps/kube-proxy";
    eventually("the node's right to the ConfigMap", async || node.try_get(map).await).await;
}
