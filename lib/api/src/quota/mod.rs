//! `policy.karmada.io/v1alpha1`: FederatedResourceQuota.

mod schema;

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::Quantity;
pub(crate) use schema::definitions;

/// On a Work: the namespace of the quota that it carries a part of.
pub const NAMESPACE_LABEL: &str = "federatedresourcequota.karmada.io/namespace";
/// On a Work: the name of that quota.
pub const NAME_LABEL: &str = "federatedresourcequota.karmada.io/name";
/// The reason of `Scheduled=False` on a binding that a quota has no room for.
pub const EXCEEDED: &str = "QuotaExceeded";

/// Amounts by the name of the resource.
pub type Resources = BTreeMap<String, Quantity>;

/// The limits.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "policy.karmada.io",
    version = "v1alpha1",
    kind = "FederatedResourceQuota",
    doc = "What a namespace may use in all members together.",
    namespaced,
    category = "karmada-io",
    status = "QuotaStatus"
)]
#[serde(rename_all = "camelCase")]
pub struct QuotaSpec {
    /// The limits for all members together.
    pub overall: Resources,
    /// Parts of them, each of which becomes a ResourceQuota in its member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub static_assignments: Vec<Assignment>,
}

/// One member's part.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Assignment {
    /// The member.
    pub cluster_name: String,
    /// Its limits.
    pub hard: Resources,
}

/// The limits in force, and what is used of them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct QuotaStatus {
    /// The limits for all members together.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub overall: Resources,
    /// What is used of them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub overall_used: Resources,
    /// The report of each member that has an assignment, by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aggregated_status: Vec<MemberUsage>,
}

/// The status of one member's ResourceQuota.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MemberUsage {
    /// The member.
    pub cluster_name: String,
    /// The limits that it enforces.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hard: Resources,
    /// What is used of them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub used: Resources,
}
