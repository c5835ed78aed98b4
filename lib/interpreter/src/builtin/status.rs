//! The part of an object's status that a member reports.

use serde_json::{Map, Value};

use crate::object::{count, group_kind, text};

const TEMPLATE_GENERATION: &str = "resourcetemplate.karmada.io/generation";

/// The counters of a kind, which members report and the control plane adds up.
pub struct Counters {
    /// Those that the API spells out even when they are zero.
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
}

impl Counters {
    pub fn of(object: &Value) -> Option<Self> {
        let (required, optional): (&[_], &[_]) = match group_kind(object) {
            ("apps", "Deployment") => (
                &[],
                &[
                    "replicas",
                    "updatedReplicas",
                    "readyReplicas",
                    "availableReplicas",
                    "unavailableReplicas",
                ],
            ),
            ("apps", "ReplicaSet") => (&["replicas"], &["readyReplicas", "availableReplicas"]),
            ("apps", "StatefulSet") => (
                &["replicas", "availableReplicas"],
                &["currentReplicas", "updatedReplicas", "readyReplicas"],
            ),
            ("apps", "DaemonSet") => (
                &[
                    "currentNumberScheduled",
                    "desiredNumberScheduled",
                    "numberMisscheduled",
                    "numberReady",
                ],
                &["updatedNumberScheduled", "numberAvailable", "numberUnavailable"],
            ),
            ("batch", "Job") => (&[], &["active", "succeeded", "failed"]),
            ("policy", "PodDisruptionBudget") => {
                (&["disruptionsAllowed", "expectedPods", "desiredHealthy", "currentHealthy"], &[])
            }
            ("autoscaling", "HorizontalPodAutoscaler") => {
                (&["desiredReplicas"], &["currentReplicas"])
            }
            _ => return None,
        };
        Some(Self { required, optional })
    }

    /// Sets each counter in `status` to what `value` gives for its name.
    pub fn write(&self, status: &mut Map<String, Value>, value: impl Fn(&str) -> i64) {
        for name in self.required {
            status.insert((*name).into(), value(name).into());
        }
        for name in self.optional {
            put_count(status, name, value(name));
        }
    }
}

/// Sets a count that the API leaves out when it is zero.
pub fn put_count(status: &mut Map<String, Value>, name: &str, value: i64) {
    match value {
        0 => status.remove(name),
        _ => status.insert(name.into(), value.into()),
    };
}

/// A kind without a rule reports its whole status.
pub fn reflect(object: &Value) -> Option<Value> {
    let status = object.get("status").filter(|status| status.is_object())?;
    let (group, kind) = group_kind(object);
    let mut reflected = Map::new();
    match Counters::of(object) {
        Some(counters) => counters.write(&mut reflected, |name| count(&status[name])),
        None if (group, kind) != ("", "Service") => return Some(status.clone()),
        None if object["spec"]["type"] != "LoadBalancer" => return None,
        None => {}
    }
    if group == "apps" {
        let metadata = &object["metadata"];
        let template = text(&metadata["annotations"][TEMPLATE_GENERATION]).parse();
        put_count(&mut reflected, "generation", count(&metadata["generation"]));
        put_count(&mut reflected, "resourceTemplateGeneration", template.unwrap_or_default());
    }
    let copied: &[&str] = match kind {
        "Deployment" | "ReplicaSet" | "DaemonSet" => &["observedGeneration"],
        "Job" => &["conditions", "startTime", "completionTime"],
        "PodDisruptionBudget" => &["disruptedPods"],
        "Service" => &["loadBalancer"],
        _ => &[],
    };
    for name in copied.iter().filter(|name| !status[name].is_null()) {
        reflected.insert((*name).into(), status[name].clone());
    }
    Some(reflected.into())
}
