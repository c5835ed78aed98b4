//! Brings YurtStaticSets' templates to their nodes. `docs/upgrades.md` describes the behaviour.
//!
//! `member`, `plan`, `status`, `records` and `likeness` decide. `release` finds a template's hash,
//! `survey` gathers the members, and `writer` writes. `keeper` puts them in order.

mod keeper;
mod likeness;
mod member;
mod memory;
mod objects;
mod plan;
mod records;
mod release;
mod status;
mod survey;
#[cfg(test)]
mod tests;
mod writer;

use std::{collections::HashMap, sync::Mutex, time::Duration};

use bothy_api::static_set::orders;
use bothy_daemon::lock;
use bothy_flags::{Error, Kind, common::duration, flag};
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;
use tokio::time::Instant;

use super::{Controller, Entry};
use crate::{
    cache::{Cached, Node, Pod, while_complete},
    context::Context,
    flags::Given,
    queue::Queue,
    reconcile,
};
use keeper::Keeper;
use memory::Memory;

/// Each look at a set reads all its members, so their changes are gathered for this long.
const GATHER: Duration = Duration::from_millis(200);

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "yurtstaticset",
    aliases: &["yurt-static-set-controller"],
    flags: &[
        flag("concurrent-yurtstaticset-workers", Kind::Int, "COUNT", "3", "How many YurtStaticSets are looked at at a time."),
        flag("static-set-settle-time", Kind::Duration, "DURATION", "3m", "How long a node has to answer an order, and is on probation after an upgrade."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Settings {
        workers: given.number("concurrent-yurtstaticset-workers", 1..=100)?,
        settle_time: duration(given, "static-set-settle-time", Duration::from_secs(1))?,
    }))
}

#[derive(Debug)]
struct Settings {
    workers: u16,
    settle_time: Duration,
}

impl Controller for Settings {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let keeper = Keeper::new(context, self.settle_time);
            let Keeper { nodes, pods, configs, revisions, .. } = &keeper;
            // Not the sets: orders must also be taken back when the CRD goes.
            let act = async || act(&keeper, self.workers).await;
            while_complete(&[nodes, pods, configs, revisions], act).await;
        })
    }
}

async fn act(keeper: &Keeper, workers: u16) {
    let Keeper { context, sets, nodes, pods, configs, revisions, .. } = keeper;
    let queue = Queue::default();
    let on_node = |old: Option<&Node>, new: Option<&Node>| {
        if old.map(survey::concerns) == new.map(survey::concerns) {
            return;
        }
        for node in old.into_iter().chain(new) {
            let ordered = orders(node.annotations.iter().map(|(key, value)| (&**key, &**value)));
            for order in ordered {
                queue.push_after(&format!("{}/{}", order.namespace, order.name), GATHER);
            }
        }
        // A member that is new, or no longer left alone, has no order yet.
        if old.map(survey::leaves) != new.map(survey::leaves) {
            sets.all().iter().for_each(|set| queue.push_after(&set.key(), GATHER));
        }
    };
    let on_pod = |old: Option<&Pod>, new: Option<&Pod>| {
        let keys = groups(old, new).filter(|key| sets.get(key).is_some());
        keys.for_each(|key| queue.push_after(key, GATHER));
    };
    let memories = Mutex::<HashMap<String, Memory>>::default();
    let reconcile = async |key: &str| {
        let mut memory = lock(&memories).remove(key).unwrap_or_default();
        let outcome = keeper.keep(key, &mut memory).await;
        if sets.get(key).is_some() {
            if let Some(at) = memory.next_look.take() {
                queue.push_after(key, at.saturating_duration_since(Instant::now()));
            }
            lock(&memories).insert(key.into(), memory);
        }
        outcome
    };
    tokio::join!(
        sets.follow(|old, new| new.or(old).into_iter().for_each(|set| queue.push(&set.key()))),
        nodes.follow(on_node),
        pods.follow(on_pod),
        configs.follow(|old, new| groups(old, new).for_each(|key| queue.push_after(key, GATHER))),
        revisions.follow(|old, new| groups(old, new).for_each(|key| queue.push_after(key, GATHER))),
        reconcile::work(context, &queue, workers, reconcile),
    );
}

fn groups<'a, T: Cached>(old: Option<&'a T>, new: Option<&'a T>) -> impl Iterator<Item = &'a str> {
    old.into_iter().chain(new).filter_map(T::group)
}
