//! Mutual TLS between hubs. Both ends show the node's client certificate, so no other need be issued.

use std::sync::Arc;

use bothy_link::{
    Certificate, Link, Timestamp,
    passport::{self, Passport, Usage},
};
use rustls::{
    ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{
        ClientHello, NoServerSessionStorage, ResolvesServerCert,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    sign::{CertifiedKey, SingleCertAndKey},
};

use super::PoolSettings;

/// HTTP/1.1, under a name by which Bothy's hubs know each other.
pub(super) const PROTOCOL: &[u8] = b"bothy-pool/1";

pub(super) fn server(link: &Link, settings: &PoolSettings) -> Result<ServerConfig, Error> {
    let (own, verifier) = Verifier::new(link, None)?;
    let shown = Shown { own, serving: settings.certificate.borrow().clone() };
    let mut config = ServerConfig::builder_with_provider(passport::provider().into())
        .with_protocol_versions(settings.versions)?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(shown));
    config.alpn_protocols = protocols();
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}

/// For a connection to `node`, at whatever address.
pub(super) fn client(
    link: &Link,
    settings: &PoolSettings,
    node: &str,
) -> Result<ClientConfig, Error> {
    let (own, verifier) = Verifier::new(link, Some(node.into()))?;
    let mut config = ClientConfig::builder_with_provider(passport::provider().into())
        .with_protocol_versions(settings.versions)?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own)));
    config.alpn_protocols = protocols();
    config.resumption = Resumption::disabled();
    Ok(config)
}

fn protocols() -> Vec<Vec<u8>> {
    vec![PROTOCOL.into(), b"http/1.1".into()]
}

#[derive(Debug)]
struct Shown {
    own: Arc<CertifiedKey>,
    serving: Option<Arc<CertifiedKey>>,
}

impl ResolvesServerCert for Shown {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let is_hub = hello.alpn().is_some_and(|mut offered| offered.any(|it| it == PROTOCOL));
        self.serving.clone().filter(|_| !is_hub).or_else(|| Some(self.own.clone()))
    }
}

/// Takes any node of the cluster, or the one that is `expected`.
#[derive(Debug)]
struct Verifier {
    authorities: Vec<Vec<u8>>,
    expected: Option<String>,
    is_online: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

/// When a certificate is judged. A node that boots without a clock must still reach its neighbours,
/// and so must one that is cut off for longer than their certificates last.
fn time_for(certificate: &Certificate, now: Timestamp, is_online: bool) -> Timestamp {
    let now = now.max(certificate.not_before);
    if is_online { now } else { now.min(certificate.not_after) }
}

impl Verifier {
    fn new(link: &Link, expected: Option<String>) -> Result<(Arc<CertifiedKey>, Arc<Self>), Error> {
        let lacking = || Error::General("the node has no client certificate, or no CA".into());
        let Passport { key, authorities } = link.passport().ok_or_else(lacking)?;
        let algorithms = passport::provider().signature_verification_algorithms;
        Ok((key, Arc::new(Self { authorities, expected, is_online: link.is_up(), algorithms })))
    }

    fn check(
        &self,
        leaf: &CertificateDer,
        rest: &[CertificateDer],
        usage: Usage,
    ) -> Result<(), Error> {
        let read = Certificate::from_der(leaf).unwrap_or_default();
        let time = time_for(&read, Timestamp::now(), self.is_online);
        let chain = [std::slice::from_ref(leaf), rest].concat();
        passport::verify(&chain, &self.authorities, usage, time).map_err(Error::General)?;
        match (passport::node_of(&read), &self.expected) {
            (Some(node), expected) if expected.as_ref().is_none_or(|it| it == node) => Ok(()),
            _ => Err(Error::General(format!("the certificate is that of {:?}", read.common_name))),
        }
    }
}

/// The part that rustls's two traits have in common.
macro_rules! signatures {
    ($($method:ident),*) => {
        $(fn $method(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            $method(message, certificate, signature, &self.algorithms)
        })*

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.algorithms.supported_schemes()
        }
    };
}

impl ClientCertVerifier for Verifier {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer<'_>,
        rest: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(leaf, rest, Usage::Client).map(|()| ClientCertVerified::assertion())
    }

    signatures!(verify_tls12_signature, verify_tls13_signature);
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        rest: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // YurtHub shows its serving certificate, and is then known by its protocol.
        let checked = self.check(leaf, rest, Usage::Client);
        let checked = checked.or_else(|why| self.check(leaf, rest, Usage::Server).map_err(|_| why));
        checked.map(|()| ServerCertVerified::assertion())
    }

    signatures!(verify_tls12_signature, verify_tls13_signature);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_hub_that_is_online_holds_an_expiry_against_a_neighbour() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let certificate =
            Certificate { not_before: at(10), not_after: at(20), ..Certificate::default() };
        for (now, is_online, is_valid) in [
            (0, true, true),
            (0, false, true),
            (15, true, true),
            (21, true, false),
            (21, false, true),
        ] {
            let fault = certificate.fault(time_for(&certificate, at(now), is_online));
            assert_eq!(fault.is_none(), is_valid, "{now} {is_online}");
        }
    }
}
