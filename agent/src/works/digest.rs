//! Short digests that stay the same from one release to the next, since they are stored.

use std::collections::BTreeMap;

use ring::digest::{SHA256, digest};
use serde_json::Value;

/// A digest of values, whatever the order of their keys.
pub fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> u64 {
    // Hashing many short pieces costs several times as much as gathering them.
    let mut bytes = Vec::with_capacity(4096);
    values.into_iter().for_each(|value| feed(&mut bytes, value));
    digest(&SHA256, &bytes).as_ref().iter().take(8).fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

/// Changes when an object is replaced or edited, but not when only its status moves.
pub fn fingerprint(object: &Value) -> u64 {
    // Items of a list lack apiVersion and kind.
    let ignored = ["apiVersion", "kind", "metadata", "status"];
    let mut content: Vec<_> = object.as_object().into_iter().flatten().collect();
    content.retain(|(key, _)| !ignored.contains(&key.as_str()));
    content.sort_unstable_by_key(|(key, _)| *key);
    let keys = content.iter().map(|(key, _)| key.as_str()).collect();
    let metadata =
        ["uid", "labels", "annotations", "finalizers", "ownerReferences", "deletionTimestamp"];
    let metadata = metadata.map(|key| &object["metadata"][key]);
    of(metadata.into_iter().chain([&keys]).chain(content.iter().map(|(_, value)| *value)))
}

fn feed(bytes: &mut Vec<u8>, value: &Value) {
    let mut head = |tag: u8, length: usize| {
        bytes.push(tag);
        bytes.extend_from_slice(&(length as u64).to_be_bytes());
    };
    match value {
        Value::Object(map) => {
            head(b'{', map.len());
            let field = |(key, value): (&String, _)| {
                bytes.extend_from_slice(&(key.len() as u64).to_be_bytes());
                bytes.extend_from_slice(key.as_bytes());
                feed(bytes, value);
            };
            // They are, unless a crate has turned on serde_json's `preserve_order`.
            if map.keys().is_sorted() {
                map.iter().for_each(field);
            } else {
                BTreeMap::from_iter(map).into_iter().for_each(field);
            }
        }
        Value::Array(items) => {
            head(b'[', items.len());
            items.iter().for_each(|item| feed(bytes, item));
        }
        Value::String(text) => {
            head(b'"', text.len());
            bytes.extend_from_slice(text.as_bytes());
        }
        scalar => {
            let text = scalar.to_string();
            head(b'=', text.len());
            bytes.extend_from_slice(text.as_bytes());
        }
    }
}
