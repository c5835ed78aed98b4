//! Which template a key stands for, who wants it, and the claim that says so.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::{Context, Result, ensure};
use bothy_policy::{
    binding::satisfies,
    matching::{self, Title},
    names::{Named, POLICY_MARKS, key},
};
use bothy_rest::{Detail, Verb};
use serde_json::{Map, Value, json};

use super::{
    super::{
        metrics::result,
        records::{Binding, Propagation},
        templates::{DEFERRED, Sight, Template},
    },
    Pass, Stale,
};

/// A template, and who wants it propagated.
pub struct Standing {
    pub template: Arc<Template>,
    pub policy: Option<(Arc<Propagation>, Title)>,
    /// The policy that its claim names, as it was seen when the winner was chosen.
    holder: Option<Arc<Propagation>>,
    /// The bindings that need it.
    pub requirers: Vec<Arc<Binding>>,
    /// Those that its binding says need it, as they were seen then.
    pub former: Vec<Arc<Binding>>,
    pub goes_everywhere: bool,
}

impl Standing {
    pub fn is_wanted(&self) -> bool {
        self.policy.is_some() || !self.requirers.is_empty() || self.goes_everywhere
    }

    /// Whether its policy's changes wait for one of its own.
    pub fn is_lazy(&self) -> bool {
        self.policy.as_ref().is_some_and(|(it, _)| it.policy.spec.activation_preference.is_some())
    }
}

impl Pass<'_> {
    /// Of several objects whose bindings would have one name, the one that has it keeps it.
    pub(super) fn choose(&self, templates: &[Arc<Template>]) -> Result<Option<Standing>> {
        let mut all = Vec::new();
        for uid in BTreeSet::from_iter(templates.iter().map(|it| &it.uid)) {
            all.extend(
                self.standing(Vec::from_iter(templates.iter().filter(|it| it.uid == *uid)))?,
            );
        }
        let resource = self.binding.as_ref().map(|binding| &binding.spec.resource);
        let owner =
            all.iter().position(|it| resource.is_some_and(|own| own.uid == it.template.uid));
        let claimed = || all.iter().position(|it| it.template.claim.is_some());
        let Some(chosen) =
            owner.or_else(claimed).or_else(|| all.iter().position(Standing::is_wanted))
        else {
            return Ok(None);
        };
        let chosen = all.swap_remove(chosen);
        for other in all.iter().filter(|it| it.is_wanted()) {
            let owner = &chosen.template.subject;
            let text = format!(
                "Not propagated: its binding and its Works would have the names of those of {} {} {}",
                owner.api_version, owner.kind, owner.name
            );
            self.warn(&other.template, "ApplyPolicyFailed", &text);
        }
        Ok(Some(chosen))
    }

    /// `versions` is one object, at each version that is watched.
    fn standing(&self, versions: Vec<&Arc<Template>>) -> Result<Option<Standing>> {
        let Some(&first) = versions.first() else { return Ok(None) };
        let (settings, namespace) = (self.settings, &first.subject.namespace);
        let open = versions
            .iter()
            .filter(|it| settings.follows_policies && settings.scope.bars(&it.subject).is_none());
        let subjects = Vec::from_iter(open.map(|it| &it.subject));

        let mut records = self.caches.policies.reaching(namespace);
        records.retain(|record| !record.is_deleted);
        let find = |named: &Named| records.iter().find(|it| it.policy.named == *named).cloned();
        let claim = first.claim.as_ref().map(|(named, _)| named);
        let holder = claim.and_then(find);
        let contenders = matching::contenders(
            records.iter().map(|it| &it.policy),
            &subjects,
            first.is_generated,
        );
        let winner = matching::winner(&contenders, claim, settings.allows_preemption);
        if let Some(holder) =
            holder.as_ref().filter(|_| winner.is_none_or(|(_, title)| title == Title::Best))
        {
            ensure!(!settings.follows_policies || self.can_judge(holder, first), Stale);
        }

        let mut requirers = self.caches.bindings.group(namespace);
        requirers.retain(|other| {
            let needs = |subject: &&_| other.dependencies.iter().any(|it| satisfies(subject, it));
            !first.is_generated && subjects.iter().any(needs) && other.named.key() != self.key
        });
        let named = self.binding.iter().flat_map(|binding| &binding.spec.required_by);
        let former =
            named.filter_map(|it| self.caches.bindings.get(&key(namespace, &it.name))).collect();
        let version = winner.map(|(it, _)| &it.subject.api_version);
        let version = version.or(self.binding.as_ref().map(|it| &it.spec.resource.api_version));
        let template = versions.iter().find(|it| Some(&it.subject.api_version) == version);
        Ok(Some(Standing {
            template: Arc::clone(template.copied().unwrap_or(first)),
            policy: winner.and_then(|(it, title)| Some((find(&it.policy.named)?, title))),
            holder,
            requirers,
            former,
            goes_everywhere: settings.sends_namespaces
                && settings.scope.goes_everywhere(&first.subject),
        }))
    }

    /// A policy may select the template at a version that has yet to be listed.
    fn can_judge(&self, holder: &Propagation, template: &Template) -> bool {
        let selectors = holder.policy.spec.resource_selectors.iter();
        selectors.filter(|it| it.kind == template.subject.kind).all(|it| {
            matches!(
                self.templates.sight(&it.api_version, &it.kind),
                Some(Sight::Listed(_) | Sight::Absent)
            ) || self.settings.scope.bars_kind(&it.api_version, &it.kind).is_some()
        })
    }

    /// Confirms the policy that has won, and the one that it takes the template from.
    pub(super) async fn confirm_policies(&mut self, standing: &Standing) -> Result<()> {
        if let Some((record, _)) = &standing.policy {
            self.confirm_policy(&record.policy.named.key(), Some(record)).await?;
        }
        // Anyone can write an annotation, and only a name can be a policy's.
        let is_name = crate::services::syntax::is_subdomain;
        let is_named = |it: &Named| {
            is_name(&it.name)
                && (it.namespace.is_empty() || it.namespace == standing.template.subject.namespace)
        };
        if let Some((named, _)) =
            standing.template.claim.as_ref().filter(|(named, _)| is_named(named))
        {
            self.confirm_policy(&named.key(), standing.holder.as_deref()).await?;
        }
        Ok(())
    }

    pub(super) async fn claim(&mut self, standing: &mut Standing) -> Result<()> {
        let template = standing.template.clone();
        let policy = standing.policy.as_ref().map(|(record, _)| &record.policy);
        let deferred_at = self.is_deferred(standing).then(|| template.digest.clone());
        let is_right = template.claim.as_ref().map(|(named, id)| (named, id))
            == policy.map(|it| (&it.named, &it.id));
        if is_right && template.deferred_at == deferred_at || !self.settings.follows_policies {
            return Ok(());
        }
        self.confirm_policies(standing).await?;
        let mut patch = json!({"metadata": {"resourceVersion": template.version, "annotations": {DEFERRED: deferred_at}}});
        for marks in POLICY_MARKS {
            patch["metadata"]["labels"][marks.id] = Value::Null;
            marks
                .namespace
                .into_iter()
                .chain([marks.name])
                .for_each(|key| patch["metadata"]["annotations"][key] = Value::Null);
        }
        policy.inspect(|it| matching::mark(&mut patch, POLICY_MARKS, &it.named, &it.id));
        let written = {
            let _turn = self.template_writes.acquire().await;
            self.context
                .api
                .write::<Map<_, _>>(Verb::Merge, &template.path(), &patch, Detail::Whole)
                .await
        };
        if let Some((record, Title::Preemptor)) = &standing.policy {
            self.metrics.preemptions.get_or_create(&result(written.is_ok())).inc();
            if let (Ok(_), Some((from, _))) = (&written, &template.claim) {
                let text = format!(
                    "{} {} took it from {}",
                    record.policy.kind(),
                    record.policy.named.key(),
                    from.key()
                );
                self.inform(&template, "PreemptPolicySucceed", &text);
            }
        }
        let claimed =
            Template::new(&template.resource, written.context("cannot claim it")?.into(), |_| true);
        template.resource.cursor.reaches(&claimed.version).await;
        standing.holder = standing.policy.as_ref().map(|(record, _)| record.clone());
        standing.template = Arc::new(claimed);
        self.confirmed.template = true;
        Ok(())
    }

    /// Whether a Lazy policy came after a template that it has never placed, and that has not changed since.
    fn is_deferred(&self, standing: &Standing) -> bool {
        let template = &standing.template;
        let is_placed = self.binding.as_ref().is_some_and(|it| it.spec.placement.is_some());
        let Some((record, title)) =
            standing.policy.as_ref().filter(|_| standing.is_lazy() && !is_placed)
        else {
            return false;
        };
        let number = |version: &str| version.parse::<u64>().ok();
        match title {
            Title::Holder => template.deferred_at.as_ref() == Some(&template.digest),
            _ => {
                (template.changed_at, number(&template.version))
                    < (record.changed_at, number(record.version.as_str()))
            }
        }
    }
}
