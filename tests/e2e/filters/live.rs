//! Open watches get the difference when what a filter reads changes.

use serde_json::json;

use super::support::{Edge, LISTEN, POOL, TOPOLOGY, Watchers};
use crate::hub::support::{ENCODINGS, list};

const EVERYWHERE: [&str; 1] = ["web 10.1.0.1 10.1.0.2 10.1.0.3 10.1.0.4 10.1.0.5"];
const IN_POOL: [&str; 1] = ["web 10.1.0.1 10.1.0.4"];
const ON_NODE: [&str; 1] = ["web 10.1.0.1"];

async fn follow_the_topology(edge: Edge<'_>) {
    edge.service("web", "ClusterIP", json!({})).await;
    edge.spread("web").await;
    let (slices, core) = (edge.slices_for("kube-proxy"), edge.endpoints_for_coredns().await);
    let written = list(&edge.upstream, &slices.path, ENCODINGS[0]).await;
    let mut watchers = Watchers::start(&[&slices, &core], &EVERYWHERE).await;

    for (keys, wanted) in [
        (json!("openyurt.io/nodepool"), IN_POOL),
        (json!("kubernetes.io/hostname"), ON_NODE),
        (json!(null), EVERYWHERE),
        (json!("kubernetes.io/zone"), IN_POOL),
    ] {
        edge.annotate("web", json!({TOPOLOGY: keys})).await;
        watchers.are_told(&wanted).await;
    }

    edge.set_members(&edge.pool, &[&edge.name, "near", "far"]).await;
    watchers.are_told(&["web 10.1.0.1 10.1.0.2 10.1.0.4 10.1.0.5"]).await;
    edge.set_members(&edge.pool, &[&edge.name, "near"]).await;
    watchers.are_told(&IN_POOL).await;

    let other = format!("{}-other", edge.pool);
    edge.set_members(&other, &[&edge.name, "far"]).await;
    for (pool, wanted) in [
        (json!(other), ["web 10.1.0.1 10.1.0.2 10.1.0.5"]),
        (json!(null), ON_NODE),
        (json!(edge.pool), IN_POOL),
    ] {
        edge.label(json!({POOL: pool})).await;
        watchers.are_told(&wanted).await;
    }
    assert_eq!(list(&edge.upstream, &slices.path, ENCODINGS[0]).await, written);

    // The pool's last endpoint goes. A client that was not told would keep its rules.
    edge.set_endpoints("web", &["far", "far"]).await;
    watchers.see(&["web"]).await;
    slices.assert_lists(&["web"]).await;
    edge.set_endpoints("web", &["far", "near"]).await;
    watchers.see(&["web 10.1.0.2"]).await;
    edge.upstream.delete(&edge.path("services/web")).await;
    // The API server deletes the Endpoints with their Service, and leaves the slice.
    watchers.each.truncate(ENCODINGS.len());
    watchers.are_told(&["web 10.1.0.1 10.1.0.2"]).await;
}

#[tokio::test]
async fn endpoints_follow_the_annotation_the_pools_nodes_and_the_nodes_pool() {
    follow_the_topology(Edge::start(|agent| agent).await).await;
}

#[tokio::test]
async fn endpoints_follow_them_on_a_cloud_node_too() {
    follow_the_topology(Edge::start(|agent| agent.flag("working-mode", "cloud")).await).await;
}

#[tokio::test]
async fn services_come_and_go_with_their_annotations_their_type_and_the_nodes_pool() {
    let edge = Edge::start(|agent| agent).await;
    edge.service("here", "NodePort", json!({LISTEN: edge.pool})).await;
    edge.service("there", "NodePort", json!({LISTEN: "elsewhere"})).await;
    let services = edge.services_for("kube-proxy");
    let mut watchers = Watchers::start(&[&services], &["here"]).await;

    edge.annotate("there", json!({LISTEN: "*"})).await;
    watchers.see(&["here", "there"]).await;
    edge.annotate("there", json!({LISTEN: "elsewhere"})).await;
    watchers.see(&["here"]).await;

    // Nothing is heard of what stays hidden.
    watchers.forbidden = &["hidden"];
    edge.service("hidden", "NodePort", json!({LISTEN: ""})).await;
    edge.annotate("hidden", json!({"note": "changed"})).await;
    edge.upstream.delete(&edge.path("services/hidden")).await;
    edge.service("cloud", "LoadBalancer", json!({})).await;
    watchers.see(&["cloud", "here"]).await;
    edge.annotate("cloud", json!({"svc.openyurt.io/discard": "true"})).await;
    watchers.see(&["here"]).await;
    edge.upstream.patch(&edge.path("services/cloud"), json!({"spec": {"type": "NodePort"}})).await;
    watchers.see(&["cloud", "here"]).await;

    edge.label(json!({POOL: "elsewhere"})).await;
    watchers.are_told(&["cloud", "there"]).await;
    edge.label(json!({POOL: null})).await;
    watchers.are_told(&["cloud", "here", "there"]).await;

    // The node moves and a Service changes while the link is down.
    edge.go_offline().await;
    edge.label(json!({POOL: edge.pool})).await;
    edge.annotate("cloud", json!({LISTEN: "elsewhere"})).await;
    edge.go_online().await;
    watchers.see(&["here"]).await;
    services.assert_lists(&["here"]).await;
}
