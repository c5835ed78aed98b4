//! What is remembered of a set between looks. Losing it costs only time and a few requests.

use std::{collections::HashMap, time::Duration};

use serde_json::Value;
use tokio::time::Instant;

use super::{member::Member, release::Release};
use crate::events::Repeat;

/// Under half of the hour for which the API server keeps an Event.
const REMIND: Duration = Duration::from_mins(25);

#[derive(Default)]
pub struct Memory {
    /// The set's. One that is made again under its name starts afresh.
    pub uid: String,
    pub release: Option<Release>,
    /// Whether the cache of nodes is known to have what earlier leaders wrote.
    pub has_caught_up: bool,
    /// The version of each Node over which an order to apply was sent. Until the cache has another,
    /// it cannot tell whether that order has landed.
    pub promises: HashMap<String, Value>,
    /// When to look again, even if nothing changes.
    pub next_look: Option<Instant>,
    /// Since when each member has been as it is.
    since: HashMap<String, (Member, Instant)>,
    told: HashMap<(&'static str, String), Instant>,
}

impl Memory {
    pub fn look_by(&mut self, at: Instant) {
        self.next_look = Some(self.next_look.map_or(at, |other| other.min(at)));
    }

    /// Marks the members that have not changed for `time`.
    pub fn settle(&mut self, members: &mut [Member], time: Duration, now: Instant) {
        let mut before = std::mem::take(&mut self.since);
        for member in members {
            let known = before.remove(&member.node).filter(|(old, _)| old == member);
            let (seen, since) = known.unwrap_or_else(|| (member.clone(), now));
            self.since.insert(member.node.clone(), (seen, since));
            member.is_settled = now - since >= time;
            if let Some(at) = since.checked_add(time).filter(|_| !member.is_settled) {
                self.look_by(at);
            }
        }
    }

    /// The warnings that are new, or so old that their Events would expire. Under OpenYurt's CRD
    /// Events are all that a set has to explain itself.
    pub fn due(
        &mut self,
        warnings: Vec<(&'static str, String)>,
        now: Instant,
    ) -> Vec<(&'static str, String, Repeat)> {
        let (before, mut due) = (std::mem::take(&mut self.told), Vec::new());
        for warning in warnings {
            let (at, repeat) = match before.get(&warning) {
                None => (now, Some(Repeat::IfGone)),
                Some(at) if now - *at >= REMIND => (now, Some(Repeat::Always)),
                Some(at) => (*at, None),
            };
            due.extend(repeat.map(|repeat| (warning.0, warning.1.clone(), repeat)));
            self.told.insert(warning, at);
            self.look_by(at + REMIND);
        }
        due
    }
}
