//! Who leads a pool. The same facts give the same leaders, so that two managers agree.

use std::{sync::Arc, time::Duration};

use bothy_api::node_pool::Leader;
use k8s_openapi::jiff::Timestamp;

use super::Terms;
use crate::cache::Node;

/// The nodes of a site that is cut off are missed within this many seconds of each other.
const SPREAD: i64 = 20;

pub struct Outcome {
    /// In the order of their names.
    pub leaders: Vec<Leader>,
    /// Whether the pool has members, and none of them is heard from.
    pub is_offline: bool,
}

pub fn elect(terms: &Terms, members: &[Arc<Node>], incumbents: &[Leader]) -> Outcome {
    let is_offline = !members.is_empty() && !members.iter().any(|node| node.is_online());
    let leads = |name: &str| incumbents.iter().any(|leader| leader.node_name == name);
    let candidates = members.iter().filter_map(|node| {
        let mut marks = terms.marks.into_iter().flatten();
        let is_marked = marks.all(|(key, value)| node.labels.get(key) == Some(value));
        // An offline site could not hear of a change, and will return with the leaders that it knows.
        let may_lead = if is_offline { leads(&node.name) } else { node.is_online() };
        let address = node.address.filter(|_| is_marked && may_lead)?.to_string();
        Some(Leader { node_name: node.name.clone(), address })
    });
    let mut leaders = Vec::from_iter(candidates);
    leaders.sort_by_cached_key(|leader| (!leads(&leader.node_name), leader.node_name.clone()));
    leaders.truncate(terms.seats);
    leaders.sort_by(|a, b| a.node_name.cmp(&b.node_name));
    Outcome { leaders, is_offline }
}

/// How long to wait before a leader that has just been missed is replaced. The others may follow it.
pub fn pause(members: &[Arc<Node>], incumbents: &[Leader], now: Timestamp) -> Option<Duration> {
    let leaders =
        members.iter().filter(|node| incumbents.iter().any(|it| it.node_name == node.name));
    let silent =
        leaders.filter_map(|node| node.ready.as_ref().filter(|ready| ready.status == "Unknown"));
    let since = silent.filter_map(|ready| ready.since.as_ref()?.parse::<Timestamp>().ok());
    let left = since.map(|since| since.as_second() + SPREAD - now.as_second());
    left.filter(|left| (1..=2 * SPREAD).contains(left))
        .max()
        .map(|left| Duration::from_secs(left.unsigned_abs()))
}
