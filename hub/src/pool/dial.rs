//! Requests to a neighbour's multiplexer port.

use std::{
    io::{self, ErrorKind},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use bothy_daemon::{
    describe,
    server::{Body, full},
};
use bothy_wire::{Encoding, Status};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use http::{Response, header::HOST, request::Builder};
use http_body_util::{BodyExt, Limited};
use hyper::{body, client::conn::http1};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;

use super::{
    serve::{VERSION, number},
    tls,
};
use crate::{
    answer::content_type,
    cache::Cache,
    upstream::{Failure, Incoming},
};

/// Long enough for one lost SYN.
const CONNECT_TIMEOUT: Duration = Duration::from_millis(1500);
/// For a handshake, and for an answer.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// Of a request's body on the port, and of an answer other than a view.
pub(super) const MAX_BODY_BYTES: usize = 1 << 20;

/// Why a neighbour is of no use at present.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error("nothing listens on its port")]
    Closed,
    #[error("the connection failed: {0}")]
    Broken(String),
    #[error("it is not Bothy's hub")]
    Foreign,
    #[error("it no longer leads")]
    Deposed,
    /// One of the two does not take the other's certificate.
    #[error("TLS: {0}")]
    Untrusted(String),
    #[error("it answered {0}: {1}")]
    Refused(u16, String),
}

impl Fault {
    pub fn silence() -> Self {
        Self::Broken("it fell silent".into())
    }

    fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        let inner = causes.filter_map(|error| error.downcast_ref::<io::Error>()?.get_ref());
        match inner.filter_map(|error| error.downcast_ref::<rustls::Error>()).next() {
            Some(why) => Self::Untrusted(why.to_string()),
            None => Self::Broken(describe(error)),
        }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(status, _) => Self::Refused(status.code, status.message),
            Failure::Broken(why) => Self::Broken(why),
            Failure::Unusable(why) => Self::Broken(why.to_string()),
            other => Self::Broken(other.to_string()),
        }
    }
}

/// One connection, which closes when this is dropped.
pub(crate) struct Neighbour {
    address: SocketAddr,
    sender: http1::SendRequest<Body>,
    _connection: AbortOnDropHandle<()>,
}

impl Neighbour {
    pub async fn dial(cache: &Cache, node: &str) -> Result<Self, Fault> {
        let ip = cache.pool.roster().and_then(|roster| roster.address(node));
        let known = cache.pool.settings.get().zip(ip);
        let (settings, ip) = known.ok_or(Fault::Broken("it has left the pool".into()))?;
        let config = tls::client(&cache.link, settings, node);
        let config = config.map_err(|why| Fault::Untrusted(why.to_string()))?;
        let address = SocketAddr::new(ip, settings.port);
        let stream = match timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => stream,
            Ok(Err(error)) => {
                return Err(match error.kind() {
                    ErrorKind::ConnectionRefused => Fault::Closed,
                    ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => {
                        Fault::Unreachable(error.to_string())
                    }
                    _ => Fault::of(&error),
                });
            }
            Err(_) => return Err(Fault::Unreachable("connecting timed out".into())),
        };
        let _ = stream.set_nodelay(true);
        let handshake = TlsConnector::from(Arc::new(config)).connect(ip.into(), stream);
        let stream = timeout(PATIENCE, Box::pin(handshake)).await.map_err(|_| Fault::silence())?;
        let stream = stream.map_err(|error| Fault::of(&error))?;
        if stream.get_ref().1.alpn_protocol() != Some(tls::PROTOCOL) {
            return Err(Fault::Foreign);
        }
        let opened = http1::handshake(TokioIo::new(Box::new(stream))).await;
        let (sender, connection) = opened.map_err(|error| Fault::of(&error))?;
        let connection = AbortOnDropHandle::new(tokio::spawn(async { drop(connection.await) }));
        Ok(Self { address, sender, _connection: connection })
    }

    pub(super) fn is_open(&self) -> bool {
        !self.sender.is_closed()
    }

    async fn send(
        &mut self,
        request: Builder,
        body: Bytes,
    ) -> Result<Response<body::Incoming>, Fault> {
        let request = request.header(HOST, self.address.to_string()).body(full(body));
        let request = request.map_err(|error| Fault::of(&error))?;
        let exchange = async {
            self.sender.ready().await?;
            self.sender.send_request(request).await
        };
        let response = timeout(PATIENCE, exchange).await.map_err(|_| Fault::silence())?;
        let response = response.map_err(|error| Fault::of(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let code = response.status().as_u16();
        let status = Status::decode(Encoding::Json, &whole(response.into_body()).await?);
        let message = status.map(|status| status.message).unwrap_or_default();
        Err(Fault::Refused(code, message.chars().filter(|c| !c.is_control()).take(300).collect()))
    }

    /// A request whose body and answer are JSON.
    pub(super) async fn ask<T: DeserializeOwned>(
        &mut self,
        request: Builder,
        body: Vec<u8>,
    ) -> Result<T, Fault> {
        let answer = whole(self.send(request, body.into()).await?.into_body()).await?;
        serde_json::from_slice(&answer).map_err(|error| Fault::of(&error))
    }

    /// A list or a watch, with the version that the neighbour's view has reached.
    pub async fn read(mut self, request: Builder) -> Result<(Incoming, u64), Fault> {
        let (head, body) = self.send(request, Bytes::new()).await?.into_parts();
        let version = number(&head.headers, VERSION);
        let chunks = body.into_data_stream().map_err(move |error| {
            let _open = &self;
            io::Error::other(error)
        });
        Ok((Incoming::new(content_type(&head.headers), chunks.boxed())?, version))
    }
}

pub(super) async fn whole(body: body::Incoming) -> Result<Bytes, Fault> {
    let body = timeout(PATIENCE, Limited::new(body, MAX_BODY_BYTES).collect()).await;
    Ok(body.map_err(|_| Fault::silence())?.map_err(|error| Fault::of(&*error))?.to_bytes())
}
