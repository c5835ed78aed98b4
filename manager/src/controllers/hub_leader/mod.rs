//! Chooses the hubs that lead, and tells each pool of its members. See `docs/pools.md`.
//!
//! `terms` reads a pool's spec. `election` decides who leads, and `elector` puts that in the status.
//! From there `publisher` keeps the `objects` that hubs read, and `access` checks that they can.

mod access;
mod election;
mod elector;
mod objects;
mod publisher;
mod terms;
#[cfg(test)]
mod tests;

use anyhow::{Context as _, Result};
use bothy_flags::{
    Error,
    Kind::{Int, Text},
    common::namespace,
    flag,
};
use bothy_rest::{Detail, Verb};
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{Controller, Entry};
use crate::{
    cache::{Cache, Node, Pool, while_complete},
    context::Context,
    flags::Given,
    queue::Queue,
    reconcile::{Next, unless_stale},
};
pub use terms::Terms;

#[rustfmt::skip]
pub const ELECTION: Entry = Entry {
    name: "hubleader",
    aliases: &["hubleader-controller"],
    flags: &[flag("concurrent-hubleader-workers", Int, "COUNT", "3", "How many pools' leaders are chosen at a time.")],
    configure: configure_election,
};

#[rustfmt::skip]
pub const CONFIG: Entry = Entry {
    name: "hubleaderconfig",
    aliases: &["hubleaderconfig-controller"],
    flags: &[
        flag("concurrent-hubleaderconfig-workers", Int, "COUNT", "3", "How many pools' ConfigMaps are written at a time."),
        flag("hub-namespace", Text, "NAME", "kube-system", "Where those are kept: the hubs' --namespace."),
    ],
    configure: configure_config,
};

fn configure_election(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Election { workers: given.number("concurrent-hubleader-workers", 1..=100)? }))
}

fn configure_config(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Config {
        workers: given.number("concurrent-hubleaderconfig-workers", 1..=100)?,
        namespace: given.get("hub-namespace", namespace)?,
    }))
}

#[derive(Debug)]
struct Election {
    workers: u16,
}

#[derive(Debug)]
struct Config {
    workers: u16,
    namespace: String,
}

impl Controller for Election {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let fleet = Fleet::new(context);
            let act = async || elector::act(&fleet, self.workers).await;
            while_complete(&[&fleet.nodes, &fleet.pools], act).await;
        })
    }
}

impl Controller for Config {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let fleet = Fleet::new(context);
            let act = async || {
                tokio::join!(publisher::act(&fleet, self), access::act(&fleet));
            };
            while_complete(&[&fleet.nodes, &fleet.pools.or_removed()], act).await;
        })
    }
}

/// The pools and their members.
struct Fleet {
    context: Context,
    nodes: Cache<Node>,
    pools: Cache<Pool>,
}

impl Fleet {
    fn new(context: Context) -> Self {
        Self { nodes: context.cache(), pools: context.cache(), context }
    }

    /// Queues the pools that a node enters or leaves, and that in which its `aspect` changes.
    async fn follow_members<T: PartialEq>(&self, queue: &Queue, aspect: impl Fn(&Node) -> T) {
        let changed = |old: Option<&Node>, new: Option<&Node>| {
            let pools = [old, new].map(|node| node?.pool());
            if pools[0] != pools[1] || old.map(&aspect) != new.map(&aspect) {
                pools.into_iter().flatten().for_each(|pool| queue.push(pool));
            }
        };
        self.nodes.follow(changed).await;
    }

    /// Writes fields of the status, unless the pool has changed: incumbents and others' conditions
    /// are read from there.
    async fn write_status(&self, pool: &Pool, status: Value) -> Result<Next> {
        let path = format!("{}/status", self.pools.served().path(&pool.name));
        let patch = json!({"metadata": {"resourceVersion": pool.version}, "status": status});
        let written =
            self.context.api.write::<IgnoredAny>(Verb::Merge, &path, &patch, Detail::Metadata);
        unless_stale(written.await).context("cannot write its status")
    }
}
