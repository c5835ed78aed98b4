//! The defaults that depend on other fields, or on the server.
//!
//! KubeFed overrides first, and the member then fills in defaults. A control plane fills them in
//! first, so after an override they can be wrong. Constant defaults come out the same either way.

use serde_json::{Value, json};

use super::shape::{each, kind_of, pod_spec};
use crate::objects::{items, text};

/// Stands for a value that each server chooses for itself.
pub const ALLOCATED: &str = "(allocated)";

/// `object` with those defaults. Of a list or a map, only what it depends on is modelled.
pub fn filled(object: &Value) -> Value {
    let (kind, mut whole) = (kind_of(object), object.clone());
    if let Some(pod) = pod_spec(object).and_then(|pointer| whole.pointer_mut(pointer)) {
        fill_pod(pod, kind == "v1 Pod");
    }
    if kind.starts_with("rbac.") {
        for subject in each(&mut whole, "/subjects").filter(|it| it["kind"] != "ServiceAccount") {
            fill(subject, "apiGroup", "rbac.authorization.k8s.io");
        }
    }
    let pod_labels = &object["spec"]["template"]["metadata"]["labels"];
    if matches!(kind.as_str(), "batch/v1 Job" | "v1 ReplicationController") {
        whole.get_mut("metadata").into_iter().for_each(|it| fill(it, "labels", pod_labels.clone()));
    }
    let Some(spec) = whole.get_mut("spec") else { return whole };
    match kind.as_str() {
        "apps/v1 Deployment" => fill_strategy(spec.get_mut("strategy")),
        "apps/v1 DaemonSet" | "apps/v1 StatefulSet" => {
            fill_strategy(spec.get_mut("updateStrategy"))
        }
        "batch/v1 Job" => fill_job(spec),
        "v1 ReplicationController" => fill(spec, "selector", pod_labels.clone()),
        "v1 Service" => fill_service(spec),
        "networking.k8s.io/v1 NetworkPolicy" => {
            let egress = (!items(&spec["egress"]).is_empty()).then_some("Egress");
            fill(spec, "policyTypes", Vec::from_iter(["Ingress"].into_iter().chain(egress)));
        }
        _ => {}
    }
    whole
}

fn fill(parent: &mut Value, key: &str, value: impl Into<Value>) {
    let value = value.into();
    if let Some(fields) = parent.as_object_mut().filter(|_| !value.is_null()) {
        fields.entry(key).or_insert(value);
    }
}

fn fill_pod(pod: &mut Value, is_bare: bool) {
    let (name, alias) = (pod["serviceAccountName"].clone(), pod["serviceAccount"].clone());
    fill(pod, "serviceAccount", name);
    fill(pod, "serviceAccountName", alias);
    for list in ["/containers", "/initContainers"] {
        for container in each(pod, list) {
            let policy = pull_policy(text(&container["image"]));
            fill(container, "imagePullPolicy", policy);
            let limits = container["resources"]["limits"].as_object().filter(|_| is_bare).cloned();
            if let Some((limits, resources)) = limits.zip(container.get_mut("resources")) {
                fill(resources, "requests", json!({}));
                for (name, amount) in limits {
                    fill(&mut resources["requests"], &name, amount);
                }
            }
        }
    }
}

fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    let last = name.rsplit_once('/').map_or(name, |(_, last)| last);
    match last.split_once(':') {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

fn fill_strategy(strategy: Option<&mut Value>) {
    if let Some(strategy) = strategy.filter(|it| matches!(text(&it["type"]), "" | "RollingUpdate"))
    {
        fill(strategy, "rollingUpdate", json!({}));
    }
}

fn fill_job(spec: &mut Value) {
    if spec["parallelism"].is_null() {
        fill(spec, "completions", 1);
    }
    let retries = if spec["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX };
    fill(spec, "backoffLimit", retries);
    let when = if spec["podFailurePolicy"].is_null() { "TerminatingOrFailed" } else { "Failed" };
    fill(spec, "podReplacementPolicy", when);
}

fn fill_service(spec: &mut Value) {
    let is_balanced = spec["type"] == "LoadBalancer";
    let is_on_nodes = is_balanced || spec["type"] == "NodePort";
    let gets_ports = is_on_nodes && spec["allocateLoadBalancerNodePorts"] != false;
    for port in each(spec, "/ports") {
        let number = port["port"].clone();
        fill(port, "targetPort", number);
        fill(port, "nodePort", gets_ports.then_some(ALLOCATED));
    }
    let is_external = is_on_nodes || !items(&spec["externalIPs"]).is_empty();
    let is_checked = is_balanced && spec["externalTrafficPolicy"] == "Local";
    let is_sticky = spec["sessionAffinity"] == "ClientIP";
    fill(spec, "externalTrafficPolicy", is_external.then_some("Cluster"));
    fill(spec, "allocateLoadBalancerNodePorts", is_balanced.then_some(true));
    fill(spec, "healthCheckNodePort", is_checked.then_some(ALLOCATED));
    fill(spec, "sessionAffinityConfig", is_sticky.then(|| json!({})));
    if spec["type"] != "ExternalName" {
        let (is_headless, policy) = (spec["clusterIP"] == "None", spec["ipFamilyPolicy"].clone());
        let has_two = items(&spec["ipFamilies"]).len() > 1;
        fill(spec, "clusterIPs", json!([is_headless]));
        fill(spec, "ipFamilies", json!([policy]));
        fill(spec, "ipFamilyPolicy", json!([has_two]));
        fill(spec, "internalTrafficPolicy", "Cluster");
    }
}
