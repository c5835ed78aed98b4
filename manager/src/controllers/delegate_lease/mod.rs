//! Renews the Leases of nodes for which a neighbour vouches, so that their pods and endpoints stay.
//!
//! `verdict` judges a heartbeat, `lease` and `marks` say what it makes of a Lease and a Node, and
//! `desk` acts on them. [`bothy_api::heartbeat`] has what the hubs keep to.

mod authorities;
mod desk;
mod lease;
mod marks;
#[cfg(test)]
mod tests;
mod verdict;
mod ward;

use bothy_flags::Error;
use futures::future::LocalBoxFuture;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};

use super::{Controller, Entry};
use crate::{
    cache::{Node, Pool, while_complete},
    context::Context,
    flags::Given,
};
use desk::Desk;
use lease::Lease;
use verdict::Refusal;

pub const ENTRY: Entry =
    Entry { name: "delegatelease", aliases: &["delegate-lease-controller"], flags: &[], configure };

/// Heartbeats, by what came of them.
type Results = Family<[(&'static str, &'static str); 1], Counter>;

fn configure(_: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(DelegateLease(Results::default())))
}

#[derive(Debug)]
struct DelegateLease(Results);

impl Controller for DelegateLease {
    fn register(&self, registry: &mut Registry) {
        for result in Refusal::ALL.map(Refusal::name).into_iter().chain(["accepted", "challenged"])
        {
            self.0.get_or_create(&[("result", result)]).inc_by(0);
        }
        let help = "Heartbeats that came by way of a neighbour";
        registry.register("bothy_delegated_heartbeats", help, self.0.clone());
    }

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let (nodes, pools) = (context.cache::<Node>(), context.cache::<Pool>());
            let leases = context.cache::<Lease>();
            let act = async || Desk::new(&context, &nodes, &pools, &leases, &self.0).run().await;
            while_complete(&[&nodes, &pools.or_removed(), &leases], act).await;
        })
    }
}
