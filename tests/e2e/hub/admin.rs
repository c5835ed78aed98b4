//! The admin port, and cloud mode.

use bothy_tests::{JSON, eventually};
use serde_json::json;

use super::support::*;

#[tokio::test]
async fn the_hub_is_healthy_and_ready_online_and_offline() {
    let site = Site::start().await;
    let admin = site.agent.admin();
    for _ in 0..2 {
        for path in ["/v1/healthz", "/v1/readyz"] {
            let reply = admin.request("GET", path).send().await;
            assert_eq!((reply.status, reply.text().as_str()), (200, "OK"), "{path}");
        }
        assert_eq!(admin.status(&site.maps.path).await, 404, "the admin port is no proxy");
        site.reboot_offline().await;
    }
}

#[tokio::test]
async fn the_admin_port_lists_kubelets_pods_as_json() {
    for accept in ENCODINGS {
        let site = Site::start().await;
        let mine = site.upstream.create(&site.path("pods"), pod("mine", &site.name)).await;
        site.upstream.create(&site.path("pods"), pod("theirs", "another")).await;
        settle(&site.upstream, &site.node_pods()).await;
        Events::open(&site.client("kubelet"), &site.node_pods(), accept).await.next().await;
        for _ in 0..2 {
            let pods = site.agent.admin().get("/pods").await;
            assert_eq!(pods["kind"], "PodList");
            assert_eq!(pods["items"].as_array().unwrap().len(), 1, "{pods}");
            assert_eq!(pods["items"][0]["metadata"]["uid"], mine["metadata"]["uid"]);
            assert_eq!(pods["items"][0]["spec"], mine["spec"]);
            site.reboot_offline().await;
        }
    }
}

#[tokio::test]
async fn metrics_follow_what_the_hub_does() {
    let site = Site::start().await;
    site.maps.fill("item", 10, 1_000).await;
    let kubelet = site.client("kubelet");
    let size = kubelet.request("GET", &site.maps.cached()).send().await.body.len() as f64;
    let watch = Events::open(&kubelet, &site.maps.path, JSON).await;
    let server = format!("{{server=\"{}\"}}", site.link.url());
    let labels = |verb| format!("{{client=\"kubelet\",verb=\"{verb}\",resource=\"configmaps\"}}");
    let healthy = format!("node_yurthub_server_healthy_status{server}");
    let watching = format!("node_yurthub_in_flight_requests_collector{}", labels("watch"));
    for (series, wanted) in [
        (healthy.as_str(), 1.0),
        (&format!("node_yurthub_closable_conns_collector{server}"), 1.0),
        (&watching, 1.0),
        ("node_yurthub_in_flight_requests_total", 1.0),
        (&format!("node_yurthub_proxy_traffic_collector{}", labels("list")), size),
        ("bothy_hub_watchers", 1.0),
        ("bothy_hub_queued_events", 0.0),
        ("bothy_hub_evictions_total", 0.0),
        ("bothy_link_outages_total", 0.0),
        ("bothy_store_behind{store=\"hub\"}", 0.0),
        ("bothy_store_damage_total", 0.0),
        ("bothy_store_commit_failures_total", 0.0),
    ] {
        site.metric_reaches(series, |value| value == wanted).await;
    }
    for (series, least) in [
        ("bothy_hub_views", 1.0),
        ("bothy_hub_live_views", 1.0),
        ("bothy_hub_cache_bytes", 10_000.0),
        ("bothy_store_bytes", 5_000.0),
        ("bothy_store_commits_total", 1.0),
        ("node_yurthub_error_keys_persistency_status", 0.0),
    ] {
        site.metric_reaches(series, |value| value >= least).await;
    }
    eventually("the hub and the link to agree on the traffic", async || {
        let (sent, received) = ("bothy_link_sent_bytes_total", "bothy_link_received_bytes_total");
        let counted = (site.metric(sent).await as u64, site.metric(received).await as u64);
        counted == (site.link.traffic().up, site.link.traffic().down)
    })
    .await;

    drop(watch);
    site.go_offline().await;
    for series in [&healthy, &watching, "bothy_hub_watchers"] {
        site.metric_reaches(series, |value| value == 0.0).await;
    }
    assert_eq!(site.metric("bothy_link_outages_total").await, 1.0);
}

#[tokio::test]
async fn clients_cannot_make_the_metrics_grow_without_bound_or_break_their_format() {
    let site = Site::start().await;
    site.go_offline().await;
    let mut sizes = Vec::new();
    for round in 0..2 {
        for n in 0..1_100 {
            let client = site.client(&format!("a\"\\{round}-{n}"));
            client.status(&format!("/apis/absent.example/v1/things{round}-{n}")).await;
        }
        sizes.push(site.agent.metrics().await.lines().count());
    }
    assert_eq!(sizes[0], sizes[1]);
    for line in site.agent.metrics().await.lines() {
        let quotes = line.replace("\\\\", "").replace("\\\"", "").matches('"').count();
        assert_eq!(quotes % 2, 0, "{line}");
    }
}

#[tokio::test]
async fn cloud_mode_relays_everything_and_keeps_nothing() {
    let site = Site::with(|agent| agent.flag("working-mode", "cloud")).await;
    for accept in ENCODINGS {
        site.maps.settle().await;
        let mut watch = Events::after_list(&site.hub, &site.maps.path, accept).await;
        let name = bothy_tests::unique("map");
        site.hub.create(&site.maps.path, json!({"metadata": {"name": name}})).await;
        watch.expect(&[&format!("ADDED {name}")]).await;
        let wanted = list(&site.upstream, &site.maps.path, accept).await;
        assert_eq!(list(&site.hub, &site.maps.path, accept).await, wanted);
    }
    site.hub.get("/version").await;
    site.upstream.create(&site.path("pods"), pod("a", &site.name)).await;
    eventually("the pod", async || {
        site.agent.admin().get("/pods").await["items"][0]["metadata"]["name"] == "a"
    })
    .await;

    site.go_offline().await;
    for path in [site.maps.cached(), site.maps.path.clone(), "/version".into()] {
        assert_unavailable(&site.get(&path).await, &path);
    }
    let event = site.hub.request("POST", &site.path("events"));
    assert_unavailable(&event.json(&json!({"metadata": {"name": "a"}})).send().await, "an Event");
    assert!(!site.agent.root_dir().join("hub").exists());
}
