//! FederatedResourceQuotas.

mod assignments;
mod definition;
mod enforcement;
mod faults;

use anyhow::{Result, ensure};
use bothy_tests::eventually;
use serde_json::{Value, json};

use super::support::*;

const POLICY: &str = "policy.karmada.io/v1alpha1";
const KIND: &str = "FederatedResourceQuota";
const LEDGER: &str = "bothy.dev/reservations";

impl Fleet<'_> {
    /// Creates or updates a quota, and returns its path. `parts` has the limits of each member.
    async fn quota(&self, name: &str, overall: Value, parts: Value) -> String {
        let parts = parts.as_object().into_iter().flatten();
        let parts =
            parts.map(|(member, hard)| json!({"clusterName": self.member(member), "hard": hard}));
        let spec = json!({"overall": overall, "staticAssignments": Vec::from_iter(parts)});
        self.policy(KIND, name, spec).await
    }

    /// Waits until just these members have a Work of the quota, with these limits, and returns the Works.
    async fn assigned(&self, quota: &str, wanted: Value) -> Vec<Value> {
        let label = "federatedresourcequota.karmada.io%2F";
        let selector = format!("{label}namespace%3D{},{label}name%3D{quota}", self.namespace);
        let (path, prefix) = (
            format!("{WORKS}/works?labelSelector={selector}"),
            format!("karmada-es-{}-", self.namespace),
        );
        eventually(&format!("{quota} to assign {wanted}"), async || -> Result<Vec<Value>> {
            let mut works = self.api.try_get(&path).await?["items"].as_array().unwrap().clone();
            works.retain(|it| it["metadata"]["deletionTimestamp"].is_null());
            let found = Value::from_iter(works.iter().map(|work| {
                let member = work["metadata"]["namespace"].as_str().unwrap().replace(&prefix, "");
                (member, manifest(work)["spec"]["hard"].clone())
            }));
            ensure!(found == wanted, "{found}");
            Ok(works)
        })
        .await
    }

    /// Waits until a Deployment's Works have these replicas.
    async fn runs(&self, name: &str, shares: Value) {
        self.manifests_have(&format!("{name}-deployment"), "/spec/replicas", shares).await;
    }

    /// Waits until a Deployment is refused with `text` in the message.
    async fn is_over_quota(&self, name: &str, text: &str) {
        eventually(&format!("{name} to be refused with {text:?}"), async || -> Result<()> {
            let binding = format!("{name}-deployment");
            let message = self.condition(&binding, "Scheduled", "QuotaExceeded").await;
            ensure!(message.contains(text), "{message}");
            Ok(())
        })
        .await;
    }

    /// Waits until a quota has no reservation, and this `overallUsed`.
    async fn has_used(&self, quota: &str, wanted: Value) {
        eventually(&format!("{quota} to settle at {wanted}"), async || -> Result<()> {
            let quota = self.api.try_get(quota).await?;
            let ledger = quota["metadata"]["annotations"][LEDGER].as_str().unwrap_or_default();
            ensure!(
                quota["status"]["overallUsed"] == wanted && !ledger.contains("binding"),
                "{quota}"
            );
            Ok(())
        })
        .await;
    }
}
