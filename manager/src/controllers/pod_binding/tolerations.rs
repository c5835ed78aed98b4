//! The tolerations that keep a pod on its node.
//!
//! For each taint, Kubernetes goes by the first toleration that matches. An update may add
//! tolerations anywhere and change their seconds, but remove none.

use bothy_api::autonomy::Autonomy;
use kube::ResourceExt;
use serde_json::{Map, Value, json};

use super::{
    pod::{Pod, text},
    stance::Stance,
};

/// Each with the annotation that holds the pod's own seconds.
pub const TAINTS: [(&str, &str); 2] = [
    ("node.kubernetes.io/not-ready", "apps.openyurt.io/original-not-ready-toleration-duration"),
    ("node.kubernetes.io/unreachable", "apps.openyurt.io/original-unreachable-toleration-duration"),
];
/// For each of those, the annotation that holds the seconds as we left them. Others are an edit.
const BOUND: [&str; 2] = ["bothy.dev/bound-not-ready", "bothy.dev/bound-unreachable"];
/// Kubernetes' default, for when that annotation is damaged.
const USUAL_SECONDS: i64 = 300;

#[derive(Debug, Default)]
pub struct Change {
    pub tolerations: Vec<Value>,
    /// Those that change. Null removes one.
    pub annotations: Map<String, Value>,
    /// An eviction that is scheduled keeps its time unless it is cancelled, which only a toleration
    /// without end does. So other seconds take two changes: this one, and one that `schedules`.
    pub cancels: bool,
    pub schedules: bool,
}

pub fn change(pod: &Pod, node: &Stance) -> Option<Change> {
    // kubelet takes no notice of what becomes of a mirror pod.
    if pod.is_terminating() || pod.annotations().contains_key("kubernetes.io/config.mirror") {
        return None;
    }
    let mut change = Change { tolerations: pod.spec.tolerations.clone(), ..Change::default() };
    for ((key, saved), bound) in TAINTS.into_iter().zip(BOUND) {
        let old = [saved, bound].map(|name| pod.annotations().get(name));
        let new = change.bind(key, old, node).map_or([None, None], |notes| notes.map(Some));
        for ((name, old), new) in [saved, bound].into_iter().zip(old).zip(new) {
            if new.as_ref() != old {
                change.annotations.insert(name.into(), new.into());
            }
        }
    }
    (change.tolerations != pod.spec.tolerations || !change.annotations.is_empty()).then_some(change)
}

impl Change {
    /// Sets the seconds for one taint, and returns its two annotations while it is bound.
    fn bind(
        &mut self,
        key: &str,
        notes: [Option<&String>; 2],
        node: &Stance,
    ) -> Option<[String; 2]> {
        let [saved, bound] = notes;
        let first = self.tolerations.iter_mut().find(|one| tolerates(one, key));
        // To have no toleration is to be evicted at once.
        let present = first.as_ref().map_or(Some(0), |one| one["tolerationSeconds"].as_i64());
        // One for every key would hold the pod against other taints too.
        let own = first.filter(|one| one["key"] == key && one["effect"] == "NoExecute");
        let is_edited = bound.is_some_and(|bound| *bound != spelt(present));
        let original = match saved.filter(|_| own.is_some() && !is_edited) {
            None => node.autonomy.and(present)?,
            Some(saved) => saved.parse().ok().or(present).unwrap_or(USUAL_SECONDS),
        };
        let mut wanted = match node.autonomy {
            Some(Autonomy::Forever) => None,
            Some(Autonomy::Seconds(length)) => Some(length),
            None => Some(original),
        };
        let mut is_bound = node.autonomy.is_some();
        if wanted != present {
            if node.is_tainted && wanted.is_some() {
                if present.is_some() {
                    (wanted, is_bound, self.cancels) = (None, true, true);
                } else {
                    self.schedules = true;
                }
            }
            let plain = || json!({"key": key, "operator": "Exists", "effect": "NoExecute"});
            match own {
                Some(own) => *own = lasting(own.take(), wanted),
                None => self.tolerations.insert(0, lasting(plain(), wanted)),
            }
        }
        is_bound.then(|| [original.to_string(), spelt(wanted)])
    }
}

fn spelt(seconds: Option<i64>) -> String {
    seconds.map_or("forever".into(), |seconds| seconds.to_string())
}

fn lasting(mut toleration: Value, seconds: Option<i64>) -> Value {
    if let Some(fields) = toleration.as_object_mut() {
        fields.remove("tolerationSeconds");
        fields.extend(seconds.map(|seconds| ("tolerationSeconds".into(), seconds.into())));
    }
    toleration
}

/// The node controller's taints have no value.
fn tolerates(toleration: &Value, key: &str) -> bool {
    let field = |name| text(toleration, name);
    ["", key].contains(&field("key"))
        && ["", "NoExecute"].contains(&field("effect"))
        && field("value").is_empty()
}
