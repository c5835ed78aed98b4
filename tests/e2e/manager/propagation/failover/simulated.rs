//! With members that are only their Clusters, and report what each test says.

use bothy_tests::Cluster;
use serde_json::{Value, json};

use super::super::support::*;

const WEB: &str = "web-deployment";
const TASKS: &str = "/spec/gracefulEvictionTasks";

/// To `a`, or else to `b`.
fn standby(fleet: &Fleet) -> Value {
    let term = |short: &str| json!({"affinityName": short, "clusterNames": [fleet.member(short)]});
    json!({"clusterAffinities": [term("a"), term("b")]})
}

fn on_failure(fleet: &Fleet, mut application: Value) -> Value {
    application["decisionConditions"] = json!({"tolerationSeconds": 1});
    json!({"placement": standby(fleet), "propagateDeps": true, "failover": {"application": application}})
}

pub async fn tolerations_run_out_and_the_member_is_not_chosen_again(centre: &Cluster) {
    let fleet = Fleet::on(centre, &["a", "b"]).await;
    for (name, seconds) in [("brief", json!(2)), ("long", json!(3600)), ("always", json!(i64::MAX))]
    {
        let toleration = json!({"key": "drain", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds});
        let more = json!({
            "resourceSelectors": [{"apiVersion": "v1", "kind": "ConfigMap", "name": name}],
            "placement": {"clusterTolerations": [toleration]},
        });
        fleet.send(name, CONFIG_MAP, &[], more).await;
        fleet.apply(config_map(name, "1")).await;
        fleet.delivered(&format!("{name}-configmap"), &["a", "b"]).await;
        fleet.answer(&format!("{name}-configmap"), "b", "Healthy").await;
    }
    let old = fleet.delivered("brief-configmap", &["a", "b"]).await.remove(0);
    fleet.drain("a", true).await;
    fleet.clean_up(&old).await;
    let brief = fleet.apply(config_map("brief", "2")).await;
    fleet.told(&brief, "EvictWorkloadFromClusterSucceed", &fleet.member("a")).await;
    fleet.manifests_have("brief-configmap", "/data/text", json!({"b": "2"})).await;
    for name in ["long", "always"] {
        fleet.apply(config_map(name, "2")).await;
        fleet
            .manifests_have(&format!("{name}-configmap"), "/data/text", json!({"a": "2", "b": "2"}))
            .await;
    }
    fleet.drain("a", false).await;
    fleet.delivered("brief-configmap", &["a", "b"]).await;
}

pub async fn the_last_copy_stays_and_so_does_what_it_needs(centre: &Cluster) {
    let fleet = Fleet::on(centre, &["a"]).await;
    let mut more = divided();
    more["propagateDeps"] = true.into();
    let policy = fleet.send("web", DEPLOYMENT, &[], more).await;
    let mut web = deployment("web", 4);
    web["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "v", "configMap": {"name": "page"}}]);
    fleet.apply(config_map("page", "")).await;
    let template = fleet.apply(web).await;
    let old = fleet.delivered(WEB, &["a"]).await.remove(0);
    let page = fleet.delivered("page-configmap", &["a"]).await.remove(0);

    fleet.drain("a", true).await;
    fleet.condition(WEB, "Scheduled", "NoClusterFit").await;
    fleet.drain("a", false).await;
    fleet.told(&template, "EvictionWithdrawn", "").await;
    fleet.has(&fleet.binding_path(WEB), "/spec/clusters/0/replicas", json!(4)).await;

    // Nor does it go for a member that may take only a part.
    let limit = async |limits: Value| {
        let patch = json!({"metadata": {"annotations": {"bothy.dev/replica-limits": limits}}});
        fleet.api.patch(&policy, patch).await;
    };
    limit(json!([{"targetCluster": fleet.only(&["b"]), "max": 3}]).to_string().into()).await;
    fleet.drain("a", true).await;
    fleet.has(&fleet.binding_path(WEB), &format!("{TASKS}/0/replicas"), json!(4)).await;
    fleet.join("b").await;
    fleet.delivered("page-configmap", &["a", "b"]).await;
    fleet.manifests_have(WEB, "/spec/replicas", json!({"a": 4, "b": 3})).await;
    fleet.answer(WEB, "b", "Healthy").await;
    limit(Value::Null).await;
    fleet.manifests_have(WEB, "/spec/replicas", json!({"a": 4, "b": 4})).await;
    fleet.answer(WEB, "b", "Unhealthy").await;
    for work in [&old, &page] {
        assert_eq!(fleet.api.get(&work_path(work)).await, *work);
    }
    fleet.report(&fleet.delivered(WEB, &["a", "b"]).await[1], json!({})).await;
    fleet.delivered(WEB, &["b"]).await;
    fleet.delivered("page-configmap", &["b"]).await;
}

pub async fn an_unhealthy_copy_moves_with_its_state(centre: &Cluster) {
    let fleet = Fleet::on(centre, &["a"]).await;
    let rule = json!({"aliasLabelName": "example.com/job", "jsonPath": "{.job.id}"});
    let application = json!({"purgeMode": "Directly", "statePreservation": {"rules": [rule]}});
    fleet.send("web", DEPLOYMENT, &[], on_failure(&fleet, application)).await;
    let template = fleet.apply(deployment("web", 1)).await;
    let old = fleet.delivered(WEB, &["a"]).await.remove(0);
    fleet.report_health(&old, json!({}), "Unhealthy").await;
    fleet.told(&template, "EvictWorkloadFromClusterFailed", "no single value").await;
    fleet.report_health(&old, json!({"job": {"id": "j-7"}}), "Unhealthy").await;
    fleet.told(&template, "EvictWorkloadFromClusterFailed", "no other member").await;

    fleet.join("b").await;
    let binding = fleet.binding_path(WEB);
    fleet.has(&binding, "/status/aggregatedStatus/0/clusterName", fleet.member("b").into()).await;
    fleet.delivered(WEB, &[]).await;
    fleet.clean_up(&old).await;
    fleet.manifests_have(WEB, "/metadata/labels/example.com~1job", json!({"b": "j-7"})).await;
    fleet.answer(WEB, "b", "Healthy").await;
    let avoided = fleet.has(&binding, TASKS, Value::Null).await["metadata"]["annotations"]["bothy.dev/avoided"].take();
    assert!(avoided.as_str().unwrap().contains(&fleet.member("a")));
}

pub async fn an_old_copy_goes_at_the_timeout_or_when_it_is_let_go(centre: &Cluster) {
    let fleet = Fleet::on(centre, &["a", "b"]).await;
    for (name, application) in
        [("timed", json!({"gracePeriodSeconds": 1})), ("kept", json!({"purgeMode": "Never"}))]
    {
        let mut more = on_failure(&fleet, application);
        more["resourceSelectors"] =
            json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": name}]);
        fleet.send(name, DEPLOYMENT, &[], more).await;
        fleet.apply(deployment(name, 1)).await;
        let old = fleet.delivered(&format!("{name}-deployment"), &["a"]).await.remove(0);
        fleet.report_health(&old, json!({}), "Unhealthy").await;
    }
    fleet.delivered("timed-deployment", &["b"]).await;

    fleet.delivered("kept-deployment", &["a", "b"]).await;
    fleet.answer("kept-deployment", "b", "Healthy").await;
    let binding = fleet.binding_path("kept-deployment");
    let mut tasks = fleet.api.get(&binding).await["spec"]["gracefulEvictionTasks"].take();
    assert_eq!(
        (&tasks[0]["reason"], &tasks[0]["suppressDeletion"]),
        (&json!("ApplicationFailure"), &json!(true))
    );
    tasks[0]["suppressDeletion"] = false.into();
    fleet.api.patch(&binding, json!({"spec": {"gracefulEvictionTasks": tasks}})).await;
    fleet.delivered("kept-deployment", &["b"]).await;
}

pub async fn a_member_that_is_cut_off_is_no_successor(centre: &Cluster) {
    let fleet = Fleet::on(centre, &["a", "b", "c"]).await;
    fleet.send("web", DEPLOYMENT, &[], divided()).await;
    fleet.send("page", CONFIG_MAP, &["a", "b"], json!({})).await;
    fleet.apply(deployment("web", 6)).await;
    let page = fleet.apply(config_map("page", "")).await;
    fleet.delivered(WEB, &["a", "b", "c"]).await;
    fleet.delivered("page-configmap", &["a", "b"]).await;
    for binding in [WEB, "page-configmap"] {
        fleet.answer(binding, "b", "Healthy").await;
    }
    fleet.send("key", ("v1", "Secret"), &["a", "c"], json!({})).await;
    let key = fleet
        .apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key"}}))
        .await;
    fleet.delivered("key-secret", &["a", "c"]).await;
    fleet.set_ready("b", "Unknown").await;
    fleet.drain("a", true).await;
    fleet.manifests_have(WEB, "/spec/replicas", json!({"a": 2, "b": 2, "c": 4})).await;

    // What the old copy may be using goes after it.
    fleet.told(&key, "EvictionStarted", "").await;
    fleet.answer("key-secret", "c", "Healthy").await;
    fleet.delivered("key-secret", &["a", "c"]).await;
    fleet.answer(WEB, "c", "Healthy").await;
    fleet.delivered(WEB, &["b", "c"]).await;
    fleet.delivered("key-secret", &["c"]).await;

    fleet.told(&page, "EvictionStarted", "").await;
    fleet.answer("page-configmap", "a", "Healthy").await;
    fleet.delivered("page-configmap", &["a", "b"]).await;
    fleet.set_ready("b", "True").await;
    fleet.delivered("page-configmap", &["b"]).await;
}

pub async fn a_canary_that_is_evicted_halts_its_rollout(centre: &Cluster) {
    let fleet = Fleet::on(centre, &["a", "b"]).await;
    fleet.stage("web", json!({"waves": [fleet.only(&["a"])]}), divided()).await;
    fleet.release("web", 2, "web:1").await;
    for (short, reached) in [("a", &["a"][..]), ("b", &["a", "b"])] {
        fleet.delivered(WEB, reached).await;
        fleet.answer(WEB, short, "Healthy").await;
    }
    let image = "/spec/template/spec/containers/0/image";
    fleet.release("web", 2, "web:2").await;
    fleet.manifests_have(WEB, image, json!({"a": "web:2", "b": "web:1"})).await;
    fleet.answer(WEB, "a", "Unhealthy").await;
    fleet.drain("a", true).await;
    fleet.manifests_have(WEB, "/spec/replicas", json!({"a": 1, "b": 2})).await;
    fleet.answer(WEB, "b", "Healthy").await;
    fleet.release("web", 4, "web:2").await;
    fleet.manifests_have(WEB, "/spec/replicas", json!({"b": 4})).await;
    fleet.manifests_have(WEB, image, json!({"b": "web:1"})).await;

    // A newcomer gets nothing meanwhile, so it takes nothing away.
    fleet.join("c").await;
    fleet.release("web", 6, "web:2").await;
    fleet.has(&fleet.binding_path(WEB), "/spec/clusters/1/replicas", json!(3)).await;
    fleet.answer(WEB, "b", "Healthy").await;
    fleet.manifests_have(WEB, "/spec/replicas", json!({"b": 4})).await;
    fleet.condition(WEB, "RolledOut", "Halted").await;
}
