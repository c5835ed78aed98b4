//! Gives a LoadBalancer Service a PoolService in each pool that it selects, and what those report.
//!
//! `plan` and `aggregate` decide, and `writer` carries it out.

mod aggregate;
mod plan;
pub mod selector;
mod share;
mod writer;

use std::time::Duration;

use bothy_api::pool_service::SELECTOR;
use bothy_flags::{Error, Kind::Int, flag};
use bothy_rest as rest;
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;
use tokio::sync::Notify;

use super::{Controller, Entry};
use crate::{
    cache::{Cache, Cached, Pool, while_complete},
    context::Context,
    flags::Given,
    queue::Queue,
    reconcile::{self, Next},
    services::{Pace, Reporter, Service},
};
use share::Share;
use writer::Writer;

const PACE: Pace = Pace { delay: Duration::from_secs(3), interval: Duration::from_mins(25) };

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "loadbalancerset",
    aliases: &["load-balancer-set-controller"],
    flags: &[
        flag("concurrent-load-balancer-set-workers", Int, "COUNT", "3", "How many Services get their PoolServices at a time."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Sets { workers: given.number("concurrent-load-balancer-set-workers", 1..=100)? }))
}

#[derive(Debug)]
struct Sets {
    workers: u16,
}

impl Controller for Sets {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let (services, pools, shares) = (context.cache(), context.cache(), context.cache());
            let writer = Writer { context: &context, pools: &pools, shares: &shares };
            let act = async || self.follow(&writer, &services).await;
            while_complete(&[&services, &pools.or_removed(), &shares], act).await;
        })
    }
}

impl Sets {
    async fn follow(&self, writer: &Writer<'_>, services: &Cache<Service>) {
        let (queue, pools_changed) = (Queue::default(), Notify::new());
        let reporter = Reporter::new(writer.context, &queue, PACE);
        let on_service = |old: Option<&Service>, new: Option<&Service>| {
            new.or(old).into_iter().for_each(|service| queue.push(&service.metadata.key()));
        };
        let on_share = |old: Option<&Share>, new: Option<&Share>| {
            for share in old.into_iter().chain(new) {
                // Any Service whose name begins this one's may be waiting for it to go.
                let key = share.metadata.key();
                let rivals = key.match_indices('-').map(|(end, _)| &key[..end]);
                let rivals = rivals.filter(|key| services.get(key).is_some());
                rivals.chain(share.group()).for_each(|key| queue.push(key));
            }
        };
        let on_pool = |old: Option<&Pool>, new: Option<&Pool>| {
            let [old, new] = [old, new].map(|p| p.map(|p| (&p.uid, &p.labels, p.is_spent())));
            if old != new {
                pools_changed.notify_one();
            }
        };
        let select_again = async {
            loop {
                pools_changed.notified().await;
                let sets = services.all().into_iter().filter(|s| s.annotation(SELECTOR).is_some());
                sets.for_each(|service| queue.push(&service.metadata.key()));
            }
        };
        let reconcile = async |key: &str| {
            let Some(service) = services.get(key) else {
                reporter.forget(key);
                return Ok(writer.sweep(key).await?);
            };
            let mut faults = Vec::new();
            let outcome = writer.reconcile(service.clone(), &mut faults).await;
            if let Err(rest::Error { code: 404 | 409, .. }) = outcome {
                // It was judged by an old version, and not to the end.
                return Ok(Next::LookAgain);
            }
            reporter.report(&service, faults);
            Ok(outcome?)
        };
        tokio::join!(
            services.follow(on_service),
            writer.shares.follow(on_share),
            writer.pools.follow(on_pool),
            select_again,
            reconcile::work(writer.context, &queue, self.workers, reconcile),
        );
    }
}
