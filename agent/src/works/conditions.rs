//! From the result of a pass to a Work's conditions. No I/O.

use bothy_api::work::{APPLIED, DISPATCHING};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::work::Pulled;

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

fn current(work: &Pulled) -> &[Condition] {
    work.status.as_ref().map_or(&[], |status| &status.conditions)
}

/// Whether the Work, as it is now, has been reported on.
pub fn has_answer(work: &Pulled) -> bool {
    let generation = work.metadata.generation;
    current(work).iter().any(|condition| condition.observed_generation == generation)
}

/// The conditions that the Work should have, unless it has them. Those of other types are kept.
pub fn update(
    work: &Pulled,
    suspended: bool,
    verdict: &Verdict,
    now: &Time,
) -> Option<Vec<Condition>> {
    let mut conditions = current(work).to_vec();
    let mut set = |type_: &str, holds: bool, reason: &str, mut message: String| {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE));
        let mut new = Condition {
            type_: type_.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: reason.into(),
            message,
            observed_generation: work.metadata.generation,
            last_transition_time: now.clone(),
        };
        match conditions.iter_mut().find(|old| old.type_ == type_) {
            Some(old) => {
                if old.status == new.status {
                    new.last_transition_time = old.last_transition_time.clone();
                }
                *old = new;
            }
            None => conditions.push(new),
        }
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
    (conditions != current(work)).then_some(conditions)
}
