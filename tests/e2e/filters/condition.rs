//! The Node's `Autonomy` condition: whether its cache could carry a reboot.

use anyhow::ensure;
use bothy_tests::{Volume, eventually, needs_root};
use serde_json::{Value, json};

use super::support::Edge;
use crate::hub::support::{Events, PREFER_PROTOBUF, list, noise, with};

const AUTONOMY: &str = "node.beta.openyurt.io/autonomy";

/// Waits until the Node has one such condition, and it is as wanted.
async fn condition(edge: &Edge<'_>, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("the condition to be {what}"), async || {
        let node = edge.upstream.get(&edge.node()).await;
        let conditions = node["status"]["conditions"].as_array().into_iter().flatten();
        let ours = Vec::from_iter(conditions.filter(|it| it["type"] == "Autonomy"));
        ensure!(ours.len() == 1 && wanted(ours[0]), "{}", node["status"]);
        assert!(ours[0]["message"].as_str().unwrap().starts_with("bothy-agent: "), "{}", ours[0]);
        Ok(ours[0].clone())
    })
    .await
}

async fn becomes(edge: &Edge<'_>, status: &str) {
    condition(edge, status, |it| it["status"] == status).await;
}

async fn annotate(edge: &Edge<'_>, annotations: Value) {
    edge.upstream.patch(&edge.node(), json!({"metadata": {"annotations": annotations}})).await;
}

/// kubelet's queries of its Node, of Services and of its pods.
fn queries(edge: &Edge<'_>) -> [String; 3] {
    let node = format!("/api/v1/nodes?fieldSelector=metadata.name%3D{}", edge.name);
    [node, "/api/v1/services?fieldSelector=spec.clusterIP!%3DNone".into(), edge.node_pods()]
}

async fn watch_as_kubelet(edge: &Edge<'_>, path: &str) -> Events {
    Events::after_list(&edge.client("kubelet"), path, PREFER_PROTOBUF).await
}

#[tokio::test]
async fn an_annotated_node_is_autonomous_once_what_kubelet_needs_is_on_disk() {
    let edge = Edge::start(|agent| agent).await;
    let ready = json!({"type": "Ready", "status": "True"});
    let request = edge.upstream.request("PATCH", &format!("{}/status", edge.node()));
    let request = request.json(&json!({"status": {"conditions": [ready]}}));
    request
        .header("content-type", "application/strategic-merge-patch+json")
        .send()
        .await
        .success()
        .unwrap();
    annotate(&edge, json!({AUTONOMY: "true"})).await;
    let [node, services, pods] = queries(&edge);
    let _watches = (watch_as_kubelet(&edge, &node).await, watch_as_kubelet(&edge, &services).await);
    let first = condition(&edge, "there", |_| true).await;
    assert_ne!(first["status"], "True", "kubelet's pods are not cached");
    let _pods = watch_as_kubelet(&edge, &pods).await;
    becomes(&edge, "True").await;

    edge.agent.committed().await;
    edge.agent.kill();
    edge.link.refuse();
    edge.agent.restart().await;
    let mut watches = Vec::new();
    for path in queries(&edge) {
        list(&edge.client("kubelet"), &with(&path, "resourceVersion=0"), PREFER_PROTOBUF).await;
        watches.push(watch_as_kubelet(&edge, &path).await);
    }
    edge.go_online().await;

    annotate(&edge, json!({AUTONOMY: null})).await;
    becomes(&edge, "False").await;
    let conditions = edge.upstream.get(&edge.node()).await["status"]["conditions"].take();
    let kept = |it: &Value| it["type"] == "Ready" && it["status"] == "True";
    assert!(conditions.as_array().unwrap().iter().any(kept), "{conditions}");
}

#[tokio::test]
async fn a_node_is_not_autonomous_while_its_disk_takes_nothing() {
    if needs_root("to mount a small disk") {
        return;
    }
    let volume = Volume::new();
    let edge = Edge::start(|agent| agent.root_dir(&volume.path.join("state"))).await;
    annotate(&edge, json!({AUTONOMY: "true"})).await;
    let mut watches = Vec::new();
    for path in queries(&edge) {
        watches.push(watch_as_kubelet(&edge, &path).await);
    }
    becomes(&edge, "True").await;

    volume.fill();
    annotate(&edge, json!({"ballast": noise(0, 200 << 10)})).await;
    condition(&edge, "other than True", |it| it["status"] != "True").await;
    volume.free();
    becomes(&edge, "True").await;
}
