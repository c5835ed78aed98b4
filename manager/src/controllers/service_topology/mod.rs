//! Rewrites EndpointSlices and Endpoints for YurtHub, which filters an object only as it passes.
//!
//! Every write crosses every link, and our hubs need none. So nothing is written, and no Endpoints
//! are watched, unless some node may run YurtHub.

mod digest;
mod refresher;

use std::time::{Duration, Instant};

use bothy_flags::{Error, Kind, common::duration, flag};
use futures::future::LocalBoxFuture;
use prometheus_client::{metrics::counter::Counter, registry::Registry};
use tokio::sync::watch;
use tracing::info;

use super::{Controller, Entry};
use crate::{
    context::Context,
    flags::Given,
    services::{Endpoints, Fleet, Slice},
};
use refresher::Refresher;

/// How long a node that has just joined is given to show that its hub is ours.
const PROBATION: Duration = Duration::from_secs(10);

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "servicetopology",
    aliases: &[
        "servicetopologyendpoints", "service-topology-endpoints-controller",
        "servicetopologyendpointslices", "service-topology-endpointslice-controller",
    ],
    flags: &[
        flag("concurrent-endpointslice-workers", Kind::Int, "COUNT", "3", "How many EndpointSlices are refreshed at a time."),
        flag("concurrent-endpoints-workers", Kind::Int, "COUNT", "3", "How many Endpoints are."),
        flag("service-topology-delay", Kind::Duration, "DURATION", "3s", "How long YurtHub is given to see a change before the refresh."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Topology {
        slice_workers: given.number("concurrent-endpointslice-workers", 1..=100)?,
        endpoints_workers: given.number("concurrent-endpoints-workers", 1..=100)?,
        delay: duration(given, "service-topology-delay", Duration::ZERO)?,
        refreshes: Counter::default(),
    }))
}

#[derive(Debug)]
struct Topology {
    slice_workers: u16,
    endpoints_workers: u16,
    delay: Duration,
    refreshes: Counter,
}

impl Controller for Topology {
    fn register(&self, registry: &mut Registry) {
        let help = "EndpointSlices and Endpoints rewritten for YurtHub";
        registry.register("bothy_topology_refreshes", help, self.refreshes.clone());
    }

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let (sender, fleet) = watch::channel(Fleet::default());
            tokio::join!(Fleet::survey(&context, sender), self.serve_yurthub(&context, &fleet));
        })
    }
}

impl Topology {
    async fn serve_yurthub(&self, context: &Context, fleet: &watch::Receiver<Fleet>) {
        let has_yurthub = async |wanted| {
            fleet.clone().wait_for(|fleet| fleet.has_yurthub == wanted).await.is_ok()
        };
        let second = context.named("servicetopologyendpoints");
        let _ = fleet.clone().changed().await;
        let mut probation = if fleet.borrow().has_yurthub { Duration::ZERO } else { PROBATION };
        while has_yurthub(true).await {
            let start = Instant::now() + std::mem::replace(&mut probation, PROBATION);
            let refresher =
                Refresher { fleet, start, delay: self.delay, refreshes: &self.refreshes };
            info!("a node may run YurtHub; refreshing the slices of confined Services");
            tokio::select! {
                biased;
                _ = has_yurthub(false) => info!("no node runs YurtHub; refreshing no slices"),
                () = refresher.run::<Slice>(context, self.slice_workers) => {}
                () = refresher.run::<Endpoints>(&second, self.endpoints_workers) => {}
            }
        }
    }
}
