//! What the CRDs keep, and what they refuse.

use serde_json::{Value, json};

use super::{super::managed, Shop, image_for, in_pool, template};

const SET: &str = "v1beta1/YurtAppSet";

#[tokio::test]
async fn both_versions_keep_every_field_and_mistakes_are_refused() {
    let shop = Shop::open(&Box::pin(managed()).await.0).await;
    let templates = json!({"deploymentTemplate": template("till")});
    let selector = json!({"matchLabels": {"app": "till"}, "matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]});
    let mut tweak = image_for("none", "till:2");
    tweak["nodepoolSelector"] = shop.selector();
    tweak["tweaks"]["replicas"] = 1.into();
    tweak["tweaks"]["patches"] = json!([{"operation": "add", "path": "/a", "value": [{"b": 1}]}]);
    let newer = json!({
        "pools": ["none"], "nodepoolSelector": shop.selector(),
        "workload": {"workloadTemplate": templates, "workloadTweaks": [tweak]},
    });
    let toleration = json!({"key": "a", "operator": "Equal", "value": "b", "effect": "NoExecute", "tolerationSeconds": 1});
    let entry = json!({
        "name": "quay", "replicas": 0, "nodeSelectorTerm": in_pool("quay"), "tolerations": [toleration],
        "patch": {"spec": {"paused": true}},
    });
    let older = json!({"selector": selector, "workloadTemplate": templates, "topology": {"pools": [entry]}});
    for (name, written, read, spec) in [
        ("newer", SET, "v1alpha1/YurtAppSet", &newer),
        ("older", "v1alpha1/YurtAppSet", SET, &older),
    ] {
        shop.create(written, name, spec).await;
        let mut expected = spec.clone();
        expected["revisionHistoryLimit"] = 10.into();
        assert_eq!(
            shop.api.get(&format!("{}/{name}", shop.collection(read))).await["spec"],
            expected
        );
    }

    let with = |spec: &Value, field: &str, value: Value| {
        let mut spec = spec.clone();
        spec[field] = value;
        spec
    };
    let no_values = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
    for (kind, spec, cause) in [
        (SET, json!({}), "give workload, or else"),
        (SET, with(&newer, "selector", selector.clone()), "cannot be mixed"),
        (SET, with(&older, "pools", json!(["a"])), "cannot be mixed"),
        (SET, with(&newer, "workload", json!({"workloadTemplate": {}})), "give either"),
        (SET, with(&newer, "nodepoolSelector", no_values), "need values"),
        (SET, with(&newer, "revisionHistoryLimit", json!(-1)), "greater than or equal to 0"),
        (SET, with(&older, "selector", json!({})), "cannot be empty"),
        (SET, with(&older, "topology", json!({"pools": [entry, entry]})), "Duplicate value"),
        (
            "v1alpha1/YurtAppDaemon",
            json!({"selector": selector, "workloadTemplate": templates}),
            "nodepoolSelector: Required",
        ),
    ] {
        let reply = shop.offer(kind, "wrong", &spec).await;
        assert!(reply.status == 422 && reply.text().contains(cause), "{cause}: {reply:?}");
    }
    assert_eq!(shop.offer(SET, &"a".repeat(64), &newer).await.status, 422);
    let other = json!({"deploymentTemplate": null, "statefulSetTemplate": template("till")});
    let change = shop.api.request("PATCH", &format!("{}/newer", shop.collection(SET)));
    let change = change.json(&json!({"spec": {"workload": {"workloadTemplate": other}}}));
    let reply = change.header("content-type", "application/merge-patch+json").send().await;
    assert!(reply.text().contains("kind of the template cannot be changed"), "{reply:?}");
}
