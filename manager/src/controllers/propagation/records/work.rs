//! Works. There are tens of thousands, so of a manifest only a digest is kept.

use bothy_api::{
    binding::Reference,
    names::{EXECUTION_FINALIZER, annotation},
    work::{APPLIED, Health},
    workload::StatusItem,
};
use bothy_interpreter::{items, text};
use bothy_policy::{
    names::{self, BINDING_MARKS, Named, WORK_ID},
    rollout::REVISION,
    work::{APPLIED_OVERRIDES, RENDERED, has_old_pods, is_behind, is_behind_its_share},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    cache::{Cached, Source, Version},
    events::fingerprint,
};

/// Tells the Works that the manager wrote from those that were only copied from such.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The replicas that the binding gives the member, whatever the manifest calls them.
pub const SHARE: &str = "bothy.dev/replicas";
const LABELS: [&str; 4] = [WORK_ID, MANAGED_BY, BINDING_MARKS[0].id, BINDING_MARKS[1].id];
const ANNOTATIONS: [&str; 8] = [
    SHARE,
    REVISION,
    annotation::CONFLICT_RESOLUTION,
    APPLIED_OVERRIDES[0],
    APPLIED_OVERRIDES[1],
    BINDING_MARKS[0].name,
    BINDING_MARKS[1].name,
    "resourcebinding.karmada.io/namespace",
];

#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Work {
    pub namespace: Box<str>,
    pub name: Box<str>,
    pub uid: Box<str>,
    pub version: Version,
    pub id: Box<str>,
    /// The key of the binding that it belongs to, or that its Namespace would have.
    pub binding: Option<Box<str>>,
    /// False for a Namespace that goes everywhere.
    pub is_bound: bool,
    /// Its template, if the manager wrote it.
    pub template: Option<Box<Reference>>,
    /// Of all that the manager sets.
    pub digest: u64,
    /// The labels, annotations and finalizers of others, which an update must keep.
    foreign: Option<Box<Value>>,
    pub created_at: i64,
    pub share: i32,
    /// Empty unless its changes are staged.
    pub revision: Box<str>,
    pub is_suspended: bool,
    pub is_empty: bool,
    pub is_deleted: bool,
    pub is_preserved: bool,
    /// Why it is not what it should be.
    pub blocked: Option<Box<str>>,
    pub report: Report,
}

/// What the member says of a Work.
#[derive(PartialEq)]
pub struct Report {
    is_applied: bool,
    progress: Progress,
    message: Box<str>,
    health: Option<Health>,
    status: Option<Box<str>>,
}

/// How far a member is with the present form of its Work.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Progress {
    Unanswered,
    Refused,
    /// Its health is not known.
    Applied,
    Unhealthy,
    Healthy,
}

impl Cached for Work {
    const SOURCE: Source = Source::Custom("works.work.karmada.io");

    fn group(&self) -> Option<&str> {
        self.binding.as_deref()
    }
}

impl From<Value> for Work {
    fn from(mut work: Value) -> Self {
        let (metadata, manifest) = (&work["metadata"], &work["spec"]["workload"]["manifests"][0]);
        let field = |name: &str| Box::from(text(&metadata[name]));
        let bound = Named::by(BINDING_MARKS, |key| metadata["annotations"][key].as_str());
        let namespace =
            items(&metadata["ownerReferences"]).iter().find(|it| it["kind"] == "Namespace");
        let is_ours = metadata["labels"][MANAGED_BY] == crate::NAME;
        let template = match namespace {
            Some(owner) if is_ours => Some(reference(owner, owner, &owner["uid"])),
            _ => manifest["metadata"]["annotations"]
                .get(annotation::TEMPLATE_UID)
                .filter(|_| is_ours)
                .map(|uid| reference(manifest, &manifest["metadata"], uid)),
        };
        let of_namespace =
            || namespace.map(|owner| names::binding("Namespace", text(&owner["name"])));
        let blocked = condition(&work, RENDERED).map(|it| text(&it["message"]).into());
        let binding = bound.as_ref().map(Named::key).or_else(of_namespace);
        // Members can write Works too, so what one says of itself must add up.
        let binding = binding.filter(|_| names::member_of(text(&metadata["namespace"])).is_some());
        let key_of =
            |it: &Reference| names::key(&it.namespace, &names::binding(&it.kind, &it.name));
        let template = template.filter(|it| Some(key_of(it)) == binding);
        let mut record = Self {
            namespace: field("namespace"),
            name: field("name"),
            uid: field("uid"),
            version: Version::deserialize(&metadata["resourceVersion"]).unwrap_or_default(),
            id: text(&metadata["labels"][WORK_ID]).into(),
            is_bound: bound.is_some(),
            binding: binding.map(Box::from),
            template: template.map(Box::new),
            digest: 0,
            foreign: foreign(metadata).map(Box::new),
            created_at: super::created_at(metadata),
            share: text(&metadata["annotations"][SHARE]).parse().unwrap_or(0).max(0),
            revision: text(&metadata["annotations"][REVISION]).into(),
            is_suspended: work["spec"]["suspendDispatching"] == true,
            is_empty: manifest.is_null(),
            is_deleted: metadata["deletionTimestamp"].is_string(),
            is_preserved: work["spec"]["preserveResourcesOnDeletion"] == true,
            blocked,
            report: Report::of(&work),
        };
        record.digest = Self::digest_of(&mut work);
        record
    }
}

fn reference(typed: &Value, named: &Value, uid: &Value) -> Reference {
    Reference {
        api_version: text(&typed["apiVersion"]).into(),
        kind: text(&typed["kind"]).into(),
        namespace: text(&named["namespace"]).into(),
        name: text(&named["name"]).into(),
        uid: text(uid).into(),
        resource_version: String::new(),
    }
}

fn condition<'a>(work: &'a Value, type_: &str) -> Option<&'a Value> {
    items(&work["status"]["conditions"]).iter().find(|it| it["type"] == type_)
}

fn foreign(metadata: &Value) -> Option<Value> {
    let others = |field: &str, ours: &[&str]| -> Map<String, Value> {
        let pairs = metadata[field].as_object().into_iter().flatten();
        let pairs = pairs.filter(|(key, _)| !ours.contains(&key.as_str()));
        pairs.map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    let (labels, annotations) = (others("labels", &LABELS), others("annotations", &ANNOTATIONS));
    let finalizers = items(&metadata["finalizers"]).iter().filter(|it| **it != EXECUTION_FINALIZER);
    let finalizers = Vec::from_iter(finalizers);
    (labels.len() + annotations.len() + finalizers.len() > 0)
        .then(|| json!({"labels": labels, "annotations": annotations, "finalizers": finalizers}))
}

impl Work {
    /// The same for a Work that was rendered and for one that was read back. `work` stays as it is.
    pub fn digest_of(work: &mut Value) -> u64 {
        let spec = work["spec"].take();
        let metadata = &work["metadata"];
        let marks = json!([
            LABELS.map(|key| &metadata["labels"][key]),
            ANNOTATIONS.map(|key| &metadata["annotations"][key]),
            items(&metadata["finalizers"]).iter().any(|it| it == EXECUTION_FINALIZER),
            metadata["ownerReferences"][0]["uid"],
        ]);
        let mut both = Value::Array(vec![spec, marks]);
        let digest = fingerprint(&both);
        work["spec"] = both[0].take();
        digest
    }

    /// Makes a rendered Work an update of this one.
    pub fn pass_on(&self, successor: &mut Value) {
        let metadata = &mut successor["metadata"];
        metadata["resourceVersion"] = json!(self.version);
        let Some(foreign) = &self.foreign else { return };
        for field in ["labels", "annotations"] {
            for (key, value) in foreign[field].as_object().into_iter().flatten() {
                metadata[field][key] = value.clone();
            }
        }
        if let Some(finalizers) = metadata["finalizers"].as_array_mut() {
            finalizers.extend_from_slice(items(&foreign["finalizers"]));
        }
    }

    pub fn member(&self) -> &str {
        names::member_of(&self.namespace).unwrap_or_default()
    }

    pub fn progress(&self) -> Progress {
        self.report.progress
    }

    /// A member whose Work is blocked still runs the earlier one, so its status counts.
    pub fn item(&self) -> StatusItem {
        let Report { is_applied, message, health, status, .. } = &self.report;
        StatusItem {
            cluster_name: self.member().into(),
            status: status.as_deref().and_then(|status| serde_json::from_str(status).ok()),
            applied: *is_applied && self.blocked.is_none(),
            applied_message: self.blocked.as_deref().unwrap_or(message).into(),
            health: Some(health.filter(|_| *is_applied).unwrap_or(Health::Unknown)),
        }
    }
}

impl Report {
    /// All reports of a binding must fit in one object, whatever a member writes.
    const LONGEST_MESSAGE: usize = 1024;

    fn of(work: &Value) -> Self {
        let applied = condition(work, APPLIED).unwrap_or(&Value::Null);
        let is_applied = applied["status"] == "True";
        let message = match is_applied {
            true if is_behind(work) => "The member has yet to apply the latest change",
            true => "",
            false => text(&applied["message"]),
        };
        let reported = &work["status"]["manifestStatuses"][0];
        let health = Health::deserialize(&reported["health"]).ok();
        let progress = match health {
            _ if applied.is_null() || is_behind(work) => Progress::Unanswered,
            _ if !is_applied => Progress::Refused,
            Some(Health::Healthy) if is_behind_its_share(work) => Progress::Unanswered,
            Some(Health::Healthy) if has_old_pods(work) => Progress::Unhealthy,
            Some(Health::Healthy) => Progress::Healthy,
            Some(Health::Unhealthy) => Progress::Unhealthy,
            _ => Progress::Applied,
        };
        Self {
            is_applied,
            progress,
            message: message[..message.floor_char_boundary(Self::LONGEST_MESSAGE)].into(),
            health,
            status: reported["status"].is_object().then(|| reported["status"].to_string().into()),
        }
    }
}
