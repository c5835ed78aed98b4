//! Works that go, and what becomes of their objects.

use bothy_tests::User;
use serde_json::json;

use super::site::{FINALIZER, Site, gone, uid};

#[tokio::test]
async fn preserved_objects_stay_without_their_ties() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let mut kept = site.config_map("kept", "1");
    kept["metadata"]["labels"] = json!({"app": "mine", "work.karmada.io/permanent-id": "1"});
    kept["metadata"]["annotations"] = json!({"resourcebinding.karmada.io/name": "kept-configmap"});
    let manifests = [kept, site.config_map("missing", "1")];
    let spec = json!({"preserveResourcesOnDeletion": true, "workload": {"manifests": manifests}});
    site.create_with("app", &[FINALIZER], spec).await;
    site.applied("app").await;
    let before = site.has("kept", "1").await;

    site.edit("app", json!({"suspendDispatching": true})).await;
    site.condition("app", "Dispatching", "False", "").await;
    site.local().delete(&site.config_map_path("missing")).await;
    site.delete("app").await;
    let after = site.has("kept", "1").await;
    assert_eq!(uid(&after), uid(&before));
    assert_eq!(after["metadata"]["labels"], json!({"app": "mine"}));
    assert!(after["metadata"]["annotations"].is_null(), "{after}");

    site.create("again", &[site.config_map("kept", "2")]).await;
    site.failed("again", "already exists").await;
}

#[tokio::test]
async fn a_work_without_a_finalizer_is_cleaned_up_and_other_finalizers_are_kept() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    for (name, finalizers) in [("bare", &[][..]), ("shared", &["example.com/other", FINALIZER])] {
        let spec = json!({"workload": {"manifests": [site.config_map(name, "1")]}});
        site.create_with(name, finalizers, spec).await;
        site.applied(name).await;
        site.central().delete(&site.work_path(name)).await;
        gone(&site.local(), &site.config_map_path(name)).await;
    }
    bothy_tests::eventually("our finalizer to go", async || {
        let work = site.central().get(&site.work_path("shared")).await;
        work["metadata"]["finalizers"] == json!(["example.com/other"])
    })
    .await;
}

#[tokio::test]
async fn a_refused_deletion_is_shown_on_the_work_and_finished_once_it_is_allowed() {
    let site = Site::shared().await;
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    let rules =
        |verbs: &[&str]| json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]);
    let role = json!({"metadata": {"name": site.name}, "rules": rules(&["get", "list", "watch", "create", "patch"])});
    let binding = json!({
        "metadata": {"name": site.name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": site.name},
        "subjects": [{"kind": "User", "name": site.name}],
    });
    site.local().create(&format!("{rbac}/clusterroles"), role).await;
    site.local().create(&format!("{rbac}/clusterrolebindings"), binding).await;
    let _agent = site
        .agent_as(&site.member.kubeconfig(&User::new(&site.name, &[])))
        .flag("leader-elect", "false")
        .start()
        .await;
    site.deliver("stuck", &[site.config_map("stuck", "1")]).await;

    site.central().delete(&site.work_path("stuck")).await;
    site.failed("stuck", "cannot delete resource").await;
    site.barrier().await;
    let role = format!("{rbac}/clusterroles/{}", site.name);
    site.local().patch(&role, json!({"rules": rules(&["*"])})).await;
    gone(&site.central(), &site.work_path("stuck")).await;
    assert_eq!(site.local().status(&site.config_map_path("stuck")).await, 404);
}

#[tokio::test]
async fn a_manifest_that_names_no_valid_object_prunes_nothing() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    site.deliver("work", &[site.config_map("kept", "1")]).await;
    let kept = site.has("kept", "1").await;
    for (field, value, cause) in [
        ("namespace", json!(null), "metadata.namespace is missing"),
        ("namespace", json!("nowhere"), "not found"),
        ("name", json!("Not_Valid"), "Invalid value"),
        ("name", json!(null), "metadata.name is missing"),
    ] {
        let mut manifest = site.config_map("kept", "1");
        manifest["metadata"][field] = value;
        site.set_manifests("work", &[manifest]).await;
        site.failed("work", cause).await;
        assert_eq!(site.local().get(&site.config_map_path("kept")).await, kept, "{cause}");
    }

    let mut bad_content = site.config_map("other", "1");
    bad_content["data"] = json!({"not a key": "1"});
    site.set_manifests("work", &[bad_content]).await;
    site.failed("work", "not a key").await;
    assert_eq!(site.local().status(&site.config_map_path("kept")).await, 404);
}
