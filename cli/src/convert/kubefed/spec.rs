//! KubeFed's resources, as far as they matter here. A misspelt field is refused: dropped from a
//! selector, it would select more.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

/// The `spec` of `object`.
pub fn read<T: DeserializeOwned>(object: &Value) -> Result<T> {
    let empty = json!({});
    let spec = object.get("spec").filter(|spec| !spec.is_null()).unwrap_or(&empty);
    serde_path_to_error::deserialize(spec).map_err(|error| match error.path().to_string() {
        path if path == "." => anyhow!("spec: {}", error.inner()),
        path => anyhow!("spec.{path}: {}", error.inner()),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Federated {
    pub template: Option<Map<String, Value>>,
    pub placement: Option<Placement>,
    pub overrides: Option<Vec<ClusterOverrides>>,
    pub retain_replicas: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Placement {
    pub clusters: Option<Vec<Named>>,
    pub cluster_selector: Option<Selector>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with a name")]
pub struct Named {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Selector {
    pub match_labels: Option<BTreeMap<String, String>>,
    pub match_expressions: Option<Vec<Requirement>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with a key and an operator")]
pub struct Requirement {
    pub key: String,
    pub operator: String,
    pub values: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct ClusterOverrides {
    pub cluster_name: String,
    pub cluster_overrides: Option<Vec<Patch>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with a path")]
pub struct Patch {
    pub op: Option<String>,
    pub path: String,
    #[serde(default)]
    pub value: Value,
    /// Belongs to `move` and `copy`, which are reported.
    pub from: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Preference {
    pub target_kind: String,
    pub total_replicas: u32,
    pub rebalance: Option<bool>,
    pub intersect_with_cluster_selector: Option<bool>,
    pub clusters: Option<BTreeMap<String, Share>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Share {
    pub weight: Option<u64>,
    pub min_replicas: Option<u64>,
    pub max_replicas: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a mapping")]
pub struct TypeConfig {
    pub federated_type: Resource,
    pub target_type: Resource,
    pub propagation: Option<Switch>,
}

#[derive(Deserialize)]
#[serde(expecting = "a mapping")]
pub struct Resource {
    pub group: Option<String>,
    pub version: String,
    pub kind: String,
    pub scope: Scope,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum Scope {
    Cluster,
    Namespaced,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum Switch {
    Enabled,
    Disabled,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a mapping")]
pub struct Config {
    pub scope: Option<Scope>,
    pub feature_gates: Option<Vec<Gate>>,
    pub sync_controller: Option<SyncController>,
}

#[derive(Deserialize)]
#[serde(expecting = "a mapping")]
pub struct Gate {
    pub name: String,
    pub configuration: Switch,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a mapping")]
pub struct SyncController {
    pub adopt_resources: Option<Switch>,
}

/// Those of a DeleteOptions that an agent acts on.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DeleteOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period_seconds: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub propagation_policy: Option<Cascade>,
}

#[derive(Deserialize, Serialize)]
pub enum Cascade {
    Background,
    Foreground,
    Orphan,
}
