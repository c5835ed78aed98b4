//! The objects that an object refers to, and cannot work without.

use std::collections::BTreeSet;

use bothy_api::{
    networking::{DERIVED, derived_name},
    workload::Dependency,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

use crate::object::{group_kind, items, text};

/// Where a pod's spec names objects of a kind. Lists on the way are searched item by item.
const IN_SPEC: [(&str, &str); 16] = [
    ("ConfigMap", "volumes.configMap.name"),
    ("ConfigMap", "volumes.projected.sources.configMap.name"),
    ("PersistentVolumeClaim", "volumes.persistentVolumeClaim.claimName"),
    ("Secret", "imagePullSecrets.name"),
    ("Secret", "volumes.azureFile.secretName"),
    ("Secret", "volumes.cephfs.secretRef.name"),
    ("Secret", "volumes.cinder.secretRef.name"),
    ("Secret", "volumes.csi.nodePublishSecretRef.name"),
    ("Secret", "volumes.flexVolume.secretRef.name"),
    ("Secret", "volumes.iscsi.secretRef.name"),
    ("Secret", "volumes.projected.sources.secret.name"),
    ("Secret", "volumes.rbd.secretRef.name"),
    ("Secret", "volumes.scaleIO.secretRef.name"),
    ("Secret", "volumes.secret.secretName"),
    ("Secret", "volumes.storageos.secretRef.name"),
    ("ServiceAccount", "serviceAccountName"),
];

const IN_CONTAINER: [(&str, &str); 4] = [
    ("ConfigMap", "env.valueFrom.configMapKeyRef.name"),
    ("ConfigMap", "envFrom.configMapRef.name"),
    ("Secret", "env.valueFrom.secretKeyRef.name"),
    ("Secret", "envFrom.secretRef.name"),
];

pub fn of(object: &Value) -> Vec<Dependency> {
    let (spec, namespace) = (&object["spec"], text(&object["metadata"]["namespace"]));
    match group_kind(object) {
        ("", "Pod") => of_pod(spec, namespace),
        ("batch", "CronJob") => of_pod(&spec["jobTemplate"]["spec"]["template"]["spec"], namespace),
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet") | ("batch", "Job") => {
            // A StatefulSet makes these claims itself, in each member.
            let own = names(spec, "volumeClaimTemplates.metadata.name");
            let mut found = of_pod(&spec["template"]["spec"], namespace);
            found.retain(|d| d.kind != "PersistentVolumeClaim" || !own.contains(&d.name.as_str()));
            found
        }
        ("networking.k8s.io", "Ingress") => {
            let secrets = names(spec, "tls.secretName").into_iter();
            let mut found = Vec::from_iter(secrets.map(|name| core("Secret", namespace, name)));
            // One that is rendered from a MultiClusterIngress has no backends but derived Services.
            if object["metadata"]["labels"][DERIVED].is_string() {
                let places =
                    ["defaultBackend.service.name", "rules.http.paths.backend.service.name"];
                let services = BTreeSet::from_iter(places.iter().flat_map(|at| names(spec, at)));
                found.extend(services.into_iter().flat_map(|name| with_slices(namespace, name)));
            }
            found
        }
        ("multicluster.x-k8s.io", "ServiceImport") => {
            with_slices(namespace, &derived_name(text(&object["metadata"]["name"]))).into()
        }
        _ => Vec::new(),
    }
}

fn with_slices(namespace: &str, service: &str) -> [Dependency; 2] {
    let labels = [("kubernetes.io/service-name".into(), service.into())].into();
    let selector = LabelSelector { match_labels: Some(labels), match_expressions: None };
    let slices = Dependency {
        api_version: "discovery.k8s.io/v1".into(),
        label_selector: Some(selector),
        ..core("EndpointSlice", namespace, "")
    };
    [core("Service", namespace, service), slices]
}

pub fn of_pod(spec: &Value, namespace: &str) -> Vec<Dependency> {
    let containers = ["containers", "initContainers", "ephemeralContainers"];
    let containers = containers.iter().flat_map(|list| items(&spec[list]));
    let places = containers.map(|container| (container, &IN_CONTAINER[..]));
    let mut found = BTreeSet::new();
    for (place, references) in places.chain([(spec, &IN_SPEC[..])]) {
        for (kind, path) in references {
            found.extend(names(place, path).into_iter().map(|name| (*kind, name)));
        }
    }
    // Every namespace has its own.
    found.remove(&("ServiceAccount", "default"));
    found.into_iter().map(|(kind, name)| core(kind, namespace, name)).collect()
}

fn names<'a>(root: &'a Value, path: &str) -> Vec<&'a str> {
    let spread = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), |v| v);
    let found = path.split('.').fold(vec![root], |parents, key| {
        parents.into_iter().filter_map(|parent| parent.get(key)).flat_map(spread).collect()
    });
    found.into_iter().map(text).filter(|name| !name.is_empty()).collect()
}

fn core(kind: &str, namespace: &str, name: &str) -> Dependency {
    Dependency {
        api_version: "v1".into(),
        kind: kind.into(),
        namespace: namespace.into(),
        name: name.into(),
        label_selector: None,
    }
}
