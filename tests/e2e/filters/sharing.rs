//! Services and EndpointSlices cross the link once, and each caller's right to them still counts.

use std::collections::BTreeMap;

use anyhow::ensure;
use bothy_tests::{AgentBuilder, Api, JSON, eventually};
use serde_json::json;

use super::support::{Edge, NAMES, Reading, Watchers};
use crate::hub::support::{ENCODINGS, Events, PREFER_PROTOBUF, list, with};

const READ: &[&str] = &["list", "watch"];
const SERVICES: &str = "/api/v1/services";
const SLICES: &str = "/apis/discovery.k8s.io/v1/endpointslices";

/// Waits until the node and its ServiceAccounts have opened just these watches of a resource upstream, and fetched
/// no more lists than that. Each is its user's last name, with its namespace and selector if it has any.
async fn assert_fetched(edge: &Edge<'_>, resource: &str, wanted: &[&str]) {
    eventually(&format!("the watches of {resource}"), async || {
        let (mut watches, mut lists) = (BTreeMap::new(), BTreeMap::new());
        for event in
            [edge.user(), edge.namespace.clone()].iter().flat_map(|it| edge.cluster.audit_with(it))
        {
            let text =
                |pointer| event.pointer(pointer).and_then(|it| it.as_str()).unwrap_or_default();
            let (user, uri) = (text("/user/username"), text("/requestURI"));
            let ours = user == edge.user() || user.contains(&format!(":{}:", edge.namespace));
            if !ours
                || text("/objectRef/resource") != resource
                || event["responseStatus"]["code"] != 200
            {
                continue;
            }
            let mut parts =
                vec![if user == edge.user() { "node" } else { user.rsplit(':').next().unwrap() }];
            parts.extend(uri.contains("/namespaces/").then_some("namespace"));
            parts.extend(uri.contains("Selector=").then_some("selector"));
            // A list of one object only asks for the present version.
            let fetches =
                !uri.split(['?', '&']).any(|it| it == "limit=1" || it.starts_with("continue="));
            match text("/verb") {
                "watch" => drop(watches.insert(text("/auditID").to_owned(), parts.join(" "))),
                "list" if fetches => {
                    drop(lists.insert(text("/auditID").to_owned(), uri.to_owned()))
                }
                _ => {}
            }
        }
        let mut watches = Vec::from_iter(watches.into_values());
        watches.sort();
        ensure!(watches == wanted && lists.len() <= wanted.len(), "{watches:?} after {lists:?}");
        Ok(())
    })
    .await;
}

/// Watches and lists. In that order, since a view that nobody watches soon stops following upstream.
async fn inform(client: &Api, path: &str, accept: &str) -> Events {
    let path = with(path, "resourceVersion=0");
    let events = Events::open(client, &path, accept).await;
    list(client, &path, accept).await;
    events
}

async fn assert_refused(client: &Api, path: &str, wanted: u16) {
    for accept in ENCODINGS {
        for query in ["resourceVersion=0", "limit=500", "watch=true&resourceVersion=0"] {
            let request = client.request("GET", &with(path, query)).header("accept", accept);
            let status = request.stream().await.status;
            assert_eq!(status, wanted, "{path}?{query} as {accept}");
        }
    }
}

#[tokio::test]
async fn many_clients_identities_and_selectors_cost_one_list_and_one_watch() {
    let edge = Edge::start(|agent| agent).await;
    let (mut everywhere, mut limited) = (vec![edge.hub.clone()], Vec::new());
    for (name, namespace) in [("coredns", ""), ("mesh", ""), ("tenant", &edge.namespace)] {
        let (user, client) = edge.account(name).await;
        for resource in ["services", "endpointslices"] {
            edge.grant(&user, namespace, resource, READ).await;
        }
        if namespace.is_empty() { &mut everywhere } else { &mut limited }.push(client);
    }
    everywhere.extend(["kubelet", "kube-proxy"].map(|program| edge.client(program)));

    let mut open = Vec::new();
    for client in &everywhere {
        for selector in ["", "labelSelector=!service.kubernetes.io/headless", "labelSelector=a%3Db"]
        {
            for path in [SERVICES, SLICES] {
                open.push(inform(client, &with(path, selector), PREFER_PROTOBUF).await);
            }
        }
        open.push(
            inform(
                client,
                &with(SERVICES, "fieldSelector=spec.clusterIP!%3DNone"),
                PREFER_PROTOBUF,
            )
            .await,
        );
    }
    let mut own = [
        inform(&limited[0], &edge.path("services"), PREFER_PROTOBUF).await,
        inform(&limited[0], &edge.slices(), PREFER_PROTOBUF).await,
    ];
    edge.service("web", "ClusterIP", json!({})).await;
    edge.spread("web").await;
    for watch in &mut own {
        watch.expect(&["ADDED web"]).await;
    }
    for resource in ["services", "endpointslices"] {
        assert_fetched(&edge, resource, &["node"]).await;
    }

    // Objects are never converted, so JSON is a second copy, for all who read that.
    for client in everywhere.iter().chain(&limited) {
        open.push(inform(client, &edge.slices(), JSON).await);
    }
    assert_fetched(&edge, "endpointslices", &["node", "node"]).await;
}

#[tokio::test]
async fn a_caller_reads_only_what_it_has_the_right_to_online_and_offline() {
    let edge = Edge::start(|agent| agent.flag("access-check-interval", "1s")).await;
    edge.service("web", "ClusterIP", json!({})).await;
    edge.spread("web").await;
    let ((_, stranger), (user, tenant)) =
        (edge.account("stranger").await, edge.account("tenant").await);
    let binding = edge.grant(&user, &edge.namespace, "services", READ).await;
    let own = Reading::new(tenant.clone(), edge.path("services"), NAMES);
    // The node's views hold all that the others are refused.
    let _views = Watchers::start(
        &[&edge.services_for("kubelet"), &edge.slices_for("kubelet").showing(NAMES)],
        &["web"],
    )
    .await;

    let check = async |refusal: u16| {
        own.comes_to(&["web"]).await;
        own.assert_lists(&["web"]).await;
        for path in [SERVICES, SLICES, &own.path] {
            assert_refused(&stranger, path, refusal).await;
        }
        let narrowed = format!("{SERVICES}?fieldSelector=metadata.namespace%3Ddefault");
        for path in [SERVICES, "/api/v1/namespaces/default/services", &narrowed, &edge.slices()] {
            assert_refused(&tenant, path, refusal).await;
        }
    };
    check(403).await;
    // The hub keeps no refusal of a list, and says only that it has nothing for this caller.
    edge.go_offline().await;
    check(503).await;
    edge.reboot_offline().await;
    check(503).await;

    let mut watch = Events::after_list(&tenant, &own.path, PREFER_PROTOBUF).await;
    edge.go_online().await;
    edge.upstream.delete(&binding).await;
    while let Ok(Some(event)) = watch.try_next().await {
        assert_eq!(event.change, "ERROR");
    }
    let cached = with(&own.path, "resourceVersion=0");
    eventually("the refusal", async || tenant.status(&cached).await == 403).await;
    edge.reboot_offline().await;
    assert_ne!(tenant.status(&cached).await, 200);
}

#[tokio::test]
async fn a_refused_watch_does_not_cost_a_caller_its_right_to_list() {
    let edge = Edge::start(|agent| agent).await;
    edge.service("web", "ClusterIP", json!({})).await;
    let (user, lister) = edge.account("lister").await;
    edge.grant(&user, &edge.namespace, "services", &["list"]).await;
    let _views = Watchers::start(&[&edge.services_for("kubelet")], &["web"]).await;
    let own = Reading::new(lister.clone(), edge.path("services"), NAMES);
    own.comes_to(&["web"]).await;
    assert_eq!(lister.status(&own.with("watch=true&resourceVersion=0").path).await, 403);
    edge.reboot_offline().await;
    own.comes_to(&["web"]).await;
}

#[tokio::test]
async fn a_selector_that_the_hub_cannot_evaluate_gets_a_view_of_its_own() {
    let edge = Edge::start(|agent| agent).await;
    let rank = async |name: &str, rank: &str| {
        let path = edge.path(&format!("services/{name}"));
        edge.upstream.patch(&path, json!({"metadata": {"labels": {"rank": rank}}})).await;
    };
    for (name, first) in [("high", "10"), ("low", "1")] {
        edge.service(name, "ClusterIP", json!({})).await;
        rank(name, first).await;
    }
    let above = edge.services_for("ranker").with("labelSelector=rank%3E2");
    let mut watches = Vec::new();
    for accept in ENCODINGS {
        watches.push(inform(&above.client, &above.path, accept).await);
    }
    rank("low", "3").await;
    for watch in &mut watches {
        watch.expect(&["ADDED high", "ADDED low"]).await;
    }
    assert_fetched(&edge, "services", &["node namespace selector"; 2]).await;
    edge.reboot_offline().await;
    above.assert_lists(&["high", "low"]).await;
}

#[tokio::test]
async fn a_flag_adds_shared_resources_and_one_that_the_node_may_not_read_is_not_shared() {
    let flags =
        |agent: AgentBuilder| agent.flag("pool-scope-resources", "/v1/endpoints,/v1/configmaps");
    let edge = Edge::start(flags).await;
    edge.grant(&edge.user(), "", "endpoints", READ).await;
    edge.spread("web").await;
    edge.maps.put("web", "value").await;
    let mut open = Vec::new();
    for name in ["first", "second"] {
        let (user, client) = edge.account(name).await;
        for (resource, path) in [
            ("endpoints", edge.path("endpoints")),
            ("endpointslices", edge.slices()),
            ("configmaps", edge.path("configmaps")),
        ] {
            edge.grant(&user, &edge.namespace, resource, READ).await;
            open.push(inform(&client, &path, PREFER_PROTOBUF).await);
            let listed = list(&client, &with(&path, "resourceVersion=0"), PREFER_PROTOBUF).await;
            assert_eq!(listed.names(), ["web"], "{path}");
        }
    }
    assert_fetched(&edge, "endpoints", &["node"]).await;
    assert_fetched(&edge, "endpointslices", &["node"]).await;
    // The node's own is that of yurt-hub-cfg.
    let own = ["first namespace", "node namespace selector", "second namespace"];
    assert_fetched(&edge, "configmaps", &own).await;
}
