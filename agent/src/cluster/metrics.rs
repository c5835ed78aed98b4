//! The Cluster's status under Karmada's metric names. Only the replica that reports has the series.

use std::{sync::atomic::AtomicU64, time::Duration};

use bothy_api::cluster::{ClusterStatus, GAUGES};
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

type Labels = [(&'static str, String); 1];

const BUCKETS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

pub struct Metrics {
    labels: Labels,
    gauges: [Family<Labels, Gauge<f64, AtomicU64>>; GAUGES.len()],
    syncs: Family<Labels, Histogram, fn() -> Histogram>,
}

impl Metrics {
    pub fn register(registry: &mut Registry, cluster_name: &str) -> Self {
        let registry = registry.sub_registry_with_prefix("cluster");
        let gauges = GAUGES.map(|(name, help, _)| {
            let family = Family::default();
            registry.register(name, help, family.clone());
            family
        });
        let syncs = Family::new_with_constructor((|| Histogram::new(BUCKETS)) as fn() -> _);
        let help = "Time taken to work out the status and write it";
        registry.register("sync_status_duration_seconds", help, syncs.clone());
        Self { labels: [("member_cluster", cluster_name.into())], gauges, syncs }
    }

    pub fn show(&self, status: &ClusterStatus) {
        for (gauge, (_, _, read)) in self.gauges.iter().zip(GAUGES) {
            match read(status) {
                Some(value) => drop(gauge.get_or_create(&self.labels).set(value)),
                None => gauge.clear(),
            }
        }
    }

    pub fn synced_in(&self, time: Duration) {
        self.syncs.get_or_create(&self.labels).observe(time.as_secs_f64());
    }

    pub fn clear(&self) {
        self.gauges.iter().for_each(Family::clear);
    }
}
