//! The multiplexer port, which only the nodes of the pool get anything from.

use std::{
    io::ErrorKind,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bothy_daemon::{
    Backoff,
    server::{self, Budget, Socket, Source, descriptors},
};
use bothy_link::{Certificate, Timestamp, passport::node_of};
use bothy_wire::Status;
use http::{Method, Request};
use hyper::body::Incoming;
use nix::sys::socket::{setsockopt, sockopt};
use serde::de::DeserializeOwned;
use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::{
    PoolSettings,
    dial::{PATIENCE, whole},
    exchange,
    roster::Roster,
    serve, tls, vouch,
};
use crate::{
    Hub,
    answer::{self, Response},
    ports::{Port, Refusal},
};

/// One address may hold a sixteenth of the port's connections.
const SHARES: usize = 16;

/// A follower that has lost power would otherwise keep its watches for a quarter of an hour.
const UNACKNOWLEDGED_MS: u32 = 30_000;

/// Who is at the other end.
pub(super) struct Visitor {
    pub node: String,
    pub certificate: Certificate,
    /// Whether it is Bothy's hub, which may pass on what it gets.
    pub is_hub: bool,
}

pub(super) async fn serve(hub: &Arc<Hub>, settings: &PoolSettings) {
    let cache = &hub.proxy.cache;
    let address = |roster: &Roster| settings.address.or(roster.address(&cache.settings.node_name));
    cache.pool.for_each(address, |ip| listen(hub, SocketAddr::new(ip, settings.port))).await;
}

async fn listen(hub: &Arc<Hub>, address: SocketAddr) {
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(5));
    let mut logged = None;
    let listener = loop {
        match TcpListener::bind(address).await {
            Ok(listener) => break listener,
            Err(error) if logged.replace(error.kind()) != Some(error.kind()) => {
                warn!(%error, "cannot listen on {address} (--multiplexer-port); still trying");
            }
            Err(_) => {}
        }
        sleep(backoff.next_delay()).await;
    };
    info!(%address, "the multiplexer port is listening");
    let (budget, closed) = (Budget::new(descriptors(8, 2048), SHARES), CancellationToken::new());
    let _closes = closed.clone().drop_guard();
    server::accept(listener, &closed, |stream, from| {
        let from = from.ip().to_canonical();
        let Some(seat) = budget.seat(Source::Address(from)) else {
            hub.reports.refusals.note(Port::Pool, &Refusal::Full(Source::Address(from)));
            return None;
        };
        let _ = setsockopt(&stream, sockopt::TcpUserTimeout, &UNACKNOWLEDGED_MS);
        Some(Box::pin(converse(Socket::new(stream, seat), from, hub.clone(), closed.clone())))
    })
    .await;
}

async fn converse(socket: Socket, from: IpAddr, hub: Arc<Hub>, closed: CancellationToken) {
    let Some(settings) = hub.proxy.cache.pool.settings.get() else { return };
    let handshake = async {
        let config = tls::server(&hub.proxy.link, settings).map_err(|why| why.to_string())?;
        let accepted = timeout(PATIENCE, TlsAcceptor::from(Arc::new(config)).accept(socket)).await;
        match accepted.map_err(|_| "it took too long")? {
            // YurtHub probes its leaders by connecting and hanging up.
            Err(why) if why.kind() == ErrorKind::UnexpectedEof => Ok(None),
            accepted => accepted.map(Some).map_err(|why| why.to_string()),
        }
    };
    let stream = match Box::pin(handshake).await {
        Ok(Some(stream)) => stream,
        Ok(None) => return,
        Err(why) => return hub.reports.refusals.note(Port::Pool, &Refusal::Handshake(from, why)),
    };
    let session = stream.get_ref().1;
    let leaf = session.peer_certificates().and_then(|chain| chain.first());
    let Some(certificate) = leaf.and_then(|leaf| Certificate::from_der(leaf)) else { return };
    let Some(node) = node_of(&certificate).map(String::from) else { return };
    let is_hub = session.alpn_protocol() == Some(tls::PROTOCOL);
    let visitor = Arc::new(Visitor { node, certificate, is_hub });
    let hang_up = CancellationToken::new();
    let hung_up = hang_up.clone();
    let handler = move |request| {
        let (hub, visitor, hang_up) = (hub.clone(), visitor.clone(), hang_up.clone());
        async move {
            match route(&hub, &visitor, request).await {
                Ok(response) => response,
                // YurtHub turns to its own cache only if it gets no answer at all.
                Err(refusal) if refusal.code == 503 && !visitor.is_hub => {
                    hang_up.cancel();
                    std::future::pending().await
                }
                Err(refusal) => answer::failure(&refusal),
            }
        }
    };
    hung_up.run_until_cancelled(server::converse(stream, closed, handler)).await;
}

async fn route(
    hub: &Hub,
    visitor: &Visitor,
    request: Request<Incoming>,
) -> Result<Response, Status> {
    let (cache, node) = (&hub.proxy.cache, &visitor.node);
    if !cache.pool.has_member(node) {
        let refusal = Refusal::Stranger(node.clone());
        hub.reports.refusals.note(Port::Pool, &refusal);
        return Err(Status::new(403, "Forbidden", refusal.to_string()));
    }
    // It may have passed the handshake during an outage.
    if cache.link.is_up() && visitor.certificate.not_after < Timestamp::now() {
        return Err(Status::new(401, "Unauthorized", "the caller's certificate has expired"));
    }
    let (head, body) = request.into_parts();
    Ok(match (&head.method, head.uri.path()) {
        (&Method::POST, exchange::PATH) => {
            server::json(&exchange::answer(cache, node, json(body).await?))
        }
        (&Method::GET, vouch::PATH) => server::json(&vouch::read_lease(cache, node).await?),
        (&Method::POST, vouch::PATH) => {
            server::json(&vouch::relay(cache, node, json(body).await?).await?)
        }
        _ => serve::answer(cache, visitor, head).await?,
    })
}

async fn json<T: DeserializeOwned>(body: Incoming) -> Result<T, Status> {
    let bad = |why: String| Status::new(400, "BadRequest", format!("bad body: {why}"));
    let body = whole(body).await.map_err(|why| bad(why.to_string()))?;
    serde_json::from_slice(&body).map_err(|why| bad(why.to_string()))
}
