//! Requests to the agent on this machine.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use clap::Args;
use http::{Method, Request, StatusCode, header::HOST};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::{net::TcpStream, time::timeout};

/// Above the agent's own patience with the control plane, so that its explanation arrives first.
const DEADLINE: Duration = Duration::from_secs(150);
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 64 << 20;
/// The node role's admin port, and the member role's probe port.
const USUAL_PORTS: [u16; 2] = [10267, 10357];

#[derive(Args, Clone, Copy)]
pub struct Address {
    /// The agent's admin port, or a member's probe port [default: 127.0.0.1:10267, then :10357]
    #[arg(long, global = true, value_name = "IP:PORT")]
    address: Option<SocketAddr>,
}

impl Address {
    /// The agent at the address that was given, or else at the first usual one that listens.
    pub async fn find(self) -> Admin {
        let usual = USUAL_PORTS.map(|port| Admin(([127, 0, 0, 1], port).into()));
        if let Some(address) = self.address {
            return Admin(address);
        }
        for admin in usual {
            if admin.connect().await.is_ok() {
                return admin;
            }
        }
        usual[0]
    }
}

/// An agent's admin port.
#[derive(Clone, Copy)]
pub struct Admin(pub SocketAddr);

impl Admin {
    pub async fn get<T: DeserializeOwned>(self, path: &str) -> Result<T> {
        self.json(Method::GET, path).await
    }

    /// An answer other than 200 is an error, in the agent's words.
    pub async fn json<T: DeserializeOwned>(self, method: Method, path: &str) -> Result<T> {
        let (address, (status, body)) = (self.0, self.send(method, path, Bytes::new()).await?);
        let words = String::from_utf8_lossy(&body);
        match status {
            StatusCode::OK => serde_json::from_slice(&body)
                .with_context(|| format!("{address} does not answer as bothy-agent")),
            StatusCode::NOT_FOUND => bail!(
                "{address} has no {path}: it is YurtHub, an older bothy-agent or another program"
            ),
            StatusCode::FORBIDDEN => bail!("{}; try it as root", words.trim()),
            _ => bail!("{}", words.trim()),
        }
    }

    /// An error means that there was no answer.
    pub async fn send(
        self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> Result<(StatusCode, Bytes)> {
        let answer = timeout(DEADLINE, self.exchange(method, path, body)).await;
        answer.unwrap_or_else(|_| Err(anyhow!("it does not answer"))).map_err(|error| {
            let hint = "is bothy-agent running? --address names its admin port";
            anyhow!("cannot reach {}: {error:#}; {hint}", self.0)
        })
    }

    async fn connect(self) -> Result<TcpStream> {
        Ok(timeout(CONNECT_DEADLINE, TcpStream::connect(self.0)).await??)
    }

    async fn exchange(
        self,
        method: Method,
        path: &str,
        body: Bytes,
    ) -> Result<(StatusCode, Bytes)> {
        let stream = TokioIo::new(self.connect().await?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        let request = Request::builder().method(method).uri(path).header(HOST, self.0.to_string());
        let (head, body) = sender.send_request(request.body(Full::new(body))?).await?.into_parts();
        let body = Limited::new(body, MAX_BYTES).collect().await;
        Ok((head.status, body.map_err(anyhow::Error::from_boxed)?.to_bytes()))
    }
}
