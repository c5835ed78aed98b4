//! Keeps the node controller from marking a cut-off autonomous node's pods not ready.
//!
//! Endpoints and EndpointSlices are made from that condition, so neither ever changes.

use anyhow::{Context, Result};
use bothy_rest::{Rest, escape, found};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::{Hook, Patch, Request};
use crate::{
    cache::Node,
    controllers::pod_binding::{self, pod::Pod, readiness, stance::Stance},
};

pub const HOOK: Hook = Hook {
    name: "readiness",
    switch: "endpointslice",
    controller: Some(pod_binding::ENTRY.name),
    operation: "UPDATE",
    resource: "pods/status",
    // The node controller is told by what it writes: its user differs between distributions.
    condition: "!request.userInfo.username.startsWith('system:node:') \
        && object.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'False') \
        && oldObject.status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')",
    review: |request, api| Box::pin(review(request, api)),
};

async fn review(request: &Request<'_>, api: &Rest) -> Result<Patch> {
    let Some((node, patch)) = proposal(request)? else { return Ok(Patch::new()) };
    // Not from a cache: the node was marked only a moment ago.
    let node = found(api.get::<Node>(&format!("/api/v1/nodes/{}", escape(&node))).await);
    let stance = Stance::of(node.context("cannot read the pod's node")?.as_ref());
    Ok(if stance.is_on_its_own(Timestamp::now().as_second()) { patch } else { Patch::new() })
}

/// The pod's node, and the patch that is due if that is on its own.
fn proposal(request: &Request) -> serde_json::Result<Option<(String, Patch)>> {
    let old: Pod = serde_json::from_str(request.old_object.map_or("null", |old| old.get()))?;
    let new: Pod = serde_json::from_str(request.object.get())?;
    let (Some((_, before)), Some((place, after))) =
        (old.condition("Ready"), new.condition("Ready"))
    else {
        return Ok(None);
    };
    let marks = before["status"] == "True" && after["status"] == "False";
    let is_sound = readiness::is_sound(&old) && readiness::is_sound(&new);
    let path = format!("/status/conditions/{place}");
    let patch = vec![json!({"op": "replace", "path": path, "value": readiness::kept(before)})];
    Ok((marks && is_sound && !old.spec.node_name.is_empty()).then_some((old.spec.node_name, patch)))
}
