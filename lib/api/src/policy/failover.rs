//! What a policy asks for when a member or a workload fails.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What happens after a failure.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Failover {
    /// When the workload is unhealthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<ApplicationFailover>,
    /// When its member is tainted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterFailover>,
}

/// What happens to an unhealthy workload.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationFailover {
    /// When it is moved.
    pub decision_conditions: DecisionConditions,
    /// When the old copy goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purge_mode: Option<PurgeMode>,
    /// How long the old copy may stay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grace_period_seconds: Option<i32>,
    /// What the new copy is told of the old.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_preservation: Option<StatePreservation>,
}

/// What happens to the workloads of a tainted member.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterFailover {
    /// When the old copy goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub purge_mode: Option<PurgeMode>,
    /// What the new copy is told of the old.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_preservation: Option<StatePreservation>,
}

/// When a workload is moved.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionConditions {
    /// How long it may be unhealthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i32>,
}

/// When the old copy of a moved workload goes.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum PurgeMode {
    /// Once the new one is healthy.
    #[default]
    Gracefully,
    /// Before the new one is made.
    Directly,
    /// It stays.
    Never,
    /// The older name of Gracefully.
    Graciously,
    /// The older name of Directly.
    Immediately,
}

/// Parts of the old copy's status that become labels of the new.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatePreservation {
    /// One for each label.
    pub rules: Vec<StateRule>,
}

/// One part of a status.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StateRule {
    /// The label.
    pub alias_label_name: String,
    /// Where its value is.
    pub json_path: String,
}
