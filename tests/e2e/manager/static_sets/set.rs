//! A YurtStaticSet, as its administrator sees it.

use anyhow::{Result, ensure};
use bothy_tests::{Api, Cluster, Reply, eventually};
use serde_json::{Value, json};

use crate::manager::pools::{each, has};

pub const SETS: &str = "/apis/apps.openyurt.io/v1alpha1/namespaces/default/yurtstaticsets";

/// In the namespace `default`.
pub struct Set {
    pub api: Api,
    pub name: &'static str,
}

impl Set {
    /// Waits until the kind is served, and creates nothing.
    pub async fn named(cluster: &Cluster, name: &'static str) -> Self {
        let api = cluster.admin();
        eventually("YurtStaticSets", async || api.try_get(SETS).await).await;
        Self { api, name }
    }

    pub fn path(&self) -> String {
        format!("{SETS}/{}", self.name)
    }

    /// Its manifest has its name, unless `spec` says otherwise.
    pub async fn offer(&self, mut spec: Value) -> Reply {
        spec.as_object_mut().unwrap().entry("staticPodManifest").or_insert(self.name.into());
        let set = json!({
            "apiVersion": "apps.openyurt.io/v1alpha1", "kind": "YurtStaticSet",
            "metadata": {"name": self.name}, "spec": spec,
        });
        self.api.request("POST", SETS).json(&set).send().await
    }

    /// Returns the hash in its status, as does the next.
    pub async fn create(&self, spec: Value) -> String {
        self.observed(self.offer(spec).await.success().unwrap().json()).await
    }

    pub async fn change(&self, spec: Value) -> String {
        self.observed(self.api.patch(&self.path(), json!({"spec": spec})).await).await
    }

    async fn observed(&self, set: Value) -> String {
        let status = json!({"observedGeneration": set["metadata"]["generation"]});
        let set = self.sees(&self.path(), json!({"status": status})).await;
        set["status"]["hash"].as_str().unwrap_or_default().into()
    }

    /// Waits until the object at `path` has what `part` has. A null stands for absence.
    pub async fn sees(&self, path: &str, part: Value) -> Value {
        eventually(&format!("{path} to have {part}"), async || -> Result<Value> {
            let object = self.api.try_get(path).await?;
            ensure!(has(&object, &part), "{object}");
            Ok(object)
        })
        .await
    }

    pub async fn counts(&self, [total, ready, upgraded]: [u8; 3]) {
        let status =
            json!({"totalNumber": total, "readyNumber": ready, "upgradedNumber": upgraded});
        self.sees(&self.path(), json!({"status": status})).await;
    }

    /// Waits for a condition with this reason and this in its message, and returns the message.
    pub async fn says(&self, kind: &str, reason: &str, text: &str) -> String {
        let what = format!("{kind} of {} to say {reason} and {text:?}", self.name);
        eventually(&what, async || -> Result<String> {
            let set = self.api.try_get(&self.path()).await?;
            let found = each(&set["status"]["conditions"]).find(|one| one["type"] == kind);
            let message = found.filter(|one| one["reason"] == reason).map(|one| &one["message"]);
            let message = message.and_then(Value::as_str).filter(|message| message.contains(text));
            ensure!(message.is_some(), "{}", set["status"]);
            Ok(message.unwrap().into())
        })
        .await
    }

    pub async fn warns(&self, reason: &str, text: &str) {
        let selector =
            format!("involvedObject.kind%3DYurtStaticSet,involvedObject.name%3D{}", self.name);
        let path = format!("/api/v1/namespaces/default/events?fieldSelector={selector}");
        eventually(
            &format!("{reason} of {} to say {text:?}", self.name),
            async || -> Result<()> {
                let events = self.api.try_get(&path).await?;
                let fits = |one: &Value| {
                    one["reason"] == reason && one["message"].as_str().unwrap().contains(text)
                };
                ensure!(each(&events["items"]).any(fits), "{events}");
                Ok(())
            },
        )
        .await;
    }
}
