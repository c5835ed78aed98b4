//! Gives each Cluster its namespace and its rights, notices when it falls silent, and removes it.

mod keeper;
mod member;
mod metrics;
mod namespaces;
mod pulse;
mod removal;
mod rights;
mod spec;
#[cfg(test)]
mod tests;

use std::time::Duration;

use bothy_flags::{
    Error, Kind,
    common::{MOMENT, duration},
    flag,
};
use futures::future::LocalBoxFuture;
use prometheus_client::registry::Registry;

use super::{Controller, Entry};
use crate::{
    cache::unless_karmada,
    context::Context,
    flags::{self, Given},
};
pub(super) use member::Member;
use metrics::Metrics;

#[rustfmt::skip]
pub const ENTRY: Entry = Entry {
    name: "cluster",
    aliases: &[],
    flags: &[
        flag("concurrent-cluster-syncs", Kind::Int, "COUNT", "5", "How many Clusters are worked on at a time."),
        flag("cluster-monitor-period", Kind::Duration, "DURATION", "5s", "How often the members' heartbeats are checked."),
        flag("cluster-monitor-grace-period", Kind::Duration, "DURATION", "40s", "How long a member may be silent before its Ready is Unknown."),
        flag("cluster-startup-grace-period", Kind::Duration, "DURATION", "1m", "The same, for one that has never reported."),
    ],
    configure,
};

fn configure(given: &Given) -> Result<Box<dyn Controller>, Error> {
    Ok(Box::new(Settings {
        workers: given.number("concurrent-cluster-syncs", 1..=1000)?,
        period: duration(given, "cluster-monitor-period", MOMENT)?,
        grace: duration(given, "cluster-monitor-grace-period", MOMENT)?,
        startup_grace: duration(given, "cluster-startup-grace-period", MOMENT)?,
        resync: flags::resync_period(given)?,
        has_models: flags::gates(given)?.resource_models,
        awaits_bindings: flags::runs(given, "binding")?,
        metrics: Metrics::default(),
    }))
}

#[derive(Debug)]
struct Settings {
    workers: u16,
    period: Duration,
    grace: Duration,
    startup_grace: Duration,
    resync: Option<Duration>,
    has_models: bool,
    /// Whether anything takes a Cluster that is deleted out of the bindings.
    awaits_bindings: bool,
    metrics: Metrics,
}

impl Controller for Settings {
    fn register(&self, registry: &mut Registry) {
        self.metrics.register(registry);
    }

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            unless_karmada(&context, async || keeper::run(&context, self).await).await;
        })
    }
}
