//! A cluster's certificate authority and its users.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, PublicKeyData, SignatureAlgorithm,
};
use rustls::client::WantsClientCert;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ConfigBuilder, NamedGroup, RootCertStore};

/// Whom a client certificate names.
#[derive(Clone, Debug)]
pub struct User {
    name: String,
    groups: Vec<String>,
    lifetime: Option<Duration>,
}

impl User {
    /// Any user, in at most two groups.
    pub fn new(name: &str, groups: &[&str]) -> Self {
        assert!(groups.len() <= 2, "rcgen can put at most two groups in a certificate");
        Self {
            name: name.into(),
            groups: groups.iter().map(|&group| group.into()).collect(),
            lifetime: None,
        }
    }

    /// The same user, with certificates that expire this long after they are issued.
    pub fn expiring_in(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self }
    }

    /// Allowed everything.
    pub fn admin() -> Self {
        Self::new("admin", &["system:masters"])
    }

    /// A kubelet's identity.
    pub fn node(name: &str) -> Self {
        Self::new(&format!("system:node:{name}"), &["system:nodes"])
    }
}

/// Both in PEM.
pub(crate) struct Credential {
    pub certificate: String,
    pub key: String,
}

/// Not rcgen's default, P-384, which costs several times as much: the API server checks a signature
/// for each request, and the tests make a connection for nearly each.
pub(crate) const QUICK_CURVE: &SignatureAlgorithm = &rcgen::PKCS_ECDSA_P256_SHA256;

pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// The keys of its users and servers are of the same kind as its own.
    pub fn new(kind: &'static SignatureAlgorithm) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "test cluster");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate_for(kind).unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn key(&self) -> String {
        self.0.key().serialize_pem()
    }

    pub fn pin(&self) -> String {
        let key = self.0.key().subject_public_key_info();
        let digest = ring::digest::digest(&ring::digest::SHA256, &key);
        digest.as_ref().iter().fold("sha256:".into(), |pin, byte| format!("{pin}{byte:02x}"))
    }

    pub fn server(&self, names: &[&str]) -> Credential {
        let params =
            CertificateParams::new(names.iter().map(|&name| name.into()).collect::<Vec<_>>())
                .unwrap();
        self.sign(params, ExtendedKeyUsagePurpose::ServerAuth, self.key_kind())
    }

    pub fn client(&self, user: &User) -> Credential {
        self.client_with(user, self.key_kind())
    }

    pub fn client_with(&self, user: &User, kind: &'static SignatureAlgorithm) -> Credential {
        self.sign(Self::naming(user, &[]), ExtendedKeyUsagePurpose::ClientAuth, kind)
    }

    pub fn server_as(&self, user: &User, names: &[&str]) -> Credential {
        self.sign(Self::naming(user, names), ExtendedKeyUsagePurpose::ServerAuth, self.key_kind())
    }

    fn naming(user: &User, names: &[&str]) -> CertificateParams {
        let names: Vec<_> = names.iter().map(|&name| name.into()).collect();
        let mut params = CertificateParams::new(names).unwrap();
        params.distinguished_name = DistinguishedName::new();
        // rcgen keeps one value for each key, but has two keys for "organization".
        let organization = [DnType::OrganizationName, DnType::CustomDnType(vec![2, 5, 4, 10])];
        for (key, group) in organization.into_iter().zip(&user.groups) {
            params.distinguished_name.push(key, group.as_str());
        }
        params.distinguished_name.push(DnType::CommonName, user.name.as_str());
        if let Some(lifetime) = user.lifetime {
            let now = rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().unwrap();
            params.not_after = now + lifetime;
        }
        params
    }

    fn key_kind(&self) -> &'static SignatureAlgorithm {
        self.0.key().algorithm()
    }

    fn sign(
        &self,
        mut params: CertificateParams,
        usage: ExtendedKeyUsagePurpose,
        kind: &'static SignatureAlgorithm,
    ) -> Credential {
        params.extended_key_usages = vec![usage];
        let key = KeyPair::generate_for(kind).unwrap();
        Credential {
            certificate: params.signed_by(&key, &self.0).unwrap().pem(),
            key: key.serialize_pem(),
        }
    }

    pub fn tls(&self, user: Option<&User>) -> Arc<ClientConfig> {
        let builder = trusting(self.0.der().clone());
        let Some(user) = user else { return builder.with_no_client_auth().into() };
        let Credential { certificate, key } = self.client(user);
        let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
        builder
            .with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap())
            .unwrap()
            .into()
    }

    pub fn kubeconfig(&self, user: &User, url: &str) -> String {
        let credential = self.client(user);
        let [ca, certificate, key] =
            [self.pem(), credential.certificate, credential.key].map(|pem| STANDARD.encode(pem));
        format!(
            "apiVersion: v1
kind: Config
clusters:
- name: test
  cluster:
    server: \"{url}\"
    certificate-authority-data: {ca}
users:
- name: test
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
contexts:
- name: test
  context:
    cluster: test
    user: test
current-context: test
"
        )
    }
}

/// Begins the settings of a client that trusts only `root`.
pub fn trusting(root: CertificateDer) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let mut roots = RootCertStore::empty();
    roots.add(root).unwrap();
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, which loopback does not need"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    // The first is the one offered, and would be P-384.
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    let builder =
        ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    builder.unwrap().with_root_certificates(roots)
}
