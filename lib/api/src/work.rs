//! `work.karmada.io/v1alpha1`: what a control plane asks a member to run.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The condition that says whether every manifest is in the member.
pub const APPLIED: &str = "Applied";
/// The condition that is false while a Work is suspended.
pub const DISPATCHING: &str = "Dispatching";
/// A condition of Bothy's own. It is there, and false, while a status or health cannot be told.
pub const INTERPRETED: &str = "Interpreted";

/// The objects to keep in the member, and how to treat them.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "work.karmada.io",
    version = "v1alpha1",
    kind = "Work",
    doc = "A set of objects that one member cluster is to run.",
    namespaced,
    status = "WorkStatus",
    shortname = "wk",
    category = "karmada-io",
    printcolumn = r#"{"name":"Workload-Kind","type":"string","jsonPath":".spec.workload.manifests[*].kind"}"#,
    printcolumn = r#"{"name":"Applied","type":"string","jsonPath":".status.conditions[?(@.type==\"Applied\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct WorkSpec {
    /// The objects.
    #[serde(default)]
    #[schemars(transform = without_default)]
    pub workload: Workload,
    /// Stops applying, repairing and pruning. Deleting the Work still deletes its objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspend_dispatching: Option<bool>,
    /// Leaves the objects in the member when the Work is deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preserve_resources_on_deletion: Option<bool>,
}

/// The objects of a Work.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
pub struct Workload {
    /// Whole Kubernetes objects, each with apiVersion, kind and name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<RawObject>,
}

/// A JSON object of any shape. It stays text, so one that cannot be parsed spoils no other.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct RawObject(pub Box<RawValue>);

impl JsonSchema for RawObject {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "RawObject".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

/// What the member reports.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkStatus {
    /// Applied and Dispatching.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The state of each object.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifest_statuses: Vec<ManifestStatus>,
}

/// The state of one object in the member.
#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
pub struct ManifestStatus {
    /// Which object.
    pub identifier: ResourceIdentifier,
    /// The part of the object's status that is reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<RawObject>,
    /// Whether the object works.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
}

/// Names a manifest and its object.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ResourceIdentifier {
    /// The manifest's index in the Work.
    pub ordinal: i64,
    /// The API group, absent for the core group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The API version.
    pub version: String,
    /// The kind.
    pub kind: String,
    /// The plural resource name, which may be empty.
    pub resource: String,
    /// The namespace, absent for a cluster-scoped object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name.
    pub name: String,
}

/// Whether an object works.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum Health {
    /// It does.
    Healthy,
    /// It does not.
    Unhealthy,
    /// Its health could not be worked out.
    Unknown,
}

/// A default in the schema would make the API server add the field to every Work.
fn without_default(schema: &mut Schema) {
    schema.remove("default");
}
