//! Removes what belongs to a Cluster that is deleted: its Works, its rights, its Leases and tokens,
//! and its namespace. Each look starts from what is left, so a removal survives a restart.

use std::time::Duration;

use anyhow::{Context as _, Result};
use bothy_api::{
    cluster::{ELECTION_NAMESPACE, FINALIZER, LEASE_NAMESPACE},
    names::{WORK_FINALIZERS, execution_namespace},
};
use bothy_rest::{Detail, Error, Verb, escape, found};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::{info, warn};

use super::{keeper::Keeper, member::Member, namespaces, rights::delete};
use crate::reconcile::{Next, unless_stale};

/// After this an Event says what holds the removal up, and bindings are no longer awaited.
const SLOW: Duration = Duration::from_mins(1);
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(15)];

#[derive(Deserialize)]
struct Work {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    resource_version: String,
    finalizers: Vec<String>,
    deletion_timestamp: Option<String>,
}

#[derive(Deserialize)]
struct Binding {
    #[serde(default)]
    spec: Targets,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Targets {
    clusters: Vec<Metadata>,
}

impl Keeper<'_> {
    pub async fn remove(&self, member: &Member) -> Result<Next> {
        if !member.is_held() {
            return Ok(Next::Rest);
        }
        // To uninstall the kind is not to ask for every member to be emptied.
        if !self.members.served().is_deleted && !self.clear(member).await? {
            return Ok(Next::Rest);
        }
        let others = Vec::from_iter(member.finalizers.iter().filter(|one| *one != FINALIZER));
        let patch = json!({"metadata": {"resourceVersion": member.version, "finalizers": others}});
        let path = self.members.served().path(&member.name);
        let written = found(self.context.api.write_tersely(Verb::Merge, &path, &patch).await);
        unless_stale(written).context("cannot release the Cluster")
    }

    /// Takes the next steps, and says whether all is done. If not, another look is due.
    async fn clear(&self, member: &Member) -> Result<bool> {
        let (name, own) = (&member.name, execution_namespace(&member.name));
        // Another replica may have finished, and the name been taken again.
        let live = found(self.context.api.get::<Value>(&self.members.served().path(name)).await)?;
        if live.is_none_or(|live| live["metadata"]["uid"] != member.uid) {
            return Ok(false);
        }
        let (events, waited) = (&self.context.events, self.leaving.read(name));
        let look_again = || self.queue.push_after(name, (waited / 4).clamp(PAUSES[0], PAUSES[1]));
        let namespace = self.namespaces.get(&own);
        let is_open = namespace.as_ref().is_some_and(|it| !it.is_deleted);
        let is_live = member.pulls && member.ready() == Some("True") && is_open;
        if !is_live {
            self.rights.revoke(name, |_| true).await?;
        }
        if let Some(work) = self.delete_works(name, is_live).await?.first() {
            if waited > SLOW {
                let holders = work.finalizers.join(", ");
                let text = format!("The Work {own}/{} is still held by {holders}", work.name);
                events.warn_about(member.subject(), "RemoveExecutionSpaceFailed", &text);
            }
            look_again();
            return Ok(false);
        }
        if is_open && self.settings.awaits_bindings && self.is_bound(name).await? {
            if waited < SLOW {
                look_again();
                return Ok(false);
            }
            warn!(cluster = name, "removing a Cluster that bindings still name");
        }
        match namespace {
            Some(_) if is_open => {
                self.rights.revoke(name, |_| true).await?;
                let path = format!("{}/{own}", namespaces::PATH);
                delete(&self.context.api, &path).await.context("cannot delete the namespace")?;
                Ok(false)
            }
            Some(namespace) if !namespace.is_attended => {
                self.finalize(name, &namespace).await?;
                Ok(false)
            }
            _ => {
                // Last, since an agent writes them anew until the loss of its rights takes effect.
                self.delete_records(member).await?;
                let text =
                    format!("Removed the member's Works, its rights and the namespace {own}");
                if events.inform(member.subject(), "RemoveExecutionSpaceSucceed", &text) {
                    info!(cluster = name, "removed a member");
                }
                Ok(true)
            }
        }
    }

    /// For a name that has no Cluster. An invited member has rights and a namespace beforehand, so
    /// only the manager's own rights go, and only a namespace that somebody has deleted.
    pub async fn sweep(&self, name: &str) -> Result<Next> {
        if self.members.served().is_deleted {
            return Ok(Next::Rest);
        }
        self.rights.revoke(name, |right| right.is_ours).await?;
        let namespace = self.namespaces.get(&execution_namespace(name));
        if let Some(namespace) = namespace.filter(|it| self.is_forsaken(name, it)) {
            if !self.delete_works(name, false).await?.is_empty() {
                return Ok(Next::LookAgain);
            }
            self.finalize(name, &namespace).await?;
        }
        Ok(Next::Rest)
    }

    /// Deletes the member's Works, and returns those that were there. Unless an agent `is_live`,
    /// they lose the finalizers that it would take off.
    async fn delete_works(&self, member: &str, is_live: bool) -> Result<Vec<Metadata>> {
        let (api, own) = (&self.context.api, execution_namespace(member));
        let collection = format!("/apis/work.karmada.io/v1alpha1/namespaces/{own}/works");
        let (query, mut works) = (format!("{collection}?"), Vec::new());
        let listed = api.list(&query, Detail::Metadata, |work| {
            works.push(serde_json::from_str::<Work>(work.get())?.metadata);
            Ok(())
        });
        found(listed.await).context("cannot list the Works")?;
        for work in &works {
            let path = format!("{collection}/{}", escape(&work.name));
            let all = work.finalizers.iter().map(String::as_str);
            let others = Vec::from_iter(all.filter(|one| !WORK_FINALIZERS.contains(one)));
            if work.deletion_timestamp.is_none() {
                if !is_live {
                    // An agent's watch outlasts its rights, and it would act on this when it recovers.
                    let spec = json!({"spec": {"preserveResourcesOnDeletion": true}});
                    found(api.write_tersely(Verb::Merge, &path, &spec).await)
                        .context("cannot preserve a Work")?;
                }
                delete(api, &path).await.context("cannot delete a Work")?;
            } else if !is_live && others.len() < work.finalizers.len() {
                let metadata =
                    json!({"resourceVersion": work.resource_version, "finalizers": others});
                let written =
                    api.write_tersely(Verb::Merge, &path, &json!({"metadata": metadata})).await;
                unless_stale(written).context("cannot release a Work")?;
            }
        }
        Ok(works)
    }

    /// Whether a binding has the member as a target.
    async fn is_bound(&self, member: &str) -> Result<bool> {
        let mut is_bound = false;
        for plural in ["clusterresourcebindings", "resourcebindings"] {
            let query = format!("/apis/work.karmada.io/v1alpha2/{plural}?");
            let listed = self.context.api.list(&query, Detail::Whole, |binding| {
                let binding = serde_json::from_str::<Binding>(binding.get())?;
                is_bound |= binding.spec.clusters.iter().any(|target| target.name == member);
                Ok(())
            });
            found(listed.await).context("cannot list the bindings")?;
        }
        Ok(is_bound)
    }

    /// The Leases and the reported tokens, since there may be no garbage collector.
    async fn delete_records(&self, member: &Member) -> Result<()> {
        let (api, name) = (&self.context.api, &member.name);
        for (namespace, lease) in
            [(LEASE_NAMESPACE, name), (ELECTION_NAMESPACE, &format!("karmada-agent-{name}"))]
        {
            let path =
                format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{lease}");
            delete(api, &path).await.context("cannot delete a Lease")?;
        }
        // The member chose these references, so they count only if they name what is its own.
        let own = [name.clone(), format!("{name}-impersonator")];
        for secret in own.iter().filter(|secret| member.secrets.contains(secret)) {
            let path = format!("{}/{LEASE_NAMESPACE}/secrets/{secret}", namespaces::PATH);
            match delete(api, &path).await {
                Err(error @ Error { code: 403, .. }) => {
                    warn!(cluster = name, %error, "a token that the member reported is left");
                }
                deleted => deleted.context("cannot delete a reported token")?,
            }
        }
        Ok(())
    }
}
