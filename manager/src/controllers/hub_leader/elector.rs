//! Keeps each pool's leaders in its status.

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value, json};
use tracing::info;

use super::{
    Fleet, Terms,
    election::{Outcome, elect, pause},
};
use crate::{
    cache::{Node, Pool},
    controllers::node_pool::now,
    queue::Queue,
    reconcile::{self, Next},
};

const CONDITION: &str = "LeaderReady";
const TOO_FEW: &str = "TooFewLeaders";

pub async fn act(fleet: &Fleet, workers: u16) {
    let queue = Queue::default();
    let standing = |node: &Node| (node.is_online(), node.address, node.labels.clone());
    tokio::join!(
        fleet.follow_members(&queue, standing),
        fleet.pools.follow(|_, new| new.iter().for_each(|pool| queue.push(&pool.name))),
        reconcile::work(&fleet.context, &queue, workers, async |name| hold(fleet, &queue, name)
            .await),
    );
}

async fn hold(fleet: &Fleet, queue: &Queue, name: &str) -> Result<Next> {
    let Some(pool) = fleet.pools.get(name) else { return Ok(Next::Rest) };
    let (terms, members) = (Terms::of(&pool.spec), fleet.nodes.group(name));
    let outcome = elect(&terms, &members, &pool.status.leader_endpoints);
    let pause = pause(&members, &pool.status.leader_endpoints, Timestamp::now());
    if let Some(pause) = pause.filter(|_| !outcome.is_offline) {
        queue.push_after(name, pause);
        return Ok(Next::Rest);
    }
    let verdict = verdict(&terms, &outcome);
    // A new pool has yet to get its nodes.
    if let Some((_, TOO_FEW, message)) = verdict.as_ref().filter(|_| !members.is_empty()) {
        fleet.context.events.warn_about(pool.subject(), TOO_FEW, message);
    }
    let now = now();
    let mut status = status(&pool, &outcome, &now);
    if fleet.pools.served().has_conditions
        && let Some(conditions) = pool.conditions_with(CONDITION, verdict, &now)
    {
        status.insert("conditions".into(), json!(conditions));
    }
    if status.is_empty() {
        return Ok(Next::Rest);
    }
    let is_news = status.contains_key("leaderEndpoints");
    let next = fleet.write_status(&pool, status.into()).await?;
    if is_news && matches!(next, Next::Rest) {
        let leaders = Vec::from_iter(outcome.leaders.iter().map(|leader| &leader.node_name));
        info!(pool = name, ?leaders, "a pool's leaders have changed");
    }
    Ok(next)
}

/// The fields of the status that tell of leaders, as far as they are wrong.
pub fn status(pool: &Pool, Outcome { leaders, .. }: &Outcome, now: &str) -> Map<String, Value> {
    let (old, mut status) = (&pool.status.leader_endpoints, Map::new());
    // yurt-manager's are in no order.
    if old.len() != leaders.len() || !leaders.iter().all(|leader| old.contains(leader)) {
        status.insert("leaderEndpoints".into(), json!(leaders));
        status.insert("leaderLastElectedTime".into(), json!(now));
    }
    if usize::try_from(pool.status.leader_num.unwrap_or(0)) != Ok(leaders.len()) {
        status.insert("leaderNum".into(), json!(leaders.len()));
    }
    status
}

/// None for a pool that is to have no leaders.
fn verdict(terms: &Terms, outcome: &Outcome) -> Option<(bool, &'static str, String)> {
    let (seats, taken) = (terms.seats, outcome.leaders.len());
    if seats == 0 {
        return None;
    }
    Some(if outcome.is_offline {
        (false, "PoolOffline", "No member is heard from, so any leaders stay".into())
    } else if taken < seats {
        let marks = terms.marks.map_or("", |_| " and the labels of leaderNodeLabelSelector");
        let needs = format!("is Ready and not cut off, and has an InternalIP{marks}");
        (
            false,
            TOO_FEW,
            format!("It has {taken} of {seats} leaders. A member can lead if it {needs}"),
        )
    } else {
        (true, "Elected", String::new())
    })
}
