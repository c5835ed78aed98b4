//! An object without its status and `managedFields`, which are over half of the work of parsing
//! it and no part of its fingerprint.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

pub fn parse(text: &str) -> serde_json::Result<Value> {
    Part::Object.deserialize(&mut serde_json::Deserializer::from_str(text))
}

#[derive(Clone, Copy)]
enum Part {
    Object,
    Metadata,
}

impl<'de> DeserializeSeed<'de> for Part {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, text: D) -> Result<Value, D::Error> {
        text.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Part {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            let value = match (self, key.as_str()) {
                (Self::Object, "metadata") => fields.next_value_seed(Self::Metadata)?,
                (Self::Object, "status") | (Self::Metadata, "managedFields") => {
                    fields.next_value::<IgnoredAny>()?;
                    continue;
                }
                _ => fields.next_value()?,
            };
            kept.insert(key, value);
        }
        Ok(kept.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::works::digest::fingerprint;

    #[test]
    fn only_the_two_parts_are_left_out_and_the_fingerprint_is_the_same() {
        let inner = json!({"status": 1, "metadata": {"managedFields": []}});
        let gist = json!({"metadata": {"uid": "u", "labels": {"status": "a"}}, "spec": inner});
        let mut whole = gist.clone();
        whole["status"] = json!({"ready": true});
        whole["metadata"]["managedFields"] = json!([{"manager": "bothy"}]);
        assert_eq!(super::parse(&whole.to_string()).unwrap(), gist);
        assert_eq!(fingerprint(&gist), fingerprint(&whole));
    }
}
