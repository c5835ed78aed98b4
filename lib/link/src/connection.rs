//! One HTTP/2 connection: its streams, its probes, and the verdict on its silence.

use std::{
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use bothy_daemon::{describe, server::full};
use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, Uri, header::USER_AGENT};
use http_body_util::{BodyExt, Limited};
use hyper::{
    body::{Body, Frame, Incoming, SizeHint},
    client::conn::http2,
};
use hyper_util::rt::TokioIo;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Credential, Error, Heartbeat, Pace, RequestBody, Timestamp, clock,
    dial::{Dialer, Protocol},
    vitals::{Vitals, Waiter},
};

/// What one stalled reader can make us buffer, and what one stream carries per round trip.
const STREAM_WINDOW: u32 = 512 << 10;
/// kube-apiserver's limit, assumed until the server has stated its own.
const USUAL_STREAMS: usize = 100;
/// Bounds the connection's window, which must cover every stream or stalled ones block the rest.
const MAX_STREAMS: usize = 1000;
/// Kept free for a probe, and for streams whose end the server has yet to hear of.
const SPARE_STREAMS: usize = 4;
const SILENCE_CHECK: Duration = Duration::from_millis(100);

pub(crate) struct Connection {
    pub server: usize,
    pub credential: Credential,
    pub vitals: Arc<Vitals>,
    pub dialer: Arc<Dialer>,
    /// Why the server no longer takes our credentials. Streams that it has admitted run on.
    pub rejection: watch::Sender<Option<String>>,
    sender: http2::SendRequest<RequestBody>,
    streams: AtomicUsize,
    capacity: Arc<AtomicUsize>,
    /// Cancelled once the connection takes no new streams.
    retired: CancellationToken,
    /// Cancelling it closes the socket and fails every stream.
    severed: CancellationToken,
}

/// Why a connection is no longer used.
pub(crate) enum End {
    /// The server closed it, or asked for a new one.
    Retired,
    /// It does not work, for this reason.
    Failed(String),
}

/// What a server said to a probe.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readiness {
    Ready,
    NotReady,
}

/// Runs hyper's tasks until the connection is severed, since nothing else stops them.
#[derive(Clone)]
struct Severable(CancellationToken);

impl<F: Future<Output: Send> + Send + 'static> hyper::rt::Executor<F> for Severable {
    fn execute(&self, task: F) {
        tokio::spawn(self.0.clone().run_until_cancelled_owned(task));
    }
}

impl Connection {
    /// Connects. Cancelling `session` severs the connection.
    pub async fn open(
        dialer: &Arc<Dialer>,
        server: usize,
        credential: Credential,
        session: &CancellationToken,
    ) -> Result<Arc<Self>, String> {
        let (socket, vitals) = dialer.open(server, credential, Protocol::Http2).await?;
        let severed = session.child_token();
        let (sender, driver) = http2::Builder::new(Severable(severed.clone()))
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(STREAM_WINDOW * MAX_STREAMS as u32)
            .max_header_list_size(1 << 20)
            .handshake(TokioIo::new(socket))
            .await
            .map_err(|error| describe(&error))?;
        let (retired, capacity) =
            (severed.child_token(), Arc::new(AtomicUsize::new(USUAL_STREAMS)));
        let (retire, stated) = (retired.clone().drop_guard(), capacity.clone());
        tokio::spawn(async move {
            let (_retire, mut driver) = (retire, pin!(driver));
            let _ = std::future::poll_fn(|cx| {
                stated.store(driver.current_max_send_streams().min(MAX_STREAMS), Relaxed);
                driver.as_mut().poll(cx)
            })
            .await;
        });
        let (dialer, streams) = (dialer.clone(), AtomicUsize::new(0));
        Ok(Arc::new(Self {
            server,
            credential,
            vitals,
            dialer,
            rejection: watch::Sender::default(),
            sender,
            streams,
            capacity,
            retired,
            severed,
        }))
    }

    pub fn is_retired(&self) -> bool {
        self.retired.is_cancelled() || self.sender.is_closed() || self.rejection.borrow().is_some()
    }

    /// Resolves once a probe has met a 401, with the likely cause.
    pub async fn rejected(&self) -> String {
        let mut rejection = self.rejection.subscribe();
        // The sender lives in `self`, so the wait cannot fail.
        let cause = rejection.wait_for(Option::is_some).await;
        cause.ok().and_then(|cause| cause.clone()).unwrap_or_default()
    }

    pub fn is_idle(&self) -> bool {
        self.streams.load(Relaxed) == 0
    }

    pub fn sever(&self) {
        self.severed.cancel();
    }

    /// Room for one more stream, if there is any.
    pub fn slot(self: &Arc<Self>) -> Option<Slot> {
        let room = self.capacity.load(Relaxed).saturating_sub(SPARE_STREAMS).max(1);
        let taken = !self.is_retired()
            && self.streams.fetch_update(Relaxed, Relaxed, |n| (n < room).then_some(n + 1)).is_ok();
        taken.then(|| Slot { connection: self.clone(), primary: None })
    }

    async fn request(&self, request: Request<RequestBody>) -> Result<Response<Incoming>, Error> {
        let request =
            self.dialer.address(self.server, self.credential, Protocol::Http2, request).await?;
        let response =
            self.severed.run_until_cancelled(self.sender.clone().send_request(request)).await;
        response
            .ok_or_else(|| Error::Failed("the link went down".into()))?
            .map_err(|error| Error::failed(&error))
    }

    /// Asks the server whether it is ready, and tells `doubt` how its silence stands meanwhile.
    pub async fn probe(
        &self,
        heartbeat: &Heartbeat,
        doubt: impl Fn(bool),
    ) -> Result<Readiness, String> {
        let mut request = Request::new(full(Bytes::new()));
        *request.uri_mut() = Uri::from_static("/readyz");
        request
            .headers_mut()
            .insert(USER_AGENT, HeaderValue::from_static(crate::kube_service::AGENT));
        let mut answer = pin!(async {
            let (head, body) = self.request(request).await?.into_parts();
            // Reading it to the end spares the link a stream reset.
            let _ = Limited::new(body, 64 << 10).collect().await;
            Ok::<_, Error>(head)
        });
        let (mut heard, mut silence) = (self.vitals.heard(), Duration::ZERO);
        let head = loop {
            if let Ok(answer) = timeout(SILENCE_CHECK, &mut answer).await {
                break answer.map_err(|error| error.to_string())?;
            }
            // Counted in checks, not by the clock: while this process is paused it hears nothing.
            let last = std::mem::replace(&mut heard, self.vitals.heard());
            silence = if heard == last { silence + SILENCE_CHECK } else { Duration::ZERO };
            if silence >= heartbeat.patience() {
                return Err(format!("no answer for {:?}", heartbeat.patience()));
            }
            doubt(silence >= heartbeat.timeout);
        };
        doubt(false);
        let rejected = head.status == StatusCode::UNAUTHORIZED;
        if self.credential == Credential::Own {
            self.dialer.refused.store(rejected, Relaxed);
        }
        if rejected && self.credential == Credential::Own {
            let certificate = self.dialer.credentials.certificate.as_ref();
            let cause = clock::rejection(certificate, &head.headers, Timestamp::now());
            self.rejection.send_replace(Some(cause));
        }
        // A starting server forbids everything, even this, until it has read its roles.
        let starting = head.status == StatusCode::FORBIDDEN
            && self.credential == Credential::Own
            && !self.dialer.credentials.is_anonymous;
        let unready = starting || head.status.is_server_error();
        Ok(if unready { Readiness::NotReady } else { Readiness::Ready })
    }

    /// Probes whenever the connection falls quiet, until it ends. A server that was taken although
    /// `accepted` as not ready may stay so.
    pub async fn monitor(
        &self,
        heartbeat: &Heartbeat,
        mut accepted: Readiness,
        doubt: impl Fn(bool),
    ) -> End {
        let mut refusals = 0;
        while self
            .retired
            .run_until_cancelled(self.vitals.quiet(heartbeat.interval))
            .await
            .is_some()
        {
            let asked = Instant::now();
            match self.probe(heartbeat, &doubt).await {
                Ok(Readiness::Ready) => (accepted, refusals) = (Readiness::Ready, 0),
                Ok(Readiness::NotReady) => refusals += u32::from(accepted == Readiness::Ready),
                Err(_) if self.is_retired() && asked.elapsed() < heartbeat.timeout => break,
                Err(cause) => return End::Failed(cause),
            }
            if refusals >= heartbeat.failed_retry {
                return End::Failed("it is not ready".into());
            }
        }
        End::Retired
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.sever();
    }
}

/// One stream's share of a connection, which it keeps open.
pub(crate) struct Slot {
    connection: Arc<Connection>,
    /// The vitals of the connection that decides the link's state, when that is another.
    pub primary: Option<Arc<Vitals>>,
}

impl Slot {
    pub fn connection(&self) -> &Arc<Connection> {
        &self.connection
    }

    pub async fn send(
        self,
        request: Request<RequestBody>,
        pace: Pace,
    ) -> Result<Response<ResponseBody>, Error> {
        let waiters = (self.connection.vitals.waiter(), self.primary.as_ref().map(Vitals::waiter));
        let response = self.connection.request(request).await?;
        Ok(response.map(|body| ResponseBody {
            body,
            _waiters: (pace == Pace::Prompt).then_some(waiters),
            _slot: self,
        }))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.connection.streams.fetch_sub(1, Relaxed);
    }
}

/// The body of a response. It ends in an error when the link goes down.
pub struct ResponseBody {
    body: Incoming,
    _waiters: Option<(Waiter, Option<Waiter>)>,
    _slot: Slot,
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
