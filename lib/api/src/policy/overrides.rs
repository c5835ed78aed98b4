//! OverridePolicy and ClusterOverridePolicy, which share one spec.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ClusterAffinity, ResourceSelector, is_default};

/// What changes on the way to a member.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "policy.karmada.io",
    version = "v1alpha1",
    kind = "OverridePolicy",
    doc = "Changes objects on their way to member clusters.",
    namespaced,
    shortname = "op",
    category = "karmada-io"
)]
#[serde(rename_all = "camelCase")]
pub struct OverrideSpec {
    /// The objects. Without any, all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_selectors: Vec<ResourceSelector>,
    /// The changes, in their order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub override_rules: Vec<OverrideRule>,
    /// The older form: the members of the one rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_cluster: Option<ClusterAffinity>,
    /// The older form: the changes of the one rule.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overriders: Overriders,
}

/// The changes for some members.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OverrideRule {
    /// The members. Without it, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_cluster: Option<ClusterAffinity>,
    /// The changes.
    pub overriders: Overriders,
}

/// Changes. They are made in this order: image, command, args, labels, annotations, field, plaintext.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overriders {
    /// JSON Patch operations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plaintext: Vec<PlaintextOverrider>,
    /// Changes to containers' images.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub image_overrider: Vec<ImageOverrider>,
    /// Changes to a container's command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command_overrider: Vec<WordsOverrider>,
    /// Changes to a container's arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args_overrider: Vec<WordsOverrider>,
    /// Changes to the object's labels.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels_overrider: Vec<MapOverrider>,
    /// Changes to its annotations.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub annotations_overrider: Vec<MapOverrider>,
    /// Changes inside a string that holds JSON or YAML.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub field_overrider: Vec<FieldOverrider>,
}

/// What is done.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Operator {
    /// Add.
    #[default]
    Add,
    /// Remove.
    Remove,
    /// Replace.
    Replace,
}

/// A JSON Patch operation.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlaintextOverrider {
    /// A JSON Pointer.
    pub path: String,
    /// What is done there.
    pub operator: Operator,
    /// What is put there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Value,
}

/// A change to one part of images.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImageOverrider {
    /// One image. Without it, those of all the workload's containers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicate: Option<ImagePredicate>,
    /// The part.
    pub component: ImageComponent,
    /// What is done to it. To add is to append.
    pub operator: Operator,
    /// The text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
}

/// Where an image is named.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImagePredicate {
    /// A JSON Pointer.
    pub path: String,
}

/// A part of an image's name.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum ImageComponent {
    /// The host.
    #[default]
    Registry,
    /// The path.
    Repository,
    /// The tag or the digest.
    Tag,
}

/// A change to a container's command or arguments.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WordsOverrider {
    /// The container.
    pub container_name: String,
    /// Whether the words are appended or removed.
    pub operator: Operator,
    /// The words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub value: Vec<String>,
}

/// A change to labels or annotations.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MapOverrider {
    /// What is done. Only add makes a key that is absent.
    pub operator: Operator,
    /// The keys and their values.
    pub value: BTreeMap<String, String>,
}

/// Changes inside a string.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldOverrider {
    /// A JSON Pointer to the string.
    pub field_path: String,
    /// The changes, if it holds JSON.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub json: Vec<InnerPatch>,
    /// The changes, if it holds YAML.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub yaml: Vec<InnerPatch>,
}

/// A JSON Patch operation inside a string.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct InnerPatch {
    /// A JSON Pointer.
    pub sub_path: String,
    /// What is done there.
    pub operator: Operator,
    /// What is put there.
    #[serde(default, skip_serializing_if = "is_default")]
    pub value: Value,
}
