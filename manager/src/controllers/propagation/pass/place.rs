//! Runs the scheduler for a binding, and words its status.

use std::{borrow::Cow, sync::Arc};

use bothy_api::{
    binding::{BindingStatus, Eviction, SCHEDULED, Target},
    policy::DEFAULT_SCHEDULER,
};
use bothy_policy::{
    names::{APPLIED_LIMITS, APPLIED_PLACEMENT, REPLICA_LIMITS},
    schedule::{self, Outcome, Reason, Request},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::json;

use super::{
    super::records::{AFFINITY, Binding, Site, Work},
    Pass,
    status::put_condition,
};

/// The scheduler has had a look.
pub struct Placed {
    /// None if there was nothing for it to do.
    pub outcome: Option<Outcome>,
    /// Whether the members, their shares or the placement are other than they were.
    pub is_new: bool,
    /// Whether the members that the binding now names are the scheduler's choice.
    pub is_chosen: bool,
    /// Whether the members' maximums leave some replicas without a place.
    pub is_short: bool,
    /// Why a quota allows less than the template asks for.
    pub refusal: Option<String>,
}

impl Pass<'_> {
    /// A binding that is made anew finds its members and their shares in the Works that outlived the last.
    pub(super) fn recover_members(&self, binding: &mut Binding) {
        if binding.uid.is_empty() && binding.spec.placement.is_some() {
            let works = self.caches.works.group(self.key);
            let uid = binding.spec.resource.uid.clone();
            let is_its = |work: &&Arc<Work>| work.template.as_ref().is_some_and(|it| it.uid == uid);
            let kept = works.iter().filter(is_its).filter(|work| work.is_bound && !work.is_deleted);
            binding.spec.clusters = kept
                .map(|work| Target { name: work.member().into(), replicas: work.share })
                .collect();
        }
    }

    /// Sets the members of `binding`. Those that have left go, whoever chose them.
    pub(super) fn place(
        &self,
        binding: &mut Binding,
        sites: &[Arc<Site>],
        is_frozen: bool,
    ) -> Option<Placed> {
        let members = Vec::from_iter(sites.iter().map(|site| &site.member));
        let spec = &binding.spec;
        let scheduler = Some(spec.scheduler_name.as_str()).filter(|name| !name.is_empty());
        let is_ours = scheduler.unwrap_or(DEFAULT_SCHEDULER) == self.settings.scheduler;
        if is_frozen || binding.is_scheduling_suspended() || !is_ours || spec.placement.is_none() {
            let stays = |it: &Target| {
                members.iter().any(|member| member.name == it.name && !member.is_leaving)
            };
            binding.spec.clusters.retain(stays);
            return None;
        }
        let limits = binding.annotations.get(REPLICA_LIMITS).cloned();
        let has_same_limits = limits.as_ref() == binding.annotations.get(APPLIED_LIMITS);
        let applied = binding.applied_placement().filter(|_| has_same_limits);
        let mut status = binding.status.clone();
        if let Some(affinity) = binding.annotations.get(AFFINITY) {
            status.scheduler_observing_affinity_name.clone_from(affinity);
        }
        let mut spec = Cow::Borrowed(&binding.spec);
        for from_cluster in self.barred(binding, sites) {
            spec.to_mut()
                .graceful_eviction_tasks
                .push(Eviction { from_cluster, ..Eviction::default() });
        }
        let request = Request {
            spec: &spec,
            status: &status,
            applied: applied.as_ref(),
            keeps_empty: self.settings.keeps_empty,
        };
        if !schedule::is_due(request, &members) {
            return Some(Placed { is_chosen: true, ..Placed::refused() });
        }
        let outcome = schedule::schedule_within(
            request,
            limits.as_deref(),
            &members,
            &mut self.metrics.stopwatch(),
        );
        let is_success = outcome.reason == Reason::Success;
        self.metrics
            .schedules
            .get_or_create(&[("result", if is_success { "scheduled" } else { "error" })])
            .inc();
        let placed: i64 = outcome.clusters.iter().map(|it| i64::from(it.replicas)).sum();
        let is_short = placed < spec.replicas.unwrap_or(0).into();
        let is_final = is_success || outcome.reason == Reason::NoClusterFit;
        let is_replaced = is_final && applied != spec.placement;
        let is_new = is_replaced || outcome.clusters != spec.clusters;
        if is_replaced {
            binding
                .annotations
                .insert(APPLIED_PLACEMENT.into(), json!(binding.spec.placement).to_string());
            binding.annotations.remove(APPLIED_LIMITS);
            binding.annotations.extend(limits.map(|limits| (APPLIED_LIMITS.into(), limits)));
        }
        match outcome.affinity.as_str() {
            "" => binding.annotations.remove(AFFINITY),
            name => binding.annotations.insert(AFFINITY.into(), name.into()),
        };
        binding.spec.clusters.clone_from(&outcome.clusters);
        Some(Placed {
            outcome: Some(outcome),
            is_new,
            is_chosen: is_success,
            is_short,
            refusal: None,
        })
    }
}

impl Placed {
    /// The binding stays as it was.
    pub fn refused() -> Self {
        Self { outcome: None, is_new: false, is_chosen: false, is_short: false, refusal: None }
    }

    /// The reason and the message of the condition `Scheduled`, if they are to be set.
    pub fn verdict(&self) -> Option<(String, &str)> {
        let refusal = self.refusal.as_deref().map(|why| ("QuotaExceeded".into(), why));
        refusal
            .or_else(|| self.outcome.as_ref().map(|it| (format!("{:?}", it.reason), &*it.message)))
    }

    /// Whether it can do without the members that it is leaving.
    pub fn suffices(&self) -> bool {
        self.is_success() && !self.is_short
    }

    /// Whether it has all that it asks for.
    pub fn is_success(&self) -> bool {
        self.is_chosen && self.refusal.is_none()
    }

    /// Puts it in the status of `binding`. True if it is news.
    pub fn record(&self, binding: &Binding, status: &mut BindingStatus) -> bool {
        status.scheduler_observed_generation = binding.generation;
        if let Some(affinity) = binding.annotations.get(AFFINITY) {
            status.scheduler_observing_affinity_name.clone_from(affinity);
        }
        let Some((reason, message)) = self.verdict() else { return false };
        if let Some(outcome) = &self.outcome {
            status.scheduler_observing_affinity_name.clone_from(&outcome.affinity);
        }
        let is_success = self.is_success();
        let is_reworded =
            put_condition(&mut status.conditions, SCHEDULED, is_success, &reason, message);
        let trigger = binding.spec.reschedule_triggered_at.as_ref().map(|time| time.0);
        let is_triggered = trigger > status.last_scheduled_time.as_ref().map(|time| time.0);
        if is_success && (self.is_new || is_reworded || is_triggered) {
            // Or a trigger from a clock that is ahead would fire again.
            status.last_scheduled_time =
                Some(Time(trigger.unwrap_or_default().max(Timestamp::now())));
        }
        self.is_new || is_reworded
    }
}
