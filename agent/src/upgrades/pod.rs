//! What upgrades read of a pod, and how they write its conditions.

use bothy_api::daemon_set::{HASH, IMAGE_READY, NEED_UPGRADE, REQUEST, revision_in};
use bothy_wire::{Field, Message};
use serde_json::{Value, json};

use super::{
    Upgrades,
    upstream::{Trouble, pod_path},
};

const METADATA: Field = Field("metadata", 1);
pub const VERSION: &[Field] = &[METADATA, Field("resourceVersion", 6)];
pub const ANNOTATIONS: &[Field] = &[METADATA, Field("annotations", 12)];
const OWNERS: &[Field] = &[METADATA, Field("ownerReferences", 13)];
const CONDITIONS: &[Field] = &[Field("status", 3), Field("conditions", 2)];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub node: String,
    pub terminating: bool,
    pub ready: bool,
    pub owner: Owner,
    /// Its DaemonSet's revision.
    pub revision: String,
    pub need: Option<Condition>,
    pub images: Option<Condition>,
    pub request: Option<Condition>,
}

/// A pod's first owner.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Condition {
    pub holds: bool,
    pub reason: String,
    pub message: String,
}

impl Condition {
    pub fn revision(&self) -> &str {
        revision_in(&self.message)
    }
}

/// Whether a pod in JSON has this first owner, which is quicker to tell than all of [`Pod::new`].
pub fn is_owned_by(pod: &Message, kind: &str) -> bool {
    pod.each(OWNERS).first().is_some_and(|owner| owner.text(&[Field("kind", 1)]) == kind)
}

impl Pod {
    /// Reads a pod in JSON.
    pub fn new(pod: &Message) -> Self {
        let text = |of: &Message, name, number| of.text(&[Field(name, number)]).into_owned();
        let (meta, conditions) = (pod.get(&[METADATA]), pod.each(CONDITIONS));
        let condition = |kind: &str| {
            conditions.iter().find(|it| text(it, "type", 1) == kind).map(|it| Condition {
                holds: text(it, "status", 2) == "True",
                reason: text(it, "reason", 5),
                message: text(it, "message", 6),
            })
        };
        let owner = pod.each(OWNERS).first().map(|it| Owner {
            kind: text(it, "kind", 1),
            name: text(it, "name", 3),
            uid: text(it, "uid", 4),
        });
        Self {
            namespace: text(&meta, "namespace", 3),
            name: text(&meta, "name", 1),
            uid: text(&meta, "uid", 5),
            node: pod.text(&[Field("spec", 2), Field("nodeName", 10)]).into(),
            terminating: !text(&meta, "deletionTimestamp", 9).is_empty(),
            ready: condition("Ready").is_some_and(|ready| ready.holds),
            owner: owner.unwrap_or_default(),
            revision: meta.entry(&[Field("labels", 11)], HASH).unwrap_or_default().into(),
            need: condition(NEED_UPGRADE),
            images: condition(IMAGE_READY),
            request: condition(REQUEST),
        }
    }

    /// The revision on offer, which is empty where the manager names none.
    pub fn offer(&self) -> Option<&str> {
        self.need.as_ref().filter(|need| need.holds).map(Condition::revision)
    }

    pub fn path(&self) -> String {
        pod_path(&self.namespace, &self.name)
    }
}

impl Upgrades {
    /// Sets or removes one condition, of this very pod and no successor.
    pub(super) async fn set_condition(
        &self,
        pod: &Pod,
        kind: &str,
        condition: Option<&Condition>,
    ) -> Result<(), Trouble> {
        let entry = match condition {
            None => json!({"type": kind, "$patch": "delete"}),
            Some(Condition { holds, reason, message }) => json!({
                "type": kind,
                "status": if *holds { "True" } else { "False" },
                "reason": if reason.is_empty() { Value::Null } else { reason.as_str().into() },
                "message": message,
                "lastTransitionTime": bothy_link::Timestamp::now().to_string(),
            }),
        };
        let patch = json!({"metadata": {"uid": pod.uid}, "status": {"conditions": [entry]}});
        self.patch(&(pod.path() + "/status"), &patch).await.map(drop)
    }
}
