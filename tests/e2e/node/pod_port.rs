//! A real node that joins with a token, and its pod as a client of the TLS port.

use std::time::Duration;

use anyhow::ensure;
use bothy_tests::{ControllerManager, Manager, NODE_TOKENS, Site, WebPod, eventually};
use serde_json::json;

const READ: &str = "get configmap settings --output=jsonpath={.data.text}";
const READ_KUBELETS: &str = "get secret web --output=yaml";

async fn reads(pod: &WebPod<'_>, text: &str) {
    eventually("the pod to read its settings", async || {
        let printed = pod.kubectl(READ).await?;
        ensure!(printed == text, "{printed}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_pod_uses_its_token_on_the_tls_port_before_and_after_an_offline_reboot() {
    let Some(site) = Site::or_skip().await else { return };
    let (cluster, api) = (site.cluster(), site.cluster().admin());
    let signer = ControllerManager::builder(cluster).signing(Duration::from_hours(24));
    let _signer = signer.controller("bootstrapsigner").spawn();
    let (_manager, ..) = tokio::join!(
        Manager::start(cluster),
        cluster.deploy("rbac/bootstrap.yaml"),
        cluster.publish_cluster_info(),
    );
    let token = cluster.bootstrap_token(NODE_TOKENS).await;
    let node = site.node("edge").joining(&token).start().await;

    // No pod mounts it, so only the pod's own requests can bring it into the cache.
    let maps = "/api/v1/namespaces/default/configmaps";
    api.create(maps, json!({"metadata": {"name": "settings"}, "data": {"text": "first"}})).await;
    for line in [
        "create role reader --verb=get --resource=configmaps",
        "create rolebinding reader --role=reader --serviceaccount=default:default",
    ] {
        cluster.kubectl().run(&Vec::from_iter(line.split(' '))).await;
    }
    let pod = WebPod::create_with_kubectl(&node, "web", 8000).await;
    let life = pod.serving().await;
    reads(&pod, "first").await;
    let refused = async || pod.kubectl(READ_KUBELETS).await.unwrap().contains("(Forbidden)");
    eventually("the pod to be refused the Secret", refused).await;
    node.committed().await;

    node.cut();
    api.patch(&format!("{maps}/settings"), json!({"data": {"text": "second"}})).await;
    node.reboot().await;
    assert_ne!(pod.serving().await, life);
    // The new container's kubectl has lost its cache of discovery too.
    reads(&pod, "first").await;
    assert_eq!(pod.read("secret/text").await.unwrap(), "web secret");
    let printed = pod.kubectl(READ_KUBELETS).await.unwrap();
    assert!(printed.starts_with("Error from server"), "{printed}");

    node.heal();
    reads(&pod, "second").await;
    let mut asked = cluster.audit_with("settings");
    asked.retain(|event| event["objectRef"]["name"] == "settings" && event["verb"] == "get");
    assert!(!asked.is_empty());
    for user in asked.iter().map(|event| &event["user"]) {
        assert_eq!(user["extra"]["authentication.kubernetes.io/pod-name"][0], "web", "{user}");
    }
}
