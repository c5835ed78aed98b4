//! The admin port.

use std::{sync::Arc, time::Duration};

use bothy_daemon::server::{self, text};
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use crate::{
    Hub, Route,
    answer::Response,
    ports::{ALIVE, Peer, Port, Refusals},
};

/// What anyone may ask for. All else is for those who may act as the node.
const OPEN: [&str; 3] = [ALIVE, "/v1/readyz", "/metrics"];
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
        if let Some(route) = self.routes.iter().find(|route| route.serves(path)) {
            return follow(route, peer, request, &hub.reports.refusals).await;
        }
        if !OPEN.contains(&path) {
            let extra = self.routes.iter().map(|route| route.path);
            let paths: Vec<_> = OPEN.into_iter().chain(extra).collect();
            return text(StatusCode::NOT_FOUND, format!("try {}\n", paths.join(", ")));
        }
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return text(StatusCode::METHOD_NOT_ALLOWED, "only GET is allowed here\n");
        }
        match path {
            "/metrics" => {
                Box::pin(hub.proxy.metrics.sample(&hub.own())).await;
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

pub(crate) async fn follow(
    route: &Route,
    peer: Peer,
    request: Request<Incoming>,
    refusals: &Refusals,
) -> Response {
    if let Err(refusal) = peer.may_act_as_node(request.headers()) {
        refusals.note(Port::Admin, &refusal);
        return text(StatusCode::FORBIDDEN, format!("{refusal}\n"));
    }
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
