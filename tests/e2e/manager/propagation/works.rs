//! What a template becomes, what comes back, and how it ends.

use serde_json::{Value, json};

use super::support::*;

#[tokio::test]
async fn a_deployment_is_divided_summed_up_repaired_and_removed() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let (api, namespace) = (&fleet.api, &fleet.namespace);
    let template = fleet.apply(deployment("web", 4)).await;
    let policy = fleet.send("spread", DEPLOYMENT, &[], divided()).await;
    let works = fleet.delivered("web-deployment", &["a", "b"]).await;

    let (claimed, binding) = (api.get(&template).await, fleet.binding_path("web-deployment"));
    let id = &claimed["metadata"]["labels"]["propagationpolicy.karmada.io/permanent-id"];
    fleet
        .has(&policy, "/metadata/labels/propagationpolicy.karmada.io~1permanent-id", id.clone())
        .await;
    assert_eq!(claimed["metadata"]["annotations"]["propagationpolicy.karmada.io/name"], "spread");
    let bound = api.get(&binding).await;
    assert_eq!(bound["metadata"]["ownerReferences"][0]["uid"], claimed["metadata"]["uid"]);
    assert_eq!(bound["metadata"]["finalizers"], json!(["karmada.io/binding-controller"]));
    assert_eq!(bound["spec"]["replicaRequirements"]["resourceRequest"], json!({"cpu": "1"}));
    let sent = manifest(&works[0]);
    assert_eq!(
        (&sent["spec"]["replicas"], &sent["status"], &sent["metadata"]["uid"]),
        (&json!(2), &Value::Null, &Value::Null)
    );
    assert_eq!(
        sent["metadata"]["annotations"]["resourcebinding.karmada.io/namespace"],
        **namespace
    );
    assert_eq!(works[0]["metadata"]["finalizers"], json!(["karmada.io/execution-controller"]));
    fleet.told(&template, "ApplyPolicySucceed", "spread").await;
    for reason in ["ScheduleBindingSucceed", "SyncWorkSucceed"] {
        fleet.told(&binding, reason, "").await;
    }

    let generation = &claimed["metadata"]["generation"];
    let status = |ready| json!({"replicas": 2, "readyReplicas": ready, "generation": 1, "observedGeneration": 1, "resourceTemplateGeneration": generation});
    fleet.report(&works[0], status(2)).await;
    let summed = fleet.has(&template, "/status/readyReplicas", json!(2)).await;
    assert_eq!(summed["status"]["observedGeneration"], Value::Null, "one member is yet to report");
    fleet.condition("web-deployment", "FullyApplied", "FullyAppliedFailed").await;
    fleet.report(&works[1], status(1)).await;
    fleet
        .has(
            &template,
            "/status",
            json!({"replicas": 4, "readyReplicas": 3, "observedGeneration": generation}),
        )
        .await;
    fleet.condition("web-deployment", "FullyApplied", "FullyAppliedSuccess").await;
    fleet.has(&binding, "/status/aggregatedStatus/1/health", json!("Healthy")).await;
    fleet.told(&binding, "AggregateStatusSucceed", "").await;

    // A hand edit is undone, and what it adds to the metadata stays.
    let edit = json!({"metadata": {"labels": {"team": "x"}}, "spec": {"suspendDispatching": true}});
    api.patch(&work_path(&works[0]), edit).await;
    let repaired = fleet.has(&work_path(&works[0]), "/spec/suspendDispatching", json!(false)).await;
    assert_eq!(repaired["metadata"]["labels"]["team"], "x");
    api.delete(&work_path(&works[1])).await;
    fleet.clean_up(&works[1]).await;
    let works = fleet.delivered("web-deployment", &["a", "b"]).await;

    // A deleted binding comes back, and takes over the Works.
    api.delete(&binding).await;
    fleet.apply(deployment("web", 6)).await;
    fleet.manifests_have("web-deployment", "/spec/replicas", json!({"a": 3, "b": 3})).await;
    assert_ne!(api.get(&binding).await["metadata"]["uid"], bound["metadata"]["uid"]);
    assert_eq!(
        api.get(&work_path(&works[0])).await["metadata"]["uid"],
        works[0]["metadata"]["uid"]
    );

    // One of the same name is another object, and waits until the member has removed the old.
    api.delete(&template).await;
    fleet.apply(deployment("web", 2)).await;
    fleet.clean_up(&works[0]).await;
    fleet.manifests_have("web-deployment", "/spec/replicas", json!({"a": 1})).await;
    api.delete(&template).await;
    fleet.gone(&binding).await;
    fleet.delivered("web-deployment", &[]).await;

    let manager = &shared().await.1;
    for series in [
        "resource_match_policy_duration_seconds_count",
        "resource_apply_policy_duration_seconds_count{result=\"success\"}",
        "policy_apply_attempts_total{result=\"success\"}",
        "binding_sync_work_duration_seconds_count{result=\"success\"}",
        "karmada_scheduler_framework_extension_point_duration_seconds_count",
        "karmada_scheduler_plugin_execution_duration_seconds_count",
    ] {
        assert!(manager.metric(series).await > Some(0.0), "{series}");
    }
}

#[tokio::test]
async fn suspension_conflicts_and_preservation_reach_the_works() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let mut own_choice = config_map("own", "1");
    own_choice["metadata"]["annotations"] = json!({"work.karmada.io/conflict-resolution": "abort"});
    fleet.apply(own_choice).await;
    let template = fleet.apply(config_map("plain", "1")).await;
    let held = json!({"dispatchingOnClusters": {"clusterNames": [fleet.member("b")]}});
    fleet
        .send(
            "all",
            CONFIG_MAP,
            &[],
            json!({"conflictResolution": "Overwrite", "suspension": held}),
        )
        .await;
    let resolution = "/metadata/annotations/work.karmada.io~1conflict-resolution";
    fleet.manifests_have("own-configmap", resolution, json!({"a": "abort", "b": "abort"})).await;
    fleet
        .manifests_have("plain-configmap", resolution, json!({"a": "overwrite", "b": "overwrite"}))
        .await;
    let works = fleet.delivered("plain-configmap", &["a", "b"]).await;
    assert_eq!(works[0].pointer(resolution).unwrap(), "overwrite");
    assert_eq!([0, 1].map(|i| works[i]["spec"]["suspendDispatching"].clone()), [false, true]);

    // A member that is dropped by the very edit that asks for it keeps its object.
    fleet
        .send(
            "all",
            CONFIG_MAP,
            &["a"],
            json!({"preserveResourcesOnDeletion": true, "suspension": {"dispatching": true}}),
        )
        .await;
    assert_eq!(fleet.clean_up(&works[1]).await["spec"]["preserveResourcesOnDeletion"], true);
    fleet.has(&work_path(&works[0]), "/spec/suspendDispatching", json!(true)).await;
    fleet.api.delete(&template).await;
    assert_eq!(fleet.clean_up(&works[0]).await["spec"]["preserveResourcesOnDeletion"], true);
}

#[tokio::test]
async fn odd_names_get_karmadas_and_a_collision_overwrites_nothing() {
    let fleet = Fleet::new(&["a"]).await;
    let (namespace, version) = (&fleet.namespace, "rbac.authorization.k8s.io/v1");
    let role = |name: String| json!({"apiVersion": version, "kind": "ClusterRole", "metadata": {"name": name, "labels": {"test": namespace}}});
    let selector = json!({"apiVersion": version, "kind": "ClusterRole", "labelSelector": {"matchLabels": {"test": namespace}}});
    let spec =
        json!({"resourceSelectors": [selector], "placement": {"clusterAffinity": fleet.only(&[])}});
    fleet.policy("ClusterPropagationPolicy", namespace, spec).await;
    let first = fleet.apply(role(format!("{namespace}:Viewer"))).await;
    let binding = format!("{namespace}.viewer-clusterrole");
    let work = fleet.delivered(&binding, &["a"]).await.remove(0);
    assert!(
        work["metadata"]["name"].as_str().unwrap().starts_with(&format!("{namespace}.viewer-"))
    );
    fleet
        .has(
            &format!("{BINDINGS}/clusterresourcebindings/{binding}"),
            "/spec/resource/name",
            json!(format!("{namespace}:Viewer")),
        )
        .await;

    let second = fleet.apply(role(format!("{namespace}.viewer"))).await;
    fleet.told(&second, "ApplyPolicyFailed", ":Viewer").await;
    assert_eq!(fleet.delivered(&binding, &["a"]).await[0]["spec"], work["spec"]);
    fleet.api.delete(&first).await;
    fleet.clean_up(&work).await;
    fleet
        .manifests_have(&binding, "/metadata/name", json!({"a": format!("{namespace}.viewer")}))
        .await;

    // Karmada has no valid name for these.
    for name in [format!("{namespace}_Odd:"), format!("{namespace}{}", "x".repeat(230))] {
        let path = fleet.apply(role(name)).await;
        fleet.told(&path, "ApplyPolicySucceed", "").await;
    }

    // A Work of somebody else's has the name.
    let taken = format!("{WORKS}/namespaces/karmada-es-{}/works", fleet.member("a"));
    let name = bothy_policy::names::work("ConfigMap", namespace, "taken");
    let foreign = fleet.api.create(&taken, json!({"apiVersion": "work.karmada.io/v1alpha1", "kind": "Work", "metadata": {"name": name}, "spec": {}})).await;
    fleet.send("maps", CONFIG_MAP, &[], json!({})).await;
    let template = fleet.apply(config_map("taken", "1")).await;
    fleet.told(&template, "SyncWorkFailed", &name).await;
    assert_eq!(fleet.api.get(&work_path(&foreign)).await, foreign);
    fleet.api.delete(&work_path(&foreign)).await;
    fleet.delivered("taken-configmap", &["a"]).await;
}

#[tokio::test]
async fn a_binding_that_is_made_anew_keeps_the_shares_of_members_that_are_now_full() {
    let fleet = Fleet::new(&["a", "b"]).await;
    fleet.apply(deployment("web", 4)).await;
    let by_room = json!({"replicaSchedulingType": "Divided", "weightPreference": {"dynamicWeight": "AvailableReplicas"}});
    fleet
        .send("spread", DEPLOYMENT, &[], json!({"placement": {"replicaScheduling": by_room}}))
        .await;
    fleet.manifests_have("web-deployment", "/spec/replicas", json!({"a": 2, "b": 2})).await;
    let full = json!({"status": {"resourceSummary": {"allocated": {"cpu": "100"}}}});
    for member in ["a", "b"] {
        fleet.api.patch(&format!("{}/status", fleet.member_path(member)), full.clone()).await;
    }
    let (binding, before) =
        (fleet.binding_path("web-deployment"), fleet.works("web-deployment").await);
    let old = fleet.api.delete(&binding).await;
    let is_new = async || {
        fleet
            .api
            .try_get(&binding)
            .await
            .ok()
            .filter(|it| it["metadata"]["uid"] != old["metadata"]["uid"])
    };
    assert_eq!(
        bothy_tests::eventually("another binding", is_new).await["spec"]["clusters"],
        old["spec"]["clusters"]
    );
    fleet.condition("web-deployment", "Scheduled", "Success").await;
    assert_eq!(fleet.works("web-deployment").await, before);
}

#[tokio::test]
async fn another_scheduler_chooses_and_a_status_that_cannot_be_read_holds_nothing_up() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let absurd = json!({"status": {"resourceSummary": {"allocatable": {"cpu": "1e99999999999"}}}});
    fleet.api.patch(&format!("{}/status", fleet.member_path("b")), absurd).await;
    fleet.api.patch(&fleet.member_path("b"), json!({"metadata": {"labels": {"odd": "yes"}}})).await;
    fleet.send("odd", DEPLOYMENT, &[], json!({"placement": {"clusterAffinity": {"labelSelector": {"matchLabels": {"odd": "yes"}}}}})).await;
    fleet.apply(deployment("web", 1)).await;
    fleet.delivered("web-deployment", &["b"]).await;

    fleet.send("theirs", CONFIG_MAP, &[], json!({"schedulerName": "another"})).await;
    fleet.apply(config_map("map", "1")).await;
    let binding = fleet.binding_path("map-configmap");
    assert!(
        fleet.has(&binding, "/spec/schedulerName", json!("another")).await["spec"]["clusters"]
            .is_null()
    );
    fleet.api.patch(&binding, json!({"spec": {"clusters": [{"name": fleet.member("a")}]}})).await;
    let work = fleet.delivered("map-configmap", &["a"]).await.remove(0);
    fleet.api.delete(&binding).await;
    fleet.apply(config_map("map", "2")).await;
    fleet.manifests_have("map-configmap", "/data/text", json!({"a": "2"})).await;
    assert_eq!(fleet.api.get(&work_path(&work)).await["metadata"]["uid"], work["metadata"]["uid"]);
}
