//! The columns that only some kinds have.

use serde_json::Value;

use crate::{
    objects::{items, text},
    workloads::kinds::group,
};

/// The headings and cells for `object`, of which `status` was reported.
pub fn of(object: &Value, status: &Value) -> Vec<(&'static str, String)> {
    let spec = &object["spec"];
    // A report leaves out a count of zero, but no report is not zero.
    let count = |field: &str| match status.is_object() {
        true => status[field].as_i64().unwrap_or(0).to_string(),
        false => String::new(),
    };
    let out_of = |field: &str, wanted: &Value| match count(field) {
        count if count.is_empty() => format!("?/{}", wanted.as_i64().unwrap_or(1)),
        count => format!("{count}/{}", wanted.as_i64().unwrap_or(1)),
    };
    let is_retained =
        object["metadata"]["labels"][bothy_api::names::label::RETAIN_REPLICAS] == "true";
    let wanted = if is_retained { &status["replicas"] } else { &spec["replicas"] };
    let ready = || ("READY", out_of("readyReplicas", wanted));
    let word = |value: &Value| text(value).to_owned();
    match (group(text(&object["apiVersion"])), text(&object["kind"])) {
        ("apps", "Deployment" | "StatefulSet") => vec![
            ready(),
            ("UP-TO-DATE", count("updatedReplicas")),
            ("AVAILABLE", count("availableReplicas")),
        ],
        ("apps", "ReplicaSet") => vec![ready(), ("AVAILABLE", count("availableReplicas"))],
        ("apps", "DaemonSet") => vec![
            ("DESIRED", count("desiredNumberScheduled")),
            ("READY", count("numberReady")),
            ("UP-TO-DATE", count("updatedNumberScheduled")),
            ("AVAILABLE", count("numberAvailable")),
        ],
        ("batch", "Job") => vec![
            ("COMPLETIONS", out_of("succeeded", &spec["completions"])),
            ("ACTIVE", count("active")),
            ("FAILED", count("failed")),
        ],
        ("batch", "CronJob") => vec![
            ("SCHEDULE", word(&spec["schedule"])),
            ("LAST-SCHEDULE", word(&status["lastScheduleTime"])),
        ],
        ("", "Pod") => {
            let containers = items(&status["containerStatuses"]);
            let ready = containers.iter().filter(|it| it["ready"] == true).count();
            let ready = if status.is_object() { ready.to_string() } else { "?".into() };
            let ready = format!("{ready}/{}", items(&spec["containers"]).len());
            vec![("READY", ready), ("PHASE", word(&status["phase"]))]
        }
        ("", "Namespace" | "PersistentVolume" | "PersistentVolumeClaim") => {
            vec![("PHASE", word(&status["phase"]))]
        }
        ("", "Service") => vec![
            ("TYPE", spec["type"].as_str().unwrap_or("ClusterIP").into()),
            ("EXTERNAL-IP", addresses(status)),
        ],
        ("networking.k8s.io", "Ingress") => vec![("ADDRESS", addresses(status))],
        ("", "ConfigMap" | "Secret") => {
            let maps = ["data", "binaryData", "stringData"].map(|map| object[map].as_object());
            let keys: usize = maps.into_iter().flatten().map(|map| map.len()).sum();
            vec![("KEYS", keys.to_string())]
        }
        ("autoscaling", "HorizontalPodAutoscaler") => {
            vec![("REPLICAS", count("currentReplicas")), ("DESIRED", count("desiredReplicas"))]
        }
        ("policy", "PodDisruptionBudget") => vec![("ALLOWED", count("disruptionsAllowed"))],
        _ => Vec::new(),
    }
}

fn addresses(status: &Value) -> String {
    let points = items(&status["loadBalancer"]["ingress"]).iter();
    Vec::from_iter(points.filter_map(|it| it["ip"].as_str().or(it["hostname"].as_str()))).join(",")
}

/// The images of a pod, or of a workload's pods.
pub fn images(object: &Value) -> Vec<String> {
    let spec = &object["spec"];
    let pods = [spec, &spec["template"]["spec"], &spec["jobTemplate"]["spec"]["template"]["spec"]];
    let containers = pods.into_iter().flat_map(|pod| items(&pod["containers"]));
    containers.map(|container| text(&container["image"]).into()).collect()
}
