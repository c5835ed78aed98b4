//! Takes from a template what holds only at the control plane.

use bothy_interpreter::{items, text};
use serde_json::Value;

#[rustfmt::skip]
const METADATA: [&str; 10] = [
    "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
    "deletionGracePeriodSeconds", "managedFields", "selfLink", "ownerReferences", "finalizers",
];
const JOB_LABELS: [&str; 4] = [
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];
const BOUND_BY_CONTROLLER: &str = "pv.kubernetes.io/bound-by-controller";

/// Removes the status, and what the API server and its controllers have filled in.
pub fn prune(object: &mut Value) {
    let name = text(&object["metadata"]["name"]).to_owned();
    let kind = format!("{} {}", text(&object["apiVersion"]), text(&object["kind"]));
    remove(object, "", &["status"]);
    remove(object, "/metadata", &METADATA);
    let annotations: &[&str] = match kind.as_str() {
        "apps/v1 Deployment" => {
            &["deployment.kubernetes.io/revision", "deployment.kubernetes.io/revision-history"]
        }
        "apps/v1 DaemonSet" => &["deprecated.daemonset.template.generation"],
        "batch/v1 Job" => {
            remove(object, "/spec", &["ttlSecondsAfterFinished"]);
            if object["spec"]["manualSelector"] != true {
                for place in ["/metadata/labels", "/spec/template/metadata/labels"] {
                    remove(object, place, &JOB_LABELS);
                }
                remove(object, "/spec", &["selector"]);
            }
            &[]
        }
        "v1 Service" if object["spec"]["clusterIP"] != "None" => {
            remove(object, "/spec", &["clusterIP", "clusterIPs"]);
            &[]
        }
        "v1 ServiceAccount" => {
            let prefix = format!("{name}-token-");
            drop_named(object.get_mut("secrets"), |secret| secret.starts_with(&prefix));
            &[]
        }
        "v1 Secret" if object["type"] == "kubernetes.io/service-account-token" => {
            remove(object, "", &["data"]);
            &["kubernetes.io/service-account.uid"]
        }
        "v1 PersistentVolumeClaim" | "v1 PersistentVolume" => {
            if object["metadata"]["annotations"][BOUND_BY_CONTROLLER].is_string() {
                remove(object, "/spec", &["volumeName", "claimRef"]);
            }
            &[
                "volume.kubernetes.io/selected-node",
                "volume.kubernetes.io/storage-provisioner",
                "volume.beta.kubernetes.io/storage-provisioner",
                "pv.kubernetes.io/bind-completed",
                BOUND_BY_CONTROLLER,
            ]
        }
        "v1 Pod" => {
            token_volume(object);
            &[]
        }
        _ => &[],
    };
    remove(object, "/metadata/annotations", annotations);
}

/// Removes `managedFields`, and first what only they show to be Kubernetes' own doing: the node that
/// a scheduler chose for a Pod.
pub fn forget_managers(object: &mut Value) {
    let managers = items(&object["metadata"]["managedFields"]);
    let chose = |manager: &Value| manager["fieldsV1"]["f:spec"]["f:nodeName"].is_object();
    if object["kind"] == "Pod" && !managers.is_empty() && !managers.iter().any(chose) {
        remove(object, "/spec", &["nodeName"]);
    }
    remove(object, "/metadata", &["managedFields"]);
}

/// Each member's API server adds its own.
fn token_volume(pod: &mut Value) {
    let is_token = |name: &str| name.starts_with("kube-api-access-");
    drop_named(pod.pointer_mut("/spec/volumes"), is_token);
    for list in ["/spec/containers", "/spec/initContainers"] {
        for container in pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            drop_named(container.get_mut("volumeMounts"), is_token);
        }
    }
}

fn drop_named(list: Option<&mut Value>, unwanted: impl Fn(&str) -> bool) {
    if let Some(Value::Array(list)) = list {
        list.retain(|item| !unwanted(text(&item["name"])));
    }
}

/// Removes `keys` from the object at `pointer`, if there is one.
pub fn remove(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
        keys.iter().for_each(|key| drop(fields.remove(*key)));
    }
}
