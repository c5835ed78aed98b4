//! Schedules a binding together with its evictions, so that both go into one write.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use bothy_api::binding::{Eviction, Target};
use bothy_policy::{
    binding::is_divided,
    failover::{self, APPLICATION_FAILURE},
};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::{
    super::{
        records::{Binding, Presence, Site, TEMPLATE_DIGEST, site},
        stopwatches::Laps,
        templates::Template,
    },
    Pass,
    evict::{STEP, is_ours},
    place::Placed,
};

/// On a binding: the members that it has left for being unhealthy, and until when it keeps away.
/// Without it, a full copy for every member would be back the moment that it was gone.
const AVOIDED: &str = "bothy.dev/avoided";
const AVOIDANCE: Duration = Duration::from_mins(10);

/// In seconds since 1970.
fn avoided(binding: &Binding) -> BTreeMap<String, i64> {
    let text = binding.annotations.get(AVOIDED);
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

fn has_failed(placed: Option<&Placed>) -> bool {
    placed.is_some_and(|it| !it.suffices())
}

impl Pass<'_> {
    /// As [`Pass::place`], after the evictions that are due.
    pub(super) fn fail_over(
        &self,
        binding: &mut Binding,
        template: &Template,
        sites: &[Arc<Site>],
        laps: &mut Laps,
    ) -> Option<Placed> {
        let mut due = self.due_evictions(binding, template, sites, laps);
        let is_for_failure = |task: &Eviction| task.reason == APPLICATION_FAILURE;
        let attempt = |due: &[Eviction]| {
            let mut moved = binding.clone();
            failover::begin(&mut moved.spec, due.to_vec());
            (self.place_gently(&mut moved, sites, true), moved)
        };
        if due.iter().any(is_for_failure) && has_failed(attempt(&due).0.as_ref()) {
            for Eviction { from_cluster, .. } in due.extract_if(.., |it| is_for_failure(it)) {
                let text =
                    format!("It is unhealthy in {from_cluster}, but no other member can take it");
                self.tell(template, STEP, Err(&text));
            }
        }
        if due.is_empty() {
            self.leave_line(self.key);
        } else if self.may_evict(self.key) {
            let (placed, moved) = attempt(&due);
            *binding = moved;
            return placed;
        } else if self.is_paused() {
            self.warn(
                template,
                "EvictionPaused",
                "It stays where it is while most members are not Ready",
            );
        }

        let placed = self.place_gently(binding, sites, false);
        let has_left_any =
            !binding.spec.graceful_eviction_tasks.is_empty() || !avoided(binding).is_empty();
        if has_left_any && has_failed(placed.as_ref()) {
            // Anywhere is better than nowhere, but for a member whose taint still forbids it.
            let mut back = binding.clone();
            let barred = self.expired(binding, sites, true);
            back.annotations.remove(AVOIDED);
            failover::withdraw(&mut back.spec, |task| {
                is_ours(task)
                    && task.suppress_deletion.is_none()
                    && !barred.contains(&task.from_cluster)
            });
            let again = self.place_gently(&mut back, sites, false);
            if !has_failed(again.as_ref()) {
                *binding = back;
                return again.map(|it| Placed { is_new: true, ..it });
            }
        }
        placed
    }

    fn place_gently(
        &self,
        binding: &mut Binding,
        sites: &[Arc<Site>],
        has_begun: bool,
    ) -> Option<Placed> {
        // What could not be placed when its eviction began is moving only now.
        let is_moving = has_begun
            || !binding.spec.graceful_eviction_tasks.is_empty()
                && !binding.is_scheduled()
                && binding.applied_placement() == binding.spec.placement;
        let mut before = if is_moving { binding.spec.clusters.clone() } else { Vec::new() };
        before.retain(|it| site(sites, &it.name).is_some_and(|site| !site.member.is_leaving));
        let placed = is_moving.then(|| self.place_among_the_ready(binding, sites)).flatten();
        let placed = placed.or_else(|| self.place(binding, sites, false));
        if is_moving {
            failover::cushion(&mut binding.spec, &before);
        }
        placed
    }

    /// Leaves the targets that are cut off with their shares, since they would not start any more.
    /// None if there are none, or the others will not do.
    fn place_among_the_ready(&self, binding: &mut Binding, sites: &[Arc<Site>]) -> Option<Placed> {
        let spec = &binding.spec;
        let is_away = |it: &&Target| {
            site(sites, &it.name)
                .is_some_and(|it| it.presence != Presence::Ready && !it.member.is_leaving)
        };
        let away = Vec::from_iter(spec.clusters.iter().filter(is_away).cloned());
        // Those count the members, and would miss the ones that are left out.
        let is_spread = !spec.placement.as_ref()?.spread_constraints.is_empty();
        if away.is_empty() || is_spread || !is_divided(spec) {
            return None;
        }
        let left = away.iter().fold(spec.replicas?, |left, it| left.saturating_sub(it.replicas));
        let mut rest = binding.clone();
        rest.spec.replicas = Some(Some(left).filter(|left| *left > 0)?);
        let absence =
            |it: &Target| Eviction { from_cluster: it.name.clone(), ..Eviction::default() };
        failover::begin(&mut rest.spec, away.iter().map(absence).collect());
        let placed = self.place(&mut rest, sites, false).filter(Placed::suffices)?;
        failover::withdraw(&mut rest.spec, |task| {
            away.iter().any(|it| it.name == task.from_cluster)
        });
        rest.spec.replicas = spec.replicas;
        *binding = rest;
        Some(placed)
    }

    /// The members that are not to be chosen, though the scheduler's own rules would allow it.
    pub(super) fn barred(&self, binding: &Binding, sites: &[Arc<Site>]) -> Vec<String> {
        let mut all = self.expired(binding, sites, false);
        all.extend(avoided(binding).into_keys());
        all.retain(|name| binding.spec.clusters.iter().all(|it| it.name != *name));
        all
    }

    /// The members whose toleration has run out, and with `untolerated` those that never had one.
    fn expired(&self, binding: &Binding, sites: &[Arc<Site>], untolerated: bool) -> Vec<String> {
        let (spec, now) = (&binding.spec, Timestamp::now());
        let is_up = |site: &&Arc<Site>| {
            failover::deadline(spec, &site.member)
                .is_some_and(|(at, _)| at <= now && (untolerated || at != Timestamp::UNIX_EPOCH))
        };
        let counts = self.settings.evictions.for_taints && failover::is_evictable(&spec.resource);
        sites.iter().filter(|_| counts).filter(is_up).map(|it| it.member.name.clone()).collect()
    }

    /// Notes the members that `new` has just left for being unhealthy, and forgets the old ones.
    pub(super) fn avoid(&self, old: &Binding, new: &mut Binding, laps: &mut Laps) {
        let (mut all, now) = (avoided(new), Timestamp::now().as_second());
        for task in
            old.spec.graceful_eviction_tasks.iter().filter(|it| it.reason == APPLICATION_FAILURE)
        {
            let is_over = new
                .spec
                .graceful_eviction_tasks
                .iter()
                .all(|it| it.from_cluster != task.from_cluster);
            if is_over && new.spec.clusters.iter().all(|it| it.name != task.from_cluster) {
                all.insert(task.from_cluster.clone(), now + AVOIDANCE.as_secs() as i64);
            }
        }
        let is_edited =
            old.annotations.get(TEMPLATE_DIGEST) != new.annotations.get(TEMPLATE_DIGEST);
        let left =
            |until: i64| Duration::from_secs(until.saturating_sub(now).try_into().unwrap_or(0));
        all.retain(|_, until| !is_edited && !laps.is_up(left(*until)));
        match all.is_empty() {
            true => new.annotations.remove(AVOIDED),
            false => new.annotations.insert(AVOIDED.into(), json!(all).to_string()),
        };
    }
}
