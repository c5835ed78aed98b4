//! What the hub answers with the link down, and what it does not.

use bothy_tests::{Cluster, JSON, PROTOBUF, User, in_some_round};
use serde_json::json;

use super::support::*;

#[tokio::test]
async fn each_selector_keeps_its_own_matches() {
    let site = Site::start().await;
    site.maps.fill("red", 2, 10).await;
    site.maps.fill("blue", 1, 10).await;
    let queries = [
        ("labelSelector=group%3Dred", vec!["red-0000", "red-0001"]),
        ("labelSelector=group+in+(blue,green)", vec!["blue-0000"]),
        ("fieldSelector=metadata.name%3Dred-0001", vec!["red-0001"]),
        ("labelSelector=group%3Dred&fieldSelector=metadata.name!%3Dred-0001", vec!["red-0000"]),
    ];
    for (query, _) in &queries {
        Events::after_list(&site.client("one"), &site.maps.query(query), JSON).await;
    }
    site.reboot_offline().await;
    for (query, names) in queries {
        for program in ["one", "another"] {
            assert_eq!(
                list(&site.client(program), &site.maps.query(query), JSON).await.names(),
                names
            );
        }
    }
    assert_unavailable(&site.get(&site.maps.path).await, "a list wider than any view");
}

#[tokio::test]
async fn pods_that_were_never_listed_get_an_error_and_not_an_empty_list() {
    let site = Site::start().await;
    list(&site.client("kubelet"), &site.path("pods"), JSON).await;
    site.reboot_offline().await;
    assert!(list(&site.client("kubelet"), &site.path("pods"), JSON).await.items.is_empty());
    for query in ["limit=500", "resourceVersion=0", "watch=true"] {
        let pods = site.client("kubelet").request("GET", &with(&site.node_pods(), query));
        assert_unavailable(&pods.send().await, query);
    }
    let pods = site.hub.request("GET", &site.node_pods()).header("accept", PROTOBUF).send().await;
    assert_eq!(pods.status, 503);
}

#[tokio::test]
async fn a_get_says_not_found_only_with_proof() {
    let site = Site::start().await;
    site.maps.fill("red", 1, 10).await;
    site.maps.fill("blue", 1, 10).await;
    list(&site.hub, &site.maps.query("labelSelector=group%3Dred"), JSON).await;
    list(&site.hub, &site.maps.query("fieldSelector=metadata.name%3Dlisted"), JSON).await;
    list(&site.hub, &site.path("secrets"), JSON).await;
    assert_eq!(site.get(&site.maps.item("asked")).await.status, 404);
    site.reboot_offline().await;

    assert_eq!(site.get(&site.maps.item("red-0000")).await.status, 200);
    for path in [site.maps.item("listed"), site.maps.item("asked"), site.path("secrets/any")] {
        let (ours, theirs) =
            (site.get(&path).await, site.upstream.request("GET", &path).send().await);
        assert_eq!((ours.status, ours.json()), (404, theirs.json()), "{path}");
    }
    let elsewhere = "/api/v1/namespaces/default/secrets/any".to_owned();
    for path in [site.maps.item("blue-0000"), site.maps.item("unasked"), elsewhere] {
        assert_unavailable(&site.get(&path).await, &path);
    }
}

#[tokio::test]
async fn a_get_is_answered_from_whichever_of_view_and_record_is_newer() {
    let site = Site::start().await;
    for name in ["changed", "deleted"] {
        site.maps.put(name, "old").await;
        site.hub.get(&site.maps.item(name)).await;
    }
    assert_eq!(site.get(&site.maps.item("created")).await.status, 404);
    site.maps.put("changed", "new").await;
    site.maps.put("created", "new").await;
    site.maps.delete("deleted").await;
    site.maps.put("changed-later", "old").await;
    site.maps.put("deleted-later", "old").await;
    assert_eq!(site.get(&site.maps.item("fleeting")).await.status, 404);
    site.maps.put("fleeting", "old").await;
    // A relayed list leaves a view that no watch keeps current.
    list(&site.hub, &site.maps.path, JSON).await;
    site.maps.put("changed-later", "new").await;
    site.maps.put("created-later", "new").await;
    site.maps.delete("deleted-later").await;
    site.maps.delete("fleeting").await;
    for name in ["changed-later", "created-later", "deleted-later", "fleeting"] {
        site.get(&site.maps.item(name)).await;
    }

    site.reboot_offline().await;
    for name in ["changed", "created", "changed-later", "created-later"] {
        assert_eq!(site.hub.get(&site.maps.item(name)).await["data"]["value"], "new", "{name}");
    }
    for name in ["deleted", "deleted-later", "fleeting"] {
        assert_eq!(site.get(&site.maps.item(name)).await.status, 404, "{name}");
    }
}

#[tokio::test]
async fn discovery_and_version_are_answered_as_they_were_online() {
    let site = Site::start().await;
    let aggregated =
        "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
    let mut answers = Vec::new();
    for (path, accept, status) in [
        ("/version", "application/json, */*", 200),
        ("/api", JSON, 200),
        ("/api", aggregated, 200),
        ("/apis", JSON, 200),
        ("/apis", aggregated, 200),
        ("/api/v1", JSON, 200),
        ("/apis/discovery.k8s.io", JSON, 200),
        ("/apis/discovery.k8s.io/v1", JSON, 200),
        ("/apis/discovery.k8s.io/v1", PREFER_PROTOBUF, 200),
        ("/apis/discovery.k8s.io/v1beta1", JSON, 404),
        ("/apis/absent.example/v1", JSON, 404),
        ("/apis/absent.example/v1/things", JSON, 404),
    ] {
        let request = site.hub.request("GET", &with(path, "timeout=32s"));
        let reply = request.header("accept", accept).send().await;
        assert_eq!(reply.status, status, "{path}");
        answers.push((path, accept, reply));
    }
    assert_eq!(answers[0].2.json(), site.upstream.get("/version").await);
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let listed = list(&site.hub, definitions, METADATA_JSON.list).await;

    site.reboot_offline().await;
    for (path, accept, online) in answers {
        let request = site.hub.request("GET", &with(path, "timeout=5s"));
        let offline = request.header("accept", accept).send().await;
        assert_eq!(
            (offline.status, offline.header("content-type"), &offline.body),
            (online.status, online.header("content-type"), &online.body),
            "{path} as {accept}"
        );
    }
    assert_eq!(list(&site.hub, definitions, METADATA_JSON.list).await, listed);
    assert_unavailable(&site.get("/apis/batch/v1").await, "discovery that nobody asked for");
}

#[tokio::test]
async fn changes_made_during_an_outage_reach_clients_and_survive_the_next() {
    let site = Site::start().await;
    for name in ["doomed", "kept"] {
        site.upstream.create(&site.path("pods"), pod(name, &site.name)).await;
    }
    site.maps.fill("item", 1, 10).await;
    let kubelet = site.client("kubelet");
    let mut pods = Events::open(&kubelet, &site.node_pods(), PREFER_PROTOBUF).await;
    pods.expect(&["ADDED doomed", "ADDED kept"]).await;
    let mut maps = Events::after_list(&kubelet, &site.maps.path, JSON).await;

    site.go_offline().await;
    site.upstream.delete(&site.path("pods/doomed?gracePeriodSeconds=0")).await;
    site.maps.put("item-0000", "new").await;
    site.go_online().await;
    while pods.take(1).await[0].summary() != "DELETED doomed" {}
    maps.expect(&["MODIFIED item-0000"]).await;

    site.reboot_offline().await;
    assert_eq!(list(&kubelet, &site.node_pods(), PREFER_PROTOBUF).await.names(), ["kept"]);
    assert_eq!(kubelet.get(&site.maps.item("item-0000")).await["data"]["value"], "new");
}

#[tokio::test]
async fn a_node_that_was_switched_off_is_not_shown_pods_deleted_since() {
    let site = Site::as_user(Cluster::shared().await, User::node, |agent| agent).await;
    site.upstream.create("/api/v1/nodes", json!({"metadata": {"name": site.name}})).await;
    site.upstream.create(&site.path("pods"), pod("kept", &site.name)).await;
    let (kubelet, cached) = (site.client("kubelet"), with(&site.node_pods(), "resourceVersion=0"));
    site.link.delay(std::time::Duration::from_millis(60));
    // Upstream gets only two seconds of grace.
    in_some_round("a first list without the deleted pod", async |round| {
        let doomed = format!("doomed-{round}");
        site.upstream.create(&site.path("pods"), pod(&doomed, &site.name)).await;
        let mut watch = Events::open(&kubelet, &cached, PREFER_PROTOBUF).await;
        while watch.take(1).await[0].object.name != doomed {}
        site.stop().await;
        site.upstream.delete(&site.path(&format!("pods/{doomed}?gracePeriodSeconds=0"))).await;
        settle(&site.upstream, &site.node_pods()).await;
        site.agent.restart().await;
        let first = list(&kubelet, &cached, PREFER_PROTOBUF).await;
        anyhow::ensure!(first.names() == ["kept"], "{:?}", first.names());
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_node_that_starts_on_a_silent_link_answers_from_its_cache() {
    let site =
        Site::with(|agent| Site::usual_timeout(agent).flag("heartbeat-failed-retry", "100")).await;
    site.maps.fill("item", 2, 10).await;
    let online = list(&site.hub, &site.maps.cached(), JSON).await;
    site.stop().await;
    site.link.cut();
    site.agent.restart().await;
    assert_eq!(list(&site.hub, &site.maps.cached(), JSON).await, online);
    assert_eq!(list(&site.hub, &site.maps.path, JSON).await, online);
}

#[tokio::test]
async fn a_view_of_pods_does_not_answer_for_their_subresources() {
    let site = Site::start().await;
    let created = site.upstream.create(&site.path("pods"), pod("a", &site.name)).await;
    list(&site.hub, &site.path("pods"), JSON).await;
    site.go_offline().await;
    assert_eq!(site.hub.get(&site.path("pods/a/status")).await, created);
    for path in ["pods/a/log", "pods/a/proxy/metrics", "pods/a/exec", "pods/a/absent"] {
        assert_unavailable(&site.get(&site.path(path)).await, path);
    }
}

#[tokio::test]
async fn a_client_that_takes_either_encoding_gets_its_favourite_but_no_deleted_object() {
    let site = Site::start().await;
    site.maps.fill("item", 2, 10).await;
    let wanted = list(&site.hub, &site.maps.path, PREFER_PROTOBUF).await;
    list(&site.hub, &site.maps.path, JSON).await;
    list(&site.hub, &site.path("serviceaccounts"), JSON).await;
    site.go_offline().await;
    assert_eq!(list(&site.hub, &site.maps.path, PREFER_PROTOBUF).await, wanted);
    let accounts = list(&site.hub, &site.path("serviceaccounts"), PREFER_PROTOBUF).await;
    assert_eq!((accounts.content_type.as_str(), accounts.names()), (JSON, vec!["default"]));
    assert_eq!(site.get(&site.maps.path).await.header("bothy-source"), "cache");

    site.go_online().await;
    assert_eq!(site.get(&site.maps.path).await.header("bothy-source"), "");
    site.maps.delete("item-0001").await;
    assert_eq!(site.get(&site.maps.item("item-0001")).await.status, 404);
    site.go_offline().await;
    let client = site.hub.with_header("accept", PREFER_PROTOBUF);
    assert_eq!(client.status(&site.maps.item("item-0001")).await, 404);
}

#[tokio::test]
async fn an_object_deleted_through_the_hub_does_not_come_back_from_an_older_list() {
    let site = Site::start().await;
    site.maps.put("doomed", "1").await;
    list(&site.hub, &site.maps.path, JSON).await;
    site.hub.delete(&site.maps.item("doomed")).await;
    site.reboot_offline().await;
    assert_eq!(site.get(&site.maps.item("doomed")).await.status, 404);
}
