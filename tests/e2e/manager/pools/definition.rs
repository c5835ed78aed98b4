//! What the NodePool CRD keeps, fills in and refuses.

use bothy_tests::eventually;
use serde_json::{Value, json};

use super::{DESIRED, Operator, POOL, has};
use crate::manager::managed;

const VERSIONS: [&str; 3] = ["v1alpha1", "v1beta1", "v1beta2"];
const TIME: &str = "2026-01-01T00:00:00Z";

#[tokio::test]
async fn every_field_passes_through_every_version_and_those_not_acted_on_are_reported() {
    let (cluster, _) = managed().await;
    let requirement = json!({"key": "a", "operator": "In", "values": ["b"]});
    let spec = json!({
        "type": "Edge", "hostNetwork": true, "labels": {"a": "b"}, "annotations": {"A.b/c": "d e"},
        "taints": [{"key": "k", "value": "v", "effect": "NoExecute", "timeAdded": TIME}],
        "selector": {"matchLabels": {"a": "b"}, "matchExpressions": [requirement]},
        "interConnectivity": true, "enableLeaderElection": true, "leaderElectionStrategy": "mark",
        "leaderNodeLabelSelector": {"a": "b"}, "leaderReplicas": 2,
        "poolScopeMetadata": [{"group": "", "version": "v1", "resource": "pods"}],
    });
    let theirs = json!({
        "type": "Theirs", "status": "True", "reason": "A", "message": "b",
        "lastTransitionTime": TIME,
    });
    let mut status = json!({"leaderLastElectedTime": TIME, "conditions": [theirs]});
    let first = Operator::of(cluster, VERSIONS[0]).await;
    first.create("full", spec.clone()).await;
    first.api.patch(&(first.pool("full") + "/status"), json!({"status": status})).await;

    // The manager's own come in any order.
    status["conditions"] = json!([theirs, {}, {}, {}]);
    for version in VERSIONS {
        let operator = Operator::of(cluster, version).await;
        let path = operator.pool("full");
        eventually("a round trip", async || {
            let pool = operator.api.get(&path).await;
            operator.api.request("PUT", &path).json(&pool).send().await.success()
        })
        .await;
        let pool = operator.sees(&path, json!({"status": status})).await;
        assert_eq!(pool["spec"], spec, "{version}");
    }
    first.hears("full", "UnsupportedFields", "selector").await;
}

#[tokio::test]
async fn a_bare_pool_gets_its_defaults_and_a_bad_one_is_refused_with_the_cause() {
    let (cluster, _) = managed().await;
    let operator = Operator::of(cluster, "v1beta1").await;
    let shared = json!([{"resource": "services"}, {"resource": "endpointslices"}]);
    let defaults = json!({
        "type": "Edge", "leaderElectionStrategy": "random", "leaderReplicas": 1,
        "poolScopeMetadata": shared,
    });
    let bare = operator.create("bare", Value::Null).await;
    assert!(has(&bare["spec"], &defaults), "{bare}");
    let labels = json!({"nodepool.openyurt.io/type": "edge", "openyurt.io/node-pool-type": "edge"});
    let status = json!({"readyNodeNum": 0, "conditions": [{"type": "Accepted", "status": "True"}]});
    let path = operator.pool("bare");
    operator.sees(&path, json!({"metadata": {"labels": labels}, "status": status})).await;
    let kubectl = cluster.kubectl();
    let table = eventually("a table", async || kubectl.try_run(&["get", "np", "bare"]).await).await;
    let cells = Vec::from_iter(table.split_whitespace()).join(" ");
    assert!(cells.contains("NOTREADYNODES ACCEPTED AGE bare Edge 0 0 True"), "{table}");

    let taint = |key, value, effect| json!({"key": key, "value": value, "effect": effect});
    let long_domain = format!("{}/a", "a".repeat(254));
    for (spec, cause) in [
        (json!({"type": "Fog"}), "spec.type: Unsupported value"),
        (json!({"type": "Cloud", "hostNetwork": true}), "a Cloud pool cannot have hostNetwork"),
        (json!({"leaderElectionStrategy": "oldest"}), "spec.leaderElectionStrategy"),
        (json!({"labels": {"a": "b", "c d": "e"}}), "the key c d is not a name"),
        (json!({"labels": {long_domain.clone(): "b"}}), "is not a name"),
        (json!({"labels": {"a": "b c"}}), "spec.labels.a"),
        (json!({"labels": {POOL: "other"}}), "nodepool is set by the manager"),
        (json!({"labels": {DESIRED: "other"}}), "desired-nodepool is set by the manager"),
        (json!({"annotations": {"a/b/c": ""}}), "the key a/b/c is not a name"),
        (json!({"annotations": {super::APPLIED: "{}"}}), "is set by the manager"),
        (json!({"annotations": {"node.alpha.kubernetes.io/ttl": "9"}}), "ttl is set by"),
        (json!({"taints": [taint("a", "", "Never")]}), "spec.taints[0].effect"),
        (json!({"taints": [taint("-", "", "NoExecute")]}), "spec.taints[0].key"),
        (json!({"taints": [taint(&long_domain, "", "NoExecute")]}), "253 characters"),
        (json!({"taints": [taint("a", "-", "NoExecute")]}), "spec.taints[0].value"),
        (json!({"taints": vec![taint("a", "", "NoExecute"); 2]}), "Duplicate value"),
        (
            json!({"taints": [taint("node.kubernetes.io/unreachable", "", "NoExecute")]}),
            "Kubernetes",
        ),
    ] {
        let reply = operator.offer("bad", spec.clone()).await;
        assert!(reply.status == 422 && reply.text().contains(cause), "{spec}: {}", reply.text());
    }
    let reply = operator.offer(&"a".repeat(64), json!({})).await;
    assert!(reply.status == 422 && reply.text().contains("metadata.name"), "{}", reply.text());

    let changes = json!({"type": "Cloud", "hostNetwork": true, "interConnectivity": true});
    for (field, value) in changes.as_object().unwrap() {
        let request = operator.api.request("PATCH", &path).json(&json!({"spec": {field: value}}));
        let reply = request.header("content-type", "application/merge-patch+json").send().await;
        assert!(reply.text().contains(&format!("{field} cannot be changed")), "{}", reply.text());
    }
    operator.api.patch(&path, json!({"spec": {"hostNetwork": false}})).await;
}
