//! PropagationPolicy and ClusterPropagationPolicy, which share one spec.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Failover, Placement, is_default};

/// The scheduler that a policy means if it names none.
pub const DEFAULT_SCHEDULER: &str = "default-scheduler";

/// Which objects go where.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "policy.karmada.io",
    version = "v1alpha1",
    kind = "PropagationPolicy",
    doc = "Sends objects to member clusters.",
    namespaced,
    shortname = "pp",
    category = "karmada-io"
)]
#[serde(rename_all = "camelCase")]
pub struct PropagationSpec {
    /// The objects: those that any of these selects.
    pub resource_selectors: Vec<ResourceSelector>,
    /// An older flag that has no effect.
    #[serde(default, skip_serializing_if = "is_default")]
    pub association: bool,
    /// Sends what an object needs, such as its ConfigMaps, wherever it goes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub propagate_deps: bool,
    /// The members, and the share of each.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement: Placement,
    /// Of the policies that select an unclaimed object, the highest claims it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// Whether to take objects that a lower priority has claimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preemption: Option<Preemption>,
    /// Override policies that must exist before an object is sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependent_overrides: Vec<String>,
    /// The scheduler that is to place the objects.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub scheduler_name: String,
    /// What happens when a member or a workload fails.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failover: Option<Failover>,
    /// What to do about an object that a member already has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conflict_resolution: Option<ConflictResolution>,
    /// When a change to this policy reaches an object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub activation_preference: Option<Activation>,
    /// Where changes are held back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspension: Option<Suspension>,
    /// Leaves the objects in the members when their Works are deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preserve_resources_on_deletion: Option<bool>,
    /// The order in which objects are scheduled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule_priority: Option<SchedulePriority>,
}

/// Objects of one kind.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSelector {
    /// Their group and version.
    pub api_version: String,
    /// Their kind.
    pub kind: String,
    /// Their namespace. In a namespaced policy it can only be the policy's own.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// One name. With it, labelSelector does not count.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Their labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<LabelSelector>,
}

/// Whether a policy takes objects from others.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Preemption {
    /// It does not.
    #[default]
    Never,
    /// It does.
    Always,
}

/// What to do about an object that a member already has.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum ConflictResolution {
    /// Leave it, and fail.
    #[default]
    Abort,
    /// Take it over.
    Overwrite,
}

/// When a policy's change counts.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Activation {
    /// Once the object itself changes.
    #[default]
    Lazy,
}

/// Where changes are held back.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Suspension {
    /// In every member.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatching: Option<bool>,
    /// In some members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dispatching_on_clusters: Option<SuspendedClusters>,
}

/// The members in which changes are held back.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SuspendedClusters {
    /// Their names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_names: Vec<String>,
}

/// A class that orders scheduling.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SchedulePriority {
    /// The kind of class.
    pub priority_class_source: String,
    /// Its name.
    pub priority_class_name: String,
}
