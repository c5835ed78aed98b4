//! The webhooks under a certificate from a directory, which is renewed as kubelet renews a mounted Secret.

use std::{fs, os::unix::fs::symlink, path::Path, sync::Arc};

use anyhow::Result;
use bothy_tests::{Cluster, Manager, eventually, temp_dir, unique, webhooks_work};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{
    ClientConfig, RootCertStore, SupportedProtocolVersion,
    version::{TLS12, TLS13},
};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

type Issued = CertifiedIssuer<'static, KeyPair>;

fn authority() -> Issued {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, unique("authority"));
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn issue(authority: &Issued, until_year: i32) -> Issued {
    let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    params.not_after = rcgen::date_time_ymd(until_year, 1, 1);
    CertifiedIssuer::signed_by(params, KeyPair::generate().unwrap(), authority).unwrap()
}

fn mount(dir: &Path, leaf: &Issued, authority: &Issued) {
    let version = unique("..version");
    fs::create_dir(dir.join(&version)).unwrap();
    let key = leaf.key().serialize_pem();
    for (name, text) in [("tls.crt", leaf.pem()), ("tls.key", key), ("ca.crt", authority.pem())] {
        fs::write(dir.join(&version).join(name), text).unwrap();
        symlink(format!("..data/{name}"), dir.join(name)).ok();
    }
    symlink(version, dir.join("..next")).unwrap();
    fs::rename(dir.join("..next"), dir.join("..data")).unwrap();
}

/// The certificate that a client of just this version is shown.
async fn shown(
    manager: &Manager,
    authority: &Issued,
    version: &'static SupportedProtocolVersion,
) -> Result<Vec<u8>> {
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone())?;
    #[expect(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into());
    let config = config.with_protocol_versions(&[version])?.with_root_certificates(roots);
    let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let address = manager.webhook_address();
    let stream = connector.connect(address.ip().into(), TcpStream::connect(address).await?).await?;
    Ok(stream.get_ref().1.peer_certificates().unwrap()[0].to_vec())
}

async fn serves(manager: &Manager, leaf: &Issued, authority: &Issued) {
    eventually("the certificate to be served over TLS 1.2", async || {
        shown(manager, authority, &TLS12).await.is_ok_and(|der| der == **leaf.der())
    })
    .await;
}

#[tokio::test]
async fn a_mounted_certificate_is_trusted_followed_and_served_from_the_least_tls_version() {
    let (cluster, dir) = (Cluster::start().await, temp_dir());
    let builder = async || {
        let builder = Manager::on(&cluster).await.webhooks().arg("--controllers=podbinding");
        builder.arg(&format!("--cert-dir={}", dir.path().display()))
    };
    let (old, new) = (authority(), authority());
    let first = issue(&old, 2100);
    mount(dir.path(), &first, &old);
    let manager = builder().await.start().await;
    serves(&manager, &first, &old).await;
    webhooks_work(&cluster).await;

    let renewed = issue(&old, 2101);
    mount(dir.path(), &renewed, &old);
    serves(&manager, &renewed, &old).await;
    let expiry = "bothy_certificate_expiry_timestamp_seconds{certificate=\"webhook\"}";
    assert_eq!(manager.metric(expiry).await, Some(4_133_980_800.0));

    let moved = issue(&new, 2100);
    mount(dir.path(), &moved, &old);
    manager.reports(200, "with the former certificate: no certificate in").await;
    serves(&manager, &renewed, &old).await;

    // While the API server cannot learn of the new authority, the old certificate stays.
    cluster.stop_api_server();
    mount(dir.path(), &moved, &new);
    manager.reports(503, "[-]link").await;
    serves(&manager, &renewed, &old).await;
    cluster.start_api_server().await;
    serves(&manager, &moved, &new).await;
    webhooks_work(&cluster).await;

    mount(dir.path(), &issue(&new, 2000), &new);
    manager.reports(503, "[-]webhooks failed: their certificate has expired").await;
    assert!(manager.terminate().await.success());

    mount(dir.path(), &moved, &new);
    let strict = builder().await.arg("--tls-min-version=1.3").start().await;
    eventually("TLS 1.3", async || shown(&strict, &new, &TLS13).await).await;
    eventually("TLS 1.2 to be refused", async || {
        let error = shown(&strict, &new, &TLS12).await.unwrap_err().to_string();
        error.contains("ProtocolVersion").then_some(()).ok_or(error)
    })
    .await;
}
