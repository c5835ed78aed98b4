//! Which nodes of a rolling update go next.

use bothy_api::heartbeat;

use super::{
    gate, notes,
    placement::Fit,
    set::Limit,
    spot::{Clock, Goal, Spot, Step},
};
use crate::cache::{
    Pod,
    daemon_pod::{Images, seconds},
};

/// A node that is lost within this long of its new pod turning Ready is taken to be broken by it.
const PROBATION_SECONDS: i64 = 300;

#[derive(Debug, Default, PartialEq)]
pub struct Plan<'a> {
    /// With the place of their spot.
    pub steps: Vec<(usize, Step<'a>)>,
    /// The nodes that hold the update up, and why.
    pub failures: Vec<(&'a str, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing<'a> {
    /// It is to have no pod.
    Outside,
    /// It cannot be upgraded now, through no fault of the revision's.
    Skipped,
    /// Its old pod serves.
    Behind(&'a Pod),
    /// Its old pod does not, so nothing is lost with it.
    Ailing(&'a Pod),
    /// Its new pod is yet to come, or to prove itself.
    Changing,
    /// It was lost during its turn, or soon after.
    Broken,
    Done,
}

impl Standing<'_> {
    pub fn is_due(self) -> bool {
        matches!(self, Self::Behind(_) | Self::Ailing(_))
    }
}

pub fn standing<'a>(goal: &Goal, spot: &'a Spot) -> Standing<'a> {
    let is_wanted = spot.fit == Fit::Wanted;
    if spot.fit == Fit::Unwanted || spot.pods.is_empty() && !(is_wanted && spot.is_heard()) {
        return Standing::Outside;
    }
    if !spot.node.is_online() {
        let is_failing = |pod: &Pod| !pod.is_ready && !pod.daemon.trouble.is_empty();
        let blamed = if spot.is_heard() { Standing::Changing } else { Standing::Broken };
        return match spot.pod() {
            // The node may depend on the daemon, and so must not pass for one that is just away.
            None if spot.pods.iter().all(|pod| pod.daemon.successor == goal.hash) => blamed,
            Some(pod) if goal.is_met_by(pod) && is_to_blame(pod, spot) => blamed,
            Some(pod) if goal.is_met_by(pod) => Standing::Skipped,
            // The fix for a network plugin must reach the nodes that it left not ready.
            Some(pod) if is_wanted && spot.is_heard() && is_failing(pod) => Standing::Ailing(pod),
            _ => Standing::Skipped,
        };
    }
    match spot.pod() {
        None => Standing::Changing,
        Some(pod) if goal.is_met_by(pod) && spot.is_steady => Standing::Done,
        Some(pod) if goal.is_met_by(pod) => Standing::Changing,
        // Nothing would take its place.
        Some(_) if !is_wanted => Standing::Skipped,
        // The pods of a node that has just returned serve before they are Ready again.
        Some(pod) if pod.is_ready || pod.daemon.containers_are_ready => Standing::Behind(pod),
        Some(pod) => Standing::Ailing(pod),
    }
}

fn is_to_blame(pod: &Pod, spot: &Spot) -> bool {
    let Some(ready) = &spot.node.ready else { return false };
    let vouched = spot.node.taints.iter().find(|taint| taint.key == heartbeat::TAINT);
    let lost = vouched.map_or(&ready.since, |taint| &taint.time_added);
    let Some(lost) = lost.as_deref().and_then(seconds) else { return true };
    let never_arrived = !spot.is_heard() && lost < pod.daemon.created;
    let proved_at = pod.daemon.ready_since.max(pod.daemon.created) + PROBATION_SECONDS;
    !never_arrived && (!pod.daemon.containers_are_ready || lost < proved_at)
}

pub fn plan<'a>(
    goal: &Goal,
    limit: Limit,
    pre_pulls: bool,
    spots: &'a [Spot],
    clock: Clock,
) -> Plan<'a> {
    let standings = Vec::from_iter(spots.iter().map(|spot| standing(goal, spot)));
    let count = |is: fn(&Standing) -> bool| standings.iter().filter(|one| is(one)).count();
    let mut plan = Plan::default();
    let limit = limit.of(count(|one| *one != Standing::Outside));
    let down = count(|one| matches!(one, Standing::Changing | Standing::Broken));
    let mut room = limit.saturating_sub(down + count(|one| matches!(one, Standing::Ailing(_))));
    let has_asked = |one: &&Standing| matches!(one, Standing::Behind(pod) if pod.daemon.images(goal.hash).is_some());
    let mut pulls = limit.saturating_sub(standings.iter().filter(has_asked).count());

    for (place, (spot, standing)) in spots.iter().zip(standings).enumerate() {
        let (mut step, mut failure) = (None, None);
        let replace = |pod| Some(Step::Replace(pod, goal.hash.into()));
        match standing {
            // Not while the update is held up: the pod may only be restarting.
            Standing::Ailing(pod) if down < limit => step = replace(pod),
            Standing::Behind(pod) => {
                match if pre_pulls { pod.daemon.images(goal.hash) } else { Some(Images::Pulled) } {
                    Some(Images::Pulled) if take(&mut room) => step = replace(pod),
                    Some(Images::Failed(cause)) => {
                        failure = Some(format!("its images cannot be pulled: {cause}"));
                    }
                    None if take(&mut pulls) => {
                        step = Some(Step::Note(pod, vec![notes::ask_for_images(goal.hash)]));
                    }
                    _ => {}
                }
            }
            Standing::Changing => failure = gate::failure(goal, spot, pre_pulls, clock),
            Standing::Broken if spot.pod().is_none() => {
                failure = Some("the node was lost while its old pod was stopping".into());
            }
            Standing::Broken => failure = Some("the node was lost soon after it got it".into()),
            _ => {}
        }
        plan.steps.extend(step.map(|step| (place, step)));
        plan.failures.extend(failure.map(|why| (&*spot.node.name, why)));
    }
    plan
}

fn take(left: &mut usize) -> bool {
    left.checked_sub(1).map(|fewer| *left = fewer).is_some()
}
