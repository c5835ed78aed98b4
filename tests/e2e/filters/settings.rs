//! The flags and the ConfigMap that say which filters run, for whom, and in which pool.

use bothy_tests::{AgentBuilder, unique};
use serde_json::json;

use super::support::{
    Edge, HUB, Isolated, LISTEN, POOL, TOPOLOGY, Watchers, hub_cases, pool_cases,
};
use crate::hub::support::{Events, PREFER_PROTOBUF};

/// With this flag, the filters in `off` must change nothing, and the others work.
async fn assert_off(isolated: &Isolated, flag: &str, off: &[&str]) {
    println!("with {flag}");
    let edge = isolated.edge(&[flag]).await;
    let (mut cases, more) = (pool_cases(&edge).await, hub_cases(&edge).await);
    cases.extend(more);
    isolated.certify(&edge, if flag.contains("dummy") { "127.0.0.1" } else { HUB }).await;
    for case in cases.iter().filter(|case| !off.contains(&case.filter)) {
        case.reading.comes_to(&case.filtered).await;
        // With no cache, reads take other ways.
        if flag.contains("cloud") {
            case.assert_filtered(&edge).await;
        }
    }
    for case in cases.iter().filter(|case| off.contains(&case.filter)) {
        case.reading.comes_to(&case.unfiltered).await;
        case.reading.assert_untouched(&edge.upstream).await;
    }
}

#[tokio::test]
async fn flags_switch_off_some_filters_and_leave_the_others_working() {
    let Some(isolated) = Isolated::or_skip().await else { return };
    let for_the_edge = ["discardcloudservice", "forwardkubesvctraffic", "serviceenvupdater"];
    let rest = ["nodeportisolation", "servicetopology", "masterservice", "inclusterconfig"];
    let disabled = |names: &[&str]| format!("--disabled-resource-filters={}", names.join(","));
    for (flag, off) in [
        (&*disabled(&for_the_edge), &for_the_edge[..]),
        (&disabled(&rest), &rest),
        ("--enable-resource-filter=false", &[&for_the_edge[..], &rest].concat()),
        ("--working-mode=cloud", &for_the_edge),
        // Pods cannot reach a TLS port on loopback.
        ("--enable-dummy-if=false", &[&for_the_edge[1..], &rest[2..]].concat()),
    ] {
        assert_off(&isolated, flag, off).await;
    }
}

#[tokio::test]
async fn the_config_map_adds_and_removes_components_while_they_watch() {
    let settings = unique("settings");
    let edge = Edge::start(|agent| agent.flag("namespace", &settings)).await;
    edge.upstream.create("/api/v1/namespaces", json!({"metadata": {"name": settings}})).await;
    edge.service("closed", "NodePort", json!({LISTEN: "elsewhere"})).await;
    edge.service("open", "NodePort", json!({})).await;
    let (all, isolated) = (["closed", "open"], ["open"]);
    let maps = format!("/api/v1/namespaces/{settings}/configmaps");
    let map = format!("{maps}/yurt-hub-cfg");
    let set = async |data| edge.upstream.patch(&map, json!({"data": data})).await;

    // There is none, and in this namespace the node may have no right to it.
    let (proxy, router) = (edge.services_for("kube-proxy"), edge.services_for("Router"));
    proxy.comes_to(&isolated).await;
    let mut watchers = Watchers::start(&[&router], &all).await;

    // Without the label that OpenYurt's later versions look for, as in 1.3.
    let data = json!({"nodeportisolation": "other, router", "servicetopology": "bystander"});
    edge.upstream.create(&maps, json!({"metadata": {"name": "yurt-hub-cfg"}, "data": data})).await;
    edge.grant(&edge.user(), &settings, "configmaps", &["list", "watch"]).await;
    watchers.are_told(&isolated).await;
    router.assert_lists(&isolated).await;
    proxy.assert_lists(&isolated).await;
    edge.services_for("bystander").assert_lists(&all).await;

    set(json!({"nodeportisolation": "other"})).await;
    watchers.are_told(&all).await;
    // As 1.3 also took it.
    set(json!({"filter_nodeportisolation": "router/services#list;watch"})).await;
    watchers.are_told(&isolated).await;

    edge.reboot_offline().await;
    let mut watchers = Watchers::start(&[&router], &isolated).await;
    edge.upstream.delete(&map).await;
    edge.go_online().await;
    watchers.are_told(&all).await;
    proxy.assert_lists(&isolated).await;
}

#[tokio::test]
async fn a_relayed_watch_gets_410_when_the_config_map_gives_it_a_filter() {
    let settings = unique("settings");
    let flags =
        |agent: AgentBuilder| agent.flag("namespace", &settings).flag("working-mode", "cloud");
    let edge = Edge::start(flags).await;
    edge.upstream.create("/api/v1/namespaces", json!({"metadata": {"name": settings}})).await;
    edge.grant(&edge.user(), &settings, "configmaps", &["list", "watch"]).await;
    edge.service("web", "ClusterIP", json!({TOPOLOGY: "kubernetes.io/hostname"})).await;
    edge.set_endpoints("web", &[&edge.name, "far"]).await;
    let resolver = edge.endpoints_for_coredns().await;
    let router = resolver.by(&resolver.client.with_header("user-agent", "router"));
    router.comes_to(&["web 10.1.0.1 10.1.0.2"]).await;
    let mut watch = Events::after_list(&router.client, &router.path, PREFER_PROTOBUF).await;

    let map = json!({"metadata": {"name": "yurt-hub-cfg"}, "data": {"servicetopology": "router"}});
    edge.upstream.create(&format!("/api/v1/namespaces/{settings}/configmaps"), map).await;
    assert!(watch.try_next().await.unwrap().is_some_and(|event| event.is_expiry()));
    router.comes_to(&["web 10.1.0.1"]).await;
}

#[tokio::test]
async fn a_nodes_rights_reach_the_config_map_in_kube_system() {
    let edge = Edge::start(|agent| agent).await;
    edge.service("closed", "NodePort", json!({LISTEN: "elsewhere"})).await;
    edge.service("open", "NodePort", json!({})).await;
    edge.services_for("balancer").comes_to(&["open"]).await;
}

#[tokio::test]
async fn the_pool_is_the_nodes_label_or_else_the_flag() {
    let edge = Edge::start(|agent| agent.flag("nodepool-name", "flagged")).await;
    for (name, pool) in [("desired", "desired"), ("flagged", "flagged"), ("labelled", &edge.pool)] {
        edge.service(name, "NodePort", json!({LISTEN: pool})).await;
    }
    let mut watchers = Watchers::start(&[&edge.services_for("kube-proxy")], &["labelled"]).await;
    edge.label(json!({POOL: null})).await;
    watchers.are_told(&["flagged"]).await;
    // As users said it to OpenYurt 1.3.
    edge.label(json!({"apps.openyurt.io/desired-nodepool": "desired"})).await;
    watchers.are_told(&["desired"]).await;
    edge.label(json!({POOL: edge.pool})).await;
    watchers.are_told(&["labelled"]).await;
}

#[tokio::test]
async fn a_pools_nodes_can_come_from_its_buckets() {
    let flags = |agent: AgentBuilder| agent.arg("--enable-pool-service-topology");
    let edge = Edge::start(flags).await;
    let path = |name| format!("/apis/apps.openyurt.io/v1alpha1/nodebuckets/{}-{name}", edge.name);
    let put = async |name, pool: &str, nodes: &[&str]| {
        let labels = json!({"openyurt.io/pool-name": pool});
        let bucket = json!({
            "apiVersion": "apps.openyurt.io/v1alpha1", "kind": "NodeBucket",
            "metadata": {"name": format!("{}-{name}", edge.name), "labels": labels},
            "numNodes": nodes.len(),
            "nodes": Vec::from_iter(nodes.iter().map(|node| json!({"name": node}))),
        });
        edge.upstream.apply(&path(name), bucket).await;
    };
    put("first", &edge.pool, &[&edge.name, "second"]).await;
    put("foreign", "elsewhere", &["far"]).await;
    edge.service("web", "ClusterIP", json!({TOPOLOGY: "openyurt.io/nodepool"})).await;
    // The NodePool has `near`, and no bucket has.
    edge.set_endpoints("web", &[&edge.name, "second", "third", "near", "far"]).await;
    let slices = edge.slices_for("kube-proxy");
    let mut watchers = Watchers::start(&[&slices], &["web 10.1.0.1 10.1.0.2"]).await;

    put("next", &edge.pool, &["third"]).await;
    watchers.are_told(&["web 10.1.0.1 10.1.0.2 10.1.0.3"]).await;
    put("first", &edge.pool, &[&edge.name]).await;
    watchers.are_told(&["web 10.1.0.1 10.1.0.3"]).await;
    edge.reboot_offline().await;
    slices.comes_to(&["web 10.1.0.1 10.1.0.3"]).await;
}
