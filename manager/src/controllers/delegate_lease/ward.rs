//! Brings a Node and its pods in step with its Lease.

use bothy_rest::{Detail, Rest, Result, Verb, escape, found};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};
use tracing::info;

use super::{
    lease::{self, Lease},
    marks,
};
use crate::{
    cache::Node,
    controllers::pod_binding::{pod::Pod, readiness},
};

/// For a node whose Lease is the manager's. That stays so when the node dies, so only a heartbeat
/// that `has_just_come` makes anything ready.
pub async fn protect(api: &Rest, node: &Node, has_just_come: bool) -> Result<()> {
    let (mut node, now) = (node.clone(), Timestamp::now());
    // First, so that nothing is scheduled to it.
    if let Some(patch) = marks::tainting(&node, now) {
        node = write(api, &node, "", &patch).await?;
        info!(node = node.name, "a neighbour vouches for a node");
    }
    if !has_just_come {
        return Ok(());
    }
    if let Some(patch) = marks::reviving(&node, now) {
        node = write(api, &node, "/status", &patch).await?;
    }
    // At each heartbeat, since the node controller may still be marking pods.
    if marks::is_revived(&node) { revive_pods(api, &node.name, now).await } else { Ok(()) }
}

async fn revive_pods(api: &Rest, node: &str, now: Timestamp) -> Result<()> {
    let mut outcome = Ok(());
    for pod in Pod::all_on(api, node, 0).await? {
        if let Some(conditions) = readiness::vouched_for(&pod, now) {
            let patch = json!({"status": {"conditions": conditions}});
            // One pod that cannot be written holds up no other.
            outcome = outcome.and(pod.patch(api, "/status", patch).await.map(drop));
        }
    }
    outcome
}

/// For any other node. `lease` is from the cache, which lacks it if the manager has no marks on it.
pub async fn release(api: &Rest, node: &Node, lease: Option<&Lease>) -> Result<()> {
    if let Some(patch) = marks::lifting(node) {
        // The cache may be behind another replica's first renewal.
        let present = found(api.get::<Lease>(&lease::path(&node.name)).await)?;
        if !present.is_some_and(|lease| lease.is_delegated()) {
            write(api, node, "", &patch).await?;
            info!(node = node.name, "a node speaks for itself again");
        }
    }
    if lease.is_some_and(Lease::has_stepped_back)
        && let Some(patch) = marks::rewinding(node, Timestamp::now())
    {
        write(api, node, "/status", &patch).await?;
    }
    Ok(())
}

async fn write(api: &Rest, node: &Node, subresource: &str, patch: &Value) -> Result<Node> {
    let path = format!("/api/v1/nodes/{}{subresource}", escape(&node.name));
    api.write(Verb::Strategic, &path, patch, Detail::Whole).await
}
