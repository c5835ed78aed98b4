//! Takes nodes in turn: judges the heartbeats on a node's Lease, looks after the node, and tidies up.

use std::{cell::RefCell, collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use bothy_api::heartbeat::Beat;
use bothy_rest::{Error, Verb, found};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::{task::yield_now, time::Instant};

use super::{
    Results,
    authorities::Authorities,
    lease::{self, Beats, Lease},
    marks,
    verdict::{self, Freshness, Refusal},
    ward,
};
use crate::{
    cache::{Cache, Node, Pool},
    context::Context,
    events::Repeat,
    queue::Queue,
    reconcile::{self, Next, unless_stale},
};

const WORKERS: u16 = 5;
/// How many of a voucher's heartbeats are judged in one turn. The rest are dropped.
const BEATS_A_TURN: usize = 128;
/// Between two turns of a node, so that none can use up the manager's rate of requests.
const PAUSE: Duration = Duration::from_millis(250);
const PAUSE_AFTER_A_REFUSAL: Duration = Duration::from_secs(1);
/// Between two Events for one voucher and one cause.
const QUIET: Duration = Duration::from_mins(10);
/// How long a renewal shows that its node is alive, if acting on it fails at first.
const NEWS: Duration = Duration::from_secs(5);

/// What is remembered of a node. Its loss costs an Event, or one heartbeat's wait.
#[derive(Default)]
struct Notes {
    next_turn: Option<Instant>,
    /// When its Lease was seen renewed on a neighbour's word, unless that has been acted on.
    vouched_for: Option<Instant>,
    /// The heartbeats that are judged, and still on its Lease.
    done: Beats,
    warned: HashMap<Refusal, Instant>,
}

pub struct Desk<'a> {
    context: &'a Context,
    nodes: &'a Cache<Node>,
    pools: &'a Cache<Pool>,
    leases: &'a Cache<Lease>,
    results: &'a Results,
    authorities: Authorities,
    /// Of nodes.
    queue: Queue,
    notes: RefCell<HashMap<String, Notes>>,
}

impl<'a> Desk<'a> {
    pub fn new(
        context: &'a Context,
        nodes: &'a Cache<Node>,
        pools: &'a Cache<Pool>,
        leases: &'a Cache<Lease>,
        results: &'a Results,
    ) -> Self {
        let (authorities, queue, notes) = Default::default();
        Self { context, nodes, pools, leases, results, authorities, queue, notes }
    }

    pub async fn run(&self) {
        let leases = self.leases.follow(|old, new| {
            let Some(Lease { name, .. }) = new.or(old) else { return };
            if old
                .zip(new)
                .is_some_and(|(old, new)| new.is_delegated() && old.renewed != new.renewed)
            {
                self.note(name, |notes| notes.vouched_for = Some(Instant::now()));
            }
            self.queue.push(name);
        });
        let nodes = self.nodes.follow(|old, new| match (old, new) {
            (_, Some(node)) if marks::is_marked(node) || self.lease(&node.name).is_some() => {
                self.queue.push(&node.name);
            }
            (Some(gone), None) if self.notes.borrow().contains_key(&gone.name) => {
                self.queue.push(&gone.name)
            }
            _ => {}
        });
        let turn = async |node: &str| self.turn(node).await;
        tokio::join!(biased; leases, nodes, reconcile::work(self.context, &self.queue, WORKERS, turn));
    }

    fn lease(&self, node: &str) -> Option<Arc<Lease>> {
        self.leases.get(&lease::key(node))
    }

    fn note<T>(&self, node: &str, edit: impl FnOnce(&mut Notes) -> T) -> T {
        edit(self.notes.borrow_mut().entry(node.into()).or_default())
    }

    async fn turn(&self, name: &str) -> Result<Next> {
        if self.nodes.get(name).is_none() && self.lease(name).is_none() {
            self.notes.borrow_mut().remove(name);
            return Ok(Next::Rest);
        }
        let now = Instant::now();
        if let Some(next) = self.note(name, |notes| notes.next_turn).filter(|next| *next > now) {
            self.queue.push_after(name, next - now);
            return Ok(Next::Rest);
        }
        self.note(name, |notes| notes.next_turn = Some(now + PAUSE));
        self.hear_all(name).await?;

        // Read afresh, so that the preconditions are likely to hold.
        let lease = self.lease(name);
        let written = async {
            self.look_after(name, lease.as_deref()).await?;
            let tidying = |lease: &Lease| self.note(name, |notes| lease.tidying(&notes.done));
            if let Some(patch) = lease.as_deref().and_then(tidying) {
                self.leases.reaches(&self.write(name, &patch).await?).await;
            }
            self.note(name, |notes| notes.done.clear());
            Ok(())
        };
        Ok(unless_stale(written.await)?)
    }

    async fn look_after(&self, name: &str, lease: Option<&Lease>) -> Result<(), Error> {
        let Some(node) = self.nodes.get(name) else { return Ok(()) };
        if !lease.is_some_and(Lease::is_delegated) {
            return ward::release(&self.context.api, &node, lease).await;
        }
        let seen = self.note(name, |notes| notes.vouched_for);
        ward::protect(&self.context.api, &node, seen.is_some_and(|at| at.elapsed() < NEWS)).await?;
        self.note(name, |notes| notes.vouched_for.take_if(|at| Some(*at) == seen));
        Ok(())
    }

    async fn hear_all(&self, voucher: &str) -> Result<()> {
        let Some(lease) = self.lease(voucher) else { return Ok(()) };
        self.note(voucher, |notes| {
            notes.done.retain(|key, text| lease.beats.get(key) == Some(text))
        });
        let is_new = |key: &str| self.note(voucher, |notes| !notes.done.contains_key(key));
        for (place, (key, text)) in lease.beats.iter().filter(|(key, _)| is_new(key)).enumerate() {
            let beat =
                if place < BEATS_A_TURN { verdict::read(text) } else { Err(Refusal::Surplus) };
            let outcome = match &beat {
                Ok(beat) => self.hear(beat, voucher).await?,
                Err(refusal) => Err(*refusal),
            };
            self.results.get_or_create(&[("result", outcome.unwrap_or_else(Refusal::name))]).inc();
            if let Err(refusal) = outcome {
                self.complain(voucher, beat.ok(), refusal);
            }
            self.note(voucher, |notes| notes.done.insert(key.clone(), text.clone()));
        }
        Ok(())
    }

    /// Judges a heartbeat, writes its node's Lease, and tells what came of it.
    async fn hear(&self, beat: &Beat, voucher: &str) -> Result<Result<&'static str, Refusal>> {
        let Some(neighbour) = self.nodes.get(voucher) else { return Ok(Err(Refusal::Stranger)) };
        let pool = neighbour.pool().and_then(|pool| self.pools.get(pool));
        let node = self.nodes.get(&beat.node);
        if let Err(refusal) = verdict::admit(node.as_deref(), &neighbour, pool.as_deref()) {
            return Ok(Err(refusal));
        }
        // Signatures take time, which the other workers need too.
        yield_now().await;
        let authorities = self.authorities.get(&self.context.api).await?;
        if let Err(refusal) = verdict::authenticate(beat, voucher, &authorities, Timestamp::now()) {
            return Ok(Err(refusal));
        }
        let lease = match self.lease(&beat.node).filter(|known| known.state() == beat.lease) {
            None => found(self.context.api.get(&lease::path(&beat.node)).await)?.map(Arc::new),
            known => known,
        };
        let Some(lease) = lease else { return Ok(Err(Refusal::Outdated)) };
        let now = Timestamp::now();
        let challenge = verdict::challenge(now)?;
        let (patch, outcome) = match verdict::freshness(beat, &lease, now) {
            Freshness::Fresh => (lease.renewing(voucher, &challenge, now), Ok("accepted")),
            Freshness::First => (lease.challenging(&challenge), Ok("challenged")),
            Freshness::Expired => (lease.challenging(&challenge), Err(Refusal::Expired)),
            Freshness::Outdated => return Ok(Err(Refusal::Outdated)),
        };
        match self.write(&beat.node, &patch).await {
            Err(Error { code: 404 | 409, .. }) => Ok(Err(Refusal::Outdated)),
            // A node that has filled its own Lease must not hold up its voucher's other heartbeats.
            Err(Error { code: 413 | 422, .. }) => Ok(Err(Refusal::Unreadable)),
            written => Ok(written.map(|_| outcome)?),
        }
    }

    /// Returns the Lease's new version.
    async fn write(&self, node: &str, patch: &Value) -> Result<String, Error> {
        Ok(self.context.api.write_tersely(Verb::Merge, &lease::path(node), patch).await?.version)
    }

    fn complain(&self, voucher: &str, beat: Option<Beat>, refusal: Refusal) {
        let now = Instant::now();
        let is_due = self.note(voucher, |notes| {
            notes.next_turn = Some(now + PAUSE_AFTER_A_REFUSAL);
            notes.warned.retain(|_, at| now - *at < QUIET);
            !notes.warned.contains_key(&refusal) && notes.warned.insert(refusal, now).is_none()
        });
        let Some(voucher) = self.nodes.get(voucher).filter(|_| is_due) else { return };
        // Only a name that the cluster knows is repeated.
        let node = beat.and_then(|beat| self.nodes.get(&beat.node));
        let whose = node.map(|node| format!(" for {}", node.name)).unwrap_or_default();
        let text =
            format!("A heartbeat that it passed on{whose} does not count: {}", refusal.cause());
        self.context.events.tell(voucher.subject(), "HeartbeatRefused", &text, Repeat::Always);
    }
}
