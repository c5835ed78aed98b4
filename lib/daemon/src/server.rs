//! An HTTP/1.1 listener on which no client, however slow or stuck, can hold up another.

use std::{
    convert::Infallible,
    io,
    pin::{Pin, pin},
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use prometheus_client::registry::Registry;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    time::{Sleep, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

/// A request's line and headers may take this much.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// For a request's headers, and so for an idle connection: well clear of kubelet's 10 s rhythm.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
/// A client that takes no byte of its response for this long is dropped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// Every watch is a connection, and kubelet watches each Secret and ConfigMap by itself.
const MAX_CONNECTIONS: usize = 8192;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const OVERLOADED: &[u8] = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nConnection: close\r\n\r\ntoo many connections\n";

/// The body of a response.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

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
    let (connections, limit) = (TaskTracker::new(), connection_limit());
    while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) if connections.len() < limit => {
                connections.spawn(converse(socket, shutdown.clone(), handler.clone()));
            }
            Ok((socket, _)) => {
                let _ = socket
                    .into_std()
                    .and_then(|mut socket| io::Write::write(&mut socket, OVERLOADED));
            }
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

/// Takes all the descriptors that the process may have, and leaves half for upstream and the store.
fn connection_limit() -> usize {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return MAX_CONNECTIONS };
    let allowed = if setrlimit(Resource::RLIMIT_NOFILE, hard, hard).is_ok() { hard } else { soft };
    usize::try_from(allowed / 2).unwrap_or(usize::MAX).min(MAX_CONNECTIONS)
}

async fn converse<H, F>(socket: TcpStream, shutdown: CancellationToken, handler: H)
where
    H: Fn(Request<Incoming>) -> F + Send + 'static,
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let _ = socket.set_nodelay(true);
    let service = service_fn(move |request| {
        // Boxed, so that a connection that only streams a watch does not keep room for this future.
        let response = Box::pin(handler(request));
        async move { Ok::<_, Infallible>(response.await) }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIMEOUT)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(Impatient { socket, stalled: None }), service)
            .with_upgrades()
    );
    let ended = match shutdown.run_until_cancelled(connection.as_mut()).await {
        Some(ended) => ended,
        None => {
            connection.as_mut().graceful_shutdown();
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::trace!(%error, "a client's connection ended");
    }
}

/// A socket whose writes fail once they have made no progress for [`WRITE_TIMEOUT`].
struct Impatient {
    socket: TcpStream,
    stalled: Option<Pin<Box<Sleep>>>,
}

impl Impatient {
    fn limit(
        &mut self,
        cx: &mut Context<'_>,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.stalled = None;
            return written;
        }
        let stalled = self.stalled.get_or_insert_with(|| Box::pin(sleep(WRITE_TIMEOUT)));
        stalled
            .as_mut()
            .poll(cx)
            .map(|()| Err(io::Error::new(io::ErrorKind::TimedOut, "the client stopped reading")))
    }
}

impl AsyncRead for Impatient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(cx, buf)
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write(cx, buf);
        self.limit(cx, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.socket).poll_write_vectored(cx, bufs);
        self.limit(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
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
