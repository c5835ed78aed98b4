//! What applying an object would make of it, by a dry run on the server.

use anyhow::Result;
use bothy_policy::{matching, prune::remove};
use serde_json::Value;

use super::{
    files::{LAST_APPLIED, SERVERS_OWN},
    kinds::Kind,
};
use crate::{
    connect::{Api, code},
    objects::{covers, items, text},
};

/// Not that of `bothy init`, whose fields a user's file must not remove.
pub const FIELD_MANAGER: &str = "bothy-apply";

/// The object as it would be stored. None if that cannot be told before its namespace exists.
pub async fn trial(
    api: &Api,
    kind: &Kind,
    object: &Value,
    live: Option<&Value>,
) -> Result<Option<Value>> {
    let query = format!("fieldManager={FIELD_MANAGER}&dryRun=All");
    match api.apply_with(&kind.path_of(object), &query, object).await {
        Err(error) if lacks_namespace(&error, object) => elsewhere(api, kind, object).await,
        Err(error) => Err(error),
        Ok(mut result) => {
            let last = live.map(|live| text(&live["metadata"]["annotations"][LAST_APPLIED]));
            if let Some(last) = last.and_then(|last| serde_json::from_str(last).ok()) {
                drop_fields(&mut result, &last, object);
            }
            Ok(Some(result))
        }
    }
}

/// Without what the manager may have written between two reads.
pub fn substance(mut object: Value) -> Value {
    remove(&mut object, "", &["status"]);
    remove(&mut object, "/metadata", &["managedFields", "resourceVersion", "generation"]);
    matching::claim(&mut object, None);
    for map in ["labels", "annotations"] {
        if object["metadata"][map].as_object().is_some_and(|map| map.is_empty()) {
            remove(&mut object, "/metadata", &[map]);
        }
    }
    object
}

fn lacks_namespace(error: &anyhow::Error, object: &Value) -> bool {
    let missing = format!("namespaces {} not found", object["metadata"]["namespace"]);
    code(error) == Some(404) && error.to_string().contains(&missing)
}

/// A server checks and fills in an object alike in every namespace, admission aside.
async fn elsewhere(api: &Api, kind: &Kind, object: &Value) -> Result<Option<Value>> {
    let mut moved = object.clone();
    moved["metadata"]["namespace"] = "default".into();
    let path = format!("{}?dryRun=All&fieldValidation=Strict", kind.collection("default"));
    match api.create(&path, &moved).await {
        Ok(mut result) => {
            result["metadata"]["namespace"] = object["metadata"]["namespace"].clone();
            Ok(Some(result))
        }
        Err(error) if error.to_string().contains("admission webhook") => Ok(None),
        Err(error) if matches!(code(&error), Some(403 | 404 | 409)) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Removes what kubectl `last` applied and the file has dropped. A dry run leaves that to kubectl.
fn drop_fields(result: &mut Value, last: &Value, file: &Value) {
    match (result, last) {
        (Value::Object(fields), Value::Object(last)) => {
            for (key, old) in last {
                // Others add to these.
                let is_shared = matches!(key.as_str(), "labels" | "annotations" | "status");
                match fields.get_mut(key) {
                    Some(_) if old.is_null() || SERVERS_OWN.contains(&key.as_str()) => {}
                    Some(field) if is_shared || !file[key].is_null() => {
                        drop_fields(field, old, &file[key]);
                    }
                    _ => drop(fields.remove(key)),
                }
            }
        }
        (Value::Array(all), Value::Array(last)) => {
            for old in last {
                let is_twin = |it: &Value| old["name"].is_string() && it["name"] == old["name"];
                let is_wanted = |it: &Value| items(file).iter().any(|new| covers(it, new));
                match (
                    items(file).iter().find(|it| is_twin(it)),
                    all.iter_mut().find(|it| is_twin(it)),
                ) {
                    (Some(new), Some(item)) => drop_fields(item, old, new),
                    _ => all.retain(|it| !covers(it, old) || is_wanted(it)),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_kubectl_applied_and_the_file_has_dropped_goes() {
        let last = json!({"labels": {"a": "1"}, "gone": {"x": 1}, "ports": [{"port": 1}, {"port": 2}],
            "env": [{"name": "a", "value": "1"}, {"name": "b"}]});
        let file = json!({"ports": [{"port": 2}], "env": [{"name": "a"}]});
        let mut result = json!({"labels": {"a": "1", "claim": "x"}, "gone": {"x": 1}, "default": 1,
            "ports": [{"port": 1, "protocol": "TCP"}, {"port": 2, "protocol": "TCP"}],
            "env": [{"name": "a", "value": "1"}, {"name": "b"}, {"name": "injected"}]});
        drop_fields(&mut result, &last, &file);
        let left = json!({"labels": {"claim": "x"}, "default": 1, "ports": [{"port": 2, "protocol": "TCP"}],
            "env": [{"name": "a"}, {"name": "injected"}]});
        assert_eq!(result, left);
    }
}
