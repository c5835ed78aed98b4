//! Who asks. The [`Caller`] decides access; the [`Client`] is only what a program calls itself.

use std::sync::Arc;

use bothy_link::Credential;
use bothy_wire::Status;
use http::{
    HeaderMap,
    header::{AUTHORIZATION, USER_AGENT},
};

use super::{Holder, Token};

const MAX_CLIENT_LEN: usize = 40;

/// Whose rights a request is judged by, upstream and in the cache.
#[derive(Clone, Debug)]
pub(crate) enum Caller {
    /// It borrows the node's identity, named here.
    Node(Arc<str>),
    /// It asks upstream to let the node act as someone else.
    Impersonating,
    /// It brings credentials of its own, which only upstream can judge.
    Credentialed,
    /// It brings a token that the hub can vouch for.
    Token(Arc<Holder>),
}

/// What the hub's own requests on a caller's behalf go upstream with.
#[derive(Clone, Debug)]
pub(crate) enum Proof {
    Node,
    Token(Arc<Holder>),
}

/// The way by which a request came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Door {
    /// The plain port, from a user who may borrow the node's identity.
    Trusted,
    /// The plain port, from another user, whose UID this is if it is known.
    Untrusted(Option<u32>),
    /// The TLS port.
    Pods,
}

impl Caller {
    /// Who asks, as far as can be told without judging a token.
    pub fn of(headers: &HeaderMap, door: Door, node: &Arc<str>) -> Result<Self, Status> {
        let lacks_token = |why: &str| format!("{why}, and the request has no bearer token");
        match door {
            _ if Token::of(headers).is_some() => Ok(Self::Credentialed),
            Door::Trusted if headers.contains_key(AUTHORIZATION) => Ok(Self::Credentialed),
            Door::Trusted if impersonates(headers) => Ok(Self::Impersonating),
            Door::Trusted => Ok(Self::Node(node.clone())),
            Door::Untrusted(uid) => {
                let user = uid.map_or("an unknown user".into(), |uid| format!("UID {uid}"));
                let why = format!("{user} may not use the node's identity");
                Err(Status::new(403, "Forbidden", lacks_token(&why)))
            }
            Door::Pods => {
                Err(Status::new(401, "Unauthorized", lacks_token("this port lends no identity")))
            }
        }
    }

    /// What the caller's requests go upstream with.
    pub fn credential(&self) -> Credential {
        match self {
            Self::Node(_) | Self::Impersonating => Credential::Own,
            Self::Credentialed | Self::Token(_) => Credential::InRequest,
        }
    }

    /// The name under which the caller's answers are cached, if they may be.
    pub fn identity(&self) -> Option<&str> {
        match self {
            Self::Node(identity) => Some(identity),
            Self::Token(holder) => Some(&holder.identity),
            Self::Impersonating | Self::Credentialed => None,
        }
    }

    /// What feeds the caller's views, if it may have any.
    pub fn proof(&self) -> Option<Proof> {
        match self {
            Self::Node(_) => Some(Proof::Node),
            Self::Token(holder) => Some(Proof::Token(holder.clone())),
            Self::Impersonating | Self::Credentialed => None,
        }
    }
}

pub(super) fn impersonates(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| name.as_str().starts_with("impersonate-"))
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
}
