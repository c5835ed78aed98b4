//! Members of a control plane that bothy-manager runs.

use anyhow::ensure;
use serde_json::json;

use crate::{Cluster, User, eventually};

const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";

impl User {
    /// A member's agent.
    pub fn member(name: &str) -> Self {
        Self::new(&format!("system:karmada:agent:{name}"), &["system:karmada:agents"])
    }
}

impl Cluster {
    /// Creates a member's Cluster, and waits until the manager has given it its rights.
    pub async fn add_member(&self, name: &str) {
        let cluster = json!({
            "apiVersion": "cluster.karmada.io/v1alpha1",
            "kind": "Cluster",
            "metadata": {"name": name},
            "spec": {"syncMode": "Pull"},
        });
        eventually("Clusters to be served", async || self.admin().try_get(CLUSTERS).await).await;
        self.admin().create(CLUSTERS, cluster).await;
        self.member_has_rights(name).await;
    }

    /// Waits until a member may read the Clusters and its Works.
    pub async fn member_has_rights(&self, name: &str) {
        let api = self.api(&User::member(name));
        let works = format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{name}/works");
        for path in [CLUSTERS, &works] {
            eventually("the member's rights", async || api.try_get(path).await).await;
        }
    }

    /// Waits until a member is Ready, and the manager has seen that and left it no taint.
    pub async fn member_is_ready(&self, name: &str) {
        eventually(&format!("{name} to be Ready"), async || {
            let cluster = self.admin().try_get(&format!("{CLUSTERS}/{name}")).await?;
            let (conditions, taints) =
                (&cluster["status"]["conditions"], &cluster["spec"]["taints"]);
            let mut all = conditions.as_array().into_iter().flatten();
            ensure!(all.any(|it| it["type"] == "Ready" && it["status"] == "True"), "{conditions}");
            ensure!(
                cluster["metadata"]["finalizers"][0].is_string() && taints[0].is_null(),
                "{taints}"
            );
            Ok(())
        })
        .await;
    }

    /// Gives the Deployment at `path` the status that it has once all its pods run.
    pub async fn roll_out(&self, path: &str) {
        let deployment = self.admin().get(path).await;
        let replicas = &deployment["spec"]["replicas"];
        let status = json!({
            "observedGeneration": deployment["metadata"]["generation"],
            "replicas": replicas,
            "updatedReplicas": replicas,
            "readyReplicas": replicas,
            "availableReplicas": replicas,
        });
        self.admin().patch(&format!("{path}/status"), json!({"status": status})).await;
    }
}
