//! Bootstrap tokens.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::hmac;

/// A bootstrap token. It prints as its ID, which is public.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    id: String,
    secret: String,
}

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let plain = |part: &str, length| {
            part.len() == length && part.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'))
        };
        match text.trim_start_matches('\u{feff}').trim().split_once('.') {
            Some((id, secret)) if plain(id, 6) && plain(secret, 16) => {
                Ok(Self { id: id.into(), secret: secret.into() })
            }
            _ => Err("expected a bootstrap token: 6 lower-case letters or digits, a dot, 16 more"),
        }
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "token {}", self.id)
    }
}

impl Token {
    /// The part before the dot.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The whole token.
    pub fn expose(&self) -> String {
        format!("{}.{}", self.id, self.secret)
    }

    /// Whether `jws`, which is detached, signs `content`. Its header has no say in the algorithm.
    pub(crate) fn signed(&self, content: &str, jws: &str) -> bool {
        let Some((header, signature)) = jws.split_once("..") else { return false };
        let message = format!("{header}.{}", BASE64_URL_SAFE_NO_PAD.encode(content));
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.secret.as_bytes());
        BASE64_URL_SAFE_NO_PAD
            .decode(signature)
            .is_ok_and(|signature| hmac::verify(&key, message.as_bytes(), &signature).is_ok())
    }
}
