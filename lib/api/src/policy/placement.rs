//! Which members get an object, and how many replicas each.

use k8s_openapi::{
    api::core::v1::{NodeSelectorRequirement, Toleration},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// The members, and the share of each.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// The members to choose from. Without it, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_affinity: Option<ClusterAffinity>,
    /// In its place: sets of members, of which the first that fits is used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_affinities: Vec<AffinityTerm>,
    /// The taints that a member may have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_tolerations: Vec<Toleration>,
    /// How many members and regions to use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spread_constraints: Vec<SpreadConstraint>,
    /// How replicas are shared out. Without it, each member runs all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica_scheduling: Option<ReplicaScheduling>,
    /// Other workloads to be with, or apart from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_affinity: Option<WorkloadAffinity>,
}

/// The members that pass all of these tests.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterAffinity {
    /// Their labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<LabelSelector>,
    /// Their provider, region or zone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field_selector: Option<FieldSelector>,
    /// Their names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_names: Vec<String>,
    /// Names that they do not have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

/// Tests of provider, region and zone.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldSelector {
    /// All must hold. The operators are In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<NodeSelectorRequirement>,
}

/// One set of members to try.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AffinityTerm {
    /// Its name, by which a binding remembers it.
    pub affinity_name: String,
    /// The members.
    #[serde(flatten)]
    pub affinity: ClusterAffinity,
    /// Further sets, for the replicas that do not fit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overflow_affinities: Vec<OverflowTerm>,
}

/// A set of members for replicas that do not fit elsewhere.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OverflowTerm {
    /// Its name.
    pub affinity_name: String,
    /// The members.
    #[serde(flatten)]
    pub affinity: ClusterAffinity,
}

/// Bounds on the number of groups that are used.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SpreadConstraint {
    /// What makes a group. Without it, each member is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread_by_field: Option<SpreadField>,
    /// A label that makes a group.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub spread_by_label: String,
    /// At most this many.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_groups: i64,
    /// At least this many.
    #[serde(default, skip_serializing_if = "is_default")]
    pub min_groups: i64,
}

/// What members are grouped by.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SpreadField {
    /// Each is a group.
    #[default]
    Cluster,
    /// Their region.
    Region,
    /// Their zones.
    Zone,
    /// Their provider.
    Provider,
}

/// How replicas are shared out.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaScheduling {
    /// Whether they are divided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica_scheduling_type: Option<SchedulingType>,
    /// How they are divided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica_division_preference: Option<Division>,
    /// The weights. Without any, all are equal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight_preference: Option<Weights>,
}

/// Whether replicas are divided.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum SchedulingType {
    /// The members share them.
    #[default]
    Divided,
    /// Each member runs all.
    Duplicated,
}

/// How replicas are divided.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Division {
    /// By weight.
    #[default]
    Weighted,
    /// Over as few members as can hold them.
    Aggregated,
}

/// The weights of the members.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Weights {
    /// Fixed weights.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub static_weight_list: Vec<StaticWeight>,
    /// In their place, weights that follow the members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dynamic_weight: Option<DynamicWeight>,
}

/// The weight of some members.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StaticWeight {
    /// The members.
    pub target_cluster: ClusterAffinity,
    /// The weight of each.
    pub weight: i64,
}

/// What a weight follows.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum DynamicWeight {
    /// The replicas that a member has room for.
    #[default]
    AvailableReplicas,
}

/// Other workloads to be with, or apart from.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadAffinity {
    /// Those to be with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affinity: Option<WorkloadGroup>,
    /// Those to be apart from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anti_affinity: Option<WorkloadGroup>,
}

/// The workloads that agree in one label.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadGroup {
    /// The label's key.
    pub group_by_label_key: String,
}
