//! Splits and joins Kubernetes lists and watch streams, in protobuf and JSON.
//!
//! Objects stay the bytes that the API server sent, so fields newer than this build survive. They
//! come in two forms: an *object* stands alone and names its type, while an *item* is as it appears
//! inside a list. A [`Shape`] converts between the two.

mod frames;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod json;
mod list;
mod message;
mod meta;
mod protobuf;
mod shape;
mod spans;
mod status;
#[cfg(test)]
mod tests;
mod token;

use serde::{Deserialize, Serialize};

pub use frames::{Event, EventType, FrameSplitter};
pub use list::{ListMeta, ListSplitter};
pub use message::{Field, Message, Value};
pub use meta::Meta;
pub use shape::{ListBody, Shape};
pub use status::Status;
pub use token::{TokenRequest, issued_token};

/// The largest object or frame. etcd's default limit is 1.5 MiB, which JSON can multiply.
pub const MAX_OBJECT_BYTES: usize = 16 << 20;
/// The deepest nesting of JSON, which is the API server's own limit plus a list around it.
pub const MAX_DEPTH: usize = 10_002;

/// How objects are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    /// `application/json`.
    Json,
    /// `application/vnd.kubernetes.protobuf`.
    Protobuf,
}

impl Encoding {
    /// The encoding that a media type names, whatever its parameters.
    pub fn of(media_type: &str) -> Option<Self> {
        let name = media_type.split(';').next()?.trim();
        [Self::Json, Self::Protobuf].into_iter().find(|e| name.eq_ignore_ascii_case(e.media_type()))
    }

    /// The media type of an object or a list.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/vnd.kubernetes.protobuf",
        }
    }

    /// The media type of a watch.
    pub fn stream_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/vnd.kubernetes.protobuf;stream=watch",
        }
    }
}

/// Why bytes could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// They are not what the encoding calls for.
    #[error("malformed data: {0}")]
    Malformed(String),
    /// They end in the middle of something.
    #[error("the data ends early")]
    Truncated,
    /// They exceed [`MAX_OBJECT_BYTES`].
    #[error("an object is larger than {} MiB", MAX_OBJECT_BYTES >> 20)]
    TooLarge,
    /// They exceed [`MAX_DEPTH`].
    #[error("an object is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        // serde's own message can quote a value, which may be a Secret's.
        Self::Malformed(format!("unexpected JSON at byte {}", error.column()))
    }
}

type Result<T> = std::result::Result<T, Error>;

fn malformed<T>(what: &str) -> Result<T> {
    Err(Error::Malformed(what.into()))
}
