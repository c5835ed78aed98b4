//! `bothy taint`

use bothy_tests::eventually;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{
    super::support::{CONFIG_MAP, config_map},
    Operator, foretold,
};

#[tokio::test]
async fn taints_steer_placement_and_concurrent_edits_lose_none() {
    let user = Operator::of(&["a", "b"]).await;
    let fleet = &user.fleet;
    let taints =
        async |member| fleet.api.get(&fleet.member_path(member)).await["spec"]["taints"].take();
    user.run("cordon @-a --dry-run").await.success();
    user.run("taint clusters @-a k=v:NoSchedule --dry-run").await.success();
    user.run("taint clusters @-a west k=v:NoSchedule").await.fails(1, "there is no cluster west");
    user.assert_has_written_nothing().await;

    fleet.seen(&fleet.send("maps", CONFIG_MAP, &[], json!({})).await).await;
    fleet.apply(config_map("old", "")).await;
    fleet.delivered("old-configmap", &["a", "b"]).await;
    user.run("cordon @-a").await.success();
    assert!(user.run("cordon @-a").await.success().contains("already cordoned"));
    assert_eq!(
        taints("a").await,
        json!([{"key": "cluster.karmada.io/unschedulable", "effect": "NoSchedule"}])
    );
    assert_eq!(foretold(&user.explain("", &[config_map("new", "")]).await[0]).len(), 1);
    assert_eq!(foretold(&user.explain("cm/old", &[]).await[0]).len(), 2);
    user.run("uncordon @-a").await.success();
    assert_eq!(taints("a").await, Value::Null);

    // The manager adds one of its own meanwhile.
    let down = json!({"type": "Ready", "status": "False", "reason": "ClusterNotReady", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let status = format!("{}/status", fleet.member_path("b"));
    let adding = (0..5)
        .map(async |n| user.run(&format!("taint clusters @-b k{n}=v:NoExecute")).await.success());
    tokio::join!(
        join_all(adding),
        fleet.api.patch(&status, json!({"status": {"conditions": [down]}}))
    );
    eventually("six taints", async || taints("b").await.as_array().unwrap().len() == 6).await;
    user.run("taint clusters @-b k0=w:NoExecute").await.fails(1, "--overwrite");
    user.run("taint clusters @-b k0=w:NoExecute k1- k2:NoExecute- k3- k4- --overwrite")
        .await
        .success();
    let mut left = taints("b").await.as_array().unwrap().clone();
    left.sort_by_key(|taint| taint["key"].to_string());
    assert!(left.len() == 2 && left[0]["key"] == "cluster.karmada.io/not-ready", "{left:?}");
    assert!(left[1]["value"] == "w" && left[1]["timeAdded"].is_string(), "{left:?}");
}
