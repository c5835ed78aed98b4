//! Trades reports with the neighbours: often while upstream may be behind, and else only to keep in touch.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use bothy_api::hub_leader::Addresses;
use bothy_daemon::Backoff;
use futures::future::join_all;
use http::Request;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::{
    Fault, Neighbour, PoolSettings,
    contact::{Contact, Contacts},
    report::Report,
    roster::Roster,
};
use crate::{
    cache::Cache,
    filter::{Elsewhere, Input},
};

pub(super) const PATH: &str = "/bothy.dev/v1/report";
/// The store's collection of the neighbours that were met.
const NAME: &str = "neighbours";
const ROUND: Duration = Duration::from_secs(2);
/// With the link up. It shows a closed port or a firewall before an outage does.
const GREETING: Duration = Duration::from_secs(600);
/// Reports that come together are filtered for together.
const GATHER: Duration = Duration::from_millis(100);

pub(super) async fn run(cache: &Arc<Cache>, settings: &PoolSettings) {
    let stored = cache.catalog.store.load(NAME).await;
    let met = stored.and_then(|stored| serde_json::from_slice(&stored.header).ok());
    let met: BTreeSet<String> = met.unwrap_or_default();
    let known = met.iter().map(|node| (node.clone(), Contact::met()));
    cache.pool.contacts.send_modify(|contacts| contacts.extend(known));
    let neighbours = |roster: &Roster| Some(roster.neighbours(&cache.settings.node_name));
    let converse = |all: Addresses| async move {
        join_all(all.keys().map(|node| keep_in_touch(cache, node))).await;
    };
    tokio::join!(cache.pool.for_each(neighbours, converse), conclude(cache, settings, met));
}

/// Takes a neighbour's report, and gives this hub's.
pub(super) fn answer(cache: &Cache, node: &str, report: Report) -> Report {
    let (has, knows) = update(cache, node, |contact| {
        contact.hear(report, Instant::now());
        (contact.has(), contact.knows)
    });
    cache.report(has, knows)
}

fn update<T: Default>(cache: &Cache, node: &str, change: impl FnOnce(&mut Contact) -> T) -> T {
    let mut result = T::default();
    cache.pool.contacts.send_modify(|all| result = change(all.entry(node.into()).or_default()));
    result
}

/// Whether upstream may be behind on this node, or this node on upstream.
fn is_apart(cache: &Cache) -> bool {
    !cache.link.is_up() || !cache.filters.inputs.borrow().pods.is_empty()
}

async fn keep_in_touch(cache: &Cache, node: &str) {
    let (mut connection, mut backoff) = (None, Backoff::new(ROUND, GREETING));
    let (mut inputs, mut contacts) =
        (cache.filters.inputs.subscribe(), cache.pool.contacts.subscribe());
    loop {
        let was_apart = is_apart(cache);
        let (answered, now) = (greet(cache, node, &mut connection).await.is_ok(), Instant::now());
        if !was_apart {
            connection = None;
        }
        sleep(if was_apart { ROUND } else { GATHER }).await;
        if answered {
            backoff.reset();
        }
        if was_apart {
            continue;
        }
        let is_back = |all: &Contacts| all.get(node).is_some_and(|it| it.heard > Some(now));
        let is_in_doubt = |all: &Contacts| all.get(node).is_some_and(|it| it.fault.is_some());
        tokio::select! {
                    () = sleep(if answered { GREETING } else { backoff.next_delay() }) => {}
                    () = cache.link.unreachable() => {}
                    _ = async { inputs.wait_for(|inputs| !inputs.pods.is_empty()).await.map(drop) } => {}
                    // The pause keeps two hubs that only one way can reach from prompting each other.
                    () = async {
                        let is_news = |all: &Contacts| if answered { is_in_doubt(all) } else { is_back(all) };
        let _ = contacts.wait_for(is_news).await.map(drop);
                        sleep(ROUND).await;
                    } => {}
                }
    }
}

/// Notes that a neighbour was found out of reach, which the next greeting could be slow to show.
pub(super) fn doubt(cache: &Cache, node: &str, fault: &Fault) {
    if matches!(fault, Fault::Unreachable(_)) {
        update(cache, node, |contact| {
            contact.fail(fault.clone(), Instant::now(), cache.link.is_up())
        });
    }
}

/// Trades reports once, and notes what came of it.
pub(super) async fn greet(
    cache: &Cache,
    node: &str,
    open: &mut Option<Neighbour>,
) -> Result<(), Fault> {
    let outcome = Box::pin(trade(cache, node, open)).await;
    let (result, now) = (outcome.as_ref().map(drop).map_err(Fault::clone), Instant::now());
    update(cache, node, |contact| match outcome {
        Ok(report) => {
            if contact.fault.take().is_some() {
                info!(node, "a neighbour answers");
            }
            contact.met = true;
            contact.hear(report, now);
        }
        Err(fault) => {
            if contact.fault.is_none() {
                warn!(node, "a neighbour does not answer: {fault}");
            }
            contact.fail(fault, now, cache.link.is_up());
        }
    });
    result
}

async fn trade(cache: &Cache, node: &str, open: &mut Option<Neighbour>) -> Result<Report, Fault> {
    let (has, knows) =
        cache.pool.contacts.borrow().get(node).map_or((0, 0), |it| (it.has(), it.knows));
    let mut neighbour = match open.take().filter(Neighbour::is_open) {
        Some(neighbour) => neighbour,
        None => Neighbour::dial(cache, node).await?,
    };
    let own = serde_json::to_vec(&cache.report(has, knows)).unwrap_or_default();
    let report = neighbour.ask(Request::post(PATH), own).await?;
    *open = Some(neighbour);
    Ok(report)
}

/// Keeps the filters' inputs, the metrics and the store in step with the contacts.
async fn conclude(cache: &Cache, settings: &PoolSettings, mut stored: BTreeSet<String>) {
    let (pool, metrics, store) = (&cache.pool, &cache.metrics.pool, &cache.catalog.store);
    let (mut contacts, mut rosters) = (pool.contacts.subscribe(), pool.roster.subscribe());
    let mut link = cache.link.state();
    loop {
        let (now, roster, is_cut_off) = (Instant::now(), pool.roster(), cache.is_cut_off());
        let mut verdicts = Vec::new();
        pool.contacts.send_if_modified(|all| {
            // Without a roster, as at the start, those who were met are remembered.
            all.retain(|node, _| roster.as_ref().is_none_or(|it| it.members.contains_key(node)));
            let others = all
                .iter_mut()
                .filter(|(node, _)| roster.is_some() && **node != cache.settings.node_name);
            verdicts.extend(others.filter_map(|(node, contact)| {
                Some((node.clone(), contact.verdict(now, is_cut_off, settings.kubelet_grace)?))
            }));
            false
        });
        let all = contacts.borrow_and_update().clone();
        let met = BTreeSet::from_iter(all.iter().filter(|it| it.1.met).map(|it| it.0.clone()));
        if met != stored || !met.is_empty() && cache.catalog.keeps && !store.holds(NAME) {
            store.replace(NAME, serde_json::to_vec(&met).unwrap_or_default().into(), Vec::new());
            stored = met;
        }
        let all =
            all.iter().filter(|(node, _)| roster.is_some() && **node != cache.settings.node_name);
        metrics.answering.set(all.clone().filter(|it| it.1.answers()).count() as i64);
        metrics.unanswered.set(all.clone().filter(|it| it.1.fails()).count() as i64);
        metrics.dead.set(verdicts.iter().filter(|it| it.1 == Elsewhere::Dead).count() as i64);
        cache.filters.update(Input::Pods, |inputs| {
            for (node, _) in verdicts.iter().filter(|it| it.1 == Elsewhere::Dead) {
                if inputs.elsewhere.get(node) != Some(&Elsewhere::Dead) {
                    warn!(node, "a neighbour is taken for dead, and its endpoints are dropped");
                }
            }
            inputs.elsewhere = verdicts.into_iter().collect();
        });
        let ages = all.into_iter().any(|(_, contact)| is_cut_off || contact.has() != 0);
        let news = async {
            tokio::select! {
                _ = contacts.changed() => {}
                _ = rosters.changed() => {}
                _ = link.changed() => {}
            }
        };
        match ages {
            true => drop(timeout(ROUND, news).await),
            false => news.await,
        }
        sleep(GATHER).await;
    }
}
