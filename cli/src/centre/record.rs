//! What `init` remembers in the cluster.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    connect::Api,
    objects::{Id, Maker, RBAC, text},
};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Where `init` looks for its objects, besides the kinds that an earlier release has recorded.
const KINDS: &[(&str, &str)] = &[
    ("v1", "Namespace"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("v1", "ServiceAccount"),
    (RBAC, "ClusterRole"),
    (RBAC, "ClusterRoleBinding"),
    (RBAC, "Role"),
    (RBAC, "RoleBinding"),
    ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"),
    ("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding"),
    ("v1", "ConfigMap"),
    ("v1", "Service"),
    ("apps/v1", "Deployment"),
];

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub version: String,
    pub namespace: String,
    pub external_manager: bool,
    /// None stands for true.
    pub template_rights: Option<bool>,
    pub image: Option<String>,
    pub replicas: Option<u32>,
    pub image_pull_secrets: Vec<String>,
    pub manager_args: Vec<String>,
    pub api_server_endpoint: Option<String>,
    pub certificate_lifetime_seconds: Option<u64>,
    /// Every kind and API version of which a release has made objects.
    pub kinds: BTreeSet<(String, String)>,
}

impl Record {
    /// The same for any namespace of the manager's, so that every command finds it.
    pub fn id() -> Id {
        Id::new("v1", "ConfigMap", "kube-system", "bothy-init")
    }

    pub async fn read(api: &Api) -> Result<Option<Self>> {
        let id = Self::id();
        let Some(map) = api.get(&id.path()).await?.filter(|map| Maker::Init.made(map)) else {
            return Ok(None);
        };
        serde_json::from_str(text(&map["data"]["settings"])).with_context(|| {
            format!("{id} is damaged. Delete it, and run bothy init with all your settings")
        })
    }

    pub fn object(&self) -> Value {
        let mut map = Self::id().object();
        map["data"] = json!({"settings": format!("{:#}\n", json!(self))});
        map
    }

    /// All that any release's `init` has made.
    pub async fn made(&self, api: &Api) -> Result<Vec<Value>> {
        let mut kinds = KINDS.to_vec();
        for (kind, api_version) in &self.kinds {
            if kinds.iter().all(|(_, known)| known != kind) {
                kinds.push((api_version, kind));
            }
        }
        Maker::Init.find(api, &kinds).await
    }

    pub fn is_from_a_later_release(&self) -> bool {
        let numbers = |version: &str| {
            Vec::from_iter(
                version.split(['.', '-', '+']).take(3).map_while(|n| n.parse::<u64>().ok()),
            )
        };
        numbers(&self.version) > numbers(VERSION)
    }
}
