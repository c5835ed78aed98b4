//! The members' statuses under Karmada's metric names. Only the replica that acts has the series.

use std::sync::atomic::AtomicU64;

use bothy_api::cluster::{ClusterStatus, GAUGES};
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use serde::Deserialize;
use serde_json::Value;

use super::member::Member;

/// A value for each of [`GAUGES`].
#[derive(PartialEq)]
pub struct Readings([Option<f64>; GAUGES.len()]);

impl Readings {
    pub fn of(conditions: &[Value], nodes: &Value, resources: &Value) -> Self {
        let status = ClusterStatus {
            conditions: conditions
                .iter()
                .filter_map(|one| Deserialize::deserialize(one).ok())
                .collect(),
            node_summary: Deserialize::deserialize(nodes).ok(),
            resource_summary: Deserialize::deserialize(resources).ok(),
            ..ClusterStatus::default()
        };
        Self(GAUGES.map(|(_, _, read)| read(&status)))
    }
}

type Labels = [(&'static str, String); 1];

#[derive(Debug, Default)]
pub struct Metrics([Family<Labels, Gauge<f64, AtomicU64>>; GAUGES.len()]);

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("cluster");
        for (family, (name, help, _)) in self.0.iter().zip(GAUGES) {
            registry.register(name, help, family.clone());
        }
    }

    /// `member` is None once the Cluster has gone.
    pub fn show(&self, name: &str, member: Option<&Member>) {
        // The encoder escapes nothing, and a Cluster's name needs none.
        let labels = [("member_cluster", name.to_owned())];
        for (i, family) in self.0.iter().enumerate() {
            match member.and_then(|member| member.readings.0[i]) {
                Some(value) => drop(family.get_or_create(&labels).set(value)),
                None => drop(family.remove(&labels)),
            }
        }
    }

    pub fn clear(&self) {
        self.0.iter().for_each(Family::clear);
    }
}
