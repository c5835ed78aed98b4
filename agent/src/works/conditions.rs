//! From the result of a pass to a Work's conditions. No I/O.

use bothy_api::work::{APPLIED, DISPATCHING, INTERPRETED};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::{status::Reflection, work::Pulled};

pub const REFLECT_FAILED: &str = "ReflectStatusFailed";

/// In bytes. Upstream's CRD allows eight times as much, but every write crosses the link twice.
const MAX_MESSAGE: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Applied {
        notes: Vec<String>,
    },
    Failed {
        applied: usize,
        total: usize,
        errors: String,
    },
    /// Nothing could be tried.
    Waiting(String),
    Suspended,
    Undeletable(String),
    /// The Work is being deleted, and nothing of it is left to do in the member.
    Cleaned,
}

impl Verdict {
    pub fn problem(&self) -> Option<String> {
        match self {
            Self::Failed { applied, total, errors } => {
                Some(format!("Failed to apply all manifests ({applied}/{total}): {errors}"))
            }
            Self::Waiting(why) => Some(format!("Nothing can be applied or deleted: {why}")),
            Self::Undeletable(errors) => Some(format!("Failed to clean up: {errors}")),
            Self::Applied { .. } | Self::Suspended | Self::Cleaned => None,
        }
    }
}

pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Whether the Work, as it is now, has been reported on.
pub fn has_answer(work: &Pulled) -> bool {
    let generation = work.metadata.generation;
    work.conditions().iter().any(|condition| condition.observed_generation == generation)
}

/// The conditions that the Work should have, unless it has them. Those of other types are kept.
pub fn update(
    work: &Pulled,
    suspended: bool,
    verdict: &Verdict,
    now: &Time,
) -> Option<Vec<Condition>> {
    let mut conditions = work.conditions().to_vec();
    let mut set = |type_, holds, reason, message| {
        put(&mut conditions, work, now, (type_, holds, reason, message));
    };
    match suspended {
        true => set(DISPATCHING, false, "SuspendDispatching", "The Work is suspended".into()),
        false => set(DISPATCHING, true, "Dispatching", "The Work is being dispatched".into()),
    }
    match (verdict, verdict.problem()) {
        (Verdict::Applied { notes }, _) => {
            let lines = ["Manifest has been successfully applied".to_owned()];
            set(APPLIED, true, "AppliedSuccessful", [&lines[..], notes].concat().join("; "));
        }
        (_, Some(problem)) if work.is_deleting() => set(APPLIED, false, "DeletionFailed", problem),
        (_, Some(problem)) => set(APPLIED, false, "AppliedFailed", problem),
        (_, None) => {}
    }
    (conditions != work.conditions()).then_some(conditions)
}

/// Says why statuses or health cannot be told, or takes that back.
pub fn note_faults(all: &mut Vec<Condition>, work: &Pulled, seen: &[Reflection], now: &Time) {
    let faults: Vec<_> = seen.iter().flat_map(Reflection::faults).collect();
    if faults.is_empty() {
        return all.retain(|condition| condition.type_ != INTERPRETED);
    }
    let of_status = seen.iter().any(|reflection| reflection.status_fault.is_some());
    let reason = if of_status { REFLECT_FAILED } else { "InterpretHealthFailed" };
    put(all, work, now, (INTERPRETED, false, reason, faults.join("; ")));
}

fn put(all: &mut Vec<Condition>, work: &Pulled, now: &Time, what: (&str, bool, &str, String)) {
    let (type_, holds, reason, mut message) = what;
    message.truncate(message.floor_char_boundary(MAX_MESSAGE));
    let mut new = Condition {
        type_: type_.into(),
        status: if holds { "True" } else { "False" }.into(),
        reason: reason.into(),
        message,
        observed_generation: work.metadata.generation,
        last_transition_time: now.clone(),
    };
    match all.iter_mut().find(|old| old.type_ == type_) {
        Some(old) => {
            if old.status == new.status {
                new.last_transition_time = old.last_transition_time.clone();
            }
            *old = new;
        }
        None => all.push(new),
    }
}
