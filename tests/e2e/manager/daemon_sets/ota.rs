//! OTA, for nodes that ask as YurtHub does, and as the agent does.

use anyhow::{Result, ensure};
use bothy_tests::eventually;
use serde_json::{Value, json};

use super::{
    Fleet, fleet,
    set::{STRATEGY, TIMEOUT, condition, items, text},
    shared,
};

impl Fleet {
    async fn write(&self, pod: &Value, condition: Value) {
        self.as_node(pod, "PATCH", "/status", json!({"status": {"conditions": [condition]}})).await;
    }

    async fn ask(&self, pod: &Value, reason: &str, message: &str) {
        let request = json!({"type": "bothy.dev/Request", "status": "True", "reason": reason, "message": message});
        self.write(pod, request).await;
    }

    async fn admits_pods(&self, expected: bool) {
        let spec = json!({"containers": [{"name": "a", "image": "a"}]});
        let pod = json!({"metadata": {"name": "trial"}, "spec": spec});
        let path = format!("{}?dryRun=All", self.pods_path());
        let status = async || self.api.request("POST", &path).json(&pod).send().await.status;
        eventually("the quota to tell", async || (status().await == 201) == expected).await;
    }

    /// Waits until the first node's record has this phase, with `cause` in its reason.
    async fn ends(&self, phase: &str, cause: &str) {
        eventually(&format!("{phase} for {cause:?}"), async || -> Result<()> {
            let record = self.record(&self.nodes[0]).await;
            ensure!(
                record["phase"] == phase && text(&record["reason"]).contains(cause),
                "{record}"
            );
            Ok(())
        })
        .await;
    }
}

#[tokio::test]
async fn a_node_with_yurthub_pulls_first_upgrades_when_it_says_and_is_rolled_back() {
    let fleet = fleet(2, json!({STRATEGY: "OTA"})).await;
    let node = &fleet.nodes[0];
    let pull = async || {
        let (pod, message) = fleet.offered(node).await;
        let asked =
            json!({"type": "PodImageReady", "status": "False", "reason": null, "message": message});
        fleet.write(&pod, asked).await;
        (pod, message)
    };
    let scenario = async {
        fleet.says(node, "PodNeedUpgrade", "False").await;
        fleet.release("absent").await;
        pull().await;
        fleet.says(node, "PodImageReady", "ErrImagePull: not found").await;

        fleet.release("slow").await;
        let (pod, message) = pull().await;
        fleet.says(node, "PodImageReady", "WaitPullImage").await;
        let hash = message.trim_start_matches("controllerrevision: ");
        let name = format!("image-pre-pull-{}-{hash}", text(&pod["metadata"]["name"]));
        let jobs = fleet.jobs().await;
        assert_eq!(Vec::from_iter(jobs.iter().map(|job| text(&job["metadata"]["name"]))), [name]);
        fleet.slow_pulls_end.set(true);
        let pulled = fleet.says(node, "PodImageReady", "PullImageSuccess").await;
        let ready = condition(&pulled, "PodImageReady");
        assert_eq!([text(&ready["status"]), text(&ready["message"])], ["True", &message]);
        let is_tidy = async || items(fleet.api.get(&fleet.pods_path()).await).len() == 2;
        eventually("the Job's pod to go", is_tidy).await;
        assert_eq!(fleet.most_down.get(), Some(0));

        fleet.as_node(&pod, "DELETE", "", json!({})).await;
        fleet.runs("slow v1").await;
        fleet.says(node, "PodNeedUpgrade", "False").await;
        eventually("the gate", async || fleet.record(node).await["current"] == hash).await;

        fleet.release("crash").await;
        fleet.as_node(&fleet.offered(node).await.0, "DELETE", "", json!({})).await;
        fleet.warns("UpgradeFailed", &[node, "exited with code 3"]).await;
        fleet.runs("slow v1").await;
        // Kubernetes' controller takes the pod for its own, and is content.
        let kept = fleet.offered(node).await.0["metadata"]["uid"].take();
        eventually("the DaemonSet to be whole", async || {
            let status = fleet.api.get(&fleet.path()).await["status"].take();
            status["numberReady"] == 2 && status["updatedNumberScheduled"].is_null()
        })
        .await;

        fleet.annotate(STRATEGY, None).await;
        for node in &fleet.nodes {
            fleet.says(node, "PodNeedUpgrade", "null").await;
            eventually("the record to go", async || fleet.record(node).await.is_null()).await;
        }
        assert!(fleet.pods().await.iter().any(|pod| pod["metadata"]["uid"] == kept));
    };
    fleet.run(scenario).await;
}

#[tokio::test]
async fn a_request_that_cannot_be_met_leaves_a_pod_serving_and_says_why() {
    let fleet = fleet(1, json!({STRATEGY: "OTA", TIMEOUT: "1s"})).await;
    let node = &fleet.nodes[0];
    let confirm = async |image| {
        fleet.release(image).await;
        let (pod, message) = fleet.offered(node).await;
        fleet.ask(&pod, "Upgrade", &message).await;
    };
    let scenario = async {
        confirm("absent").await;
        fleet.ends("Failed", "not found").await;
        assert_eq!(fleet.most_down.get(), Some(0));

        let quotas = format!("/api/v1/namespaces/{}/resourcequotas", fleet.namespace);
        let full = json!({"hard": {"pods": "1"}, "used": {"pods": "1"}});
        fleet
            .api
            .create(&quotas, json!({"metadata": {"name": "q"}, "spec": {"hard": full["hard"]}}))
            .await;
        fleet.api.patch(&format!("{quotas}/q/status"), json!({"status": full})).await;
        fleet.admits_pods(false).await;
        confirm("unpullable").await;
        fleet.ends("Failed", "exceeded quota").await;
        fleet.api.delete(&format!("{quotas}/q")).await;
        fleet.admits_pods(true).await;

        confirm("unready").await;
        eventually("the new pod to be tried", async || fleet.most_down.get() == Some(1)).await;
        fleet.ends("Failed", "after 1s").await;
        fleet.runs("v1").await;
        fleet.says(node, "Ready", "True").await;

        fleet.annotate(TIMEOUT, None).await;
        confirm("v2").await;
        fleet.ends("Idle", "").await;
        fleet.runs("v2").await;
        let taint = async |taints: Value| {
            fleet
                .api
                .patch(&format!("/api/v1/nodes/{node}"), json!({"spec": {"taints": taints}}))
                .await;
        };
        taint(json!([{"key": "gpu", "effect": "NoSchedule"}])).await;
        fleet.ask(&fleet.pods().await[0], "Rollback", "").await;
        fleet.ends("Failed", "taint gpu").await;
        fleet.runs("v2").await;
        taint(json!([])).await;
        fleet.ask(&fleet.pods().await[0], "Rollback", "").await;
        fleet.ends("RolledBack", "").await;
        fleet.runs("v1").await;

        confirm("v2").await;
        fleet.ends("Idle", "").await;
        let previous = fleet.record(node).await["previous"].take();
        let revisions = format!("/apis/apps/v1/namespaces/{}/controllerrevisions", fleet.namespace);
        fleet.api.delete(&format!("{revisions}/web-{}", text(&previous))).await;
        let pod = fleet.pods().await.remove(0);
        fleet.ask(&pod, "Rollback", "").await;
        fleet.ends("Failed", "no longer has that revision").await;
        let now = fleet.says(node, "Ready", "True").await;
        assert_eq!(now["metadata"]["uid"], pod["metadata"]["uid"]);

        fleet.api.delete(&fleet.path()).await;
        eventually("the record to go", async || fleet.record(node).await.is_null()).await;
    };
    fleet.run(scenario).await;
}

#[tokio::test]
async fn a_node_gets_no_job_of_an_older_revision_and_a_stranger_holds_nothing_up() {
    let cluster = &shared().await.0;
    let fleet = fleet(1, json!({STRATEGY: "OTA"})).await;
    let node = &fleet.nodes[0];
    let scenario = async {
        // A pod of another namespace that claims to be the set's, and outlasts the garbage collector.
        let mut stranger = fleet.pods().await.remove(0);
        let kept = ["labels", "ownerReferences"].map(|key| (key, stranger["metadata"][key].take()));
        let mut metadata = Value::from_iter(kept);
        (metadata["name"], metadata["finalizers"]) = (json!("a"), json!(["example.com/stay"]));
        let path = format!("/api/v1/namespaces/{}/pods", cluster.namespace().await);
        let spec = json!({"nodeName": node, "containers": [{"name": "a", "image": "a"}]});
        let old = text(&metadata["labels"]["controller-revision-hash"]).to_owned();
        fleet.api.create(&path, json!({"metadata": metadata, "spec": spec})).await;

        fleet.release("crash").await;
        let (pod, message) = fleet.offered(node).await;
        let about = |kind, status| json!({"type": kind, "status": status, "message": format!("controllerrevision: {old}")});
        let forged = [about("PodNeedUpgrade", "True"), about("PodImageReady", "False")];
        fleet.as_node(&pod, "PATCH", "/status", json!({"status": {"conditions": forged}})).await;
        fleet.says(node, "PodNeedUpgrade", &message).await;

        fleet.ask(&pod, "Upgrade", &message).await;
        fleet.ends("Failed", "exited with code 3").await;
        fleet.runs("v1").await;
        let jobs = cluster.audit_with(&format!("namespaces/{}/jobs", fleet.namespace));
        assert!(!jobs.is_empty() && !json!(jobs).to_string().contains(&old), "{jobs:?}");
    };
    fleet.run(scenario).await;
}
