//! What the Work controller reports of itself.

use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};

#[derive(Clone, Default)]
pub struct Metrics {
    pub stored: Gauge,
    pub held: Gauge,
    pub synced: Gauge,
    pub stale: Gauge,
    pub passes: Counter,
    pub failures: Counter,
    pub repairs: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let registry = registry.sub_registry_with_prefix("bothy_works");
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
        ] {
            registry.register(name, help, counter.clone());
        }
        metrics
    }
}
