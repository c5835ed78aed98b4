//! A workload's record of the goal that it was written for, and of what the API server made of that.
//!
//! While both digests hold there is nothing to do, whatever defaults and webhooks have added. The
//! pod template has its own pair, so that it stays untouched when only the rest changes.

use bothy_api::app_set::{RENDERED, REVISION};
use bothy_interpreter::text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    json::{fields, take, tidy},
    render::Goal,
};
use crate::events::fingerprint;

/// `kubectl rollout restart` puts it in the pod template.
pub const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Seal {
    pub goal: Digests,
    pub live: Digests,
    /// The pods that the API server makes of the goal. Another spelling of it gives the same.
    pub rehearsed: String,
    /// As stored, if the goal names a number. Otherwise an autoscaler may set it.
    pub replicas: Option<i64>,
    pub is_from_1_3: bool,
    pub revision: String,
    /// The keys that are the set's. Any others are left alone.
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Digests {
    pub pods: String,
    pub rest: String,
}

impl Digests {
    pub fn of(goal: &Goal) -> Self {
        let mut rest = goal.object.clone();
        take(&mut rest, "/spec", "template");
        Self { pods: digest(goal.pods()), rest: digest(&rest) }
    }
}

impl Seal {
    /// `stored` is what the API server makes of a write for `goal`.
    pub fn new(goal: &Goal, revision: &str, stored: &Value) -> Self {
        let keys = |part| {
            Vec::from_iter(fields(&goal.object["metadata"][part]).into_iter().map(|it| it.0))
        };
        let mut seal = Self {
            goal: Digests::of(goal),
            live: Digests::default(),
            rehearsed: pods(stored),
            replicas: goal.replicas().and(stored["spec"]["replicas"].as_i64()),
            is_from_1_3: goal.is_from_1_3,
            revision: revision.into(),
            labels: keys("labels"),
            annotations: keys("annotations"),
        };
        seal.live = Digests { pods: pods(stored), rest: seal.rest(stored) };
        seal
    }

    pub fn on(object: &Value) -> Option<Self> {
        serde_json::from_str(text(&object["metadata"]["annotations"][RENDERED])).ok()
    }

    pub fn fits(&self, object: &Value) -> bool {
        self.live.pods == pods(object)
            && self.live.rest == self.rest(object)
            && self.replicas.is_none_or(|count| object["spec"]["replicas"] == count)
    }

    fn rest(&self, object: &Value) -> String {
        let (metadata, mut spec) = (&object["metadata"], fields(&object["spec"]));
        spec.retain(|name, _| name != "template" && name != "replicas");
        let values = |part: &str, keys: &[String]| {
            Value::from_iter(keys.iter().map(|key| metadata[part][key].clone()))
        };
        let (labels, annotations) =
            (values("labels", &self.labels), values("annotations", &self.annotations));
        digest(&json!([spec, labels, annotations, metadata["labels"][REVISION]]))
    }
}

/// The digest of a workload's pod template, which a restart does not change.
pub fn pods(object: &Value) -> String {
    let mut template = object["spec"]["template"].clone();
    let mut annotations = take(&mut template, "/metadata", "annotations").unwrap_or(json!({}));
    take(&mut annotations, "", RESTARTED);
    digest(&json!([template, annotations]))
}

fn digest(value: &Value) -> String {
    format!("{:016x}", fingerprint(&tidy(value)))
}
