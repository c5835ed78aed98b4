//! Changes and repairs, with the deployment controller running. `openyurt` has the cluster.

use bothy_tests::{Cluster, eventually};
use serde_json::{Value, json};

use super::{App, POOL, Shop, image_for, name, pod, running, template};

pub async fn is_repaired_and_no_other_pool_restarts(cluster: &Cluster, shop: &Shop) {
    let workload = json!({"workloadTemplate": {"deploymentTemplate": template("scale")}});
    let spec = json!({"nodepoolSelector": shop.selector(), "workload": workload});
    let set = shop.create("v1beta1/YurtAppSet", "scale", &spec).await;
    let [moor, quay] = set.runs_in(["moor", "quay"]).await;
    assert_eq!([set.rollouts(&moor).await, set.rollouts(&quay).await], [1, 1]);
    set.tweak(json!([image_for("quay", "till:2")])).await;
    assert_eq!([set.rollouts(&moor).await, set.rollouts(&quay).await], [1, 2]);

    // Neither an autoscaler nor a restart is drift, and both outlast a repair.
    shop.api.patch(&format!("{moor}/scale"), json!({"spec": {"replicas": 4}})).await;
    assert_eq!(set.rollouts(&moor).await, 1);
    let target = format!("deployment/{}", name(&shop.api.get(&moor).await));
    cluster.kubectl().run(&["rollout", "restart", "--namespace", &shop.namespace, &target]).await;
    assert_eq!(set.rollouts(&moor).await, 2);
    shop.api.patch(&moor, json!({"metadata": {"labels": {"theirs": "yes"}}})).await;
    let edited = json!({"name": "till", "image": "till:9"});
    undoes(&set, &moor, pod(json!({"containers": [edited], "hostPID": true}))).await;
    undoes(&set, &moor, json!({"spec": {"minReadySeconds": 3}})).await;
    undoes(&set, &moor, json!({"metadata": {"labels": {"app": null}, "ownerReferences": null}}))
        .await;
    undoes(
        &set,
        &moor,
        json!({"metadata": {"labels": {POOL: null}, "annotations": {"bothy.dev/rendered": "{"}}}),
    )
    .await;

    let labels =
        json!({"deploymentTemplate": {"metadata": {"labels": {"app": null, "tier": "b"}}}});
    let tweaks = json!([{"pools": ["quay"], "tweaks": {"replicas": 3}}]);
    let before = set.rollouts(&moor).await;
    set.edit(json!({"workload": {"workloadTemplate": labels, "workloadTweaks": tweaks}})).await;
    let labels = json!({"app": null, "tier": "b", "theirs": "yes"});
    shop.sees(&moor, json!({"metadata": {"labels": labels}, "spec": {"replicas": 4}})).await;
    assert_eq!(set.rollouts(&moor).await, before);
    undoes(&set, &quay, json!({"spec": {"replicas": 1}})).await;
    shop.api.delete(&quay).await;
    shop.sees(&quay, running("till:1")).await;
    set.runs_in(["moor", "quay"]).await;
}

/// The workload comes back to exactly what it was, and so to the pods that it had.
pub async fn undoes(set: &App<'_>, path: &str, change: Value) {
    let before = set.shop.api.get(path).await;
    set.shop.api.patch(path, change).await;
    let Value::Object(mut metadata) = before["metadata"].clone() else { panic!("{before}") };
    metadata.retain(|field, _| ["uid", "labels", "ownerReferences"].contains(&field.as_str()));
    set.shop.sees(path, json!({"metadata": metadata})).await;
    let is_back = async || set.shop.api.get(path).await["spec"] == before["spec"];
    eventually("the spec to be as it was", is_back).await;
}
