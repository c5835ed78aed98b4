//! Keeps a workload in each pool, for YurtAppSets and YurtAppDaemons. `docs/app-sets.md` describes
//! the behaviour.
//!
//! `recipe` reads a spec, and `render`, `tweaks` and `strategic` make each pool's goal of it. `seal`
//! tells whether a workload is at its goal. `plan`, `draft`, `history` and `status` decide, `witness`
//! reads past the caches, `round` and `writer` write, and `keeper` puts them in order.

mod defaults;
mod draft;
mod history;
mod json;
mod keeper;
mod objects;
mod plan;
mod recipe;
mod render;
mod round;
mod seal;
mod status;
mod strategic;
#[cfg(test)]
mod tests;
mod tweaks;
mod witness;
mod writer;

use std::{collections::HashMap, sync::Mutex, time::Duration};

use bothy_daemon::lock;
use bothy_flags::{Error, Kind, flag};
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;
use tokio::{sync::Notify, time::sleep};
use tracing::warn;

use super::{Controller, Entry};
use crate::{
    cache::{Cache, Pool, is_installed, while_complete},
    context::Context,
    flags::Given,
    queue::Queue,
    reconcile::{self, Next},
};
use keeper::{Keeper, Memory};
use objects::{Stored, Workload};

/// Each look at a set renders all its pools, so their changes are gathered for this long.
const GATHER: Duration = Duration::from_millis(100);
const RIGHTS_RETRY: Duration = Duration::from_secs(10);

#[rustfmt::skip]
pub const SET: Entry = Entry {
    name: "yurtappset",
    aliases: &["yurt-app-set-controller"],
    flags: &[
        flag("concurrent-yurtappset-workers", Kind::Int, "COUNT", "3", "How many YurtAppSets, and how many YurtAppDaemons, are worked on at a time."),
    ],
    configure: configure::<false>,
};
pub const DAEMON: Entry =
    Entry { name: "yurtappdaemon", aliases: &[], flags: &[], configure: configure::<true> };

fn configure<const IS_DAEMON: bool>(given: &Given) -> Result<Box<dyn Controller>, Error> {
    let workers = given.number("concurrent-yurtappset-workers", 1..=100)?;
    Ok(Box::new(Settings::<IS_DAEMON> { workers }))
}

#[derive(Debug)]
struct Settings<const IS_DAEMON: bool> {
    workers: u16,
}

impl<const IS_DAEMON: bool> Controller for Settings<IS_DAEMON> {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            await_rights(&context, Stored::<IS_DAEMON>::CRD).await;
            let sets = context.cache::<Stored<IS_DAEMON>>();
            // No workload is watched until there is a set.
            let first = Notify::new();
            tokio::select! {
                () = sets.follow(|_, _| first.notify_one()) => {}
                () = first.notified() => {}
            }
            let keeper = Keeper::new(context);
            let act = async || act(&keeper, &sets, self.workers).await;
            while_complete(&[&sets, &keeper.deployments, &keeper.stateful_sets], act).await;
        })
    }
}

/// A refused watch would make the manager unready, which an upgrade without new rights must not.
async fn await_rights(context: &Context, crd: &str) {
    let mut is_told = false;
    while let Err(error) = is_installed(&context.api, crd).await {
        if error.code == 403 && !std::mem::replace(&mut is_told, true) {
            warn!(controller = context.name, "it starts once deploy/rbac/manager.yaml is applied");
        }
        sleep(if error.code == 403 { RIGHTS_RETRY } else { Duration::from_secs(1) }).await;
    }
}

async fn act<const IS_DAEMON: bool>(
    keeper: &Keeper,
    sets: &Cache<Stored<IS_DAEMON>>,
    workers: u16,
) {
    let queue = Queue::default();
    let look_at_all = || sets.all().iter().for_each(|set| queue.push_after(&set.0.key(), GATHER));
    let on_pool = |old: Option<&Pool>, new: Option<&Pool>| {
        let concerns = |pool: &Pool| (pool.labels.clone(), pool.spec.taints.clone());
        if old.map(concerns) != new.map(concerns) {
            look_at_all();
        }
    };
    let on_workload = |workload: &Workload| {
        let sets = sets.group(&workload.metadata.namespace);
        let owner = workload.metadata.controller();
        // By name, for what an earlier set has left. Any set may want an orphan.
        let concerned =
            sets.iter().filter(|set| owner.is_none_or(|it| it.name == set.0.metadata.name));
        concerned.for_each(|set| queue.push_after(&set.0.key(), GATHER));
    };
    let memories = Mutex::<HashMap<String, Memory>>::default();
    let reconcile = async |key: &str| {
        let mut memory = lock(&memories).remove(key).unwrap_or_default();
        let Some(set) = sets.get(key) else { return Ok(Next::Rest) };
        let is_superseded = || sets.get(key).is_none_or(|now| !now.0.has_spec_of(&set.0));
        let outcome = keeper.keep(&set.0, &sets.served(), &mut memory, &is_superseded).await;
        sets.reaches(&std::mem::take(&mut memory.status_version)).await;
        lock(&memories).insert(key.into(), memory);
        outcome
    };
    let pools = &keeper.pools;
    tokio::join!(
        sets.follow(|old, new| new.or(old).into_iter().for_each(|set| queue.push(&set.0.key()))),
        pools.follow(on_pool),
        async { while_complete(&[pools], async || look_at_all()).await },
        keeper
            .deployments
            .follow(|old, new| old.into_iter().chain(new).for_each(|it| on_workload(&it.0))),
        keeper
            .stateful_sets
            .follow(|old, new| old.into_iter().chain(new).for_each(|it| on_workload(&it.0))),
        reconcile::work(&keeper.context, &queue, workers, reconcile),
    );
}
