//! OTA on a real node: the owner says when images are pulled and when the pod changes.

use anyhow::ensure;
use bothy_api::{ota::State, static_set};
use bothy_tests::{Node, Registry, Site, StaticPod, eventually};
use serde_json::json;

use super::owner::{Owner, condition, events, static_set};

const WEB: StaticPod = StaticPod { name: "web", port: 8100 };

#[tokio::test]
async fn an_upgrade_waits_for_its_owner_who_can_confirm_it_offline() {
    let Some(site) = Site::builder().with_manager().or_skip().await else { return };
    let (api, registry) = (site.cluster().admin(), Registry::start(&site));
    let node = site.node("edge").agent_flag("--static-pod-health-timeout=40s").start().await;
    let owner = Owner::of(&node);
    WEB.install(&node, "v1");
    let (life, first) = (WEB.serving(&node, "v1").await, WEB.manifest(&node));
    eventually("the mirror pod", async || api.try_get(&WEB.mirror(&node)).await).await;
    asks_for_nothing(&node).await;

    let mut template = WEB.template("v2");
    template["spec"]["containers"][0]["image"] = registry.push("web:2").into();
    let set = static_set::path("default", "web");
    api.apply(&set, static_set(WEB.name, &template)).await;
    let hash = owner.finds("web", State::Pending).await.pending;
    eventually("the release to be staged", async || {
        let reports = &api.get("/api/v1/nodes/edge").await["metadata"]["annotations"];
        reports["report.bothy.dev/default.web"].as_str().is_some_and(|it| it.contains("Staged"))
    })
    .await;
    owner.sees("web-edge", "PodNeedUpgrade", "True").await;
    let table = owner.bothy("list").await.success();
    let row: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row, ["default", "web-edge", "YurtStaticSet", "-", &hash, "Pending", "-"]);
    let planned = owner.bothy("apply web --dry-run").await.success();
    assert!(planned.contains(&format!("apply {hash} to default/web-edge")), "{planned}");
    owner.finds("web", State::Pending).await;
    assert_eq!(registry.requests("web"), 0, "the link was used before the owner asked");

    // A pull that takes very long shows its progress, and no trigger gets past it.
    registry.hold();
    owner.bothy("pull web --no-wait").await.success();
    eventually("the pull's progress", async || {
        owner.finds("web", State::Pulling).await.detail.contains(" KiB")
    })
    .await;
    owner.sees("web-edge", "PodImageReady", "False").await;
    owner.bothy("pull web --timeout 5s").await.fails(5, "the agent carries on");
    owner.bothy("apply web").await.fails(3, "still being pulled");
    owner.cut_off(&node).await;
    owner.bothy("apply web").await.fails(4, "nothing is confirmed");
    node.heal();
    registry.release();
    assert!(owner.bothy("pull web").await.success().contains(&format!("has the images of {hash}")));
    owner.sees("web-edge", "PodImageReady", "True").await;
    assert_eq!((WEB.serving(&node, "v1").await, WEB.manifest(&node)), (life, first.clone()));

    node.committed().await;
    node.cut();
    node.reboot().await;
    WEB.serving(&node, "v1").await;
    owner.finds("web", State::Pulled).await;
    let applied = owner.bothy("apply default/web-edge").await;
    assert!(applied.stderr.contains("Upgrading"), "{applied:?}");
    assert_eq!(applied.success(), format!("default/web-edge runs {hash}\n"));
    WEB.serving(&node, "v2").await;

    let taken_back = owner.bothy("rollback web").await.success();
    assert_eq!(taken_back, "default/web-edge runs its first release\n");
    WEB.serving(&node, "v1").await;
    assert_eq!(WEB.manifest(&node), first);
    owner.bothy("rollback web").await.fails(3, "no earlier release");
    owner.bothy("apply web").await.fails(3, "--retry");
    owner.bothy("apply web --retry --no-wait").await.success();
    node.heal();
    WEB.serving(&node, "v2").await;
    assert_eq!(owner.finds("web", State::Current).await.current, hash);
    eventually("the manager to count the node", async || {
        let (set, pod) = (api.get(&set).await, api.try_get(&WEB.mirror(&node)).await?);
        ensure!(set["status"]["upgradedNumber"] == 1, "{}", set["status"]);
        ensure!(condition(&pod, "PodNeedUpgrade")["status"] != json!("True"), "{pod}");
        Ok(())
    })
    .await;
    events(&api, &["StaticPodChanged", "StaticPodRolledBack"]).await;
    owner.bothy("apply web").await.fails(3, "no upgrade pending");

    // A confirmation that cannot be carried out lapses.
    std::fs::copy(WEB.file(&node), node.manifest_dir().join("web.yaml.bak")).unwrap();
    api.apply(&set, static_set(WEB.name, &WEB.template("v3"))).await;
    owner.finds("web", State::Pending).await;
    owner.bothy("apply web").await.fails(1, "kubelet also reads default/web");
    owner.finds("web", State::Pulled).await;
}

/// A static pod that belongs to no set costs no request and no file.
async fn asks_for_nothing(node: &Node<'_>) {
    assert_eq!(Owner::of(node).bothy("list -o json").await.success(), "[]\n");
    let mut asked = node.cluster().audit_with("system:node:edge");
    asked.retain(|request| request["user"]["username"] == "system:node:edge");
    assert!(!asked.is_empty());
    asked.retain(|request| request["requestURI"].as_str().unwrap().contains("static"));
    assert!(asked.is_empty(), "{asked:?}");
    assert!(!node.path("/var/lib/bothy/static-pods").exists());
}
