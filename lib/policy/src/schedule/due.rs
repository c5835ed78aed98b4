//! When a binding is scheduled again.

use std::collections::HashSet;

use bothy_api::binding::SCHEDULED;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Outcome, Reason, Request};
use crate::{Member, binding::is_divided};

/// Whether [`super::schedule`] should be asked. If not, the binding stays as it is.
pub fn is_due(request: Request, members: &[&Member]) -> bool {
    let Request { spec, .. } = request;
    if spec.placement.is_none() {
        return false;
    }
    let placed: i64 = spec.clusters.iter().map(|target| i64::from(target.replicas)).sum();
    let has_lost_a_target = || {
        let staying = members.iter().filter(|member| !member.is_leaving);
        let staying = HashSet::<_>::from_iter(staying.map(|member| &member.name));
        spec.clusters.iter().any(|target| !staying.contains(&target.name))
    };
    !is_divided(spec)
        || spec.replicas.map(i64::from) != Some(placed)
        || is_asked_anew(request)
        || has_lost_a_target()
}

/// The `status.lastScheduledTime` that goes with `outcome`. It stays if the outcome only confirms
/// what there is. It is never before the trigger, which would else fire until its time has come.
pub fn scheduled_time(request: Request, outcome: &Outcome, now: Time) -> Option<Time> {
    let Request { spec, status, .. } = request;
    let is_news = status.last_scheduled_time.is_none()
        || outcome.clusters != spec.clusters
        || is_asked_anew(request);
    if outcome.reason == Reason::Success && is_news {
        Some(now).max(spec.reschedule_triggered_at.clone())
    } else {
        status.last_scheduled_time.clone()
    }
}

/// Whether the replicas are to be divided afresh. Times are stored in whole seconds.
pub(super) fn is_triggered(Request { spec, status, .. }: Request) -> bool {
    let times = spec.reschedule_triggered_at.as_ref().zip(status.last_scheduled_time.as_ref());
    times.is_some_and(|(trigger, last)| trigger.0.as_second() > last.0.as_second())
}

fn is_asked_anew(request: Request) -> bool {
    let mut conditions = request.status.conditions.iter();
    !conditions.any(|it| it.type_ == SCHEDULED && it.status == "True")
        || request.applied != request.spec.placement.as_ref()
        || is_triggered(request)
}
