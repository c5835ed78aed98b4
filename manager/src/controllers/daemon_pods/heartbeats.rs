//! Nodes' Leases, which are read only while a pod waits for a sign of life, and then sparingly.

use std::{collections::HashMap, time::Duration};

use anyhow::{Context as _, Result};
use bothy_rest::{Rest, found};
use serde_json::Value;
use tokio::time::Instant;

use crate::cache::{Pod, daemon_pod::seconds};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
/// kubelet's, between two renewals.
const INTERVAL_SECONDS: i64 = 10;
/// For one DaemonSet, as all controllers share the manager's rate.
const READS_A_SECOND: usize = 20;

/// The renewals that were found at the first look and at the last, by the node's clock.
#[derive(Clone, Copy, Debug)]
pub struct Beats {
    pub first: i64,
    pub last: i64,
}

/// By a pod's UID, and since when it is Ready.
#[derive(Default)]
pub struct Heartbeats {
    watches: HashMap<(String, i64), Watch>,
    waiting: usize,
}

struct Watch {
    first: Option<i64>,
    /// None once it has had its sign.
    next_look: Option<Instant>,
    is_asked: bool,
}

impl Heartbeats {
    /// Whether the pod's node has been heard as late as is needed. `shortfall` tells by how many
    /// seconds it has not, and is given nothing if there is no Lease.
    pub async fn suffice(
        &mut self,
        api: &Rest,
        pod: &Pod,
        shortfall: impl Fn(Option<Beats>) -> i64,
    ) -> Result<bool> {
        let new = Watch { first: None, next_look: Some(Instant::now()), is_asked: true };
        let watch = self.watches.entry((pod.uid.clone(), pod.daemon.ready_since)).or_insert(new);
        watch.is_asked = true;
        if watch.next_look.is_some_and(|next| next <= Instant::now()) {
            let last = renewal(api, &pod.node).await?;
            watch.first = watch.first.or(last);
            let short = shortfall(watch.first.zip(last).map(|(first, last)| Beats { first, last }));
            watch.next_look = (short > 0).then(|| Instant::now() + pause(short, self.waiting));
        }
        Ok(watch.next_look.is_none())
    }

    /// Forgets the pods that this pass did not ask about. True if any still waits.
    pub fn end_pass(&mut self) -> bool {
        self.watches.retain(|_, watch| std::mem::take(&mut watch.is_asked));
        self.waiting = self.watches.values().filter(|watch| watch.next_look.is_some()).count();
        self.waiting > 0
    }
}

/// Until the next look at one of so many `waiting` pods.
pub fn pause(shortfall: i64, waiting: usize) -> Duration {
    let useless = (shortfall - INTERVAL_SECONDS).clamp(1, 60).unsigned_abs();
    Duration::from_secs(useless.max(waiting.div_ceil(READS_A_SECOND) as u64))
}

async fn renewal(api: &Rest, node: &str) -> Result<Option<i64>> {
    let lease = found(api.get::<Value>(&format!("{LEASES}/{node}")).await);
    let lease = lease.with_context(|| format!("cannot read the Lease of node {node}"))?;
    Ok(lease.and_then(|lease| seconds(lease["spec"]["renewTime"].as_str()?)))
}
