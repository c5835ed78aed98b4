//! Decides which Works one template is to have, and removes the rest.

use std::{cell::Cell, collections::BTreeSet, sync::Arc};

use anyhow::{Error, Result};
use bothy_api::{binding::Reference, names::execution_namespace};
use bothy_policy::{
    binding::{destinations, measure},
    failover, names,
    work::{Bound, Renderer},
};
use bothy_rest::{Verb, Written, escape};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    super::records::{Work, site},
    Pass,
    claim::Standing,
    delivery::Delivery,
    is_stale,
};

impl Pass<'_> {
    pub(super) async fn deliver(&mut self, standing: &mut Standing, is_frozen: bool) -> Result<()> {
        let (template, object) = self.whole(&standing.template).await?;
        standing.template = template.clone();
        let subject = &template.subject;
        let (sites, records) = (self.sites(), self.caches.overrides.reaching(&subject.namespace));
        let gate = self.stage(&template, &object, &records, &sites, is_frozen).await?;
        let mut binding = self.binding.clone();
        if let Some(binding) = binding.as_mut().filter(|it| is_frozen && it.spec.replicas.is_some())
        {
            // A Work that is missing must get its share, whatever the template has come to ask for.
            let _ = measure(&mut Arc::make_mut(binding).spec, &object, &self.interpreter).await;
        }
        let overrides = || records.iter().map(|record| &record.policy);
        let bound =
            binding.as_ref().map(|it| Bound { named: &it.named, id: it.id(), spec: &it.spec });
        let by_binding = Renderer::new(&object, bound, overrides(), &self.interpreter);
        let by_itself = standing
            .goes_everywhere
            .then(|| Renderer::new(&object, None, overrides(), &self.interpreter));
        let chosen = BTreeSet::from_iter(binding.iter().flat_map(|it| destinations(&it.spec)));

        let works = self.caches.works.group(self.key);
        let leaving =
            |member: &str| binding.as_ref().and_then(|it| failover::leaving(&it.spec, member));
        // With purgeMode Directly, two copies must never run at once.
        let is_purging = by_itself.is_none()
            && works
                .iter()
                .any(|it| leaving(it.member()).is_some_and(|task| !failover::keeps_copy(task)));
        let delivery = Delivery {
            overrides: &records,
            sites: &sites,
            has_gap: gate.is_some()
                && chosen.iter().any(|it| {
                    self.work_in(it).is_none_or(|work| work.is_empty) && leaving(it).is_none()
                }),
            gate,
            // Only overrides make a Work depend on its member's labels.
            overridden: match by_binding.has_overrides() {
                true if by_itself.is_none() => Vec::from_iter(chosen.iter().copied()),
                true => sites.iter().map(|site| site.member.name.as_str()).collect(),
                false => Vec::new(),
            },
            pass: self,
            template: &template,
            name: names::work(&subject.kind, &subject.namespace, &subject.name),
            is_confirmed: OnceCell::new(),
            latest: Cell::new(0),
        };
        let members = sites.iter().map(|site| &site.member).filter(|member| !member.is_leaving);
        let wanted = members.filter_map(|member| match chosen.contains(member.name.as_str()) {
            true if is_purging || leaving(&member.name).is_some() => None,
            true => Some((member, &by_binding, is_frozen)),
            false => by_itself.as_ref().map(|renderer| (member, renderer, false)),
        });
        let at_once = self.settings.workers.work_writes.into();
        let writes = wanted.map(async |(member, renderer, is_frozen)| {
            let outcome = delivery.keep(member, renderer, is_frozen).await;
            outcome.err().map(|error| error.context(format!("cluster {}", member.name)))
        });
        let mut faults: Vec<Error> =
            stream::iter(writes).buffered(at_once).filter_map(async |it| it).collect().await;

        let is_preserved =
            binding.as_ref().is_some_and(|it| it.spec.preserve_resources_on_deletion == Some(true));
        let is_unwanted = |work: &&Arc<Work>| {
            let is_due = by_itself.is_some() || chosen.contains(work.member());
            work.is_bound
                && !work.is_deleted
                && (!is_due || *work.name != delivery.name)
                && site(&sites, work.member()).is_some_and(|site| site.can_disown(work))
        };
        let removals = works.iter().filter(is_unwanted).map(async |work| {
            let removal = async {
                delivery.confirm().await?;
                delivery.note(self.remove_work(work, is_preserved).await?);
                anyhow::Ok(())
            };
            removal.await.err().map(|error| error.context(format!("cluster {}", work.member())))
        });
        faults.extend(
            stream::iter(removals)
                .buffered(at_once)
                .filter_map(async |it| it)
                .collect::<Vec<_>>()
                .await,
        );

        self.caches.works.reaches(&delivery.latest.get().to_string()).await;
        faults.sort_by_key(is_stale);
        match faults.into_iter().next() {
            Some(fault) if is_stale(&fault) => Err(fault),
            Some(fault) => {
                self.tell(&template, "SyncWork", Err(&format!("{fault:#}")));
                Err(fault)
            }
            None if delivery.latest.get() > 0 => {
                self.tell(&template, "SyncWork", Ok("Its Works are written"));
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// Whether a member that the binding does not name has been spared so far.
    pub(super) fn has_spare_work(&self) -> bool {
        let Some(binding) = &self.binding else { return false };
        let (chosen, works) = (destinations(&binding.spec), self.caches.works.group(self.key));
        works
            .iter()
            .any(|it| it.is_bound && !it.is_deleted && chosen.binary_search(&it.member()).is_err())
    }

    /// This template's Work for a member, even one that is being deleted.
    pub(super) fn work_in(&self, member: &str) -> Option<Arc<Work>> {
        let Reference { kind, namespace, name, .. } = &self.binding.as_ref()?.spec.resource;
        let key = names::key(&execution_namespace(member), &names::work(kind, namespace, name));
        self.caches.works.get(&key).filter(|work| work.binding.as_deref() == Some(self.key))
    }

    pub(super) fn work_path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.caches.works.served().within(namespace), escape(name))
    }

    pub(super) async fn write_work(&self, verb: Verb, path: &str, body: &Value) -> Result<Written> {
        let _turn = self.work_writes.acquire().await;
        Ok(self.context.api.write_tersely(verb, path, body).await?)
    }
}
