//! `cluster.karmada.io/v1alpha1`: a member, as its control plane knows it.

mod gauges;
pub(crate) mod schema;

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Taint, apimachinery::pkg::apis::meta::v1::Condition};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::Quantity;
pub use gauges::{GAUGES, Reading};

/// The condition that says whether the member can take work.
pub const READY: &str = "Ready";
/// The condition that says whether the list of APIs is whole and current.
pub const COMPLETE_API_ENABLEMENTS: &str = "CompleteAPIEnablements";
/// The taint of a member that is not Ready, or has yet to say.
pub const NOT_READY: &str = "cluster.karmada.io/not-ready";
/// The taint of a member that has fallen silent.
pub const UNREACHABLE: &str = "cluster.karmada.io/unreachable";
/// The control plane adds it once the member's execution namespace exists.
pub const FINALIZER: &str = "karmada.io/cluster-controller";
/// The control plane's namespace for the members' heartbeat Leases.
pub const LEASE_NAMESPACE: &str = "karmada-cluster";

/// Its namespace for the Leases by which karmada-agent's replicas elect a leader.
pub const ELECTION_NAMESPACE: &str = "karmada-system";

/// Amounts by the name of their resource.
pub type Resources = BTreeMap<String, Quantity>;

/// What a member is, and how it is reached.
#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "cluster.karmada.io",
    version = "v1alpha1",
    kind = "Cluster",
    doc = "A member cluster.",
    status = "ClusterStatus",
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.kubernetesVersion"}"#,
    printcolumn = r#"{"name":"Mode","type":"string","jsonPath":".spec.syncMode"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Zones","type":"string","priority":1,"jsonPath":".spec.zones"}"#,
    printcolumn = r#"{"name":"Region","type":"string","priority":1,"jsonPath":".spec.region"}"#,
    printcolumn = r#"{"name":"Provider","type":"string","priority":1,"jsonPath":".spec.provider"}"#,
    printcolumn = r#"{"name":"API-Endpoint","type":"string","priority":1,"jsonPath":".spec.apiEndpoint"}"#,
    printcolumn = r#"{"name":"Proxy-URL","type":"string","priority":1,"jsonPath":".spec.proxyURL"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSpec {
    /// The UID of the member's namespace kube-system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Who delivers the Works. An agent acts only for Pull.
    pub sync_mode: SyncMode,
    /// The URL of the member's API server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_endpoint: Option<String>,
    /// A Secret with the keys token and caBundle, for the member's API server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretReference>,
    /// A Secret with the token of an account that may impersonate users in the member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub impersonator_secret_ref: Option<SecretReference>,
    /// Whether the member's certificate goes unchecked.
    #[serde(rename = "insecureSkipTLSVerification", skip_serializing_if = "Option::is_none")]
    pub insecure_skip_tls_verification: Option<bool>,
    /// A proxy through which the member is reached.
    #[serde(rename = "proxyURL", skip_serializing_if = "Option::is_none")]
    pub proxy_url: Option<String>,
    /// Headers for that proxy.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub proxy_header: BTreeMap<String, String>,
    /// Who hosts the member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    /// Its region.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// The older form of zones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// Its zones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub zones: Vec<String>,
    /// What keeps workloads away unless they tolerate it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taints: Vec<Taint>,
    /// The grades into which nodes are sorted by what they have free.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_models: Vec<ResourceModel>,
}

/// Who delivers a member's Works.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum SyncMode {
    /// The control plane.
    Push,
    /// An agent in the member.
    Pull,
}

/// Names a Secret of the control plane.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
pub struct SecretReference {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

/// One grade of node.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ResourceModel {
    /// Higher grades have more free.
    #[schemars(with = "i64", range(min = 0))]
    pub grade: u64,
    /// The bounds for each resource.
    pub ranges: Vec<ResourceRange>,
}

/// The free amounts of one resource that fall in a grade.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ResourceRange {
    /// The resource.
    pub name: String,
    /// The least amount.
    pub min: Quantity,
    /// Where the next grade starts.
    pub max: Quantity,
}

/// What the member reports.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The version of its API server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes_version: Option<String>,
    /// The APIs that it serves, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub api_enablements: Vec<ApiEnablement>,
    /// Ready and CompleteAPIEnablements.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// Its nodes, counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_summary: Option<NodeSummary>,
    /// Its capacity, and what pods ask of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_summary: Option<ResourceSummary>,
    /// What the control plane does about the member's conditions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remedy_actions: Vec<String>,
}

impl ClusterStatus {
    /// Whether Ready is True.
    pub fn is_ready(&self) -> bool {
        self.conditions
            .iter()
            .find(|one| one.type_ == READY)
            .is_some_and(|one| one.status == "True")
    }
}

/// The resources of one API group and version.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiEnablement {
    /// As in an object's apiVersion.
    pub group_version: String,
    /// Sorted, and without subresources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ApiResource>,
}

/// One resource of an API.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize)]
pub struct ApiResource {
    /// The plural name.
    pub name: String,
    /// The kind.
    pub kind: String,
}

/// A member's nodes, counted.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeSummary {
    /// All of them.
    #[serde(default)]
    pub total_num: i32,
    /// Those that are Ready.
    #[serde(default)]
    pub ready_num: i32,
}

/// A member's capacity, and what pods ask of it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSummary {
    /// What all nodes offer.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub allocatable: Resources,
    /// What the pods without a node request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub allocating: Resources,
    /// What the unfinished pods on nodes request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub allocated: Resources,
    /// The nodes in each grade of the resource models.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allocatable_modelings: Vec<AllocatableModeling>,
}

/// The nodes in one grade.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct AllocatableModeling {
    /// The grade.
    #[schemars(with = "i64", range(min = 0))]
    pub grade: u64,
    /// How many nodes are in it.
    pub count: i64,
}
