//! Writes one object to the member.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{
    fields::MANAGER,
    kinds::Resource,
    manifest::{Target, set},
    options::Strategy,
    plan::{self, Write},
    rest::{Detail, Error, Rest, Result, Verb},
};

/// How Kubernetes words a refusal to change a field. The refusal has no code of its own.
const IMMUTABLE: [&str; 8] = [
    "immutable",
    "may not change",
    "may not be changed",
    "cannot change",
    "can not be changed",
    "cannot be changed",
    "updates to ",
    "may not be updated",
];

/// Returns the object as the member now has it, and why apply refused it if it did.
/// Fails with 409 if the object is no longer `live`.
pub async fn write(
    member: &Rest,
    resource: &Resource,
    target: &Target,
    strategy: Strategy,
    write: Write<'_>,
    live: &mut Option<Value>,
) -> Result<(Value, Option<String>)> {
    let Write { seize, mut object } = write;
    let path = format!("{}?fieldManager={MANAGER}", resource.path(target));
    if let (Some(managed_fields), Some(live)) = (seize, &mut *live) {
        let version = &live["metadata"]["resourceVersion"];
        let patch =
            json!({"metadata": {"resourceVersion": version, "managedFields": managed_fields}});
        *live = member.write(Verb::Merge, &path, &patch, Detail::Whole).await?;
    }
    if let Some(live) = live {
        let version = live["metadata"]["resourceVersion"].clone();
        set(object.to_mut(), &["metadata", "resourceVersion"], version);
    }
    let mut refusal = None;
    if strategy == Strategy::Apply {
        let forced = format!("{path}&force=true");
        match member.write(Verb::Apply, &forced, &object, Detail::Whole).await {
            Err(error) if only_apply_objects(&error) => refusal = Some(error.message),
            applied => return applied.map(|live| (live, None)),
        }
    }
    let (verb, path, object) = match live {
        Some(_) if strategy == Strategy::CreateOnly => (Verb::Merge, path, object),
        Some(live) => (Verb::Replace, path, Cow::Owned(plan::whole(object.into_owned(), live))),
        None => (Verb::Create, creation(resource, target), object),
    };
    Ok((member.write(verb, &path, &object, Detail::Whole).await?, refusal))
}

/// Whether only a new object can be what was asked for.
pub fn is_immutable(error: &Error) -> bool {
    error.code == 422 && IMMUTABLE.iter().any(|words| error.message.contains(words))
}

/// Fails unless it is certain that the member will create the object once `old` is gone.
pub async fn rehearse(
    member: &Rest,
    resource: &Resource,
    target: &Target,
    object: &Value,
    old: &Value,
) -> Result<()> {
    let object = &without_addresses_of(old, object);
    let path = format!("{}&dryRun=All", creation(resource, target));
    let Err(error) = member.write::<IgnoredAny>(Verb::Create, &path, object, Detail::Whole).await
    else {
        return Ok(());
    };
    // The name is checked last. A refusal for a quota does not tell who uses the quota up.
    if error.code == 409 && error.message.contains("already exists") {
        return Ok(());
    }
    let message = format!("it is not recreated, since the new one would be refused: {error}");
    Err(Error { message, ..error })
}

/// A Service without the addresses and node ports that deleting `old` will free.
fn without_addresses_of(old: &Value, object: &Value) -> Value {
    let mut object = object.clone();
    if old["apiVersion"] != "v1" || old["kind"] != "Service" {
        return object;
    }
    let old = &old["spec"];
    let ports = old["ports"].as_array().into_iter().flatten().map(|port| &port["nodePort"]);
    let held: Vec<_> = ports.chain([&old["healthCheckNodePort"]]).collect();
    let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) else { return object };
    spec.retain(|field, value| match field.as_str() {
        "clusterIP" | "clusterIPs" => old["clusterIP"] == "None" || *value != old[field],
        "healthCheckNodePort" => !held.contains(&&*value),
        _ => true,
    });
    let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
    for port in ports.filter_map(Value::as_object_mut) {
        port.retain(|field, value| field != "nodePort" || !held.contains(&&*value));
    }
    object
}

fn creation(resource: &Resource, target: &Target) -> String {
    format!("{}?fieldManager={MANAGER}", resource.collection(target))
}

/// Apply insists on the schema (no duplicate list keys, no unknown fields), and some aggregated
/// servers lack it. The former has no status code of its own.
fn only_apply_objects(error: &Error) -> bool {
    error.code == 415 || error.message.contains("failed to create typed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rehearsal_leaves_out_only_what_the_old_service_holds() {
        let service = |spec| json!({"apiVersion": "v1", "kind": "Service", "spec": spec});
        let old = service(json!({"clusterIP": "10.0.0.1", "ports": [{"nodePort": 30001}]}));
        assert_eq!(without_addresses_of(&old, &old), service(json!({"ports": [{}]})));
        let new = service(json!({"clusterIP": "10.0.0.2", "ports": [{"nodePort": 30002}]}));
        assert_eq!(without_addresses_of(&old, &new), new);
    }
}
