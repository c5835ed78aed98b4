//! Takes over the fields that `kubectl apply` or `karmadactl apply` set, so that they can be dropped.

use serde_json::{Value, json};

use crate::{objects::items, workloads::trial::FIELD_MANAGER};

const CLIENT_SIDE: &str = "kubectl-client-side-apply";

/// The patch that does it, if `live` has such fields.
pub fn takeover(live: &Value) -> Option<Value> {
    let all = items(&live["metadata"]["managedFields"]);
    let is_by = |entry: &Value, manager: &str| {
        entry["manager"] == manager && entry["subresource"].is_null()
    };
    let mut ours = all.iter().find(|it| is_by(it, CLIENT_SIDE))?.clone();
    let (taken, mut others): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| is_by(it, CLIENT_SIDE) || is_by(it, FIELD_MANAGER));
    taken.iter().for_each(|entry| unite(&mut ours["fieldsV1"], &entry["fieldsV1"]));
    ours["manager"] = FIELD_MANAGER.into();
    ours["operation"] = "Apply".into();
    others.push(&ours);
    let version = &live["metadata"]["resourceVersion"];
    Some(json!({"metadata": {"resourceVersion": version, "managedFields": others}}))
}

fn unite(fields: &mut Value, more: &Value) {
    let Some(fields) = fields.as_object_mut() else { return };
    for (key, below) in more.as_object().into_iter().flatten() {
        unite(fields.entry(key).or_insert_with(|| json!({})), below);
    }
}
