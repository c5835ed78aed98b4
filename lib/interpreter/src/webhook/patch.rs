//! Applies the JSON patch of a webhook's response.

use base64::{Engine, engine::general_purpose::STANDARD};
use json_patch::PatchOperation::{self, Add, Copy, Move, Replace};
use serde_json::Value;

use crate::{Error, Result, object::text};

/// A short patch can double the object at each step, or nest it until the stack overflows.
const MOST_BYTES: usize = 16 << 20;
const DEEPEST: usize = 100;

pub fn apply(object: &Value, response: &Value) -> Result<Value> {
    let bad = |why: &dyn std::fmt::Display| Error::new(format_args!("bad patch: {why}"));
    let mut patched = object.clone();
    let encoded = match (&response["patch"], text(&response["patchType"])) {
        (Value::Null, "") => return Ok(patched),
        (Value::String(encoded), "") if encoded.is_empty() => return Ok(patched),
        (Value::String(encoded), "JSONPatch") => encoded,
        _ => return Err(bad(&"expected base64 in patch, and JSONPatch in patchType")),
    };
    let decoded = STANDARD.decode(encoded).map_err(|error| bad(&error))?;
    let steps: Option<Vec<PatchOperation>> =
        serde_json::from_slice(&decoded).map_err(|error| bad(&error))?;
    let mut written = 0;
    for step in steps.unwrap_or_default() {
        let value = match &step {
            Add(step) => Some(&step.value),
            Replace(step) => Some(&step.value),
            Copy(step) => patched.pointer(step.from.as_str()),
            Move(step) => patched.pointer(step.from.as_str()),
            _ => None,
        };
        let (size, depth) = value.map(measure).unwrap_or_default();
        written += size;
        if written > MOST_BYTES || depth + step.path().count() > DEEPEST {
            return Err(bad(&"it writes more than 16 MiB, or nests more than 100 deep"));
        }
        json_patch::patch(&mut patched, &[step])
            .map_err(|error| bad(&format_args!("at {:?}: {}", error.path.as_str(), error.kind)))?;
    }
    Ok(patched)
}

/// The rough size in memory, and the depth.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(size, depth): (usize, usize), (key, child): (usize, &Value)| {
        let (child_size, child_depth) = measure(child);
        (size + key + child_size, depth.max(child_depth + 1))
    };
    match value {
        Value::Array(items) => items.iter().map(|item| (0, item)).fold((32, 0), add),
        Value::Object(fields) => fields.iter().map(|(k, v)| (k.len(), v)).fold((256, 0), add),
        other => (32 + text(other).len(), 0),
    }
}
