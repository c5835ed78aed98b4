//! Nodes that join, drift, move and leave.

use bothy_tests::{User, eventually};
use serde_json::{Value, json};

use super::{APPLIED, BUCKETS, DESIRED, NODES, Operator, POOL, node};
use crate::manager::managed;

const HOST_NETWORK: &str = "nodepool.openyurt.io/hostnetwork";

fn taint(key: &str, value: Option<&str>) -> Value {
    json!({"key": key, "value": value, "effect": "NoSchedule"})
}

fn showing(labels: Value, annotations: Value, taints: &[Value]) -> Value {
    json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": {"taints": taints}})
}

#[tokio::test]
async fn a_node_gets_its_pools_attributes_and_leaves_as_it_came_so_that_the_pool_can_go() {
    let (cluster, _) = managed().await;
    let operator = Operator::of(cluster, "v1beta2").await;
    let (labels, notes) = (json!({"site": "quay", "tier": "a"}), json!({"owner": "quay"}));
    let quay =
        json!({"labels": labels, "annotations": notes, "taints": [taint("site", Some("quay"))]});
    operator.create("quay", quay).await;
    operator.create("mill", json!({"hostNetwork": true, "labels": {"site": "mill"}})).await;
    let path = node("busy");
    operator.join("busy", json!({"tier": "own"})).await;
    let own = taint("own", None);
    let before = operator.api.patch(&path, json!({"spec": {"taints": [own]}})).await;

    operator.label("busy", json!({POOL: "quay"})).await;
    let in_quay = showing(labels, notes, &[own.clone(), taint("site", Some("quay"))]);
    operator.sees(&path, in_quay.clone()).await;
    let counts = |ready, unready| json!({"status": {"nodes": ["busy"], "readyNodeNum": ready, "unreadyNodeNum": unready}});
    operator.sees(&operator.pool("quay"), counts(0, 1)).await;
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    operator.api.patch(&format!("{path}/status"), ready).await;
    operator.sees(&operator.pool("quay"), counts(1, 0)).await;

    let drift = showing(json!({"site": "x"}), json!({"owner": null}), std::slice::from_ref(&own));
    operator.api.patch(&path, drift).await;
    operator.sees(&path, in_quay).await;
    operator.api.patch(&operator.pool("quay"), json!({"spec": {"annotations": null}})).await;
    operator.sees(&path, json!({"metadata": {"annotations": {"owner": null}}})).await;

    operator.label("busy", json!({POOL: "mill"})).await;
    let labels = json!({"site": "mill", "tier": "own", HOST_NETWORK: "true"});
    operator.sees(&path, showing(labels, json!({}), &[own])).await;
    operator.sees_members("quay", &[]).await;
    operator.sees_members("mill", &["busy"]).await;
    operator.deletes("quay").await;
    operator.misses(&operator.pool("quay")).await;

    // The refusal's own advice empties the pool.
    let refusal = operator.cannot_delete("mill").await;
    assert!(refusal.contains("still has nodes, such as busy"), "{refusal}");
    let (_, advice) = refusal.split_once("kubectl ").unwrap();
    cluster.kubectl().run(&Vec::from_iter(advice.split(' '))).await;
    let after = operator.sees(&path, json!({"metadata": {"annotations": null}})).await;
    assert_eq!(after["metadata"]["labels"], before["metadata"]["labels"]);
    assert_eq!(after["spec"], before["spec"]);
    operator.deletes("mill").await;
    operator.misses(&operator.pool("mill")).await;
}

#[tokio::test]
async fn a_node_that_cannot_take_its_pools_attributes_loses_the_old_and_a_fight_is_slowed() {
    let (cluster, _) = managed().await;
    let operator = Operator::of(cluster, "v1beta2").await;
    let (path, text) = (node("laden"), |kib: usize| "x".repeat(kib << 10));
    let old = json!({"labels": {"site": "dock"}, "taints": [taint("dock", None)]});
    operator.create("dock", old).await;
    let notes = json!({"fits": text(50), "huge": text(130)});
    operator.create("barn", json!({"labels": {"site": "barn"}, "annotations": notes})).await;
    operator.hears("barn", "InvalidFields", "\"huge\" takes the annotations over 120 KiB").await;
    operator.join("laden", json!({POOL: "dock"})).await;
    let own = showing(json!({}), json!({"own": text(200)}), &[taint("dock", None)]);
    let in_site = |site: Value| json!({"metadata": {"labels": {"site": site}}});
    operator.sees(&path, in_site(json!("dock"))).await;
    operator.api.patch(&path, own).await;

    operator.label("laden", json!({POOL: "barn"})).await;
    operator.sees(&path, showing(json!({"site": null}), json!({APPLIED: null}), &[])).await;
    operator.hears("laden", "NodePoolNotApplied", "Too long").await;
    operator.api.patch(&path, json!({"metadata": {"annotations": {"own": null}}})).await;
    operator.sees(&path, in_site(json!("barn"))).await;

    // However slow the machine, a pause comes to outlast a round.
    let events =
        "/api/v1/events?fieldSelector=involvedObject.name%3Dladen,reason%3DNodePoolContested";
    eventually("the fight to be told", async || {
        operator.label("laden", json!({"site": "mine"})).await;
        operator.api.get(events).await["items"][0].is_object()
    })
    .await;
    operator.hears("laden", "NodePoolContested", "the label site").await;
    operator.sees(&path, in_site(json!("barn"))).await;
    operator.api.delete(&path).await;
}

#[tokio::test]
async fn either_label_moves_a_node_and_the_other_follows() {
    let (cluster, _) = managed().await;
    let operator = Operator::of(cluster, "v1alpha1").await;
    operator.join("rover", json!({DESIRED: "east"})).await;
    operator.hears("rover", "NodePoolNotFound", "labelled for east").await;
    for pool in ["east", "west"] {
        operator.create(pool, json!({"labels": {"side": pool}})).await;
    }
    for (edit, now) in [
        (json!({}), Some("east")),
        (json!({DESIRED: "west"}), Some("west")),
        (json!({POOL: "east"}), Some("east")),
        (json!({DESIRED: null}), None),
        (json!({POOL: "east", DESIRED: "west"}), Some("west")),
        (json!({POOL: null}), None),
    ] {
        operator.label("rover", edit).await;
        let labels = json!({POOL: now, DESIRED: now, "side": now});
        operator.sees(&node("rover"), json!({"metadata": {"labels": labels}})).await;
        for pool in ["east", "west"] {
            let (sizes, names): (&[_], &[_]) =
                if now == Some(pool) { (&[1], &["rover"]) } else { (&[], &[]) };
            operator.sees_members(pool, names).await;
            operator.sees_buckets(pool, sizes, names).await;
        }
    }
}

#[tokio::test]
async fn yurt_managers_work_is_adopted_and_a_node_cannot_forge_it() {
    let (cluster, _) = managed().await;
    let operator = Operator::of(cluster, "v1beta2").await;
    let pool = operator.create("heath", json!({"labels": {"kept": "yes"}})).await;
    operator.sees(&operator.pool("heath"), json!({"status": {"readyNodeNum": 0}})).await;
    let record = json!({"labels": {"kept": "yes", "dropped": "yes"}}).to_string();
    let labels = json!({POOL: "heath", "kept": "yes", "dropped": "yes"});
    let metadata = json!({"name": "veteran", "labels": labels, "annotations": {APPLIED: record}});
    operator.api.create(NODES, json!({"metadata": metadata})).await;
    let path = node("veteran");
    operator.sees(&path, json!({"metadata": {"labels": {"kept": "yes", "dropped": null}}})).await;

    let buckets = operator.sees_buckets("heath", &[1], &["veteran"]).await;
    let metadata = &buckets[0]["metadata"];
    assert_eq!(metadata["ownerReferences"][0]["uid"], pool["metadata"]["uid"]);
    let bucket = format!("{BUCKETS}/{}", metadata["name"].as_str().unwrap());
    operator.api.patch(&bucket, json!({"metadata": {"labels": null}, "nodes": [{}]})).await;
    operator.sees_buckets("heath", &[1], &["veteran"]).await;

    let itself = cluster.api(&User::node("veteran"));
    let forged = json!({"metadata": {"annotations": {APPLIED: "{}"}}});
    for part in ["", "/status"] {
        let url = format!("{path}{part}");
        eventually("the forgery to be refused", async || {
            let request = itself.request("PATCH", &format!("{url}?dryRun=All")).json(&forged);
            let reply = request.header("content-type", "application/merge-patch+json").send().await;
            reply.text().contains("may not change the record")
        })
        .await;
        itself.patch(&url, json!({"metadata": {"annotations": {"other": part}}})).await;
    }

    operator.api.delete(&path).await;
    operator.sees_members("heath", &[]).await;
    operator.sees_buckets("heath", &[], &[]).await;
}
