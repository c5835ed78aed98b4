//! Brings the binding up to date with its template, its policy and those that need it, in one write.

use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow};
use bothy_api::binding::Requirer;
use bothy_policy::{
    binding::{self, reference},
    failover, matching,
    names::{self, BINDING_MARKS, DEPENDED_BY, DEPENDENCIES, Named, ROLLOUT, scoped},
    rollout,
    select::strings,
};
use bothy_rest::{Detail, Verb};
use serde_json::{Value, json};

use super::{
    super::{
        records::{Binding, NOTES, TEMPLATE_DIGEST},
        templates::Template,
    },
    Pass, Stale,
    claim::Standing,
    difference,
    place::Placed,
};

/// What came of it.
#[derive(Default)]
pub struct Bound {
    pub is_written: bool,
    /// Nothing speaks for the template's present state, so the Works that exist stay as they are.
    pub is_frozen: bool,
    pub placed: Option<Placed>,
    /// What needs another try, once the rest of the pass is done.
    pub fault: Option<Error>,
}

/// Whether it was only for others, and none needs it any more.
pub fn is_spent(binding: &Binding) -> bool {
    let spec = &binding.spec;
    spec.placement.is_none() && spec.required_by.is_empty() && spec.clusters.is_empty()
}

impl Pass<'_> {
    pub(super) async fn bind(&mut self, standing: &mut Standing) -> Result<Bound> {
        let old = self.binding.clone();
        let missing = self.missing_override(standing);
        let is_governed = standing.policy.is_some() && standing.template.deferred_at.is_none();
        let mut bound = Bound { is_frozen: missing.is_some(), ..Bound::default() };
        if let Some(name) = &missing {
            let text =
                format!("Waiting for the override policy {name}, which dependentOverrides names");
            self.warn(&standing.template, "ApplyPolicyFailed", &text);
        }
        let is_asked_for = missing.is_none() && (is_governed || !standing.requirers.is_empty());
        if old.is_none() && (!is_asked_for || standing.template.is_deleted) {
            return Ok(bound);
        }
        let (template, object) = self.whole(&standing.template).await?;
        standing.template = template;

        let mut new = old.as_deref().cloned().unwrap_or_else(|| self.blank(&object));
        bound.is_frozen = !is_asked_for;
        if is_asked_for {
            let mut followed = new.clone();
            match self.follow_template(&mut followed, standing, &object, is_governed).await {
                Ok(()) => new = followed,
                // Members must still be able to leave.
                Err(error) if old.is_some() => (bound.is_frozen, bound.fault) = (true, Some(error)),
                Err(error) => return Err(error),
            }
        }
        let mut marks = json!({"metadata": {"labels": new.labels, "annotations": new.annotations}});
        matching::claim(&mut marks, standing.policy.as_ref().map(|(record, _)| &record.policy));
        new.labels = strings(&marks["metadata"]["labels"]);
        new.annotations = strings(&marks["metadata"]["annotations"]);
        if !self.follow_requirers(&mut new, standing) {
            bound.fault.get_or_insert(Stale.into());
        }
        let sites = self.sites();
        self.allot(&mut new, &standing.template, &sites, &mut bound).await?;
        self.list_dependencies(&mut new, &standing.template, bound.is_frozen);
        if old.as_ref().is_some_and(|old| old.asks_the_same(&new)) {
            return Ok(bound);
        }

        self.confirm_template(&standing.template).await?;
        self.confirm_policies(standing).await?;
        let before = old.as_deref().map_or(&[][..], |old| &old.spec.required_by);
        for requirer in one_sided(before, &new.spec.required_by, |it| it) {
            let key = names::key(&new.named.namespace, &requirer.name);
            let mut seen = standing.requirers.iter().chain(&standing.former);
            self.confirm_binding(
                &key,
                seen.find(|it| it.named.name == requirer.name).map(|it| &**it),
            )
            .await?;
        }
        if let Some(old) = &old {
            let moved = one_sided(&old.spec.clusters, &new.spec.clusters, |it| it.name.as_str());
            self.confirm_members(&moved, &sites).await?;
        }
        self.write_binding(old.as_deref(), &new).await.context("cannot write its binding")?;
        bound.is_written = true;
        self.tell_of_binding(old.as_deref(), &new, standing, is_governed && !bound.is_frozen);
        old.inspect(|old| self.tell_of_evictions(&old.spec, &new.spec, &standing.template));
        Ok(bound)
    }

    fn missing_override(&self, standing: &Standing) -> Option<String> {
        let (record, _) = standing.policy.as_ref()?;
        let is_missing = |name: &&String| {
            let keys = [names::key(&standing.template.subject.namespace, name), name.to_string()];
            name.contains('/') || keys.iter().all(|key| self.caches.overrides.get(key).is_none())
        };
        record.policy.spec.dependent_overrides.iter().find(is_missing).cloned()
    }

    fn blank(&self, template: &Value) -> Binding {
        let (namespace, name) = self.key.split_once('/').unwrap_or(("", self.key));
        let mut blank = Binding {
            named: Named { namespace: namespace.into(), name: name.into() },
            ..Binding::default()
        };
        blank.spec.resource = reference(template);
        blank
    }

    async fn follow_template(
        &self,
        new: &mut Binding,
        standing: &Standing,
        object: &Value,
        is_governed: bool,
    ) -> Result<()> {
        let template = &standing.template;
        let digest = new.annotations.insert(TEMPLATE_DIGEST.into(), template.digest.clone());
        let is_edited = digest.as_ref().is_some_and(|digest| *digest != template.digest);
        let resource = &new.spec.resource;
        if is_edited
            || resource.uid != template.uid
            || resource.api_version != template.subject.api_version
        {
            new.spec.resource = reference(object);
        }
        // A garbage collector that is orphaning it has taken the owner away.
        if !template.is_deleted {
            new.owner = Some(template.uid.clone());
        }
        let id = scoped(BINDING_MARKS, &new.named.namespace).id;
        new.labels.entry(id.into()).or_insert_with(|| names::permanent_id(&[&template.uid]));
        if !new.finalizers.iter().any(|it| it == new.finalizer()) {
            new.finalizers.push(new.finalizer().into());
        }
        let waits = standing.is_lazy() && !is_edited && new.spec.placement.is_some();
        if let Some((record, _)) = standing.policy.as_ref().filter(|_| is_governed && !waits) {
            binding::follow(&mut new.spec, &record.policy.spec);
            new.annotations.retain(|key, _| !NOTES.contains(&key.as_str()));
            new.annotations.extend(record.notes.clone());
            if !record.notes.contains_key(ROLLOUT) {
                new.annotations.remove(rollout::RECORD);
            }
        }
        let failed = |reason: &str, error: bothy_interpreter::Error| {
            self.warn(template, reason, &error.to_string());
            anyhow!(error)
        };
        if new.spec.placement.is_some() {
            let measured = binding::measure(&mut new.spec, object, &self.interpreter).await;
            measured.map_err(|error| failed("GetReplicasFailed", error))?;
        }
        new.dependencies.clear();
        if new.spec.propagate_deps && self.settings.sends_dependencies {
            let _turn = self.dependency_searches.acquire().await;
            let found = binding::dependencies(object, &self.interpreter).await;
            new.dependencies = found.map_err(|error| failed("GetDependenciesFailed", error))?;
            new.dependencies
                .retain(|it| self.settings.scope.bars_kind(&it.api_version, &it.kind).is_none());
        }
        Ok(())
    }

    /// While any member keeps an earlier form of the template, what that needed stays too.
    fn list_dependencies(&self, new: &mut Binding, template: &Template, is_frozen: bool) {
        let has_old_copy = new.spec.graceful_eviction_tasks.iter().any(failover::keeps_copy);
        if let Some(old) = self.binding.as_ref().filter(|old| old.dependencies != new.dependencies)
            && (is_frozen
                || new.spec.propagate_deps && (has_old_copy || self.has_laggards(new, template)))
        {
            let added = new.dependencies.iter().filter(|it| !old.dependencies.contains(it));
            new.dependencies = old.dependencies.iter().chain(added).cloned().collect();
        }
        match new.dependencies.is_empty() {
            true => new.annotations.remove(DEPENDENCIES),
            false => {
                new.annotations.insert(DEPENDENCIES.into(), json!(new.dependencies).to_string())
            }
        };
    }

    /// False if one of them is being made anew: until it is back, its part stays.
    fn follow_requirers(&self, new: &mut Binding, standing: &Standing) -> bool {
        if new.spec.required_by.iter().any(|it| self.is_returning(it, standing)) {
            return false;
        }
        let requirers = Vec::from_iter(standing.requirers.iter().map(|it| (&it.named, &it.spec)));
        binding::require(&mut new.spec, &requirers);
        new.labels.retain(|key, _| !key.starts_with(DEPENDED_BY));
        new.labels.extend(
            standing.requirers.iter().map(|it| (names::depended_by(&it.named), it.id().into())),
        );
        true
    }

    /// Whether a binding that needs this one is deleted or missing, and will be made anew.
    pub(super) fn is_returning(&self, requirer: &Requirer, standing: &Standing) -> bool {
        let is_claimed = |all: Vec<Arc<Template>>| {
            all.iter().any(|it| it.claim.is_some() && !it.is_deleted && it.deferred_at.is_none())
        };
        let seen = standing.former.iter().find(|it| it.named.name == requirer.name);
        // Two that need each other must not wait for each other.
        seen.is_none_or(|it| it.is_deleted && it.spec.required_by.is_empty())
            && self
                .templates
                .get(&names::key(&requirer.namespace, &requirer.name))
                .is_none_or(is_claimed)
    }

    pub(super) async fn write_binding(
        &mut self,
        old: Option<&Binding>,
        new: &Binding,
    ) -> Result<()> {
        let (bindings, namespace) = (&self.caches.bindings, &new.named.namespace);
        let mut object = written_part(new);
        let (verb, path) = match old {
            Some(old) => {
                object = difference(&written_part(old), &object);
                object["metadata"]["resourceVersion"] = json!(old.version);
                (Verb::Merge, bindings.path(self.key))
            }
            None => {
                object["apiVersion"] = bindings.served(namespace).api_version.as_str().into();
                object["kind"] = new.kind().into();
                object["metadata"]["name"] = new.named.name.as_str().into();
                (Verb::Create, bindings.served(namespace).within(namespace))
            }
        };
        let written: Binding = self.context.api.write(verb, &path, &object, Detail::Whole).await?;
        bindings.reaches(self.key, written.version.as_str()).await;
        (self.binding, self.confirmed.binding) = (Some(Arc::new(written)), true);
        Ok(())
    }

    fn tell_of_binding(
        &self,
        old: Option<&Binding>,
        new: &Binding,
        standing: &Standing,
        is_applied: bool,
    ) {
        let template = &standing.template;
        if let Some((record, _)) = standing.policy.as_ref().filter(|_| is_applied) {
            let text = format!("{} {} applies", record.policy.kind(), record.policy.named.key());
            self.inform(template, "ApplyPolicySucceed", &text);
        }
        if old.map_or(&[][..], |old| &old.dependencies) != new.dependencies {
            let each = new.dependencies.iter().map(|it| {
                format!("{} {}", it.kind, if it.name.is_empty() { "by label" } else { &it.name })
            });
            let needs = Vec::from_iter(each).join(", ");
            self.inform(
                template,
                "GetDependenciesSucceed",
                &format!("It needs {}", if needs.is_empty() { "nothing" } else { &needs }),
            );
        }
        if old.is_none_or(|old| old.spec.required_by != new.spec.required_by) {
            for requirer in &standing.requirers {
                let text = "What it needs follows it to its members";
                self.context.events.inform(
                    requirer.subject(),
                    "SyncScheduleResultToDependenciesSucceed",
                    text,
                );
            }
        }
    }
}

fn written_part(binding: &Binding) -> Value {
    let resource = &binding.spec.resource;
    let owner = |uid| json!({"apiVersion": resource.api_version, "kind": resource.kind, "name": resource.name, "uid": uid, "controller": true});
    json!({
        "metadata": {
            "labels": binding.labels,
            "annotations": binding.annotations,
            "finalizers": binding.finalizers,
            "ownerReferences": Vec::from_iter(binding.owner.iter().map(owner)),
        },
        "spec": binding.spec,
    })
}

/// The keys that are in one list and not in the other.
fn one_sided<'a, T, K: PartialEq>(a: &'a [T], b: &'a [T], key: impl Fn(&'a T) -> K) -> Vec<K> {
    let only = |these: &'a [T], those: &'a [T]| {
        Vec::from_iter(
            these.iter().map(&key).filter(|it| !those.iter().any(|other| key(other) == *it)),
        )
    };
    only(a, b).into_iter().chain(only(b, a)).collect()
}
