//! The member's credentials for the control plane, and the Secret that holds them.

use std::time::Duration;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_enrol::{Authority, Cluster, Pair};
use bothy_link::Timestamp;
use serde_json::Value;

use crate::{
    connect::Api,
    objects::{documents, items, text},
};

/// Of the Secret, and of its key. The agent keeps its renewals there.
pub const SECRET: &str = "karmada-kubeconfig";

pub struct Credentials {
    pub cluster: Cluster,
    pub pair: Pair,
}

impl Credentials {
    /// Takes the server, the CA and the certificate alone. Anything else in a cluster's Secret,
    /// such as a plugin or a file's name, would act on this machine.
    pub fn read(secret: &Value) -> Option<Self> {
        let decode = |value: &Value| BASE64_STANDARD.decode(text(value)).ok();
        let file = String::from_utf8(decode(&secret["data"][SECRET])?).ok()?;
        let file = documents(&file).ok()?.pop()?;
        let named =
            |list: &str, name: &Value| items(&file[list]).iter().find(|one| one["name"] == *name);
        let context = &named("contexts", &file["current-context"])?["context"];
        let cluster = &named("clusters", &context["cluster"])?["cluster"];
        let user = &named("users", &context["user"])?["user"];
        let pem = [decode(&user["client-certificate-data"])?, decode(&user["client-key-data"])?];
        let authority = Authority::from_pem(&decode(&cluster["certificate-authority-data"])?)?;
        Some(Self {
            cluster: Cluster { authority, ..Cluster::at(&text(&cluster["server"]).parse().ok()?) },
            pair: Pair::from_pem(&pem.join(&b'\n')).ok()?,
        })
    }

    pub fn has_expired(&self) -> bool {
        self.pair.certificate.not_after <= Timestamp::now().as_second()
    }

    pub fn kubeconfig(&self) -> String {
        self.cluster.kubeconfig(None, self.pair.user())
    }

    pub async fn open(&self, deadline: Duration) -> Result<Api> {
        Api::of_kubeconfig(&self.kubeconfig(), deadline).await
    }
}
