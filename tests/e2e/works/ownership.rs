//! Objects that were there before, and objects that two Works want.

use serde_json::{Value, json};

use super::site::{Site, collection, patch_as, path, uid};

async fn create_as(site: &Site<'_>, manager: &str, object: Value) -> Value {
    site.local().create(&format!("{}?fieldManager={manager}", collection(&object)), object).await
}

#[tokio::test]
async fn an_existing_object_is_left_alone_unless_the_work_says_overwrite() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let mut existing = site.config_map("clash", "local");
    existing["data"]["older"] = "than the Work".into();
    let existing = create_as(&site, "kubectl-create", existing).await;
    let at = path(&existing);

    site.create("polite", &[site.config_map("clash", "central")]).await;
    site.failed("polite", "already exists").await;
    site.delete("polite").await;
    assert_eq!(site.local().get(&at).await, existing);

    let mut manifest = site.config_map("clash", "central");
    manifest["metadata"]["annotations"] =
        json!({"work.karmada.io/conflict-resolution": "overwrite"});
    site.deliver("firm", &[manifest]).await;
    let edit = json!({"data": {"newer": "hand"}, "metadata": {"annotations": null}});
    patch_as(&site.local(), "kubectl-create", &at, edit).await;
    let adopted = site.sees(&at, |live| live["data"]["newer"].is_null()).await;
    assert_eq!(adopted["data"], json!({"key": "central", "older": "than the Work"}));
    assert_eq!(uid(&adopted), uid(&existing));
}

#[tokio::test]
async fn objects_of_karmada_agent_are_taken_over_unchanged_with_their_fields() {
    let site = Site::shared().await;
    let mut manifest = site.deployment("web", "web:1");
    manifest["metadata"]["labels"] = json!({"karmada.io/managed": "true", "dropped": "later"});
    manifest["metadata"]["annotations"] = json!({
        "work.karmada.io/name": "web",
        "work.karmada.io/namespace": format!("karmada-es-{}", site.name),
    });
    manifest["spec"]["template"]["spec"]["containers"][0]["env"] = json!([{"name": "DROPPED"}]);
    let before = create_as(&site, "karmada-agent", manifest.clone()).await;
    let _agent = site.agent().start().await;
    site.deliver("web", &[manifest]).await;

    let after = site.local().get(&path(&before)).await;
    assert_eq!((uid(&after), &after["spec"]), (uid(&before), &before["spec"]));
    assert_eq!(after["metadata"]["generation"], 1);
    let owners = after["metadata"]["managedFields"].as_array().unwrap();
    assert_eq!(owners.iter().map(|owner| &owner["manager"]).collect::<Vec<_>>(), ["bothy"]);

    site.set_manifests("web", &[site.deployment("web", "web:1")]).await;
    site.applied("web").await;
    let after = site.local().get(&path(&before)).await;
    assert_eq!(after["metadata"]["labels"], json!({"karmada.io/managed": "true"}));
    assert_eq!(after["spec"]["template"]["spec"]["containers"][0]["env"], Value::Null);
}

#[tokio::test]
async fn of_two_claimants_the_second_is_told_and_neither_deletes_the_others_object() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    site.deliver("holder", &[site.config_map("shared", "holder")]).await;
    let original = site.has("shared", "holder").await;
    for rival in ["another", "heir"] {
        site.create(rival, &[site.config_map("shared", rival)]).await;
        site.failed(rival, "Work holder also claims it").await;
    }
    site.delete("another").await;
    assert_eq!(site.local().get(&path(&original)).await, original);

    site.delete("holder").await;
    site.applied("heir").await;
    assert_eq!(uid(&site.has("shared", "heir").await), uid(&original));
    site.delete("heir").await;
    assert_eq!(site.local().status(&path(&original)).await, 404);
}

#[tokio::test]
async fn a_namespace_on_a_cluster_scoped_manifest_does_not_make_it_another_object() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let name = format!("system:{}", site.name);
    let mut role = site.manifest("rbac.authorization.k8s.io/v1", "ClusterRole", &name, json!({}));
    site.deliver("role", &[role.clone()]).await;
    role["metadata"] = json!({"name": name});
    let before = site.local().get(&path(&role)).await;
    site.set_manifests("role", &[role.clone()]).await;
    site.applied("role").await;
    assert_eq!(uid(&site.local().get(&path(&role)).await), uid(&before));
    site.delete("role").await;
    assert_eq!(site.local().status(&path(&role)).await, 404);
}

#[tokio::test]
async fn a_work_that_only_reports_an_object_never_deletes_it() {
    let site = Site::shared().await;
    let agent = site.agent().start().await;
    // As an EndpointSlice has it, from its Service.
    let mut reported = site.config_map("reported", "local");
    reported["metadata"]["labels"] = json!({"karmada.io/managed": "true"});
    let live = create_as(&site, "controller", reported.clone()).await;
    let spec = json!({"suspendDispatching": true, "workload": {"manifests": [reported]}});
    site.create_with("report", &[], spec).await;
    site.condition("report", "Dispatching", "False", "").await;
    site.delete("report").await;
    super::site::metric_is(&agent, "bothy_works_stored", 0.0).await;
    assert_eq!(site.local().get(&path(&live)).await, live);
}
