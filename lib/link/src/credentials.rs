//! What a link proves itself with, and whom it trusts.

use std::{collections::BTreeSet, future::ready, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bothy_daemon::{BoxError, describe};
use futures::future::BoxFuture;
use http::{Request, Response};
use kube::client::{
    ConfigExt,
    middleware::{AuthLayer, ExtraHeadersLayer},
};
use ring::digest;
use rustls::{ClientConfig, pki_types::CertificateDer, sign::CertifiedKey};
use serde_json::Value;
use tower::{ServiceBuilder, ServiceExt, service_fn};

use crate::{Certificate, Credential, Error, RequestBody};

pub(crate) struct Credentials {
    own: ClientConfig,
    anonymous: ClientConfig,
    authorization: Option<AuthLayer>,
    impersonation: ExtraHeadersLayer,
    pub identity: String,
    pub authority: Arc<str>,
    pub certificate: Option<Certificate>,
    pub key: Option<Arc<CertifiedKey>>,
    pub is_anonymous: bool,
}

impl Credentials {
    pub fn new(config: &kube::Config) -> Result<Self, Error> {
        let bad = |error: kube::Error| {
            let mut why = describe(&error);
            if why.contains("UnsupportedCertVersion") {
                why = "the client certificate is X.509 v1; sign it again as v3".into();
            }
            Error::Config(format!("unusable credentials: {why}"))
        };
        if config.root_cert.as_ref().is_some_and(Vec::is_empty) && !config.accept_invalid_certs {
            return Err(Error::Config(
                "unusable credentials: the certificate authority holds no PEM certificate".into(),
            ));
        }
        let own = config.rustls_client_config().map_err(bad)?;
        let mut nobody = config.clone();
        nobody.auth_info = Default::default();
        let (key, authorization) = (key(&own), config.auth_layer().map_err(bad)?);
        let leaf = key.as_ref().and_then(|key| key.cert.first().cloned());
        Ok(Self {
            identity: identity(config, leaf.as_ref()),
            certificate: leaf.as_deref().and_then(Certificate::from_der),
            is_anonymous: leaf.is_none() && authorization.is_none(),
            authority: authority(config.root_cert.as_deref().unwrap_or_default()).into(),
            // Built apart from `own`: a shared session cache would resume the other's client certificate.
            anonymous: nobody.rustls_client_config().map_err(bad)?,
            authorization,
            key,
            impersonation: config.extra_headers_layer().map_err(bad)?,
            own,
        })
    }

    pub fn tls(&self, credential: Credential, protocol: &[u8]) -> Arc<ClientConfig> {
        let mut tls = match credential {
            Credential::Own => self.own.clone(),
            Credential::InRequest => self.anonymous.clone(),
        };
        tls.alpn_protocols = vec![protocol.to_vec()];
        Arc::new(tls)
    }

    /// Adds the headers that the kubeconfig calls for, such as its token.
    pub async fn sign(&self, request: Request<RequestBody>) -> Result<Request<RequestBody>, Error> {
        let signer = ServiceBuilder::new()
            .option_layer(self.authorization.as_ref())
            .layer(&self.impersonation)
            .service(service_fn(|signed| ready(Ok::<_, BoxError>(Response::new(signed)))));
        let signed: BoxFuture<'static, _> = Box::pin(signer.oneshot(request));
        signed.await.map(Response::into_body).map_err(|error| Error::failed(&*error))
    }
}

/// A digest of each authority's public key, which a reissued certificate keeps.
pub(crate) fn authority(certificates: &[Vec<u8>]) -> String {
    let digest = |der: &Vec<u8>| {
        let key = Certificate::from_der(der).map(|read| read.public_key_info);
        fingerprint([key.as_ref().unwrap_or(der).as_slice()])
    };
    Vec::from_iter(certificates.iter().map(digest).collect::<BTreeSet<_>>()).join(",")
}

fn key(tls: &ClientConfig) -> Option<Arc<CertifiedKey>> {
    let schemes = tls.crypto_provider().signature_verification_algorithms.supported_schemes();
    tls.client_auth_cert_resolver.resolve(&[], &schemes)
}

/// Digests the parts of the credentials that say who their holder is, and that renewal keeps.
fn identity(config: &kube::Config, leaf: Option<&CertificateDer>) -> String {
    let subject = leaf.map(|der| match webpki::EndEntityCert::try_from(der) {
        Ok(certificate) => certificate.subject().to_vec(),
        Err(_) => der.to_vec(),
    });
    let user = serde_json::to_value(&config.auth_info).unwrap_or_default();
    let token =
        config.auth_info.token_file.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
    let token = token.as_deref().or(user["token"].as_str()).unwrap_or_default().trim();
    let others = ["username", "as", "as-uid", "as-groups"].map(|field| &user[field]);
    let plugin = ["command", "args"].map(|field| &user["exec"][field]);
    let rest =
        serde_json::json!([token_subject(token).as_deref().unwrap_or(token), others, plugin])
            .to_string();
    fingerprint([subject.unwrap_or_default().as_slice(), rest.as_bytes()])
}

fn token_subject(token: &str) -> Option<String> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Some(serde_json::from_slice::<Value>(&claims).ok()?["sub"].as_str()?.into())
}

pub(crate) fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut sum = digest::Context::new(&digest::SHA256);
    for part in parts {
        sum.update(&(part.len() as u64).to_be_bytes());
        sum.update(part);
    }
    BASE64_URL_SAFE_NO_PAD.encode(&sum.finish().as_ref()[..18])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity_of(user: Value) -> String {
        let authority = rcgen::generate_simple_self_signed([]).unwrap();
        let mut config = kube::Config::new("https://api.example".parse().unwrap());
        config.root_cert = Some(vec![authority.cert.der().to_vec()]);
        config.auth_info = serde_json::from_value(user).unwrap();
        Credentials::new(&config).unwrap().identity
    }

    fn certificate(name: &str) -> Value {
        let (key, mut params) =
            (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::default());
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        let [certificate, key] = [params.self_signed(&key).unwrap().pem(), key.serialize_pem()]
            .map(|pem| base64::prelude::BASE64_STANDARD.encode(pem));
        serde_json::json!({"client-certificate-data": certificate, "client-key-data": key})
    }

    fn token(subject: &str) -> Value {
        let claims = serde_json::json!({"sub": subject, "jti": fastrand::u64(..)}).to_string();
        serde_json::json!({"token": format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims))})
    }

    #[test]
    fn an_identity_survives_renewal_and_differs_between_subjects() {
        for issue in [certificate, token] {
            assert_eq!(identity_of(issue("edge1")), identity_of(issue("edge1")));
            assert_ne!(identity_of(issue("edge1")), identity_of(issue("edge2")));
        }
    }
}
