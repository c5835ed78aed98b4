//! A kubeconfig as text, in which the certificate can be replaced and all else left as it is.

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_enrol::Pair;
use bothy_link::{Certificate, Proof};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

const PAIR: [&str; 2] = ["client-certificate-data", "client-key-data"];
const AUTHORITY: &str = "certificate-authority-data";

/// What is wrong with a kubeconfig, as the end of a sentence. It quotes nothing of it.
type Flaw = &'static str;

#[derive(Clone)]
pub struct Document {
    root: Value,
    /// The places of the context's cluster and user in their lists.
    cluster: usize,
    user: usize,
}

impl Document {
    /// Reads `context` if there is such a one, and otherwise the current one.
    pub fn parse(text: &[u8], context: Option<&str>) -> Result<Self, Flaw> {
        let root: Value = serde_saphyr::from_slice(text).map_err(|_| "is not YAML")?;
        let place = |list: &str, name: &Value| {
            root[list]
                .as_array()?
                .iter()
                .position(|named| name.is_string() && named["name"] == *name)
        };
        let chosen = place("contexts", &context.into());
        let chosen = chosen.or_else(|| place("contexts", &root["current-context"]));
        let chosen = &root["contexts"][chosen.ok_or("has no current context")?]["context"];
        let part = |list, key| {
            place(list, &chosen[key]).filter(|&found| root[list][found][key].is_object())
        };
        let cluster = part("clusters", "cluster").ok_or("lacks its context's cluster")?;
        let user = part("users", "user").ok_or("lacks its context's user")?;
        Ok(Self { root, cluster, user })
    }

    fn cluster(&self) -> &Value {
        &self.root["clusters"][self.cluster]["cluster"]
    }

    fn user(&self) -> &Value {
        &self.root["users"][self.user]["user"]
    }

    /// Its certificate, provided that it holds the key too.
    pub fn proof(&self) -> Result<Proof, Flaw> {
        let decode = |field: &Value| BASE64_STANDARD.decode(field.as_str()?.trim()).ok();
        let [chain, key] = PAIR.map(|field| decode(&self.user()[field]));
        let (chain, key) =
            chain.zip(key).ok_or("does not hold a client certificate and its key")?;
        let pair = Pair::from_pem(&[&chain[..], &key].join(&b'\n')).ok();
        let certificate = pair.and(Certificate::from_pem(&chain));
        let certificate = certificate.ok_or("has an unusable client certificate or key")?;
        let bundle = decode(&self.cluster()[AUTHORITY]).unwrap_or_default();
        let authorities = CertificateDer::pem_slice_iter(&bundle).flatten().map(|der| der.to_vec());
        Ok(Proof::new(certificate, &authorities.collect::<Vec<_>>()))
    }

    /// The context's cluster and certificate, and nothing else: no plugin is run on its word.
    pub fn excerpt(&self) -> String {
        let user: Value =
            PAIR.into_iter().map(|field| (field, self.user()[field].clone())).collect();
        let file = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "bothy",
            "contexts": [{"name": "bothy", "context": {"cluster": "bothy", "user": "bothy"}}],
            "clusters": [{"name": "bothy", "cluster": self.cluster()}],
            "users": [{"name": "bothy", "user": user}],
        });
        format!("{file:#}\n")
    }

    /// The text with the certificate of `newer`, and if asked with its server and authority.
    pub fn renewed(mut self, newer: &Self, moves: bool) -> String {
        for field in PAIR {
            self.root["users"][self.user]["user"][field] = newer.user()[field].clone();
        }
        let cluster = self.root["clusters"][self.cluster]["cluster"].as_object_mut();
        if let Some(cluster) = cluster.filter(|_| moves) {
            // client-go refuses either beside the data.
            cluster.remove("certificate-authority");
            cluster.remove("insecure-skip-tls-verify");
            cluster.extend(
                ["server", AUTHORITY].map(|field| (field.into(), newer.cluster()[field].clone())),
            );
        }
        format!("{:#}\n", self.root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_CONTEXTS: &str = "apiVersion: v1\nkind: Config\ncurrent-context: one\nnovelty: kept\n\
        clusters:\n- name: c\n  cluster: {server: 'https://old', proxy-url: 'http://proxy'}\n\
        contexts:\n- {name: one, context: {cluster: c, user: first}}\n\
        - {name: two, context: {cluster: c, user: second, namespace: edge}}\n\
        users:\n- {name: first, user: {token: hunter2}}\n\
        - {name: second, user: {client-certificate-data: b2xk, client-key-data: b2xk, exec: {command: x}}}\n";

    #[test]
    fn a_renewal_changes_only_what_it_must() {
        let read = |text: &str| Document::parse(text.as_bytes(), Some("two")).unwrap();
        let (old, newer) = (read(TWO_CONTEXTS), TWO_CONTEXTS.replace("b2xk", "bmV3"));
        let excerpt = read(&newer.replace("//old", "//new")).excerpt();
        assert!(!excerpt.contains("exec") && !excerpt.contains("hunter2"), "{excerpt}");
        assert_eq!(read(&old.clone().renewed(&read(&excerpt), false)).root, read(&newer).root);
        let moved = read(&old.renewed(&read(&excerpt), true));
        assert_eq!(moved.cluster()["server"], "https://new");
        assert_eq!(moved.cluster()["proxy-url"], "http://proxy");
    }

    #[test]
    fn what_is_no_kubeconfig_with_a_certificate_is_named() {
        for (text, flaw) in [
            ("a: [".into(), "not YAML"),
            ("[1]".into(), "no current context"),
            (TWO_CONTEXTS.replace("cluster: c,", "cluster: 7,"), "cluster"),
            (TWO_CONTEXTS.replace("{token: hunter2}", "[]"), "user"),
            (TWO_CONTEXTS.into(), "does not hold"),
            (TWO_CONTEXTS.replace("context: one", "context: two"), "unusable"),
        ] {
            let found =
                Document::parse(String::as_bytes(&text), None).and_then(|read| read.proof());
            assert!(found.unwrap_err().contains(flaw), "{text}");
        }
    }
}
