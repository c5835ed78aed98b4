//! What an alert on certificates needs.

use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};

/// The metrics of one certificate.
#[derive(Clone, Default)]
pub struct Metrics {
    pub(crate) expiry: Gauge,
    pub(crate) due: Gauge,
    pub(crate) skew: Gauge,
    pub(crate) renewals: Counter,
    pub(crate) failures: Counter,
}

impl Metrics {
    /// Registers them as `bothy_certificate_*`, with the label `certificate="NAME"`.
    pub fn registered(registry: &mut Registry, name: &'static str) -> Self {
        let metrics = Self::default();
        let Self { expiry, due, skew, renewals, failures } = metrics.clone();
        let registry = registry
            .sub_registry_with_prefix("bothy_certificate")
            .sub_registry_with_label(("certificate".into(), name.into()));
        registry.register("expiry_timestamp_seconds", "When it expires; 0 without one", expiry);
        registry.register("renewal_timestamp_seconds", "When its renewal is due", due);
        registry.register("clock_skew_seconds", "How far the API server's clock is ahead", skew);
        registry.register("renewals", "Certificates obtained", renewals);
        registry.register("failures", "Tries that failed, or went unanswered", failures);
        metrics
    }
}
