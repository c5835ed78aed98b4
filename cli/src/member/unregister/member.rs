//! The member's side of `unregister`.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use crate::{
    connect::Api,
    member::installation::{BINDING, Installation},
    objects::{Changes, Id, RBAC, await_revocation, remove_namespace, workload::AGENT},
};

pub struct Member<'a> {
    pub api: &'a Api,
    pub installed: &'a Installation,
    pub name: &'a str,
    pub limit: Duration,
}

impl Member<'_> {
    /// Takes its rights too, which stops a process, or a pod on a node that is out of reach.
    pub async fn stop_agent(&self, changes: &mut Changes) -> Result<()> {
        let Self { api, installed, .. } = self;
        for object in installed.of_kind("Deployment").chain(installed.of_kind("ClusterRoleBinding"))
        {
            changes.remove(api, object).await?;
        }
        let Some(namespace) = installed.namespace().filter(|_| !changes.is_dry()) else {
            return Ok(());
        };
        let anything = json!({"verb": "delete", "group": "*", "resource": "*"});
        await_revocation(api, (namespace, AGENT), Some(BINDING), anything, self.limit).await
    }

    /// `reports_in` is the namespace of the accounts whose tokens the agent has reported.
    pub async fn clear_up(&self, changes: &mut Changes, reports_in: Option<&str>) -> Result<()> {
        let Self { api, installed, name, .. } = self;
        if let Some(namespace) = installed.namespace() {
            for id in [
                Id::new(
                    "coordination.k8s.io/v1",
                    "Lease",
                    namespace,
                    &format!("karmada-agent-{name}"),
                ),
                Id::new("v1", "ConfigMap", "kube-system", &format!("bothy-works-{name}")),
            ] {
                changes.remove_named(api, &id).await?;
            }
            if let Some(namespace) = reports_in {
                self.remove_reported(changes, namespace).await?;
            }
        }
        for kind in ["PersistentVolumeClaim", "ServiceAccount", "Secret"] {
            for object in installed.of_kind(kind) {
                changes.remove(api, object).await?;
            }
        }
        for namespace in installed.of_kind("Namespace") {
            remove_namespace(api, changes, namespace).await?;
        }
        Ok(())
    }

    async fn remove_reported(&self, changes: &mut Changes, namespace: &str) -> Result<()> {
        let account = format!("karmada-{}", self.name);
        let role = format!("karmada-controller-manager:{account}");
        let mut all = Vec::from(
            ["ClusterRoleBinding", "ClusterRole"].map(|kind| Id::new(RBAC, kind, "", &role)),
        );
        for account in [&account, "karmada-impersonator"] {
            all.extend(
                ["Secret", "ServiceAccount"].map(|kind| Id::new("v1", kind, namespace, account)),
            );
        }
        for id in all {
            let live = self.api.get(&id.path()).await?.unwrap_or_default();
            // The agent's mark.
            if live["metadata"]["labels"]["karmada.io/system"] == "true" {
                changes.remove(self.api, &live).await?;
            }
        }
        Ok(())
    }
}
