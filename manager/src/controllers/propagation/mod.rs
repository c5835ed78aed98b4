//! Turns templates and policies into bindings and Works, and sums up what the members report.
//! `docs/propagation.md` describes the behaviour, and `bothy_policy` makes the decisions.

mod agenda;
mod evictions;
mod interpreters;
mod metrics;
mod pass;
mod policies;
mod quotas;
mod records;
mod settings;
mod stopwatches;
mod templates;
mod triggers;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use bothy_flags::Error;
use futures::future::{LocalBoxFuture, join_all};
use prometheus_client::registry::Registry;
use tokio::sync::Semaphore;

use super::{Controller, Entry};
use crate::{
    cache::{Cache, Needed, unless_karmada, while_complete},
    context::Context,
    flags::Given,
    reconcile,
};
use agenda::Agenda;
use evictions::Evictions;
use interpreters::Interpreters;
use metrics::Metrics;
use quotas::Quotas;
use records::{Binding, Both, Override, Propagation, Site, Work};
use settings::Settings;
use stopwatches::Stopwatches;
use templates::Templates;

pub const BINDING: Entry = Entry {
    name: "binding",
    aliases: &["bindingStatus"],
    flags: settings::BINDING_FLAGS,
    configure: |given| configure(given, true),
};

pub const NAMESPACE: Entry = Entry {
    name: "namespace",
    aliases: &[],
    flags: settings::NAMESPACE_FLAGS,
    configure: |given| configure(given, !crate::flags::runs(given, "binding")?),
};

pub const APPLICATION_FAILOVER: Entry = switch("applicationFailover");
pub const GRACEFUL_EVICTION: Entry = switch("gracefulEviction");

/// A part of `binding` that Karmada's name for it switches off.
const fn switch(name: &'static str) -> Entry {
    Entry { name, aliases: &[], flags: &[], configure: |given| configure(given, false) }
}

/// A Namespace may have a policy too, and has one Work for both. So the two controllers are one,
/// which the first that is on runs.
fn configure(given: &Given, is_first: bool) -> Result<Box<dyn Controller>, Error> {
    let settings = is_first.then(|| Settings::new(given)).transpose()?;
    Ok(Box::new(Propagator { settings, metrics: Metrics::default() }))
}

#[derive(Debug)]
struct Propagator {
    settings: Option<Settings>,
    metrics: Metrics,
}

impl Controller for Propagator {
    fn register(&self, registry: &mut Registry) {
        if self.settings.is_some() {
            self.metrics.register(registry);
        }
    }

    fn run(&self, context: Context) -> LocalBoxFuture<'_, ()> {
        Box::pin(async move {
            let Some(settings) = &self.settings else { return };
            let act = async || {
                let caches = Caches::new(&context);
                let act = async || {
                    // What goes with its CRD is no order to empty the members, or to drop overrides.
                    if !caches.sites.served().is_deleted && !caches.overrides.is_uninstalled() {
                        Fleet::new(&context, settings, &self.metrics, &caches).await.act().await;
                    }
                };
                while_complete(&caches.needed(), act).await;
            };
            unless_karmada(&context, act).await;
        })
    }
}

#[derive(Clone)]
struct Caches {
    sites: Cache<Site>,
    works: Cache<Work>,
    policies: Both<Propagation>,
    overrides: Both<Override>,
    bindings: Both<Binding>,
}

impl Caches {
    fn new(context: &Context) -> Self {
        Self {
            sites: context.cache(),
            works: context.cache(),
            policies: Both::new(context),
            overrides: Both::new(context),
            bindings: Both::new(context),
        }
    }

    fn needed(&self) -> Vec<&dyn Needed> {
        let single: [&dyn Needed; 2] = [&self.sites, &self.works];
        [single, self.policies.needed(), self.overrides.needed(), self.bindings.needed()].concat()
    }

    fn is_propagated(&self, key: &str) -> bool {
        self.bindings.get(key).is_some() || !self.works.group(key).is_empty()
    }
}

/// All that lasts while the caches are complete.
struct Fleet<'a> {
    context: &'a Context,
    settings: &'a Settings,
    metrics: &'a Metrics,
    caches: &'a Caches,
    agenda: Arc<Agenda>,
    templates: Templates,
    interpreters: Interpreters,
    quotas: Quotas,
    evictions: Evictions,
    failovers: Stopwatches,
    rollouts: Stopwatches,
    template_writes: Semaphore,
    work_writes: Semaphore,
    dependency_searches: Semaphore,
    /// By key.
    sums: Mutex<HashMap<String, pass::Sum>>,
}

impl<'a> Fleet<'a> {
    async fn new(
        context: &'a Context,
        settings: &'a Settings,
        metrics: &'a Metrics,
        caches: &'a Caches,
    ) -> Self {
        let (agenda, workers) = (Arc::<Agenda>::default(), &settings.workers);
        Self {
            interpreters: Interpreters::load(context, &settings.scripts).await,
            quotas: Quotas::new(context, &settings.quotas).await,
            templates: Templates::new(
                context.clone(),
                caches.clone(),
                agenda.clone(),
                metrics.kinds.clone(),
            ),
            template_writes: Semaphore::new(workers.template_writes.into()),
            work_writes: Semaphore::new(workers.work_writes.into()),
            dependency_searches: Semaphore::new(workers.dependencies.into()),
            sums: Mutex::default(),
            evictions: Evictions::default(),
            failovers: Stopwatches::default(),
            rollouts: Stopwatches::default(),
            context,
            settings,
            metrics,
            caches,
            agenda,
        }
    }

    async fn act(&self) {
        let workers = &self.settings.workers;
        self.count_members();
        let passes = ["binding", "clusterbinding", "namespace"].into_iter().enumerate().map(
            async |(index, name)| {
                let (queue, count) = (&self.agenda.queues[index], workers.passes[index]);
                reconcile::work(&self.context.named(name), queue, count, async |key| {
                    self.pass(key, count).await
                })
                .await;
            },
        );
        let checks = ["propagationpolicy", "clusterpropagationpolicy"].into_iter().enumerate().map(
            async |(index, name)| {
                let (queue, count) = (&self.agenda.policies[index], workers.policies[index]);
                reconcile::work(&self.context.named(name), queue, count, async |key| {
                    self.check_policy(key).await
                })
                .await;
            },
        );
        // Apart, or each of thousands of changes would poll every worker.
        let parts: [LocalBoxFuture<()>; 3] = [
            Box::pin(self.follow()),
            Box::pin(async { drop(join_all(passes).await) }),
            Box::pin(async { drop(join_all(checks).await) }),
        ];
        futures::StreamExt::collect::<()>(futures::stream::FuturesUnordered::from_iter(parts))
            .await;
    }
}
