//! The agent's routes for upgrades.

use std::net::SocketAddr;

use bothy_api::ota::{self, Action, Upgrade};
use bytes::Bytes;
use http::{Method, StatusCode};

use super::{Exit, Failure};
use crate::admin::Admin;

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
        let answer = Admin(address).send(method, path, Bytes::new()).await;
        let (status, body) =
            answer.map_err(|error| Failure(Exit::Unreachable, error.to_string()))?;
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
}
