//! A sample: `state/` as an agent left it, and `sample.json`, which says what it must give.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_tests::{Agent, JSON, PROTOBUF, Reply};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::hub::support::protobuf;

pub const STATE: &str = "state";
pub const DESCRIPTION: &str = "sample.json";
/// As a bearer, it stands for the token that the hub gave last.
pub const ISSUED: &str = "issued";

#[derive(Deserialize, Serialize)]
pub struct Sample {
    /// Of the node, the member and the namespace.
    pub name: String,
    /// The control plane's CA, in PEM.
    pub authority: String,
    /// The UID of the member's `kube-system`.
    pub member: String,
    /// The guarded static pod's.
    pub manifest: String,
    /// An object that a Work no longer names, and that the agent had yet to delete.
    pub dropped: Value,
    pub exchanges: Vec<Exchange>,
}

/// A request to the node role, and its answer.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Exchange {
    pub program: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub bearer: String,
    pub path: String,
    pub accept: String,
    /// Makes it a POST.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub body: Value,
    pub status: u16,
    pub digest: String,
}

impl Exchange {
    pub async fn send(&self, agent: &Agent, issued: &mut String) -> Reply {
        let port = if self.path.starts_with("/bothy.dev/") { agent.admin() } else { agent.api() };
        let mut request = match &self.body {
            Value::Null => port.request("GET", &self.path),
            body => port.request("POST", &self.path).json(body),
        };
        if !self.bearer.is_empty() {
            let token = if self.bearer == ISSUED { &*issued } else { &self.bearer };
            request = request.header("authorization", &format!("Bearer {token}"));
        }
        let reply =
            request.header("user-agent", &self.program).header("accept", &self.accept).send().await;
        if reply.status == 201 {
            *issued = reply.json()["status"]["token"].as_str().unwrap().into();
        }
        reply
    }
}

/// Of a list it covers the items alone: the version moves with every bookmark.
pub fn digest_of(reply: &Reply) -> String {
    let (body, form) = (reply.decoded(), reply.header("content-type"));
    let content = match form {
        PROTOBUF if protobuf::open(&body).0.ends_with("List") => {
            protobuf::repeated(protobuf::open(&body).1, 2).concat()
        }
        JSON => {
            let value: Value = serde_json::from_slice(&body).unwrap();
            value.get("items").unwrap_or(&value).to_string().into()
        }
        _ => body.into(),
    };
    BASE64_STANDARD.encode(&digest(&SHA256, &[form.as_bytes(), &content].concat()).as_ref()[..18])
}

/// Copies the files alone, as git does.
pub fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            copy(&entry.path(), &to.join(entry.file_name()));
        }
    } else {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::write(to, fs::read(from).unwrap()).unwrap();
    }
}
