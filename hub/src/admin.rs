//! The admin port.

use bothy_daemon::server::{self, text};
use bothy_link::Pace;
use http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use prometheus_client::registry::Registry;

use crate::{
    Hub,
    answer::{self, Response},
    proxy::list_from_view,
    request::Proof,
    upstream,
    view::ViewKey,
};

impl Hub {
    pub(crate) async fn admin(&self, registry: &Registry, request: Request<Incoming>) -> Response {
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return text(StatusCode::METHOD_NOT_ALLOWED, "only GET is allowed here\n");
        }
        match request.uri().path() {
            // Ready means able to answer, which a hub with no link is.
            "/v1/healthz" | "/v1/readyz" => text(StatusCode::OK, "OK"),
            "/metrics" => {
                self.proxy.cache.iter().for_each(|cache| self.proxy.metrics.sample(cache));
                server::metrics(registry)
            }
            "/pods" => self.pods().await,
            _ => text(StatusCode::NOT_FOUND, "try /v1/healthz, /v1/readyz, /metrics or /pods\n"),
        }
    }

    async fn pods(&self) -> Response {
        let key = ViewKey::node_pods(&self.proxy.identity, &self.node_name);
        if let Some(cache) = &self.proxy.cache {
            return list_from_view(cache, key).await;
        }
        let (uri, accept) = (key.uri("resourceVersion=0"), key.representation.header(true));
        match upstream::get(&self.proxy.link, &Proof::Node, &uri, &accept, Pace::Prompt).await {
            Ok(pods) => answer::typed(
                StatusCode::OK,
                pods.encoding.media_type(),
                answer::streamed(pods.chunks),
            ),
            Err(failure) => answer::failure(&answer::unavailable(failure)),
        }
    }
}
