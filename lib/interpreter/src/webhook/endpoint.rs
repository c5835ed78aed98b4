//! Where a webhook is, and one bounded HTTPS exchange with it.

use std::{net::IpAddr, sync::OnceLock, time::Duration};

use bothy_api::interpreter::Webhook;
use bothy_daemon::describe;
use k8s_openapi::api::admissionregistration::v1::ServiceReference;
use reqwest::{
    Client, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{ACCEPT, CONTENT_TYPE},
    redirect::Policy,
};
use rustls::ClientConfig;
use serde_json::Value;

use super::trust;
use crate::{Error, Result, object::text};

const LARGEST_ANSWER: usize = 4 << 20;

#[derive(Debug)]
pub struct Endpoint {
    /// What to dial, if not the host of the URL, which the certificate must name either way.
    pub host: Option<String>,
    url: Url,
    direct: bool,
    timeout: Duration,
    /// `None` trusts the system's authorities.
    tls: Option<ClientConfig>,
    /// Made on first use: most webhooks are for the control plane's operations only.
    client: OnceLock<Result<Client>>,
}

impl Endpoint {
    pub fn new(hook: &Webhook, services: &[Value]) -> Result<Self> {
        if !hook.interpreter_context_versions.iter().any(|version| version == "v1alpha1") {
            return Err(Error::new("interpreterContextVersions must include v1alpha1"));
        }
        let seconds = hook.timeout_seconds.unwrap_or(10);
        if !(1..=30).contains(&seconds) {
            return Err(Error::new("timeoutSeconds must be from 1 to 30"));
        }
        let config = &hook.client_config;
        let (url, host) = match (&config.service, &config.url) {
            (Some(service), _) => (service_url(service), service_host(service, services)?),
            (None, Some(url)) => (url.clone(), None),
            (None, None) => return Err(Error::new("clientConfig needs a url or a service")),
        };
        let mut url = Url::parse(&url).map_err(|error| Error::new(error).within("bad address"))?;
        if url.scheme() != "https" || !url.username().is_empty() || url.password().is_some() {
            return Err(Error::new("the url must start with https:// and name no user"));
        }
        url.query_pairs_mut().append_pair("timeout", &format!("{seconds}s"));
        let bundle = config.ca_bundle.as_ref().filter(|bundle| !bundle.0.is_empty());
        Ok(Self {
            host,
            direct: config.service.is_some() || is_loopback(&url),
            url,
            timeout: Duration::from_secs(seconds.unsigned_abs().into()),
            tls: bundle.map(|bundle| trust::only(&bundle.0)).transpose()?,
            client: OnceLock::new(),
        })
    }

    pub async fn post(&self, body: String) -> Result<Vec<u8>> {
        let client = self.client.get_or_init(|| self.client()).as_ref().map_err(Error::clone)?;
        let failed = |error: reqwest::Error| match error.is_timeout() {
            true => Error::new(format_args!("timed out after {} s", self.timeout.as_secs())),
            false => Error::new(describe(&error)),
        };
        let request = client.post(self.url.clone()).timeout(self.timeout).body(body);
        let request = request.header(CONTENT_TYPE, "application/json");
        let mut response =
            request.header(ACCEPT, "application/json").send().await.map_err(failed)?;
        let mut answer = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if answer.len() + chunk.len() > LARGEST_ANSWER {
                return Err(Error::new("the answer is larger than 4 MiB"));
            }
            answer.extend_from_slice(&chunk);
        }
        match response.status() {
            status if status.is_success() => Ok(answer),
            status if status.is_redirection() => {
                Err(Error::new(format_args!("answered {status}, and redirects are not followed")))
            }
            status => {
                let body = String::from_utf8_lossy(&answer);
                Err(Error::new(format!("answered {status} {}", body.trim()).trim_end()))
            }
        }
    }

    fn client(&self) -> Result<Client> {
        let mut builder = Client::builder().redirect(Policy::none()).pool_max_idle_per_host(4);
        match &self.tls {
            Some(tls) => builder = builder.tls_backend_preconfigured(tls.clone()),
            // Fails only when a provider is installed already.
            None => drop(trust::provider().install_default()),
        }
        if self.direct {
            builder = builder.no_proxy();
        }
        if let Some(host) = &self.host {
            builder = builder.dns_resolver(Always(host.clone()));
        }
        builder.build().map_err(|error| Error::new(describe(&error)))
    }
}

fn service_url(ServiceReference { name, namespace, path, port }: &ServiceReference) -> String {
    let path = path.as_deref().unwrap_or_default().trim_start_matches('/');
    format!("https://{name}.{namespace}.svc:{}/{path}", port.unwrap_or(443))
}

fn service_host(wanted: &ServiceReference, services: &[Value]) -> Result<Option<String>> {
    let ServiceReference { name, namespace, .. } = wanted;
    let is_wanted = |service: &&Value| {
        service["metadata"]["name"] == *name && service["metadata"]["namespace"] == *namespace
    };
    let Some(spec) = services.iter().find(is_wanted).map(|service| &service["spec"]) else {
        return Ok(None);
    };
    match text(&spec[if spec["type"] == "ExternalName" { "externalName" } else { "clusterIP" }]) {
        "" | "None" => Err(Error::new(format_args!(
            "Service {namespace}/{name} is headless: it has no address to call"
        ))),
        host => Ok(Some(host.into())),
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// Resolves every name as this one.
struct Always(String);

impl Resolve for Always {
    fn resolve(&self, _: Name) -> Resolving {
        let host = self.0.clone();
        Box::pin(async { Ok(Box::new(tokio::net::lookup_host((host, 0)).await?) as Addrs) })
    }
}
