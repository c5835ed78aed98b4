//! When a binding is scheduled again.

use std::collections::HashSet;

use bothy_api::binding::SCHEDULED;

use super::Request;
use crate::{Member, binding::is_divided};

/// Whether [`super::schedule`] should be asked. If not, the binding stays as it is.
///
/// After a success, `status.lastScheduledTime` must not be left before the trigger, even if that is
/// in the future.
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
