//! Nodes without kubelets, which run one DaemonSet. The test says what kubelets would.
//!
//! An image's name says how it does: `crash…`, `unready…`, `absent…`, `slow…` to pull, or `cutter…`,
//! whose node reports it Ready and is never heard again. Any other serves.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    ops::Deref,
    time::Duration,
};

use anyhow::{Result, ensure};
use bothy_tests::{Cluster, User, eventually, unique};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::set::{Set, condition, is_stopping, items, text};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

pub struct Fleet {
    pub nodes: Vec<String>,
    /// The most nodes that have been without a serving pod at once, since all had one.
    pub most_down: Cell<Option<usize>>,
    pub sends_heartbeats: Cell<bool>,
    pub slow_pulls_end: Cell<bool>,
    /// Whether a node falls silent when its pod stops.
    pub carries_the_link: Cell<bool>,
    set: Set,
    cluster: &'static Cluster,
    silent: RefCell<HashSet<String>>,
    rounds: Cell<usize>,
}

impl Deref for Fleet {
    type Target = Set;

    fn deref(&self) -> &Set {
        &self.set
    }
}

impl Fleet {
    pub async fn new(cluster: &'static Cluster, size: usize, annotations: Value) -> Self {
        let name = unique("fleet");
        let spec =
            json!({"nodeSelector": {"fleet": name}, "containers": [{"name": "a", "image": "v1"}]});
        let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": spec});
        let fleet = Self {
            nodes: Vec::from_iter((0..size).map(|number| format!("{name}-{number}"))),
            most_down: Cell::default(),
            sends_heartbeats: Cell::default(),
            slow_pulls_end: Cell::default(),
            carries_the_link: Cell::default(),
            set: Set::create(cluster, annotations, template).await,
            cluster,
            silent: RefCell::default(),
            rounds: Cell::default(),
        };
        for (number, node) in fleet.nodes.iter().enumerate() {
            let metadata = json!({"name": node, "labels": {"fleet": name}});
            let status = json!({"allocatable": {"pods": "9"}, "capacity": {"pods": "9"}});
            fleet
                .api
                .create("/api/v1/nodes", json!({"metadata": metadata, "status": status}))
                .await;
            fleet.set_reachable(number, true).await;
        }
        fleet
    }

    /// Runs a scenario beside the kubelets, from when every node serves `v1`.
    pub async fn run(&self, scenario: impl Future<Output = ()>) {
        let kubelets = async {
            loop {
                self.round().await;
                self.rounds.update(|rounds| rounds + 1);
                sleep(Duration::from_millis(200)).await;
            }
        };
        let scenario = async {
            eventually("all nodes to serve", async || self.most_down.get().is_some()).await;
            Box::pin(scenario).await;
        };
        tokio::select! {
            () = kubelets => {}
            () = scenario => {}
        }
    }

    pub async fn release(&self, image: &str) {
        let spec = json!({"containers": [{"name": "a", "image": image}]});
        self.change(json!({"template": {"spec": spec}})).await;
    }

    /// Silences a node, which nobody notices yet, and waits until its last heartbeat has arrived.
    pub async fn cut(&self, node: &str) {
        self.silence(node);
        let round = self.rounds.get();
        eventually("the round to end", async || self.rounds.get() > round).await;
    }

    fn silence(&self, node: &str) {
        self.silent.borrow_mut().insert(node.into());
    }

    /// Waits until the manager has read a node's Lease so many more times, a second apart.
    pub async fn awaits_heartbeat(&self, node: &str, times: usize) {
        let requests = || self.cluster.audit_with(&format!("leases/{node}"));
        let looks = || requests().iter().filter(|one| one["verb"] == "get").count();
        let before = looks();
        eventually("the manager to wait for a heartbeat", async || looks() >= before + times).await;
    }

    /// Does to a node what the node controller would.
    pub async fn set_reachable(&self, number: usize, is_reachable: bool) {
        let node = &self.nodes[number];
        let taint = |effect| json!({"key": UNREACHABLE, "effect": effect});
        let (status, taints) = if is_reachable {
            self.silent.borrow_mut().remove(node);
            ("True", json!([]))
        } else {
            self.silence(node);
            ("Unknown", json!(["NoSchedule", "NoExecute"].map(taint)))
        };
        let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": now()});
        let path = format!("/api/v1/nodes/{node}");
        self.api.patch(&format!("{path}/status"), json!({"status": {"conditions": [ready]}})).await;
        self.api.patch(&path, json!({"spec": {"taints": taints}})).await;
    }

    /// Waits until each node has just one pod, which has started, of these images in this order.
    pub async fn runs(&self, images: &str) {
        eventually(&format!("the nodes to run {images}"), async || -> Result<()> {
            let pods = self.pods().await;
            let describe = |pod: &Value| {
                let has_started = condition(pod, "Ready").is_object() && !is_stopping(pod);
                format!("{}{}", image(pod), if has_started { "" } else { "?" })
            };
            let on = |node| {
                String::from_iter(pods.iter().filter(|pod| node_of(pod) == node).map(describe))
            };
            let found = Vec::from_iter(self.nodes.iter().map(on)).join(" ");
            ensure!(found == images && pods.len() == self.nodes.len(), "{found}");
            Ok(())
        })
        .await;
    }

    /// Sends a request with the rights of the pod's node, which may find the pod gone.
    pub async fn as_node(&self, pod: &Value, method: &str, subresource: &str, body: Value) {
        let path = format!("{}{subresource}", self.pod_path(pod));
        let mut request =
            self.cluster.api(&User::node(node_of(pod))).request(method, &path).json(&body);
        if method == "PATCH" {
            request = request.header("content-type", "application/strategic-merge-patch+json");
        }
        let reply = request.send().await;
        assert!(reply.status == 200 || reply.status == 404, "{reply:?}");
    }

    async fn round(&self) {
        let pods = items(self.api.get(&self.pods_path()).await);
        let serves = |pod: &Value| !is_stopping(pod) && condition(pod, "Ready")["status"] == "True";
        let is_down = |node: &&String| !pods.iter().any(|pod| node_of(pod) == *node && serves(pod));
        let down = self.nodes.iter().filter(is_down).count();
        if down == 0 || self.most_down.get().is_some() {
            self.most_down.set(self.most_down.get().max(Some(down)));
        }
        for node in &self.nodes {
            if self.silent.borrow().contains(node) {
                continue;
            }
            if self.sends_heartbeats.get() {
                let spec = json!({"renewTime": format!("{:.6}", Timestamp::now())});
                let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": node}, "spec": spec});
                self.api.apply(&format!("{LEASES}/{node}"), lease).await;
            }
            let here = Vec::from_iter(pods.iter().filter(|pod| node_of(pod) == node));
            assert!(
                here.iter().filter(|pod| !is_puller(pod)).count() <= 1,
                "two on {node}: {here:?}"
            );
            for pod in here {
                self.tend(pod).await;
            }
        }
    }

    async fn tend(&self, pod: &Value) {
        if is_stopping(pod) && self.carries_the_link.get() {
            return self.silence(node_of(pod));
        }
        if is_stopping(pod) {
            return self.as_node(pod, "DELETE", "", json!({"gracePeriodSeconds": 0})).await;
        }
        let is = |kind| image(pod).starts_with(kind);
        if condition(pod, "Ready").is_object() || is("slow") && !self.slow_pulls_end.get() {
            return;
        }
        let (phase, state, restarts) = match () {
            _ if is("absent") => (
                "Pending",
                json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
                0,
            ),
            // As in an image that has no `true`.
            _ if is_puller(pod) => ("Failed", json!({"terminated": {"exitCode": 128}}), 0),
            _ if is("crash") => ("Running", json!({"terminated": {"exitCode": 3}}), 2),
            _ => ("Running", json!({"running": {}}), 0),
        };
        let ready = state["running"].is_object() && !is("unready");
        let conditions = ["ContainersReady", "Ready"].map(|kind| {
            json!({"type": kind, "status": if ready { "True" } else { "False" }, "lastTransitionTime": now()})
        });
        let id = if is("absent") { "" } else { "sha256:1" };
        let container =
            json!({"name": "a", "imageID": id, "state": state, "restartCount": restarts});
        let status =
            json!({"phase": phase, "conditions": conditions, "containerStatuses": [container]});
        self.as_node(pod, "PATCH", "/status", json!({"status": status})).await;
        if is("cutter") {
            self.silence(node_of(pod));
        }
    }
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

fn node_of(pod: &Value) -> &str {
    text(&pod["spec"]["nodeName"])
}

fn image(pod: &Value) -> &str {
    text(&pod["spec"]["containers"][0]["image"])
}

fn is_puller(pod: &Value) -> bool {
    pod["metadata"]["labels"]["app"].is_null()
}
