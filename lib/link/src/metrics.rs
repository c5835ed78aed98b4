//! What a link reports of itself.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

/// A gauge for each server, by its URL.
pub type PerServer = Family<[(&'static str, String); 1], Gauge>;

/// A link's metrics.
#[derive(Clone, Default)]
pub struct Metrics {
    pub(crate) up: Gauge,
    /// Times that it went down.
    pub outages: Counter,
    /// Bytes sent.
    pub sent: Counter,
    /// Bytes received.
    pub received: Counter,
    /// 1 for a server that worked when it was last tried, else 0.
    pub healthy: PerServer,
    /// Open connections.
    pub connections: PerServer,
}

impl Metrics {
    /// Adds the metrics to `registry`, whose prefix and labels say which link this is.
    pub fn register(&self, registry: &mut Registry) {
        registry.register("up", "Whether the link answers", self.up.clone());
        registry.register("outages", "Times the link went down", self.outages.clone());
        registry.register("sent_bytes", "Bytes sent, TLS included", self.sent.clone());
        registry.register("received_bytes", "Bytes received, TLS included", self.received.clone());
    }
}

pub(crate) fn forget_server(family: &PerServer, server: &crate::Server) {
    family.remove(&[("server", server.to_string())]);
}

pub(crate) fn of_server(family: &PerServer, server: &crate::Server) -> Gauge {
    family.get_or_create(&[("server", server.to_string())]).clone()
}
