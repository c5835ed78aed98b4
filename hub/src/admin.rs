//! The admin port.

use std::{sync::Arc, time::Duration};

use bothy_daemon::server::{self, text};
use bothy_link::Pace;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use crate::{
    Hub, Route,
    answer::{self, Response},
    ports::{Peer, Port},
    proxy::list_from_view,
    request::Proof,
    upstream,
    view::ViewKey,
};

/// What anyone may ask for. All else is for those who may act as the node.
const OPEN: [&str; 3] = ["/v1/healthz", "/v1/readyz", "/metrics"];
const PODS: &str = "/pods";
const MAX_BODY_BYTES: usize = 64 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Admin {
    pub hub: Arc<Hub>,
    pub registry: Arc<Registry>,
    pub routes: Vec<Route>,
    pub ready: Box<dyn Fn() -> Result<(), String> + Send + Sync>,
}

impl Admin {
    pub async fn answer(self: Arc<Self>, peer: Peer, request: Request<Incoming>) -> Response {
        let (hub, path) = (&self.hub, request.uri().path());
        let route = self.routes.iter().find(|route| route.serves(path));
        if route.is_some() || path == PODS {
            if let Err(refusal) = peer.may_act_as_node(request.headers()) {
                hub.reports.refusals.note(Port::Admin, &refusal);
                return text(StatusCode::FORBIDDEN, format!("{refusal}\n"));
            }
        } else if !OPEN.contains(&path) {
            let extra = self.routes.iter().map(|route| route.path);
            let paths: Vec<_> = OPEN.into_iter().chain([PODS]).chain(extra).collect();
            return text(StatusCode::NOT_FOUND, format!("try {}\n", paths.join(", ")));
        }
        if let Some(route) = route {
            return follow(route, request).await;
        }
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return text(StatusCode::METHOD_NOT_ALLOWED, "only GET is allowed here\n");
        }
        match path {
            PODS => hub.pods().await,
            "/metrics" => {
                hub.proxy.metrics.sample(&hub.proxy.cache);
                server::metrics(&self.registry)
            }
            // Ready means able to answer, which a hub with no link is. The status is YurtHub's.
            "/v1/readyz" if let Err(why) = (self.ready)() => {
                text(StatusCode::INTERNAL_SERVER_ERROR, why + "\n")
            }
            _ => text(StatusCode::OK, "OK"),
        }
    }
}

async fn follow(route: &Route, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    match timeout(BODY_TIMEOUT, Limited::new(body, MAX_BODY_BYTES).collect()).await {
        Ok(Ok(body)) => (route.handler)(Request::from_parts(head, body.to_bytes())).await,
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            text(StatusCode::PAYLOAD_TOO_LARGE, "the body may have 64 KiB\n")
        }
        Ok(Err(error)) => text(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}\n")),
        Err(_) => text(StatusCode::REQUEST_TIMEOUT, "the body took too long\n"),
    }
}

impl Hub {
    async fn pods(&self) -> Response {
        let key = ViewKey::node_pods(&self.proxy.identity, &self.node_name);
        if self.proxy.cache.catalog.keeps {
            return list_from_view(&self.proxy.cache, key).await;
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
