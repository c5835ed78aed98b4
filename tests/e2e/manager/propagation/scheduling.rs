//! The scheduler's wiring. Its decisions are tested in `lib/policy`.

use bothy_tests::eventually;
use serde_json::{Value, json};

use super::support::*;

const WEB: &str = "web-deployment";
const AFFINITY: &str = "/status/schedulerObservingAffinityName";

fn by_room() -> Value {
    let weights = json!({"dynamicWeight": "AvailableReplicas"});
    json!({"replicaSchedulingType": "Divided", "weightPreference": weights})
}

#[tokio::test]
async fn replicas_follow_affinities_taints_room_and_the_trigger() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let (api, binding) = (&fleet.api, fleet.binding_path(WEB));
    let shares = async |wanted| fleet.manifests_have(WEB, "/spec/replicas", wanted).await;
    let taint = async |member, taints: &Value| {
        api.patch(&fleet.member_path(member), json!({"spec": {"taints": taints}})).await
    };
    let gpu = json!([{"key": "gpu", "value": "only", "effect": "NoSchedule"}]);
    let term = |name, member| json!({"affinityName": name, "clusterNames": [fleet.member(member)]});
    let terms = [term("main", "a"), term("spare", "b")];
    let selectors = json!([{"apiVersion": DEPLOYMENT.0, "kind": DEPLOYMENT.1}]);
    let placement = json!({"clusterAffinities": terms, "replicaScheduling": by_room()});
    let spec = json!({"resourceSelectors": selectors, "placement": placement});
    fleet.policy("PropagationPolicy", "web", spec).await;

    fleet.apply(deployment("web", 500)).await;
    let message = fleet.condition(WEB, "Scheduled", "Unschedulable").await;
    assert!(message.contains("affinity main: not enough room for 500 replicas"), "{message}");
    taint("a", &gpu).await;
    taint("b", &gpu).await;
    eventually("the failure to name both taints", async || {
        let message = fleet.condition(WEB, "Scheduled", "NoClusterFit").await;
        let why =
            |member| format!("{}: untolerated taint gpu=only:NoSchedule", fleet.member(member));
        message.contains(&why("a")) && message.contains(&why("b"))
    })
    .await;

    // The second term takes it, and keeps it until the trigger.
    fleet.apply(deployment("web", 4)).await;
    taint("b", &Value::Null).await;
    shares(json!({"b": 4})).await;
    fleet.has(&binding, AFFINITY, json!("spare")).await;
    // This goes wherever it can, and so also shows what the manager has seen of the members.
    fleet.apply(config_map("all", "")).await;
    fleet.send("all", CONFIG_MAP, &[], json!({})).await;
    fleet.delivered("all-configmap", &["b"]).await;
    taint("a", &Value::Null).await;
    fleet.delivered("all-configmap", &["a", "b"]).await;
    fleet.apply(deployment("web", 6)).await;
    shares(json!({"b": 6})).await;
    let future = "2999-01-01T00:00:00Z";
    api.patch(&binding, json!({"spec": {"rescheduleTriggeredAt": future}})).await;
    shares(json!({"a": 6})).await;
    fleet.has(&binding, "/status/lastScheduledTime", json!(future)).await;
    let spare =
        api.get(&format!("{WORKS}/namespaces/karmada-es-{}/works", fleet.member("b"))).await;
    for work in spare["items"].as_array().unwrap() {
        if manifest(work)["kind"] == "Deployment" {
            fleet.clean_up(work).await;
        }
    }

    // A tainted target keeps what it has. A new member gets a copy, and a share of an increase.
    taint("a", &gpu).await;
    let half_full = json!({"status": {"resourceSummary": {"allocated": {"cpu": "50"}}}});
    api.patch(&format!("{}/status", fleet.member_path("b")), half_full).await;
    fleet.join("c").await;
    fleet.delivered("all-configmap", &["a", "b", "c"]).await;
    fleet
        .send("web", DEPLOYMENT, &[], json!({"placement": {"replicaScheduling": by_room()}}))
        .await;
    fleet.has(&binding, AFFINITY, Value::Null).await;
    shares(json!({"a": 6})).await;
    fleet.apply(deployment("web", 11)).await;
    shares(json!({"a": 8, "b": 1, "c": 2})).await;
    fleet.apply(deployment("web", 2)).await;
    shares(json!({"a": 2})).await;
    fleet.apply(deployment("web", 0)).await;
    shares(json!({})).await;
}

#[tokio::test]
async fn replicas_keep_to_the_limits_on_their_policy() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let shares = async |wanted| fleet.manifests_have(WEB, "/spec/replicas", wanted).await;
    let policy = fleet.send("web", DEPLOYMENT, &[], divided()).await;
    let limit = async |limits: Value| {
        let annotations = json!({"bothy.dev/replica-limits": limits});
        fleet.api.patch(&policy, json!({"metadata": {"annotations": annotations}})).await;
    };
    fleet.apply(deployment("web", 12)).await;
    shares(json!({"a": 6, "b": 6})).await;
    limit(json!([{"targetCluster": fleet.only(&["a"]), "max": 2}]).to_string().into()).await;
    shares(json!({"a": 2, "b": 10})).await;

    limit(json!("- maximum: 4")).await;
    let message = fleet.condition(WEB, "Scheduled", "SchedulerError").await;
    assert!(message.contains("replica-limits: entry 1: it has the field \"maximum\""), "{message}");
    shares(json!({"a": 2, "b": 10})).await;

    limit(json!("- max: 4")).await;
    shares(json!({"a": 4, "b": 4})).await;
    let message = fleet.condition(WEB, "Scheduled", "Success").await;
    assert!(message.contains("only 8 of 12 replicas are placed"), "{message}");
    fleet.join("c").await;
    shares(json!({"a": 4, "b": 4, "c": 4})).await;

    limit(json!([{"targetCluster": fleet.only(&["c"]), "min": 6}]).to_string().into()).await;
    shares(json!({"a": 2, "b": 2, "c": 8})).await;
    limit(Value::Null).await;
    shares(json!({"a": 4, "b": 4, "c": 4})).await;
}

#[tokio::test]
async fn empty_workloads_are_sent_when_the_flag_asks_for_it() {
    let cluster = control_plane().await;
    let _manager = manager(&cluster).await.arg("--enable-empty-workload-propagation").start().await;
    let fleet = Fleet::on(&cluster, &["a"]).await;
    fleet.apply(deployment("web", 0)).await;
    fleet.send("web", DEPLOYMENT, &[], divided()).await;
    fleet.manifests_have(WEB, "/spec/replicas", json!({"a": 0})).await;
}
