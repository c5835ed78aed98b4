//! A node without a kubelet. The test says what one would.

use anyhow::{Result, ensure};
use bothy_tests::{Api, Cluster, User, eventually, unique};
use serde_json::{Value, json};

pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const SERVICES: &str = "/api/v1/namespaces/default/services";
/// When every pod here became ready.
pub const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const LISTS: [&str; 2] = [
    "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
    "/api/v1/namespaces/default/endpoints",
];

/// It has a Service of the same name, for all its pods. Until it first reports, the node controller
/// leaves it alone.
pub struct Edge {
    pub name: String,
    api: Api,
    kubelet: Api,
}

impl Edge {
    pub async fn new(cluster: &Cluster, annotations: Value) -> Self {
        let (api, name) = (cluster.admin(), unique("edge"));
        let metadata = json!({"name": name, "annotations": annotations});
        api.create("/api/v1/nodes", json!({"metadata": metadata})).await;
        let metadata = json!({"name": name, "labels": {"node": name}});
        let spec = json!({"selector": {"node": name}, "ports": [{"port": 80}]});
        api.create(SERVICES, json!({"metadata": metadata, "spec": spec})).await;
        Self { kubelet: cluster.api(&User::node(&name)), name, api }
    }

    pub fn path(&self) -> String {
        format!("/api/v1/nodes/{}", self.name)
    }

    pub async fn annotate(&self, name: &str, value: Option<&str>) {
        self.api.patch(&self.path(), json!({"metadata": {"annotations": {name: value}}})).await;
    }

    /// Says that it is Ready. If it says no more, it is soon missed.
    pub async fn report(&self, beat: u32) {
        let time = format!("2020-01-01T00:{:02}:{:02}Z", beat / 60 % 60, beat % 60);
        let ready = json!({"type": "Ready", "status": "True", "lastHeartbeatTime": time});
        let status = json!({"status": {"conditions": [ready]}});
        self.kubelet.patch(&format!("{}/status", self.path()), status).await;
    }

    /// Returns once its pods' evictions are due.
    pub async fn fall_silent(&self) {
        self.report(0).await;
        crate::node::autonomy::tainted(&self.api, &self.name).await;
    }

    /// Creates a running pod, and returns its name once its Service has it.
    pub async fn pod(&self, tolerations: Value, ready: bool) -> String {
        let name = unique("pod");
        let containers = json!([{"name": "a", "image": "a"}]);
        let pod = json!({
            "metadata": {"name": name, "labels": {"node": self.name}},
            "spec": {"nodeName": self.name, "tolerations": tolerations, "containers": containers},
        });
        let version = self.api.create(PODS, pod).await["metadata"]["resourceVersion"].take();
        let [.., high, low] = version.as_str().unwrap().parse::<u32>().unwrap().to_be_bytes();
        let (status, reason) = if ready { ("True", "") } else { ("False", "ContainersNotReady") };
        let conditions = ["ContainersReady", "Ready"].map(|kind| {
            json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": LONG_AGO})
        });
        let address = format!("10.9.{high}.{low}");
        let status = json!({"phase": "Running", "podIP": address, "conditions": conditions});
        self.kubelet.patch(&format!("{PODS}/{name}/status"), json!({"status": status})).await;
        self.serves(&name, ready).await;
        name
    }

    /// The paths of its Service's EndpointSlices and Endpoints.
    pub fn lists(&self) -> [String; 2] {
        LISTS.map(|list| format!("{list}?labelSelector=node%3D{}", self.name))
    }

    /// Waits until both have the pod so.
    pub async fn serves(&self, pod: &str, ready: bool) {
        for path in self.lists() {
            eventually(&format!("{pod} to have ready={ready}"), async || -> Result<()> {
                let list = self.api.get(&path).await;
                let mut all = list["items"].as_array().unwrap().iter().flat_map(endpoints);
                ensure!(all.any(|one| one == (pod, ready)), "{list}");
                Ok(())
            })
            .await;
        }
    }
}

/// The pods of an EndpointSlice or an Endpoints, and whether each is ready.
pub fn endpoints(object: &Value) -> Vec<(&str, bool)> {
    let subset = &object["subsets"][0];
    let lists = [&object["endpoints"], &subset["addresses"], &subset["notReadyAddresses"]];
    let all = lists.into_iter().zip([false, true, false]).flat_map(|(list, ready)| {
        list.as_array().into_iter().flatten().map(move |one| {
            (
                one["targetRef"]["name"].as_str().unwrap(),
                ready || one["conditions"]["ready"] == true,
            )
        })
    });
    all.collect()
}
