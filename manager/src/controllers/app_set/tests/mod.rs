//! The decisions. What needs the API server's defaults is in `tests/e2e/manager/app_sets`.

mod patches;
mod properties;
mod records;
mod rendering;
mod seals;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    json::Outcome,
    objects::Set,
    recipe::Recipe,
    render::{Goal, render},
};
use crate::cache::Pool;

fn template() -> Value {
    let labels = json!({"app": "till"});
    let pod = json!({
        "initContainers": [{"name": "setup", "image": "setup:1"}],
        "containers": [{"name": "till", "image": "till:1", "args": ["a", "b"]}],
    });
    json!({
        "metadata": {"labels": {"team": "shop"}},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

fn set(kind: &str, spec: Value) -> Set {
    let metadata = json!({"namespace": "shop", "name": "till", "uid": "1", "generation": 1});
    let set = json!({"apiVersion": "apps.openyurt.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec});
    serde_json::from_value(set).unwrap()
}

fn tweaked(tweaks: Value) -> Set {
    let workload =
        json!({"workloadTemplate": {"deploymentTemplate": template()}, "workloadTweaks": tweaks});
    set("YurtAppSet", json!({"nodepoolSelector": {}, "workload": workload}))
}

/// A set with a topology, or a daemon.
fn older(kind: &str, mut spec: Value) -> Set {
    spec["selector"] = json!({"matchLabels": {"app": "till"}});
    spec["workloadTemplate"] = json!({"deploymentTemplate": template()});
    set(kind, spec)
}

fn pool(name: &str) -> Arc<Pool> {
    let spec = json!({"taints": [{"key": "site", "value": name, "effect": "NoSchedule"}]});
    let pool = json!({"metadata": {"name": name, "labels": {"site": name}}, "spec": spec});
    Arc::new(serde_json::from_value(pool).unwrap())
}

fn goal(set: &Set, name: &str) -> Outcome<Goal> {
    render(&Recipe::new(set)?, &pool(name), false)
}
