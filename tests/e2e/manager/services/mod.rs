//! The controllers of `docs/services.md`.
//!
//! The helpers box their requests: a debug build gives each future that a test awaits its own room
//! on the stack.

mod load_balancers;
mod reports;
mod topology;

use anyhow::{Result, ensure};
use bothy_tests::{Api, Cluster, Manager, eventually};
use serde_json::{Value, json};

const POOLS: &str = "/apis/apps.openyurt.io/v1beta2/nodepools";
const LISTEN: &str = "nodeport.openyurt.io/listen";
const TOPOLOGY: &str = "openyurt.io/topologyKeys";
const BY_POOL: &str = "openyurt.io/nodepool";
const BY_NODE: &str = "kubernetes.io/hostname";

/// One without an election. The tests write the pools' status themselves.
async fn manager(cluster: &Cluster, flags: &str) -> Manager {
    let kubeconfig =
        cluster.token_kubeconfig(Box::pin(Manager::token(cluster)).await, &cluster.url());
    let builder = Manager::builder(&kubeconfig).arg("--leader-elect=false");
    Box::pin(flags.split_whitespace().fold(builder, |builder, flag| builder.arg(flag)).start())
        .await
}

async fn create_pool(api: &Api, name: &str, labels: Value) -> Value {
    let pool = json!({
        "apiVersion": "apps.openyurt.io/v1beta2",
        "kind": "NodePool",
        "metadata": {"name": name, "labels": labels},
        "spec": {"type": "Edge"},
    });
    let create = async || api.request("POST", POOLS).json(&pool).send().await.success();
    Box::pin(eventually("the kind NodePool", create)).await.json()
}

async fn set_members(api: &Api, pool: &str, nodes: &[&str]) {
    let status = json!({"status": {"nodes": nodes}});
    Box::pin(api.patch(&format!("{POOLS}/{pool}/status"), status)).await;
}

/// A namespace.
struct Space {
    api: Api,
    name: String,
}

impl Space {
    async fn new(cluster: &Cluster) -> Self {
        Self { api: cluster.admin(), name: Box::pin(cluster.namespace()).await }
    }

    fn path(&self, rest: &str) -> String {
        let api = match rest.split(['/', '?']).next() {
            Some("endpointslices") => "apis/discovery.k8s.io/v1",
            Some("poolservices") => "apis/network.openyurt.io/v1alpha1",
            _ => "api/v1",
        };
        format!("/{api}/namespaces/{}/{rest}", self.name)
    }

    async fn get(&self, rest: &str) -> Value {
        Box::pin(self.api.get(&self.path(rest))).await
    }

    async fn list(&self, rest: &str) -> Vec<Value> {
        self.get(rest).await["items"].as_array().unwrap().clone()
    }

    async fn patch(&self, rest: &str, patch: Value) {
        Box::pin(self.api.patch(&self.path(rest), patch)).await;
    }

    async fn service(&self, name: &str, annotations: Value, mut spec: Value) -> Value {
        spec["ports"] = json!([{"port": 80}]);
        let service = json!({"metadata": {"name": name, "annotations": annotations}, "spec": spec});
        Box::pin(self.api.create(&self.path("services"), service)).await
    }

    async fn annotate(&self, service: &str, annotations: Value) {
        let patch = json!({"metadata": {"annotations": annotations}});
        self.patch(&format!("services/{service}"), patch).await;
    }

    /// Writes the slice `name`, of the Service whose name comes before its dash.
    async fn slice(&self, name: &str, nodes: &[(&str, bool)]) {
        let endpoint = |(n, (node, ready))| {
            let address = format!("10.1.0.{n}");
            json!({"addresses": [address], "nodeName": node, "conditions": {"ready": ready}})
        };
        let labels = json!({"kubernetes.io/service-name": name.split('-').next()});
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": name, "labels": labels},
            "addressType": "IPv4",
            "endpoints": Value::from_iter((1..).zip(nodes.iter().copied()).map(endpoint)),
        });
        Box::pin(self.api.apply(&self.path(&format!("endpointslices/{name}")), slice)).await;
    }

    /// The warnings about the object of this name, as `REASON: MESSAGE`.
    async fn warnings(&self, name: &str) -> Vec<String> {
        let query = format!("events?fieldSelector=type%3DWarning,involvedObject.name%3D{name}");
        let text = |event: &Value, field: &str| event[field].as_str().unwrap().to_owned();
        let events = self.list(&query).await;
        events
            .iter()
            .map(|one| format!("{}: {}", text(one, "reason"), text(one, "message")))
            .collect()
    }

    /// Waits for `times` warnings about the object that have this reason and hold `text`.
    async fn told(&self, name: &str, reason: &str, text: &str, times: usize) {
        eventually(&format!("{reason} about {name}, with {text:?}"), async || -> Result<()> {
            let all = self.warnings(name).await;
            let fitting = all.iter().filter(|one| one.starts_with(reason) && one.contains(text));
            ensure!(fitting.count() >= times, "{all:#?}");
            Ok(())
        })
        .await;
    }
}
