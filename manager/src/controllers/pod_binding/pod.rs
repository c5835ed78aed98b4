//! What is read of a Pod. Lists that are written back stay JSON, so that newer fields survive.

use bothy_rest::{Detail, Error, Rest, Result, Verb, escape};
use kube::{Resource, ResourceExt, api::ObjectMeta};
use serde::{Deserialize, de::IgnoredAny};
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
    /// A node's, at `version` or later. They come from the API server's cache, which has an index of
    /// nodes; etcd would read every pod.
    pub async fn all_on(api: &Rest, node: &str, version: u64) -> Result<Vec<Self>> {
        let path = format!(
            "/api/v1/pods?fieldSelector=spec.nodeName%3D{}\
             &resourceVersion={version}&resourceVersionMatch=NotOlderThan",
            escape(node)
        );
        let items = api.page(&path, Detail::Whole).await?.items;
        items.iter().flatten().map(|item| Ok(serde_json::from_str(item.get())?)).collect()
    }

    /// Sends a merge patch. False if the pod has changed or gone since it was read.
    pub async fn patch(&self, api: &Rest, subresource: &str, mut patch: Value) -> Result<bool> {
        patch["metadata"]["resourceVersion"] = self.resource_version().into();
        let pods = Self::url_path(&(), self.namespace().as_deref());
        let path = format!("{pods}/{}{subresource}", self.name_any());
        match api.write::<IgnoredAny>(Verb::Merge, &path, &patch, Detail::Metadata).await {
            Err(Error { code: 404 | 409, .. }) => Ok(false),
            written => written.map(|_| true),
        }
    }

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
