//! Admission webhooks. Every replica serves them, and all fail open.
//!
//! To add one, write its module and put it in [`ALL`].

mod certificate;
mod configuration;
mod host_network;
mod mounted;
mod readiness;
mod registrar;
mod server;
mod settings;

use std::sync::Arc;

use anyhow::{Context as _, Result};
use bothy_daemon::{election::Standing, probes::Check, shutdown::vital};
use bothy_link::Link;
use bothy_rest::{Limiter, Rest};
use futures::future::BoxFuture;
use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::warn;

use crate::client;
use certificate::Source;
use registrar::Registrar;
use server::Server;
pub use settings::{Settings, keeps_endpoints_ready};

const ALL: &[Hook] = &[host_network::HOOK, readiness::HOOK];

/// A mutating webhook.
#[derive(Debug)]
struct Hook {
    /// Its path, and the start of its name in the configuration.
    name: &'static str,
    /// What `--disable-independent-webhooks` calls it.
    switch: &'static str,
    /// The controller without which it must not run.
    controller: Option<&'static str>,
    operation: &'static str,
    /// One of the core group.
    resource: &'static str,
    /// In CEL: the requests that the API server is to send.
    condition: &'static str,
    review: for<'a> fn(&'a Request<'a>, &'a Rest) -> BoxFuture<'a, Result<Patch>>,
}

/// The operations of a JSON Patch.
type Patch = Vec<Value>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: String,
    #[serde(borrow)]
    object: &'a RawValue,
    #[serde(borrow, default)]
    old_object: Option<&'a RawValue>,
}

/// Serves the webhooks and keeps them registered. Returns the check for `/readyz`, if any are served.
pub async fn start(
    settings: Settings,
    in_pod: bool,
    link: &Link,
    standing: watch::Receiver<Standing>,
    registry: &mut Registry,
    until: &CancellationToken,
) -> Result<Option<watch::Receiver<Check>>> {
    let Settings { hooks, route, chosen, files, versions } = settings;
    // A limit of its own: admission must not queue behind the controllers, nor they behind it.
    let api = Rest::new(client::over(link, Limiter::new(100.0, 200)));
    if hooks.is_empty() {
        tokio::spawn(registrar::withdraw(api));
        return Ok(None);
    }
    if !in_pod && !chosen {
        warn!(
            "no webhooks are served: outside a pod they need --webhook-url. Endpoints of \
             autonomous nodes will flap at a cut, and pods will not avoid hostNetwork pools"
        );
        return Ok(None);
    }
    let address = route.listener();
    let listener = bothy_daemon::probes::bind(address).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {address} (--webhook-port)"))?;
    let source = Source { host: route.host(), versions, files };
    let certificate = source.obtain().context("the webhooks have no certificate (--cert-dir)")?;
    let expiry = Gauge::default();
    expiry.set(certificate.expiry);
    // A self-signed one is short-lived by design, and would only set off alerts.
    if source.files.is_some() {
        let registry = registry.sub_registry_with_label(("certificate".into(), "webhook".into()));
        let name = "bothy_certificate_expiry_timestamp_seconds";
        registry.register(name, "When it expires", expiry.clone());
    }
    let certificate = watch::Sender::new(Arc::new(certificate));
    let server = Server::new(hooks.clone(), api.clone(), registry);
    tokio::spawn(vital(server.serve(listener, certificate.subscribe(), until.clone())));

    let check = watch::Sender::new(Err("they have yet to be registered".into()));
    let checked = check.subscribe();
    let registrar = Registrar { api, hooks, route, standing, source, certificate, expiry, check };
    tokio::spawn(vital(registrar.run()));
    Ok(Some(checked))
}
