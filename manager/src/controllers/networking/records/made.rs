//! Services, and the slices and Ingresses that the manager makes.
//!
//! A control plane may be another's member. What that one has delivered is never ours.

use bothy_api::{
    names::{annotation, label},
    networking::{DERIVED, DERIVED_PREFIX, derived_name},
};
use bothy_interpreter::{items, text};
use bothy_policy::{
    names::key,
    prune::remove,
    select::{Labels, strings},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{super::slices::Content, DERIVED_FOR, Id, Kind, SERVICE_NAME, SOURCE, tidy};
use crate::cache::{Cached, Source};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    pub name: String,
    pub port: Option<i64>,
    pub protocol: String,
    pub app_protocol: Option<String>,
}

impl Port {
    /// The `ports` of a spec or a slice, with the API server's default.
    pub fn all(parent: &Value) -> Vec<Self> {
        let given = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map(String::from);
        let port = |port: &Value| Self {
            name: text(&port["name"]).into(),
            port: port["port"].as_i64(),
            protocol: given(&port["protocol"]).unwrap_or("TCP".into()),
            app_protocol: given(&port["appProtocol"]),
        };
        items(&parent["ports"]).iter().map(port).collect()
    }
}

/// The seconds for which a client keeps its endpoint, with the API server's default.
pub fn affinity(spec: &Value) -> Option<i64> {
    let seconds = spec["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"].as_i64();
    (spec["sessionAffinity"] == "ClientIP").then(|| seconds.unwrap_or(10_800))
}

/// Any Service.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Service {
    pub id: Id,
    pub type_: String,
    pub ports: Vec<Port>,
    pub selector: Labels,
    pub affinity: Option<i64>,
    pub derived: Option<Derived>,
    /// Whether Karmada's controller wrote its spec. It leaves no label.
    pub is_karmadas: bool,
}

/// What a derived Service says of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    pub source: String,
    pub for_import: bool,
    pub for_ingress: bool,
}

impl From<Value> for Service {
    fn from(service: Value) -> Self {
        let (id, metadata, spec) = (Id::of(&service), &service["metadata"], &service["spec"]);
        let is_own = metadata["labels"][label::MANAGED].is_null();
        let source = text(&metadata["annotations"][SOURCE]);
        let is_for = |kind: Kind| text(&metadata["annotations"][DERIVED_FOR]).contains(kind.name);
        // A copy under another name is its maker's.
        let is_derived = metadata["labels"][DERIVED].is_string() && derived_name(source) == id.name;
        let by_karmada = |it: &Value| {
            it["manager"] == "karmada-controller-manager" && it["fieldsV1"]["f:spec"].is_object()
        };
        Self {
            type_: text(&spec["type"]).into(),
            ports: Port::all(spec),
            selector: strings(&spec["selector"]),
            affinity: affinity(spec),
            derived: (is_own && is_derived).then(|| Derived {
                source: source.into(),
                for_import: is_for(Kind::IMPORT),
                for_ingress: is_for(Kind::MULTI_INGRESS),
            }),
            is_karmadas: is_own && items(&metadata["managedFields"]).iter().any(by_karmada),
            id,
        }
    }
}

impl Cached for Service {
    const SOURCE: Source = Source::BuiltIn("/api/v1/services");
}

/// An imported slice, whether we made it or Karmada did.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Slice {
    pub id: Id,
    /// The key of the exported Service.
    pub source: String,
    /// Its label [`SERVICE_NAME`].
    pub service: String,
    /// The namespace and the name of the Work that reports it.
    pub origin: (String, String),
    pub content: Content,
}

impl From<Value> for Slice {
    fn from(slice: Value) -> Self {
        let (id, metadata) = (Id::of(&slice), &slice["metadata"]);
        let note = |key: &str| text(&metadata["annotations"][key]).to_owned();
        let service = text(&metadata["labels"][SERVICE_NAME]);
        let source =
            metadata["annotations"][SOURCE].as_str().or(service.strip_prefix(DERIVED_PREFIX));
        Self {
            source: key(&id.namespace, source.unwrap_or_default()),
            service: service.into(),
            origin: (note(annotation::WORK_NAMESPACE), note(annotation::WORK_NAME)),
            content: Content::of(&slice),
            id,
        }
    }
}

impl Cached for Slice {
    const SOURCE: Source = Source::BuiltIn(
        "/apis/discovery.k8s.io/v1/endpointslices?labelSelector=endpointslice.kubernetes.io/managed-by%3Dendpointslice-controller.karmada.io,!karmada.io/managed",
    );

    fn group(&self) -> Option<&str> {
        Some(&self.source)
    }

    fn is_wanted(&self) -> bool {
        !self.origin.0.is_empty() && !self.origin.1.is_empty()
    }
}

/// An Ingress that is rendered from the MultiClusterIngress of its name.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Ingress {
    pub id: Id,
    /// All of it that an update must keep.
    pub metadata: Value,
    pub spec: Value,
    pub addresses: Value,
}

impl From<Value> for Ingress {
    fn from(mut ingress: Value) -> Self {
        let id = Id::of(&ingress);
        remove(&mut ingress, "/metadata", &["managedFields", "resourceVersion"]);
        Self {
            id,
            addresses: ingress["status"]["loadBalancer"]["ingress"].clone(),
            metadata: ingress["metadata"].take(),
            spec: tidy(ingress["spec"].take()),
        }
    }
}

impl Cached for Ingress {
    const SOURCE: Source = Source::BuiltIn(
        "/apis/networking.k8s.io/v1/ingresses?labelSelector=bothy.dev/derived,!karmada.io/managed",
    );

    fn is_wanted(&self) -> bool {
        let metadata = &self.metadata;
        metadata["annotations"][SOURCE] == self.id.name
            && metadata["labels"][DERIVED].is_string()
            && metadata["labels"][label::MANAGED].is_null()
    }
}
