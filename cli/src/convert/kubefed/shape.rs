//! What an API server demands of an object, and forms that it would refuse or rewrite.

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_interpreter::set_field;
use serde_json::{Value, json};

use crate::objects::{items, text};

const INGRESS: &str = "networking.k8s.io/v1";

/// `GROUP/VERSION KIND`, to match on.
pub fn kind_of(object: &Value) -> String {
    format!("{} {}", text(&object["apiVersion"]), text(&object["kind"]))
}

/// Where the spec of its pods is.
pub fn pod_spec(object: &Value) -> Option<&'static str> {
    match kind_of(object).as_str() {
        "v1 Pod" => Some("/spec"),
        "batch/v1 CronJob" => Some("/spec/jobTemplate/spec/template/spec"),
        "apps/v1 DaemonSet"
        | "apps/v1 Deployment"
        | "apps/v1 ReplicaSet"
        | "apps/v1 StatefulSet"
        | "batch/v1 Job"
        | "v1 ReplicationController" => Some("/spec/template/spec"),
        _ => None,
    }
}

/// Whether an API server may leave this value out when it stores the object.
pub fn is_blank(value: &Value) -> bool {
    is_empty(value) || value.is_null() || value == "" || value == false || value == 0
}

pub fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(|it| it.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
}

/// The items of the list at `pointer`, if there is one.
pub fn each<'a>(
    object: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    object.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// A server takes a null field for absent.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// A required field that `object` lacks. It knows those that overrides are commonly left to fill in.
pub fn missing(object: &Value) -> Option<String> {
    let (spec, kind) = (&object["spec"], kind_of(object));
    let mut required = Vec::new();
    if let Some(pod) = pod_spec(object) {
        required.push(format!("{pod}/containers"));
        for list in ["containers", "initContainers"].map(|list| format!("{pod}/{list}")) {
            let count = object.pointer(&list).map_or(0, |list| items(list).len());
            required.extend((0..count).map(|index| format!("{list}/{index}/image")));
        }
    }
    let more: &[&str] = match kind.as_str() {
        "batch/v1 CronJob" => &["/spec/schedule"],
        "v1 PersistentVolumeClaim" => &["/spec/accessModes", "/spec/resources/requests/storage"],
        "v1 Service" if spec["type"] == "ExternalName" => &["/spec/externalName"],
        "v1 Service" if spec["clusterIP"] != "None" => &["/spec/ports/0/port"],
        "v1 Secret" if object["type"] == "kubernetes.io/tls" => &["/data/tls.crt", "/data/tls.key"],
        "v1 Secret" if object["type"] == "kubernetes.io/dockerconfigjson" => {
            &["/data/.dockerconfigjson"]
        }
        "networking.k8s.io/v1 Ingress" if spec["defaultBackend"].is_null() => &["/spec/rules"],
        _ if kind.starts_with("rbac.") && kind.ends_with("RoleBinding") => &["/roleRef/name"],
        _ if kind.starts_with("apps/v1 ") && !required.is_empty() => &["/spec/selector"],
        _ => &[],
    };
    required.extend(more.iter().map(|pointer| pointer.to_string()));
    // A key pair may be empty, for somebody else to fill in.
    let is_lacking = |pointer: &String| {
        object.pointer(pointer).is_none_or(|it| is_blank(it) && !pointer.starts_with("/data/tls."))
    };
    required.into_iter().find(is_lacking)
}

/// Writes data as a server stores it: `stringData` in `data`, and null as empty text.
pub fn settle_data(object: &mut Value) {
    let kind = kind_of(object);
    if kind != "v1 Secret" && kind != "v1 ConfigMap" {
        return;
    }
    for map in ["data", "binaryData", "stringData"] {
        let values = object.get_mut(map).and_then(Value::as_object_mut).into_iter().flatten();
        values.filter(|(_, value)| value.is_null()).for_each(|(_, value)| *value = "".into());
    }
    let plain = object["stringData"].as_object().filter(|map| map.values().all(Value::is_string));
    if let Some(plain) = plain.filter(|_| kind == "v1 Secret").cloned() {
        for (key, value) in plain {
            set_field(object, &["data", &key], BASE64_STANDARD.encode(text(&value)).into());
        }
        take(object, "stringData");
    }
}

/// Rewrites an Ingress of the beta form, which no server has taken since Kubernetes 1.22. Returns
/// whether it was one.
pub fn upgrade_ingress(object: &mut Value) -> bool {
    let versions = ["extensions/v1beta1", "networking.k8s.io/v1beta1", INGRESS];
    if object["kind"] != "Ingress" || !versions.contains(&text(&object["apiVersion"])) {
        return false;
    }
    let before = object.clone();
    set_field(object, &["apiVersion"], INGRESS.into());
    if let Some(mut backend) = object.get_mut("spec").and_then(|spec| take(spec, "backend")) {
        upgrade_backend(&mut backend);
        set_field(object, &["spec", "defaultBackend"], backend);
    }
    for path in each(object, "/spec/rules").flat_map(|rule| each(rule, "/http/paths")) {
        path.get_mut("backend").into_iter().for_each(upgrade_backend);
        if path["pathType"].is_null() {
            set_field(path, &["pathType"], json!("ImplementationSpecific"));
        }
    }
    *object != before
}

fn upgrade_backend(backend: &mut Value) {
    if let Some(name) = take(backend, "serviceName") {
        set_field(backend, &["service", "name"], name);
    }
    if let Some(port) = take(backend, "servicePort") {
        let field = if port.is_string() { "name" } else { "number" };
        set_field(backend, &["service", "port", field], port);
    }
}

pub fn take(object: &mut Value, key: &str) -> Option<Value> {
    object.as_object_mut()?.remove(key)
}
