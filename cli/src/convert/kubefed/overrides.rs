//! The override rules that turn a template, as the control plane stores it, into KubeFed's copies.

use std::collections::BTreeMap;

use bothy_api::{names::label::RETAIN_REPLICAS, policy::Operator};
use bothy_policy::select::strings;
use serde_json::{Map, Value, json};

use super::{
    copies::{Copies, REPLICAS, Tailored},
    defaults::{ALLOCATED, filled},
    patch::{self, Edit},
    shape::take,
};
use crate::workloads::files::LAST_APPLIED;

/// What a policy's CRD takes in one overrider of labels or annotations.
const MOST_KEYS: usize = 64;

/// The template on its way to a cluster, and the edits so far.
#[derive(Clone)]
struct Draft {
    /// As it is in the output.
    bare: Value,
    /// With the defaults of the control plane.
    stored: Value,
    edits: Vec<Edit>,
}

/// `overrideRules` for `template`, which has none of the marks that only Bothy needs.
pub fn rules(template: &Value, copies: &Copies, retains_replicas: bool) -> Vec<Value> {
    let mut base = Draft { bare: template.clone(), stored: filled(template), edits: Vec::new() };
    let mut common = base.reach(&Tailored { object: copies.common.clone(), edits: Vec::new() });
    let mut alike = BTreeMap::<String, (Map<String, Value>, Vec<&str>)>::new();
    for (cluster, copy) in &copies.own {
        let mut overriders = base.clone().reach(copy);
        // KubeFed overrides after it retains, and an agent retains last.
        let sets_replicas = |edit: &Edit| [REPLICAS, "/spec", ""].contains(&edit.path.as_str());
        if retains_replicas && copy.edits.iter().any(sets_replicas) {
            take_off(&mut overriders, "labelsOverrider", RETAIN_REPLICAS);
        }
        if !overriders.is_empty() {
            let key = json!(overriders).to_string();
            alike.entry(key).or_insert((overriders, Vec::new())).1.push(cluster);
        }
    }
    // `kubectl apply` copies the template into it, and so would show a cluster what is overridden.
    if !alike.is_empty() {
        take_off(&mut common, "annotationsOverrider", LAST_APPLIED);
    }
    let common = (!common.is_empty()).then(|| json!({"overriders": common}));
    let mut groups = Vec::from_iter(alike.into_values());
    groups.sort_by(|a, b| a.1.cmp(&b.1));
    let rule = |(overriders, clusters)| json!({"targetCluster": {"clusterNames": clusters}, "overriders": overriders});
    common.into_iter().chain(groups.into_iter().map(rule)).collect()
}

/// Has the overriders in `list` also remove the label or annotation `key`.
fn take_off(overriders: &mut Map<String, Value>, list: &str, key: &str) {
    if let Value::Array(list) = overriders.entry(list).or_insert(json!([])) {
        list.push(json!({"operator": "remove", "value": {key: ""}}));
    }
}

impl Draft {
    /// Becomes `copy`, and returns the overriders that do it.
    fn reach(&mut self, copy: &Tailored) -> Map<String, Value> {
        let mut overriders = Map::new();
        for map in ["labels", "annotations"] {
            let changes = metadata(map, &self.stored, copy);
            if !changes.is_empty() {
                overriders.insert(format!("{map}Overrider"), changes.into());
            }
        }
        // Patches leave the metadata alone: the manager's own labels and annotations are in it.
        for object in [&mut self.bare, &mut self.stored] {
            object["metadata"] = copy.object["metadata"].clone();
        }
        let is_usable =
            |edit: &&Edit| !edit.path.is_empty() && edit.path.split('/').nth(1) != Some("metadata");
        // The user's own edits say what is to stay fixed when the template changes.
        let mut literal = self.clone();
        if copy.edits.iter().filter(is_usable).all(|edit| literal.make(edit)) {
            *self = literal;
        }
        let mut rest = Vec::new();
        patch::difference(&self.bare, "", &self.bare, &copy.object, &mut rest);
        for edit in &rest {
            self.make(edit);
        }
        let mut stale = Vec::new();
        mend("", &self.stored, &copy.object, &filled(&copy.object), &mut stale);
        for edit in stale {
            if patch::apply(&edit, &mut self.stored).is_ok() {
                self.edits.push(edit);
            }
        }
        let plaintext = Vec::from_iter(self.edits.drain(..).map(written));
        if !plaintext.is_empty() {
            overriders.insert("plaintext".into(), plaintext.into());
        }
        overriders
    }

    /// Returns whether it could be made.
    fn make(&mut self, edit: &Edit) -> bool {
        patch::for_stored(edit, &self.bare).into_iter().all(|edit| {
            let mut both = [&mut self.bare, &mut self.stored].into_iter();
            let is_made = both.all(|object| patch::apply(&edit, object).is_ok());
            self.edits.push(edit);
            is_made
        })
    }
}

/// Adds edits for the defaults in `stored` that a member, given `wanted`, would not choose. Those
/// that it would are in `theirs`.
fn mend(path: &str, stored: &Value, wanted: &Value, theirs: &Value, edits: &mut Vec<Edit>) {
    for (index, item) in stored.as_array().into_iter().flatten().enumerate() {
        mend(&format!("{path}/{index}"), item, &wanted[index], &theirs[index], edits);
    }
    for (key, value) in stored.as_object().into_iter().flatten() {
        let path = patch::below(path, key);
        match (wanted.get(key), &theirs[key]) {
            (Some(wanted), theirs) => mend(&path, value, wanted, theirs, edits),
            (None, theirs) if theirs == ALLOCATED => edits.extend(patch::unset(&path)),
            (None, theirs) if theirs == value => {}
            (None, Value::Null | Value::Array(_) | Value::Object(_)) => {
                edits.extend(patch::unset(&path));
            }
            (None, theirs) => edits.push(patch::edit(Operator::Add, &path, theirs.clone())),
        }
    }
}

/// The overriders for `map`, which is `labels` or `annotations`.
fn metadata(map: &str, from: &Value, to: &Tailored) -> Vec<Value> {
    let (mut old, mut new) =
        (strings(&from["metadata"][map]), strings(&to.object["metadata"][map]));
    let whole = format!("/metadata/{map}");
    let is_set = |key: &str| {
        to.edits.iter().any(|edit| edit.path == whole || edit.path == patch::below(&whole, key))
    };
    new.retain(|key, value| old.remove(key).as_ref() != Some(value) || is_set(key));
    let mut overriders = Vec::new();
    for (operator, pairs) in [("remove", old), ("add", new)] {
        for some in Vec::from_iter(pairs).chunks(MOST_KEYS) {
            let value = BTreeMap::from_iter(some.iter().cloned());
            overriders.push(json!({"operator": operator, "value": value}));
        }
    }
    overriders
}

fn written(Edit { operator, path, value }: Edit) -> Value {
    let mut written = json!({"operator": operator, "path": path, "value": value});
    if value.is_null() || operator == Operator::Remove {
        take(&mut written, "value");
    }
    written
}
