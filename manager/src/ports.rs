//! `/metrics`, `/healthz` and `/readyz`.

use std::{future::ready, net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use bothy_daemon::{
    election::Standing,
    probes::{self, Check, route},
    server,
    shutdown::vital,
};
use bothy_link::{Link, State};
use http::{Request, StatusCode};
use prometheus_client::registry::Registry;
use tokio::{net::TcpListener, sync::watch};
use tokio_util::sync::CancellationToken;

use crate::context::Shared;

pub struct Ports {
    metrics: Option<TcpListener>,
    probes: Option<TcpListener>,
}

impl Ports {
    pub async fn bind(metrics: Option<SocketAddr>, probes: Option<SocketAddr>) -> Result<Self> {
        Ok(Self {
            metrics: listen(metrics, "metrics-addr").await?,
            probes: listen(probes, "health-probe-addr").await?,
        })
    }

    pub fn serve(self, registry: Registry, readiness: Readiness, until: &CancellationToken) {
        if let Some(listener) = self.metrics {
            let registry = Arc::new(registry);
            let handler =
                move |request| ready(route(&request, &["/metrics"], || server::metrics(&registry)));
            tokio::spawn(vital(server::serve(listener, until.clone(), handler)));
        }
        if let Some(listener) = self.probes {
            let handler = move |request: Request<_>| {
                let query = request.uri().query().unwrap_or_default();
                ready(route(&request, &["/healthz", "/readyz"], || match request.uri().path() {
                    "/readyz" => probes::readiness(readiness.checks(), query),
                    // A restart does not bring an API server back.
                    _ => server::text(StatusCode::OK, "ok"),
                }))
            };
            tokio::spawn(vital(server::serve(listener, until.clone(), handler)));
        }
    }
}

async fn listen(address: Option<SocketAddr>, flag: &str) -> Result<Option<TcpListener>> {
    let Some(address) = address else { return Ok(None) };
    let bound = probes::bind(address).await;
    bound.map(Some).with_context(|| format!("cannot listen on {address} (--{flag})"))
}

#[derive(Clone)]
pub struct Readiness {
    pub link: Link,
    pub standing: watch::Receiver<Standing>,
    pub webhooks: Option<watch::Receiver<Check>>,
    pub shared: Arc<Shared>,
}

impl Readiness {
    fn checks(&self) -> Vec<(&'static str, Check)> {
        let link = match &*self.link.state().borrow() {
            State::Down(cause) => Err(cause.to_string()),
            State::Up => Ok("up".into()),
            State::Connecting | State::Doubtful => Err("the API server has yet to answer".into()),
        };
        let mut checks = vec![("link", link), ("election", self.standing.borrow().check())];
        checks.extend(self.webhooks.as_ref().map(|check| ("webhooks", check.borrow().clone())));
        let faults = self.shared.faults.present().into_iter();
        checks.extend(faults.map(|(controller, why)| (controller, Err(why))));
        checks
    }
}
