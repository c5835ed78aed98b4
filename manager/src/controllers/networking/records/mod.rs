//! What is cached. Whatever belongs to a Service has that Service's key as its group.

mod fleet;
mod made;
mod wishes;

use bothy_interpreter::text;
use bothy_policy::names::key;
use bothy_rest::escape;
use serde::Deserialize;
use serde_json::Value;

use crate::{cache::Version, events::Subject};
pub use fleet::{Bound, EXPORT_FINALIZER, Mark, Report, Site};
pub use made::{Derived, Ingress, Port, Service, Slice};
pub use wishes::{IMPORTS, INGRESSES, Import, MultiIngress};

/// On a derived Service, its slices and a Work that is labelled for export: the name of the Service.
pub const SOURCE: &str = "bothy.dev/source";
/// On a derived Service: the kinds for whose sake it exists.
pub const DERIVED_FOR: &str = "bothy.dev/derived-for";
pub const SERVICE_NAME: &str = "kubernetes.io/service-name";
pub const MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";
/// Agents never report a slice that has this for [`MANAGED_BY`].
pub const IMPORTER: &str = "endpointslice-controller.karmada.io";

/// Which object, in which state.
#[derive(Default, PartialEq)]
pub struct Id {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub version: Version,
    pub generation: Option<i64>,
    pub is_deleted: bool,
}

impl Id {
    fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            namespace: text(&metadata["namespace"]).into(),
            name: text(&metadata["name"]).into(),
            uid: text(&metadata["uid"]).into(),
            version: Version::deserialize(&metadata["resourceVersion"]).unwrap_or_default(),
            generation: metadata["generation"].as_i64(),
            is_deleted: metadata["deletionTimestamp"].is_string(),
        }
    }

    pub fn key(&self) -> String {
        key(&self.namespace, &self.name)
    }

    pub fn path(&self, kind: Kind) -> String {
        kind.path(&self.namespace, &self.name)
    }

    pub fn subject(&self, kind: Kind<'static>) -> Subject<'_> {
        Subject {
            api_version: kind.api_version,
            kind: kind.name,
            namespace: Some(&self.namespace),
            name: &self.name,
            uid: &self.uid,
            generation: self.generation,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Kind<'a> {
    pub api_version: &'a str,
    pub name: &'a str,
    pub plural: &'a str,
}

const fn kind(
    api_version: &'static str,
    name: &'static str,
    plural: &'static str,
) -> Kind<'static> {
    Kind { api_version, name, plural }
}

impl Kind<'static> {
    pub const SERVICE: Self = kind("v1", "Service", "services");
    pub const SLICE: Self = kind("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
    pub const INGRESS: Self = kind("networking.k8s.io/v1", "Ingress", "ingresses");
    pub const WORK: Self = kind("work.karmada.io/v1alpha1", "Work", "works");
    pub const IMPORT: Self =
        kind("multicluster.x-k8s.io/v1alpha1", "ServiceImport", "serviceimports");
    pub const MULTI_INGRESS: Self =
        kind("networking.karmada.io/v1alpha1", "MultiClusterIngress", "multiclusteringresses");
}

impl Kind<'_> {
    /// Where its API is described.
    pub fn api(&self) -> String {
        format!("/{}/{}", if self.api_version == "v1" { "api" } else { "apis" }, self.api_version)
    }

    pub fn within(&self, namespace: &str) -> String {
        format!("{}/namespaces/{}/{}", self.api(), escape(namespace), self.plural)
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.within(namespace), escape(name))
    }
}

/// Leaves out the fields that are empty, as the API server does.
pub fn tidy(mut value: Value) -> Value {
    match &mut value {
        Value::Array(items) => items.iter_mut().for_each(|item| *item = tidy(item.take())),
        Value::Object(fields) => fields.retain(|_, field| {
            *field = tidy(field.take());
            !(field.is_null() || *field == "" || *field == 0 || *field == Value::Array(Vec::new()))
        }),
        _ => {}
    }
    value
}
