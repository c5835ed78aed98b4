//! What is kept of an object that a policy may select.

use std::sync::Arc;

use bothy_interpreter::{items, text};
pub use bothy_policy::names::DEFERRED;
use bothy_policy::{
    matching::{claim, claim_of},
    names::{self, Named, POLICY_MARKS, scoped},
    prune::{forget_managers, prune, remove},
    scope::is_generated,
    select::Subject,
};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{super::records::changed_at, Resource};
use crate::events::{self, fingerprint};

/// These wait for kube-controller-manager, which a control plane need not have.
const KUBERNETES_FINALIZERS: [&str; 5] = [
    "foregroundDeletion",
    "kubernetes.io/pvc-protection",
    "kubernetes.io/pv-protection",
    "service.kubernetes.io/load-balancer-cleanup",
    "batch.kubernetes.io/job-tracking",
];

#[derive(Clone)]
pub struct Template {
    pub resource: Arc<Resource>,
    pub subject: Subject,
    pub uid: String,
    pub version: String,
    pub generation: Option<i64>,
    /// The policy that has claimed it, and that one's permanent ID.
    pub claim: Option<(Named, String)>,
    pub deferred_at: Option<String>,
    /// Of what its users have written.
    pub digest: String,
    pub changed_at: Timestamp,
    pub is_generated: bool,
    pub is_deleted: bool,
    /// Deleted, and held by no finalizer of its users'.
    pub is_gone: bool,
    /// Who else has written its status.
    pub status_writer: Option<String>,
    /// The whole of it, while it is propagated. Other objects of its kind cost only their metadata.
    pub text: Option<Box<str>>,
}

impl Template {
    /// `keep` is given the key, and says whether to keep the whole of an unclaimed one.
    pub fn new(resource: &Arc<Resource>, mut object: Value, keep: impl Fn(&str) -> bool) -> Self {
        // The items of a list do not say.
        object["apiVersion"] = resource.api_version.as_str().into();
        object["kind"] = resource.kind.as_str().into();
        let metadata = &object["metadata"];
        let id = |named: Named| {
            let id = text(&metadata["labels"][scoped(POLICY_MARKS, &named.namespace).id]).into();
            (named, id)
        };
        let is_held = |it: &Value| !KUBERNETES_FINALIZERS.contains(&text(it));
        let mut template = Self {
            resource: resource.clone(),
            subject: Subject::of(&object),
            uid: text(&metadata["uid"]).into(),
            version: text(&metadata["resourceVersion"]).into(),
            generation: metadata["generation"].as_i64(),
            claim: claim_of(&object).map(id),
            deferred_at: metadata["annotations"][DEFERRED].as_str().map(String::from),
            digest: String::new(),
            changed_at: changed_at(metadata),
            is_generated: is_generated(&object),
            is_deleted: metadata["deletionTimestamp"].is_string(),
            is_gone: metadata["deletionTimestamp"].is_string()
                && !items(&metadata["finalizers"]).iter().any(is_held),
            status_writer: status_writer(metadata),
            text: None,
        };
        forget_managers(&mut object);
        remove(&mut object, "/metadata/annotations", &[DEFERRED]);
        if template.claim.is_some() || keep(&template.key()) {
            template.text = Some(object.to_string().into());
        }
        template.digest = digest(object);
        template
    }

    /// That of its binding.
    pub fn key(&self) -> String {
        let Subject { kind, namespace, name, .. } = &self.subject;
        names::key(namespace, &names::binding(kind, name))
    }

    pub fn path(&self) -> String {
        self.resource.path(&self.subject.namespace, &self.subject.name)
    }

    /// Whether the two would give the same binding and the same Works.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        (&self.uid, &self.digest, self.generation) == (&other.uid, &other.digest, other.generation)
            && (&self.claim, &self.deferred_at) == (&other.claim, &other.deferred_at)
            && (self.is_deleted, self.is_gone) == (other.is_deleted, other.is_gone)
            && self.is_generated == other.is_generated
    }

    pub fn about(&self) -> events::Subject<'_> {
        let Subject { api_version, kind, namespace, name, .. } = &self.subject;
        let namespace = Some(namespace.as_str()).filter(|it| !it.is_empty());
        events::Subject {
            api_version,
            kind,
            namespace,
            name,
            uid: &self.uid,
            generation: self.generation,
        }
    }
}

fn status_writer(metadata: &Value) -> Option<String> {
    let entries =
        items(&metadata["managedFields"]).iter().filter(|it| it["subresource"] == "status");
    let mut managers = entries.map(|entry| text(&entry["manager"]));
    // A hand edit is drift, and Karmada has gone before.
    let is_rival =
        |name: &&str| ![crate::NAME, "kubectl", "karmada"].iter().any(|it| name.starts_with(it));
    managers.find(is_rival).map(String::from)
}

/// Of what its users have written, but for the number of replicas.
pub fn digest_of_content(mut object: Value) -> String {
    remove(&mut object, "/spec", &["replicas"]);
    digest(object)
}

fn digest(mut object: Value) -> String {
    prune(&mut object);
    claim(&mut object, None);
    for map in ["labels", "annotations"] {
        if object["metadata"][map].as_object().is_some_and(|map| map.is_empty()) {
            remove(&mut object, "/metadata", &[map]);
        }
    }
    format!("{:016x}", fingerprint(&object))
}
