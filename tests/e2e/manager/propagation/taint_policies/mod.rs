//! The wiring of ClusterTaintPolicies, and their CRD. The decisions are tested in `lib/policy`.

use anyhow::{Result, ensure};
use bothy_tests::{Manager, eventually};
use serde_json::{Value, json};

use super::support::*;

const POLICIES: &str = "/apis/policy.karmada.io/v1alpha1/clustertaintpolicies";
const NOT_READY: &str = "cluster.karmada.io/not-ready";

fn when(condition: &str, operator: &str, status: &str) -> Value {
    json!([{"conditionType": condition, "operator": operator, "statusValues": [status]}])
}

fn taint(key: &str, effect: &str) -> Value {
    json!({"key": key, "effect": effect})
}

impl Fleet<'_> {
    async fn has_statuses(&self, member: &str, statuses: &[(&str, &str)]) {
        let conditions = Vec::from_iter(statuses.iter().map(|(type_, status)| {
            json!({"type": type_, "status": status, "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"})
        }));
        let path = format!("{}/status", self.member_path(member));
        self.api.patch(&path, json!({"status": {"conditions": conditions}})).await;
    }

    /// Waits until a member has just these, as sorted `KEY:EFFECT`, and returns its Cluster.
    async fn has_taints(&self, member: &str, wanted: &[&str]) -> Value {
        eventually(&format!("{member} to have the taints {wanted:?}"), async || -> Result<Value> {
            let cluster = self.api.try_get(&self.member_path(member)).await?;
            let taints = cluster["spec"]["taints"].as_array().into_iter().flatten();
            let named = taints.map(|it| format!("{}:{}", it["key"], it["effect"]).replace('"', ""));
            let mut found = Vec::from_iter(named);
            found.sort();
            ensure!(found == wanted, "{found:?}");
            Ok(cluster)
        })
        .await
    }
}

#[tokio::test]
async fn taints_follow_conditions_and_labels_and_outlive_their_policy() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let by_hand = json!({"spec": {"taints": [taint("own", "NoSchedule")]}});
    fleet.api.patch(&fleet.member_path("a"), by_hand).await;
    let spec = |key| {
        json!({
            "targetClusters": {"labelSelector": {"matchLabels": {"test": fleet.namespace, "site": "a"}}},
            "addOnConditions": when("Power", "NotIn", "True"),
            "removeOnConditions": when("Power", "In", "True"),
            "taints": [{"key": key, "value": "low", "effect": "NoSchedule"}],
        })
    };
    let policy = fleet.policy("ClusterTaintPolicy", &fleet.member("power"), spec("power")).await;
    let powered = async |member, status| {
        fleet.has_statuses(member, &[("Ready", "True"), ("Power", status)]).await;
    };
    powered("b", "False").await;
    powered("a", "False").await;
    let a = fleet.has_taints("a", &["own:NoSchedule", "power:NoSchedule"]).await;
    assert!(a["spec"]["taints"][1]["timeAdded"].is_string());
    fleet.told(&fleet.member_path("a"), "TaintClusterSucceed", "added power=low:NoSchedule").await;
    fleet.has_taints("b", &[]).await;
    let relabelled = json!({"metadata": {"labels": {"site": "a"}}});
    fleet.api.patch(&fleet.member_path("b"), relabelled).await;
    fleet.has_taints("b", &["power:NoSchedule"]).await;

    // What is taken off by hand comes back, for as long as the condition lasts.
    fleet.api.patch(&fleet.member_path("b"), json!({"spec": {"taints": null}})).await;
    fleet.has_taints("b", &["power:NoSchedule"]).await;
    powered("a", "True").await;
    fleet.has_taints("a", &["own:NoSchedule"]).await;

    // The second policy shows that the manager has seen the first one go.
    fleet.api.delete(&policy).await;
    let second = fleet.policy("ClusterTaintPolicy", &fleet.member("next"), spec("next")).await;
    fleet.has_taints("b", &["next:NoSchedule", "power:NoSchedule"]).await;
    powered("b", "True").await;
    fleet.has_taints("b", &["power:NoSchedule"]).await;
    fleet.api.delete(&second).await;
}

#[tokio::test]
async fn no_execute_needs_the_flag_and_rival_policies_settle_across_a_restart() {
    let cluster = control_plane().await;
    let start = async |allows: bool| {
        let flags = [
            "--controllers=cluster,clustertaintpolicy",
            "--cluster-monitor-grace-period=24h",
            &format!("--allow-no-execute-taint-policy={allows}"),
        ];
        flags.into_iter().fold(Manager::on(&cluster).await, |all, it| all.arg(it)).start().await
    };
    let manager = start(false).await;
    let fleet = Fleet::on(&cluster, &["a", "b"]).await;
    let [soft, hard] = ["NoSchedule", "NoExecute"].map(|effect| format!("{NOT_READY}:{effect}"));
    let both = [taint(NOT_READY, "NoSchedule"), taint(NOT_READY, "NoExecute")];
    // The older would take off what the newer, and the controller `cluster`, put on.
    let older = json!({"removeOnConditions": when("Ready", "NotIn", "Unknown"), "taints": both});
    let older = fleet.policy("ClusterTaintPolicy", "1", older).await;
    let taints = [taint(NOT_READY, "NoExecute"), taint("down", "NoSchedule")];
    let newer = json!({"addOnConditions": when("Ready", "In", "False"), "taints": taints});
    let newer = fleet.policy("ClusterTaintPolicy", "2", newer).await;
    fleet.has_statuses("a", &[("Ready", "False")]).await;
    fleet.told(&newer, "TaintPolicyUnheeded", "--allow-no-execute-taint-policy").await;
    fleet.told(&older, "TaintPolicyUnheeded", "follows Ready").await;
    fleet.has_taints("a", &[&soft, "down:NoSchedule"]).await;

    manager.terminate().await;
    let manager = start(true).await;
    let all = [&hard, &soft, "down:NoSchedule"];
    let mut taints = fleet.has_taints("a", &all).await["spec"]["taints"].take();
    manager.terminate().await;
    // A time that were set anew would show, even within the second.
    for taint in taints.as_array_mut().unwrap() {
        assert!(taint["timeAdded"].is_string());
        taint["timeAdded"] = "2026-01-01T00:00:00Z".into();
    }
    let before =
        fleet.api.patch(&fleet.member_path("a"), json!({"spec": {"taints": taints}})).await;
    let _manager = start(true).await;
    fleet.has_statuses("b", &[("Ready", "False")]).await;
    fleet.has_taints("b", &all).await;
    fleet.has_statuses("b", &[("Ready", "True")]).await;
    fleet.has_taints("b", &["down:NoSchedule"]).await;
    assert_eq!(fleet.api.get(&fleet.member_path("a")).await, before);
}

#[tokio::test]
async fn the_crd_refuses_what_no_cluster_could_have() {
    let api = shared().await.0.admin().keep_alive();
    eventually("the kind", async || api.status(POLICIES).await == 200).await;
    let good = taint("a.b/c", "NoExecute");
    let field = json!({"matchExpressions": [{"key": "town", "operator": "In"}]});
    for (name, value, refusal) in [
        ("taints", json!([good, taint("a.b/c", "NoSchedule")]), None),
        ("taints", json!([]), Some("at least 1 items")),
        ("taints", json!([good, good]), Some("Duplicate value")),
        ("taints", json!([taint("a b", "NoSchedule")]), Some("spec.taints[0].key")),
        ("taints", json!([taint("a", "PreferNoSchedule")]), Some("Unsupported value")),
        ("addOnConditions", when("Ready", "Exists", "True"), Some("Unsupported value")),
        ("removeOnConditions", when("Ready", "In", "true"), Some("Unsupported value")),
        ("targetClusters", json!({"fieldSelector": field}), Some("Unsupported value")),
    ] {
        let mut policy = json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "ClusterTaintPolicy", "metadata": {"name": "trial"}, "spec": {"taints": [good]}});
        policy["spec"][name] = value;
        let path = format!("{POLICIES}?dryRun=All&fieldValidation=Strict");
        let reply = api.request("POST", &path).json(&policy).send().await;
        let is_right = match refusal {
            Some(part) => reply.status == 422 && reply.text().contains(part),
            None => reply.status == 201,
        };
        assert!(is_right, "{policy}: {}", reply.text());
    }
}
