//! Why a port refused, for the client, the metrics and the log.

use std::{
    fmt,
    net::IpAddr,
    sync::Mutex,
    time::{Duration, Instant},
};

use bothy_daemon::{lock, server::Source};
use prometheus_client::metrics::{counter::Counter, family::Family};

/// Each port logs each reason at most this often.
const LOG_EVERY: Duration = Duration::from_secs(60);

type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Port {
    Plain,
    Admin,
    Pods,
    Pool,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    User(u32),
    /// No process of this machine holds the other end of the connection.
    NotLocal,
    CrossOrigin,
    Host,
    Full(Source),
    NoCertificate,
    Handshake(IpAddr, String),
    /// A node that is not in the pool.
    Stranger(String),
}

impl Refusal {
    fn reason(&self) -> &'static str {
        match self {
            Self::User(_) => "user",
            Self::NotLocal => "not_local",
            Self::CrossOrigin => "cross_origin",
            Self::Host => "host",
            Self::Full(_) => "connections",
            Self::NoCertificate => "no_certificate",
            Self::Handshake(..) => "handshake",
            Self::Stranger(_) => "other_pool",
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(uid) => {
                write!(f, "user {uid} may not act as the node: it is not in --allowed-users")
            }
            Self::NotLocal => f.write_str(
                "the connection does not come straight from a process on the node's network, \
                 so its user is unknown",
            ),
            Self::CrossOrigin => f.write_str(
                "the request comes from a web page of another origin, \
                 as its Origin or Sec-Fetch-Site header says",
            ),
            Self::Host => f.write_str(
                "the Host header must be an IP address or localhost, \
                 since a web page can point any other name at this port",
            ),
            Self::Full(Source::User(uid)) => write!(f, "no room for a connection of user {uid}"),
            Self::Full(Source::Address(ip)) => write!(f, "no room for a connection from {ip}"),
            Self::Full(Source::Unknown) => f.write_str("no room for a connection"),
            Self::NoCertificate => f.write_str("there is no serving certificate yet"),
            Self::Handshake(ip, why) => write!(f, "the TLS handshake with {ip} failed: {why}"),
            Self::Stranger(node) => write!(f, "the node {node:?} is not in this hub's pool"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Refusals {
    pub(super) counts: Family<Labels, Counter>,
    logged: Mutex<Vec<(Port, &'static str, Instant)>>,
}

impl Refusals {
    pub fn note(&self, port: Port, refusal: &Refusal) {
        let reason = refusal.reason();
        let name = match port {
            Port::Plain => "plain",
            Port::Admin => "admin",
            Port::Pods => "pods",
            Port::Pool => "multiplexer",
        };
        let labels = vec![("port", name.into()), ("reason", reason.into())];
        let so_far = self.counts.get_or_create(&labels).inc() + 1;
        if self.is_due(port, reason, Instant::now()) {
            tracing::warn!(port = name, so_far, "refused: {refusal}");
        }
    }

    fn is_due(&self, port: Port, reason: &'static str, now: Instant) -> bool {
        let mut logged = lock(&self.logged);
        logged.retain(|(.., at)| now.duration_since(*at) < LOG_EVERY);
        let due = !logged.iter().any(|line| (line.0, line.1) == (port, reason));
        if due {
            logged.push((port, reason, now));
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_port_logs_each_reason_once_a_minute() {
        let (refusals, start) = (Refusals::default(), Instant::now());
        for (port, reason, second, due) in [
            (Port::Plain, "user", 0, true),
            (Port::Plain, "user", 1, false),
            (Port::Plain, "host", 2, true),
            (Port::Admin, "user", 3, true),
            (Port::Plain, "user", 59, false),
            (Port::Plain, "user", 60, true),
            (Port::Plain, "host", 61, false),
        ] {
            let now = start + Duration::from_secs(second);
            assert_eq!(refusals.is_due(port, reason, now), due, "{reason} at {second}");
        }
    }
}
