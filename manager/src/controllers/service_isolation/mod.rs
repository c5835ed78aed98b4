//! Tells, in Events on a Service, why its `listen` or `topologyKeys` annotation does harm or nothing.

mod faults;

use std::{collections::HashSet, time::Duration};

use bothy_api::pools::{LISTEN, TOPOLOGY_KEYS};
use bothy_flags::{Error, Kind, common::duration, flag};
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use super::{Controller, Entry};
use crate::{
    cache::{Cache, Cached, while_complete},
    context::Context,
    flags::Given,
    queue::Queue,
    reconcile::{self, Next},
    services::{Fault, Fleet, Pace, Reporter, Service, Slice},
};

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "serviceisolation",
    aliases: &[],
    flags: &[
        flag("service-report-delay", Kind::Duration, "DURATION", "15s", "How long a missing pool or endpoint goes unreported."),
        flag("service-report-interval", Kind::Duration, "DURATION", "25m", "How often a fault that lasts is reported again."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Isolation(Pace {
        delay: duration(given, "service-report-delay", Duration::ZERO)?,
        interval: duration(given, "service-report-interval", Duration::from_secs(1))?,
    })))
}

#[derive(Debug)]
struct Isolation(Pace);

impl Controller for Isolation {
    fn register(&self, _: &mut Registry) {}

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let (services, slices) = (context.cache::<Service>(), context.cache::<Slice>());
            let (sender, mut fleet) = watch::channel(Fleet::default());
            let report = async {
                let _ = fleet.changed().await;
                let act = async || self.report(&context, &services, &slices, &fleet).await;
                while_complete(&[&services, &slices], act).await;
            };
            tokio::join!(Fleet::survey(&context, sender), report);
        })
    }
}

impl Isolation {
    async fn report(
        &self,
        context: &Context,
        services: &Cache<Service>,
        slices: &Cache<Slice>,
        fleet: &watch::Receiver<Fleet>,
    ) {
        let queue = Queue::default();
        let reporter = Reporter::new(context, &queue, self.0);
        let on_service = |old: Option<&Service>, new: Option<&Service>| {
            new.or(old).into_iter().for_each(|service| queue.push(&service.metadata.key()));
        };
        let on_slice = |old: Option<&Slice>, new: Option<&Slice>| {
            let keys = old.into_iter().chain(new).filter_map(Slice::group);
            let keys = keys.filter(|key| services.get(key).is_some_and(|one| is_annotated(&one)));
            keys.for_each(|key| queue.push(key));
        };
        let on_fleet = async {
            let mut fleet = fleet.clone();
            while fleet.changed().await.is_ok() {
                let annotated = services.all().into_iter().filter(|one| is_annotated(one));
                annotated.for_each(|service| queue.push(&service.metadata.key()));
            }
        };
        let examine = async |key: &str| {
            match services.get(key) {
                Some(one) => reporter.report(&one, examine(&one, slices, &fleet.borrow())),
                None => reporter.forget(key),
            }
            Ok(Next::Rest)
        };
        // It waits for nothing, so more workers would not help.
        let work = reconcile::work(context, &queue, 1, examine);
        tokio::join!(services.follow(on_service), slices.follow(on_slice), on_fleet, work);
    }
}

fn is_annotated(service: &Service) -> bool {
    [LISTEN, TOPOLOGY_KEYS].iter().any(|key| service.annotation(key).is_some())
}

fn examine(service: &Service, slices: &Cache<Slice>, fleet: &Fleet) -> Vec<Fault> {
    if !is_annotated(service) || service.metadata.deletion_timestamp.is_some() {
        return Vec::new();
    }
    let slices = slices.group(&service.metadata.key());
    let ready = slices.iter().flat_map(|slice| &slice.endpoints).filter(|one| one.is_ready());
    let ready = HashSet::from_iter(ready.map(|endpoint| endpoint.node_name.as_str()));
    [faults::of_form(service), faults::in_fleet(service, fleet, &ready)].concat()
}
