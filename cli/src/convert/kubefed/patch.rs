//! JSON Patch as KubeFed applies it, and the edits with which a policy does the same.

use bothy_api::policy::{Operator, OverrideSpec, Overriders, PlaintextOverrider};
use bothy_policy::{Member, overrides};
use serde_json::Value;

use super::shape::{drop_nulls, is_blank, is_empty};

pub type Edit = PlaintextOverrider;

pub fn edit(operator: Operator, path: &str, value: Value) -> Edit {
    Edit { operator, path: path.into(), value }
}

/// Applies `edit` with the manager's own code. The error is the cause.
pub fn apply(edit: &Edit, object: &mut Value) -> Result<(), String> {
    let overriders = Overriders { plaintext: vec![edit.clone()], ..Overriders::default() };
    let spec = OverrideSpec { overriders, ..OverrideSpec::default() };
    let policy = overrides::OverridePolicy { spec, ..Default::default() };
    match overrides::apply(&[&policy], &Member::default(), object) {
        Ok(_) => Ok(()),
        Err(overrides::Error { message, .. }) => {
            Err(message.split_once("]: ").map_or(&*message, |(_, cause)| cause).into())
        }
    }
}

pub fn below(path: &str, key: &str) -> String {
    format!("{path}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Unlike `Value::pointer`, it counts a negative index from the end.
fn at<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('/').skip(1).try_fold(object, |node, token| match node {
        Value::Array(items) => {
            let index: isize = token.parse().ok()?;
            items.get(usize::try_from(index).ok().or(items.len().checked_add_signed(index))?)
        }
        _ => node.pointer(&format!("/{token}")),
    })
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn is_item(object: &Value, path: &str) -> bool {
    at(object, parent(path)).is_some_and(Value::is_array)
}

/// Gives `path` this value, whether or not it has one. That is KubeFed's `replace`, and a policy's
/// only in a list.
pub fn set(object: &Value, path: &str, value: Value) -> Edit {
    edit(if is_item(object, path) { Operator::Replace } else { Operator::Add }, path, value)
}

/// Removes a field, whether or not it is there.
pub fn unset(path: &str) -> Vec<Edit> {
    vec![edit(Operator::Add, path, Value::Null), edit(Operator::Remove, path, Value::Null)]
}

/// `given`, which applies to `object`, in a form that also applies once a server has stored
/// `object` without its blank values.
pub fn for_stored(given: &Edit, object: &Value) -> Vec<Edit> {
    let (path, mut given) = (given.path.as_str(), given.clone());
    drop_nulls(&mut given.value);
    let is_unset = match given.operator {
        Operator::Remove => at(object, path).is_none_or(is_blank),
        _ => given.value.is_null(),
    };
    match at(object, parent(path)) {
        Some(Value::Object(fields)) if is_unset => {
            if fields.is_empty() {
                Vec::new()
            } else {
                unset(path)
            }
        }
        Some(empty) if is_empty(empty) => {
            let mut whole = empty.clone();
            let inner = Edit { path: path[parent(path).len()..].into(), ..given.clone() };
            match apply(&inner, &mut whole) {
                Ok(()) => vec![set(object, parent(path), whole)],
                Err(_) => vec![given],
            }
        }
        _ => vec![given],
    }
}

/// Adds the edits that turn the part of `object` at `path`, which is `from`, into `to`.
pub fn difference(object: &Value, path: &str, from: &Value, to: &Value, edits: &mut Vec<Edit>) {
    match (from, to) {
        _ if from == to => {}
        (Value::Object(old), Value::Object(new)) if !old.is_empty() => {
            for (key, value) in new {
                difference(object, &below(path, key), &from[key], value, edits);
            }
            let gone = old.keys().filter(|key| !new.contains_key(*key));
            edits.extend(gone.map(|key| edit(Operator::Remove, &below(path, key), Value::Null)));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                difference(object, &format!("{path}/{index}"), old, new, edits);
            }
        }
        _ => edits.push(set(object, path, to.clone())),
    }
}
