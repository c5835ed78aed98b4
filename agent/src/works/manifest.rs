//! From a Work's manifest to the object that is sent to the member.

use std::fmt;

use bothy_api::names::{annotation, label};
pub use bothy_interpreter::set_field as set;
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Leaves room, below the parser's limit of 128, for what the API server wraps around an object.
const MAX_DEPTH: usize = 100;

/// Metadata that belongs to the cluster which a manifest was copied from.
const SERVER_SET: [&str; 8] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// A kind at one version.
#[derive(Clone, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Type {
    pub api_version: String,
    pub kind: String,
}

impl Type {
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Whether other objects may need one of these first.
    pub fn is_foundation(&self) -> bool {
        self.is_crd() || (self.group(), self.kind.as_str()) == ("", "Namespace")
    }

    pub fn is_crd(&self) -> bool {
        (self.group(), self.kind.as_str()) == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

/// The object that a manifest names.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Target {
    pub of: Type,
    /// As written. It means nothing if the kind turns out to be cluster-scoped.
    pub namespace: String,
    pub name: String,
}

impl Target {
    /// Reads no more of a manifest than its name.
    pub fn of_manifest(manifest: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Head {
            api_version: Option<String>,
            kind: Option<String>,
            metadata: Option<Names>,
        }
        #[derive(Default, Deserialize)]
        struct Names {
            namespace: Option<String>,
            name: Option<String>,
        }
        let head: Head = serde_json::from_str(manifest).map_err(|error| error.to_string())?;
        let names = head.metadata.unwrap_or_default();
        let required = |value: Option<String>, field: &str| {
            value.filter(|value| !value.is_empty()).ok_or_else(|| format!("{field} is missing"))
        };
        let api_version = required(head.api_version, "apiVersion")?;
        let kind = required(head.kind, "kind")?;
        let name = required(names.name, "metadata.name")?;
        let namespace = names.namespace.unwrap_or_default();

        let is_word = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        };
        if !api_version.splitn(2, '/').all(is_word) {
            return Err(format!("{api_version:?} is not an apiVersion"));
        }
        for text in [&namespace, &name] {
            if text.contains(['/', '%']) || text == "." || text == ".." {
                return Err(format!("{text:?} is not a valid name"));
            }
        }
        Ok(Self { of: Type { api_version, kind }, namespace, name })
    }

    /// Identifies the object at any version of its kind.
    pub fn key(&self) -> String {
        format!("{}/{}/{}/{}", self.of.group(), self.of.kind, self.namespace, self.name)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.of.kind, self.namespace, self.name)
    }
}

/// The object that a manifest asks for, marked as belonging to its Work.
pub fn desired(
    manifest: &str,
    namespaced: bool,
    work_namespace: &str,
    work_name: &str,
) -> Result<Value, String> {
    let too_deep = || format!("it is nested more than {MAX_DEPTH} levels deep");
    let mut object: Value = serde_json::from_str(manifest).map_err(|_| too_deep())?;
    if depth(&object) > MAX_DEPTH {
        return Err(too_deep());
    }
    let metadata = object.get_mut("metadata").and_then(Value::as_object_mut);
    let metadata = metadata.ok_or("metadata is not an object")?;
    metadata.retain(|key, _| !SERVER_SET.contains(&key.as_str()));
    if !namespaced {
        metadata.remove("namespace");
    } else if metadata.get("namespace").and_then(Value::as_str).is_none_or(str::is_empty) {
        return Err("metadata.namespace is missing".into());
    }
    for ((map, key), value) in MARKS.into_iter().zip(["true", work_namespace, work_name]) {
        if !set(&mut object, &["metadata", map, key], value.into()) {
            return Err(format!("metadata.{map} is not an object"));
        }
    }
    if object["apiVersion"] == "v1" && object["kind"] == "Secret" {
        fold_string_data(&mut object)?;
    }
    Ok(object)
}

/// The marks by which an object belongs to its Work.
pub const MARKS: [(&str, &str); 3] = [
    ("labels", label::MANAGED),
    ("annotations", annotation::WORK_NAMESPACE),
    ("annotations", annotation::WORK_NAME),
];

/// Makes what an interpreter made of `desired` fit to be sent in its place.
pub fn restamp(mut object: Value, desired: &Value) -> Result<Value, String> {
    for field in ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"] {
        if object.pointer(field) != desired.pointer(field) {
            return Err(format!("the interpreter changed {}", field[1..].replace('/', ".")));
        }
    }
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| !SERVER_SET.contains(&key.as_str()));
    }
    for (map, key) in MARKS {
        if !set(&mut object, &["metadata", map, key], desired["metadata"][map][key].clone()) {
            return Err(format!("the interpreter's metadata.{map} is not an object"));
        }
    }
    Ok(object)
}

/// The API server would do this too, but record us as the owner of fields that it never stores.
fn fold_string_data(secret: &mut Value) -> Result<(), String> {
    let entries = match secret.as_object_mut().and_then(|map| map.remove("stringData")) {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Object(entries)) => entries,
        Some(_) => return Err("stringData is not an object".into()),
    };
    for (key, text) in entries {
        let Value::String(text) = text else {
            return Err(format!("stringData.{key} is not a string"));
        };
        if !set(secret, &["data", &key], json!(ByteString(text.into_bytes()))) {
            return Err("data is not an object".into());
        }
    }
    Ok(())
}

pub fn depth(value: &Value) -> usize {
    match value {
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
