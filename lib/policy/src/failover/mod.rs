//! When an object leaves a member that is tainted or where it fails, and when its old copy goes.

mod state;

use bothy_api::{
    binding::{BindingSpec, Eviction, Reference, Target},
    policy::PurgeMode,
};
use k8s_openapi::{
    api::core::v1::Taint,
    jiff::{SignedDuration, Timestamp},
};

pub use self::state::{check_path, preserved_state};
use crate::{Member, binding::is_divided, schedule::in_proportion, select::tolerates};

/// The reason of an eviction for a NoExecute taint.
pub const TAINT_UNTOLERATED: &str = "TaintUntolerated";
/// The reason of an eviction for being unhealthy.
pub const APPLICATION_FAILURE: &str = "ApplicationFailure";

/// Whether objects of this kind are ever evicted. A Namespace or a CRD would take along what tolerates
/// the taint, and old copies that are still needed.
pub fn is_evictable(Reference { api_version, kind, .. }: &Reference) -> bool {
    !matches!(
        (api_version.as_str(), kind.as_str()),
        ("v1", "Namespace") | ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    )
}

/// When it must leave `member`, and for which taint. The first toleration that matches a taint counts.
pub fn deadline<'m>(spec: &BindingSpec, member: &'m Member) -> Option<(Timestamp, &'m Taint)> {
    let tolerations = &spec.placement.as_ref()?.cluster_tolerations;
    let until = |taint: &Taint| match tolerations.iter().find(|it| tolerates(it, taint)) {
        None => Some(Timestamp::UNIX_EPOCH),
        Some(toleration) => {
            let span = SignedDuration::from_secs(toleration.toleration_seconds?.max(0));
            taint.time_added.as_ref()?.0.checked_add(span).ok()
        }
    };
    let taints = member.taints.iter().filter(|taint| taint.effect == "NoExecute");
    taints.filter_map(|taint| Some((until(taint)?, taint))).min_by_key(|(at, _)| *at)
}

/// Whether so many members are lost that the fault is more likely the centre's own link.
pub fn is_mass_outage(lost: usize, ready: usize, threshold: f64) -> bool {
    lost >= 2 && lost as f64 > threshold * (lost + ready) as f64
}

/// Whether the old copy stays while the task lasts.
pub fn keeps_copy(task: &Eviction) -> bool {
    !matches!(task.purge_mode, Some(PurgeMode::Directly | PurgeMode::Immediately))
}

/// The task for a member that is neither chosen nor needed, and so gets no more changes.
pub fn leaving<'s>(spec: &'s BindingSpec, member: &str) -> Option<&'s Eviction> {
    let task = spec.graceful_eviction_tasks.iter().find(|task| task.from_cluster == member)?;
    let needed = spec.required_by.iter().flat_map(|requirer| &requirer.clusters);
    spec.clusters.iter().chain(needed).all(|target| target.name != member).then_some(task)
}

/// Moves the members of `tasks` from the targets to the eviction tasks.
pub fn begin(spec: &mut BindingSpec, tasks: Vec<Eviction>) {
    let before = spec.clusters.clone();
    for mut task in tasks {
        let Some(target) = before.iter().find(|it| it.name == task.from_cluster) else { continue };
        task.replicas = Some(target.replicas).filter(|replicas| *replicas > 0);
        if !task.preserved_label_state.is_empty() {
            task.clusters_before_failover = before.iter().map(|it| it.name.clone()).collect();
        }
        spec.clusters.retain(|it| it.name != target.name);
        spec.graceful_eviction_tasks.retain(|it| it.from_cluster != target.name);
        spec.graceful_eviction_tasks.push(task);
    }
}

/// Undoes the tasks that `is_undone` picks. True if there were any.
pub fn withdraw(spec: &mut BindingSpec, is_undone: impl Fn(&Eviction) -> bool) -> bool {
    let undone = Vec::from_iter(spec.graceful_eviction_tasks.extract_if(.., |it| is_undone(it)));
    for task in &undone {
        let (name, replicas) = (task.from_cluster.clone(), task.replicas.unwrap_or(0));
        spec.clusters.retain(|it| it.name != name);
        spec.clusters.push(Target { name, replicas });
    }
    spec.clusters.sort_by(|a, b| a.name.cmp(&b.name));
    !undone.is_empty()
}

/// After a scheduling that an eviction has caused, sees to it that none of the other members, which
/// were `before`, loses a replica while their successors have yet to start. One that the scheduler
/// has dropped leaves gracefully too.
pub fn cushion(spec: &mut BindingSpec, before: &[Target]) {
    let Some(cause) = spec.graceful_eviction_tasks.iter().rfind(|it| keeps_copy(it)).cloned()
    else {
        return;
    };
    let share =
        |all: &[Target], name: &str| all.iter().find(|it| it.name == name).map(|it| it.replicas);
    for dropped in before.iter().filter(|it| share(&spec.clusters, &it.name).is_none()) {
        spec.graceful_eviction_tasks.push(Eviction {
            from_cluster: dropped.name.clone(),
            purge_mode: Some(PurgeMode::Gracefully),
            replicas: Some(dropped.replicas).filter(|replicas| *replicas > 0),
            message: format!("it is no longer chosen without {}", cause.from_cluster),
            suppress_deletion: None,
            preserved_label_state: Default::default(),
            ..cause.clone()
        });
    }
    let had = |target: &Target| share(before, &target.name).unwrap_or(0);
    let missing: i64 =
        spec.clusters.iter().map(|it| i64::from(it.replicas) - i64::from(had(it))).sum();
    let shrinks = spec.clusters.iter().any(|it| it.replicas < had(it));
    let Ok(missing @ 0..) = i32::try_from(missing) else { return };
    if shrinks && is_divided(spec) {
        let gain = |it: &Target| Target { name: it.name.clone(), replicas: it.replicas - had(it) };
        let gains = Vec::from_iter(spec.clusters.iter().map(gain).filter(|it| it.replicas > 0));
        let given = in_proportion(missing, &gains, &spec.resource.uid);
        spec.clusters.retain_mut(|target| {
            let was_empty = target.replicas == 0;
            target.replicas = had(target) + share(&given, &target.name).unwrap_or(0);
            was_empty || target.replicas > 0
        });
    }
}

/// How far the members that were chosen instead have come.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Successors {
    /// There are none, or one cannot be given its share.
    Lacking,
    /// Each has been given it.
    Starting,
    /// Each is healthy with it.
    Healthy,
}

/// Whether a task's time runs. That of a copy which is kept does not while nothing could replace it.
pub fn is_timed(task: &Eviction, successors: Successors) -> bool {
    task.suppress_deletion.is_none() && (!keeps_copy(task) || successors > Successors::Lacking)
}

/// Whether a task is done, so that its member's copy goes.
pub fn is_over(task: &Eviction, successors: Successors, is_time_up: bool) -> bool {
    task.suppress_deletion.map_or(successors == Successors::Healthy || is_time_up, |keeps| !keeps)
}
