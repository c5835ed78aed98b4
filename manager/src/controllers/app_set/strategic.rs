//! Kubernetes' strategic merge patch, for a Deployment or a StatefulSet that does not exist yet.

use bothy_interpreter::items;
use serde_json::{Map, Value};

use super::json::Outcome;

const DIRECTIVE: &str = "$patch";
const RETAIN: &str = "$retainKeys";
const ORDER: &str = "$setElementOrder/";
/// Merging a list takes the square of its length.
const MAX_ITEMS: usize = 1000;

/// What identifies the items of a list that is merged. Other lists are replaced.
fn merge_key(list: &str) -> Option<&'static str> {
    Some(match list {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "resourceClaims"
        | "schedulingGates" => "name",
        "ports" => "containerPort",
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "hostAliases" => "ip",
        "topologySpreadConstraints" => "topologyKey",
        _ => return None,
    })
}

pub fn merge(target: &mut Value, patch: &Value) -> Outcome {
    let Value::Object(changes) = patch else {
        target.clone_from(patch);
        return Ok(());
    };
    let mut fields = match target.take() {
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    match changes.get(DIRECTIVE) {
        None => {}
        Some(word) if word == "replace" => fields.clear(),
        Some(word) if word == "delete" => {
            *target = Map::new().into();
            return Ok(());
        }
        Some(word) => return Err(format!("{DIRECTIVE} is replace or delete, and not {word}")),
    }
    if let Some(kept) = changes.get(RETAIN) {
        fields.retain(|name, _| items(kept).iter().any(|it| it == name));
    }
    for (name, change) in
        changes.iter().filter(|(name, _)| ![DIRECTIVE, RETAIN].contains(&name.as_str()))
    {
        if let Some(list) = name.strip_prefix(ORDER) {
            let key =
                merge_key(list).ok_or_else(|| format!("{list} is not a list that is merged"))?;
            let before = fields.get(list).cloned().unwrap_or_default();
            let merged = merge_list(items(&before), items(&patch[list]), key, items(change))?;
            fields.insert(list.into(), merged.into());
        } else if name.starts_with('$') {
            return Err(format!("the directive {name} is not known"));
        } else if change.is_null() {
            fields.remove(name);
        } else if !changes.contains_key(&format!("{ORDER}{name}")) {
            let field = fields.entry(name).or_insert(Value::Null);
            match (merge_key(name), change) {
                (Some(key), Value::Array(listed)) => {
                    *field = merge_list(items(field), listed, key, listed)?.into();
                }
                _ => merge(field, change)?,
            }
        }
    }
    *target = fields.into();
    Ok(())
}

fn merge_list(
    before: &[Value],
    changes: &[Value],
    key: &str,
    order: &[Value],
) -> Outcome<Vec<Value>> {
    if before.len() + changes.len().max(order.len()) > MAX_ITEMS {
        return Err(format!("a list that is merged has at most {MAX_ITEMS} items"));
    }
    let place = |list: &[Value], item: &Value| list.iter().position(|it| it[key] == item[key]);
    let is_replaced = changes.iter().any(|change| change[DIRECTIVE] == "replace");
    let before = if is_replaced { &[] } else { before };
    let mut merged = before.to_vec();
    for change in changes.iter().filter(|change| change[DIRECTIVE] != "replace") {
        if change[key].is_null() {
            return Err(format!("an item of a list has no {key}"));
        }
        if change[DIRECTIVE] == "delete" {
            merged.retain(|item| item[key] != change[key]);
            continue;
        }
        let at = place(&merged, change).unwrap_or_else(|| {
            merged.push(Value::Null);
            merged.len() - 1
        });
        merge(&mut merged[at], change)?;
    }
    // The named items come in the patch's order. Any other goes ahead of one that it was ahead of.
    let (mut named, others): (Vec<_>, Vec<_>) =
        merged.into_iter().partition(|it| place(order, it).is_some());
    named.sort_by_cached_key(|item| place(order, item));
    let (mut all, mut others) = (Vec::new(), others.into_iter().peekable());
    for item in named {
        let was_at = place(before, &item);
        while let Some(other) = others.next_if(|other| place(before, other) < was_at) {
            all.push(other);
        }
        all.push(item);
    }
    all.extend(others);
    Ok(all)
}
