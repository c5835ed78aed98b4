//! The taint and the Ready condition of a node for which a neighbour vouches.
//!
//! Our taint is the one whose `timeAdded` an annotation repeats. A node can write that annotation
//! but not its taints, and those that kubectl sets have no such time, so it can get none of them lifted.

use bothy_api::{
    heartbeat::TAINT,
    node_pool::{Taint, keys::APPLIED},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Value, json};

use crate::{
    cache::Node,
    controllers::pod_binding::{readiness::VOUCHED, stance::is_off},
};

const TAINTED: &str = "bothy.dev/heartbeat-tainted";
const EFFECT: &str = "NoSchedule";
const MESSAGE: &str = "The node is cut off, and a neighbour vouches that its kubelet is alive";

fn is_alike(taint: &Taint) -> bool {
    taint.key == TAINT && taint.effect == EFFECT
}

pub fn is_marked(node: &Node) -> bool {
    node.annotations.contains_key(TAINTED)
}

/// The patch that adds the taint, unless the node has one like it.
pub fn tainting(node: &Node, now: Timestamp) -> Option<Value> {
    if node.taints.iter().any(is_alike) {
        return None;
    }
    let time = format!("{now:.0}");
    let ours = json!({"key": TAINT, "value": "true", "effect": EFFECT, "timeAdded": time});
    let taints = node.taints.iter().map(|taint| json!(taint)).chain([ours]);
    Some(patch(node, Some(&time), Value::from_iter(taints)))
}

/// The patch that takes it off. That waits while the pool gives the same, since the pool puts back
/// what it found.
pub fn lifting(node: &Node) -> Option<Value> {
    let time = node.annotations.get(TAINTED)?;
    let applied = node.annotations.get(APPLIED).and_then(|text| serde_json::from_str(text).ok());
    let pools = serde_json::from_value::<Vec<Taint>>(applied.map_or(Value::Null, taints_in));
    if pools.is_ok_and(|taints| taints.iter().any(is_alike)) {
        return None;
    }
    let is_ours = |taint: &Taint| is_alike(taint) && taint.time_added.as_ref() == Some(time);
    Some(patch(node, None, json!(Vec::from_iter(node.taints.iter().filter(|it| !is_ours(it))))))
}

fn taints_in(record: Value) -> Value {
    record.get("taints").cloned().unwrap_or_default()
}

fn patch(node: &Node, time: Option<&str>, taints: Value) -> Value {
    json!({
        "metadata": {"resourceVersion": node.version, "annotations": {TAINTED: time}},
        "spec": {"taints": taints},
    })
}

/// The strategic patch of the status that undoes the node controller's `Unknown`.
pub fn reviving(node: &Node, now: Timestamp) -> Option<Value> {
    node.ready.as_ref().filter(|ready| ready.status == "Unknown" && !is_off(node))?;
    let ready = json!({
        "type": "Ready", "status": "True", "reason": VOUCHED, "message": MESSAGE,
        "lastTransitionTime": Time(now),
    });
    Some(json!({"metadata": {"resourceVersion": node.version}, "status": {"conditions": [ready]}}))
}

/// Whether it is Ready on our word, and so has been `Unknown`.
pub fn is_revived(node: &Node) -> bool {
    !is_off(node) && node.is_ready() && node.ready.as_ref().is_some_and(|it| it.message == MESSAGE)
}

/// The one that makes the node controller forget the latest renewal that it has seen. It would
/// otherwise ignore kubelet's until they had caught up with ours.
pub fn rewinding(node: &Node, now: Timestamp) -> Option<Value> {
    let ready = json!({"type": "Ready", "lastHeartbeatTime": Time(now)});
    node.is_ready().then(|| json!({"status": {"conditions": [ready]}}))
}
