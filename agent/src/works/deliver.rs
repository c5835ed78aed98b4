//! Writes one object to the member.

use serde_json::{Value, json};

use super::{
    fields::MANAGER,
    kinds::Resource,
    manifest::{Target, set},
    plan::{self, Write},
    rest::{Detail, Error, Rest, Result, Verb},
};

/// Returns the object as the member now has it, and why apply refused it if it did.
/// Fails with 409 if the object is no longer `live`.
pub async fn write(
    member: &Rest,
    resource: &Resource,
    target: &Target,
    write: Write,
    mut live: Option<Value>,
) -> Result<(Value, Option<String>)> {
    let Write { seize, mut object } = write;
    let path = format!("{}?fieldManager={MANAGER}", resource.path(target));
    if let (Some(managed_fields), Some(live)) = (seize, &mut live) {
        let version = &live["metadata"]["resourceVersion"];
        let patch =
            json!({"metadata": {"resourceVersion": version, "managedFields": managed_fields}});
        *live = member.write(Verb::Merge, &path, &patch, Detail::Whole).await?;
    }
    if let Some(live) = &live {
        let version = live["metadata"]["resourceVersion"].clone();
        set(&mut object, &["metadata", "resourceVersion"], version);
    }
    let forced = format!("{path}&force=true");
    let refusal = match member.write(Verb::Apply, &forced, &object, Detail::Whole).await {
        Err(error) if only_apply_objects(&error) => error.message,
        applied => return applied.map(|live| (live, None)),
    };
    let (verb, path, object) = match &live {
        Some(live) => (Verb::Replace, path, plan::whole(object, live)),
        None => (
            Verb::Create,
            format!("{}?fieldManager={MANAGER}", resource.collection(target)),
            object,
        ),
    };
    Ok((member.write(verb, &path, &object, Detail::Whole).await?, Some(refusal)))
}

/// Apply insists on the schema (no duplicate list keys, no unknown fields), and some aggregated
/// servers lack it. The former has no status code of its own.
fn only_apply_objects(error: &Error) -> bool {
    error.code == 415 || error.message.contains("failed to create typed")
}
