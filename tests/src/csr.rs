//! CertificateSigningRequests, sound or not. rcgen can make only sound ones, with two groups at most.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use serde_json::{Value, json};

use crate::{Api, CSRS};

const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const OID: u8 = 0x06;

/// A DER item with this tag around these parts.
pub fn der(tag: u8, parts: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let content: Vec<u8> = parts.iter().flat_map(|part| part.as_ref()).copied().collect();
    let head = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, low @ ..0x80] => vec![tag, low],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [head, content].concat()
}

/// What a CSR asks for. Each is signed by a new P-256 key.
#[derive(Clone)]
#[must_use]
pub struct Csr {
    signer: String,
    usages: Vec<String>,
    subject: Vec<Vec<u8>>,
    names: Vec<Vec<u8>>,
    extensions: Vec<Vec<u8>>,
    attributes: Vec<Vec<u8>>,
}

impl Csr {
    /// A client certificate. The organizations share one set, as they do when Go writes them.
    pub fn client(common_name: &str, organizations: &[&str]) -> Self {
        let organizations: Vec<_> =
            organizations.iter().map(|name| attribute(10, 0x0c, name)).collect();
        let csr = Self {
            signer: "kubernetes.io/kube-apiserver-client".into(),
            usages: Vec::new(),
            subject: Vec::from_iter((!organizations.is_empty()).then(|| der(SET, &organizations))),
            names: Vec::new(),
            extensions: Vec::new(),
            attributes: Vec::new(),
        };
        csr.subject(3, 0x0c, common_name).usages(&[
            "digital signature",
            "key encipherment",
            "client auth",
        ])
    }

    /// A hub's client certificate.
    pub fn node(name: &str) -> Self {
        Self::client(&format!("system:node:{name}"), &["system:nodes", "openyurt:yurthub"])
    }

    /// A member's client certificate.
    pub fn member(name: &str) -> Self {
        Self::client(&format!("system:karmada:agent:{name}"), &["system:karmada:agents"])
    }

    /// A node's serving certificate for these DNS names and addresses.
    pub fn serving(node: &str, names: &[&str]) -> Self {
        Self::client(&format!("system:node:{node}"), &["system:nodes"])
            .signer("kubernetes.io/kubelet-serving")
            .usages(&["digital signature", "key encipherment", "server auth"])
            .names(names)
    }

    /// A hub's serving certificate.
    pub fn hub(node: &str) -> Self {
        let service = "kubernetes.default.svc.cluster.local";
        Self::serving(node, &[&service[..10], &service[..18], &service[..22], service]).names(&[
            "10.96.0.1",
            "169.254.2.1",
            "127.0.0.1",
        ])
    }

    /// Sets `spec.signerName`.
    pub fn signer(self, name: &str) -> Self {
        Self { signer: name.into(), ..self }
    }

    /// Sets `spec.usages`.
    pub fn usages(self, usages: &[&str]) -> Self {
        Self { usages: usages.iter().map(|&usage| usage.into()).collect(), ..self }
    }

    /// Adds the attribute 2.5.4.`kind` to the subject, as a string with this tag.
    pub fn subject(mut self, kind: u8, tag: u8, value: &str) -> Self {
        self.subject.push(der(SET, &[attribute(kind, tag, value)]));
        self
    }

    /// Adds DNS names and addresses. One with an `@` is an email address.
    pub fn names(mut self, names: &[&str]) -> Self {
        self.names.extend(names.iter().map(|name| match name.parse() {
            Ok(IpAddr::V4(address)) => der(0x87, &[address.octets()]),
            Ok(IpAddr::V6(address)) => der(0x87, &[address.octets()]),
            Err(_) => der(if name.contains('@') { 0x81 } else { 0x82 }, &[name]),
        }));
        self
    }

    /// Adds the extension 2.5.29.`kind`.
    pub fn extension(mut self, kind: u8, value: &[u8]) -> Self {
        self.extensions.push(der(SEQUENCE, &[der(OID, &[[0x55, 0x1d, kind]]), der(4, &[value])]));
        self
    }

    /// Closes the list of extensions, so that later ones go in another.
    pub fn next_attribute(mut self) -> Self {
        if !self.names.is_empty() {
            let names = der(SEQUENCE, &std::mem::take(&mut self.names));
            self = self.extension(17, &names);
        }
        if !self.extensions.is_empty() {
            let kind = der(OID, &[b"\x2a\x86\x48\x86\xf7\x0d\x01\x09\x0e"]);
            let list = der(SEQUENCE, &std::mem::take(&mut self.extensions));
            self.attributes.push(der(SEQUENCE, &[kind, der(SET, &[list])]));
        }
        self
    }

    /// The PKCS #10 request.
    pub fn to_der(&self) -> Vec<u8> {
        let (key, attributes) = (
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(),
            self.clone().next_attribute().attributes,
        );
        let (version, subject) = (der(2, &[[0]]), der(SEQUENCE, &self.subject));
        let info = der(
            SEQUENCE,
            &[version, subject, key.subject_public_key_info(), der(0xa0, &attributes)],
        );
        let ecdsa_sha256 = der(SEQUENCE, &[der(OID, &[b"\x2a\x86\x48\xce\x3d\x04\x03\x02"])]);
        let signature = der(3, &[vec![0], key.sign(&info).unwrap()]);
        der(SEQUENCE, &[info, ecdsa_sha256, signature])
    }

    /// A request in PEM.
    pub fn pem(der: &[u8]) -> String {
        let body = STANDARD.encode(der);
        format!("-----BEGIN CERTIFICATE REQUEST-----\n{body}\n-----END CERTIFICATE REQUEST-----\n")
    }

    /// The object's `spec`.
    pub fn spec(&self) -> Value {
        let request = STANDARD.encode(Self::pem(&self.to_der()));
        json!({"request": request, "signerName": self.signer, "usages": self.usages})
    }

    /// Creates it as this client, once that may, and returns its name.
    pub async fn submit(&self, api: &Api) -> String {
        let csr = json!({"metadata": {"name": crate::unique("csr")}, "spec": self.spec()});
        let taken = async || api.request("POST", CSRS).json(&csr).send().await.success();
        let created = crate::eventually("the CSR to be taken", taken).await.json();
        created["metadata"]["name"].as_str().unwrap().into()
    }
}

fn attribute(kind: u8, tag: u8, value: &str) -> Vec<u8> {
    der(SEQUENCE, &[der(OID, &[[0x55, 0x04, kind]]), der(tag, &[value])])
}
