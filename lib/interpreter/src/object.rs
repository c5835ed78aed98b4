//! Reading and editing objects of any shape without panicking.

use serde_json::{Value, json};

/// The API group, empty for the core group, and the kind.
pub fn group_kind(object: &Value) -> (&str, &str) {
    (group_version(text(&object["apiVersion"])).0, text(&object["kind"]))
}

pub fn group_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// A string, or the empty one for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Kubernetes leaves out counts of zero.
pub fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or_default()
}

/// The items of a list, and none of anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn get<'a>(object: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(object, |value, key| &value[key])
}

/// Sets a field, making its parents. False if one of them is not an object.
pub fn set(mut object: &mut Value, path: &[&str], value: Value) -> bool {
    for key in path {
        if object.is_null() {
            *object = json!({});
        }
        let Some(map) = object.as_object_mut() else { return false };
        object = map.entry(*key).or_insert(Value::Null);
    }
    *object = value;
    true
}

/// Whether `status` has the condition `kind`, and it is true.
pub fn holds(status: &Value, kind: &str) -> bool {
    items(&status["conditions"]).iter().any(|c| c["type"] == kind && c["status"] == "True")
}
