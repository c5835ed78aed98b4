//! A workload's template, and the tweaks that fit it to a pool.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema;
use crate::policy::Operator;

/// The template, and what differs between pools.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Workload {
    /// The template, whose kind cannot be changed.
    pub workload_template: Templates,
    /// Applied in order: first all replicas and images, then all patches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workload_tweaks: Vec<Tweak>,
}

/// Exactly one of the two.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = schema::one_template)]
pub struct Templates {
    /// For Deployments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment_template: Option<Template>,
    /// For StatefulSets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stateful_set_template: Option<Template>,
}

/// A workload. The manager has the API server check it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Template {
    /// Its labels and annotations.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "schema::any_object")]
    pub metadata: Value,
    /// Its spec.
    #[schemars(schema_with = "schema::any_object")]
    pub spec: Value,
}

/// Changes for some pools.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tweak {
    /// The pools, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<String>,
    /// More of them, by their labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "schema::selector")]
    pub nodepool_selector: Option<LabelSelector>,
    /// The changes.
    pub tweaks: Tweaks,
}

/// Changes to a workload.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tweaks {
    /// How many pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// Other images for containers and init containers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub container_images: Vec<ContainerImage>,
    /// Steps of a JSON Patch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patches: Vec<Patch>,
}

/// Another image for a container.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerImage {
    /// The container.
    pub name: String,
    /// The image.
    pub target_image: String,
}

/// A step of a JSON Patch.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Patch {
    /// What to do.
    #[schemars(schema_with = "schema::operation")]
    pub operation: Operator,
    /// A JSON Pointer into the workload.
    pub path: String,
    /// What to put there. {{nodepool-name}} stands for the pool's name.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "schema::anything")]
    pub value: Value,
}
