//! A real node that joins with a token, and its pod as a client of the TLS port.

use std::time::Duration;

use anyhow::{Result, ensure};
use bothy_tests::{
    ControllerManager, Manager, NODE_TOKENS, Site, WebPod, eventually, in_some_round,
};
use serde_json::json;

const READ: &str = "get configmap settings --output=jsonpath={.data.text}";
/// As a client that dials `kubernetes.default.svc` would, had the site a DNS.
const AT_CLUSTER_IP: &str = "KUBERNETES_SERVICE_HOST=10.96.0.1 KUBERNETES_SERVICE_PORT=443";

/// kubectl in the pod is set up as any client in a cluster is: by its environment and its ServiceAccount.
async fn kubectl(pod: &WebPod<'_>, environment: &str, words: &str) -> Result<String> {
    pod.run(&format!("{environment} HOME=/tmp /kubectl --namespace default {words}")).await
}

/// The control plane has no route to pods, so only the hub can answer.
async fn reads(pod: &WebPod<'_>, text: &str) {
    for environment in ["", AT_CLUSTER_IP] {
        eventually(&format!("the pod to read its settings with {environment:?}"), async || {
            let printed = kubectl(pod, environment, READ).await?;
            ensure!(printed == text, "{printed}");
            Ok(())
        })
        .await;
    }
}

async fn is_pointed_at_the_hub(pod: &WebPod<'_>) -> Result<()> {
    pod.serving().await;
    let address = pod.run("echo $KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT").await?;
    ensure!(address == "169.254.2.1:10268\n", "{address}");
    Ok(())
}

#[tokio::test]
async fn a_pod_uses_its_token_on_the_tls_port_before_and_after_an_offline_reboot() {
    // It gives the Service `kubernetes` its EndpointSlice.
    let site = Site::builder().api_server_flag("--endpoint-reconciler-type=lease");
    let Some(site) = site.or_skip().await else { return };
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
    let port = cluster.anonymous().at("https://169.254.2.1:10268");
    let serves = async || node.inside(port.request("GET", "/version").try_send()).await;
    eventually("the TLS port", serves).await;
    // A pod keeps what kubelet knew when it started, and nothing shows when kubelet has heard of the port.
    let pod = in_some_round("a pod with the hub's address", async |round| {
        let pod =
            WebPod::create_with_kubectl(&node, &format!("web-{round}"), 8000 + round as u16).await;
        is_pointed_at_the_hub(&pod).await.map(|()| pod)
    })
    .await;
    let read_kubelets = format!("get secret {} --output=yaml", pod.name());
    let life = pod.serving().await;
    reads(&pod, "first").await;
    let refused = async || kubectl(&pod, "", &read_kubelets).await.unwrap().contains("(Forbidden)");
    eventually("the pod to be refused the Secret", refused).await;
    node.committed().await;

    node.cut();
    api.patch(&format!("{maps}/settings"), json!({"data": {"text": "second"}})).await;
    in_some_round("the hub's address after a reboot", async |_| {
        node.reboot().await;
        is_pointed_at_the_hub(&pod).await
    })
    .await;
    assert_ne!(pod.serving().await, life);
    // The new container's kubectl has lost its cache of discovery too.
    reads(&pod, "first").await;
    assert_eq!(pod.read("secret/text").await.unwrap(), format!("{} secret", pod.name()));
    let printed = kubectl(&pod, "", &read_kubelets).await.unwrap();
    assert!(printed.starts_with("Error from server"), "{printed}");

    node.heal();
    reads(&pod, "second").await;
    let mut asked = cluster.audit_with("settings");
    asked.retain(|event| event["objectRef"]["name"] == "settings" && event["verb"] == "get");
    assert!(!asked.is_empty());
    for user in asked.iter().map(|event| &event["user"]) {
        assert_eq!(user["extra"]["authentication.kubernetes.io/pod-name"][0], pod.name(), "{user}");
    }
}
