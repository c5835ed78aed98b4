//! The writes that keep a set's ConfigMap and its history.

use std::{cmp::Reverse, sync::Arc};

use bothy_api::static_set::{HASH, config_map_name};
use bothy_rest::Verb;
use serde_json::{Map, Value, json};

use super::objects::{API_VERSION, Config, KIND, LABEL, Metadata, Revision, Set};

/// A request: how, where and what.
pub type Write = (Verb, String, Value);

pub fn configs(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/configmaps")
}

pub fn revisions(namespace: &str) -> String {
    format!("/apis/apps/v1/namespaces/{namespace}/controllerrevisions")
}

pub fn revision_name(set: &Set, digest: &str) -> String {
    format!("{}-{digest}", set.metadata.name)
}

pub fn yaml(pod: &Value) -> Option<String> {
    // yurtadm edits the text line by line.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(pod, options).ok()
}

pub fn delete(collection: &str, object: &Metadata) -> Write {
    delete_at(format!("{collection}/{}", object.name), &object.uid)
}

pub fn delete_at(path: String, uid: &str) -> Write {
    (Verb::Delete, path, json!({"preconditions": {"uid": uid}}))
}

/// What makes `old` the ConfigMap of this release.
pub fn config(set: &Set, old: Option<&Config>, hash: &str, manifest: &str) -> Option<Write> {
    let (name, collection) =
        (config_map_name(&set.metadata.name), configs(&set.metadata.namespace));
    let mut body = json!({"metadata": metadata(set, &name, hash)});
    let Some(Config { metadata: old, data, .. }) = old else {
        body["data"] = json!({set.manifest(): manifest});
        return Some((Verb::Create, collection, body));
    };
    if is_record(old, set, hash)
        && data.len() == 1
        && data.get(set.manifest()).is_some_and(|text| text == manifest)
    {
        return None;
    }
    let mut keys = Map::from_iter(data.keys().map(|key| (key.clone(), Value::Null)));
    keys.insert(set.manifest().into(), manifest.into());
    let others = old.owner_references.iter().filter(|owner| owner.kind != KIND);
    let owners = others.map(|owner| json!(owner)).chain([owner(set)]);
    body["metadata"]["ownerReferences"] = owners.collect();
    (body["metadata"]["resourceVersion"], body["data"]) =
        (json!(old.resource_version), keys.into());
    Some((Verb::Merge, format!("{collection}/{name}"), body))
}

/// What makes the template the latest revision, and drops those beyond the limit that no node runs.
pub fn history(
    set: &Set,
    all: &[Arc<Revision>],
    (digest, hash): (&str, &str),
    is_running: impl Fn(&str) -> bool,
) -> Vec<Write> {
    let (name, collection) = (revision_name(set, digest), revisions(&set.metadata.namespace));
    let current = all.iter().find(|one| one.metadata.name == name);
    let mut earlier = Vec::from_iter(all.iter().filter(|one| one.metadata.name != name));
    earlier.sort_by_key(|one| Reverse(one.number));
    let last = earlier.first().map_or(0, |one| one.number);
    let mut writes = Vec::new();
    if !current.is_some_and(|one| one.number > last && is_record(&one.metadata, set, hash)) {
        // Not patched: that spells `data` anew, which the API server then refuses as a change.
        writes.extend(current.map(|one| delete(&collection, &one.metadata)));
        let spec = json!({"staticPodManifest": set.manifest(), "template": set.spec["template"]});
        let revision = json!({
            "metadata": metadata(set, &name, hash),
            "data": {"spec": spec},
            "revision": last.saturating_add(1),
        });
        writes.push((Verb::Create, collection.clone(), revision));
    }
    let is_needed = |other: &str| other != hash && is_running(other);
    let surplus = earlier.iter().skip(set.history_limit());
    let surplus = surplus.filter(|one| !is_needed(one.metadata.annotation(HASH)));
    writes.extend(surplus.map(|one| delete(&collection, &one.metadata)));
    writes
}

fn is_record(record: &Metadata, set: &Set, hash: &str) -> bool {
    record.annotation(HASH) == hash
        && record.labels.contains_key(LABEL)
        && record.owner().is_some_and(|owner| owner.uid == set.metadata.uid)
}

fn metadata(set: &Set, name: &str, hash: &str) -> Value {
    // For people to select by. A label's value has 63 characters, and ends in a letter or a digit.
    let label = String::from_iter(set.metadata.name.chars().take(63));
    json!({
        "name": name,
        "labels": {LABEL: label.trim_end_matches(['-', '.'])},
        "annotations": {HASH: hash},
        "ownerReferences": [owner(set)],
    })
}

fn owner(set: &Set) -> Value {
    let Metadata { name, uid, .. } = &set.metadata;
    json!({"apiVersion": API_VERSION, "kind": KIND, "name": name, "uid": uid})
}
