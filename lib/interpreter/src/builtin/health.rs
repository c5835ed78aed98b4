//! Whether an object works.

use serde_json::Value;

use crate::object::{count, group_kind, holds, items, text};

/// A kind without a rule is healthy.
pub fn of(object: &Value) -> bool {
    let (spec, status) = (&object["spec"], &object["status"]);
    let n = |field: &str| count(&status[field]);
    let current = n("observedGeneration") == count(&object["metadata"]["generation"]);
    let rolled_out = |available, updated, desired| {
        current && n(available) >= n(updated) && n(updated) >= desired
    };
    let has_address = || {
        let mut addresses = items(&status["loadBalancer"]["ingress"]).iter();
        addresses.any(|at| !text(&at["ip"]).is_empty() || !text(&at["hostname"]).is_empty())
    };
    match group_kind(object) {
        ("apps", "Deployment" | "StatefulSet") => {
            rolled_out("availableReplicas", "updatedReplicas", count(&spec["replicas"]))
        }
        ("apps", "DaemonSet") => {
            rolled_out("numberAvailable", "updatedNumberScheduled", n("desiredNumberScheduled"))
        }
        ("apps", "ReplicaSet") => current && n("availableReplicas") >= count(&spec["replicas"]),
        ("", "Service") => spec["type"] != "LoadBalancer" || has_address(),
        ("networking.k8s.io", "Ingress") => has_address(),
        ("", "Pod") => {
            status["phase"] == "Succeeded" || status["phase"] == "Running" && holds(status, "Ready")
        }
        ("", "PersistentVolumeClaim") => status["phase"] == "Bound",
        ("policy", "PodDisruptionBudget") => n("currentHealthy") >= n("desiredHealthy"),
        _ => true,
    }
}
