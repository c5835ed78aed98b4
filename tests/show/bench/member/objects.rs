//! What the loads are made of.

use serde_json::{Map, Value, json};

/// On the control plane it holds the resource templates, and in the member their copies.
pub const NAMESPACE: &str = "shop";
pub const PODS_PER_NODE: usize = 100;

/// The same objects for each side and in each run.
struct Ids(fastrand::Rng);

impl Ids {
    fn of(number: usize) -> Self {
        Self(fastrand::Rng::with_seed(number as u64))
    }

    fn hex(&mut self, length: usize) -> String {
        (0..length).map(|_| self.0.digit(16)).collect()
    }

    fn uid(&mut self) -> String {
        [8, 4, 4, 4, 12].map(|length| self.hex(length)).join("-")
    }
}

/// A Work as Karmada makes it from a resource template, with all its labels and annotations.
pub fn work(cluster: &str, number: usize, mut manifest: Value) -> Value {
    let mut ids = Ids::of(number);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let (name, kind) = (text(&manifest["metadata"]["name"]), text(&manifest["kind"]));
    let (work, binding) = (format!("{name}-{}", ids.hex(10)), format!("{name}-{kind}"));
    let labels = json!({
        "resourcebinding.karmada.io/permanent-id": ids.uid(),
        "work.karmada.io/permanent-id": ids.uid(),
    });
    let annotations = json!({
        "resourcebinding.karmada.io/name": binding.to_lowercase(),
        "resourcebinding.karmada.io/namespace": NAMESPACE,
        "work.karmada.io/conflict-resolution": "abort",
    });
    let own_labels = json!({
        "app": name,
        "karmada.io/managed": "true",
        "propagationpolicy.karmada.io/permanent-id": Ids::of(usize::MAX).uid(),
    });
    let own_annotations = json!({
        "propagationpolicy.karmada.io/name": "everywhere",
        "propagationpolicy.karmada.io/namespace": NAMESPACE,
        "resourcetemplate.karmada.io/generation": "1",
        "resourcetemplate.karmada.io/managed-annotations": "",
        "resourcetemplate.karmada.io/managed-labels": "",
        "resourcetemplate.karmada.io/uid": ids.uid(),
        "work.karmada.io/name": work,
        "work.karmada.io/namespace": format!("karmada-es-{cluster}"),
    });
    let metadata = &mut manifest["metadata"];
    metadata["labels"] = union(&labels, &own_labels);
    metadata["annotations"] = union(&annotations, &own_annotations);
    for map in ["labels", "annotations"] {
        let keys: Vec<_> = metadata[map].as_object().unwrap().keys().cloned().collect();
        let list = format!("resourcetemplate.karmada.io/managed-{map}");
        metadata["annotations"][list] = keys.join(",").into();
    }
    json!({
        "apiVersion": "work.karmada.io/v1alpha1",
        "kind": "Work",
        "metadata": {
            "name": work,
            "labels": labels,
            "annotations": annotations,
            "finalizers": ["karmada.io/execution-controller"],
        },
        "spec": {
            "preserveResourcesOnDeletion": false,
            "suspendDispatching": false,
            "workload": {"manifests": [manifest]},
        },
    })
}

fn union(one: &Value, other: &Value) -> Value {
    let entries = [one, other].into_iter().flat_map(|map| map.as_object().unwrap().clone());
    Map::from_iter(entries).into()
}

/// With the defaults that a control plane has filled in.
pub fn deployment(number: usize) -> Value {
    let name = format!("web-{number}");
    let labels = json!({"app": name});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {
            "progressDeadlineSeconds": 600,
            "replicas": 2,
            "revisionHistoryLimit": 10,
            "selector": {"matchLabels": labels},
            "strategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"},
            },
            "template": {"metadata": {"labels": labels}, "spec": pod_spec()},
        },
    })
}

fn pod_spec() -> Value {
    json!({
        "containers": [{
            "name": "web",
            "image": "registry.example/web:1.28",
            "imagePullPolicy": "IfNotPresent",
            "ports": [{"containerPort": 80, "protocol": "TCP"}],
            "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
            "terminationMessagePath": "/dev/termination-log",
            "terminationMessagePolicy": "File",
        }],
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    })
}

pub fn pod(number: usize) -> Value {
    let mut spec = pod_spec();
    spec["nodeName"] = format!("node-{}", number / PODS_PER_NODE).into();
    let labels = json!({"app": format!("local-{}", number / 10)});
    json!({"metadata": {"name": format!("local-{number}"), "labels": labels}, "spec": spec})
}

pub fn node(number: usize) -> Value {
    let room = json!({"cpu": "32", "memory": "128Gi", "pods": "110"});
    let ready = json!([{"type": "Ready", "status": "True"}]);
    json!({
        "metadata": {"name": format!("node-{number}")},
        "status": {"capacity": room, "allocatable": room, "conditions": ready},
    })
}

/// Holds 4 KiB.
pub fn config_map(number: usize) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": format!("settings-{number}"), "namespace": NAMESPACE},
        "data": {"text": Ids::of(number).hex(64).repeat(64)},
    })
}

/// The grades that Karmada gives every Cluster.
pub fn resource_models() -> Value {
    let most = i64::MAX.to_string();
    let cpu = ["0", "1", "2", "4", "8", "16", "32", "64", "128", &most];
    let memory = ["0", "4Gi", "16Gi", "32Gi", "64Gi", "128Gi", "256Gi", "512Gi", "1Ti", &most];
    let model = |grade: usize| {
        let range =
            |name, at: &[&str]| json!({"name": name, "min": at[grade], "max": at[grade + 1]});
        json!({"grade": grade, "ranges": [range("cpu", &cpu), range("memory", &memory)]})
    };
    (0..cpu.len() - 1).map(model).collect()
}

/// Whether `live` has every value of `wanted`, and no further items in its lists.
pub fn holds(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(map)) => map.iter().all(|(key, value)| holds(&live[key], value)),
        (Value::Array(items), Value::Array(own)) => {
            items.len() == own.len() && items.iter().zip(own).all(|(item, own)| holds(item, own))
        }
        _ => live == wanted,
    }
}
