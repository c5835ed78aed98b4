//! What is read of a Pod. Lists that are written back stay JSON, so that newer fields survive.

use kube::{Resource, api::ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

use crate::reconcile::lean_metadata;

#[derive(Clone, Debug, Deserialize, Resource)]
#[resource(inherit = k8s_openapi::api::core::v1::Pod)]
pub struct Pod {
    #[serde(deserialize_with = "lean_metadata")]
    pub metadata: ObjectMeta,
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub node_name: String,
    pub tolerations: Vec<Value>,
    pub readiness_gates: Vec<Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Status {
    pub phase: String,
    pub conditions: Vec<Value>,
}

impl Pod {
    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// The condition of this type, and its place in the list.
    pub fn condition(&self, kind: &str) -> Option<(usize, &Value)> {
        self.status.conditions.iter().enumerate().find(|(_, one)| one["type"] == kind)
    }
}

/// A string field, which the API server leaves out when it is empty.
pub fn text<'a>(object: &'a Value, field: &str) -> &'a str {
    object[field].as_str().unwrap_or_default()
}
