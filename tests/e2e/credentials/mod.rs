//! Credentials that change under a running agent, and the member's enrolment and renewal.

mod member;
mod swaps;

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::Value;

/// The certificate and the key, in PEM, of the first user of a kubeconfig.
fn pair(kubeconfig: &str) -> [String; 2] {
    ["client-certificate-data", "client-key-data"].map(|field| {
        let line = kubeconfig.lines().find(|line| line.contains(field)).unwrap();
        let data = line.split_once(": ").unwrap().1.trim_matches(['"', ',']);
        String::from_utf8(BASE64_STANDARD.decode(data).unwrap()).unwrap()
    })
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

/// What the API server calls a certificate.
fn credential_id(pem: &str) -> String {
    let der = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    let digest = ring::digest::digest(&ring::digest::SHA256, &der);
    digest.as_ref().iter().fold("X509SHA256=".into(), |id, byte| format!("{id}{byte:02x}"))
}

/// The [`credential_id`] of the certificate with which `user` was authenticated.
fn credential_of(user: &Value) -> &Value {
    &user["extra"]["authentication.kubernetes.io/credential-id"][0]
}
