//! YurtStaticSets, with Nodes that have no kubelet: the tests write the mirror pods and the reports.

mod openyurt;
mod rollout;
mod set;

use anyhow::{Result, ensure};
use bothy_tests::eventually;
use serde_json::{Value, json};

use super::pools::{each, has};
pub use set::Set;

const HASH: &str = "openyurt.io/static-pod-hash";
const PODS: &str = "/api/v1/namespaces/default/pods";
const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";
const REVISIONS: &str = "/apis/apps/v1/namespaces/default/controllerrevisions";

/// With text that YAML, or Go's JSON, could take for something else.
fn template(version: &str) -> Value {
    let args =
        ["yes", "0644", "1e3", "1_000", "~", "", "12:30", "2026-01-02", "a && b > c", "a\n b: #\n"];
    let container = json!({"name": "web", "image": format!("web:{version}"), "args": args});
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}})
}

fn config_map(set: &Set) -> String {
    format!("{CONFIG_MAPS}/yurt-static-set-{}", set.name)
}

/// A node that has a set's pod.
struct Member<'a> {
    set: &'a Set,
    name: String,
}

impl<'a> Member<'a> {
    async fn join(set: &'a Set, letter: &str, template: &Value, hash: &str) -> Self {
        let this = Self { set, name: format!("{}-{letter}", set.name) };
        set.api.create("/api/v1/nodes", json!({"metadata": {"name": this.name}})).await;
        this.is_ready("True").await;
        this.runs(template, hash).await;
        this
    }

    fn node(&self) -> String {
        format!("/api/v1/nodes/{}", self.name)
    }

    fn pod(&self) -> String {
        format!("{PODS}/{}-{}", self.set.name, self.name)
    }

    fn key(&self, kind: &str) -> String {
        format!("{kind}.bothy.dev/default.{}", self.set.name)
    }

    async fn is_ready(&self, status: &str) {
        let status = json!({"conditions": [{"type": "Ready", "status": status}]});
        self.set.api.patch(&(self.node() + "/status"), json!({"status": status})).await;
    }

    /// Replaces its mirror pod with a Ready one.
    async fn runs(&self, template: &Value, hash: &str) {
        let (api, mut pod) = (&self.set.api, template.clone());
        api.request("DELETE", &(self.pod() + "?gracePeriodSeconds=0")).send().await;
        pod["metadata"]["name"] = format!("{}-{}", self.set.name, self.name).into();
        pod["metadata"]["annotations"] = json!({"kubernetes.io/config.mirror": "1"});
        if !hash.is_empty() {
            pod["metadata"]["annotations"][HASH] = hash.into();
        }
        pod["spec"]["nodeName"] = json!(self.name);
        pod["spec"]["tolerations"] = json!([{"operator": "Exists", "effect": "NoExecute"}]);
        api.create(PODS, pod).await;
        let status =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        api.patch(&(self.pod() + "/status"), json!({"status": status})).await;
    }

    async fn annotate(&self, key: &str, value: Value) {
        self.set.api.patch(&self.node(), json!({"metadata": {"annotations": {key: value}}})).await;
    }

    async fn reports(&self, report: Value) {
        self.annotate(&self.key("report"), report.to_string().into()).await;
    }

    /// Null if there is none.
    async fn order(&self) -> Value {
        let node = self.set.api.get(&self.node()).await;
        let text = node["metadata"]["annotations"][self.key("order")].as_str();
        serde_json::from_str(text.unwrap_or("null")).unwrap()
    }

    /// Waits for an order that has what `part` has.
    async fn is_told(&self, part: Value) {
        eventually(&format!("{} to be told {part}", self.name), async || -> Result<()> {
            let order = self.order().await;
            ensure!(has(&order, &part), "{order}");
            Ok(())
        })
        .await;
    }

    /// Waits for its turn, and does as an agent and a kubelet would.
    async fn upgrades(&self, template: &Value, hash: &str) {
        self.is_told(json!({"action": "Apply", "hash": hash})).await;
        self.reports(json!({"phase": "Upgrading", "attempted": hash})).await;
        self.runs(template, hash).await;
        self.reports(json!({"hash": hash})).await;
    }

    /// Waits until `PodNeedUpgrade` has this status, beside kubelet's condition.
    async fn needs_upgrade(&self, status: &str) {
        eventually(
            &format!("PodNeedUpgrade on {} to be {status}", self.name),
            async || -> Result<()> {
                let all = self.set.api.try_get(&self.pod()).await?["status"]["conditions"].take();
                let is = |kind, status| {
                    each(&all).any(|one| one["type"] == kind && one["status"] == status)
                };
                ensure!(is("PodNeedUpgrade", status) && is("Ready", "True"), "{all}");
                Ok(())
            },
        )
        .await;
    }
}

/// Waits until the set's revisions have these hashes, oldest first, and returns them.
async fn has_history(set: &Set, hashes: &[&str]) -> Vec<Value> {
    let path = format!("{REVISIONS}?labelSelector=bothy.dev/static-set%3D{}", set.name);
    eventually(&format!("the history {hashes:?}"), async || -> Result<Vec<Value>> {
        let mut all = Vec::from_iter(each(&set.api.try_get(&path).await?["items"]).cloned());
        all.sort_by_key(|revision| revision["revision"].as_i64());
        let found = Vec::from_iter(all.iter().map(|one| &one["metadata"]["annotations"][HASH]));
        ensure!(json!(found) == json!(hashes), "{found:?}");
        Ok(all)
    })
    .await
}
