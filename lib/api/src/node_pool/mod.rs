//! `apps.openyurt.io` NodePool: the nodes of one site, and what they have in common.
//!
//! One schema serves every version. Fields are plain text where OpenYurt's CRD checks nothing, so
//! that any stored pool can be read.

pub mod keys;
pub(crate) mod schema;

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use schema::definition;

/// The type of a pool at a site, and of one that names no type.
pub const EDGE: &str = "Edge";
/// The type of a pool beside the control plane.
pub const CLOUD: &str = "Cloud";
/// The effects of taints.
pub const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
/// The default of `leaderElectionStrategy`.
pub const RANDOM: &str = "random";
/// The other one, by which only members with certain labels lead.
pub const MARK: &str = "mark";
/// The default of `poolScopeMetadata`: group, version and resource.
pub const SHARED_BY_DEFAULT: [(&str, &str, &str); 2] =
    [("", "v1", "services"), ("discovery.k8s.io", "v1", "endpointslices")];

/// What a pool is, and what it puts on its nodes.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "apps.openyurt.io",
    version = "v1beta2",
    kind = "NodePool",
    doc = "The nodes of one site. A node joins by the label apps.openyurt.io/nodepool.",
    status = "NodePoolStatus",
    shortname = "np",
    category = "yurt",
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
    printcolumn = r#"{"name":"ReadyNodes","type":"integer","jsonPath":".status.readyNodeNum"}"#,
    printcolumn = r#"{"name":"NotReadyNodes","type":"integer","jsonPath":".status.unreadyNodeNum"}"#,
    printcolumn = r#"{"name":"Accepted","type":"string","jsonPath":".status.conditions[?(@.type==\"Accepted\")].status"}"#,
    printcolumn = r#"{"name":"LeaderNodes","type":"integer","priority":1,"jsonPath":".status.leaderNum"}"#,
    printcolumn = r#"{"name":"LeaderElectionAge","type":"date","priority":1,"jsonPath":".status.leaderLastElectedTime"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::constrain)]
pub struct NodePoolSpec {
    /// Edge or Cloud. It cannot be changed.
    #[serde(rename = "type", default, skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Labels that every member is to have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations that every member is to have.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Taints that every member is to have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// Marks the members as having no pod network. Only for Edge. It cannot be changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub host_network: bool,
    /// Selects nothing: members are found by their label. Any selector but that one is reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// Whether the members reach each other, so that their hubs work together. It cannot be changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inter_connectivity: bool,
    /// Asks for hubs that read on behalf of the pool.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enable_leader_election: bool,
    /// Which members may lead: any (random), or those with certain labels (mark).
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub leader_election_strategy: String,
    /// Those labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub leader_node_label_selector: BTreeMap<String, String>,
    /// How many members are to lead. 0 counts as 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leader_replicas: Option<i32>,
    /// The resources that leaders are to read for the pool, besides Services and EndpointSlices.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pool_scope_metadata: Vec<SharedResource>,
}

/// A taint of a node. Its key and effect identify it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    /// What a toleration names.
    pub key: String,
    /// What a toleration may have to match.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// NoSchedule, PreferNoSchedule or NoExecute.
    pub effect: String,
    /// When it was put on the node.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub time_added: Option<String>,
}

/// A resource of the API.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct SharedResource {
    /// The API group, empty for the core group.
    pub group: String,
    /// The API version.
    pub version: String,
    /// The plural name.
    pub resource: String,
}

/// Who is in the pool.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodePoolStatus {
    /// The members' names, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// How many of them are Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_node_num: Option<i32>,
    /// How many are not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unready_node_num: Option<i32>,
    /// Accepted, LeaderReady, SharingForbidden, and whatever other controllers add.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<PoolCondition>,
    /// The members that lead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leader_endpoints: Vec<Leader>,
    /// How many lead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leader_num: Option<i32>,
    /// When they last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub leader_last_elected_time: Option<String>,
}

/// Something that is or is not so of a pool.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolCondition {
    /// What it is about.
    #[serde(rename = "type", default, skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// True, False or Unknown.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub status: String,
    /// Why, in a word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Why, for people.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// When the status last changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Option<String>,
}

/// A member whose hub leads.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Leader {
    /// The node.
    pub node_name: String,
    /// Where the others reach it.
    pub address: String,
}
