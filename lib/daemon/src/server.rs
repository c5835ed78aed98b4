//! An HTTP/1.1 listener on which no client, however slow or stuck, can hold up another.

mod budget;
mod socket;

use std::{convert::Infallible, future::poll_fn, io, net::SocketAddr, pin::Pin, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::registry::Registry;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::yield_now,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use budget::{Budget, Seat, Source, descriptors};
pub use socket::Socket;

/// A request's line and headers may take this much.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a request's headers, and so for an idle connection: well clear of kubelet's 10 s rhythm.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CONNECTIONS: usize = 8192;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const OVERLOADED: &[u8] = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nConnection: close\r\n\r\ntoo many connections\n";

/// The body of a response.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// The life of one connection.
pub type Conversation = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A response that is being made.
pub type Answering = Pin<Box<dyn Future<Output = Response<Body>> + Send>>;

type Handler = Box<dyn Fn(Request<Incoming>) -> Answering + Send>;

trait Stream: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Stream for T {}

/// A body that is already whole.
pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// A response of the given type.
pub fn respond(status: StatusCode, content_type: HeaderValue, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response
}

/// A plain-text response.
pub fn text(status: StatusCode, text: impl Into<Bytes>) -> Response<Body> {
    respond(status, HeaderValue::from_static("text/plain; charset=utf-8"), full(text))
}

/// `value` as JSON.
pub fn json(value: &impl serde::Serialize) -> Response<Body> {
    match serde_json::to_vec(value) {
        Ok(body) => {
            respond(StatusCode::OK, HeaderValue::from_static("application/json"), full(body))
        }
        Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    }
}

/// The answer to any method but `method`.
pub fn only(method: &'static str) -> Response<Body> {
    let mut refusal =
        text(StatusCode::METHOD_NOT_ALLOWED, format!("only {method} is allowed here\n"));
    refusal.headers_mut().insert(http::header::ALLOW, HeaderValue::from_static(method));
    refusal
}

/// The answer to `GET /metrics`.
pub fn metrics(registry: &Registry) -> Response<Body> {
    let mut page = String::new();
    match prometheus_client::encoding::text::encode(&mut page, registry) {
        Ok(()) => {
            let format = HeaderValue::from_static(
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            );
            respond(StatusCode::OK, format, full(merge_families(&page)))
        }
        Err(error) => text(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
    }
}

/// Joins the families of one name, which the format forbids to repeat and the encoder does not join.
fn merge_families(page: &str) -> String {
    let mut families = std::collections::BTreeMap::<&str, String>::new();
    let (mut name, mut repeated) = ("", false);
    for line in page.split_inclusive('\n').filter(|line| !line.starts_with("# EOF")) {
        if let Some(help) = line.strip_prefix("# HELP ") {
            name = help.split(' ').next().unwrap_or_default();
            repeated = families.contains_key(name);
        }
        if !(repeated && line.starts_with('#')) {
            families.entry(name).or_default().push_str(line);
        }
    }
    families.into_values().collect::<String>() + "# EOF\n"
}

/// Serves `listener` until `shutdown`, then gives requests under way a moment to finish.
pub async fn serve<H, F>(listener: TcpListener, shutdown: CancellationToken, handler: H)
where
    H: Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let budget = Budget::new(descriptors(2, MAX_CONNECTIONS), 1);
    let stop = shutdown.clone();
    accept(listener, &shutdown, move |stream, _| {
        let Some(seat) = budget.seat(Source::Unknown) else {
            turn_away(stream);
            return None;
        };
        Some(converse(Socket::new(stream, seat), stop.clone(), handler.clone()))
    })
    .await;
}

/// Runs what `admit` makes of each connection until `shutdown`, and for a moment after it.
pub async fn accept(
    listener: TcpListener,
    shutdown: &CancellationToken,
    mut admit: impl FnMut(TcpStream, SocketAddr) -> Option<Conversation>,
) {
    let connections = TaskTracker::new();
    while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, peer)) => match admit(stream, peer) {
                Some(conversation) => drop(connections.spawn(conversation)),
                // A flood of connections must leave time for those that were admitted.
                None => yield_now().await,
            },
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
    drop(listener);
    connections.close();
    let _ = timeout(DRAIN_TIMEOUT, connections.wait()).await;
}

/// Tells a client of plain HTTP that there is no room for it.
pub fn turn_away(stream: TcpStream) {
    let _ = stream.into_std().and_then(|mut stream| io::Write::write(&mut stream, OVERLOADED));
}

/// Answers the requests on one connection, which is a [`Socket`] or TLS on top of one.
pub fn converse<H, F>(
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
    shutdown: CancellationToken,
    handler: H,
) -> Conversation
where
    H: Fn(Request<Incoming>) -> F + Send + 'static,
    F: Future<Output = Response<Body>> + Send + 'static,
{
    // All is boxed, so that the program holds one copy of hyper's server, and so that a connection
    // that only streams a watch keeps no room for the handler's future.
    http(Box::pin(stream), shutdown, Box::new(move |request| Box::pin(handler(request))))
}

fn http(
    stream: Pin<Box<dyn Stream>>,
    shutdown: CancellationToken,
    handler: Handler,
) -> Conversation {
    let service = service_fn(move |request| {
        let response = handler(request);
        async move { Ok::<_, Infallible>(response.await) }
    });
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades();
    let mut stop = Some(Box::pin(shutdown.cancelled_owned()));
    // The compiler cannot prove an async block that holds this connection to be `Send`.
    Box::pin(poll_fn(move |cx| {
        if stop.take_if(|stop| stop.as_mut().poll(cx).is_ready()).is_some() {
            Pin::new(&mut connection).graceful_shutdown();
        }
        Pin::new(&mut connection).poll(cx).map(|ended| {
            if let Err(error) = ended {
                tracing::trace!(%error, "a client's connection ended");
            }
        })
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_registered_twice_is_described_once() {
        let family = |name, role| {
            format!("# HELP {name} x.\n# TYPE {name} gauge\n{name}{{role=\"{role}\"}} 1\n")
        };
        let page =
            [family("a", "node"), family("b", "node"), family("a", "member")].concat() + "# EOF\n";
        let merged =
            family("a", "node") + "a{role=\"member\"} 1\n" + &family("b", "node") + "# EOF\n";
        assert_eq!(merge_families(&page), merged);
    }
}
