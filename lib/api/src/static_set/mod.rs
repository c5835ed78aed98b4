//! `apps.openyurt.io` YurtStaticSet: one static pod, on every node that has its manifest.
//!
//! Fields are plain text where OpenYurt's CRD checks nothing, so that any stored set can be read.

mod orders;
mod release;
mod schema;
#[cfg(test)]
mod tests;

use k8s_openapi::apimachinery::pkg::{apis::meta::v1::Condition, util::intstr::IntOrString};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use orders::key;
pub use orders::{Action, ORDER_PREFIX, Order, Phase, REPORT_PREFIX, Report, orders, report_key};
pub use release::{digest, is_bare_name, render};
pub use schema::definition;

/// On a static pod and on its set's ConfigMap: the release.
pub const HASH: &str = "openyurt.io/static-pod-hash";
/// On a set: each new value has failed nodes try the release again.
pub const RETRY: &str = "bothy.dev/retry";
/// On a Node: the sets that are to leave it alone, as `NAMESPACE/NAME` with commas between.
pub const LEAVE: &str = "bothy.dev/leave-static-sets";
/// The strategy by which the manager chooses when each node upgrades. Its case does not matter.
pub const ROLLING: &str = "AdvancedRollingUpdate";
/// The strategy by which each node's owner does. Nor does its case.
pub const OTA: &str = "OTA";
/// The default of `maxUnavailable`.
pub const MAX_UNAVAILABLE: &str = "10%";
/// The default of `revisionHistoryLimit`.
pub const HISTORY_LIMIT: i32 = 10;

/// The ConfigMap, in a set's namespace, whose one key is `staticPodManifest`.
pub fn config_map_name(set: &str) -> String {
    format!("yurt-static-set-{set}")
}

/// The set that a mirror pod on `node` would belong to, in the pod's namespace.
pub fn set_of<'a>(pod: &'a str, node: &str) -> Option<&'a str> {
    pod.strip_suffix(node)?.strip_suffix('-')
}

/// Where a set is read. Both names are taken to be valid.
pub fn path(namespace: &str, name: &str) -> String {
    format!("/apis/apps.openyurt.io/v1alpha1/namespaces/{namespace}/yurtstaticsets/{name}")
}

/// The pod, and how a change to it reaches the nodes.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "apps.openyurt.io",
    version = "v1alpha1",
    kind = "YurtStaticSet",
    doc = "Upgrades a static pod on the nodes that run it. It installs the pod on none.",
    namespaced,
    status = "YurtStaticSetStatus",
    shortname = "yss",
    category = "yurt",
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Total","type":"integer","jsonPath":".status.totalNumber"}"#,
    printcolumn = r#"{"name":"Ready","type":"integer","jsonPath":".status.readyNumber"}"#,
    printcolumn = r#"{"name":"Upgraded","type":"integer","jsonPath":".status.upgradedNumber"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Complete\")].reason"}"#,
    printcolumn = r#"{"name":"Hash","type":"string","priority":1,"jsonPath":".status.hash"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::constrain)]
pub struct YurtStaticSetSpec {
    /// The manifest's file name on the nodes, without its directory and without ".yaml".
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub static_pod_manifest: String,
    /// The pod's metadata and spec. Its name and namespace are always the set's.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "schema::template")]
    pub template: Value,
    /// Who decides when a node upgrades.
    #[serde(default)]
    pub upgrade_strategy: UpgradeStrategy,
    /// How many earlier templates are kept as ControllerRevisions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision_history_limit: Option<i32>,
}

/// Who decides when a node upgrades.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradeStrategy {
    /// AdvancedRollingUpdate for the manager, or OTA for each node's owner.
    #[serde(rename = "type", default, skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// How many members a rolling update may have down at once: a number, or a percentage that is
    /// rounded up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<IntOrString>,
}

/// How far the template has come.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct YurtStaticSetStatus {
    /// How many nodes have the pod.
    pub total_number: i32,
    /// On how many it is Ready.
    pub ready_number: i32,
    /// On how many it is that of the template.
    pub upgraded_number: i32,
    /// The generation that this status is about.
    pub observed_generation: i64,
    /// The template's hash, which upgraded pods have in openyurt.io/static-pod-hash.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
    /// Complete, Halted, Skipping and Guarded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
