//! What is read of a node's Lease, and what is written to it. Its node may have written any of it.

use std::collections::BTreeMap;

use bothy_api::heartbeat::{BEAT_PREFIX, CHALLENGE, DELEGATED, LeaseState, NAMESPACE, WATCHED};
use bothy_rest::escape;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::cache::{Cached, Source, Version};

/// The `renewTime` that the manager left. kubelet keeps annotations, so only this shows its return.
const LEFT: &str = "bothy.dev/heartbeat-renewed";
/// The node that vouched last.
const VOUCHER: &str = "bothy.dev/heartbeat-voucher";
const MARKS: [&str; 4] = [CHALLENGE, DELEGATED, LEFT, VOUCHER];

/// By the names of their annotations.
pub type Beats = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Lease {
    pub name: String,
    pub uid: String,
    pub version: Version,
    pub renewed: Option<Timestamp>,
    /// Those of its neighbours.
    pub beats: Beats,
    /// The manager's annotations.
    marks: BTreeMap<String, String>,
}

impl Cached for Lease {
    const SOURCE: Source = Source::BuiltIn(
        "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases\
         ?labelSelector=bothy.dev%2Fheartbeats%3Dtrue",
    );
}

/// In the cache.
pub fn key(node: &str) -> String {
    format!("{NAMESPACE}/{node}")
}

pub fn path(node: &str) -> String {
    format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{}", escape(node))
}

impl Lease {
    pub fn state(&self) -> LeaseState {
        let challenge = self.marks.get(CHALLENGE).cloned().unwrap_or_default();
        LeaseState { uid: self.uid.clone(), version: self.version.as_str().into(), challenge }
    }

    /// Whether the last renewal is the manager's, however long ago.
    pub fn is_delegated(&self) -> bool {
        self.is_as_left() && self.marks.contains_key(DELEGATED)
    }

    /// Whether kubelet is back with a clock that is behind the manager's.
    pub fn has_stepped_back(&self) -> bool {
        let left = self.marks.get(LEFT).and_then(|time| time.parse::<Timestamp>().ok());
        self.renewed.zip(left).is_some_and(|(renewed, left)| renewed < left)
    }

    fn is_as_left(&self) -> bool {
        self.marks.get(LEFT) == Some(&spelt(self.renewed))
    }

    /// The patch that sets a challenge and renews nothing.
    pub fn challenging(&self, challenge: &str) -> Value {
        let mut marks = json!({CHALLENGE: challenge, LEFT: spelt(self.renewed)});
        if !self.is_delegated() {
            (marks[DELEGATED], marks[VOUCHER]) = (Value::Null, Value::Null);
        }
        self.patch(true, marks)
    }

    /// The patch that accepts a heartbeat.
    pub fn renewing(&self, voucher: &str, challenge: &str, now: Timestamp) -> Value {
        // The node controller counts only a later time, and the node's clock may be ahead.
        let next = self.renewed.and_then(|at| at.checked_add(SignedDuration::from_micros(1)).ok());
        let time = spelt(next.max(Some(now)));
        let marks = json!({CHALLENGE: challenge, DELEGATED: "true", LEFT: time, VOUCHER: voucher});
        let mut patch = self.patch(true, marks);
        patch["spec"] = json!({"renewTime": time});
        patch
    }

    /// The patch that takes off the beats that are `done`, the marks if kubelet is back, and the
    /// label if nothing is left.
    pub fn tidying(&self, done: &Beats) -> Option<Value> {
        let (gone, waiting): (Vec<_>, Vec<_>) =
            self.beats.iter().partition(|(key, text)| done.get(*key) == Some(*text));
        let marks = self.marks.iter().filter(|_| !self.is_as_left());
        let gone = gone.into_iter().chain(marks).map(|(key, _)| (key.clone(), Value::Null));
        let (gone, is_watched) = (Map::from_iter(gone), self.is_as_left() || !waiting.is_empty());
        (!gone.is_empty() || !is_watched).then(|| self.patch(is_watched, gone.into()))
    }

    fn patch(&self, is_watched: bool, annotations: Value) -> Value {
        json!({"metadata": {
            "resourceVersion": self.version,
            "labels": {WATCHED: is_watched.then_some("true")},
            "annotations": annotations,
        }})
    }
}

/// As the API server wants it, with just six decimals.
fn spelt(time: Option<Timestamp>) -> String {
    time.map(|time| format!("{time:.6}")).unwrap_or_default()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: Version,
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    renew_time: Option<String>,
}

impl From<Whole> for Lease {
    fn from(Whole { metadata, spec }: Whole) -> Self {
        let annotations = metadata.annotations.into_iter();
        let (beats, mut marks): (Beats, Beats) =
            annotations.partition(|(key, _)| key.starts_with(BEAT_PREFIX));
        marks.retain(|key, _| MARKS.contains(&key.as_str()));
        Self {
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            renewed: spec.renew_time.and_then(|time| time.parse().ok()),
            beats,
            marks,
        }
    }
}
