//! Who leads a pool, and the ConfigMap that tells its hubs.

use bothy_tests::{User, eventually};
use serde_json::{Value, json};

use super::{Operator, POOL, config_map, each, node, right};
use crate::manager::managed;

const MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";

impl Operator {
    async fn sets_ready(&self, name: &str, status: &str) {
        let conditions = json!([{"type": "Ready", "status": status}]);
        self.api
            .patch(&(node(name) + "/status"), json!({"status": {"conditions": conditions}}))
            .await;
    }

    /// Waits for the reason of a pool's condition, or with a null for the condition to go.
    async fn sees_condition(&self, pool: &str, kind: &str, reason: Value) {
        eventually(&format!("{kind} of {pool} to be {reason}"), async || {
            let status = self.api.get(&self.pool(pool)).await["status"].take();
            let condition = each(&status["conditions"]).find(|one| one["type"] == kind);
            condition.map_or(&Value::Null, |one| &one["reason"]) == &reason
        })
        .await;
    }

    /// Returns the ConfigMap's version.
    async fn sees_leaders(&self, pool: &str, leaders: &str) -> Value {
        let mut map = self.sees(&config_map(pool), json!({"data": {"leaders": leaders}})).await;
        map["metadata"]["resourceVersion"].take()
    }
}

#[tokio::test]
async fn leaders_change_only_when_they_must_and_the_config_map_only_with_them() {
    let (cluster, _) = managed().await;
    let operator = Operator::of(cluster, "v1beta2").await;
    let (pool, path) = ("weir", operator.pool("weir"));
    let [a, b, c] = ["weir-a/127.0.1.1", "weir-b/127.0.1.2", "weir-c/127.0.1.3"];
    operator.create(pool, json!({"enableLeaderElection": true})).await;
    for member in [b, a, c] {
        let (name, address) = member.split_once('/').unwrap();
        operator.join_at(name, pool, address).await;
        operator.sees_leaders(pool, b).await;
    }
    let leader = json!({"nodeName": "weir-b", "address": "127.0.1.2"});
    let status = json!({"leaderEndpoints": [leader], "leaderNum": 1, "readyNodeNum": 3});
    let elected = operator.sees(&path, json!({"status": status})).await;
    assert!(elected["status"]["leaderLastElectedTime"].is_string());
    let data =
        json!({"leaders": b, "members": ([a, b, c].join(",")), "enable-leader-election": "true"});
    operator.sees(&config_map(pool), json!({"data": data})).await;
    operator.sees_condition(pool, "LeaderReady", json!("Elected")).await;
    operator.sees_condition(pool, "Accepted", json!("Accepted")).await;

    // The whole site goes, and comes back.
    let version = operator.sees_leaders(pool, b).await;
    for name in ["weir-a", "weir-c", "weir-b"] {
        operator.sets_ready(name, "Unknown").await;
    }
    operator.sees_condition(pool, "LeaderReady", json!("PoolOffline")).await;
    for name in ["weir-b", "weir-a", "weir-c"] {
        operator.sets_ready(name, "True").await;
    }
    operator.sees_condition(pool, "LeaderReady", json!("Elected")).await;
    assert_eq!(operator.sees_leaders(pool, b).await, version);

    let cut_off = json!([{"key": "node.openyurt.io/unschedulable", "effect": "NoSchedule"}]);
    operator.api.patch(&node("weir-b"), json!({"spec": {"taints": cut_off}})).await;
    operator.sees_leaders(pool, a).await;
    operator.sets_ready("weir-b", "False").await;
    operator.api.patch(&path, json!({"spec": {"leaderReplicas": 2}})).await;
    operator.sees_leaders(pool, &[a, c].join(",")).await;

    let by_mark =
        json!({"leaderElectionStrategy": "mark", "leaderNodeLabelSelector": {"big": "yes"}});
    operator.api.patch(&path, json!({"spec": by_mark})).await;
    operator.sees_leaders(pool, "").await;
    operator.label("weir-c", json!({"big": "yes"})).await;
    operator.sees_leaders(pool, c).await;
    operator.sees_condition(pool, "LeaderReady", json!("TooFewLeaders")).await;
    operator.hears(pool, "TooFewLeaders", "1 of 2").await;

    operator.label("weir-a", json!({POOL: null})).await;
    operator.api.patch(&path, json!({"spec": {"enableLeaderElection": false}})).await;
    let data =
        json!({"leaders": "", "members": ([b, c].join(",")), "enable-leader-election": "false"});
    operator.sees(&config_map(pool), json!({"data": data})).await;
    operator.sees(&path, json!({"status": {"leaderNum": 0}})).await;
    operator.sees_condition(pool, "LeaderReady", Value::Null).await;
}

#[tokio::test]
async fn yurt_managers_config_map_is_adopted_kept_readable_by_nodes_and_goes_with_the_pool() {
    let (cluster, _) = managed().await;
    let operator = Operator::of(cluster, "v1beta2").await;
    // The longest, whose ConfigMap's name no label could hold.
    let long = "l".repeat(63);
    let (pool, path, labels) = (
        "lock",
        config_map("lock"),
        json!({"openyurt.io/configmap-name": "leader-hub-lock", "theirs": "yes"}),
    );
    let metadata = json!({"name": "leader-hub-lock", "labels": labels});
    let theirs = json!({"metadata": metadata, "data": {"leaders": "gone/127.0.1.9"}});
    let uid = operator.api.create(MAPS, theirs).await["metadata"]["uid"].take();
    let owner =
        operator.create(pool, json!({"interConnectivity": true})).await["metadata"]["uid"].take();
    operator.create(&long, json!({})).await;
    let data = json!({"leaders": "", "members": "", "interconnectivity": "true", "extra": null});
    let metadata = json!({"uid": uid, "labels": labels, "ownerReferences": [{"uid": owner}]});
    let kept = json!({"metadata": metadata, "data": data});
    operator.sees(&path, kept.clone()).await;
    operator.sees(&config_map(&long), json!({"data": {"interconnectivity": "false"}})).await;

    let hub = cluster.api(&User::node("lock-keeper"));
    let named = |name| format!("{MAPS}?fieldSelector=metadata.name%3D{name}");
    eventually("a node to read it", async || hub.try_get(&named("leader-hub-lock")).await).await;
    assert_eq!([hub.status(MAPS).await, hub.status(&named("leader-hub-none")).await], [403, 403]);

    let unlabelled = json!({"labels": {"bothy.dev/leader-hub": null}, "ownerReferences": null});
    for drift in
        [json!({"data": {"members": "x/127.0.1.9", "extra": ""}}), json!({"metadata": unlabelled})]
    {
        operator.api.patch(&path, drift).await;
        operator.sees(&path, kept.clone()).await;
    }
    operator.api.patch(&path, json!({"immutable": true, "data": {"leaders": "x"}})).await;
    operator.sees(&path, json!({"immutable": null, "data": data})).await;
    let (role, binding) = (right("roles", pool), right("rolebindings", pool));
    let wider = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": ["other"], "verbs": ["get"]});
    operator.api.patch(&role, json!({"rules": [wider]})).await;
    operator.api.delete(&binding).await;
    operator.sees(&role, json!({"rules": [{"resourceNames": ["leader-hub-lock"]}]})).await;
    operator.sees(&binding, json!({"subjects": [{"name": "system:nodes"}]})).await;

    operator.deletes(pool).await;
    for path in [path, binding, role] {
        operator.misses(&path).await;
    }
}

#[tokio::test]
async fn a_pool_says_what_nodes_may_not_read_until_the_manuals_commands_grant_it() {
    let (cluster, _) = managed().await;
    let operator = Operator::of(cluster, "v1beta2").await;
    let kilns = json!([{"group": "example.com", "version": "v1", "resource": "kilns"}]);
    operator
        .create("kiln", json!({"enableLeaderElection": true, "poolScopeMetadata": kilns}))
        .await;
    operator.sees_condition("kiln", "SharingForbidden", json!("NodesLackRights")).await;
    operator.hears("kiln", "SharingForbidden", "may list and watch: kilns.example.com").await;

    let manual = include_str!("../../../../docs/pools.md");
    // Unlike a user's, this cluster has no such resource for kubectl to look up.
    let grant = manual.lines().filter_map(|line| line.strip_prefix("kubectl create clusterrole"));
    let [role, binding] = Vec::from_iter(grant)[..] else {
        panic!("the manual has other commands")
    };
    let (kubectl, role) = (cluster.kubectl(), role.replace("kilns.example.com", "*.example.com"));
    for rest in [&role, binding] {
        kubectl.run(&Vec::from_iter(format!("create clusterrole{rest}").split(' '))).await;
    }
    operator.sees_condition("kiln", "SharingForbidden", Value::Null).await;
}
