//! JSON Patch's add, remove and replace, with Karmada's negative indexes.

use bothy_api::policy::Operator;
use serde_json::Value;

use super::{Outcome, limits::check_depth};

/// An object, or a document in one of its strings.
pub trait Tree: Sized {
    fn of(value: &Value) -> Self;
    fn items(&mut self) -> Option<&mut Vec<Self>>;
    fn is_map(&self) -> bool;
    fn field(&mut self, key: &str) -> Option<&mut Self>;
    /// Sets a field of a map, or removes it.
    fn put(&mut self, key: &str, value: Option<Self>);
}

impl Tree for Value {
    fn of(value: &Value) -> Self {
        value.clone()
    }

    fn items(&mut self) -> Option<&mut Vec<Self>> {
        self.as_array_mut()
    }

    fn is_map(&self) -> bool {
        self.is_object()
    }

    fn field(&mut self, key: &str) -> Option<&mut Self> {
        self.get_mut(key)
    }

    fn put(&mut self, key: &str, value: Option<Self>) {
        if let Value::Object(fields) = self {
            match value {
                Some(value) => fields.insert(key.into(), value),
                None => fields.remove(key),
            };
        }
    }
}

pub fn apply(root: &mut impl Tree, operator: Operator, path: &str, value: &Value) -> Outcome {
    let verb = match operator {
        Operator::Add => "add",
        Operator::Remove => "remove",
        Operator::Replace => "replace",
    };
    edit(root, operator, path, value)
        .map_err(|cause| format!("cannot {verb} {}: {cause}", quoted(path)))
}

/// Makes one change. The error is the bare cause.
pub fn edit<T: Tree>(root: &mut T, operator: Operator, path: &str, value: &Value) -> Outcome {
    check_pointer(path)?;
    if operator != Operator::Remove {
        check_depth(path.matches('/').count() + depth(value))?;
    }
    let Some((above, last)) = path.rsplit_once('/') else {
        if operator == Operator::Remove || !(value.is_object() || value.is_array()) {
            return Err("the whole can only be replaced, by a map or a list".into());
        }
        *root = T::of(value);
        return Ok(());
    };
    let (parent, key) = (find(root, above)?, unescape(last));
    if let Some(items) = parent.items() {
        let length = items.len();
        let places = length + usize::from(operator == Operator::Add);
        let at = if key == "-" && places > length { Some(length) } else { index(&key, places) };
        let at = at.ok_or_else(|| format!("no such place in a list of {length}"))?;
        match operator {
            Operator::Add => items.insert(at, T::of(value)),
            Operator::Remove => drop(items.remove(at)),
            Operator::Replace => items[at] = T::of(value),
        }
    } else if !parent.is_map() {
        return Err(format!("{} is neither a map nor a list", quoted(above)));
    } else if operator != Operator::Add && parent.field(&key).is_none() {
        return Err("it does not exist".into());
    } else {
        parent.put(&key, (operator != Operator::Remove).then(|| T::of(value)));
    }
    Ok(())
}

/// The string that `path` points at.
pub fn text_at<'a>(object: &'a mut Value, path: &str) -> Outcome<&'a mut String> {
    check_pointer(path).map_err(|cause| format!("{}: {cause}", quoted(path)))?;
    match find(object, path)? {
        Value::String(text) => Ok(text),
        _ => Err(format!("{} is not a string", quoted(path))),
    }
}

/// What `path` points at.
pub fn find<'a, T: Tree>(mut node: &'a mut T, path: &str) -> Outcome<&'a mut T> {
    let mut walked = 0;
    for token in path.split('/').skip(1) {
        walked += 1 + token.len();
        let child = if node.is_map() {
            node.field(&unescape(token))
        } else {
            node.items().and_then(|items| index(token, items.len()).map(|at| &mut items[at]))
        };
        node = child.ok_or_else(|| format!("{} does not exist", quoted(&path[..walked])))?;
    }
    Ok(node)
}

/// One of so many `places`. A negative number counts from the end.
fn index(token: &str, places: usize) -> Option<usize> {
    let number: isize = token.parse().ok()?;
    let at = usize::try_from(number).ok().or_else(|| places.checked_add_signed(number))?;
    (at < places).then_some(at)
}

fn check_pointer(path: &str) -> Outcome {
    let is_pointer = path.is_empty() || path.starts_with('/');
    is_pointer.then_some(()).ok_or_else(|| "a path must start with /".into())
}

fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A path as a message shows it: on one line, and short enough for an Event.
pub fn quoted(path: &str) -> String {
    let start = &path[..path.floor_char_boundary(200)];
    format!("{start:?}{}", if start.len() < path.len() { "..." } else { "" })
}
