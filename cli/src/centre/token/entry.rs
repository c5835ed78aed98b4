//! A token, as its Secret has it and as it is shown.

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_link::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{MEMBER_TOKENS, NODE_TOKENS, TYPE, secret_id};
use crate::{
    objects::{name, text},
    output::span,
};

pub const USAGES: [&str; 2] = ["signing", "authentication"];

#[derive(Serialize)]
pub struct Entry {
    pub id: String,
    /// None unless the secret half may be shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    pub description: String,
    /// None if it never does.
    pub expires: Option<String>,
    pub usages: Vec<String>,
    pub groups: Vec<String>,
}

impl Entry {
    pub fn read(secret: &Value, show_secret: bool) -> Self {
        let field = |key: &str| {
            let bytes = BASE64_STANDARD.decode(text(&secret["data"][key])).unwrap_or_default();
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let id = name(secret).trim_start_matches("bootstrap-token-");
        let usages =
            USAGES.into_iter().filter(|usage| field(&format!("usage-bootstrap-{usage}")) == "true");
        Self {
            id: id.into(),
            token: show_secret.then(|| format!("{id}.{}", field("token-secret"))),
            description: field("description"),
            expires: Some(field("expiration")).filter(|time| !time.is_empty()),
            usages: usages.map(String::from).collect(),
            groups: bothy_flags::values::items(&field("auth-extra-groups"))
                .map(String::from)
                .collect(),
        }
    }

    pub fn secret(&self, secret_half: &str) -> Value {
        let mut data = vec![
            ("token-id".into(), self.id.clone()),
            ("token-secret".into(), secret_half.into()),
            ("description".into(), self.description.clone()),
            ("expiration".into(), self.expires.clone().unwrap_or_default()),
            ("auth-extra-groups".into(), self.groups.join(",")),
        ];
        data.extend(
            self.usages.iter().map(|usage| (format!("usage-bootstrap-{usage}"), "true".into())),
        );
        let mut secret = secret_id(&self.id).object();
        secret["type"] = json!(TYPE);
        secret["stringData"] = data.into_iter().filter(|(_, value)| !value.is_empty()).collect();
        secret
    }

    /// By the manager's rule, as is the next.
    pub fn is_for_nodes(&self) -> bool {
        let karmadas = |group: &String| group.starts_with("system:bootstrappers:karmada:");
        self.groups.iter().any(|group| group == NODE_TOKENS) || !self.groups.iter().any(karmadas)
    }

    pub fn is_for_members(&self) -> bool {
        self.groups.iter().any(|group| group == MEMBER_TOKENS)
    }

    pub fn row(&self, now: Timestamp) -> [String; 7] {
        let holders = [(self.is_for_nodes(), "nodes"), (self.is_for_members(), "members")];
        let holders = holders.into_iter().filter_map(|(is, name)| is.then_some(name));
        let left = |time: &str| {
            time.parse().map_or(0, |time: Timestamp| time.as_second() - now.as_second())
        };
        let ttl = match self.expires.as_deref().map(left) {
            None => "forever".into(),
            // The API server takes a time that it cannot read for a past one too.
            Some(..=0) => "expired".into(),
            Some(seconds) => span(seconds),
        };
        [
            self.token.clone().unwrap_or_else(|| self.id.clone()),
            Vec::from_iter(holders).join(","),
            ttl,
            self.description.clone(),
            self.expires.clone().unwrap_or_default(),
            self.usages.join(","),
            self.groups.join(","),
        ]
    }
}
