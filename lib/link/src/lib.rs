//! The link to the control plane: credentials, connections and their health.
//!
//! A [`Link`] keeps one HTTP/2 connection to one of its servers and knows at all times whether that
//! connection works. No request made through it hangs on a dead link.

mod certificate;
mod clock;
mod connection;
mod credentials;
mod dial;
mod examine;
mod kube_service;
pub mod kubeconfig;
mod metrics;
mod nearby;
pub mod passport;
mod pool;
mod reason;
mod reload;
mod server;
mod start;
mod succession;
mod supervisor;
pub mod unsaved;
mod vitals;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use bothy_daemon::{describe, server::full};
use bytes::Bytes;
use http::{HeaderMap, Method, Request, Response, StatusCode, header::RETRY_AFTER};
use hyper::body::{Body as _, Incoming};
use hyper_util::rt::TokioIo;
use tokio::sync::watch;

pub use bothy_daemon::server::Body as RequestBody;
pub use certificate::Certificate;
pub use clock::date;
pub use connection::ResponseBody;
pub use examine::Exam;
pub use k8s_openapi::jiff::Timestamp;
pub use kube_service::AGENT;
pub use metrics::Metrics;
pub use nearby::Nearby;
pub use reload::Source;
pub use server::Server;
pub use succession::Proof;
pub use supervisor::GRACE;

use connection::Slot;
use dial::Protocol;
use pool::Pool;
use start::Origin;

/// A server that asks for a longer pause than this is tried again anyway.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);

/// Which of several servers is tried first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Balance {
    /// Any at first, and the next in turn after each failure.
    #[default]
    RoundRobin,
    /// The first in the list that works; the link moves back when an earlier one returns.
    Priority,
}

/// How a silent link is noticed.
#[derive(Clone, Copy, Debug)]
pub struct Heartbeat {
    /// A connection with nothing to wait for is probed after this much quiet.
    pub interval: Duration,
    /// A probe followed by this much silence puts the link in doubt.
    pub timeout: Duration,
    /// This many timeouts in a row, or answers of "not ready", end the connection.
    pub failed_retry: u32,
    /// After an outage, a new connection must answer this many probes.
    pub healthy_threshold: u32,
}

impl Default for Heartbeat {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(10),
            timeout: Duration::from_secs(2),
            failed_retry: 3,
            healthy_threshold: 2,
        }
    }
}

impl Heartbeat {
    /// The silence after which a connection, or a step towards one, is given up.
    fn patience(&self) -> Duration {
        self.timeout.saturating_mul(self.failed_retry)
    }
}

/// Where a link leads and how it is watched.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The servers. None means the kubeconfig's own.
    pub servers: Vec<Server>,
    /// The order in which they are tried.
    pub balance: Balance,
    /// Dead-link detection.
    pub heartbeat: Heartbeat,
}

/// What is known of the link.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// A connection is being made, and nothing has failed yet. Requests wait.
    Connecting,
    /// The connection answers.
    Up,
    /// The link has been silent for too long to keep a reader waiting. Requests still go out.
    Doubtful,
    /// There is no connection, for the reason given. Requests fail at once.
    Down(Arc<str>),
}

impl State {
    /// Whether it is doubtful or down.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Doubtful | Self::Down(_))
    }
}

/// Whose credentials a request goes out with. Each has a connection of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Credential {
    /// The link's own.
    Own,
    /// None but those in the request's headers.
    InRequest,
}

/// What silence means while a response's body is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The body is due now: silence gets the link probed at once.
    Prompt,
    /// The body may pause, as a watch does.
    Stream,
}

/// Why a link could not be set up or a request got no response.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A setting cannot work.
    #[error("{0}")]
    Config(String),
    /// There is no connection.
    #[error("the control plane is unreachable: {0}")]
    Down(Arc<str>),
    /// The request was sent, and may or may not have arrived.
    #[error("the request to the control plane failed: {0}")]
    Failed(String),
}

impl Error {
    fn failed(error: &(dyn std::error::Error + 'static)) -> Self {
        Self::Failed(describe(error))
    }
}

/// A connection to the control plane that mends itself. Clones share it.
#[derive(Clone)]
pub struct Link {
    pool: Arc<Pool>,
    origin: Option<Arc<Origin>>,
    /// Requests wait while it is false.
    gate: Option<watch::Receiver<bool>>,
}

impl Link {
    /// The same link, on which [`send`](Self::send) waits while `open` is false and the link is
    /// not down.
    pub fn behind(&self, open: watch::Receiver<bool>) -> Self {
        Self { gate: Some(open), ..self.clone() }
    }

    async fn pass_gate(&self) -> Result<(), Error> {
        let Some(mut gate) = self.gate.clone() else { return Ok(()) };
        loop {
            tokio::select! {
                biased;
                true = async { gate.wait_for(|open| *open).await.is_ok() } => return Ok(()),
                () = self.down() => self.pool.primary().await?,
            };
        }
    }

    /// Follows the link's state.
    pub fn state(&self) -> watch::Receiver<State> {
        self.pool.state.subscribe()
    }

    /// Whether the connection answers.
    pub fn is_up(&self) -> bool {
        *self.pool.state.borrow() == State::Up
    }

    /// How long ago the link came back from being doubtful or down, or else was made.
    pub fn back_for(&self) -> Duration {
        bothy_daemon::lock(&self.pool.back_since).elapsed()
    }

    /// Whether the link is down, and a server has rejected its present credentials or shown a
    /// certificate that they do not trust.
    pub fn is_refused(&self) -> bool {
        matches!(*self.pool.state.borrow(), State::Down(_))
            && self.pool.dialer().is_some_and(|dialer| dialer.refused.load(Relaxed))
    }

    /// Resolves once the connection answers.
    pub async fn up(&self) {
        self.until(|state| *state == State::Up).await;
    }

    /// Resolves once the link is doubtful or down, which is when a cache should answer instead.
    pub async fn unreachable(&self) {
        self.until(State::is_unreachable).await;
    }

    /// Resolves once the link is down.
    pub async fn down(&self) {
        self.until(|state| matches!(state, State::Down(_))).await;
    }

    async fn until(&self, reached: impl FnMut(&State) -> bool) {
        // The sender lives in `self`, so the wait cannot fail.
        let _ = self.state().wait_for(reached).await;
    }

    /// A digest of who the link's credentials say it is. It survives their renewal.
    pub fn identity(&self) -> &str {
        self.pool.identity.get().map_or("", String::as_str)
    }

    /// The digests of the public keys of the certificate authorities that the link trusts, sorted
    /// and joined by commas. Empty if there are none.
    pub fn authority(&self) -> Arc<str> {
        self.pool.authority.borrow().clone()
    }

    /// Follows [`authority`](Self::authority). It changes just as the first connection under new
    /// authorities takes over: later requests use that one, and earlier streams run on.
    pub fn authorities(&self) -> watch::Receiver<Arc<str>> {
        self.pool.authority.subscribe()
    }

    /// The link's metrics.
    pub fn metrics(&self) -> &Metrics {
        &self.pool.metrics
    }

    /// Sends a request whose URI is a path and query.
    pub async fn send(
        &self,
        credential: Credential,
        request: Request<RequestBody>,
        pace: Pace,
    ) -> Result<Response<ResponseBody>, Error> {
        if self.gate.is_some() {
            // Boxed, so that the hub's many requests keep no room for it.
            Box::pin(self.pass_gate()).await?;
        }
        let (head, mut body) = request.into_parts();
        if head.method == Method::GET && body.is_end_stream() {
            // A server may retire a connection at any moment. That is no outage, so try the next.
            let slot = self.pool.slot(credential).await?;
            let connection = slot.connection().clone();
            match self.exchange(slot, Request::from_parts(head.clone(), body), pace).await {
                Err(_) if connection.is_retired() => body = full(Bytes::new()),
                answer => return answer,
            }
        }
        let slot = self.pool.slot(credential).await?;
        self.exchange(slot, Request::from_parts(head, body), pace).await
    }

    /// Credentials that no longer work are an outage, and no verdict on the request.
    async fn exchange(
        &self,
        slot: Slot,
        request: Request<RequestBody>,
        pace: Pace,
    ) -> Result<Response<ResponseBody>, Error> {
        let connection = slot.connection().clone();
        let response = slot.send(request, pace).await?;
        if response.status() == StatusCode::UNAUTHORIZED && connection.credential == Credential::Own
        {
            Box::pin(self.pool.check_rejection(&connection)).await?;
        }
        Ok(response)
    }

    /// Sends a request that asks for SPDY or WebSocket, which HTTP/2 cannot carry, on a connection
    /// of its own. Pass a 101 response to `hyper::upgrade::on`.
    pub async fn upgrade(
        &self,
        credential: Credential,
        request: Request<RequestBody>,
    ) -> Result<Response<Incoming>, Error> {
        let primary = self.pool.primary().await?;
        let (dialer, server) = (&primary.dialer, primary.server);
        let exchange = async {
            let (socket, _) =
                dialer.open(server, credential, Protocol::Http1).await.map_err(Error::Failed)?;
            let (mut sender, connection) =
                hyper::client::conn::http1::handshake(TokioIo::new(socket))
                    .await
                    .map_err(|e| Error::failed(&e))?;
            tokio::spawn(connection.with_upgrades());
            let request = dialer.address(server, credential, Protocol::Http1, request).await?;
            sender.send_request(request).await.map_err(|e| Error::failed(&e))
        };
        tokio::select! {
            response = exchange => response,
            () = self.down() => Err(Error::Failed("the link went down".into())),
        }
    }

    /// A kube client that sends over this link, and never retries by itself.
    pub fn kube_client(&self) -> kube::Client {
        kube_service::client(self.clone())
    }
}

/// The pause that a response asks for.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.trim().parse().ok()?;
    Some(Duration::from_secs(seconds).min(MAX_RETRY_AFTER))
}
