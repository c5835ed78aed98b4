//! What is kept of a Node.

use std::{collections::BTreeMap, net::IpAddr};

use bothy_api::{autonomy, heartbeat, node_pool::Taint, pools::NODE_POOL};
use serde::Deserialize;

use super::{Cached, Source, Version};
use crate::events::Subject;

/// Its group is its pool.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Node {
    pub name: String,
    pub uid: String,
    pub version: Version,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
    /// Its first InternalIP.
    pub address: Option<IpAddr>,
    pub ready: Option<Condition>,
    pub autonomy: Option<Condition>,
}

/// Without its heartbeat, which is no change.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    kind: String,
    pub status: String,
    pub message: String,
    #[serde(rename = "lastTransitionTime")]
    pub since: Option<String>,
}

impl Node {
    pub fn pool(&self) -> Option<&str> {
        self.label(NODE_POOL)
    }

    /// An empty value counts as none.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is_ready(&self) -> bool {
        self.ready.as_ref().is_some_and(|ready| ready.status == "True")
    }

    /// Whether a neighbour vouches for it. It is then Ready, and yet hears nothing.
    pub fn is_vouched_for(&self) -> bool {
        self.taints.iter().any(|taint| taint.key == heartbeat::TAINT)
    }

    pub fn is_online(&self) -> bool {
        self.is_ready() && !self.is_vouched_for()
    }

    /// For Events.
    pub fn subject(&self) -> Subject<'_> {
        let (name, uid) = (&self.name, &self.uid);
        Subject { api_version: "v1", kind: "Node", namespace: None, name, uid, generation: None }
    }
}

impl Cached for Node {
    const SOURCE: Source = Source::BuiltIn("/api/v1/nodes");

    fn group(&self) -> Option<&str> {
        self.pool()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: Version,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
    addresses: Vec<Address>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    #[serde(rename = "type")]
    kind: String,
    address: String,
}

impl From<Whole> for Node {
    fn from(Whole { metadata, spec, status }: Whole) -> Self {
        let condition = |kind| status.conditions.iter().find(|one| one.kind == kind).cloned();
        let mut internal = status.addresses.iter().filter(|one| one.kind == "InternalIP");
        Self {
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            labels: metadata.labels,
            annotations: metadata.annotations,
            taints: spec.taints,
            address: internal.find_map(|one| one.address.parse().ok()),
            ready: condition("Ready"),
            autonomy: condition(autonomy::CONDITION),
        }
    }
}
