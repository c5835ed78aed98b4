//! Where a control plane is, and how it is recognised.

use std::{collections::BTreeSet, fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use crate::{Certificate, Error, der};

/// The SHA-256 of a CA's public key, as kubeadm prints it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pin(String);

impl Pin {
    fn of(der: &[u8]) -> Option<Self> {
        Some(Self(der::sha256_hex(&Certificate::from_der(der)?.public_key)))
    }
}

impl FromStr for Pin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_ascii_lowercase();
        let hex = text.strip_prefix("sha256:");
        let hex = hex.filter(|hex| hex.len() == 64 && hex.bytes().all(|b| b.is_ascii_hexdigit()));
        hex.map(|hex| Self(hex.into())).ok_or("expected sha256: and 64 hexadecimal digits")
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.0)
    }
}

/// The certificates of the CAs that are trusted. It prints as their pins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Authority(Vec<Vec<u8>>);

impl Authority {
    /// The certificates in `pem`, if there are any.
    pub fn from_pem(pem: &[u8]) -> Option<Self> {
        let all = CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec());
        Some(Self(all.collect()).only(|_| true)).filter(|found| !found.is_empty())
    }

    /// The bundle as a file holds it.
    pub fn to_pem(&self) -> String {
        self.0.iter().map(|der| der::pem("CERTIFICATE", der)).collect()
    }

    /// Whether nobody is trusted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether both trust some one key.
    pub fn overlaps(&self, other: &Self) -> bool {
        !self.pins().is_disjoint(&other.pins())
    }

    /// The pins of all.
    pub fn pins(&self) -> BTreeSet<Pin> {
        self.0.iter().filter_map(|der| Pin::of(der)).collect()
    }

    pub(crate) fn only(&self, wanted: impl Fn(&Pin) -> bool) -> Self {
        let chosen = self.0.iter().filter(|der| Pin::of(der).is_some_and(|pin| wanted(&pin)));
        Self(chosen.cloned().collect())
    }
}

impl fmt::Display for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.pins().iter().map(Pin::to_string).collect::<Vec<_>>().join(","))
    }
}

/// The `cluster` of a kubeconfig.
#[derive(Clone, PartialEq, Eq)]
pub struct Cluster {
    /// Used when the link's settings name no server.
    pub server: Uri,
    /// The name to expect in the server's certificate, in place of its host.
    pub tls_server_name: Option<String>,
    /// A proxy in place of the environment's.
    pub proxy_url: Option<Uri>,
    /// Whom to trust.
    pub authority: Authority,
}

impl Cluster {
    /// The cluster at `server`, whose CA is not known.
    pub fn at(server: &bothy_link::Server) -> Self {
        let server = server.to_string().parse().unwrap_or_default();
        Self { server, tls_server_name: None, proxy_url: None, authority: Authority::default() }
    }

    /// The cluster of a loaded kubeconfig.
    pub fn of(config: &kube::Config) -> Self {
        Self {
            server: config.cluster_url.clone(),
            tls_server_name: config.tls_server_name.clone(),
            proxy_url: config.proxy_url.clone(),
            authority: Authority(config.root_cert.clone().unwrap_or_default()),
        }
    }

    /// A kubeconfig for `user`. It names `authority_file`, or else holds the CAs itself.
    pub fn kubeconfig(&self, authority_file: Option<&str>, user: Value) -> String {
        let data =
            authority_file.is_none().then(|| BASE64_STANDARD.encode(self.authority.to_pem()));
        let fields = [
            ("server", Some(self.server.to_string().trim_end_matches('/').into())),
            ("tls-server-name", self.tls_server_name.clone()),
            ("proxy-url", self.proxy_url.as_ref().map(Uri::to_string)),
            ("certificate-authority", authority_file.map(String::from)),
            ("certificate-authority-data", data),
        ];
        let cluster: Value =
            fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "bothy",
            "contexts": [{"name": "bothy", "context": {"cluster": "bothy", "user": "bothy"}}],
            "clusters": [{"name": "bothy", "cluster": cluster}],
            "users": [{"name": "bothy", "user": user}],
        });
        format!("{file:#}\n")
    }

    /// What it takes to reach the cluster as `user`, the `user` of a kubeconfig.
    pub fn config(&self, user: Value) -> Result<kube::Config, Error> {
        let auth_info = serde_json::from_value(user);
        let auth_info = auth_info.map_err(|_| Error::Failed("the user is malformed".into()))?;
        let mut config = self.anonymous();
        config.auth_info = auth_info;
        Ok(config)
    }

    pub(crate) fn anonymous(&self) -> kube::Config {
        let mut config = kube::Config::new(self.server.clone());
        config.tls_server_name = self.tls_server_name.clone();
        config.proxy_url = self.proxy_url.clone();
        config.root_cert = Some(self.authority.0.clone());
        config
    }

    /// Believes any server, and so sends no credentials.
    pub(crate) fn unverified(&self) -> kube::Config {
        let mut config = self.anonymous();
        config.accept_invalid_certs = true;
        config
    }
}
