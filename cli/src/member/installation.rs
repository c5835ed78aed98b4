//! What a member has of an agent.

use anyhow::{Context, Result};
use serde_json::Value;

use super::credentials::{Credentials, SECRET};
use crate::{
    connect::Api,
    objects::{
        Id, MEMBER, Maker, RBAC, is_leaving, labelled, name, text,
        workload::{self, AGENT},
    },
};

/// The agent's ClusterRoleBinding.
pub const BINDING: &str = "bothy:member";
/// An annotation of the ServiceAccount: the namespace of the tokens that the agent reports.
pub const REPORTS_IN: &str = "bothy.dev/reports-in";
/// Another: where `--write-config` put its files.
pub const FILES_IN: &str = "bothy.dev/files-in";

const KINDS: &[(&str, &str)] = &[
    ("v1", "Namespace"),
    ("v1", "ServiceAccount"),
    (RBAC, "ClusterRoleBinding"),
    ("v1", "Secret"),
    ("v1", "PersistentVolumeClaim"),
    ("apps/v1", "Deployment"),
];

pub struct Installation {
    /// The UID of `kube-system`, by which a control plane knows the member.
    pub id: String,
    /// What `register` made.
    pub made: Vec<Value>,
    /// The Deployments of agents that something else installed.
    pub rivals: Vec<Value>,
}

impl Installation {
    pub async fn read(api: &Api) -> Result<Self> {
        let system = api.get("/api/v1/namespaces/kube-system").await?;
        let system = system
            .with_context(|| format!("{} has no kube-system: check the kubeconfig", api.url()))?;
        let mut rivals = workload::all(api, AGENT).await?;
        rivals.extend(labelled(api, "apps/v1", "Deployment", "app%3Dkarmada-agent").await?);
        rivals.retain(|one| !Maker::Register.made(one));
        let mut made = Maker::Register.find(api, KINDS).await?;
        made.retain(|one| !is_leaving(one));
        Ok(Self { id: text(&system["metadata"]["uid"]).into(), made, rivals })
    }

    pub fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.made.iter().filter(move |one| one["kind"] == kind)
    }

    /// A namespace that had to stay is no sign of a registration.
    fn namespaced(&self) -> impl Iterator<Item = &Value> {
        self.made.iter().filter(|one| one["metadata"]["namespace"].is_string())
    }

    pub fn name(&self) -> Option<&str> {
        self.namespaced().find_map(|one| one["metadata"]["labels"][MEMBER].as_str())
    }

    pub fn namespace(&self) -> Option<&str> {
        self.namespaced().find_map(|one| one["metadata"]["namespace"].as_str())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.of_kind("ServiceAccount").find_map(|one| one["metadata"]["annotations"][key].as_str())
    }

    pub fn credentials(&self) -> Option<Credentials> {
        self.of_kind("Secret").find(|one| name(one) == SECRET).and_then(Credentials::read)
    }

    pub fn get(&self, id: &Id) -> Option<&Value> {
        self.made.iter().find(|one| Id::of(one) == *id)
    }
}
