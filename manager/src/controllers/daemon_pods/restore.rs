//! The pod of a rollback: what Kubernetes' controller would have made of the older template.
//!
//! Under `OnDelete` that controller keeps any one pod that a node has, and makes none while one is
//! stopping. So this pod is made right after the newer one is deleted, and waits at a scheduling
//! gate until that has stopped.

use bothy_api::daemon_set::HASH;
use serde_json::{Map, Value, json};

use super::{
    placement::{NOT_READY, implied_tolerations},
    set::DaemonSet,
};
use crate::cache::daemon_pod::ROLLBACK_GATE;

pub fn pod(set: &DaemonSet, template: &Value, hash: &str, node: &str) -> Value {
    // Objects, whatever the revision holds, so that indexing them cannot panic.
    let object = |value: &Value| Value::from(value.as_object().cloned().unwrap_or_else(Map::new));
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();

    let mut labels = object(&template["metadata"]["labels"]);
    labels[HASH] = hash.into();
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "name": set.name, "uid": set.uid,
        "controller": true, "blockOwnerDeletion": true,
    });
    let metadata = json!({
        // Of two pods from the same second, the controller keeps the one whose name comes first.
        "generateName": format!("{}-0", set.name),
        "labels": labels,
        "annotations": object(&template["metadata"]["annotations"]),
        "finalizers": template["metadata"]["finalizers"],
        "ownerReferences": [owner],
    });

    let mut spec = object(&template["spec"]);
    let mut affinity = object(&spec["affinity"]);
    let mut of_nodes = object(&affinity["nodeAffinity"]);
    let here = json!({"key": "metadata.name", "operator": "In", "values": [node]});
    of_nodes["requiredDuringSchedulingIgnoredDuringExecution"] =
        json!({"nodeSelectorTerms": [{"matchFields": [here]}]});
    affinity["nodeAffinity"] = of_nodes;
    (spec["affinity"], spec["nodeName"]) = (affinity, Value::Null);

    let mut gates = list(&spec["schedulingGates"]);
    gates.push(json!({"name": ROLLBACK_GATE}));
    spec["schedulingGates"] = gates.into();

    // The revision that failed may have left the node not ready.
    let implied = implied_tolerations(spec["hostNetwork"] == true).iter();
    let mut tolerations = list(&spec["tolerations"]);
    for (key, effect) in implied.chain(&[(NOT_READY, "NoSchedule")]) {
        tolerations.retain(|one| one["key"] != *key || one["effect"] != *effect);
        tolerations.push(json!({"key": key, "operator": "Exists", "effect": effect}));
    }
    spec["tolerations"] = tolerations.into();
    json!({"metadata": metadata, "spec": spec})
}
