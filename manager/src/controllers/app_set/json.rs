//! Work on JSON that nothing has checked yet.

use serde_json::{Map, Value};

/// The error is a cause, for the set's status.
pub type Outcome<T = ()> = Result<T, String>;

/// The map at a dotted path, which is made if it is missing.
pub fn map<'a>(root: &'a mut Value, path: &str) -> Outcome<&'a mut Map<String, Value>> {
    fn open(value: &mut Value) -> Option<&mut Map<String, Value>> {
        if value.is_null() {
            *value = Map::new().into();
        }
        value.as_object_mut()
    }
    let mut steps = path.split('.').filter(|step| !step.is_empty());
    let found = open(root).and_then(|root| {
        steps.try_fold(root, |fields, step| open(fields.entry(step).or_insert(Value::Null)))
    });
    found.ok_or_else(|| format!("{path} is not a map, or is not within one"))
}

/// The same for the list `name` in that map.
pub fn list<'a>(root: &'a mut Value, path: &str, name: &str) -> Outcome<&'a mut Vec<Value>> {
    let value = map(root, path)?.entry(name).or_insert(Value::Null);
    if value.is_null() {
        *value = Value::Array(Vec::new());
    }
    value.as_array_mut().ok_or_else(|| format!("{name} is not a list"))
}

/// The maps in a list, if there is one at `pointer`.
pub fn maps<'a>(
    root: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Map<String, Value>> + use<'a> {
    let items = root.pointer_mut(pointer).and_then(Value::as_array_mut);
    items.into_iter().flatten().filter_map(Value::as_object_mut)
}

/// Removes a field of the map at `pointer`, if there is one.
pub fn take(root: &mut Value, pointer: &str, field: &str) -> Option<Value> {
    root.pointer_mut(pointer)?.as_object_mut()?.remove(field).filter(|value| !value.is_null())
}

pub fn fields(value: &Value) -> Map<String, Value> {
    value.as_object().cloned().unwrap_or_default()
}

/// Without nulls and empty lists, which do not survive storage.
pub fn tidy(value: &Value) -> Value {
    pruned(value, false)
}

/// Without empty maps either, which Go adds to whatever passes through it.
pub fn bare(value: &Value) -> Value {
    pruned(value, true)
}

fn pruned(value: &Value, maps_too: bool) -> Value {
    let is_kept = |(_, value): &(String, Value)| match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !(maps_too && fields.is_empty()),
        _ => true,
    };
    match value {
        Value::Array(items) => items.iter().map(|item| pruned(item, maps_too)).collect(),
        Value::Object(fields) => {
            let all = fields.iter().map(|(name, field)| (name.clone(), pruned(field, maps_too)));
            all.filter(is_kept).collect()
        }
        other => other.clone(),
    }
}

/// The JSON merge patch from `old` to `new`.
pub fn difference(old: &Value, new: &Value) -> Value {
    let (Value::Object(before), Value::Object(after)) = (old, new) else { return new.clone() };
    let gone = before.keys().filter(|name| !after.contains_key(*name));
    let changed = after.iter().filter(|(name, value)| old[name] != **value);
    let changed = changed.map(|(name, value)| (name.clone(), difference(&old[name], value)));
    gone.map(|name| (name.clone(), Value::Null)).chain(changed).collect()
}

/// Short enough for a condition that names several.
pub fn clipped(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(600)];
    format!("{start}{}", if start.len() < text.len() { "..." } else { "" })
}
