//! Requests to the agent's admin port.

use std::{net::SocketAddr, time::Duration};

use bothy_api::ota::{self, Action, Upgrade};
use bytes::Bytes;
use http::{Method, Request, StatusCode, header::HOST};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpStream, time::timeout};

use super::{Exit, Failure};

/// Above the agent's own patience with the control plane, so that its explanation arrives first.
const DEADLINE: Duration = Duration::from_secs(150);
const MAX_BYTES: usize = 4 << 20;

pub struct Agent(pub SocketAddr);

impl Agent {
    pub async fn upgrades(&self) -> Result<Vec<Upgrade>, Failure> {
        self.list(ota::UPGRADES).await
    }

    /// Costs the link two requests, where [`upgrades`](Self::upgrades) costs none but may lag.
    pub async fn latest(&self, namespace: &str) -> Result<Vec<Upgrade>, Failure> {
        self.list(&format!("{}?{}{namespace}", ota::UPGRADES, ota::LATEST)).await
    }

    async fn list(&self, path: &str) -> Result<Vec<Upgrade>, Failure> {
        let body = self.ask(Method::GET, path).await?;
        serde_json::from_slice(&body).map_err(|error| {
            Failure(
                Exit::Unreachable,
                format!("{} does not answer as bothy-agent: {error}", self.0),
            )
        })
    }

    pub async fn request(&self, action: Action, of: &Upgrade) -> Result<(), Failure> {
        self.ask(Method::POST, &action.path(&of.namespace, &of.pod)).await.map(drop)
    }

    async fn ask(&self, method: Method, path: &str) -> Result<Bytes, Failure> {
        let address = self.0;
        let answer = timeout(DEADLINE, self.exchange(method, path)).await;
        let answer = answer.unwrap_or_else(|_| Err(anyhow::anyhow!("it does not answer")));
        let (status, body) = answer.map_err(|error| {
            let hint = "is bothy-agent running? --address names its admin port";
            Failure(Exit::Unreachable, format!("cannot reach {address}: {error:#}; {hint}"))
        })?;
        let words = || String::from_utf8_lossy(&body).trim().to_owned();
        match status {
            StatusCode::OK => Ok(body),
            StatusCode::NOT_FOUND => Err(Failure(
                Exit::Unreachable,
                format!("{address} is not the admin port of a bothy-agent: it has no {path}"),
            )),
            StatusCode::SERVICE_UNAVAILABLE => Err(Failure(Exit::Unreachable, words())),
            _ => Err(Failure(Exit::Refused, words())),
        }
    }

    async fn exchange(&self, method: Method, path: &str) -> anyhow::Result<(StatusCode, Bytes)> {
        let stream = TokioIo::new(TcpStream::connect(self.0).await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        let request = Request::builder().method(method).uri(path).header(HOST, self.0.to_string());
        let (head, body) =
            sender.send_request(request.body(Empty::<Bytes>::new())?).await?.into_parts();
        let body = Limited::new(body, MAX_BYTES).collect().await;
        Ok((head.status, body.map_err(anyhow::Error::from_boxed)?.to_bytes()))
    }
}
