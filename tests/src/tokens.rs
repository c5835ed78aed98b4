//! ServiceAccount tokens that the API server would take, but does not issue.

use std::fs;
use std::time::UNIX_EPOCH;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use rcgen::KeyPair;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use serde_json::Value;

use crate::Cluster;

impl Cluster {
    /// A copy of `token` that expires so many `seconds` from now, signed with this cluster's key.
    /// The API server takes a token for a minute after its expiry.
    pub fn token_expiring_in(&self, token: &str, seconds: i64) -> String {
        let parts: Vec<_> = token.split('.').collect();
        let mut claims: Value =
            serde_json::from_slice(&URL_SAFE_NO_PAD.decode(parts[1]).unwrap()).unwrap();
        claims["exp"] = (UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed() + seconds).into();
        let signed = format!("{}.{}", parts[0], URL_SAFE_NO_PAD.encode(claims.to_string()));

        let key = KeyPair::from_pem(&fs::read_to_string(self.file("tokens.key")).unwrap()).unwrap();
        let (scheme, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
        let key = EcdsaKeyPair::from_pkcs8(scheme, key.serialized_der(), &random).unwrap();
        let signature = key.sign(&random, signed.as_bytes()).unwrap();
        format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
    }
}
