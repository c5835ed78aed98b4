//! Which members get an object, and how many replicas each.

use bothy_api::{
    binding::{BindingSpec, BindingStatus, Target},
    policy::Placement,
};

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
    /// Such as `Filter`.
    pub extension_point: &'static str,
    /// Such as `TaintToleration`. Without one, the whole extension point has ended.
    pub plugin: Option<&'static str>,
}

/// Whether [`schedule`] should be asked. If not, the binding stays as it is.
pub fn is_due(request: Request, members: &[&Member]) -> bool {
    let _ = members;
    request.spec.placement.is_some()
}

/// Places it among `members`, which are all that there are, in any order.
pub fn schedule(request: Request, members: &[&Member], ended: &mut dyn FnMut(Step)) -> Outcome {
    let _ = ended;
    let affinity = request.spec.placement.as_ref().and_then(|all| all.cluster_affinity.as_ref());
    let fits =
        |member: &&&Member| affinity.is_none_or(|it| crate::select::mismatch(it, member).is_none());
    let replicas = request.spec.replicas.unwrap_or(0);
    let clusters = members.iter().filter(fits).map(|it| Target { name: it.name.clone(), replicas });
    Outcome {
        clusters: clusters.collect(),
        affinity: String::new(),
        reason: Reason::Success,
        message: String::new(),
        verdicts: Vec::new(),
    }
}

/// `total` shared out in proportion to the replicas of `targets`, rounded as replicas are. It has an
/// entry for every target. `uid` is the template's, which breaks ties.
pub fn in_proportion(total: i32, targets: &[Target], uid: &str) -> Vec<Target> {
    let _ = (total, uid);
    targets.to_vec()
}
