//! How the Works stand, for the agent's status.

use std::sync::{Arc, Mutex, Weak};

use bothy_api::status::{MAX_LINES, Work, Works};
use bothy_daemon::lock;

use super::{
    conditions::Verdict,
    entry::{Entry, Presence},
    state::State,
};

const MAX_DETAIL_BYTES: usize = 500;

/// A window on the run that is under way, if one is.
#[derive(Clone, Default)]
pub struct Overview(Arc<Mutex<Weak<State>>>);

impl Overview {
    pub(super) fn show(&self, state: &Arc<State>) {
        *lock(&self.0) = Arc::downgrade(state);
    }

    pub fn summary(&self) -> Option<Works> {
        let state = lock(&self.0).upgrade()?;
        let (total, mut others) = state.read(|replica| {
            let others: Vec<_> = replica.entries().values().filter_map(unless_applied).collect();
            (replica.entries().len(), others)
        });
        let applied = total - others.len();
        others.sort_by(|a, b| (a.state != "failed", &a.name).cmp(&(b.state != "failed", &b.name)));
        others.truncate(MAX_LINES);
        let (synced, age_seconds) = (*state.synced.borrow(), state.metrics.age().unsigned_abs());
        Some(Works { total, applied, synced, age_seconds, others })
    }

    /// What would keep repairs from going on after a restart with the link down.
    pub fn lack(&self) -> Option<String> {
        let why = match lock(&self.0).upgrade() {
            None => "this replica does not apply Works, so its store may be out of date",
            Some(state) if state.read(|replica| replica.header.cursor.is_empty()) => {
                "the Works have yet to be listed"
            }
            Some(state) if lock(&state.behind).is_some() => {
                "the store is behind what was applied to the member"
            }
            Some(_) => return None,
        };
        Some(why.into())
    }
}

fn unless_applied(entry: &Entry) -> Option<Work> {
    let state = match &entry.verdict {
        _ if entry.presence == Presence::Held => "held",
        Some(Verdict::Failed { .. } | Verdict::Undeletable(_)) => "failed",
        Some(Verdict::Waiting(_)) => "waiting",
        _ if !entry.is_wanted() => "deleting",
        Some(Verdict::Applied { .. }) => return None,
        Some(Verdict::Suspended) => "suspended",
        Some(Verdict::Cleaned) | None => "pending",
    };
    // The API server may quote the values that it refuses.
    let secret = entry.targets.iter().chain(&entry.dropped).any(|it| it.of.kind == "Secret");
    let mut detail = match entry.verdict.as_ref().and_then(Verdict::problem) {
        Some(_) if secret && state == "failed" => {
            "it holds a Secret, so see its Applied condition for why".into()
        }
        _ if state == "held" => {
            "it vanished as if by accident, and its objects are left alone".into()
        }
        problem => problem.unwrap_or_default(),
    };
    detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
    let name = entry.work.name().into();
    Some(Work { name, state: state.into(), detail })
}
