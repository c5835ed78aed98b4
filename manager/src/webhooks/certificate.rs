//! A replica's self-signed certificate. Its key never leaves the process, so no Secret is needed.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair, date_time_ymd};
use rustls::{ServerConfig, crypto::CryptoProvider, pki_types::PrivatePkcs8KeyDer};
use tokio_rustls::TlsAcceptor;

const DAY: i64 = 86_400;
/// It is valid for this long on either side of its making, which allows for wrong clocks.
const REACH: i64 = 6 * DAY;

pub struct Certificate {
    pub pem: String,
    pub acceptor: TlsAcceptor,
    made: i64,
}

impl Certificate {
    pub fn new(host: &str) -> Result<Self> {
        let (key, made) = (KeyPair::generate()?, Timestamp::now().as_second());
        let date = |at: i64| date_time_ymd(1970, 1, 1) + Duration::from_secs(at.max(0) as u64);
        let mut params = CertificateParams::new([host.to_owned()])?;
        let name = format!("{} {:016x}", crate::NAME, fastrand::u64(..));
        params.distinguished_name.push(DnType::CommonName, name);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        (params.not_before, params.not_after) = (date(made - REACH), date(made + REACH));
        let signed = params.self_signed(&key)?;

        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
        let config = ServerConfig::builder_with_provider(provider.clone());
        let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
        let mut config = config.with_single_cert(vec![signed.der().clone()], key)?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Self { pem: signed.pem(), acceptor: Arc::new(config).into(), made })
    }

    /// Whether it is halfway to an end of its validity: the first, if the clock was set back.
    pub fn is_due(&self) -> bool {
        (Timestamp::now().as_second() - self.made).abs() > REACH / 2
    }
}
