//! Removes the Works and the binding of a template that is gone.

use std::sync::Arc;

use anyhow::{Result, ensure};
use bothy_api::binding::Reference;
use bothy_rest::{Detail, Verb, Written, found};
use futures::{StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;
use serde_json::{Map, json};

use super::{
    super::{
        agenda::Depth,
        records::{Binding, Propagation, Work},
        templates::{Resource, Sight, Template},
    },
    Pass, Stale,
    claim::Standing,
};

/// Karmada adds it. Dependencies follow without it.
const DISTRIBUTOR_FINALIZER: &str = "karmada.io/binding-dependencies-distributor";

impl Pass<'_> {
    /// Sees to what is for none of `templates`. True if that is the binding, which ends the pass.
    pub(super) async fn retire(&mut self, templates: &[Arc<Template>]) -> Result<bool> {
        let is_there = |it: &Reference| templates.iter().any(|template| template.uid == it.uid);
        let mut works = self.caches.works.group(self.key);
        works.retain(|work| !work.is_deleted);
        let Some(binding) = self.binding.clone() else {
            let lost =
                works.iter().filter_map(|it| it.template.as_deref()).filter(|it| !is_there(it));
            let mut lost = Vec::from_iter(lost);
            lost.dedup();
            let mut is_open = false;
            for template in lost {
                let is_gone = self.is_gone(template).await?;
                if is_gone {
                    self.confirm_own_binding().await?;
                    let own = works.iter().filter(|it| it.template.as_deref() == Some(template));
                    self.remove_works(&Vec::from_iter(own.cloned()), false).await?;
                }
                is_open |= !is_gone;
            }
            // No watch need be there to tell of its deletion.
            ensure!(!is_open || !templates.is_empty(), Stale);
            return Ok(false);
        };
        let resource = &binding.spec.resource;
        // One that was orphaned stays, and passes to the next template of its name.
        if is_there(resource) || binding.owner.is_none() && !binding.is_deleted {
            return Ok(false);
        }
        if !self.is_gone(resource).await? && !binding.is_deleted {
            let text = format!(
                "Its Works stay as they are, since {} {} cannot be read. Deleting the binding removes them",
                resource.api_version, resource.kind
            );
            self.context.events.warn_about(binding.subject(), "SyncWorkFailed", &text);
            return Ok(true);
        }
        self.confirm_own_binding().await?;
        self.remove_works(&works, self.is_preserved(&binding).await?).await?;
        self.remove_binding(&binding).await?;
        Ok(true)
    }

    /// Only a watch or a read can say so. A kind that is not served may be at another version.
    async fn is_gone(&self, template: &Reference) -> Result<bool> {
        if self.deleted.contains(&template.uid) {
            return Ok(true);
        }
        let resource = match self.templates.sight(&template.api_version, &template.kind) {
            Some(Sight::Listed(resource)) => resource,
            Some(Sight::Pending) => return Err(Stale.into()),
            Some(Sight::Absent | Sight::Refused(_)) => {
                self.templates.await_listing(self.key);
                return Ok(false);
            }
            None => {
                let found =
                    Resource::find(&self.context.api, &template.api_version, &template.kind);
                Arc::new(found.await?)
            }
        };
        let path = resource.path(&template.namespace, &template.name);
        match self.context.api.get::<Map<_, _>>(&path).await {
            Ok(object) => {
                let live = Template::new(&resource, object.into(), |_| false);
                ensure!(live.is_gone || live.uid != template.uid, Stale);
            }
            // The answer for a kind that is no longer served names no object.
            Err(error) if error.code == 404 && error.message.ends_with("\" not found") => {}
            Err(error) => return Err(error.into()),
        }
        Ok(true)
    }

    /// The policy may have asked for it just before the deletion, or while no manager ran.
    async fn is_preserved(&self, binding: &Binding) -> Result<bool> {
        let is_bound_so = binding.spec.preserve_resources_on_deletion == Some(true);
        let Some(claim) = binding
            .claim()
            .filter(|it| !is_bound_so && self.caches.policies.get(&it.key()).is_some())
        else {
            return Ok(is_bound_so);
        };
        let live = found(
            self.context.api.get::<Propagation>(&self.caches.policies.path(&claim.key())).await,
        )?;
        Ok(live.is_some_and(|it| it.policy.spec.preserve_resources_on_deletion == Some(true)))
    }

    /// Somebody has deleted the binding of a template that is still there. If that is still wanted,
    /// the next pass makes another, which takes over the Works.
    pub(super) async fn let_go(&mut self, binding: &Binding, standing: &Standing) -> Result<()> {
        let awaits_requirer =
            binding.spec.required_by.iter().any(|it| self.is_returning(it, standing));
        ensure!(!awaits_requirer || standing.template.is_deleted, Stale);
        self.confirm_own_binding().await?;
        self.confirm_template(&standing.template).await?;
        self.confirm_policies(standing).await?;
        for requirer in &standing.former {
            self.confirm_binding(&requirer.named.key(), Some(requirer)).await?;
        }
        let is_wanted = standing.is_wanted() && !standing.template.is_deleted;
        let mut works = self.caches.works.group(self.key);
        // An empty one does not say whose it is, so nothing would remove it later.
        works.retain(|work| work.is_bound && !work.is_deleted && (work.is_empty || !is_wanted));
        self.remove_works(&works, self.is_preserved(binding).await?).await?;
        self.remove_binding(binding).await
    }

    pub(super) async fn remove_binding(&self, binding: &Binding) -> Result<()> {
        let (api, path) = (&self.context.api, self.caches.bindings.path(self.key));
        let ours = [binding.finalizer(), DISTRIBUTOR_FINALIZER];
        let kept =
            Vec::from_iter(binding.finalizers.iter().filter(|it| !ours.contains(&it.as_str())));
        let mut version = binding.version.as_str().to_owned();
        if kept.len() < binding.finalizers.len() {
            let patch = json!({"metadata": {"resourceVersion": version, "finalizers": kept}});
            version = api.write_tersely(Verb::Merge, &path, &patch).await?.version;
        }
        if !binding.is_deleted {
            let options =
                json!({"preconditions": {"uid": binding.uid, "resourceVersion": version}});
            api.write::<IgnoredAny>(Verb::Delete, &path, &options, Detail::Whole).await?;
        }
        self.agenda.deepen(self.key, Depth::Works);
        Ok(())
    }

    async fn remove_works(&self, works: &[Arc<Work>], is_preserved: bool) -> Result<()> {
        let each =
            works.iter().map(async |work| self.remove_work(work, is_preserved).await.map(drop));
        stream::iter(each)
            .buffer_unordered(self.settings.workers.work_writes.into())
            .try_collect()
            .await
    }

    /// The member cleans up by the spec that the Work has when it is deleted.
    pub(super) async fn remove_work(
        &self,
        work: &Work,
        is_preserved: bool,
    ) -> Result<Option<Written>> {
        let path = self.work_path(&work.namespace, &work.name);
        let mut written = None;
        if is_preserved && !work.is_preserved {
            let patch = json!({"metadata": {"uid": work.uid}, "spec": {"preserveResourcesOnDeletion": true}});
            written = Some(self.write_work(Verb::Merge, &path, &patch).await?);
        }
        let options = json!({"preconditions": {"uid": work.uid}});
        let _turn = self.work_writes.acquire().await;
        found(
            self.context
                .api
                .write::<IgnoredAny>(Verb::Delete, &path, &options, Detail::Whole)
                .await,
        )?;
        Ok(written)
    }
}
