//! What a Work says of the objects in it.

use bothy_api::{
    names::execution_namespace,
    work::{APPLIED, INTERPRETED},
};
use bothy_policy::{
    names::{BINDING_MARKS, Named},
    work::RENDERED,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{columns, contact::Contact};
use crate::{
    objects::{Id, condition, is_leaving, items, name, text},
    workloads::kinds::group,
};

/// One object in one member. It has nothing of the object's content, which may be secret.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// None for the control plane.
    pub cluster: Option<String>,
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub work: Option<String>,
    /// None until the member has answered the Work as it now is.
    pub applied: Option<bool>,
    pub health: Option<String>,
    pub notes: Vec<String>,
    pub images: Vec<String>,
    pub status: Value,
    #[serde(flatten)]
    pub contact: Contact,
    #[serde(skip)]
    pub cells: Vec<(&'static str, String)>,
}

impl Row {
    pub fn of(object: &Value, status: &Value) -> Self {
        let Id { api_version, kind, namespace, name } = Id::of(object);
        let (cells, images) = (columns::of(object, status), columns::images(object));
        Self {
            api_version,
            kind,
            namespace,
            name,
            cells,
            images,
            status: status.clone(),
            ..Self::default()
        }
    }

    /// That of `manifest`, which is in `work`.
    pub fn in_work(work: &Value, manifest: &Value) -> Self {
        let id = Id::of(manifest);
        // Not by ordinal: the manifests may have moved since the report.
        let is_it = |entry: &&Value| {
            let it = &entry["identifier"];
            it["kind"] == id.kind
                && it["name"] == id.name
                && text(&it["group"]) == group(&id.api_version)
                && (id.namespace.is_empty()
                    || [&id.namespace, ""].contains(&text(&it["namespace"])))
        };
        let entry = items(&work["status"]["manifestStatuses"]).iter().find(is_it);
        let entry = entry.unwrap_or(&Value::Null);
        let (applied, notes) = verdict(work);
        Self {
            cluster: member(work).map(String::from),
            work: Some(name(work).into()),
            applied,
            health: entry["health"].as_str().map(String::from),
            notes,
            ..Self::of(manifest, &entry["status"])
        }
    }
}

/// The member that a Work is for, if it is in a member's namespace.
pub fn member(work: &Value) -> Option<&str> {
    text(&work["metadata"]["namespace"]).strip_prefix(&execution_namespace(""))
}

/// A stand-in for the manifest that a blocked Work has never had, with its kind in lower case.
pub fn missing_manifest(work: &Value) -> Option<Value> {
    let metadata = &work["metadata"];
    let Some(binding) = Named::by(BINDING_MARKS, |key| metadata["annotations"][key].as_str())
    else {
        let owner =
            items(&metadata["ownerReferences"]).iter().find(|it| it["kind"] == "Namespace")?;
        return Some(json!({"kind": "namespace", "metadata": {"name": owner["name"]}}));
    };
    let (name, kind) = binding.name.rsplit_once('-')?;
    Some(json!({"kind": kind, "metadata": {"name": name, "namespace": binding.namespace}}))
}

/// Whether the Work is applied as it now is, and all that is amiss with it.
fn verdict(work: &Value) -> (Option<bool>, Vec<String>) {
    let mut notes = Vec::new();
    let answer = items(&work["status"]["conditions"]).iter().find(|it| it["type"] == APPLIED);
    let generation = work["metadata"]["generation"].as_i64().unwrap_or(0);
    let answered = answer.and_then(|it| it["observedGeneration"].as_i64());
    let is_behind = bothy_policy::work::is_behind(work);
    let is_suspended = work["spec"]["suspendDispatching"] == true;
    if is_leaving(work) {
        notes.push("being deleted".into());
    }
    let is_empty = items(&work["spec"]["workload"]["manifests"]).is_empty();
    if let ("False", why) = condition(work, RENDERED) {
        notes.push(format!("blocked: {why}"));
    }
    if is_empty {
        return (Some(false), notes);
    }
    if is_suspended {
        notes.push("suspended".into());
    }
    if is_behind {
        notes.push(
            answered.map_or("behind: it reported on an earlier template".into(), |answered| {
                format!("behind: it reported on generation {answered} of {generation}")
            }),
        );
    }
    let applied = match condition(work, APPLIED) {
        ("True", _) => Some(true),
        ("False", why) => {
            notes.push(format!("not applied: {why}"));
            Some(false)
        }
        _ => {
            notes.extend((!is_suspended).then(|| "not reported yet".into()));
            None
        }
    };
    if let ("False", why) = condition(work, INTERPRETED) {
        notes.push(format!("not interpreted: {why}"));
    }
    (applied.filter(|_| !is_behind), notes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_is_amiss_with_a_work_is_told() {
        let applied = |status, generation: Option<i64>| json!({"type": "Applied", "status": status, "message": "no", "observedGeneration": generation});
        let blocked = json!({"type": "Rendered", "status": "False", "message": "bad patch"});
        for (conditions, is_suspended, is_applied, notes) in [
            (vec![applied("True", Some(3))], false, Some(true), ""),
            (vec![applied("True", None)], false, Some(true), ""),
            (vec![applied("False", Some(3))], false, Some(false), "not applied: no"),
            (
                vec![applied("True", Some(2))],
                true,
                None,
                "suspended; behind: it reported on generation 2 of 3",
            ),
            (vec![applied("True", Some(3)), blocked], false, Some(true), "blocked: bad patch"),
            (vec![], false, None, "not reported yet"),
            (vec![], true, None, "suspended"),
        ] {
            let spec = json!({"suspendDispatching": is_suspended, "workload": {"manifests": [{}]}});
            let status = json!({"conditions": conditions});
            let found =
                verdict(&json!({"metadata": {"generation": 3}, "spec": spec, "status": status}));
            assert_eq!((found.0, found.1.join("; ").as_str()), (is_applied, notes));
        }
    }
}
