//! Heartbeats by way of a neighbour: the node that is cut off, and the one that vouches for it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_api::heartbeat::{self, Beat, LeaseState};
use bothy_daemon::lock;
use bothy_link::Pace;
use bothy_wire::{Message, Status};
use http::{Request, StatusCode};
use ring::digest::{SHA256, digest};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::{Fault, Neighbour, PoolSettings, contact, roster::Roster};
use crate::{
    answer,
    cache::Cache,
    filter::fields::{ANNOTATIONS, UID, VERSION},
    request::{Call, Caller, Proof, Representation, Resource, Verb},
    upstream,
    view::ViewKey,
};

pub(super) const PATH: &str = "/bothy.dev/v1/heartbeat";
/// The first heartbeat only has the manager set a challenge, so the next follow sooner.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// No neighbour can have this hub use its link more often, for each of a heartbeat's two steps.
const MIN_PAUSE: Duration = Duration::from_millis(500);

/// How long a heartbeat waits for this node's kubelet to get its own renewal through.
const GIVE_WAY: Duration = Duration::from_secs(3);

fn lease(node: &str) -> Resource {
    let (api, plural) = ("/apis/coordination.k8s.io/v1".into(), "leases".into());
    Resource { api, plural, ..Resource::default() }.object(heartbeat::NAMESPACE, node)
}

impl Cache {
    /// Takes a request about the node's Lease as a sign that kubelet is alive. True if it is one.
    pub fn note_kubelet(&self, call: &Call) -> bool {
        let is_about_lease = |asked: &Resource| {
            asked.plural == "leases" && *asked == lease(&self.settings.node_name)
        };
        let is_kubelet = matches!(call.caller, Caller::Node(_)) && call.client.0 == "kubelet";
        let is_sign = is_kubelet && call.resource().is_some_and(is_about_lease);
        if is_sign {
            *lock(&self.pool.kubelet) = Some(Instant::now());
        }
        is_sign
    }

    /// Notes the answer to such a request.
    pub fn note_renewal(&self, call: &Call, status: StatusCode) {
        let is_renewed = call.verb == Verb::Write && status.is_success();
        self.pool.kubelet_retries.send_replace(!is_renewed);
    }

    fn is_recent(&self, then: Instant) -> bool {
        self.pool.settings.get().is_some_and(|settings| then.elapsed() < settings.kubelet_grace)
    }

    pub(super) fn kubelet_is_silent(&self) -> bool {
        match *lock(&self.pool.kubelet) {
            Some(heard) => !self.is_recent(heard),
            // A kubelet that goes straight to the API server is never heard.
            None => !self.is_recent(self.started) && self.has_served_kubelet(),
        }
    }

    fn has_served_kubelet(&self) -> bool {
        let pods = ViewKey { representation: Representation::PROTOBUF, ..self.node_pods() };
        self.catalog.holds(&pods.name())
    }
}

pub(super) async fn run(cache: &Arc<Cache>, settings: &PoolSettings) {
    let during_outages = |()| async {
        loop {
            cache.link.unreachable().await;
            tokio::select! {
                () = cache.link.up() => {}
                () = beat(cache, settings) => {}
            }
        }
    };
    cache.pool.for_each(|roster: &Roster| roster.is_ours.then_some(()), during_outages).await;
}

/// Each heartbeat goes to the next neighbour, so that none can swallow them all.
async fn beat(cache: &Cache, settings: &PoolSettings) {
    let (mut pause, mut turn) = (FIRST_PAUSE, fastrand::usize(..1 << 16));
    // What was last logged of each neighbour.
    let mut logged = BTreeMap::new();
    loop {
        let is_alive = lock(&cache.pool.kubelet).is_some_and(|heard| cache.is_recent(heard));
        let online = contact::online(&cache.pool.contacts.borrow(), Instant::now());
        let Some(voucher) = online.get(turn % online.len().max(1)).filter(|_| is_alive) else {
            if !std::mem::take(&mut logged).is_empty() {
                let why = if is_alive { "no neighbour is online" } else { "kubelet is silent" };
                warn!("nobody vouches for this node any longer: {why}");
            }
            pause = FIRST_PAUSE;
            sleep(MIN_PAUSE).await;
            continue;
        };
        turn += 1;
        let sent = Box::pin(send(cache, voucher)).await;
        if logged.insert(voucher.clone(), sent.clone()).as_ref() != Some(&sent) {
            match &sent {
                Ok(()) => info!(voucher, "a neighbour vouches for this node"),
                Err(fault) => warn!(voucher, "a neighbour does not vouch for this node: {fault}"),
            }
        }
        cache.metrics.pool.heartbeats_sent.inc_by(sent.is_ok().into());
        sleep(if sent.is_ok() { pause } else { pause.min(FIRST_PAUSE * 2) }).await;
        pause = pause.saturating_mul(2).min(settings.beat_every.max(FIRST_PAUSE));
    }
}

async fn send(cache: &Cache, voucher: &str) -> Result<(), Fault> {
    let mut neighbour = Neighbour::dial(cache, voucher).await?;
    let lease = neighbour.ask(Request::get(PATH), Vec::new()).await?;
    let mut beat = Beat { node: cache.settings.node_name.clone(), lease, ..Beat::default() };
    let unsigned = || Fault::Untrusted("the node's key cannot sign".into());
    let passport = cache.link.passport().ok_or_else(unsigned)?;
    let (scheme, signature) = passport.sign(&beat.message(voucher)).ok_or_else(unsigned)?;
    (beat.scheme, beat.signature) = (scheme, BASE64_STANDARD.encode(signature));
    beat.certificates = passport.key.cert.iter().map(|der| BASE64_STANDARD.encode(der)).collect();
    neighbour.ask(Request::post(PATH), serde_json::to_vec(&beat).unwrap_or_default()).await
}

fn grant(cache: &Cache, node: &str, step: usize) -> Result<(), Status> {
    if !cache.link.is_up() {
        return Err(answer::unavailable("this hub is cut off too"));
    }
    let mut is_due = false;
    cache.pool.contacts.send_if_modified(|all| {
        let last = &mut all.entry(node.into()).or_default().favours[step];
        is_due = last.is_none_or(|last| last.elapsed() >= MIN_PAUSE);
        *last = if is_due { Some(Instant::now()) } else { *last };
        false
    });
    is_due.then_some(()).ok_or_else(|| Status::new(429, "TooManyRequests", "too many heartbeats"))
}

/// What `node` is to sign.
pub(super) async fn read_lease(cache: &Cache, node: &str) -> Result<LeaseState, Status> {
    grant(cache, node, 0)?;
    let (path, accept) = (lease(node).path(), Representation::METADATA.header(false));
    let answer = upstream::get(&cache.link, &Proof::Node, &path, &accept, Pace::Prompt).await;
    let answer = answer.map_err(answer::unavailable)?;
    let (encoding, object) = (answer.encoding, answer.object().await.map_err(answer::unavailable)?);
    let lease = Message::of_object(encoding, &object.into());
    Ok(LeaseState {
        uid: lease.text(UID).into(),
        version: lease.text(VERSION).into(),
        challenge: lease.entry(ANNOTATIONS, heartbeat::CHALLENGE).unwrap_or_default().into(),
    })
}

/// Puts a heartbeat on this node's own Lease. It is for the manager to judge.
pub(super) async fn relay(cache: &Cache, node: &str, beat: Beat) -> Result<(), Status> {
    if beat.node != node {
        return Err(Status::new(403, "Forbidden", "a node sends only its own heartbeat"));
    }
    let text = serde_json::to_string(&beat).unwrap_or_default();
    if text.len() > heartbeat::MAX_BEAT_BYTES {
        let why = format!("a heartbeat has at most {} bytes", heartbeat::MAX_BEAT_BYTES);
        return Err(Status::new(413, "RequestEntityTooLarge", why));
    }
    grant(cache, node, 1)?;
    // kubelet needs a round trip in which nobody else writes the Lease, or this node would be evicted.
    let mut retries = cache.pool.kubelet_retries.subscribe();
    let renewed = async { retries.wait_for(|retries| !retries).await.map(drop) };
    if timeout(GIVE_WAY, renewed).await.is_err() && !cache.kubelet_is_silent() {
        return Err(answer::unavailable("this node's own Lease is not being renewed"));
    }
    // A node's name may be longer than an annotation's.
    let sum = digest(&SHA256, node.as_bytes());
    let name = sum.as_ref()[..12]
        .iter()
        .fold(heartbeat::BEAT_PREFIX.to_owned(), |name, byte| format!("{name}{byte:02x}"));
    let patch =
        json!({"metadata": {"labels": {heartbeat::WATCHED: "true"}, "annotations": {name: text}}});
    let own = lease(&cache.settings.node_name).path();
    upstream::patch(&cache.link, &own, &patch).await.map_err(answer::unavailable)?;
    cache.metrics.pool.heartbeats_relayed.inc();
    Ok(())
}
