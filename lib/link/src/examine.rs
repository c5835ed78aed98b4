//! Takes the way to each server step by step, to tell which step fails.

use std::{net::IpAddr, time::Duration};

use bothy_daemon::{describe, server::full};
use bytes::Bytes;
use http::Request;
use hyper_util::rt::TokioIo;
use tokio::{net::lookup_host, time::timeout};

use crate::{
    Credential, Link, Server, Timestamp, clock,
    dial::{Dialer, Protocol},
};

const PATIENCE: Duration = Duration::from_secs(10);

/// What was found of one server.
#[derive(Clone, Debug)]
pub struct Exam {
    /// Which one.
    pub server: Server,
    /// The name that this machine must resolve: the server's, or its proxy's.
    pub host: String,
    /// What that resolves to.
    pub addresses: Result<Vec<IpAddr>, String>,
    /// How many seconds the server's clock is ahead, once it has answered over TLS that the link
    /// trusts. None without addresses, or without a CA to trust.
    pub skew: Option<Result<i64, String>>,
}

impl Link {
    /// The servers that the link tries.
    pub fn servers(&self) -> Vec<Server> {
        self.pool.dialer().map_or_else(|| self.pool.settings.servers.clone(), |it| it.servers())
    }

    /// Tries each server afresh, on connections of its own.
    pub async fn examine(&self) -> Vec<Exam> {
        let dialer = self.pool.dialer();
        let exams = self.servers().into_iter().enumerate();
        let exams = exams.map(|(place, server)| examine(dialer.as_deref(), place, server));
        futures::future::join_all(exams).await
    }
}

async fn examine(dialer: Option<&Dialer>, place: usize, server: Server) -> Exam {
    let host = dialer.and_then(|it| it.proxy_host(place)).unwrap_or(server.host()).to_owned();
    let addresses = match timeout(PATIENCE, lookup_host((host.as_str(), 0))).await {
        Ok(Ok(found)) => Ok(found.map(|address| address.ip()).collect()),
        Ok(Err(error)) => Err(describe(&error)),
        Err(_) => Err("the lookup timed out".into()),
    };
    let skew = match dialer.filter(|_| addresses.is_ok()) {
        Some(dialer) => Some(skew(dialer, place).await),
        None => None,
    };
    Exam { server, host, addresses, skew }
}

/// Any answer has a date, so it asks without credentials, which may be what is at fault.
async fn skew(dialer: &Dialer, place: usize) -> Result<i64, String> {
    let (tls, _) = dialer.open(place, Credential::InRequest, Protocol::Http1).await?;
    let ask = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(tls)).await?;
        tokio::spawn(connection);
        let request = Request::get("/version").body(full(Bytes::new()))?;
        let request =
            dialer.address(place, Credential::InRequest, Protocol::Http1, request).await?;
        Ok::<_, bothy_daemon::BoxError>(sender.send_request(request).await?)
    };
    let answer = timeout(PATIENCE, ask).await.map_err(|_| "it does not answer")?;
    let date = clock::date(answer.map_err(|error| describe(&*error))?.headers());
    Ok(date.ok_or("its answer has no date")?.as_second() - Timestamp::now().as_second())
}
