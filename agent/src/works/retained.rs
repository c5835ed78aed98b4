//! What is sent for an object once the interpreter has had its say, and which fields it decided.

use std::borrow::Cow;

use bothy_interpreter::{Interpreter, Operation, Retention};
use serde_json::Value;

use super::{
    digest,
    fields::{self, Paths},
    manifest,
};

pub struct Retained<'a> {
    /// What the manifest asks for.
    pub desired: &'a Value,
    /// The same, with the values that the member decides.
    pub object: Cow<'a, Value>,
    /// The interpreter's revision for the kind.
    pub revision: u64,
    /// A script or webhook decides, so the retained fields are known only by what it changed.
    pub opaque: bool,
}

impl<'a> Retained<'a> {
    pub async fn ask(
        interpreter: &Interpreter,
        desired: &'a Value,
        live: Option<&Value>,
    ) -> Result<Self, String> {
        let text = |key: &str| desired[key].as_str().unwrap_or_default();
        let (api_version, kind) = (text("apiVersion"), text("kind"));
        let object = match live {
            Some(live) => {
                let answer = interpreter.retain(desired, live).await;
                Cow::Owned(manifest::restamp(answer.map_err(|error| error.to_string())?, desired)?)
            }
            None => Cow::Borrowed(desired),
        };
        Ok(Self {
            desired,
            object,
            revision: interpreter.revision(api_version, kind),
            opaque: interpreter.customizes(api_version, kind, Operation::Retain),
        })
    }

    /// Whether a path of `managedFields` lies in a retained field.
    pub fn covers(&self, path: &[String]) -> bool {
        match self.opaque {
            true => always(path) || self.changed(path),
            false => Retention::of(self.desired).covers(path),
        }
    }

    /// Changes when someone else overwrites or removes a field of ours that is not retained.
    pub fn digest_of_ours(&self, live: &Value) -> u64 {
        if !self.opaque {
            return fields::digest_of_ours(live, |path| self.covers(path));
        }
        // A field shows as retained only once it differs, so it counts as ours before and after.
        let mut paths = fields::ours(live);
        paths.extend(fields::of_anyone(live).filter(|path| self.changed(path)));
        paths.retain(|path| !always(path) && find(self.desired, path).is_some());
        digest::of([&paths.into_iter().collect()])
    }

    fn changed(&self, path: &[String]) -> bool {
        find(&self.object, path).is_some_and(|value| find(self.desired, path) != Some(value))
    }
}

/// Whether applying `object` is certain to change nothing, judging by `live` alone.
pub fn is_met(object: &Value, live: &Value) -> bool {
    let (ours, all) = (fields::ours(live), Paths::from_iter(fields::of_anyone(live)));
    // In sorted order, a path's descendants come right after it.
    let successors = all.iter().skip(1).map(Some).chain([None]);
    let mut leaves = all
        .iter()
        .zip(successors)
        .filter_map(|(path, next)| next.is_none_or(|next| !next.starts_with(path)).then_some(path));
    !ours.is_empty()
            && has_all(live, object)
            && ours.iter().all(|path| find(object, path).is_some())
            // A leaf may be a map that is replaced as a whole, and so may have nothing to spare.
            && leaves.all(|path| {
                find(object, path).is_none_or(|own| own == find(live, path).unwrap_or(&Value::Null))
            })
}

/// Whether `live` has every value of `wanted`, and no further items in its lists.
fn has_all(live: &Value, wanted: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(map), Value::Object(_)) => {
            map.iter().all(|(key, own)| has_all(&live[key], own))
        }
        (Value::Array(own), Value::Array(items)) => {
            own.len() == items.len() && items.iter().zip(own).all(|(item, own)| has_all(item, own))
        }
        _ => wanted == live,
    }
}

/// Whether a field is retained on every kind.
fn always(path: &[String]) -> bool {
    Retention::of(&Value::Null).covers(path)
}

/// The value at a path of `managedFields`.
fn find<'a>(object: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter().try_fold(object, |node, step| {
        let (form, text) = step.split_once(':')?;
        if form == "f" {
            return node.get(text);
        }
        let (wanted, mut items) = (serde_json::from_str(text).ok()?, node.as_array()?.iter());
        match (form, &wanted) {
            // The server may have defaulted a part of the key, such as a port's protocol.
            ("k", Value::Object(key)) => items.find(|item| {
                key.iter().all(|(name, value)| item.get(name).is_none_or(|own| own == value))
            }),
            ("v", _) => items.find(|item| **item == wanted),
            ("i", _) => items.nth(wanted.as_u64()?.try_into().ok()?),
            _ => None,
        }
    })
}
