//! Where the parts of both roles appear in the one registry.

use bothy_link::Link;
use bothy_store::Store;
use prometheus_client::{metrics::info::Info, registry::Registry};

pub fn registry() -> Registry {
    let mut registry = Registry::default();
    let build = Info::new([("version", crate::VERSION)]);
    registry.register("bothy_build", "The release that is running", build);
    registry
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
