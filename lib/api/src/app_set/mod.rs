//! `apps.openyurt.io` YurtAppSet and YurtAppDaemon: a workload for each pool.
//!
//! One schema serves both versions of a set, so its fields say which form it has. Fields are plain
//! text where OpenYurt's CRDs check nothing, so that any stored object can be read.

mod daemon;
mod schema;
mod template;

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{NodeSelectorTerm, Toleration},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::node_pool::PoolCondition;
pub use daemon::{YurtAppDaemon, YurtAppDaemonSpec, YurtAppDaemonStatus};
pub use schema::definitions;
pub use template::{ContainerImage, Patch, Template, Templates, Tweak, Tweaks, Workload};

/// The label of a workload and of its pods that names their pool.
pub const POOL_NAME: &str = "apps.openyurt.io/pool-name";
/// Their label that names a ControllerRevision.
pub const REVISION: &str = "apps.openyurt.io/controller-revision-hash";
/// The label of a workload or a revision that names its set, if that has `spec.workload`.
pub const SET_NAME: &str = "apps.openyurt.io/ref-yurtappset";
/// The annotation of a workload that names its NodePool.
pub const NODE_POOL: &str = "apps.openyurt.io/ref-nodepool";
/// The annotation of a workload that repeats its `patch` in `spec.topology`.
pub const PATCH: &str = "apps.openyurt.io/patch";
/// The annotation of a workload that records what the manager has made of it.
pub const RENDERED: &str = "bothy.dev/rendered";
/// Stands for the pool's name in the value of a tweak's patch.
pub const PLACEHOLDER: &str = "{{nodepool-name}}";
/// The default of `revisionHistoryLimit`.
pub const HISTORY_LIMIT: i32 = 10;

/// Either workload, with pools or nodepoolSelector; or v1alpha1's selector, workloadTemplate and
/// topology.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "apps.openyurt.io",
    version = "v1beta1",
    kind = "YurtAppSet",
    doc = "A Deployment or a StatefulSet in each of some pools.",
    namespaced,
    status = "YurtAppSetStatus",
    shortname = "yas",
    category = "yurt",
    printcolumn = r#"{"name":"TOTAL","type":"integer","jsonPath":".status.totalWorkloads"}"#,
    printcolumn = r#"{"name":"READY","type":"integer","jsonPath":".status.readyWorkloads"}"#,
    printcolumn = r#"{"name":"UPDATED","type":"integer","jsonPath":".status.updatedWorkloads"}"#,
    printcolumn = r#"{"name":"AGE","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::constrain_set)]
pub struct YurtAppSetSpec {
    /// The template, and what differs between pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,
    /// NodePools that get a workload, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<String>,
    /// More of them, by their labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::selector")]
    pub nodepool_selector: Option<LabelSelector>,
    /// How many ControllerRevisions are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision_history_limit: Option<i32>,
    /// v1alpha1: selects the pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::selector")]
    pub selector: Option<LabelSelector>,
    /// v1alpha1: the template.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_template: Option<Templates>,
    /// v1alpha1: where the workloads run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topology: Option<Topology>,
}

/// Where the workloads run.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Topology {
    /// Each gets a workload, whether or not a NodePool has its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<TopologyPool>,
}

/// Some nodes, and how their workload differs.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TopologyPool {
    /// A DNS label.
    pub name: String,
    /// Added to each term of the pods' required node affinity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::node_term")]
    pub node_selector_term: Option<NodeSelectorTerm>,
    /// Added to the pods' own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "schema::tolerations")]
    pub tolerations: Vec<Toleration>,
    /// How many pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// A strategic merge patch of the workload.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "schema::any_object")]
    pub patch: Value,
}

/// How the workloads fare.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct YurtAppSetStatus {
    /// What a daemon's status has too.
    #[serde(flatten)]
    pub progress: Progress,
    /// How many workloads there are.
    pub total_workloads: Option<i32>,
    /// How many have pods, all of them ready.
    pub ready_workloads: Option<i32>,
    /// How many have only pods as the spec wants them.
    pub updated_workloads: Option<i32>,
    /// v1alpha1: how many pods are wanted.
    pub replicas: Option<i32>,
    /// v1alpha1: how many are ready.
    pub ready_replicas: Option<i32>,
    /// v1alpha1: how many are wanted in each pool.
    pub pool_replicas: Option<BTreeMap<String, i32>>,
}

/// What the statuses of both kinds have.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The generation that this status is about.
    pub observed_generation: Option<i64>,
    /// The ControllerRevision of the present spec.
    pub current_revision: Option<String>,
    /// Raised only by yurt-manager.
    pub collision_count: Option<i32>,
    /// What has been done, and what stands in the way.
    pub conditions: Option<Vec<PoolCondition>>,
    /// v1alpha1: Deployment or StatefulSet.
    pub template_type: Option<String>,
    /// Set only by yurt-manager.
    pub overrider_ref: Option<String>,
    /// Set only by yurt-manager.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "schema::any_objects")]
    pub workload_summary: Value,
}
