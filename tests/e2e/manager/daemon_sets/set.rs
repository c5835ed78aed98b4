//! A DaemonSet named `web`, as its administrator sees it.

use anyhow::{Context, Result, ensure};
use bothy_tests::{Api, Cluster, eventually};
use serde_json::{Value, json};

pub const STRATEGY: &str = "apps.openyurt.io/update-strategy";
pub const MAX_UNAVAILABLE: &str = "apps.openyurt.io/max-unavailable";
pub const TIMEOUT: &str = "bothy.dev/health-timeout";

pub struct Set {
    pub api: Api,
    pub namespace: String,
}

impl Set {
    /// Its `template` has the label `app=web`.
    pub async fn create(cluster: &Cluster, annotations: Value, template: Value) -> Self {
        let set = Self { api: cluster.admin(), namespace: cluster.namespace().await };
        let spec = json!({
            "selector": {"matchLabels": {"app": "web"}},
            "updateStrategy": {"type": "OnDelete"},
            "template": template,
        });
        let object = json!({"metadata": {"name": "web", "annotations": annotations}, "spec": spec});
        set.api.create(set.path().trim_end_matches("/web"), object).await;
        set
    }

    pub fn path(&self) -> String {
        format!("/apis/apps/v1/namespaces/{}/daemonsets/web", self.namespace)
    }

    pub fn pods_path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods", self.namespace)
    }

    pub fn pod_path(&self, pod: &Value) -> String {
        format!("{}/{}", self.pods_path(), text(&pod["metadata"]["name"]))
    }

    pub async fn annotate(&self, key: &str, value: Option<&str>) {
        self.api.patch(&self.path(), json!({"metadata": {"annotations": {key: value}}})).await;
    }

    pub async fn change(&self, spec: Value) {
        self.api.patch(&self.path(), json!({"spec": spec})).await;
    }

    /// Its pods, also those that are stopping.
    pub async fn pods(&self) -> Vec<Value> {
        items(self.api.get(&format!("{}?labelSelector=app", self.pods_path())).await)
    }

    pub async fn jobs(&self) -> Vec<Value> {
        items(self.api.get(&format!("/apis/batch/v1/namespaces/{}/jobs", self.namespace)).await)
    }

    /// Waits until the node's pod has this condition, with `part` in its JSON. Returns the pod.
    pub async fn says(&self, node: &str, kind: &str, part: &str) -> Value {
        eventually(&format!("{kind} on {node} to have {part}"), async || -> Result<Value> {
            let mut pods = self.pods().await.into_iter();
            let pod = pods.find(|pod| pod["spec"]["nodeName"] == node && !is_stopping(pod));
            let pod = pod.context("no pod")?;
            ensure!(condition(&pod, kind).to_string().contains(part), "{}", pod["status"]);
            Ok(pod)
        })
        .await
    }

    /// Waits until the node's pod is offered the template as it is now. Returns the pod and the message.
    pub async fn offered(&self, node: &str) -> (Value, String) {
        let revisions = format!("/apis/apps/v1/namespaces/{}/controllerrevisions", self.namespace);
        let hash = eventually("the template's revision", async || {
            let set = self.api.get(&self.path()).await;
            let all = items(self.api.get(&revisions).await).into_iter();
            let newest = all.max_by_key(|one| one["revision"].as_i64())?;
            let hash = text(&newest["metadata"]["labels"]["controller-revision-hash"]).to_owned();
            (set["status"]["observedGeneration"] == set["metadata"]["generation"]).then_some(hash)
        });
        let message = format!("controllerrevision: {}", hash.await);
        let pod = self.says(node, "PodNeedUpgrade", &message).await;
        assert_eq!(condition(&pod, "PodNeedUpgrade")["status"], "True");
        (pod, message)
    }

    /// The manager's record of the node, which is null if there is none.
    pub async fn record(&self, node: &str) -> Value {
        let node = self.api.get(&format!("/api/v1/nodes/{node}")).await;
        let key = format!("daemon.bothy.dev/{}.web", self.namespace);
        serde_json::from_str(text(&node["metadata"]["annotations"][key])).unwrap_or_default()
    }

    /// Waits for an Event that has all these parts.
    pub async fn warns(&self, reason: &str, parts: &[&str]) {
        let path =
            format!("/api/v1/namespaces/{}/events?fieldSelector=reason={reason}", self.namespace);
        eventually(&format!("{reason} with {parts:?}"), async || -> Result<()> {
            let events = items(self.api.get(&path).await);
            let said = Vec::from_iter(events.iter().map(|event| text(&event["message"])));
            ensure!(said.iter().any(|one| parts.iter().all(|part| one.contains(part))), "{said:?}");
            Ok(())
        })
        .await;
    }
}

pub fn items(mut list: Value) -> Vec<Value> {
    serde_json::from_value(list["items"].take()).unwrap()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn is_stopping(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_string()
}

/// Null if the pod has none.
pub fn condition<'a>(pod: &'a Value, kind: &str) -> &'a Value {
    let mut all = pod["status"]["conditions"].as_array().into_iter().flatten();
    all.find(|one| one["type"] == kind).unwrap_or(&Value::Null)
}
