//! The ports for probes and metrics.

use std::{
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
};

use http::{Method, Request, Response, StatusCode};
use tokio::net::TcpListener;

use crate::server::{self, Body};

/// A note on something that is well, or what is wrong with it.
pub type Check = Result<String, String>;

/// Listens on `address`, where `[::]` means every address, also on a machine without IPv6.
pub async fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    match TcpListener::bind(address).await {
        Err(error)
            if address.ip() == Ipv6Addr::UNSPECIFIED && error.kind() != ErrorKind::AddrInUse =>
        {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    }
}

/// Gives `answer` to a GET of one of `paths`, and an error to the rest.
pub fn route<B>(
    request: &Request<B>,
    paths: &[&str],
    answer: impl FnOnce() -> Response<Body>,
) -> Response<Body> {
    if !paths.contains(&request.uri().path()) {
        server::text(StatusCode::NOT_FOUND, format!("this port serves {}\n", paths.join(" and ")))
    } else if !matches!(*request.method(), Method::GET | Method::HEAD) {
        server::text(StatusCode::METHOD_NOT_ALLOWED, "use GET\n")
    } else {
        answer()
    }
}

/// One line for each check. As in Kubernetes, `exclude=NAME` in the query leaves one out.
pub fn readiness<'a>(
    checks: impl IntoIterator<Item = (&'a str, Check)>,
    query: &str,
) -> Response<Body> {
    let (mut status, mut text) = (StatusCode::OK, String::new());
    for (name, outcome) in checks {
        let excluded = query.split('&').any(|pair| pair.strip_prefix("exclude=") == Some(name));
        text += &match outcome {
            Ok(note) => format!("[+]{name} ok: {note}\n"),
            Err(why) if excluded => format!("[+]{name} excluded: {why}\n"),
            Err(why) => {
                status = StatusCode::SERVICE_UNAVAILABLE;
                format!("[-]{name} failed: {why}\n")
            }
        };
    }
    server::text(status, text)
}
