//! Turns changes into passes, and decides which kinds are watched.

use std::time::Duration;

use bothy_api::binding::SCHEDULED;
use bothy_policy::{
    Member,
    binding::satisfies,
    names::{self, key},
    overrides::selecting,
    select::closeness,
};

use super::{
    Fleet,
    agenda::Depth,
    records::{Binding, Override, Propagation, Site, Work},
};
use crate::reconcile;

/// Members that join or change together share a pass over all bindings.
const GATHER: Duration = Duration::from_millis(100);

impl Fleet<'_> {
    /// Until dropped.
    pub async fn follow(&self) {
        let caches = &self.caches;
        if self.settings.sends_namespaces {
            self.templates.hold("v1", "Namespace");
        }
        let by_policies = async {
            if self.settings.follows_policies {
                tokio::join!(
                    caches.policies.follow(|old, new| self.policy_changed(old, new)),
                    caches.bindings.follow(|old, new| self.binding_changed(old, new)),
                    self.follow_quotas(),
                    self.pace_evictions(),
                );
            }
        };
        // What is there at the start gets its pass anyway.
        let mut known = caches.sites.all().len();
        tokio::join!(
            by_policies,
            caches.overrides.follow(|old, new| self.override_changed(old, new)),
            caches.works.follow(|old, new| self.work_changed(old, new)),
            caches.sites.follow(|old, new| match known {
                0 => self.site_changed(old, new),
                _ => known -= 1,
            }),
            self.interpreters.follow(|old, new| {
                self.templates.revisit("", Depth::Works, |template| {
                    let (version, kind) = (&template.subject.api_version, &template.subject.kind);
                    old.revision(version, kind) != new.revision(version, kind)
                });
            }),
            reconcile::every(self.settings.resync, || self.revisit_all()),
        );
    }

    fn revisit_all(&self) {
        self.templates.revisit("", Depth::Works, |_| true);
        self.caches
            .bindings
            .all()
            .iter()
            .for_each(|it| self.agenda.push(&it.named.key(), Depth::Works));
        self.caches.policies.all().iter().for_each(|it| self.agenda.check_policy(&it.policy.named));
    }

    /// Holds before it releases, so that a watch that is still needed goes on.
    fn rewatch<'k>(&self, old: Vec<(&'k str, &'k str)>, new: Vec<(&'k str, &'k str)>) {
        if old != new {
            new.iter().for_each(|(version, kind)| self.templates.hold(version, kind));
            old.iter().for_each(|(version, kind)| self.templates.release(version, kind));
        }
    }

    fn policy_changed<'p>(&self, old: Option<&'p Propagation>, new: Option<&'p Propagation>) {
        let kinds = |record: Option<&'p Propagation>| {
            let selectors = record.into_iter().flat_map(|it| &it.policy.spec.resource_selectors);
            let kinds = selectors.map(|it| (it.api_version.as_str(), it.kind.as_str()));
            Vec::from_iter(
                kinds.filter(|(version, kind)| {
                    self.settings.scope.bars_kind(version, kind).is_none()
                }),
            )
        };
        self.rewatch(kinds(old), kinds(new));
        new.inspect(|it| self.agenda.check_policy(&it.policy.named));
        let asked = |it: &'p Propagation| (&it.policy, &it.notes, it.is_deleted);
        if old.map(asked) != new.map(asked) {
            old.into_iter().chain(new).for_each(|record| self.revisit_selected(record));
        }
    }

    fn revisit_selected(&self, record: &Propagation) {
        let (home, selectors) =
            (&record.policy.named.namespace, &record.policy.spec.resource_selectors);
        let selects =
            |it: &super::templates::Template| closeness(selectors, home, &it.subject).is_some();
        self.templates.revisit(home, Depth::Works, selects);
    }

    fn override_changed(&self, old: Option<&Override>, new: Option<&Override>) {
        for Override { policy, .. } in old.into_iter().chain(new) {
            self.templates.revisit(&policy.namespace, Depth::Works, |template| {
                !selecting([policy], &template.subject).is_empty()
            });
        }
        new.inspect(|record| self.check_override(record));
        if let (None, Some(Override { policy, .. })) = (old, new) {
            let waiting = self.caches.policies.all().into_iter();
            let waiting =
                waiting.filter(|it| it.policy.spec.dependent_overrides.contains(&policy.name));
            waiting.for_each(|record| self.revisit_selected(&record));
        }
    }

    fn binding_changed<'b>(&self, old: Option<&'b Binding>, new: Option<&'b Binding>) {
        let Some(either) = new.or(old) else { return };
        if old.zip(new).is_some_and(|(old, new)| old.asks_the_same(new)) {
            return self.agenda.push_after(&either.named.key(), Depth::Status, gathering(either));
        }
        let kinds = |binding: Option<&'b Binding>| {
            let own = binding
                .map(|it| (it.spec.resource.api_version.as_str(), it.spec.resource.kind.as_str()));
            let needed = binding.into_iter().flat_map(|it| &it.dependencies);
            Vec::from_iter(
                own.into_iter().chain(needed.map(|it| (it.api_version.as_str(), it.kind.as_str()))),
            )
        };
        self.rewatch(kinds(old), kinds(new));
        self.agenda.push(&either.named.key(), Depth::Works);
        let home = &either.named.namespace;
        // What has no replicas waits for the old copies of its namespace.
        let tasks =
            |it: Option<&'b Binding>| it.map_or(&[][..], |it| &it.spec.graceful_eviction_tasks);
        if old.is_some() && either.spec.replicas.is_some() && tasks(old) != tasks(new) {
            for other in self.caches.bindings.all().iter().filter(|it| it.named.namespace == *home)
            {
                if other.spec.replicas.is_none() && !other.spec.graceful_eviction_tasks.is_empty() {
                    self.agenda.push_after(&other.named.key(), Depth::Binding, GATHER);
                }
            }
        }
        for dependency in old.into_iter().chain(new).flat_map(|it| &it.dependencies) {
            match dependency.name.as_str() {
                "" => self
                    .templates
                    .revisit(home, Depth::Binding, |it| satisfies(&it.subject, dependency)),
                name => self
                    .agenda
                    .push(&key(home, &names::binding(&dependency.kind, name)), Depth::Binding),
            }
        }
    }

    fn work_changed<'w>(&self, old: Option<&'w Work>, new: Option<&'w Work>) {
        let asked = |it: &'w Work| (it.digest, it.is_deleted, it.blocked.is_some(), &it.uid);
        let is_report = old.map(asked) == new.map(asked);
        for key in old.into_iter().chain(new).filter_map(|it| it.binding.as_deref()) {
            match self.caches.bindings.get(key) {
                _ if !is_report => self.agenda.push(key, Depth::Works),
                Some(binding) => self.agenda.push_after(key, Depth::Status, gathering(&binding)),
                None => {}
            }
        }
    }

    fn site_changed(&self, old: Option<&Site>, new: Option<&Site>) {
        new.or(old).inspect(|it| self.count_member(&it.member.name, new));
        let is_as_present = old.map(|it| it.presence) == new.map(|it| it.presence);
        let (old, new) = (old.map(|it| &it.member), new.map(|it| &it.member));
        fn selectable(it: &Member) -> impl PartialEq {
            (&it.labels, &it.provider, &it.region, &it.zones, it.is_leaving)
        }
        let is_same = old.map(selectable) == new.map(selectable);
        let is_as_open = is_as_present
            && old
                .zip(new)
                .is_some_and(|(old, new)| (&old.taints, &old.apis) == (&new.taints, &new.apis));
        if !is_same {
            self.templates
                .revisit("", Depth::Works, |it| self.settings.scope.goes_everywhere(&it.subject));
        }
        for binding in self.caches.bindings.all() {
            let fails = || {
                binding
                    .status
                    .conditions
                    .iter()
                    .any(|it| it.type_ == SCHEDULED && it.status != "True")
            };
            // Where a binding stays for want of room, more room is a reason to look again.
            let may_move = || {
                binding.spec.failover.as_ref().is_some_and(|it| it.application.is_some())
                    && self.failovers.is_running(&binding.named.key())
            };
            if !is_same || !is_as_open || fails() || may_move() {
                let is_staged = !is_as_present && binding.annotations.contains_key(names::ROLLOUT);
                let depth = if is_same && !is_staged { Depth::Binding } else { Depth::Works };
                self.agenda.push_after(&binding.named.key(), depth, GATHER);
            }
        }
    }
}

/// How long reports gather before they are summed. The more members, the dearer each sum.
fn gathering(binding: &Binding) -> Duration {
    Duration::from_millis(20 * binding.spec.clusters.len().clamp(1, 100) as u64)
}
