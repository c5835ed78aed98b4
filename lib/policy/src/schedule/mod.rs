//! Which members get an object, and how many replicas each.
//!
//! Scheduling is a fixed point: asked again with its own outcome, it changes nothing.

mod attempt;
mod bounded;
mod divide;
mod due;
mod estimate;
mod filter;
mod limits;
mod report;
mod rounding;
mod rules;
mod spread;

use std::collections::BTreeMap;

use bothy_api::{
    binding::{BindingSpec, BindingStatus, Target},
    policy::Placement,
};

use self::{
    attempt::{Attempt, Case},
    limits::Limits,
    rules::Rules,
};
pub use self::{due::is_due, rounding::in_proportion};
use crate::Member;

/// What is to be placed. `spec.clusters` is where it is now.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The binding, brought up to date with its template and its policy.
    pub spec: &'a BindingSpec,
    /// What earlier attempts left.
    pub status: &'a BindingStatus,
    /// The placement by which `spec.clusters` were chosen.
    pub applied: Option<&'a Placement>,
    /// Whether a member whose share is no replica gets the object all the same.
    pub keeps_empty: bool,
}

/// The reason of the condition `Scheduled`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Reason {
    /// It is placed.
    Success,
    /// No member will do, so it is taken from all.
    NoClusterFit,
    /// The members are too few or too full, so it stays where it is.
    Unschedulable,
    /// The placement makes no sense, so it stays where it is.
    SchedulerError,
}

/// What became of one member.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// Its name.
    pub member: String,
    /// Why it was ruled out, or how its share came about.
    pub why: String,
}

/// The result of [`schedule`].
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// The new `spec.clusters`, by name, whatever the reason.
    pub clusters: Vec<Target>,
    /// The new `status.schedulerObservingAffinityName`.
    pub affinity: String,
    /// How it went.
    pub reason: Reason,
    /// For the condition. After a failure it says why each member was ruled out.
    pub message: String,
    /// One for every member, by name.
    pub verdicts: Vec<Verdict>,
}

/// A part of scheduling that has just ended, under the names of Karmada's metrics.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// `Filter`, `Score`, `Select` or `AssignReplicas`.
    pub extension_point: &'static str,
    /// Such as `TaintToleration`. Without one, the whole extension point has ended.
    pub plugin: Option<&'static str>,
}

/// Why this is no value for [`REPLICA_LIMITS`](crate::names::REPLICA_LIMITS) beside `placement`, if it is none.
pub fn limits_fault(limits: &str, placement: &Placement) -> Option<String> {
    Limits::read(limits, placement).err()
}

/// Places it among `members`, which are all that there are, in any order.
pub fn schedule(request: Request, members: &[&Member], ended: &mut dyn FnMut(Step)) -> Outcome {
    schedule_within(request, None, members, ended)
}

/// As [`schedule`], with the value of [`REPLICA_LIMITS`](crate::names::REPLICA_LIMITS). If that has changed
/// since `spec.clusters` were chosen, `request.applied` must be `None`.
///
/// Limits can make a success of fewer replicas than there are. Such a binding stays [due](is_due), so
/// that a member that turns up gets the rest.
pub fn schedule_within(
    request: Request,
    limits: Option<&str>,
    members: &[&Member],
    ended: &mut dyn FnMut(Step),
) -> Outcome {
    // Karmada cannot tell such a one from a kind without replicas, and its users count on that.
    let is_weightless =
        request.spec.replicas == Some(0) && request.spec.replica_requirements.is_none();
    let request = Request { keeps_empty: request.keeps_empty || is_weightless, ..request };
    let mut members = members.to_vec();
    members.sort_by(|a, b| a.name.cmp(&b.name));
    let observed = &request.status.scheduler_observing_affinity_name;
    let failed = |reason, message, verdicts| {
        let stays = reason != Reason::NoClusterFit;
        let clusters = if stays { remaining(&request.spec.clusters, &members) } else { Vec::new() };
        Outcome { clusters, affinity: observed.clone(), reason, message, verdicts }
    };
    let rules = Rules::of(request.spec).map_err(|fault| format!("invalid placement: {fault}"));
    let read = rules.and_then(|rules| {
        Ok((limits.map(|text| Limits::read(text, rules.placement)).transpose()?, rules))
    });
    let (limits, rules) = match read {
        Ok(both) => both,
        Err(fault) => {
            let message = crate::words::clipped(fault, report::LONGEST);
            let verdicts = verdicts(&members, |_| "the placement is invalid".into());
            return failed(Reason::SchedulerError, message, verdicts);
        }
    };
    let case = Case::new(request, rules, limits, &members);
    let terms = &case.rules.terms;
    let in_use = terms.iter().position(|term| term.name == observed && !case.is_fresh);
    let (earlier, onward) = terms.split_at(in_use.unwrap_or(0));
    if request.spec.replicas == Some(0) && !request.keeps_empty {
        return Outcome {
            clusters: Vec::new(),
            affinity: onward.first().map(|term| term.name.into()).unwrap_or_default(),
            reason: Reason::Success,
            message: "placed in no cluster, since it has no replicas".into(),
            verdicts: verdicts(&members, |_| "there are no replicas to place".into()),
        };
    }
    // The first term that places all replicas, or else the first that places the most.
    let (mut failures, mut successes) = (Vec::new(), Vec::new());
    for term in onward.iter().chain(earlier) {
        match case.attempt(term, ended) {
            Attempt { result: Ok(placed), whys, .. } => {
                let is_whole = placed.unplaced == 0;
                successes.push((term.name, placed, whys));
                if is_whole {
                    break;
                }
            }
            failure => failures.push(failure),
        }
    }
    if let Some((term, placed, mut whys)) = successes.into_iter().min_by_key(|it| it.1.unplaced) {
        return Outcome {
            message: report::success(&placed, term, &case.rules.unheeded),
            clusters: placed.targets,
            affinity: term.into(),
            reason: Reason::Success,
            verdicts: verdicts(&members, |index| std::mem::take(&mut whys[index])),
        };
    }
    // It is taken from all only if no term has any member for it.
    let mut reasons = failures.iter().filter_map(|it| Some(it.result.as_ref().err()?.reason));
    let reason = reasons.find(|it| *it != Reason::NoClusterFit).unwrap_or(Reason::NoClusterFit);
    let verdicts = verdicts(&members, |index| report::refusal(&failures, index));
    failed(reason, report::failure(&failures, &members), verdicts)
}

fn verdicts(members: &[&Member], mut why: impl FnMut(usize) -> String) -> Vec<Verdict> {
    let all = members.iter().enumerate();
    all.map(|(index, member)| Verdict { member: member.name.clone(), why: why(index) }).collect()
}

/// The targets that are neither gone nor leaving, in the order of `members`.
fn remaining(targets: &[Target], members: &[&Member]) -> Vec<Target> {
    let targets = BTreeMap::from_iter(targets.iter().map(|target| (&target.name, target)));
    let staying = members.iter().filter(|member| !member.is_leaving);
    staying.filter_map(|member| targets.get(&member.name).copied().cloned()).collect()
}
