//! `propagateDeps`.

use serde_json::{Value, json};

use super::support::*;

fn reading(name: &str, maps: &[&str]) -> Value {
    let mut object = deployment(name, 1);
    let sources = maps.iter().map(|map| json!({"configMapRef": {"name": map}}));
    object["spec"]["template"]["spec"]["containers"][0]["envFrom"] = sources.collect();
    object
}

#[tokio::test]
async fn a_dependency_goes_wherever_any_who_needs_it_does() {
    let fleet = Fleet::new(&["a", "b", "c"]).await;
    let (api, binding) = (&fleet.api, "common-configmap");
    let only = |kind: (&str, &str), name: &str| json!([{"apiVersion": kind.0, "kind": kind.1, "name": name}]);
    fleet.apply(config_map("common", "1")).await;
    fleet.apply(config_map("unused", "1")).await;
    fleet.apply(config_map("kube-root-ca.crt", "the centre's")).await;
    for (name, member) in [("one", "a"), ("two", "b")] {
        fleet.apply(reading(name, &["common", "late", "kube-root-ca.crt"])).await;
        fleet
            .send(
                name,
                DEPLOYMENT,
                &[member],
                json!({"propagateDeps": true, "resourceSelectors": only(DEPLOYMENT, name)}),
            )
            .await;
    }
    let works = fleet.delivered(binding, &["a", "b"]).await;
    let bound = api.get(&fleet.binding_path(binding)).await;
    let requirer = json!({"namespace": fleet.namespace, "name": "one-deployment", "clusters": [{"name": fleet.member("a"), "replicas": 1}]});
    assert_eq!(bound["spec"]["requiredBy"][0], requirer);
    assert_eq!(bound["metadata"]["labels"].to_string().matches("/depended-by-").count(), 2);
    fleet
        .told(
            &fleet.path("apps/v1", "Deployment", "one"),
            "GetDependenciesSucceed",
            "ConfigMap common",
        )
        .await;
    fleet
        .told(&fleet.binding_path("one-deployment"), "SyncScheduleResultToDependenciesSucceed", "")
        .await;

    fleet.apply(config_map("late", "1")).await;
    fleet.delivered("late-configmap", &["a", "b"]).await;
    // All bindings are made anew, which must not take it away for a moment.
    api.delete(&fleet.binding_path("")).await;
    fleet.apply(config_map("common", "2")).await;
    fleet.manifests_have(binding, "/data/text", json!({"a": "2", "b": "2"})).await;
    fleet
        .send("own", CONFIG_MAP, &["c"], json!({"resourceSelectors": only(CONFIG_MAP, "common")}))
        .await;
    let now = fleet.delivered(binding, &["a", "b", "c"]).await;
    assert!((0..2).all(|at| now[at]["metadata"]["uid"] == works[at]["metadata"]["uid"]));

    fleet.apply(reading("one", &["common"])).await;
    fleet.delivered("late-configmap", &["b"]).await;
    api.delete(&fleet.path("apps/v1", "Deployment", "two")).await;
    fleet.delivered(binding, &["a", "c"]).await;
    fleet.gone(&fleet.binding_path("late-configmap")).await;
    fleet.delivered("late-configmap", &[]).await;
    for idle in ["unused-configmap", "kube-root-ca.crt-configmap"] {
        assert_eq!(api.status(&fleet.binding_path(idle)).await, 404);
    }
}
