//! A set's ControllerRevisions, in yurt-manager's form, and what they tell of its workloads.

use std::{cmp::Reverse, collections::BTreeSet};

use bothy_api::app_set::{PATCH, REVISION};
use bothy_interpreter::{items, text};
use bothy_rest::Verb;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    json::{fields, maps, take},
    objects::{Metadata, Set},
    recipe::{Form, Recipe},
    render::{Goal, render},
};
use crate::{cache::Pool, events::fingerprint};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Revision {
    pub metadata: Metadata,
    data: Value,
    revision: i64,
}

impl From<Metadata> for Revision {
    fn from(metadata: Metadata) -> Self {
        Self { metadata, ..Self::default() }
    }
}

impl Revision {
    fn content(&self, form: Form) -> Value {
        let mut content = self.data["spec"][form.revised_field()].clone();
        take(&mut content, "", "$patch");
        content
    }
}

/// Without what Go adds to a spec that passes through it. Other empty maps, such as a selector, have
/// a meaning, and so has everything in a patch.
pub fn essence(value: &Value) -> Value {
    const ADDED: [&str; 6] =
        ["metadata", "resources", "status", "strategy", "tweaks", "updateStrategy"];
    match value {
        Value::Array(items) => items.iter().map(essence).collect(),
        Value::Object(fields) => {
            let all = fields
                .iter()
                .map(|(name, it)| (name, if name == "value" { it.clone() } else { essence(it) }));
            all.filter(|(name, it)| match it {
                Value::Null => false,
                Value::Array(items) => !items.is_empty() || *name == "value",
                Value::Object(fields) => !(fields.is_empty() && ADDED.contains(&name.as_str())),
                _ => true,
            })
            .collect()
        }
        other => other.clone(),
    }
}

pub fn collection(set: &Set) -> String {
    format!("/apis/apps/v1/namespaces/{}/controllerrevisions", set.metadata.namespace)
}

/// The name of the present revision, and the writes that make it the latest and drop those beyond
/// the limit that no workload names.
pub fn revise(
    set: &Set,
    recipe: &Recipe,
    all: &[Revision],
    in_use: &BTreeSet<&str>,
) -> (String, Vec<(Verb, String, Value)>) {
    let (field, collection) = (recipe.form.revised_field(), collection(set));
    let content = essence(&set.spec[field]);
    let mut own = Vec::from_iter(all.iter().filter(|it| it.metadata.is_owned_by(set)));
    own.sort_by_key(|it| Reverse(it.revision));
    let last = own.first().map_or(0, |it| it.revision);
    let at = own.iter().position(|it| essence(&it.content(recipe.form)) == content);
    let known = at.map(|at| own.remove(at));
    let name = known.map(|it| it.metadata.name.clone()).unwrap_or_else(|| {
        // It has to fit in a label.
        let start = String::from_iter(set.metadata.name.chars().take(52));
        let mark = fingerprint(&json!([set.metadata.uid, content])) >> 24;
        let mut names = (mark..)
            .map(|mark| format!("{}-{:010x}", start.trim_end_matches('.'), mark % (1 << 40)));
        // One that has lost its owner may have the first.
        names.find(|name| all.iter().all(|it| it.metadata.name != *name)).unwrap_or_default()
    });
    let delete = |Revision { metadata, .. }: &Revision| {
        let uid = json!({"preconditions": {"uid": metadata.uid}});
        (Verb::Delete, format!("{collection}/{}", metadata.name), uid)
    };
    let mut writes = Vec::new();
    if at != Some(0) {
        // Not patched: that spells `data` anew, which the API server then refuses as a change.
        writes.extend(known.map(delete));
        let mut data = fields(&set.spec[field]);
        data.insert("$patch".into(), "replace".into());
        let revision = json!({
            "metadata": {"name": name, "labels": recipe.claimed_labels(), "ownerReferences": [set.reference()]},
            "data": {"spec": {field: data}},
            "revision": last.saturating_add(1),
        });
        writes.push((Verb::Create, collection.clone(), revision));
    }
    let surplus = own.into_iter().skip(recipe.history_limit().saturating_sub(1));
    writes.extend(surplus.filter(|it| !in_use.contains(&*it.metadata.name)).map(delete));
    (name, writes)
}

/// What the spec asked for when yurt-manager last wrote `live`, if that can be told.
///
/// Its pods need not be those: yurt-manager lets edits stand, and its patches cannot remove a field.
pub fn earlier_goal(
    set: &Set,
    pool: &Pool,
    goal: &Goal,
    live: &Value,
    all: &[Revision],
) -> Option<Goal> {
    let (form, metadata) = (Form::of(set), &live["metadata"]);
    let revision = all.iter().find(|it| metadata["labels"][REVISION] == *it.metadata.name)?;
    let mut earlier = set.clone();
    earlier.spec[form.revised_field()] = revision.content(form);
    let patch: Value =
        serde_json::from_str(text(&metadata["annotations"][PATCH])).unwrap_or_default();
    for entry in maps(&mut earlier.spec, "/topology/pools") {
        entry.insert("patch".into(), patch.clone());
    }
    let tolerations = items(&live["spec"]["template"]["spec"]["tolerations"]);
    let mut taints = pool.spec.taints.iter().filter(|_| form == Form::Daemon);
    let covers = |field: &Value, value: &str| ["", value].contains(&text(field));
    let has_same_taints = taints.all(|taint| {
        tolerations
            .iter()
            .any(|it| covers(&it["key"], &taint.key) && covers(&it["effect"], &taint.effect))
    });
    let recipe = Recipe::new(&earlier).ok().filter(|_| has_same_taints)?;
    render(&recipe, pool, goal.is_from_1_3).ok()
}
