//! The bindings that wait for a pass, and how much of one each needs.
//!
//! A template, its binding and its Works all go by the binding's key, so one worker has them all.

use std::{
    collections::{HashMap, VecDeque},
    sync::Mutex,
    time::Duration,
};

use bothy_daemon::lock;
use bothy_policy::names::{Named, scoped};

use crate::queue::Queue;

/// Each includes those before it.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Depth {
    /// Sum up what the members report.
    Status,
    /// Bring the binding up to date, and its Works if that changes it.
    Binding,
    /// Compare every Work with what it should be.
    Works,
}

#[derive(Default)]
pub struct Agenda {
    /// For namespaced templates, cluster-wide ones, and Namespaces.
    pub queues: [Queue; 3],
    /// The keys of namespaced policies and of cluster-wide ones, to be checked.
    pub policies: [Queue; 2],
    depths: Mutex<HashMap<String, Depth>>,
    lanes: Mutex<HashMap<String, Lane>>,
}

/// The passes of one kind.
#[derive(Default)]
struct Lane {
    under_way: u16,
    parked: VecDeque<String>,
}

/// The kind in a binding's key, in lower case.
pub fn kind_of(key: &str) -> &str {
    key.rsplit('-').next().unwrap_or(key)
}

impl Agenda {
    pub fn push(&self, key: &str, depth: Depth) {
        self.deepen(key, depth);
        self.queue(key).push(key);
    }

    /// Lets changes that come close together share a pass.
    pub fn push_after(&self, key: &str, depth: Depth, delay: Duration) {
        self.deepen(key, depth);
        self.queue(key).push_after(key, delay);
    }

    pub fn check_policy(&self, named: &Named) {
        scoped([&self.policies[0], &self.policies[1]], &named.namespace).push(&named.key());
    }

    /// Makes the next pass go at least this deep.
    pub fn deepen(&self, key: &str, depth: Depth) {
        if depth > Depth::Status {
            let mut depths = lock(&self.depths);
            let known = depths.entry(key.into()).or_insert(depth);
            *known = depth.max(*known);
        }
    }

    /// Begins a pass, unless `most` of its kind are under way: then the key comes again after one.
    /// So a script that loops or a webhook that hangs leaves workers for the other kinds.
    pub fn begin(&self, key: &str, most: u16) -> Option<Depth> {
        let mut lanes = lock(&self.lanes);
        let lane = lanes.entry(kind_of(key).into()).or_default();
        if lane.under_way >= most {
            lane.parked.push_back(key.into());
            return None;
        }
        lane.under_way += 1;
        Some(lock(&self.depths).remove(key).unwrap_or(Depth::Status))
    }

    pub fn end(&self, key: &str) {
        if let Some(lane) = lock(&self.lanes).get_mut(kind_of(key)) {
            lane.under_way -= 1;
            lane.parked.pop_front().inspect(|next| self.queue(next).push_first(next));
        }
    }

    fn queue(&self, key: &str) -> &Queue {
        match (key.contains('/'), kind_of(key)) {
            (true, _) => &self.queues[0],
            (false, "namespace") => &self.queues[2],
            (false, _) => &self.queues[1],
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn the_deepest_request_counts_once_and_a_full_lane_holds_up_only_its_kind() {
        let agenda = Agenda::default();
        agenda.deepen("n/a-kiln", Depth::Works);
        agenda.deepen("n/a-kiln", Depth::Binding);
        agenda.deepen("n/b-kiln", Depth::Binding);
        assert_eq!(agenda.begin("n/a-kiln", 1), Some(Depth::Works));
        assert_eq!(agenda.begin("n/b-kiln", 1), None);
        assert_eq!(agenda.begin("n/a-secret", 1), Some(Depth::Status));
        agenda.end("n/a-kiln");
        assert_eq!(agenda.queues[0].take().now_or_never().unwrap(), "n/b-kiln");
        assert_eq!(agenda.begin("n/b-kiln", 2), Some(Depth::Binding));
        assert_eq!(agenda.begin("n/a-kiln", 2), Some(Depth::Status));
    }
}
