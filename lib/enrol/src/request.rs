//! What is asked for, and whether what was issued is that.

use std::{net::IpAddr, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{Certificate, Error, Names, Subject, der, key::Key};

const EXTENSION_REQUEST: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x09, 0x0e];
/// What the API server accepts for `expirationSeconds`.
const SECONDS: (u64, u64) = (600, i32::MAX as u64);

/// What a certificate is for. Either comes with the usages `digital signature` and
/// `key encipherment`: a P-256 key has no use for the second, but yurt-manager insists on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// `client auth`.
    Client,
    /// `server auth`.
    Server,
}

/// A certificate to ask for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// How the name of the CertificateSigningRequest starts.
    pub prefix: String,
    /// Whom it is to name.
    pub subject: Subject,
    /// What it is to serve as.
    pub names: Names,
    /// The `signerName`.
    pub signer: &'static str,
    /// Its usages.
    pub purpose: Purpose,
    /// None leaves it to the signer, which may also give less.
    pub lifetime: Option<Duration>,
}

impl Request {
    /// The signer of client certificates.
    pub const CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
    /// The signer of nodes' serving certificates.
    pub const SERVING_SIGNER: &str = "kubernetes.io/kubelet-serving";

    /// The same for the same key, so that a restart finds its request again. Approvers judge by who
    /// asked, so another requester makes a request of its own.
    pub(crate) fn name(&self, key: &Key, requester: &str) -> String {
        let parts = [&self.content(key), self.signer.as_bytes(), requester.as_bytes()].concat();
        let prefix: String = self.prefix.chars().take(200).collect();
        format!("{}-{}", prefix.trim_end_matches(['.', '-']), &der::sha256_hex(&parts)[..12])
    }

    /// The CertificateSigningRequest.
    pub(crate) fn object(&self, name: &str, key: &Key) -> Result<Value, Error> {
        let pem = der::pem("CERTIFICATE REQUEST", &key.sign(&self.content(key))?);
        let usage = if self.purpose == Purpose::Client { "client auth" } else { "server auth" };
        Ok(json!({
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": {"name": name},
            "spec": {
                "request": BASE64_STANDARD.encode(pem),
                "signerName": self.signer,
                "usages": ["digital signature", "key encipherment", usage],
                "expirationSeconds": self.lifetime.map(|t| t.as_secs().clamp(SECONDS.0, SECONDS.1)),
            },
        }))
    }

    /// What is wrong with `issued` as the answer to this request, its key and dates aside.
    pub fn mismatch(&self, issued: &Certificate) -> Option<String> {
        if issued.subject != self.subject {
            return Some(format!("it names {} in place of {}", issued.subject, self.subject));
        }
        let lacking = !issued.names.include(&self.names);
        lacking.then(|| "it lacks some of the alternative names".into())
    }

    /// The CertificationRequestInfo of RFC 2986.
    fn content(&self, key: &Key) -> Vec<u8> {
        let identified =
            |id, value: &[u8]| der::write(der::SEQUENCE, &[&der::write(der::OID, &[id]), value]);
        let Subject { common_name, organizations } = &self.subject;
        let attributes = organizations.iter().map(|name| (der::ORGANIZATION, name));
        let subject: Vec<u8> = attributes
            .chain([(der::COMMON_NAME, common_name)])
            .flat_map(|(id, value)| {
                let value = der::write(der::UTF8_STRING, &[value.as_bytes()]);
                der::write(der::SET, &[&identified(id, &value)])
            })
            .collect();

        let dns = self.names.dns.iter().map(|name| der::write(der::DNS_NAME, &[name.as_bytes()]));
        let ips = self.names.ips.iter().map(|ip| match ip {
            IpAddr::V4(ip) => der::write(der::IP_ADDRESS, &[&ip.octets()]),
            IpAddr::V6(ip) => der::write(der::IP_ADDRESS, &[&ip.octets()]),
        });
        let mut extensions: Vec<u8> = dns.chain(ips).flatten().collect();
        if !extensions.is_empty() {
            let names = der::write(der::SEQUENCE, &[&extensions]);
            let names = der::write(der::OCTET_STRING, &[&names]);
            let list = der::write(der::SEQUENCE, &[&identified(der::SUBJECT_ALT_NAME, &names)]);
            extensions = identified(EXTENSION_REQUEST, &der::write(der::SET, &[&list]));
        }

        let version = der::write(der::INTEGER, &[&[0]]);
        let subject = der::write(der::SEQUENCE, &[&subject]);
        let extensions = der::write(der::CONTEXT_0, &[&extensions]);
        der::write(der::SEQUENCE, &[&version, &subject, &key.public(), &extensions])
    }
}
