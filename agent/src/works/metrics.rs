//! What the Work controller reports of itself, under its own names and under Karmada's.

use std::{fmt, time::Duration};

use k8s_openapi::jiff::Timestamp;
use prometheus_client::{
    encoding::{EncodeMetric, MetricEncoder},
    metrics::{
        MetricType,
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

const CONTROLLER: &str = "execution-controller";

type ByResult<M> = Family<[(&'static str, &'static str); 1], M>;

#[derive(Clone)]
struct Durations(ByResult<Histogram>);

impl Default for Durations {
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 12))))
    }
}

#[derive(Clone, Default)]
pub struct Metrics {
    pub stored: Gauge,
    pub held: Gauge,
    pub synced: Gauge,
    /// When the Works were last known to be current, in seconds since the epoch.
    pub last_sync: Gauge,
    pub stale: Gauge,
    pub waiting: Gauge,
    pub retries: Counter,
    pub repairs: Counter,
    pub events_dropped: Counter,
    passes: Counter,
    failures: Counter,
    results: ByResult<Counter>,
    durations: Durations,
}

impl Metrics {
    pub fn register(root: &mut Registry) -> Self {
        let metrics = Self::default();
        metrics.last_sync.set(Timestamp::now().as_second());
        let registry = root.sub_registry_with_prefix("bothy_works");
        for (name, help, gauge) in [
            ("stored", "Works in the store, with those that await clean-up", &metrics.stored),
            ("held", "Missing Works whose deletion awaits an operator", &metrics.held),
            ("synced", "Whether the Works are being watched", &metrics.synced),
            ("stale", "Whether the store is behind the member's record", &metrics.stale),
        ] {
            registry.register(name, help, gauge.clone());
        }
        for (name, help, counter) in [
            ("passes", "Times a Work was compared with the member", &metrics.passes),
            ("failures", "Passes in which something failed", &metrics.failures),
            ("repairs", "Objects put right after drift", &metrics.repairs),
            ("events_dropped", "Events that could not be sent", &metrics.events_dropped),
        ] {
            registry.register(name, help, counter.clone());
        }
        let age = Age { synced: metrics.synced.clone(), since: metrics.last_sync.clone() };
        registry.register("last_sync_age_seconds", "How old the stored Works may be", age);

        let durations = metrics.durations.0.clone();
        root.register("work_sync_workload_duration_seconds", "How long passes take", durations);
        let registry = root.sub_registry_with_label(("controller".into(), CONTROLLER.into()));
        registry.register("controller_runtime_reconcile", "Passes", metrics.results.clone());
        let failures = metrics.failures.clone();
        registry.register("controller_runtime_reconcile_errors", "Failed passes", failures);
        let registry = registry.sub_registry_with_label(("name".into(), CONTROLLER.into()));
        registry.register("workqueue_depth", "Works waiting for a worker", metrics.waiting.clone());
        registry.register("workqueue_retries", "Retries scheduled", metrics.retries.clone());
        metrics
    }

    pub fn passed(&self, took: Duration, failed: bool) {
        let result = [("result", if failed { "error" } else { "success" })];
        self.passes.inc();
        self.failures.inc_by(failed.into());
        self.results.get_or_create(&result).inc();
        self.durations.0.get_or_create(&result).observe(took.as_secs_f64());
    }

    /// How many seconds old the stored Works may be.
    pub fn age(&self) -> i64 {
        age(&self.synced, &self.last_sync)
    }

    pub fn lost_sync(&self) {
        if self.synced.set(0) == 1 {
            self.last_sync.set(Timestamp::now().as_second());
        }
    }
}

fn age(synced: &Gauge, since: &Gauge) -> i64 {
    if synced.get() == 1 {
        0
    } else {
        Timestamp::now().as_second().saturating_sub(since.get()).max(0)
    }
}

#[derive(Debug)]
struct Age {
    synced: Gauge,
    since: Gauge,
}

impl EncodeMetric for Age {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        encoder.encode_gauge(&age(&self.synced, &self.since))
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Gauge
    }
}
