//! The objects that KubeFed makes of a Federated resource.

use std::collections::{BTreeMap, BTreeSet};

use bothy_api::policy::Operator;
use bothy_interpreter::set_field;
use serde_json::{Value, json};

use super::{
    input::Resource,
    patch::{self, Edit},
    placement::{Nowhere, nowhere},
    spec::Patch,
    template::{self, prune_telling, settle},
};
use crate::{convert::notes::About, objects::Id, workloads::kinds::group};

pub const REPLICAS: &str = "/spec/replicas";
const RESERVED: [&str; 4] =
    ["/kind", "/metadata/name", "/metadata/namespace", "/metadata/generateName"];
const ANNOTATIONS: &str = "/metadata/annotations";

/// What some clusters get.
#[derive(Clone)]
pub struct Tailored {
    pub object: Value,
    /// The overrides that led to it. Empty if it has been rewritten since.
    pub edits: Vec<Edit>,
}

pub struct Copies {
    /// For the clusters that have no overrides.
    pub common: Value,
    pub own: BTreeMap<String, Tailored>,
    /// The clusters whose overrides fail.
    pub failed: BTreeSet<String>,
    /// Why KubeFed refuses the overrides altogether, and so sends nothing.
    pub fault: Option<Nowhere>,
}

impl Copies {
    /// `total` is the number of replicas that a preference divides.
    pub fn of(resource: &Resource, total: Option<u32>, notes: &mut About) -> Self {
        let template = template::of(resource, total, notes);
        let mut common = template.clone();
        let is_rewritten = settle(&mut common, "spec.template", notes);
        template::check_kind(&common, notes);
        let mut lost = BTreeSet::new();
        prune_telling(&mut common, "spec.template", &mut lost, notes);
        let fault = check(resource).err();
        let (mut own, mut failed) = (BTreeMap::new(), BTreeSet::new());
        let overrides = resource.spec.overrides.iter().flatten().filter(|_| fault.is_none());
        for (index, entry) in overrides.enumerate() {
            let (cluster, field) = (&entry.cluster_name, format!("spec.overrides[{index}]"));
            let patches = entry.cluster_overrides.as_deref().unwrap_or_default();
            match overridden(&template, patches, total, &field, notes) {
                Ok(mut copy) => {
                    if settle(&mut copy.object, &field, notes) || is_rewritten {
                        copy.edits.clear();
                    }
                    prune_telling(&mut copy.object, &field, &mut lost.clone(), notes);
                    match check_identity(&common, &copy.object, &field, notes) {
                        Ok(()) => drop(own.insert(cluster.clone(), copy)),
                        Err(why) => {
                            notes.say(field, format_args!("{why}, so {cluster} is left out"));
                            failed.insert(cluster.clone());
                        }
                    }
                }
                Err((field, why)) => {
                    notes.say(
                        field,
                        format_args!("{why}. KubeFed fails on it, so {cluster} is left out"),
                    );
                    failed.insert(cluster.clone());
                }
            }
        }
        Self { common, own, failed, fault }
    }
}

fn check(resource: &Resource) -> Result<(), Nowhere> {
    let refuse = |what: String| nowhere("spec.overrides", format!("KubeFed refuses them: {what}"));
    let mut clusters = BTreeSet::new();
    for entry in resource.spec.overrides.iter().flatten() {
        let (cluster, mut paths) = (&entry.cluster_name, BTreeSet::new());
        if !clusters.insert(cluster) {
            return refuse(format!("{cluster} is there twice"));
        }
        for Patch { path, .. } in entry.cluster_overrides.iter().flatten() {
            if RESERVED.contains(&path.as_str()) {
                return refuse(format!("those of {cluster} change {path}"));
            } else if !paths.insert(path) {
                return refuse(format!("those of {cluster} have {path} twice"));
            }
        }
    }
    Ok(())
}

/// The error is a field and a cause.
fn overridden(
    template: &Value,
    patches: &[Patch],
    total: Option<u32>,
    field: &str,
    notes: &mut About,
) -> Result<Tailored, (String, String)> {
    let (mut object, mut edits) = (template.clone(), Vec::new());
    for (index, Patch { op, path, value, from }) in patches.iter().enumerate() {
        let field = format!("{field}.clusterOverrides[{index}]");
        let operator = match op.as_deref().unwrap_or_default() {
            "add" => Operator::Add,
            "remove" => Operator::Remove,
            "" | "replace" => Operator::Replace,
            other => {
                return Err((
                    format!("{field}.op"),
                    format!("{other:?} is not add, remove or replace"),
                ));
            }
        };
        if from.is_some() {
            notes.say(format_args!("{field}.from"), "KubeFed ignores it, and so it is left out");
        }
        let path = match path.find('/') {
            Some(slash @ 1..) => {
                let read = &path[slash..];
                notes.say(
                    format_args!("{field}.path"),
                    format_args!("it lacks its first /, so KubeFed reads it as {read}"),
                );
                read
            }
            _ => path,
        };
        if total.is_some() && path == REPLICAS {
            notes.say(field, "left out: the ReplicaSchedulingPreference sets the replicas");
            continue;
        }
        // On an update KubeFed patches the annotations and finalizers that the member's object has.
        let is_annotation = path.strip_prefix(ANNOTATIONS).is_some_and(|it| it.starts_with('/'));
        let is_absent = object.pointer(path).is_none();
        if path.starts_with("/metadata/finalizers") {
            notes.say(field, "left out: finalizers are not sent to members");
            continue;
        } else if path.starts_with(ANNOTATIONS) && operator == Operator::Remove && is_absent {
            notes.say(field, "left out: annotations that others set in the member stay");
            continue;
        } else if is_annotation && object.pointer(ANNOTATIONS).is_none() {
            notes.say(&field, "KubeFed can apply it only to an object that exists and has annotations. Bothy always does");
            set_field(&mut object, &["metadata", "annotations"], json!({}));
        }
        let edit = match operator {
            Operator::Replace => patch::set(&object, path, value.clone()),
            _ => patch::edit(operator, path, value.clone()),
        };
        patch::apply(&edit, &mut object).map_err(|why| (field, why))?;
        edits.push(edit);
    }
    if let Some(total) = total {
        set_field(&mut object, &["spec", "replicas"], total.into());
        // Setting these whole would undo the member's share.
        if edits.iter().any(|edit| edit.path == "/spec" || edit.path.is_empty()) {
            edits.clear();
        }
    }
    Ok(Tailored { object, edits })
}

fn check_identity(
    common: &Value,
    copy: &Value,
    field: &str,
    notes: &mut About,
) -> Result<(), &'static str> {
    let (ours, theirs) = (Id::of(common), Id::of(copy));
    let is_text = |map: &Value| {
        map.is_null() || map.as_object().is_some_and(|map| map.values().all(Value::is_string))
    };
    if !ours.is(&theirs) || theirs.api_version.is_empty() {
        return Err("they make another object of it");
    } else if !is_text(&copy["metadata"]["labels"]) || !is_text(&copy["metadata"]["annotations"]) {
        return Err("they make labels or annotations that are not text");
    } else if group(&ours.api_version) != group(&theirs.api_version) {
        return Err("/apiVersion changes the API group, which is not carried over");
    } else if ours.api_version != theirs.api_version {
        let version = ours.api_version;
        let why = format!(
            "/apiVersion is changed, but the cluster is chosen only if it serves {version} too"
        );
        notes.say(field, why);
    }
    Ok(())
}
