//! The certificate of the webhook port, and where its successor comes from.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_flags::common::TlsVersions;
use k8s_openapi::jiff::Timestamp;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair, date_time_ymd};
use rustls::{
    ServerConfig,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer},
};
use tokio_rustls::TlsAcceptor;

use super::mounted::Files;

const DAY: i64 = 86_400;
/// A self-signed one is valid for this long on either side of its making, which allows for wrong clocks.
const REACH: i64 = 6 * DAY;

pub struct Certificate {
    /// What the API server must trust.
    pub authority: String,
    pub acceptor: TlsAcceptor,
    pub expiry: i64,
    chain: Vec<CertificateDer<'static>>,
}

/// The certificates, key and authority that a [`Certificate`] is made of.
pub struct Parts {
    pub chain: Vec<CertificateDer<'static>>,
    pub key: PrivateKeyDer<'static>,
    pub authority: CertificateDer<'static>,
    pub expiry: i64,
}

pub struct Source {
    pub host: String,
    pub versions: TlsVersions,
    /// Without them a replica signs its own. That key never leaves the process, so no Secret is needed.
    pub files: Option<Files>,
}

impl Source {
    pub fn obtain(&self) -> Result<Certificate> {
        let Some(files) = &self.files else { return self.assemble(self_signed(&self.host)?) };
        let parts = files.read(&self.host)?;
        self.assemble(parts).with_context(|| files.mismatch())
    }

    /// What is to replace `latest`, if anything is.
    pub fn successor(&self, latest: &Certificate) -> Result<Option<Certificate>> {
        // Halfway to an end of its validity: the first, if the clock was set back.
        let is_due = (Timestamp::now().as_second() - (latest.expiry - REACH)).abs() > REACH / 2;
        if self.files.is_none() && !is_due {
            return Ok(None);
        }
        let next = self.obtain()?;
        Ok((next.chain != latest.chain || next.authority != latest.authority).then_some(next))
    }

    fn assemble(&self, Parts { chain, key, authority, expiry }: Parts) -> Result<Certificate> {
        let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
        let config = ServerConfig::builder_with_provider(provider.clone());
        let config = config.with_protocol_versions(self.versions)?.with_no_client_auth();
        let mut config = config.with_single_cert(chain.clone(), key)?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        let acceptor = Arc::new(config).into();
        Ok(Certificate { authority: pem(&authority), acceptor, expiry, chain })
    }
}

fn self_signed(host: &str) -> Result<Parts> {
    let (key, now) = (KeyPair::generate()?, Timestamp::now().as_second());
    let date = |at: i64| date_time_ymd(1970, 1, 1) + Duration::from_secs(at.max(0) as u64);
    let mut params = CertificateParams::new([host.to_owned()])?;
    let name = format!("{} {:016x}", crate::NAME, fastrand::u64(..));
    params.distinguished_name.push(DnType::CommonName, name);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    (params.not_before, params.not_after) = (date(now - REACH), date(now + REACH));
    let signed = params.self_signed(&key)?.der().clone();
    let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
    Ok(Parts { chain: vec![signed.clone()], key, authority: signed, expiry: now + REACH })
}

/// One spelling however the file was saved, since the bundle's entries are compared as text.
fn pem(der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}
