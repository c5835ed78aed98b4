//! Keeps the pods of autonomous nodes from being evicted, and ready while their node is cut off.
//!
//! `stance` reads a node, `tolerations` and `readiness` judge a pod, and `binder` acts on them.

mod binder;
pub mod pod;
pub mod readiness;
pub mod stance;
#[cfg(test)]
mod tests;
mod tolerations;

use bothy_flags::{Error, Kind::Int, flag};
use futures::future::LocalBoxFuture;
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use tracing::info;

use super::{Controller, Entry};
use crate::{
    cache::{Node, while_complete},
    context::Context,
    flags::Given,
    webhooks,
};
use binder::Binder;

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "podbinding",
    aliases: &["pod-binding-controller"],
    flags: &[
        flag("concurrent-podbinding-workers", Int, "COUNT", "5", "How many nodes' pods are bound or released at a time."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(PodBinding {
        workers: given.number("concurrent-podbinding-workers", 1..=100)?,
        keeps_ready: webhooks::keeps_endpoints_ready(given)?,
        writes: Family::default(),
    }))
}

#[derive(Debug)]
struct PodBinding {
    workers: u16,
    keeps_ready: bool,
    writes: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Controller for PodBinding {
    fn register(&self, registry: &mut Registry) {
        for part in ["tolerations", "readiness"] {
            self.writes.get_or_create(&[("part", part)]).inc_by(0);
        }
        registry.register("bothy_podbinding_writes", "Changes to pods", self.writes.clone());
        info!(
            "podbinding relies on kube-controller-manager's node lifecycle controller: keep it on"
        );
    }

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let nodes = context.cache::<Node>();
            while_complete(&[&nodes], async || Binder::new(self, &context, &nodes).run().await)
                .await;
        })
    }
}
