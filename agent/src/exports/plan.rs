//! What to write so that a Work tells the truth about its slice. No I/O.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::slice::{PERMANENT_ID, Service, Slice, essence};

/// The kinds for whose sake a Work exists, joined by dots.
pub const MANAGED_BY: &str = "endpointslice.karmada.io/managed-by";

/// A kind that exports Services, and the marks that it leaves on Works.
pub struct Exporter {
    pub kind: &'static str,
    pub namespace_label: &'static str,
    pub name_label: &'static str,
    /// The control plane removes it, once it has withdrawn its copies of the slice.
    finalizer: &'static str,
}

pub const SERVICE_EXPORT: Exporter = Exporter {
    kind: "ServiceExport",
    namespace_label: "endpointslice.karmada.io/namespace",
    name_label: "endpointslice.karmada.io/name",
    finalizer: "karmada.io/endpointslice-controller",
};

pub const MULTI_CLUSTER_SERVICE: Exporter = Exporter {
    kind: "MultiClusterService",
    namespace_label: "multiclusterservice.karmada.io/namespace",
    name_label: "multiclusterservice.karmada.io/name",
    finalizer: "karmada.io/mcs-endpointslice-dispatch-controller",
};

/// The exporters whose Services are known in full. The marks of any other are left alone.
pub type Exported = [(&'static Exporter, BTreeSet<Service>)];

/// A Work that reports a slice.
pub struct Report {
    pub metadata: ObjectMeta,
    /// Of its manifest, if it has just one and is suspended.
    digest: Option<u64>,
    /// For an update that changes only the marks.
    spec: String,
}

impl Report {
    pub fn new(mut work: Value) -> Self {
        let metadata = serde_json::from_value(work["metadata"].take()).unwrap_or_default();
        let spec = &work["spec"];
        let digest = match spec["workload"]["manifests"].as_array().map(Vec::as_slice) {
            Some([only]) if spec["suspendDispatching"] == true => Some(essence(only.clone())),
            _ => None,
        };
        let metadata = ObjectMeta { managed_fields: None, ..metadata };
        Self { metadata, digest, spec: spec.to_string() }
    }

    /// The namespace of its slice.
    pub fn namespace(&self) -> Option<&String> {
        let labels = self.metadata.labels.as_ref()?;
        let label = |exporter: Exporter| labels.get(exporter.namespace_label);
        label(SERVICE_EXPORT).or_else(|| label(MULTI_CLUSTER_SERVICE))
    }
}

/// A write, with its body.
#[derive(Debug, PartialEq)]
pub enum Step {
    Create(Value),
    Replace(Value),
    Delete(Value),
}

/// The write that one Work needs, if any. `slice` is `None` only if no exported Service has it.
pub fn step(
    namespace: &str,
    exported: &Exported,
    slice: Option<&Slice>,
    report: Option<&Report>,
) -> Option<Step> {
    let fresh = ObjectMeta { name: slice.map(|slice| slice.work.clone()), ..Default::default() };
    let before = report.map_or(&fresh, |report| &report.metadata);
    if before.deletion_timestamp.is_some() {
        return None;
    }
    let mut labels = before.labels.clone().unwrap_or_default();
    let mut finalizers = before.finalizers.clone().unwrap_or_default();
    let joined = labels.get(MANAGED_BY).cloned().unwrap_or_default();
    let were: BTreeSet<_> = joined.split('.').filter(|kind| !kind.is_empty()).collect();
    let mut kinds = were.clone();
    for (exporter, services) in exported {
        if let Some(Slice { service, .. }) = slice.filter(|s| services.contains(&s.service)) {
            kinds.insert(exporter.kind);
            labels.insert(exporter.namespace_label.into(), service.0.clone());
            labels.insert(exporter.name_label.into(), service.1.clone());
            if !finalizers.iter().any(|name| name == exporter.finalizer) {
                finalizers.push(exporter.finalizer.into());
            }
        } else if kinds.remove(exporter.kind) {
            labels.remove(exporter.namespace_label);
            labels.remove(exporter.name_label);
        }
    }
    if kinds.is_empty() {
        let seen = json!({"uid": before.uid, "resourceVersion": before.resource_version});
        return (!were.is_empty()).then(|| Step::Delete(json!({"preconditions": seen})));
    }
    if kinds != were {
        labels.insert(MANAGED_BY.into(), Vec::from_iter(kinds).join("."));
    }
    let permanent_id = labels.get(PERMANENT_ID).cloned();
    let finalizers = Some(finalizers).filter(|names| !names.is_empty());
    let metadata = ObjectMeta { labels: Some(labels), finalizers, ..before.clone() };
    let outdated = slice.filter(|slice| report.and_then(|r| r.digest) != Some(slice.digest));
    let spec = match outdated {
        Some(slice) => {
            let manifest = slice.manifest(namespace, permanent_id.as_deref());
            json!({"suspendDispatching": true, "workload": {"manifests": [manifest]}})
        }
        None if metadata == *before => return None,
        None => serde_json::from_str(&report?.spec).ok()?,
    };
    let work = json!({
        "apiVersion": "work.karmada.io/v1alpha1",
        "kind": "Work",
        "metadata": metadata,
        "spec": spec,
    });
    Some(if report.is_some() { Step::Replace(work) } else { Step::Create(work) })
}
