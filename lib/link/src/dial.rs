//! Opens TLS connections to the servers, directly or through a proxy.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use bothy_daemon::describe;
use http::{HeaderValue, Request, Version, header::HOST};
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::Matcher,
};
use rustls::pki_types::ServerName;
use tokio::time::timeout;
use tokio_rustls::{TlsConnector, client::TlsStream};
use tower::ServiceExt;

use crate::{
    Credential, Error, Metrics, RequestBody, Server, Settings, Timestamp, clock,
    credentials::Credentials,
    metrics::of_server,
    server::{Proxy, unbracketed},
    vitals::{Socket, Vitals},
};

/// TCP keepalive guards the connections that cannot carry probes, and keeps them known to a NAT.
const KEEPALIVE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protocol {
    Http1,
    Http2,
}

struct Route {
    server: Server,
    name: ServerName<'static>,
    proxy: Option<Proxy>,
}

/// One reading of a kubeconfig. Servers are named by their place in the settings' list.
pub(crate) struct Dialer {
    routes: Vec<Route>,
    patience: Duration,
    pub config: kube::Config,
    pub credentials: Credentials,
    /// Whether the last server to answer and these credentials would not accept one another.
    pub refused: AtomicBool,
    metrics: Metrics,
}

impl Dialer {
    pub fn new(
        config: &kube::Config,
        settings: &Settings,
        metrics: &Metrics,
    ) -> Result<Self, Error> {
        let mut servers = settings.servers.clone();
        if servers.is_empty() {
            servers.push(config.cluster_url.to_string().parse()?);
        }
        let rules = match &config.proxy_url {
            Some(url) => Matcher::builder().all(url.to_string()).build(),
            None => Matcher::from_env(),
        };
        let route = |server: &Server| {
            let name = config.tls_server_name.as_deref().unwrap_or(server.host());
            let name = ServerName::try_from(name.to_owned()).map_err(|_| {
                Error::Config(format!("{name:?} is neither a host name nor an IP address"))
            })?;
            Ok(Route { server: server.clone(), name, proxy: server.proxy(&rules)? })
        };
        Ok(Self {
            routes: servers.iter().map(route).collect::<Result<_, Error>>()?,
            patience: settings.heartbeat.patience(),
            config: config.clone(),
            credentials: Credentials::new(config)?,
            refused: AtomicBool::new(false),
            metrics: metrics.clone(),
        })
    }

    pub fn server(&self, server: usize) -> &Server {
        &self.routes[server].server
    }

    pub fn servers(&self) -> Vec<Server> {
        self.routes.iter().map(|route| route.server.clone()).collect()
    }

    pub fn proxy_host(&self, server: usize) -> Option<&str> {
        self.routes[server].proxy.as_ref()?.uri.host().map(unbracketed)
    }

    /// Connects to a server. The error says which step failed.
    pub async fn open(
        &self,
        server: usize,
        credential: Credential,
        protocol: Protocol,
    ) -> Result<(TlsStream<Socket>, Arc<Vitals>), String> {
        let route = &self.routes[server];
        let uri = route.server.uri("/").map_err(|error| error.to_string())?;
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        connector.set_keepalive(Some(KEEPALIVE));
        connector.set_keepalive_interval(Some(KEEPALIVE / 3));
        connector.set_keepalive_retries(Some(3));
        // Shared between a name's addresses, so that a dead one leaves time for the next.
        connector.set_connect_timeout(Some(self.patience));
        let connect = async {
            let Some(proxy) = &route.proxy else {
                return connector.oneshot(uri).await.map_err(|e| describe(&e));
            };
            let mut tunnel = Tunnel::new(proxy.uri.clone(), connector);
            if let Some(authorization) = &proxy.authorization {
                tunnel = tunnel.with_auth(authorization.clone());
            }
            tunnel.oneshot(uri).await.map_err(|e| format!("proxy {}: {}", proxy.uri, describe(&e)))
        };
        // Twice the patience, since a name may have to be resolved first.
        let tcp = timeout(self.patience * 2, connect)
            .await
            .map_err(|_| "connecting timed out")??
            .into_inner();

        let vitals = Vitals::new();
        let open = of_server(&self.metrics.connections, &route.server);
        let socket = Socket::new(tcp, vitals.clone(), self.metrics.clone(), open);
        let offered: &[u8] = if protocol == Protocol::Http2 { b"h2" } else { b"http/1.1" };
        let handshake = TlsConnector::from(self.credentials.tls(credential, offered))
            .connect(route.name.clone(), socket);
        let tls =
            timeout(self.patience, handshake).await.map_err(|_| "the TLS handshake timed out")?;
        let tls = tls.map_err(|error| {
            let cause = error.get_ref().and_then(|inner| inner.downcast_ref());
            if let Some(rustls::Error::InvalidCertificate(_)) = cause {
                self.refused.store(true, Relaxed);
            }
            format!("TLS: {}", clock::handshake_failure(&error, Timestamp::now()))
        })?;
        if protocol == Protocol::Http2 && tls.get_ref().1.alpn_protocol() != Some(offered) {
            return Err("it does not offer HTTP/2".into());
        }
        Ok((tls, vitals))
    }

    /// Points a request at a server and signs it.
    pub async fn address(
        &self,
        server: usize,
        credential: Credential,
        protocol: Protocol,
        mut request: Request<RequestBody>,
    ) -> Result<Request<RequestBody>, Error> {
        let server = &self.routes[server].server;
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        if protocol == Protocol::Http2 {
            *request.uri_mut() = server.uri(path)?;
            *request.version_mut() = Version::HTTP_2;
            request.headers_mut().remove(HOST);
        } else {
            *request.uri_mut() =
                format!("{}{path}", server.prefix).parse().map_err(|e| Error::failed(&e))?;
            let host =
                HeaderValue::from_str(server.authority.as_str()).map_err(|e| Error::failed(&e))?;
            request.headers_mut().insert(HOST, host);
        }
        match credential {
            Credential::Own => self.credentials.sign(request).await,
            Credential::InRequest => Ok(request),
        }
    }
}
