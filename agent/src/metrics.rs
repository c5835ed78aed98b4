//! Where the parts of both roles appear in the one registry.

use std::fmt;

use bothy_link::Link;
use bothy_store::Store;
use prometheus_client::{
    encoding::{EncodeMetric, MetricEncoder},
    metrics::{MetricType, info::Info},
    registry::Registry,
};
use tokio::runtime::Handle;

pub fn registry() -> Registry {
    let mut registry = Registry::default();
    let build = Info::new([("version", crate::VERSION)]);
    registry.register("bothy_build", "The release that is running", build);
    registry.register("bothy_tasks", "Asynchronous tasks that are alive", Tasks(Handle::current()));
    registry
}

#[derive(Debug)]
struct Tasks(Handle);

impl EncodeMetric for Tasks {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        encoder.encode_gauge(&(self.0.metrics().num_alive_tasks() as i64))
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Gauge
    }
}

pub fn add_link(registry: &mut Registry, role: &'static str, link: &Link) {
    let links = registry.sub_registry_with_prefix("bothy_link");
    link.metrics().register(links.sub_registry_with_label(("role".into(), role.into())));
}

pub fn add_store(registry: &mut Registry, name: &'static str, store: &Store) {
    let stores = registry.sub_registry_with_prefix("bothy_store");
    store.register_metrics(stores.sub_registry_with_label(("store".into(), name.into())));
}

/// The metrics of karmada-agent that belong to no one controller.
pub fn add_karmada(registry: &mut Registry) {
    let build = Info::new([("git_version", format!("bothy-{}", crate::VERSION))]);
    registry.register("karmada_build", "The release that is running", build);
    let requests = crate::works::rest::REQUESTS.clone();
    registry.register("rest_client_requests", "Requests to either cluster", requests);
}
