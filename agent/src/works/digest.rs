//! Short digests that stay the same from one release to the next, since they are stored.

use std::collections::{BTreeMap, BTreeSet};

use ring::digest::{SHA256, digest};
use serde_json::Value;

/// A digest of values, whatever the order of their keys.
pub fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> u64 {
    // Hashing many short pieces costs several times as much as gathering them.
    let mut bytes = Vec::with_capacity(4096);
    values.into_iter().for_each(|value| feed(&mut bytes, value));
    hash(&bytes)
}

/// The digest of a list of lists of strings, each given with a NUL between its strings.
pub fn of_joined(lists: &BTreeSet<String>) -> u64 {
    let mut bytes = Vec::with_capacity(4096);
    head(&mut bytes, b'[', lists.len());
    for list in lists {
        head(&mut bytes, b'[', list.split('\0').count());
        list.split('\0').for_each(|text| feed_text(&mut bytes, b'"', text));
    }
    hash(&bytes)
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

fn hash(bytes: &[u8]) -> u64 {
    digest(&SHA256, bytes).as_ref().iter().take(8).fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

fn head(bytes: &mut Vec<u8>, tag: u8, length: usize) {
    bytes.push(tag);
    bytes.extend_from_slice(&(length as u64).to_be_bytes());
}

fn feed_text(bytes: &mut Vec<u8>, tag: u8, text: &str) {
    head(bytes, tag, text.len());
    bytes.extend_from_slice(text.as_bytes());
}

fn feed(bytes: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Object(map) => {
            head(bytes, b'{', map.len());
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
            head(bytes, b'[', items.len());
            items.iter().for_each(|item| feed(bytes, item));
        }
        Value::String(text) => feed_text(bytes, b'"', text),
        scalar => feed_text(bytes, b'=', &scalar.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fields::digest_of_ours;

    #[test]
    fn stored_digests_keep_their_values() {
        assert_eq!(super::of([&json!({"b": [1, true, null], "a": "text"})]), 0x8947_9f47_355e_b66b);
        let fields = json!({"f:data.x": {}, "f:data": {".": {}, "f:key": {}}});
        let owners = json!([{"manager": "bothy", "fieldsV1": fields}]);
        let metadata = json!({"uid": "u", "labels": {"app": "web"}, "managedFields": owners});
        let object = json!({"kind": "ConfigMap", "metadata": metadata, "data": {"key": "value"}});
        assert_eq!(super::fingerprint(&object), 0x3423_8928_31d2_c4db);
        assert_eq!(digest_of_ours(&object, |_| false), 0x1de3_4618_316b_3210);
    }
}
