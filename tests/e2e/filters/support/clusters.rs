//! The clusters that the filters' tests run on.

use std::time::Duration;

use bothy_tests::{AgentBuilder, Cluster, ControllerManager, Network, User, eventually};
use serde_json::json;
use tokio::sync::OnceCell;

use super::edge::{Edge, POOLS};

const KUBE_PROXY_SETTINGS: &str = "clientConnection:\n  kubeconfig: /var/lib/kube-proxy/kubeconfig.conf\n  qps: 5\nmode: iptables";

/// Applies `deploy/rbac/node.yaml`, and waits until it holds: a hub that is refused a view stops sharing it.
pub async fn grant_nodes(cluster: &Cluster) {
    cluster.deploy("rbac/node.yaml").await;
    let (node, slices) =
        (cluster.api(&User::node("any")), "/apis/discovery.k8s.io/v1/endpointslices");
    eventually("the nodes' rights", async || node.try_get(slices).await).await;
}

/// With the pools' CRDs, and the objects that filters know by name.
pub async fn furnished() -> Cluster {
    let cluster = Cluster::builder().audit().without_watch_cache().start().await;
    for plural in ["nodepools", "nodebuckets"] {
        cluster.deploy(&format!("crds/{plural}.apps.openyurt.io.yaml")).await;
    }
    grant_nodes(&cluster).await;
    let api = cluster.admin();
    let slices = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
    let (maps, services) =
        ("/api/v1/namespaces/kube-system/configmaps", "/api/v1/namespaces/kube-system/services");
    let servers = json!({
        "addressType": "IPv4",
        "endpoints": [
            {"addresses": ["10.0.0.1"], "conditions": {"ready": false}},
            {"addresses": ["10.0.0.2"], "conditions": {"ready": true}},
        ],
        "ports": [{"name": "https", "port": 6443}],
    });
    let settings = json!({"config.conf": KUBE_PROXY_SETTINGS, "other.conf": "kubeconfig: stays"});
    let service = json!({"spec": {"ports": [{"port": 80}]}});
    for (path, name, mut object) in [
        (slices, "kubernetes", servers.clone()),
        (slices, "lookalike", servers),
        (maps, "kube-proxy", json!({"data": settings})),
        (maps, "yurt-hub-cfg", json!({"data": {"nodeportisolation": "balancer"}})),
        (services, "x-tunnel-server-internal-svc", service.clone()),
        (services, "x-tunnel-server-svc", service),
    ] {
        object["metadata"] = json!({"name": name});
        api.create(path, object).await;
    }
    for path in [POOLS, "/apis/apps.openyurt.io/v1alpha1/nodebuckets"] {
        eventually("the CRDs", async || api.try_get(path).await).await;
    }
    cluster
}

/// Every hub reads every test's Services and EndpointSlices. A test that churns those, or counts what they cost, takes
/// a [`furnished`] cluster of its own.
pub async fn shared() -> &'static Cluster {
    static SHARED: OnceCell<Cluster> = OnceCell::const_new();
    SHARED.get_or_init(furnished).await
}

/// A cluster that signs CSRs, in a network namespace where one hub at a time can have its dummy interface.
pub struct Isolated {
    _signer: ControllerManager,
    cluster: Cluster,
    _network: Network,
}

impl Isolated {
    pub async fn or_skip() -> Option<Self> {
        let network = Network::or_skip()?;
        let cluster = furnished().await;
        let signer = ControllerManager::builder(&cluster).signing(Duration::from_hours(24)).spawn();
        Some(Self { _signer: signer, cluster, _network: network })
    }

    /// A hub with the agent's own defaults for the TLS port, in a pool with the node `near`.
    pub async fn edge(&self, flags: &[&str]) -> Edge<'_> {
        let flags = ["--enable-dummy-if=true", "--proxy-secure-port=10268"].iter().chain(flags);
        Edge::on(&self.cluster, |agent| flags.fold(agent, AgentBuilder::arg))
            .await
            .with_pool()
            .await
    }

    /// Approves the certificate of a hub's TLS port, and waits until that serves at `host`.
    pub async fn certify(&self, edge: &Edge<'_>, host: &str) {
        self.cluster.approve_next(&edge.user()).await;
        let port = self.cluster.anonymous().at(&format!("https://{host}:10268"));
        eventually("the TLS port", async || port.request("GET", "/version").try_send().await).await;
    }
}
