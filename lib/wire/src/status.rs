//! The object in which the API server reports a failure.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;

use crate::{Encoding, Event, EventType, Result, protobuf};

const TOO_LARGE_VERSION: &str = "Too large resource version";
const TOO_LARGE_CAUSE: &str = "ResourceVersionTooLarge";

/// A failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Status {
    /// The HTTP status.
    pub code: u16,
    /// For programs.
    pub reason: String,
    /// For people.
    pub message: String,
}

impl Status {
    /// A failure of the given kind.
    pub fn new(code: u16, reason: &str, message: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), message: message.into() }
    }

    /// The answer to a read that asks for a version later than the latest.
    pub fn from_the_future(asked: u64, latest: u64) -> Self {
        Self::new(504, "Timeout", format!("{TOO_LARGE_VERSION}: {asked}, current: {latest}"))
    }

    /// Whether the version that was asked for is later than the server's latest.
    pub fn is_from_the_future(&self) -> bool {
        self.code == 504 && self.message.contains(TOO_LARGE_VERSION)
    }

    /// Reads a Status object.
    pub fn decode(encoding: Encoding, object: &[u8]) -> Result<Self> {
        if encoding == Encoding::Json {
            return Ok(serde_json::from_slice(object)?);
        }
        let status = protobuf::unwrap(object)?;
        let code = protobuf::number(status, 6)?.and_then(|code| code.try_into().ok());
        let (reason, message) = (protobuf::string(status, 4)?, protobuf::string(status, 3)?);
        Ok(Self::new(code.unwrap_or_default(), reason, message))
    }

    /// The Status object.
    pub fn encode(&self, encoding: Encoding) -> Bytes {
        let Self { code, reason, message } = self;
        if encoding == Encoding::Json {
            let mut status = json!({
                "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
                "message": message, "reason": reason, "code": code,
            });
            // client-go knows this failure by its cause, and then lists afresh.
            if self.is_from_the_future() {
                status["details"] = json!({"causes": [{"reason": TOO_LARGE_CAUSE}]});
            }
            return status.to_string().into();
        }
        let mut status = protobuf::message(&[
            (1, b""),
            (2, b"Failure"),
            (3, message.as_bytes()),
            (4, reason.as_bytes()),
        ]);
        if self.is_from_the_future() {
            let cause = protobuf::message(&[(1, TOO_LARGE_CAUSE.as_bytes())]);
            protobuf::put(&mut status, 5, &protobuf::message(&[(4, &cause)]));
        }
        protobuf::put_number(&mut status, 6, (*code).into());
        protobuf::wrap("v1", "Status", &status).into()
    }

    /// The frame that ends a watch with this failure.
    pub fn frame(&self, encoding: Encoding) -> Bytes {
        Event { kind: EventType::Error, object: self.encode(encoding) }.frame(encoding)
    }
}
