//! The store's vital signs, shared between its thread, its handles and the metrics.

use std::{
    fmt,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use prometheus_client::{
    encoding::{EncodeMetric, MetricEncoder},
    metrics::{MetricType, counter::Counter, gauge::Gauge},
    registry::Registry,
};

/// How long the thread may work without progress before its disk counts as stuck.
const STALL: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(crate) struct Health {
    pub failing: AtomicBool,
    pub rolled_back: AtomicBool,
    pub damage: Counter,
    pub commits: Counter,
    pub commit_failures: Counter,
    pub bytes: Gauge,
    /// Set only under the ledger's lock, so that no change slips by.
    pub unsaved: Gauge,
    last_progress: Mutex<Option<Instant>>,
}

impl Health {
    pub fn progress(&self) {
        *self.last_progress.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub fn rest(&self) {
        *self.last_progress.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn stalled(&self) -> bool {
        let last = *self.last_progress.lock().unwrap_or_else(PoisonError::into_inner);
        last.is_some_and(|at| at.elapsed() > STALL)
    }

    pub fn behind(&self) -> bool {
        self.failing.load(SeqCst) || self.stalled()
    }

    pub fn register(self: &Arc<Self>, registry: &mut Registry) {
        registry.register("behind", "1 while changes cannot be written", Behind(self.clone()));
        registry.register(
            "unsaved",
            "1 while a change has yet to reach the disk",
            self.unsaved.clone(),
        );
        registry.register(
            "damage",
            "Times that stored data was found damaged",
            self.damage.clone(),
        );
        registry.register("commits", "Commits that reached the disk", self.commits.clone());
        registry.register("commit_failures", "Commits that failed", self.commit_failures.clone());
        registry.register("bytes", "Size of the committed keys and values", self.bytes.clone());
    }
}

/// Computed when scraped, because a stuck thread cannot report itself.
#[derive(Debug)]
struct Behind(Arc<Health>);

impl EncodeMetric for Behind {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        encoder.encode_gauge(&i64::from(self.0.behind()))
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Gauge
    }
}
