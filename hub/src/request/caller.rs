//! Who asks. The [`Caller`] decides access; the [`Client`] is only what a program calls itself.

use std::sync::Arc;

use bothy_link::Credential;
use http::{
    HeaderMap,
    header::{AUTHORIZATION, USER_AGENT},
};

const MAX_CLIENT_LEN: usize = 40;

/// Whose rights a request is judged by, upstream and in the cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Caller {
    /// It borrows the node's identity, named here.
    Node(Arc<str>),
    /// It asks upstream to let the node act as someone else.
    Impersonating,
    /// It brings credentials of its own, which only upstream can judge.
    Credentialed,
}

impl Caller {
    pub fn of(headers: &HeaderMap, node: &Arc<str>) -> Self {
        if headers.contains_key(AUTHORIZATION) {
            Self::Credentialed
        } else if headers.keys().any(|name| name.as_str().starts_with("impersonate-")) {
            Self::Impersonating
        } else {
            Self::Node(node.clone())
        }
    }

    /// What the caller's requests go upstream with.
    pub fn credential(&self) -> Credential {
        match self {
            Self::Node(_) | Self::Impersonating => Credential::Own,
            Self::Credentialed => Credential::InRequest,
        }
    }

    /// The name under which the caller's answers are cached, if they may be.
    pub fn identity(&self) -> Option<&str> {
        match self {
            Self::Node(identity) => Some(identity),
            Self::Impersonating | Self::Credentialed => None,
        }
    }
}

/// A program's name: its User-Agent up to the first slash, made safe for labels and logs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Client(pub String);

impl Client {
    pub fn of(headers: &HeaderMap) -> Self {
        let agent = headers.get(USER_AGENT).map_or(&b"unknown"[..], |agent| agent.as_bytes());
        Self::named(agent.split(|byte| *byte == b'/').next().unwrap_or_default())
    }

    pub fn named(name: &[u8]) -> Self {
        let safe = |byte: &u8| match byte {
            b'-' | b'.' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => byte.to_ascii_lowercase(),
            _ => b'_',
        };
        Self(name.iter().take(MAX_CLIENT_LEN).map(safe).map(char::from).collect())
    }

    /// Whether the node cannot run without what this client reads.
    pub fn is_essential(&self) -> bool {
        matches!(self.0.as_str(), "kubelet" | "kube-proxy")
    }
}
