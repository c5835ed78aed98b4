//! Private keys. None of these types can be printed.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair},
};
use rustls::{
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use serde_json::{Value, json};

use crate::{Certificate, Error, der};

const EC_PUBLIC_KEY: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x02, 0x01];
const P256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07];
const ECDSA_WITH_SHA256: &[u8] = &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x04, 0x03, 0x02];

/// A P-256 key that has no certificate yet.
pub(crate) struct Key {
    pair: EcdsaKeyPair,
    pub pem: String,
}

impl Key {
    pub fn generate() -> Result<Self, Error> {
        EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &SystemRandom::new())
            .ok()
            .and_then(|pkcs8| Self::from_pkcs8(pkcs8.as_ref()))
            .ok_or_else(no_randomness)
    }

    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        Self::from_pkcs8(PrivatePkcs8KeyDer::from_pem_slice(pem).ok()?.secret_pkcs8_der())
    }

    fn from_pkcs8(pkcs8: &[u8]) -> Option<Self> {
        let algorithm = &ECDSA_P256_SHA256_ASN1_SIGNING;
        let pair = EcdsaKeyPair::from_pkcs8(algorithm, pkcs8, &SystemRandom::new()).ok()?;
        Some(Self { pair, pem: der::pem("PRIVATE KEY", pkcs8) })
    }

    /// The SubjectPublicKeyInfo.
    pub fn public(&self) -> Vec<u8> {
        let [kind, curve] = [EC_PUBLIC_KEY, P256].map(|id| der::write(der::OID, &[id]));
        let point = der::write(der::BIT_STRING, &[&[0], self.pair.public_key().as_ref()]);
        der::write(der::SEQUENCE, &[&der::write(der::SEQUENCE, &[&kind, &curve]), &point])
    }

    /// `content`, the algorithm and the signature, as one element.
    pub fn sign(&self, content: &[u8]) -> Result<Vec<u8>, Error> {
        let signature = self.pair.sign(&SystemRandom::new(), content);
        let signature = signature.map_err(|_| no_randomness())?;
        let signature = der::write(der::BIT_STRING, &[&[0], signature.as_ref()]);
        let algorithm = der::write(der::SEQUENCE, &[&der::write(der::OID, &[ECDSA_WITH_SHA256])]);
        Ok(der::write(der::SEQUENCE, &[content, &algorithm, &signature]))
    }
}

fn no_randomness() -> Error {
    Error::Failed("the system gives no random numbers".into())
}

/// A certificate with its key.
#[derive(Clone)]
pub struct Pair {
    /// The first certificate of the chain.
    pub certificate: Certificate,
    /// The chain, as PEM.
    pub chain_pem: String,
    /// The key, as PEM.
    pub key_pem: String,
    /// Both, for rustls.
    pub certified: Arc<CertifiedKey>,
}

impl Pair {
    /// Reads a chain and its key, in any order. The error says what is wrong with `pem`.
    pub fn from_pem(pem: &[u8]) -> Result<Self, &'static str> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let chain = chain.map_err(|_| "it is not valid PEM")?;
        let certificate = chain.first().and_then(|first| Certificate::from_der(first));
        let certificate = certificate.ok_or("it holds no certificate")?;
        let key = PrivateKeyDer::from_pem_slice(pem).map_err(|_| "it holds no private key")?;
        let label = match key {
            PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
            PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
            _ => "PRIVATE KEY",
        };
        let key_pem = der::pem(label, key.secret_der());
        let chain_pem = chain.iter().map(|link| der::pem("CERTIFICATE", link)).collect();
        let provider = CryptoProvider::get_default().ok_or("no TLS provider is installed")?;
        let certified = CertifiedKey::from_der(chain, key, provider);
        let certified = certified.map_err(|_| "its key is unusable, or not the certificate's")?;
        Ok(Self { certificate, chain_pem, key_pem, certified: Arc::new(certified) })
    }

    /// The chain and then the key, so that one rename replaces both.
    pub fn to_pem(&self) -> String {
        format!("{}{}", self.chain_pem, self.key_pem)
    }

    /// The `user` of a kubeconfig that holds this pair.
    pub fn user(&self) -> Value {
        json!({
            "client-certificate-data": BASE64_STANDARD.encode(&self.chain_pem),
            "client-key-data": BASE64_STANDARD.encode(&self.key_pem),
        })
    }
}
