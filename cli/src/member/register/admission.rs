//! Whether the control plane has rights and room for the member.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use bothy_api::{cluster::LEASE_NAMESPACE, names::execution_namespace};
use bothy_enrol::{Cluster, Token};
use serde_json::{Value, json};

use super::Registration;
use crate::{
    centre::rights::{self, CLUSTERS},
    connect::Api,
    member::credentials::Credentials,
    objects::{Changes, flags, is_leaving, name, text},
    output::note,
    progress::{Look, wait},
};

/// Karmada lets this "member" do anything.
const GENERATOR: &str = "rbac-generator";
const CSRS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

impl Registration<'_> {
    pub(super) async fn admit(
        &self,
        credentials: &Credentials,
        token: Option<&Token>,
        changes: &mut Changes,
    ) -> Result<()> {
        let own = credentials.open(self.options.connection.request_timeout).await?;
        // A review is a POST, which a dry run does not make.
        if !changes.is_dry()
            && let Some(lack) = self.lacks(&own).await?
        {
            self.get_rights(&credentials.cluster, token, &lack, changes).await?;
            let look = async || Ok(self.lacks(&own).await?.map_or(Look::Done(()), Look::NotYet));
            wait("the member's rights", self.options.discovery_timeout, look).await?;
        }
        self.check_clusters(&own).await?;
        if self.options.report_secrets.is_empty() && rights::is_karmada(&own).await? {
            note(
                "Karmada's cluster proxy and karmadactl logs will not reach the member without --report-secrets",
            );
        }
        Ok(())
    }

    /// A right without which the agent would not work, in words.
    async fn lacks(&self, own: &Api) -> Result<Option<String>> {
        let mut needed = vec![
            ("watch", "work.karmada.io", "works", execution_namespace(&self.name)),
            ("list", "cluster.karmada.io", "clusters", String::new()),
            ("create", "coordination.k8s.io", "leases", LEASE_NAMESPACE.into()),
        ];
        if !self.options.report_secrets.is_empty() {
            needed.push(("create", "", "secrets", self.options.cluster_namespace.clone()));
        }
        for (verb, group, resource, namespace) in needed {
            if !own.may(json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace})).await? {
                let place = if namespace.is_empty() { "" } else { " in " };
                return Ok(Some(format!("it may not {verb} {resource}{place}{namespace}")));
            }
        }
        Ok(None)
    }

    /// Karmada lets a token's holder make the rights. bothy-manager leaves that to administrators.
    async fn get_rights(
        &self,
        cluster: &Cluster,
        token: Option<&Token>,
        lack: &str,
        changes: &mut Changes,
    ) -> Result<()> {
        let (name, options) = (&self.name, self.options);
        let refusal = || {
            anyhow!(
                "the member {name} has no rights on the control plane: {lack}. Have an administrator \
                 run this there, and use the command that it prints:\n  bothy token create \
                 --print-register-command --cluster-name {name}"
            )
        };
        let token = token.ok_or_else(refusal)?;
        // The question that Karmada's approver asks.
        let approval = json!({"verb": "create", "group": "certificates.k8s.io", "resource": "certificatesigningrequests", "subresource": "clusteragent"});
        if !self.as_token(cluster, token).await?.may(approval).await? {
            return Err(refusal());
        }
        let shortest = Duration::from_secs(*flags::LIFETIMES.start());
        let (generator, csr) = self.obtain(cluster, token, GENERATOR, shortest).await?;
        let api = generator.open(options.connection.request_timeout).await?;
        api.delete(&format!("{CSRS}/{csr}"), None).await?;
        self.check_clusters(&api).await?;
        let secrets = if options.report_secrets.is_empty() {
            LEASE_NAMESPACE
        } else {
            &options.cluster_namespace
        };
        rights::grant(&api, changes, name, secrets).await
    }

    async fn check_clusters(&self, centre: &Api) -> Result<()> {
        ensure!(
            centre.get("/apis/cluster.karmada.io/v1alpha1").await?.is_some(),
            "{} does not know the kind Cluster. Run bothy init there",
            centre.url()
        );
        centre
            .list(CLUSTERS)
            .await?
            .iter()
            .try_for_each(|one| admits(one, &self.name, &self.installed.id))
    }
}

/// Whether `cluster` leaves room for a member of this name and ID.
fn admits(cluster: &Value, member: &str, id: &str) -> Result<()> {
    let (other, its_id) = (name(cluster), text(&cluster["spec"]["id"]));
    match (other == member, its_id == id) {
        (false, false) => Ok(()),
        (false, true) => bail!(
            "this cluster is registered already, as {other}. Run bothy unregister {other} first"
        ),
        (true, false) if !its_id.is_empty() => bail!(
            "another member named {member} is registered already. Choose another --cluster-name"
        ),
        _ if cluster["spec"]["syncMode"] == "Push" => {
            bail!("the control plane pushes to {member}. Run karmadactl unjoin first")
        }
        _ if is_leaving(cluster) => {
            bail!("Cluster {member} is being deleted. Try again once it has gone")
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_or_an_id_is_had_only_once() {
        for (name, id, mode, refusal) in [
            ("other", "other", "Push", ""),
            ("site", "mine", "Pull", ""),
            ("site", "", "Pull", ""),
            ("other", "mine", "Pull", "already, as other"),
            ("site", "other", "Pull", "another member"),
            ("site", "mine", "Push", "unjoin"),
        ] {
            let cluster = json!({"metadata": {"name": name}, "spec": {"id": id, "syncMode": mode}});
            let told = admits(&cluster, "site", "mine")
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default();
            assert!(
                told.contains(refusal) && told.is_empty() == refusal.is_empty(),
                "{cluster}: {told}"
            );
        }
    }
}
