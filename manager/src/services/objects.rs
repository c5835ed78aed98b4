//! Services and their endpoints, cut down to what the controllers read.

use std::collections::BTreeMap;

use bothy_api::{
    pool_service::{AGGREGATED, MANAGED_BY, SELECTOR, SERVICE_NAME},
    pools::{LISTEN, POOL_NAME, Scope, TOPOLOGY_DIGEST, TOPOLOGY_KEYS, UPDATE_TRIGGER},
};
use bothy_rest::escape;
use k8s_openapi::api::core::v1::{LoadBalancerIngress, LoadBalancerStatus};
use serde::{Deserialize, Deserializer};

use crate::{
    cache::{Cached, Source, Version},
    events::Subject,
};

type Entries = BTreeMap<String, String>;

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: Version,
    pub generation: Option<i64>,
    #[serde(deserialize_with = "known")]
    pub labels: Entries,
    #[serde(deserialize_with = "known")]
    pub annotations: Entries,
    pub finalizers: Vec<String>,
    pub deletion_timestamp: Option<String>,
}

const SLICE_SERVICE: &str = "kubernetes.io/service-name";
const SLICE_MANAGER: &str = "endpointslice.kubernetes.io/managed-by";

/// Only the labels and annotations that mean something here.
fn known<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Entries, D::Error> {
    const KEYS: [&[&str]; 3] = [
        &[LISTEN, TOPOLOGY_KEYS, SELECTOR],
        &[UPDATE_TRIGGER, TOPOLOGY_DIGEST, SLICE_SERVICE, SLICE_MANAGER],
        &[SERVICE_NAME, POOL_NAME, MANAGED_BY],
    ];
    let is_known =
        |key: &str| KEYS.iter().any(|keys| keys.contains(&key)) || key.starts_with(AGGREGATED);
    Ok(Entries::deserialize(deserializer)?.into_iter().filter(|(key, _)| is_known(key)).collect())
}

impl Meta {
    /// As in a cache.
    pub fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// `api` is as in `/api/v1`.
    pub fn path(&self, api: &str, plural: &str) -> String {
        format!("{api}/namespaces/{}/{plural}/{}", self.namespace, escape(&self.name))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn subject<'a>(&'a self, api_version: &'a str, kind: &'a str) -> Subject<'a> {
        let Self { namespace, name, uid, .. } = self;
        Subject { api_version, kind, namespace: Some(namespace), name, uid, generation: None }
    }
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Service {
    pub metadata: Meta,
    pub spec: ServiceSpec,
    status: ServiceStatus,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceSpec {
    pub r#type: String,
    pub load_balancer_class: Option<String>,
    pub external_traffic_policy: String,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct ServiceStatus {
    load_balancer: LoadBalancerStatus,
}

impl Cached for Service {
    const SOURCE: Source = Source::BuiltIn("/api/v1/services");
}

impl Service {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotation(key)
    }

    pub fn scope(&self) -> Option<Scope> {
        self.annotation(TOPOLOGY_KEYS).and_then(Scope::of)
    }

    pub fn ingress(&self) -> &[LoadBalancerIngress] {
        self.status.load_balancer.ingress.as_deref().unwrap_or_default()
    }
}

/// An EndpointSlice. Its group is its Service's key.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Slice {
    pub metadata: Meta,
    pub endpoints: Vec<Endpoint>,
    /// Whether Kubernetes copies it from an Endpoints object, annotations included.
    pub is_mirrored: bool,
    service: Option<String>,
}

/// Its group is its own key, which is its Service's too.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Endpoints {
    pub metadata: Meta,
    /// Ready or not, which they do not show.
    pub addresses: Vec<Endpoint>,
    service: String,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Endpoint {
    /// Empty if it names none.
    pub node_name: String,
    conditions: Conditions,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
struct Conditions {
    ready: Option<bool>,
}

impl Endpoint {
    /// As for kube-proxy, unknown counts as ready.
    pub fn is_ready(&self) -> bool {
        self.conditions.ready != Some(false)
    }
}

impl Cached for Slice {
    const SOURCE: Source = Source::BuiltIn("/apis/discovery.k8s.io/v1/endpointslices");

    fn group(&self) -> Option<&str> {
        self.service.as_deref()
    }
}

impl Cached for Endpoints {
    const SOURCE: Source = Source::BuiltIn("/api/v1/endpoints");

    fn group(&self) -> Option<&str> {
        Some(&self.service)
    }
}

/// Either kind, as it is sent.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    metadata: Meta,
    /// Null in an empty slice.
    endpoints: Option<Vec<Endpoint>>,
    subsets: Vec<Subset>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Subset {
    addresses: Vec<Endpoint>,
    not_ready_addresses: Vec<Endpoint>,
}

impl From<Whole> for Slice {
    fn from(Whole { mut metadata, endpoints, .. }: Whole) -> Self {
        let labels = std::mem::take(&mut metadata.labels);
        Self {
            service: labels.get(SLICE_SERVICE).map(|name| format!("{}/{name}", metadata.namespace)),
            is_mirrored: (labels.get(SLICE_MANAGER))
                .is_some_and(|manager| manager == "endpointslicemirroring-controller.k8s.io"),
            endpoints: endpoints.unwrap_or_default(),
            metadata,
        }
    }
}

impl From<Whole> for Endpoints {
    fn from(Whole { metadata, subsets, .. }: Whole) -> Self {
        let lists = subsets.into_iter().flat_map(|one| [one.addresses, one.not_ready_addresses]);
        Self { service: metadata.key(), addresses: lists.flatten().collect(), metadata }
    }
}
