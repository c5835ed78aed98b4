//! A node's client certificate as its proof to others than the API server, and the checks of one.

use std::{sync::Arc, time::Duration};

use rustls::{
    SignatureScheme,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, UnixTime},
    sign::CertifiedKey,
};
use webpki::{EndEntityCert, KeyUsage};

use crate::{Certificate, Link, Timestamp};

/// Those of TLS 1.3, in which each names one algorithm.
const SCHEMES: [SignatureScheme; 4] = [
    SignatureScheme::ECDSA_NISTP256_SHA256,
    SignatureScheme::ECDSA_NISTP384_SHA384,
    SignatureScheme::ED25519,
    SignatureScheme::RSA_PSS_SHA256,
];

/// A link's client certificate with its key, and the authorities that the link trusts.
#[derive(Clone, Debug)]
pub struct Passport {
    /// For TLS.
    pub key: Arc<CertifiedKey>,
    /// In DER.
    pub authorities: Vec<Vec<u8>>,
}

impl Link {
    /// That of the credentials last loaded. None if they lack a client certificate or an authority.
    pub fn passport(&self) -> Option<Passport> {
        let dialer = self.pool.dialer()?;
        let authorities = dialer.config.root_cert.clone().filter(|all| !all.is_empty())?;
        Some(Passport { key: dialer.credentials.key.clone()?, authorities })
    }
}

impl Passport {
    /// A signature of `message`, with TLS's number for its scheme.
    pub fn sign(&self, message: &[u8]) -> Option<(u16, Vec<u8>)> {
        let signer = self.key.key.choose_scheme(&SCHEMES)?;
        Some((signer.scheme().into(), signer.sign(message).ok()?))
    }
}

/// What a certificate is shown for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// To say who asks.
    Client,
    /// To say who answers.
    Server,
}

/// The algorithms that Bothy's TLS uses.
pub fn provider() -> CryptoProvider {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is small")]
    rustls::crypto::ring::default_provider()
}

/// The node that Kubernetes would take a certificate's holder for.
pub fn node_of(certificate: &Certificate) -> Option<&str> {
    let is_node = certificate.organizations.iter().any(|group| group == "system:nodes");
    certificate.common_name.strip_prefix("system:node:").filter(|name| is_node && !name.is_empty())
}

/// Checks that the first of `chain` leads to one of `authorities`, and is good for `usage` at `time`.
pub fn verify(
    chain: &[CertificateDer],
    authorities: &[Vec<u8>],
    usage: Usage,
    time: Timestamp,
) -> Result<Certificate, String> {
    let (leaf, intermediates) = chain.split_first().ok_or("there is no certificate")?;
    let read = Certificate::from_der(leaf).ok_or("the certificate cannot be read")?;
    if let Some(fault) = read.fault(time) {
        return Err(format!("the certificate {fault}"));
    }
    let authorities = Vec::from_iter(authorities.iter().map(|der| CertificateDer::from(&der[..])));
    let anchors = Vec::from_iter(authorities.iter().flat_map(webpki::anchor_from_trusted_cert));
    let seconds = u64::try_from(time.as_second()).unwrap_or_default();
    let time = UnixTime::since_unix_epoch(Duration::from_secs(seconds));
    let usage = match usage {
        Usage::Client => KeyUsage::client_auth(),
        Usage::Server => KeyUsage::server_auth(),
    };
    let algorithms = provider().signature_verification_algorithms.all;
    let verified = EndEntityCert::try_from(leaf).and_then(|leaf| {
        leaf.verify_for_usage(algorithms, &anchors, intermediates, time, usage, None, None)
            .map(drop)
    });
    verified.map_err(|error| format!("the certificate is not trusted: {error}"))?;
    Ok(read)
}

/// Whether the key of `certificate` has [signed](Passport::sign) `message`.
pub fn has_signed(
    certificate: &CertificateDer,
    message: &[u8],
    scheme: u16,
    signature: &[u8],
) -> bool {
    let Ok(certificate) = EndEntityCert::try_from(certificate) else { return false };
    let schemes = provider().signature_verification_algorithms.mapping.iter();
    let named = schemes.filter(|(known, _)| u16::from(*known) == scheme && SCHEMES.contains(known));
    let mut algorithms = named.flat_map(|(_, algorithms)| algorithms.first());
    algorithms.any(|it| certificate.verify_signature(*it, message, signature).is_ok())
}

#[cfg(test)]
mod tests {
    use rcgen::{
        BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose,
        IsCa, KeyPair, date_time_ymd,
    };
    use rustls::pki_types::PrivateKeyDer;

    use super::*;

    fn passport(group: &str) -> Passport {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
        params.distinguished_name.push(DnType::OrganizationName, group);
        params.distinguished_name.push(DnType::CommonName, "system:node:edge");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        (params.not_before, params.not_after) =
            (date_time_ymd(2030, 1, 1), date_time_ymd(2031, 1, 1));
        let chain = vec![params.signed_by(&key, &issuer).unwrap().der().clone()];
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        let key = CertifiedKey::from_der(chain, key, &provider()).unwrap().into();
        Passport { key, authorities: vec![issuer.der().to_vec()] }
    }

    #[test]
    fn a_certificate_counts_only_under_its_authority_for_its_usage_and_in_its_time() {
        let (own, other) = (passport("system:nodes"), passport("system:masters"));
        for (shown, trusted, usage, year, expected) in [
            (&own, &own, Usage::Client, 2030, Ok(Some("edge"))),
            (&other, &other, Usage::Client, 2030, Ok(None)),
            (&own, &other, Usage::Client, 2030, Err("not trusted")),
            (&own, &own, Usage::Server, 2030, Err("not trusted")),
            (&own, &own, Usage::Client, 2029, Err("is not valid until")),
            (&own, &own, Usage::Client, 2031, Err("expired at")),
        ] {
            let time = format!("{year}-06-01T00:00:00Z").parse().unwrap();
            match (verify(&shown.key.cert, &trusted.authorities, usage, time), expected) {
                (Err(why), Err(part)) => assert!(why.contains(part), "{why}"),
                (read, _) => assert_eq!(Ok(node_of(&read.unwrap())), expected),
            }
        }
    }

    #[test]
    fn a_signature_holds_for_one_key_and_one_message() {
        let (own, other) = (passport("system:nodes"), passport("system:nodes"));
        let (scheme, signature) = own.sign(b"alive").unwrap();
        assert!(has_signed(&own.key.cert[0], b"alive", scheme, &signature));
        assert!(!has_signed(&own.key.cert[0], b"alive!", scheme, &signature));
        assert!(!has_signed(&own.key.cert[0], b"alive", scheme + 1, &signature));
        assert!(!has_signed(&other.key.cert[0], b"alive", scheme, &signature));
    }
}
