//! Whether a new pod has proved itself, or has failed.

use std::time::Duration;

use super::{
    heartbeats::Beats,
    spot::{Clock, Goal, Spot, Wait},
};
use crate::cache::Pod;

/// How long a pod must be Ready, unless `minReadySeconds` says.
const STEADY_SECONDS: i64 = 10;
/// A Ready node's last heartbeat is no older.
const LEASE_SECONDS: i64 = 60;
const MAX_EXITS: u32 = 3;
/// For images that were not fetched beforehand. kubelet tells nothing of a pull's progress.
const PULL_TIMEOUT: Duration = Duration::from_hours(2);

/// For how many more seconds a Ready pod has to be so. The time is taken from its node's last
/// heartbeat: that is on the same clock, and shows that the pod has not cut the node off.
pub fn shortfall(pod: &Pod, min_ready_seconds: i64, beats: Option<Beats>, now: i64) -> i64 {
    let since = pod.daemon.ready_since;
    match (beats, min_ready_seconds) {
        // A node without a Lease is left to Kubernetes' own rule.
        (None, 0) => 0,
        (None, seconds) => since + seconds - now,
        (Some(Beats { first, last }), seconds) => {
            // It was Ready at the first look, even if the clock has been set back since it turned so.
            let since = since.min(first + LEASE_SECONDS);
            since + if seconds == 0 { STEADY_SECONDS } else { seconds } - last
        }
    }
}

/// Why the upgrade of a node that is heard from has failed, if it has.
pub fn failure(goal: &Goal, spot: &Spot, pulled: bool, clock: Clock) -> Option<String> {
    let pod = spot.pod();
    if pod.is_some_and(|pod| pod.daemon.is_creating) && !pulled {
        let is_late = clock(spot, Wait::Images) >= PULL_TIMEOUT;
        return is_late.then(|| "its containers were not created within 2h".into());
    }
    // Also while it is Ready, so that a pod that flaps does not set the time back.
    let is_late = clock(spot, Wait::NewPod) >= goal.set.health_timeout;
    let mut troubles = pod.into_iter().chain(spot.pods.iter().map(|pod| &**pod));
    let trouble = troubles.find(|pod| !pod.daemon.trouble.is_empty());
    let trouble = trouble.map(|pod| format!(": {}", pod.daemon.trouble)).unwrap_or_default();
    let what = match pod {
        Some(pod) if !pod.is_ready && pod.daemon.exits >= MAX_EXITS => {
            return Some(format!("its pod keeps crashing{trouble}"));
        }
        _ if !is_late => return None,
        None => "no pod of it was running",
        Some(pod) if !pod.is_ready => "its pod was not Ready",
        Some(_) if !spot.node.is_online() => "the node was not Ready",
        Some(_) => return None,
    };
    Some(format!("{what} after {}s{trouble}", goal.set.health_timeout.as_secs()))
}
