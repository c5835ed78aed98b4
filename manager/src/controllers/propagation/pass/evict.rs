//! Decides which members a binding is to leave, and which of its old copies may go.

use std::{sync::Arc, time::Duration};

use bothy_api::{
    binding::{BindingSpec, Eviction, Target},
    policy::{PurgeMode, StatePreservation},
};
use bothy_policy::{
    binding::{is_divided, is_suspended},
    failover::{self, APPLICATION_FAILURE, Successors, TAINT_UNTOLERATED},
    names::scoped,
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::{
    super::{
        records::{Binding, Presence, Progress, Site, Work, site},
        stopwatches::Laps,
        templates::Template,
    },
    Pass,
};

pub const STEP: &str = "EvictWorkloadFromCluster";
const TAINT_MANAGER: &str = "TaintManager";
const FAILOVER_CONTROLLERS: [&str; 2] = [
    "resource-binding-application-failover-controller",
    "cluster-resource-binding-application-failover-controller",
];
/// An eviction that is held back is looked at again after this, and at each report before.
const RECHECK: Duration = Duration::from_mins(5);
const TOLERATION_SECONDS: i32 = 300;
const GRACE_SECONDS: i32 = 600;

fn seconds(count: i32) -> Duration {
    Duration::from_secs(count.try_into().unwrap_or(0))
}

/// Tasks that others have added are theirs to undo.
pub fn is_ours(task: &Eviction) -> bool {
    task.producer == TAINT_MANAGER || FAILOVER_CONTROLLERS.contains(&task.producer.as_str())
}

impl Pass<'_> {
    /// A task for each target that it is time to leave.
    pub(super) fn due_evictions(
        &self,
        binding: &Binding,
        template: &Template,
        sites: &[Arc<Site>],
        laps: &mut Laps,
    ) -> Vec<Eviction> {
        let spec = &binding.spec;
        if binding.is_scheduling_suspended() || !failover::is_evictable(&spec.resource) {
            return Vec::new();
        }
        let targets = spec.clusters.iter().filter(|it| !is_suspended(spec, &it.name));
        let due = targets.filter_map(|target| {
            let site = site(sites, &target.name).filter(|it| !it.member.is_leaving)?;
            let (mut task, state) =
                self.for_taint(spec, site, laps).or_else(|| self.for_failure(spec, site, laps))?;
            if !failover::keeps_copy(&task) && self.would_halt(binding, &target.name) {
                let text = format!(
                    "It stays in {}: its rollout would let no other member have it",
                    target.name
                );
                self.tell(template, STEP, Err(&text));
                laps.is_up(RECHECK);
                return None;
            }
            task.from_cluster.clone_from(&target.name);
            task.creation_timestamp = Some(Time(Timestamp::now()));
            if let Some(state) = state.filter(|_| self.settings.evictions.preserves_state) {
                let status = self.work_in(&target.name).and_then(|work| work.item().status);
                match failover::preserved_state(&state.rules, &status.unwrap_or_default()) {
                    Ok(labels) => task.preserved_label_state = labels,
                    Err(why) => {
                        self.tell(
                            template,
                            STEP,
                            Err(&format!("It stays in {}: {why}", target.name)),
                        );
                        laps.is_up(RECHECK);
                        return None;
                    }
                }
            }
            Some(task)
        });
        due.collect()
    }

    fn for_taint<'s>(
        &self,
        spec: &'s BindingSpec,
        site: &Site,
        laps: &mut Laps,
    ) -> Option<(Eviction, Option<&'s StatePreservation>)> {
        let rules = &self.settings.evictions;
        let (deadline, taint) =
            failover::deadline(spec, &site.member).filter(|_| rules.for_taints)?;
        let left =
            Duration::try_from(Timestamp::now().duration_until(deadline)).unwrap_or_default();
        let asked = spec.failover.as_ref().and_then(|it| it.cluster.as_ref());
        laps.is_up(left.max(self.doubt(site))).then(|| {
            let task = Eviction {
                purge_mode: Some(
                    asked.map_or(rules.purge_mode, |it| it.purge_mode.unwrap_or_default()),
                ),
                reason: TAINT_UNTOLERATED.into(),
                message: format!("it has the taint {}:NoExecute", taint.key),
                producer: TAINT_MANAGER.into(),
                ..Eviction::default()
            };
            (task, asked.and_then(|it| it.state_preservation.as_ref()))
        })
    }

    fn for_failure<'s>(
        &self,
        spec: &'s BindingSpec,
        site: &Site,
        laps: &mut Laps,
    ) -> Option<(Eviction, Option<&'s StatePreservation>)> {
        let asked = spec.failover.as_ref()?.application.as_ref()?;
        // The last report of a member that is cut off says nothing of the present.
        let is_heard = self.settings.evictions.for_failures && site.presence == Presence::Ready;
        let work = self.work_in(&site.member.name).filter(|_| is_heard)?;
        let span = asked.decision_conditions.toleration_seconds.unwrap_or(TOLERATION_SECONDS);
        // Each change to the Work gets the full time.
        let what = || format!("unhealthy {} {}", site.member.name, work.digest);
        (work.progress() == Progress::Unhealthy && laps.has_lasted(what(), seconds(span))).then(
            || {
                let mode = asked.purge_mode.unwrap_or_default();
                let is_graceful = matches!(mode, PurgeMode::Gracefully | PurgeMode::Graciously);
                let task = Eviction {
                    purge_mode: Some(mode),
                    reason: APPLICATION_FAILURE.into(),
                    message: format!("it has been unhealthy there for {span}s"),
                    producer: scoped(FAILOVER_CONTROLLERS, &spec.resource.namespace).into(),
                    grace_period_seconds: is_graceful
                        .then(|| asked.grace_period_seconds.unwrap_or(GRACE_SECONDS)),
                    suppress_deletion: (mode == PurgeMode::Never).then_some(true),
                    ..Eviction::default()
                };
                (task, asked.state_preservation.as_ref())
            },
        )
    }

    /// Takes the tasks that are done out of `spec`. `is_placed` says that its targets suffice.
    pub(super) fn end_evictions(
        &self,
        spec: &mut BindingSpec,
        sites: &[Arc<Site>],
        is_placed: bool,
        laps: &mut Laps,
    ) {
        let (rules, mut tasks) =
            (&self.settings.evictions, std::mem::take(&mut spec.graceful_eviction_tasks));
        tasks
            .retain(|task| site(sites, &task.from_cluster).is_some_and(|it| !it.member.is_leaving));
        if rules.ends_tasks && !tasks.is_empty() {
            let successors =
                if is_placed { self.successors(spec, sites) } else { Successors::Lacking };
            laps.is_up(self.until_resumed());
            tasks.retain(|task| {
                let span = task.grace_period_seconds.map_or(rules.timeout, seconds);
                let is_time_up = failover::is_timed(task, successors)
                    && !self.is_paused()
                    && laps.has_lasted(format!("leaving {}", task.from_cluster), span);
                // Until the old copy is gone, the task holds back the new.
                let is_purging = !failover::keeps_copy(task)
                    && self.work_in(&task.from_cluster).is_some_and(|work| work.is_deleted);
                let is_needed =
                    task.suppress_deletion.is_none() && self.serves_old_copies(spec, task, sites);
                // In case the last of them leaves in some other way.
                laps.is_up(if is_needed { RECHECK } else { Duration::ZERO });
                is_needed
                    || !failover::is_over(
                        task,
                        if is_purging { Successors::Lacking } else { successors },
                        is_time_up,
                    )
            });
        }
        spec.graceful_eviction_tasks = tasks;
    }

    /// An object without replicas is healthy anywhere at once. But the workloads of its namespace that
    /// are leaving the same member may use it to the end, as they do a Service or a Secret.
    fn serves_old_copies(&self, spec: &BindingSpec, task: &Eviction, sites: &[Arc<Site>]) -> bool {
        let Some(site) = site(sites, &task.from_cluster) else { return false };
        let is_leaving = |other: &BindingSpec| {
            let is_due = self.settings.evictions.for_taints
                && other.clusters.iter().any(|it| it.name == task.from_cluster)
                && failover::deadline(other, &site.member)
                    .is_some_and(|(at, _)| at <= Timestamp::now());
            is_due
                || failover::leaving(other, &task.from_cluster)
                    .is_some_and(|it| failover::keeps_copy(it) && it.suppress_deletion.is_none())
        };
        let is_neighbour = |it: &BindingSpec| {
            it.replicas.is_some() && it.resource.namespace == spec.resource.namespace
        };
        spec.replicas.is_none()
            && failover::keeps_copy(task)
            && self
                .caches
                .bindings
                .all()
                .iter()
                .any(|it| is_neighbour(&it.spec) && is_leaving(&it.spec))
    }

    fn successors(&self, spec: &BindingSpec, sites: &[Arc<Site>]) -> Successors {
        let is_there =
            |it: &&Target| site(sites, &it.name).is_some_and(|it| it.presence == Presence::Ready);
        let (there, away): (Vec<_>, Vec<_>) = spec.clusters.iter().partition(is_there);
        // One that is cut off replaces nothing. It only must not have been given replicas that it lacks.
        let has_shares = is_divided(spec) && spec.replicas.is_some();
        let lacks = has_shares && away.iter().any(|it| self.successor(it) != Successors::Healthy);
        match there.iter().map(|it| self.successor(it)).min() {
            _ if spec.clusters.is_empty() => Successors::Healthy,
            Some(least) if !lacks => least,
            _ => Successors::Lacking,
        }
    }

    fn successor(&self, target: &Target) -> Successors {
        let has_share =
            |work: &Arc<Work>| work.share == target.replicas && !work.is_deleted && !work.is_empty;
        let Some(work) = self.work_in(&target.name).filter(has_share) else {
            return Successors::Lacking;
        };
        match work.progress() {
            Progress::Healthy => Successors::Healthy,
            Progress::Refused => Successors::Lacking,
            _ if work.is_suspended => Successors::Lacking,
            _ => Successors::Starting,
        }
    }

    pub(super) fn tell_of_evictions(
        &self,
        old: &BindingSpec,
        new: &BindingSpec,
        template: &Template,
    ) {
        let lacks = |spec: &BindingSpec, task: &Eviction| {
            spec.graceful_eviction_tasks.iter().all(|it| it.from_cluster != task.from_cluster)
        };
        let say = |reason: &str, text: String| {
            let binding = self.binding.as_ref().map(|it| it.subject());
            for subject in binding.into_iter().chain([template.about()]) {
                self.context.events.inform(subject, reason, &text);
            }
        };
        let begun = Vec::from_iter(new.graceful_eviction_tasks.iter().filter(|it| lacks(old, it)));
        if !begun.is_empty() {
            self.leave_line(self.key);
        }
        for Eviction { from_cluster, message, reason, .. } in begun {
            self.metrics.evictions.get_or_create(&[("reason", reason.clone())]).inc();
            say("EvictionStarted", format!("It is leaving {from_cluster}: {message}"));
        }
        for Eviction { from_cluster, .. } in
            old.graceful_eviction_tasks.iter().filter(|it| lacks(new, it))
        {
            match new.clusters.iter().any(|it| it.name == *from_cluster) {
                true => say(
                    "EvictionWithdrawn",
                    format!("It stays in {from_cluster}: no other member can take it"),
                ),
                false => say(&format!("{STEP}Succeed"), format!("It has left {from_cluster}")),
            }
        }
    }
}
