//! The annotations that choose how an object is updated and deleted.

use bothy_tests::eventually;
use serde_json::{Value, json};

use super::site::{Site, collection, gone, patch_as, path, uid};

fn with(mut manifest: Value, key: &str, value: &str) -> Value {
    manifest["metadata"]["annotations"][format!("bothy.dev/{key}")] = value.into();
    manifest
}

#[tokio::test]
async fn an_object_is_replaced_or_only_created_as_its_annotation_says() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let names = ["server-side-apply", "replace", "create-only"];
    let all = |value| names.map(|name| with(site.config_map(name, value), "update-strategy", name));
    site.deliver("app", &all("1")).await;
    let addition = json!({"data": {"local": "x"}, "metadata": {"labels": {"local": "x"}}});
    for name in names {
        patch_as(&site.local(), "operator", &site.config_map_path(name), addition.clone()).await;
    }
    site.set_manifests("app", &all("2")).await;
    site.applied("app").await;
    let wanted =
        [json!({"key": "2", "local": "x"}), json!({"key": "2"}), json!({"key": "1", "local": "x"})];
    for (name, data) in names.into_iter().zip(wanted) {
        let live = site.local().get(&site.config_map_path(name)).await;
        assert_eq!((&live["data"], &live["metadata"]["labels"]["local"]), (&data, &json!("x")));
    }

    let edit = json!({"data": {"key": "edited"}, "metadata": {"labels": null}});
    for (name, value) in [("replace", "2"), ("create-only", "edited")] {
        let at = site.config_map_path(name);
        patch_as(&site.local(), "kubectl-edit", &at, edit.clone()).await;
        let live = site.sees(&at, |it| it["metadata"]["labels"]["karmada.io/managed"] == "true");
        assert_eq!(live.await["data"]["key"], value);
    }
    site.local().delete(&site.config_map_path("create-only")).await;
    site.has("create-only", "2").await;

    site.set_manifests("app", &[with(site.config_map("replace", "3"), "update-strategy", "put")])
        .await;
    site.failed("app", r#"bothy.dev/update-strategy is "put""#).await;
    site.told("app", "SyncFailed").await;
    site.has("replace", "2").await;
    site.set_manifests("app", &[with(site.config_map("replace", "3"), "strategy", "replace")])
        .await;
    assert!(site.applied("app").await.contains("not act on the annotation bothy.dev/strategy"));
}

#[tokio::test]
async fn a_change_to_an_immutable_field_recreates_only_on_request_and_only_for_a_valid_object() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let selecting = |app: &str, image: &str, recreate: &str| {
        let mut deployment = site.deployment(app, image);
        deployment["metadata"]["name"] = "web".into();
        [with(deployment, "recreate-on-immutable-change", recreate)]
    };
    let at = path(&selecting("a", "", "")[0]);
    site.deliver("app", &selecting("a", "web:1", "true")).await;
    let first = site.local().get(&at).await;
    for (manifests, says) in [
        (selecting("b", "web:1", "false"), "field is immutable"),
        (selecting("b", "", "true"), "it is not recreated"),
    ] {
        site.set_manifests("app", &manifests).await;
        site.failed("app", says).await;
        assert_eq!(site.local().get(&at).await, first);
        site.reports("app", |all| all.len() == 1).await;
    }
    site.set_manifests("app", &selecting("b", "web:1", "true")).await;
    site.applied("app").await;
    let second = site.local().get(&at).await;
    assert_ne!(uid(&second), uid(&first));
    assert_eq!(second["spec"]["selector"]["matchLabels"]["app"], "b");

    // No controller runs here to fill in the quota's status.
    let quotas = format!("/api/v1/namespaces/{}/resourcequotas", site.namespace);
    let none = json!({"full.storageclass.storage.k8s.io/persistentvolumeclaims": "0"});
    site.local().create(&quotas, json!({"metadata": {"name": "q"}, "spec": {"hard": none}})).await;
    let status = json!({"status": {"hard": none, "used": none}});
    site.local().patch(&format!("{quotas}/q/status"), status).await;
    let claim = |class: &str| {
        let spec = json!({"spec": {
            "storageClassName": class,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        }});
        let claim = site.manifest("v1", "PersistentVolumeClaim", "data", spec);
        [with(claim, "recreate-on-immutable-change", "true")]
    };
    // Admission learns of a quota through a watch.
    let trial = format!("{}?dryRun=All", collection(&claim("")[0]));
    eventually("the quota to hold", async || {
        let request = site.local().request("POST", &trial).json(&claim("full")[0]);
        request.send().await.text().contains("exceeded quota")
    })
    .await;
    site.deliver("claim", &claim("roomy")).await;
    let before = site.local().get(&path(&claim("")[0])).await;
    site.set_manifests("claim", &claim("full")).await;
    assert!(site.failed("claim", "exceeded quota").await.contains("it is not recreated"));
    assert_eq!(site.local().get(&path(&before)).await, before);
}

#[tokio::test]
async fn a_deletion_has_the_chosen_propagation_and_grace_period() {
    let site = Site::shared().await;
    let _agent = site.agent().start().await;
    let accounts = format!("/api/v1/namespaces/{}/serviceaccounts", site.namespace);
    let account = json!({"metadata": {"name": "default"}});
    site.local().request("POST", &accounts).json(&account).send().await;
    let spec = json!({"spec": {"nodeName": "n", "containers": [{"name": "a", "image": "a"}]}});
    let pod = with(site.manifest("v1", "Pod", "pod", spec), "deletion-grace-period-seconds", "77");
    let [orphaning, waiting] = [("orphaning", "Orphan"), ("waiting", "Foreground")]
        .map(|(name, policy)| with(site.config_map(name, "1"), "deletion-propagation", policy));
    site.deliver("app", &[pod.clone(), orphaning.clone(), waiting.clone()]).await;

    // No garbage collector runs here, so the finalizers that ask for its work stay to be seen.
    site.set_manifests("app", &[pod.clone(), waiting.clone()]).await;
    site.sees(&path(&orphaning), |live| live["metadata"]["finalizers"] == json!(["orphan"])).await;
    site.central().delete(&site.work_path("app")).await;
    site.failed("app", "waiting for it and its dependents").await;
    assert_eq!(site.local().get(&path(&pod)).await["metadata"]["deletionGracePeriodSeconds"], 77);
    let finalizers = site.local().get(&path(&waiting)).await["metadata"]["finalizers"].take();
    assert_eq!(finalizers, json!(["foregroundDeletion"]));
    site.local().patch(&path(&waiting), json!({"metadata": {"finalizers": null}})).await;
    gone(&site.central(), &site.work_path("app")).await;
}
