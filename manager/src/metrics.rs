//! The metrics that belong to no one controller, under controller-runtime's names.

use std::{sync::LazyLock, time::Instant};

use bothy_link::Link;
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
        info::Info,
    },
    registry::Registry,
};

pub static REQUESTS: LazyLock<Family<[(&str, String); 2], Counter>> =
    LazyLock::new(Family::default);

pub fn registry(link: &Link) -> Registry {
    let mut registry = Registry::default();
    let build = Info::new([("version", crate::VERSION)]);
    registry.register("bothy_build", "The release that is running", build);
    registry.register("rest_client_requests", "Requests to the API server", REQUESTS.clone());
    link.metrics().register(registry.sub_registry_with_prefix("bothy_link"));
    registry
}

type Label = (&'static str, &'static str);

pub struct Reconciles {
    total: Family<[Label; 2], Counter>,
    errors: Family<[Label; 1], Counter>,
    seconds: Family<[Label; 1], Histogram>,
    active: Family<[Label; 1], Gauge>,
    workers: Family<[Label; 1], Gauge>,
}

impl Reconciles {
    pub fn new(registry: &mut Registry) -> Self {
        let this = Self {
            total: Family::default(),
            errors: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 2.0, 15))
            }),
            active: Family::default(),
            workers: Family::default(),
        };
        let registry = registry.sub_registry_with_prefix("controller_runtime");
        registry.register("reconcile", "Reconciles, by their result", this.total.clone());
        registry.register("reconcile_errors", "Reconciles that failed", this.errors.clone());
        registry.register("reconcile_time_seconds", "How long they took", this.seconds.clone());
        registry.register("active_workers", "Reconciles under way", this.active.clone());
        registry.register("max_concurrent_reconciles", "How many may be", this.workers.clone());
        this
    }

    /// Makes a controller's series appear, so that its first error is an increase.
    pub fn introduce(&self, controller: &'static str, workers: u16) {
        let label = ("controller", controller);
        self.workers.get_or_create(&[label]).set(workers.into());
        self.active.get_or_create(&[label]).inc_by(0);
        self.errors.get_or_create(&[label]).inc_by(0);
        for result in ["success", "requeue", "error"] {
            self.total.get_or_create(&[label, ("result", result)]).inc_by(0);
        }
    }

    pub fn begin(&self, controller: &'static str) -> Reconcile<'_> {
        let label = ("controller", controller);
        self.active.get_or_create(&[label]).inc();
        Reconcile { metrics: self, label, since: Instant::now() }
    }
}

/// A reconcile under way. It may be dropped unfinished.
pub struct Reconcile<'a> {
    metrics: &'a Reconciles,
    label: Label,
    since: Instant,
}

impl Reconcile<'_> {
    pub fn end(self, result: &'static str) {
        let Self { metrics, label, since } = self;
        metrics.seconds.get_or_create(&[label]).observe(since.elapsed().as_secs_f64());
        metrics.total.get_or_create(&[label, ("result", result)]).inc();
        metrics.errors.get_or_create(&[label]).inc_by((result == "error").into());
    }
}

impl Drop for Reconcile<'_> {
    fn drop(&mut self) {
        self.metrics.active.get_or_create(&[self.label]).dec();
    }
}
