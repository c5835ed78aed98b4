//! From a Work to objects in the member, and back to a condition.

use std::time::Instant;

use bothy_tests::{Link, User, crd, eventually, unique};
use serde_json::{Value, json};

use super::site::{FINALIZER, Site, gone, metric_is, patch_as, path, uid};

#[tokio::test]
async fn a_work_is_applied_updated_pruned_and_deleted_without_the_right_to_patch_it() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let mut first = site.config_map("first", "one");
    first["data"]["extra"] = "dropped later".into();
    site.deliver("app", &[first, site.config_map("second", "two")]).await;
    let created = site.has("first", "one").await;
    assert_eq!(created["metadata"]["labels"]["karmada.io/managed"], "true");
    assert_eq!(created["metadata"]["annotations"]["work.karmada.io/name"], "app");
    site.condition("app", "Dispatching", "True", "").await;

    let patch = site.control_plane.api(&site.user()).request("PATCH", &site.work_path("app"));
    let patch = patch.json(&json!({})).header("content-type", "application/merge-patch+json");
    assert_eq!(patch.send().await.status, 403);

    site.set_manifests("app", &[site.config_map("first", "changed")]).await;
    site.applied("app").await;
    let updated = site.local().get(&site.config_map_path("first")).await;
    assert_eq!((&updated["data"], uid(&updated)), (&json!({"key": "changed"}), uid(&created)));
    assert_eq!(site.local().status(&site.config_map_path("second")).await, 404);

    site.delete("app").await;
    assert_eq!(site.local().status(&site.config_map_path("first")).await, 404);
}

#[tokio::test]
async fn the_crd_keeps_every_field_of_karmadas_and_the_agent_keeps_what_others_wrote() {
    let site = Site::shared().await;
    let spec = json!({
        "suspendDispatching": false,
        "preserveResourcesOnDeletion": false,
        "workload": {"manifests": [site.config_map("one", "1")]},
    });
    assert_eq!(site.create_with("full", &[FINALIZER], spec.clone()).await["spec"], spec);
    let status = json!({
        "conditions": [{
            "type": "Available", "status": "Unknown", "reason": "Testing", "message": "",
            "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
        }],
        "manifestStatuses": [{
            "health": "Unhealthy",
            "status": {"any": {"thing": [1]}},
            "identifier": {
                "ordinal": 0, "group": "apps", "version": "v1", "kind": "Deployment",
                "resource": "", "namespace": "a", "name": "b",
            },
        }],
    });
    let status_path = format!("{}/status", site.work_path("full"));
    assert_eq!(
        site.central().patch(&status_path, json!({"status": status})).await["status"],
        status
    );
    assert_eq!(site.create_with("empty", &[], json!({})).await["spec"], json!({}));

    let _agent = site.agent().start().await;
    site.applied("empty").await;
    site.applied("full").await;
    let after = site.central().get(&site.work_path("full")).await;
    assert_eq!(after["status"]["conditions"][0], status["conditions"][0]);
    assert_eq!(after["status"]["manifestStatuses"][0]["identifier"]["name"], "one");
}

#[tokio::test]
async fn bad_manifests_are_named_and_hold_up_nothing() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    site.deliver("mixed", &[site.config_map("misspelt", "kept")]).await;
    let mut misspelt = site.config_map("misspelt", "kept");
    misspelt["kind"] = "Configmap".into();
    let mut homeless = site.config_map("homeless", "");
    homeless["metadata"]["namespace"] = Value::Null;
    let manifests = [
        site.manifest("v1", "ConfigMap", "invalid", json!({"data": {"not a key!": ""}})),
        json!({"kind": "ConfigMap"}),
        site.config_map("a/b", ""),
        misspelt,
        homeless,
        site.config_map("good", "1"),
        site.config_map("good", "2"),
    ];
    site.set_manifests("mixed", &manifests).await;
    let message = site.failed("mixed", "(1/7)").await;
    for cause in [
        "not a key!",
        "manifest 1: apiVersion is missing",
        "\"a/b\" is not a valid name",
        "no such kind in v1",
        "metadata.namespace is missing",
        "more than once",
    ] {
        assert!(message.contains(cause), "{cause:?} is not in {message:?}");
    }
    site.has("misspelt", "kept").await;
    site.reports("mixed", |all| all[0]["identifier"]["ordinal"] == 5).await;
    site.local().delete(&site.config_map_path("good")).await;
    site.has("good", "1").await;
    site.delete("mixed").await;
    assert_eq!(site.local().status(&site.config_map_path("misspelt")).await, 404);
}

#[tokio::test]
async fn a_work_nested_beyond_the_parsers_limit_spoils_no_listing() {
    let site = Site::shared().await;
    let deep = (0..200).fold(json!(1), |inner, _| json!({"a": inner}));
    let manifests = [
        site.manifest("v1", "ConfigMap", "deep", json!({"x": deep})),
        site.config_map("flat", "1"),
    ];
    let work = json!({
        "apiVersion": "work.karmada.io/v1alpha1",
        "kind": "Work",
        "metadata": {"name": "deep"},
        "spec": {"workload": {"manifests": manifests}},
    });
    site.central().request("POST", &site.work_path("")).json(&work).send().await.success().unwrap();
    let _agent = site.agent().start().await;
    site.has("flat", "1").await;
    eventually("the Work to say why", async || {
        let work = site.central().request("GET", &site.work_path("deep")).send().await;
        work.text().contains("nested more than 100 levels")
    })
    .await;
}

#[tokio::test]
async fn a_webhook_that_hangs_holds_up_no_other_work_even_with_one_worker() {
    let site = Site::shared().await;
    let silent = Link::to(site.member);
    silent.cut();
    let hook = json!({"metadata": {"name": site.name}, "webhooks": [{
        "name": "silent.example.com",
        "clientConfig": {"url": silent.url()},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["*"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    }]});
    let hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    site.local().create(hooks, hook).await;
    let agent = site.agent().flag("concurrent-work-syncs", "1").start().await;
    // The API server takes a moment to notice a new webhook.
    let secret = |name: &str| site.manifest("v1", "Secret", name, json!({}));
    site.create("slow", &[secret(&unique("try"))]).await;
    eventually("the webhook to be called", async || {
        site.set_manifests("slow", &[secret(&unique("try"))]).await;
        silent.traffic().opened > 0
    })
    .await;

    site.barrier().await;
    assert_eq!(agent.metric("bothy_works_failures_total").await, Some(0.0));
    site.local().delete(&format!("{hooks}/{}", site.name)).await;
    silent.refuse();
    site.applied("slow").await;
}

#[tokio::test]
async fn namespaces_and_crds_go_first_and_a_resource_waits_for_its_crd() {
    let site = Site::shared().await;
    let agent = site.agent().start().await;
    let (version, namespace) = (format!("{}.example.com/v1", unique("g")), unique("made"));
    let mut widget = site.manifest(&version, "Widget", "w", json!({"size": 1}));
    widget["metadata"]["namespace"] = namespace.as_str().into();
    let home = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
    site.deliver("bundle", &[widget.clone(), crd(&version, "Widget"), home]).await;
    assert_eq!(site.local().get(&path(&widget)).await["size"], 1);
    assert!(!agent.log().contains("not found"), "{}", agent.log());

    let version = format!("{}.example.com/v1", unique("g"));
    let definition = crd(&version, "Widget");
    let early = site.manifest(&version, "Widget", "w", json!({"size": 2}));
    site.create("early", std::slice::from_ref(&early)).await;
    site.failed("early", "no such kind").await;
    site.local().apply(&path(&definition), definition.clone()).await;
    site.sees(&path(&definition), |live| {
        let mut conditions = live["status"]["conditions"].as_array().into_iter().flatten();
        conditions.any(|it| it["type"] == "Established" && it["status"] == "True")
    })
    .await;
    let established = Instant::now();
    site.sees(&path(&early), |_| true).await;
    println!("the resource existed {:?} after its CRD was established", established.elapsed());
    site.applied("early").await;
    patch_as(&site.local(), "kubectl-edit", &path(&early), json!({"size": 3, "more": true})).await;
    site.sees(&path(&early), |live| live["size"] == 2 && live["more"].is_null()).await;

    site.local().delete(&path(&definition)).await;
    site.failed("early", "no such kind").await;
    site.delete("early").await;
}

#[tokio::test]
async fn a_manifest_that_apply_refuses_still_lands_and_is_kept() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let with_duplicates = |image| {
        let mut deployment = site.deployment("twice", image);
        deployment["spec"]["template"]["spec"]["containers"][0]["env"] =
            json!([{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]);
        deployment
    };
    let at = path(&with_duplicates(""));
    let container = |live: &Value| live["spec"]["template"]["spec"]["containers"][0].clone();
    site.create("twice", &[with_duplicates("web:1")]).await;
    assert!(site.applied("twice").await.contains("duplicate entries"));

    let label = |key: &str| json!({"metadata": {"labels": {key: "yes"}}});
    patch_as(&site.local(), "operator", &at, label("foreign")).await;
    patch_as(&site.local(), "kubectl-label", &at, label("hand")).await;
    site.sees(&at, |live| live["metadata"]["labels"]["hand"].is_null()).await;
    site.set_manifests("twice", &[with_duplicates("web:2")]).await;
    let live = site.sees(&at, |live| container(live)["image"] == "web:2").await;
    assert_eq!(container(&live)["env"].as_array().unwrap().len(), 2);
    assert_eq!(live["metadata"]["labels"]["foreign"], "yes");

    site.set_manifests("twice", &[site.deployment("twice", "web:3")]).await;
    assert_eq!(site.applied("twice").await, "Manifest has been successfully applied");
    assert_eq!(container(&site.local().get(&at).await)["env"], Value::Null);
}

#[tokio::test]
async fn a_suspended_work_is_neither_applied_nor_repaired_but_is_deleted() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    site.deliver("paused", &[site.config_map("one", "old"), site.config_map("two", "old")]).await;
    let manifests = [site.config_map("one", "new")];
    site.edit("paused", json!({"suspendDispatching": true, "workload": {"manifests": manifests}}))
        .await;
    site.condition("paused", "Dispatching", "False", "suspended").await;
    site.local().patch(&site.config_map_path("one"), json!({"data": {"key": "edited"}})).await;
    site.barrier().await;
    site.has("one", "edited").await;
    site.has("two", "old").await;
    site.local().delete(&site.config_map_path("one")).await;
    site.reports("paused", |statuses| statuses.is_empty()).await;

    site.edit("paused", json!({"suspendDispatching": false})).await;
    site.has("one", "new").await;
    gone(&site.local(), &site.config_map_path("two")).await;

    site.edit("paused", json!({"suspendDispatching": true})).await;
    site.delete("paused").await;
    assert_eq!(site.local().status(&site.config_map_path("one")).await, 404);
}

#[tokio::test]
async fn both_roles_serve_from_one_process_after_a_restart_offline() {
    let site = Site::shared().await;
    let node = site.control_plane.kubeconfig(&User::admin());
    let agent = site.agent().node(&unique("node"), &site.link.url(), &node).start().await;
    let central = format!("/api/v1/namespaces/{}/configmaps", site.control_plane.namespace().await);
    site.central().create(&central, json!({"metadata": {"name": "cached"}})).await;
    let mut watch = agent.api().watch(&central).await;
    assert_eq!(watch.next().await["object"]["metadata"]["name"], "cached");
    drop(watch);
    site.deliver("app", &[site.config_map("delivered", "1")]).await;

    site.link.refuse();
    assert!(agent.terminate().await.success());
    site.local().delete(&site.config_map_path("delivered")).await;
    agent.restart().await;
    site.has("delivered", "1").await;
    assert_eq!(agent.api().get(&central).await["items"][0]["metadata"]["name"], "cached");
    metric_is(&agent, "bothy_works_repairs_total", 1.0).await;
}
