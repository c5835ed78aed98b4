//! A Work as it was pulled.

use std::{collections::BTreeMap, sync::Arc};

use bothy_api::{
    names::{EXECUTION_FINALIZER, annotation},
    work::{ManifestStatus, WorkSpec, WorkStatus},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;

use super::status::Update;

/// The spec stays text: it is small that way, and an update gives back fields that we do not know.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Pulled {
    pub metadata: Metadata,
    /// Absent from bookmarks and from listings of metadata.
    pub spec: Option<Arc<RawValue>>,
    pub status: Option<WorkStatus>,
}

/// All of a Work's metadata but its `managedFields`. Maps stay text, which is a third of their size.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    name: Option<Box<str>>,
    namespace: Option<Box<str>>,
    uid: Option<Box<str>>,
    resource_version: Option<Box<str>>,
    pub generation: Option<i64>,
    pub creation_timestamp: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalizers: Option<Box<[String]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    generate_name: Option<Box<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deletion_timestamp: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deletion_grace_period_seconds: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<Arc<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Arc<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner_references: Option<Box<RawValue>>,
}

impl Pulled {
    pub fn parse(object: &RawValue) -> serde_json::Result<Self> {
        serde_json::from_str(object.get())
    }

    /// The Work as the control plane has it once it has taken `update`, and called that `version`.
    pub fn after(&self, update: &Update, version: &str) -> Self {
        let status = WorkStatus {
            conditions: update.conditions.as_deref().unwrap_or(self.conditions()).into(),
            manifest_statuses: (update.manifest_statuses.as_deref())
                .unwrap_or(self.manifest_statuses())
                .into(),
        };
        let metadata = Metadata { resource_version: Some(version.into()), ..self.metadata.clone() };
        Self { metadata, spec: self.spec.clone(), status: Some(status) }
    }

    pub fn uid(&self) -> &str {
        self.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn version(&self) -> &str {
        self.metadata.resource_version.as_deref().unwrap_or_default()
    }

    pub fn is_deleting(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|name| name == EXECUTION_FINALIZER)
    }

    pub fn has_label(&self, key: &str) -> bool {
        self.metadata
            .labels
            .as_deref()
            .is_some_and(|all| all.get().contains(&format!("\"{key}\":")))
    }

    pub fn conditions(&self) -> &[Condition] {
        self.status.as_ref().map_or(&[], |status| &status.conditions)
    }

    pub fn manifest_statuses(&self) -> &[ManifestStatus] {
        self.status.as_ref().map_or(&[], |status| &status.manifest_statuses)
    }

    /// The setting for manifests that have none of their own.
    pub fn conflict_resolution(&self) -> Option<&str> {
        let all = self.metadata.annotations.as_deref()?.get();
        let all: BTreeMap<&str, &RawValue> = serde_json::from_str(all).ok()?;
        all.get(annotation::CONFLICT_RESOLUTION)?.get().strip_prefix('"')?.strip_suffix('"')
    }

    pub fn spec(&self) -> Result<WorkSpec, String> {
        serde_json::from_str(self.spec_text()).map_err(|error| format!("unreadable spec: {error}"))
    }

    /// Whether both ask the same of the member. Generations can repeat after a restore.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        self.spec_text() == other.spec_text()
            && self.metadata.generation == other.metadata.generation
            && self.is_deleting() == other.is_deleting()
            && self.conflict_resolution() == other.conflict_resolution()
    }

    /// The fields of the spec that a later CRD has added.
    pub fn unknown_fields(&self) -> Vec<String> {
        type Keys = BTreeMap<String, IgnoredAny>;
        #[derive(Default, Deserialize)]
        struct Inner {
            workload: Keys,
        }
        let outer: Keys = serde_json::from_str(self.spec_text()).unwrap_or_default();
        let inner: Inner = serde_json::from_str(self.spec_text()).unwrap_or_default();
        let known = ["workload", "suspendDispatching", "preserveResourcesOnDeletion"];
        let outer = outer.into_keys().filter(|key| !known.contains(&key.as_str()));
        let inner = inner.workload.into_keys().filter(|key| key != "manifests");
        let inner = inner.map(|key| format!("workload.{key}"));
        outer.chain(inner).map(|key| format!("spec.{key}")).collect()
    }

    fn spec_text(&self) -> &str {
        self.spec.as_deref().map_or("{}", RawValue::get)
    }
}
