//! The Ready condition of the pods of a node that is cut off.
//!
//! The node controller sets it to False once, and leaves its reason as it was. kubelet always gives
//! a reason for False, which tells the two apart. What we keep True carries [`REASON`] until kubelet
//! is back and writes its own.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};

use super::{
    pod::{Pod, text},
    stance::{Contact, Stance},
};

const REASON: &str = "NodeAutonomy";
const MESSAGE: &str = "The node is autonomous and cut off; kubelet last reported the pod ready";
/// In its place, on a node for which a neighbour vouches, and on its pods.
pub const VOUCHED: &str = "NodeDelegateLease";
const VOUCHED_MESSAGE: &str =
    "A neighbour vouches for the node; kubelet last reported the pod ready";

/// Whether the pod is ready by kubelet's last word, whatever the node controller has made of it.
pub fn is_sound(pod: &Pod) -> bool {
    let holds = |kind: &str| pod.condition(kind).is_some_and(|(_, one)| one["status"] == "True");
    pod.condition("Ready")
        .is_some_and(|(_, ready)| ["", REASON, VOUCHED].contains(&text(ready, "reason")))
        && pod.status.phase == "Running"
        && !pod.is_terminating()
        && holds("ContainersReady")
        && pod.spec.readiness_gates.iter().all(|gate| holds(text(gate, "conditionType")))
}

/// A Ready condition, as True on our word.
pub fn kept(ready: &Value) -> Value {
    with(ready, [("status", "True".into()), ("reason", REASON.into()), ("message", MESSAGE.into())])
}

/// The pod's conditions, if they are to change. Unless `enabled`, no pod is kept ready.
pub fn change(pod: &Pod, node: &Stance, enabled: bool, now: Timestamp) -> Option<Vec<Value>> {
    let (place, ready) = pod.condition("Ready").filter(|_| node.contact != Contact::Heard)?;
    let keep = enabled && node.is_on_its_own(now.as_second()) && is_sound(pod);
    let mut wanted = match (keep, text(ready, "status")) {
        (true, "False") => kept(ready),
        // As the node controller would have left it, so that it can be kept again.
        (false, _) if ready["reason"] == REASON => {
            with(ready, [("status", "False".into()), ("reason", "".into()), ("message", "".into())])
        }
        _ => return None,
    };
    if wanted["status"] != ready["status"] {
        wanted = with(&wanted, [("lastTransitionTime", json!(Time(now)))]);
    }
    let mut conditions = pod.status.conditions.clone();
    conditions[place] = wanted;
    Some(conditions)
}

/// The conditions of a pod whose node is vouched for, if the node controller's mark is to be undone.
pub fn vouched_for(pod: &Pod, now: Timestamp) -> Option<Vec<Value>> {
    let (place, ready) = pod.condition("Ready").filter(|(_, ready)| ready["status"] == "False")?;
    let mut conditions = is_sound(pod).then(|| pod.status.conditions.clone())?;
    let said = with(ready, [("reason", VOUCHED.into()), ("message", VOUCHED_MESSAGE.into())]);
    conditions[place] =
        with(&said, [("status", "True".into()), ("lastTransitionTime", json!(Time(now)))]);
    Some(conditions)
}

fn with<const N: usize>(condition: &Value, changes: [(&str, Value); N]) -> Value {
    let mut fields = condition.as_object().cloned().unwrap_or_default();
    fields.extend(changes.map(|(name, value)| (name.into(), value)));
    fields.into()
}
