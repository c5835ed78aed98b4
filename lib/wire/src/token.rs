//! What a TokenRequest asks for, and what it gets.

use serde::Deserialize;

use crate::{Encoding, Result, protobuf};

/// The parts of a TokenRequest that decide what its token is good for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TokenRequest {
    /// Who may accept the token, in order.
    pub audiences: Vec<String>,
    /// The kind, name and UID of the object that the token lives and dies with, or nothing.
    pub bound: [String; 3],
}

impl TokenRequest {
    /// Reads a request's body.
    pub fn decode(encoding: Encoding, object: &[u8]) -> Result<Self> {
        let mut request = match encoding {
            Encoding::Json => Self::from_json(object)?,
            Encoding::Protobuf => Self::from_protobuf(object)?,
        };
        request.audiences.sort();
        Ok(request)
    }

    fn from_json(object: &[u8]) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Request {
            spec: Spec,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            audiences: Option<Vec<String>>,
            bound_object_ref: Option<Bound>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Bound {
            kind: String,
            name: String,
            uid: String,
        }
        let spec = serde_json::from_slice::<Request>(object)?.spec;
        let Bound { kind, name, uid } = spec.bound_object_ref.unwrap_or_default();
        Ok(Self { audiences: spec.audiences.unwrap_or_default(), bound: [kind, name, uid] })
    }

    fn from_protobuf(object: &[u8]) -> Result<Self> {
        let spec = protobuf::bytes(protobuf::unwrap(object)?, 2)?;
        let mut audiences = Vec::new();
        for field in protobuf::fields(spec) {
            let field = field?;
            if field.number == 1 {
                audiences.push(protobuf::text(field.payload)?.into());
            }
        }
        let bound = protobuf::bytes(spec, 3)?;
        let text = |number| protobuf::string(bound, number).map(String::from);
        Ok(Self { audiences, bound: [text(1)?, text(3)?, text(4)?] })
    }
}

/// The token in the answer to a TokenRequest. Empty if there is none.
pub fn issued_token(encoding: Encoding, object: &[u8]) -> Result<String> {
    Ok(match encoding {
        Encoding::Json => {
            let answer: serde_json::Value = serde_json::from_slice(object)?;
            answer["status"]["token"].as_str().unwrap_or_default().into()
        }
        Encoding::Protobuf => {
            protobuf::string(protobuf::bytes(protobuf::unwrap(object)?, 3)?, 1)?.into()
        }
    })
}
