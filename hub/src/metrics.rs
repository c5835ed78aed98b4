//! The hub's metrics: YurtHub's under their own names, and ours.

use std::{
    collections::HashSet,
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
    time::Duration,
};

use bothy_daemon::{lock, server::Body};
use bothy_link::Link;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Frame, SizeHint};
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::time::timeout;

use crate::{
    Own,
    answer::Response,
    request::{Call, Client},
    view::Phase,
};

/// Clients choose these labels. Further combinations are counted as `other`.
const MAX_LABEL_SETS: usize = 512;

type Labels = Vec<(&'static str, String)>;

/// Why a read is not, or was not, in the cache.
#[derive(Clone, Copy)]
pub(crate) enum Uncached {
    /// Its caller impersonates, or cannot be identified.
    Caller,
    /// It is a watch that no view can serve.
    NoView,
    TooLarge,
    /// It was not there when it was needed.
    Miss,
}

/// Of the work with the pool's other hubs.
#[derive(Clone, Default)]
pub(crate) struct PoolMetrics {
    pub followers: Gauge,
    pub answering: Gauge,
    pub unanswered: Gauge,
    pub dead: Gauge,
    pub heartbeats_sent: Counter,
    pub heartbeats_relayed: Counter,
    led_views: Gauge,
}

impl PoolMetrics {
    fn register(&self, pool: &mut Registry) {
        pool.register("led_views", "Views that a neighbour feeds", self.led_views.clone());
        pool.register("neighbours", "Neighbours that answer", self.answering.clone());
        pool.register("followers", "Watches served to neighbours", self.followers.clone());
        pool.register(
            "unanswering_neighbours",
            "Neighbours that do not answer",
            self.unanswered.clone(),
        );
        pool.register(
            "dead_neighbours",
            "Neighbours whose endpoints are dropped",
            self.dead.clone(),
        );
        pool.register(
            "heartbeats_sent",
            "Heartbeats that a neighbour took",
            self.heartbeats_sent.clone(),
        );
        pool.register(
            "heartbeats_relayed",
            "Heartbeats taken for neighbours",
            self.heartbeats_relayed.clone(),
        );
    }
}

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    pub pool: PoolMetrics,
    pub watchers: Gauge,
    pub evictions: Counter,
    in_flight: Family<Labels, Gauge>,
    in_flight_total: Gauge,
    /// A gauge, since a counter's name would have to end in `_total`.
    traffic: Family<Labels, Gauge>,
    uncached: Family<Labels, Counter>,
    persisted: Gauge,
    views: Gauge,
    live_views: Gauge,
    cache_bytes: Gauge,
    queued_events: Gauge,
    noted_pods: Gauge,
    reboot_ready: Gauge,
    label_sets: Arc<Mutex<HashSet<Labels>>>,
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry, link: &Link) {
        let peer = registry.sub_registry_with_prefix("node_yurthub");
        let (healthy, connections) = (&link.metrics().healthy, &link.metrics().connections);
        peer.register("server_healthy_status", "Whether a server last worked", healthy.clone());
        peer.register("closable_conns_collector", "Connections to a server", connections.clone());
        peer.register("in_flight_requests_collector", "Requests under way", self.in_flight.clone());
        peer.register(
            "in_flight_requests_total",
            "All requests under way",
            self.in_flight_total.clone(),
        );
        peer.register("proxy_traffic_collector", "Bytes sent to clients", self.traffic.clone());
        peer.register(
            "error_keys_persistency_status",
            "0 while the store is behind",
            self.persisted.clone(),
        );

        let help = "Whether the node's pods would come back after a reboot with the link down";
        registry.register("bothy_offline_reboot_ready", help, self.reboot_ready.clone());
        self.pool.register(registry.sub_registry_with_prefix("bothy_pool"));
        let hub = registry.sub_registry_with_prefix("bothy_hub");
        hub.register(
            "uncached_requests",
            "Reads that the cache does not hold",
            self.uncached.clone(),
        );
        hub.register("views", "Stored views", self.views.clone());
        hub.register("live_views", "Views that follow upstream", self.live_views.clone());
        hub.register("watchers", "Watches served from views", self.watchers.clone());
        hub.register(
            "cache_bytes",
            "What counts against the cache's limit",
            self.cache_bytes.clone(),
        );
        hub.register("queued_events", "Writes of Events that wait", self.queued_events.clone());
        hub.register("noted_pods", "Pods that are ahead of endpoints", self.noted_pods.clone());
        hub.register("evictions", "Views and answers dropped for room", self.evictions.clone());
    }

    /// Sets the gauges that are read off the cache.
    pub async fn sample(&self, own: &Own) {
        let cache = &*own.0;
        // A scrape must not wait for a disk that is stuck, which would not carry a reboot either.
        let reboot = timeout(Duration::from_secs(2), own.reboot()).await;
        self.reboot_ready.set(reboot.is_ok_and(|reboot| reboot.survives).into());
        let (views, bytes) = cache.catalog.totals();
        let live =
            cache.views.all().iter().filter(|view| view.state().phase == Phase::Live).count();
        let led = cache.views.all().iter().filter(|view| view.state().led).count();
        self.pool.led_views.set(led as i64);
        self.views.set(views as i64);
        self.live_views.set(live as i64);
        self.cache_bytes.set(bytes as i64);
        self.queued_events.set(cache.events.len() as i64);
        self.noted_pods.set(cache.filters.inputs.borrow().pods.len() as i64);
        self.persisted.set((!cache.catalog.store.behind()).into());
    }

    pub fn uncached(&self, call: &Call, reason: Uncached) {
        let reason = match reason {
            Uncached::Caller => "caller",
            Uncached::NoView => "no_view",
            Uncached::TooLarge => "too_large",
            Uncached::Miss => "miss",
        };
        let labels = self.bounded(("reason", reason), vec![("client", call.client.0.clone())]);
        self.uncached.get_or_create(&labels).inc();
    }

    /// Counts a request as under way.
    pub fn meter(&self, call: &Call) -> Meter {
        let resource = call.resource().map_or(["", ""], |r| [&r.plural, &r.subresource]);
        let [resource, subresource] = resource.map(|text| Client::named(text.as_bytes()).0);
        let chosen = vec![
            ("client", call.client.0.clone()),
            ("resource", resource),
            ("subresources", subresource),
        ];
        let labels = self.bounded(("verb", call.verb_name()), chosen);
        let in_flight = Counted::new(&self.in_flight.get_or_create(&labels));
        let traffic = self.traffic.get_or_create(&labels).clone();
        Meter { traffic, _in_flight: [in_flight, Counted::new(&self.in_flight_total)] }
    }

    fn bounded(&self, (name, value): (&'static str, &str), mut chosen: Labels) -> Labels {
        let mut seen = lock(&self.label_sets);
        if !seen.contains(&chosen) {
            if seen.len() < MAX_LABEL_SETS {
                seen.insert(chosen.clone());
            } else {
                chosen.iter_mut().for_each(|(_, value)| *value = "other".into());
            }
        }
        chosen.push((name, value.into()));
        chosen
    }
}

/// Counts one in a gauge for as long as it lives.
pub(crate) struct Counted(Gauge);

impl Counted {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

pub(crate) struct Meter {
    traffic: Gauge,
    _in_flight: [Counted; 2],
}

impl Meter {
    /// Counts the response's bytes, and the request as under way until they end.
    pub fn attach(self, response: Response) -> Response {
        response.map(|body| Metered(body, self).boxed_unsync())
    }
}

struct Metered(Body, Meter);

impl hyper::body::Body for Metered {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.0).poll_frame(cx));
        if let Some(Ok(frame)) = &frame {
            self.1.traffic.inc_by(frame.data_ref().map_or(0, |data| data.len() as i64));
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}
