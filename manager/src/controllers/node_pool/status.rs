//! What a pool should say of itself: its status, its type labels and its finalizer.

use std::sync::Arc;

use bothy_api::node_pool::{
    PoolCondition,
    keys::{HELD, TYPE_LABELS},
};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::{Map, Value, json};

use super::review::Review;
use crate::cache::{Node, Pool};

const ACCEPTED: &str = "Accepted";

/// As a status spells it.
pub fn now() -> String {
    json!(Time(Timestamp::now())).as_str().unwrap_or_default().into()
}

/// The fields of the status that count members, as far as they are wrong.
pub fn counts(pool: &Pool, members: &[Arc<Node>]) -> Map<String, Value> {
    let status = &pool.status;
    let names = Vec::from_iter(members.iter().map(|node| &node.name));
    let ready = members.iter().filter(|node| node.is_ready()).count();
    let fields = [
        ("nodes", json!(status.nodes), json!(names)),
        ("readyNodeNum", json!(status.ready_node_num), json!(ready)),
        ("unreadyNodeNum", json!(status.unready_node_num), json!(members.len() - ready)),
    ];
    let wrong = fields.into_iter().filter(|(_, old, new)| old != new);
    wrong.map(|(field, _, new)| (field.into(), new)).collect()
}

/// All its conditions, if ours is wrong.
pub fn conditions(pool: &Pool, review: &Review, now: &str) -> Option<Vec<PoolCondition>> {
    let (reasons, messages): (Vec<_>, Vec<_>) = review.complaints().unzip();
    let reason = reasons.first().unwrap_or(&ACCEPTED);
    pool.conditions_with(ACCEPTED, Some((reasons.is_empty(), reason, messages.join(". "))), now)
}

/// Its metadata, as far as it is wrong. `hold` is whether a deletion would have to wait.
pub fn metadata(pool: &Pool, review: &Review, hold: bool) -> Map<String, Value> {
    let mut patch = Map::new();
    let kind = review.kind.map(str::to_lowercase);
    if TYPE_LABELS.iter().any(|key| pool.labels.get(*key) != kind.as_ref()) {
        patch.insert("labels".into(), Value::from_iter(TYPE_LABELS.map(|key| (key, kind.clone()))));
    }
    let held = pool.finalizers.iter().any(|name| name == HELD);
    // None can be added once the deletion has begun.
    if held != hold && (held || !pool.is_deleted) {
        let others = pool.finalizers.iter().map(String::as_str).filter(|name| *name != HELD);
        patch.insert("finalizers".into(), others.chain(hold.then_some(HELD)).collect());
    }
    patch
}
