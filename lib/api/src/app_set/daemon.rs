//! YurtAppDaemon: the same workload in every pool that has some labels.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Progress, Templates, schema};

/// The workload, and its pools.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "apps.openyurt.io",
    version = "v1alpha1",
    kind = "YurtAppDaemon",
    doc = "The same Deployment or StatefulSet in every pool that has some labels.",
    namespaced,
    status = "YurtAppDaemonStatus",
    shortname = "yad",
    category = "all",
    category = "yurt",
    printcolumn = r#"{"name":"WorkloadTemplate","type":"string","jsonPath":".status.templateType"}"#,
    printcolumn = r#"{"name":"AGE","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::constrain_daemon)]
pub struct YurtAppDaemonSpec {
    /// Selects the pods.
    #[schemars(schema_with = "schema::selector")]
    pub selector: LabelSelector,
    /// Selects the NodePools.
    #[schemars(schema_with = "schema::selector")]
    pub nodepool_selector: LabelSelector,
    /// The template. Its pods tolerate their pool's taints.
    pub workload_template: Templates,
    /// How many ControllerRevisions are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision_history_limit: Option<i32>,
}

/// How the workloads fare.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct YurtAppDaemonStatus {
    /// What a set's status has too.
    #[serde(flatten)]
    pub progress: Progress,
    /// The selected pools, sorted.
    pub nodepools: Option<Vec<String>>,
}
