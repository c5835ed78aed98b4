//! Keeps pools and their members in step. `docs/pools.md` describes the behaviour.
//!
//! `membership`, `review`, `attributes` and `status` decide, `keeper` writes pools, and `outfitter`
//! nodes. They have a queue each, so that no status waits behind a large pool's nodes.

mod attributes;
mod guard;
mod keeper;
mod membership;
mod outfitter;
mod review;
mod status;
#[cfg(test)]
mod tests;

use bothy_flags::{
    Error,
    Kind::{Bool, Int},
    flag, values,
};
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::{
    cache::{Node, Pool, while_complete},
    context::Context,
    flags::Given,
    queue::Queue,
    reconcile,
};
use guard::Guard;
use keeper::{DEFAULT_POOLS, Keeper};
use outfitter::Outfitter;
pub use status::now;

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "nodepool",
    aliases: &["nodepool-controller"],
    flags: &[
        flag("concurrent-nodepool-workers", Int, "COUNT", "3", "How many pools, and how many of their nodes, are written at a time."),
        flag("create-default-pool", Bool, "", "false", "Keep the pools default-nodepool (Cloud) and default-edge-nodepool."),
        flag("enable-sync-nodepool-configurations", Bool, "", "true", "Put pools' labels, annotations and taints on their nodes."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Settings {
        workers: given.number("concurrent-nodepool-workers", 1..=100)?,
        default_pools: given.get("create-default-pool", values::boolean)?,
        sync: given.get("enable-sync-nodepool-configurations", values::boolean)?,
    }))
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    workers: u16,
    default_pools: bool,
    sync: bool,
}

impl Controller for Settings {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let (nodes, pools) = (context.cache(), context.cache());
            let guard = Guard { policy: context.cache(), binding: context.cache() };
            let keeper = Keeper { settings: *self, context, nodes, pools, guard };
            let pools = keeper.pools.or_removed();
            while_complete(&[&keeper.nodes, &pools], async || act(&keeper).await).await;
        })
    }
}

async fn act(keeper: &Keeper) {
    let Keeper { settings, context, nodes, pools, guard } = keeper;
    tokio::join!(guard.policy.settled(), guard.binding.settled());
    let (pool_queue, node_queue) = (Queue::default(), Queue::default());
    if settings.default_pools {
        DEFAULT_POOLS.iter().for_each(|(name, _)| pool_queue.push(name));
    }
    let on_node = |old: Option<&Node>, new: Option<&Node>| {
        let moved = old.and_then(Node::pool) != new.and_then(Node::pool);
        for pool in [old, new].into_iter().flatten().filter_map(Node::pool) {
            if moved {
                pool_queue.push_first(pool);
            } else if old.map(Node::is_ready) != new.map(Node::is_ready) {
                pool_queue.push(pool);
            }
        }
        match new {
            Some(node) if moved || membership::patch(node).is_some() => {
                node_queue.push_first(&node.name);
            }
            Some(node) => node_queue.push(&node.name),
            None => {}
        }
    };
    let on_pool = |old: Option<&Pool>, new: Option<&Pool>| {
        let Some(Pool { name, .. }) = new.or(old) else { return };
        pool_queue.push(name);
        let [old, new] = [old, new].map(|pool| pool.map(|pool| (&pool.spec, &pool.annotations)));
        if old != new {
            nodes.group(name).iter().for_each(|node| node_queue.push(&node.name));
        }
    };
    let on_guard = || pools.all().iter().for_each(|pool| pool_queue.push(&pool.name));
    let outfitter = Outfitter::new(keeper, &node_queue);
    let (workers, for_nodes) = (settings.workers, context.named("nodepool-nodes"));
    tokio::join!(
        nodes.follow(on_node),
        pools.follow(on_pool),
        guard.policy.follow(|_, _| on_guard()),
        guard.binding.follow(|_, _| on_guard()),
        reconcile::work(context, &pool_queue, workers, async |name| keeper.pool(name).await),
        reconcile::work(&for_nodes, &node_queue, workers, async |name| outfitter.node(name).await),
    );
}
