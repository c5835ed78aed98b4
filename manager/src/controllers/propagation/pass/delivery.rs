//! Brings one member's Work up to date, or says on it why that cannot be done.

use std::{cell::Cell, sync::Arc};

use anyhow::{Result, anyhow, bail, ensure};
use bothy_api::names::execution_namespace;
use bothy_policy::{
    Member,
    binding::{is_divided, is_suspended},
    names::key,
    rollout::REVISION,
    work::{self, RENDERED, Renderer},
};
use bothy_rest::{Verb, Written};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{
    super::{
        records::{MANAGED_BY, Override, SHARE, Site, Work},
        templates::Template,
    },
    Pass, Stale, is_stale,
    stage::Gate,
    status::put_condition,
};
use crate::events::Subject;

/// What the Works of one pass share. Each is rendered when its turn comes, so that few are in memory.
pub(super) struct Delivery<'a> {
    pub pass: &'a Pass<'a>,
    pub template: &'a Template,
    pub name: String,
    pub overrides: &'a [Arc<Override>],
    pub sites: &'a [Arc<Site>],
    /// Present if its changes are staged.
    pub gate: Option<Gate>,
    /// Whether a member that is chosen then has no copy yet.
    pub has_gap: bool,
    /// The members whose Clusters go into their Works.
    pub overridden: Vec<&'a str>,
    /// Whether all of that, and the binding, are as this pass has seen them, once a write needs to know.
    pub is_confirmed: OnceCell<bool>,
    /// The highest version that was written, or 0.
    pub latest: Cell<u64>,
}

impl Delivery<'_> {
    /// Sees to the Work of one member.
    pub async fn keep(
        &self,
        member: &Member,
        renderer: &Renderer<'_>,
        is_frozen: bool,
    ) -> Result<()> {
        let (pass, namespace) = (self.pass, execution_namespace(&member.name));
        let old = pass.caches.works.get(&key(&namespace, &self.name));
        match &old {
            Some(old) if old.binding.as_deref() != Some(pass.key) => {
                bail!("the Work {} is there already, and is not for this object", self.name)
            }
            // Its end brings another pass.
            Some(old) if old.is_deleted || is_frozen => return Ok(()),
            _ => {}
        }
        // A Namespace that goes everywhere has no waves in the members that no policy has chosen.
        let gate = self.gate.as_ref().filter(|_| renderer.is_bound());
        if gate.is_some_and(|gate| !gate.is_open(&member.name, old.as_deref())) {
            return self.hold(&member.name, old.as_deref()).await;
        }
        let id = old.as_ref().map(|old| old.id.to_string()).filter(|id| !id.is_empty());
        let id = id.unwrap_or_else(|| renderer.new_id(&member.name));
        let mut rendered = match renderer.render(member, &id).await {
            Ok(rendered) => rendered,
            Err(error) => {
                return self
                    .block(member, old.as_deref(), renderer.empty(&member.name, &id), error)
                    .await;
            }
        };
        let mut targets = pass.binding.iter().flat_map(|binding| &binding.spec.clusters);
        if let Some(target) = targets.find(|it| it.name == member.name && it.replicas > 0) {
            rendered.work["metadata"]["annotations"][SHARE] = target.replicas.to_string().into();
        }
        if let Some(gate) = gate {
            rendered.work["metadata"]["annotations"][REVISION] = gate.revision.as_str().into();
        }
        if self.write(old.as_deref(), rendered.work).await? {
            for applied in &rendered.applied {
                let text = format!(
                    "The override policy {} applies",
                    key(&applied.policy.namespace, &applied.policy.name)
                );
                pass.inform(self.template, "ApplyOverridePolicySucceed", &text);
            }
        }
        match old {
            Some(old) if old.blocked.is_some() => {
                self.set_blocked(&namespace, None).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// A member that waits for its wave keeps its revision. It still follows the policy's switches,
    /// and its share of divided replicas, so that their sum stays right.
    async fn hold(&self, member: &str, old: Option<&Work>) -> Result<()> {
        let pass = self.pass;
        let Some((old, binding)) = old.filter(|it| !it.is_empty).zip(pass.binding.as_ref()) else {
            return Ok(());
        };
        let spec = &binding.spec;
        let target = spec.clusters.iter().find(|it| it.name == member && is_divided(spec));
        // What it would give up must first have somewhere to run.
        let least = if self.has_gap { old.share } else { 0 };
        let share = target.map_or(old.share, |it| it.replicas.max(least));
        let switches =
            (is_suspended(spec, member), spec.preserve_resources_on_deletion == Some(true));
        if (share, switches) == (old.share, (old.is_suspended, old.is_preserved)) {
            return Ok(());
        }
        self.confirm().await?;
        let path = pass.work_path(&old.namespace, &old.name);
        let mut work: Value = pass.context.api.get(&path).await?;
        ensure!(work["metadata"]["resourceVersion"] == old.version.as_str(), Stale);
        if let Some(manifest) = work.pointer_mut("/spec/workload/manifests/0") {
            // An override that has set other replicas holds.
            let size = pass.interpreter.replicas(manifest).await?;
            if share != old.share && size.is_some_and(|it| it.count == old.share) {
                *manifest = pass.interpreter.revise_replicas(manifest, share).await?;
            }
        }
        work["metadata"]["annotations"][SHARE] = share.to_string().into();
        work["spec"]["suspendDispatching"] = switches.0.into();
        work["spec"]["preserveResourcesOnDeletion"] = switches.1.into();
        self.note(Some(pass.write_work(Verb::Replace, &path, &work).await?));
        Ok(())
    }

    /// True if there was anything to write.
    async fn write(&self, old: Option<&Work>, mut work: Value) -> Result<bool> {
        work["metadata"]["labels"][MANAGED_BY] = crate::NAME.into();
        let (verb, path) = match old {
            Some(old) if old.digest == Work::digest_of(&mut work) => return Ok(false),
            Some(old) => {
                old.pass_on(&mut work);
                (Verb::Replace, self.pass.work_path(&old.namespace, &old.name))
            }
            None => {
                let namespace = bothy_interpreter::text(&work["metadata"]["namespace"]);
                (Verb::Create, self.pass.caches.works.served().within(namespace))
            }
        };
        self.confirm().await?;
        self.note(Some(self.pass.write_work(verb, &path, &work).await?));
        Ok(true)
    }

    /// Leaves the member with what it has, and says why on its Work, which is made empty if need be.
    async fn block(
        &self,
        member: &Member,
        old: Option<&Work>,
        mut empty: Value,
        error: work::Error,
    ) -> Result<()> {
        let (pass, namespace, message) =
            (self.pass, execution_namespace(&member.name), error.to_string());
        let is_override = !matches!(error, work::Error::Interpreter(_));
        let reason = if is_override { "ApplyOverridePolicyFailed" } else { "ReviseReplicaFailed" };
        if old.is_none() {
            empty["spec"]["suspendDispatching"] = true.into();
            self.write(None, empty).await?;
        }
        if old.and_then(|old| old.blocked.as_deref()) != Some(&message) {
            let uid = self.set_blocked(&namespace, Some((reason, &message))).await?;
            let (api_version, namespace) = ("work.karmada.io/v1alpha1", Some(namespace.as_str()));
            let work = Subject {
                api_version,
                kind: "Work",
                namespace,
                name: &self.name,
                uid: &uid,
                generation: None,
            };
            pass.context.events.warn_about(work, reason, &message);
            // Without the member's name, so that a hundred of them make one Event.
            pass.warn(self.template, reason, &message);
            if let work::Error::Override(error) = &error
                && let Some(policy) =
                    pass.caches.overrides.get(&key(&error.policy.0, &error.policy.1))
            {
                pass.context.events.warn_about(
                    policy.subject(),
                    reason,
                    &format!("For {}: {message}", pass.key),
                );
            }
        }
        // A webhook may come back by itself. A patch stays wrong until something changes.
        if is_override { Ok(()) } else { Err(anyhow!(message)) }
    }

    /// Sets or removes the condition `Rendered`, and returns the Work's UID.
    async fn set_blocked(&self, namespace: &str, why: Option<(&str, &str)>) -> Result<String> {
        self.confirm().await?;
        let path = self.pass.work_path(namespace, &self.name);
        let work: Value = self.pass.context.api.get(&path).await?;
        let mut conditions = Option::<Vec<Condition>>::deserialize(&work["status"]["conditions"])?
            .unwrap_or_default();
        match why {
            Some((reason, message)) => {
                put_condition(&mut conditions, RENDERED, false, reason, message);
            }
            None => conditions.retain(|condition| condition.type_ != RENDERED),
        }
        let patch = json!({"metadata": {"resourceVersion": work["metadata"]["resourceVersion"]}, "status": {"conditions": conditions}});
        let written = self.pass.write_work(Verb::Merge, &format!("{path}/status"), &patch).await?;
        let uid = written.uid.clone();
        self.note(Some(written));
        Ok(uid)
    }

    pub async fn confirm(&self) -> Result<()> {
        let (pass, known) = (self.pass, &self.pass.confirmed);
        let check = async || {
            let both = async {
                if !known.template {
                    pass.reread(self.template).await?;
                }
                if !known.binding {
                    pass.confirm_binding(pass.key, pass.binding.as_deref()).await?;
                }
                pass.confirm_overrides(&self.template.subject.namespace, self.overrides).await?;
                pass.confirm_members(&self.overridden, self.sites).await?;
                anyhow::Ok(true)
            };
            both.await.or_else(|error| if is_stale(&error) { Ok(false) } else { Err(error) })
        };
        anyhow::ensure!(*self.is_confirmed.get_or_try_init(check).await?, Stale);
        Ok(())
    }

    pub fn note(&self, written: Option<Written>) {
        let version = written.and_then(|it| it.version.parse().ok()).unwrap_or(1);
        self.latest.set(self.latest.get().max(version));
    }
}
