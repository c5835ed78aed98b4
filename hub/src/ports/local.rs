//! The plain port and the admin port, which go by the user at the other end of a connection.

use std::{net::SocketAddr, sync::Arc};

use bothy_daemon::server::{self, Budget, Socket, Source, descriptors};
use bothy_wire::Status;
use http::{HeaderMap, Request, StatusCode, header::AUTHORIZATION};
use hyper::body::Incoming;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::{ALIVE, Port, Refusals, Route, browser, owner::Owners, refusals::Refusal};
use crate::{
    Hub,
    admin::{self, Admin},
    answer::{self, Response},
    request::Door,
};

/// One user or address that is not allowed may hold a quarter of what all of them may.
const SHARES: usize = 4;

/// Who opened a connection.
#[derive(Clone, Copy)]
pub(crate) enum Peer {
    Allowed,
    User(u32),
    Unknown,
}

impl Peer {
    /// Whether a request with `headers` may use the node's rights.
    pub fn may_act_as_node(self, headers: &HeaderMap) -> Result<(), Refusal> {
        match self {
            Self::Allowed => browser::check(headers),
            Self::User(uid) => Err(Refusal::User(uid)),
            Self::Unknown => Err(Refusal::NotLocal),
        }
    }

    fn door(self, headers: &HeaderMap) -> Result<Door, Refusal> {
        let uid = match self {
            Self::Allowed => return browser::check(headers).map(|()| Door::Trusted),
            Self::User(uid) => Some(uid),
            Self::Unknown => None,
        };
        if !headers.contains_key(AUTHORIZATION) {
            return Err(uid.map_or(Refusal::NotLocal, Refusal::User));
        }
        browser::check(headers).map(|()| Door::Untrusted(uid))
    }
}

/// A port's connections. Those of allowed users are counted apart, so that nobody crowds them out.
struct Room {
    port: Port,
    allowed: Budget,
    others: Budget,
}

impl Room {
    fn admin() -> Self {
        Self {
            port: Port::Admin,
            allowed: Budget::new(descriptors(32, 256), 1),
            others: Budget::new(descriptors(32, 256), SHARES),
        }
    }
}

/// Serves a port that is not the hub's: `routes` as the admin port would, and the rest by `open`.
pub async fn serve_beside(
    listener: TcpListener,
    allowed_uids: Vec<u32>,
    routes: Vec<Route>,
    open: impl Fn(&Request<Incoming>) -> Response + Send + Sync + 'static,
    shutdown: CancellationToken,
) {
    let (guard, room) = (Guard::new(&listener, allowed_uids), Room::admin());
    let port = Arc::new((routes, open, Refusals::default()));
    server::accept(listener, &shutdown, |stream, from| {
        let (socket, peer) = guard.admit(stream, from, &room, &port.2)?;
        let port = port.clone();
        let handler = move |request: Request<Incoming>| {
            let port = port.clone();
            async move {
                let (routes, open, refusals) = &*port;
                match routes.iter().find(|route| route.serves(request.uri().path())) {
                    Some(route) => admin::follow(route, peer, request, refusals).await,
                    None => open(&request),
                }
            }
        };
        Some(server::converse(socket, shutdown.clone(), handler))
    })
    .await;
}

pub(super) struct Guard {
    owners: Owners,
    allowed_uids: Vec<u32>,
}

impl Guard {
    pub fn new(plain: &TcpListener, allowed_uids: Vec<u32>) -> Self {
        Self { owners: Owners::new(plain), allowed_uids }
    }

    pub async fn serve_plain(
        &self,
        listener: TcpListener,
        hub: &Arc<Hub>,
        shutdown: &CancellationToken,
    ) {
        let room = Room {
            port: Port::Plain,
            // Every watch is a connection, and kubelet watches each Secret and ConfigMap by itself.
            allowed: Budget::new(descriptors(2, 8192), 1),
            others: Budget::new(descriptors(32, 1024), SHARES),
        };
        server::accept(listener, shutdown, |stream, from| {
            let (socket, peer) = self.admit(stream, from, &room, &hub.reports.refusals)?;
            let hub = hub.clone();
            let handler = move |request| answer_plain(hub.clone(), peer, request);
            Some(server::converse(socket, shutdown.clone(), handler))
        })
        .await;
    }

    pub async fn serve_admin(
        &self,
        listener: TcpListener,
        admin: Arc<Admin>,
        shutdown: &CancellationToken,
    ) {
        let room = Room::admin();
        server::accept(listener, shutdown, |stream, from| {
            let (socket, peer) = self.admit(stream, from, &room, &admin.hub.reports.refusals)?;
            let admin = admin.clone();
            let handler = move |request| admin.clone().answer(peer, request);
            Some(server::converse(socket, shutdown.clone(), handler))
        })
        .await;
    }

    fn admit(
        &self,
        stream: TcpStream,
        from: SocketAddr,
        room: &Room,
        refusals: &Refusals,
    ) -> Option<(Socket, Peer)> {
        let (peer, budget, source) = match self.owners.of_peer(&stream) {
            Some(uid) if self.allowed_uids.contains(&uid) => {
                (Peer::Allowed, &room.allowed, Source::User(uid))
            }
            Some(uid) => (Peer::User(uid), &room.others, Source::User(uid)),
            None => (Peer::Unknown, &room.others, Source::Address(from.ip().to_canonical())),
        };
        let Some(seat) = budget.seat(source) else {
            refusals.note(room.port, &Refusal::Full(source));
            server::turn_away(stream);
            return None;
        };
        Some((Socket::new(stream, seat), peer))
    }
}

async fn answer_plain(hub: Arc<Hub>, peer: Peer, request: Request<Incoming>) -> Response {
    if request.uri().path() == ALIVE {
        return server::text(StatusCode::OK, "OK");
    }
    match peer.door(request.headers()) {
        Ok(door) => hub.proxy.answer(request, door).await,
        Err(refusal) => {
            hub.reports.refusals.note(Port::Plain, &refusal);
            answer::failure(&Status::new(403, "Forbidden", refusal.to_string()))
        }
    }
}
