//! OTA on a real node under yurt-manager, whose part the test plays: a ConfigMap, a condition, and
//! what its upgrade worker does.

use anyhow::ensure;
use bothy_api::{
    ota::{Action, State},
    static_set::{self, HASH},
};
use bothy_tests::{Api, Node, Site, StaticPod, User, eventually};
use serde_json::{Value, json};

use super::owner::{Owner, events, set_condition, static_set};

const WEB: StaticPod = StaticPod { name: "web", port: 8100 };
const MAP: &str = "/api/v1/namespaces/default/configmaps/yurt-static-set-web";

#[tokio::test]
async fn ota_works_under_yurt_manager_and_its_workers_manifest_is_adopted() {
    let Some(site) = Site::or_skip().await else { return };
    site.cluster().deploy("crds/yurtstaticsets.apps.openyurt.io.yaml").await;
    let api = site.cluster().admin();
    let node = site.node("edge").agent_flag("--static-pod-health-timeout=40s").start().await;
    let owner = Owner::of(&node);
    WEB.write(&node, &WEB.render(&WEB.template("v1"), "hash1"));
    let life = WEB.serving(&node, "v1").await;
    mirror(&owner, "hash1".into()).await;
    owner.gets(Action::Upgrade, "web-edge", 403, "PodNeedUpgrade").await;

    // With only deploy/rbac the node reads the set. The pod then gets no hash that could differ
    // from yurt-manager's.
    api.apply(&static_set::path("default", "web"), static_set("web", &WEB.template("v2"))).await;
    publish(&api, "v2", "hash2").await;
    offer(&api, &node).await;
    owner.finds("web", State::Pending).await;
    owner.measures("bothy_static_pod_pending 1\n").await;
    assert_eq!(WEB.serving(&node, "v1").await, life);
    owner.cut_off(&node).await;
    owner.gets(Action::Upgrade, "web-edge", 200, "Start updating pod default/web-edge").await;
    node.heal();
    WEB.serving(&node, "v2").await;
    owner.finds("web", State::Current).await;
    mirror(&owner, Value::Null).await;

    // With OpenYurt's roles it reads the ConfigMap, and again when it is asked.
    for grant in [
        "create clusterrole yurt-hub --verb=get --resource=configmaps",
        "create clusterrolebinding yurt-hub --clusterrole=yurt-hub --group=system:nodes",
    ] {
        site.cluster().kubectl().run(&grant.split(' ').collect::<Vec<_>>()).await;
    }
    let as_node = site.cluster().api(&User::node("edge"));
    eventually("the node's right", async || as_node.try_get(MAP).await).await;
    publish(&api, "v3", "hash3").await;
    offer(&api, &node).await;
    assert_eq!(owner.finds("web", State::Pending).await.pending, "hash3");
    publish(&api, "crash", "hash4").await;
    let good = WEB.manifest(&node);
    owner.bothy("apply web").await.fails(1, "code 3");
    assert_eq!((WEB.manifest(&node), WEB.version(&node).await.unwrap()), (good, "v2".into()));
    assert_eq!(owner.finds("web", State::Failed).await.pending, "hash4");
    // Kubelet may not be done with replacing the mirror pod.
    eventually("the failed release to be refused", async || {
        offer(&api, &node).await;
        let reply = owner.send("POST", &Action::Upgrade.path("default", "web-edge")).await.unwrap();
        assert_ne!(reply.status, 200);
        reply.status == 403 && reply.text().contains("hash4 has failed")
    })
    .await;
    events(&api, &["StaticPodUpgradeFailed"]).await;
    owner.measures("bothy_static_pod_failures_total 1\n").await;

    // A retry is of the release on offer, and never brings back one that failed before it.
    api.patch(MAP, json!({"metadata": {"annotations": {HASH: "unfit"}}, "data": {"web": "{"}}))
        .await;
    eventually("the retry to be refused", async || {
        offer(&api, &node).await;
        let reply = owner.send("POST", &Action::Retry.path("default", "web-edge")).await.unwrap();
        ensure!(reply.status == 403 && reply.text().contains("unfit has failed"), "{reply:?}");
        Ok(())
    })
    .await;

    // The worker writes in place, and polls /pods until the pod runs with the new hash.
    let written = publish(&api, "v5", "hash5").await;
    std::fs::write(WEB.file(&node), &written).unwrap();
    mirror(&owner, "hash5".into()).await;
    assert_eq!(owner.finds("web", State::Current).await.current, "hash5");
    WEB.serving(&node, "v5").await;
    assert_eq!(WEB.manifest(&node), written);
}

/// Writes the set's ConfigMap, and returns the manifest in it.
async fn publish(api: &Api, version: &str, hash: &str) -> String {
    let pod: Value = serde_json::from_str(&WEB.render(&WEB.template(version), hash)).unwrap();
    let manifest = serde_saphyr::to_string(&pod).unwrap();
    let metadata = json!({"name": "yurt-static-set-web", "annotations": {HASH: hash}});
    let data = json!({"web": manifest});
    api.apply(
        MAP,
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
    )
    .await;
    manifest
}

async fn offer(api: &Api, node: &Node<'_>) {
    let need = json!({"type": "PodNeedUpgrade", "status": "True"});
    eventually("a mirror pod", async || set_condition(api, &WEB.mirror(node), need.clone()).await)
        .await;
}

/// Waits until `/pods` has the pod running with this hash.
async fn mirror(owner: &Owner<'_>, hash: Value) {
    eventually(&format!("a running pod with the hash {hash}"), async || {
        let pod = owner.pod("web-edge").await?;
        let runs = pod["status"]["phase"] == "Running";
        ensure!(runs && pod["metadata"]["annotations"][HASH] == hash, "{pod}");
        Ok(())
    })
    .await;
}
