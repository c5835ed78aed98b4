//! The TLS port, for pods.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bothy_daemon::{
    Backoff,
    server::{self, Budget, Socket, Source, descriptors},
};
use nix::sys::socket::{setsockopt, sockopt};
use rustls::{
    ServerConfig, SupportedProtocolVersion,
    server::{ClientHello, NoServerSessionStorage, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{Notify, watch},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::{PodPort, Port, interface::Interface, refusals::Refusal};
use crate::{Hub, filter::Input, request::Door};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// One address may hold a quarter of the port's connections.
const SHARES: usize = 4;
/// A pod's network can go before its connections are closed.
const KEEPALIVE_SECONDS: u32 = 60;

impl PodPort {
    pub(super) async fn serve(self, hub: &Arc<Hub>, shutdown: &CancellationToken) {
        let Self { address, interface, certificate, versions } = self;
        let interface = interface.map(|name| Interface { name, address: address.ip() });
        let (has_interface, checked) = (interface.is_some(), Notify::new());
        let filters = &hub.proxy.cache.filters;
        let keep = async {
            if let Some(interface) = interface {
                shutdown.run_until_cancelled(interface.keep(&checked)).await;
            }
        };
        let bound = async {
            if has_interface {
                checked.notified().await;
            }
            bind(address, &checked, || filters.settle(Input::Hub)).await
        };
        let listen = async {
            if let Some(listener) = shutdown.run_until_cancelled(bound).await {
                hub.reports.listening.set(1);
                info!(%address, "the TLS port is listening");
                let mut issued = certificate.clone();
                // For good: pods that were told this address keep it.
                let announce = async {
                    // Only pods on the node's own network could reach a loopback address.
                    let reachable = !address.ip().is_loopback();
                    if issued.borrow().is_none() || !reachable {
                        filters.settle(Input::Hub);
                    }
                    if reachable && issued.wait_for(Option::is_some).await.is_ok() {
                        filters.update(Input::Hub, |inputs| inputs.hub = Some(address));
                    }
                };
                let announce = shutdown.run_until_cancelled(announce);
                let accept = accept(listener, Current(certificate), versions, hub, shutdown);
                tokio::join!(announce, accept);
            }
        };
        tokio::join!(keep, listen);
    }
}

/// Tries until it succeeds, and at once when the interface has been `checked`.
async fn bind(address: SocketAddr, checked: &Notify, failed: impl Fn()) -> TcpListener {
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
    let mut logged = None;
    loop {
        match TcpListener::bind(address).await {
            Ok(listener) => return listener,
            Err(error) if logged.replace(error.kind()) != Some(error.kind()) => {
                warn!(%error, "cannot listen on {address} (--proxy-secure-port); still trying");
            }
            Err(_) => {}
        }
        failed();
        let _ = timeout(backoff.next_delay(), checked.notified()).await;
    }
}

async fn accept(
    listener: TcpListener,
    current: Current,
    versions: &[&'static SupportedProtocolVersion],
    hub: &Arc<Hub>,
    shutdown: &CancellationToken,
) {
    let (budget, current) = (Budget::new(descriptors(8, 2048), SHARES), Arc::new(current));
    let acceptor = match acceptor(current.clone(), versions) {
        Ok(acceptor) => acceptor,
        Err(error) => return tracing::error!(%error, "cannot set up TLS"),
    };
    let admit = |stream: TcpStream, from: IpAddr| {
        current.0.borrow().as_ref().ok_or(Refusal::NoCertificate)?;
        let source = Source::Address(from);
        let seat = budget.seat(source).ok_or(Refusal::Full(source))?;
        let _ = setsockopt(&stream, sockopt::KeepAlive, &true);
        let _ = setsockopt(&stream, sockopt::TcpKeepIdle, &KEEPALIVE_SECONDS);
        Ok(Socket::new(stream, seat))
    };
    server::accept(listener, shutdown, |stream, from| {
        let from = from.ip().to_canonical();
        let note = |refusal: &Refusal| hub.reports.refusals.note(Port::Pods, refusal);
        let socket = admit(stream, from).inspect_err(note).ok()?;
        Some(Box::pin(converse(socket, from, acceptor.clone(), hub.clone(), shutdown.clone())))
    })
    .await;
}

async fn converse(
    socket: Socket,
    from: IpAddr,
    acceptor: TlsAcceptor,
    hub: Arc<Hub>,
    shutdown: CancellationToken,
) {
    let handshake = Box::pin(timeout(HANDSHAKE_TIMEOUT, acceptor.accept(socket)));
    let why = match shutdown.run_until_cancelled(handshake).await {
        None => return,
        Some(Err(_)) => "it took too long".into(),
        Some(Ok(Err(error))) => error.to_string(),
        Some(Ok(Ok(stream))) => {
            let handler = move |request| {
                let hub = hub.clone();
                async move { hub.proxy.answer(request, Door::Pods).await }
            };
            return server::converse(stream, shutdown, handler).await;
        }
    };
    hub.reports.refusals.note(Port::Pods, &Refusal::Handshake(from, why));
}

/// It asks for no client certificate: the hub could not pass one on.
fn acceptor(
    current: Arc<Current>,
    versions: &[&'static SupportedProtocolVersion],
) -> Result<TlsAcceptor, rustls::Error> {
    let provider = bothy_link::passport::provider();
    let builder =
        ServerConfig::builder_with_provider(provider.into()).with_protocol_versions(versions)?;
    let mut config = builder.with_no_client_auth().with_cert_resolver(current);
    config.alpn_protocols = vec![b"http/1.1".into()];
    // A resumed session would go on under the certificate that has been replaced.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}

/// Gives each handshake the latest certificate.
#[derive(Debug)]
struct Current(watch::Receiver<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for Current {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.borrow().clone()
    }
}
