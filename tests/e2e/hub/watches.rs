//! Watches, served from views.

use bothy_tests::{Agent, Cluster, JSON, User, crd, eventually};
use futures::future::join_all;
use serde_json::json;

use super::support::*;

const STREAMING: &str =
    "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";

#[tokio::test]
async fn events_match_the_api_servers_in_every_form() {
    let site = Site::start().await;
    let widgets = Collection::widgets(site.cluster, &site.namespace).await;
    for collection in [&site.maps, &widgets] {
        collection.fill("in", 1, 10).await;
        let path = collection.query("labelSelector=group%3Din&resourceVersion=0");
        let mut pairs = Vec::new();
        for form in FORMS {
            let mut ours = Events::open(&site.hub, &path, form.object).await;
            let mut theirs = Events::open(&site.upstream, &path, form.object).await;
            assert_eq!(ours.content_type, theirs.content_type);
            assert_eq!(ours.next().await, theirs.next().await);
            pairs.push((ours, theirs));
        }
        collection.put_in("out", "a", "unseen").await;
        collection.put_in("in", "a", "enters").await;
        collection.put_in("in", "a", "changes").await;
        collection.put_in("out", "a", "leaves").await;
        collection.delete("in-0000").await;
        for (mut ours, mut theirs) in pairs {
            assert_eq!(ours.take(4).await, theirs.take(4).await);
        }
    }
}

#[tokio::test]
async fn a_watch_resumes_from_any_event_that_it_has_seen() {
    let site = Site::start().await;
    for accept in ENCODINGS {
        let mut watch = Events::after_list(&site.hub, &site.maps.path, accept).await;
        for value in ["1", "2", "3"] {
            site.maps.put("a", value).await;
        }
        site.maps.delete("a").await;
        let events = watch.take(4).await;
        for (index, event) in events.iter().enumerate() {
            let path = site.maps.query(&format!("resourceVersion={}", event.object.version));
            let mut resumed = Events::open(&site.hub, &path, accept).await;
            assert_eq!(resumed.take(3 - index).await, events[index + 1..]);
        }
        site.maps.settle().await;
    }
}

#[tokio::test]
async fn a_watch_from_before_its_view_gets_every_later_event_or_a_410() {
    let site = Site::start().await;
    let version = list(&site.upstream, &site.maps.path, JSON).await.version;
    site.maps.put("brief", "1").await;
    site.maps.delete("brief").await;
    site.maps.fill("kept", 1, 10).await;
    let path = site.maps.query(&format!("resourceVersion={version}"));
    for accept in ENCODINGS {
        let mut watch = Events::open(&site.hub, &path, accept).await;
        let first = watch.next().await;
        if first.is_expiry() {
            assert_eq!(watch.try_next().await.unwrap(), None);
        } else {
            assert_eq!(first.summary(), "ADDED brief");
            watch.expect(&["DELETED brief", "ADDED kept-0000"]).await;
        }
    }
}

#[tokio::test]
async fn a_watch_from_a_relayed_list_continues_where_the_list_ended() {
    let site = Site::start().await;
    let elsewhere = Collection::config_maps(site.cluster, &site.cluster.namespace().await);
    // First there is no view. Then there is a live one, whose cursor the cluster has left behind.
    for name in ["a", "b"] {
        elsewhere.put(name, "1").await;
        let version = list(&site.hub, &site.maps.path, JSON).await.version;
        site.maps.put(name, "1").await;
        let path = site.maps.query(&format!("resourceVersion={version}"));
        Events::open(&site.hub, &path, JSON).await.expect(&[&format!("ADDED {name}")]).await;
    }
}

#[tokio::test]
async fn a_watch_ends_cleanly_at_its_timeout_online_and_offline() {
    let site = Site::with(|agent| agent.flag("min-request-timeout", "1s")).await;
    site.maps.fill("item", 1, 10).await;
    for offline in [false, true] {
        if offline {
            site.go_offline().await;
        }
        let watch = async |query| {
            let mut watch = Events::open(&site.hub, &site.maps.query(query), JSON).await;
            watch.expect(&["ADDED item-0000"]).await;
            assert_eq!(watch.try_next().await.unwrap(), None);
        };
        join_all(["timeoutSeconds=1", "timeoutSeconds=0", ""].map(watch)).await;
    }
}

async fn assert_streams(site: &Site<'_>, collection: &Collection) -> Vec<Events> {
    let mut watches = Vec::new();
    for form in FORMS {
        let mut watch = Events::open(&site.hub, &collection.query(STREAMING), form.object).await;
        let mut newest = 0;
        let mut kind = None;
        for name in list(&site.upstream, &collection.path, form.list).await.names() {
            let object = read(&site.upstream, &collection.item(name), form.object).await;
            (newest, kind) = (newest.max(object.version.parse().unwrap()), object.kind.clone());
            assert_eq!(watch.next().await, Event { change: "ADDED".into(), object });
        }
        let bookmark = watch.next().await;
        assert!(bookmark.ends_initial_events(), "{bookmark:?}");
        assert!(bookmark.object.version.parse::<u64>().unwrap() >= newest);
        assert_eq!(bookmark.object.kind, kind);
        watches.push(watch);
    }
    watches
}

#[tokio::test]
async fn a_streaming_list_ends_with_its_bookmark_online_and_offline() {
    for cluster in [Cluster::shared().await, Cluster::shared_without_watch_cache().await] {
        let site = Site::on(cluster, |agent| agent).await;
        let widgets = Collection::widgets(cluster, &site.namespace).await;
        for collection in [&site.maps, &widgets] {
            collection.fill("item", 3, 10).await;
            assert_streams(&site, collection).await;
        }
        site.reboot_offline().await;
        let mut watches = assert_streams(&site, &site.maps).await;
        watches.extend(assert_streams(&site, &widgets).await);
        let unknown = with(&site.path("secrets"), &format!("watch=true&{STREAMING}"));
        assert_unavailable(&site.get(&unknown).await, "a streaming list that was never cached");

        site.maps.put("later", "1").await;
        widgets.put("later", "1").await;
        site.go_online().await;
        for mut watch in watches {
            let event = loop {
                let event = watch.next().await;
                if event.change != "BOOKMARK" {
                    break event;
                }
            };
            assert_eq!(event.summary(), "ADDED later");
        }
    }
}

#[tokio::test]
async fn many_clients_share_one_upstream_watch() {
    let site = Site::start().await;
    let open = async |n| {
        Events::after_list(&site.client(&format!("client{n}")), &site.maps.path, JSON).await
    };
    let watches = join_all((0..20).map(open)).await;
    site.maps.put("a", "1").await;
    for mut watch in watches {
        watch.expect(&["ADDED a"]).await;
    }
    let count = |verb| site.requests().iter().filter(|request| request["verb"] == verb).count();
    eventually("the audit log", async || count("watch") > 0).await;
    assert_eq!(count("watch"), 1);
    assert!(count("list") <= 2, "{:?}", site.requests());
}

#[tokio::test]
async fn more_watches_than_one_connection_carries_all_get_their_events() {
    let site = Site::start().await;
    let open = async |n| {
        let path = site.maps.query(&format!("fieldSelector=metadata.name%3Ditem-{n:04}"));
        Events::after_list(&site.hub, &path, PREFER_PROTOBUF).await
    };
    let mut watches = join_all((0..150).map(open)).await;
    for (size, change) in [(10, "ADDED"), (20, "MODIFIED")] {
        site.maps.fill("item", 150, size).await;
        site.go_online().await;
        for (n, watch) in watches.iter_mut().enumerate() {
            watch.expect(&[&format!("{change} item-{n:04}")]).await;
        }
        assert_eq!(site.get(&site.maps.item("item-0000")).await.status, 200);
        site.go_offline().await;
    }
}

#[tokio::test]
async fn abandoned_watches_leave_nothing_running_and_their_views_do_not_answer_stale() {
    let site = Site::with(Site::unfiltered).await;
    site.maps.fill("item", 1, 10).await;
    let live = site.metric("bothy_hub_live_views").await;
    let descriptors = site.agent.descriptors();
    list(&site.hub, &site.maps.cached(), JSON).await;
    let selectors = if bothy_tests::long() { 2_000 } else { 120 };
    for batch in 0..40 {
        let open = async |n| {
            let selector = format!("labelSelector=group!%3Dg{}", (batch * 50 + n) % selectors);
            Events::open(&site.hub, &site.maps.query(&selector), JSON).await.next().await
        };
        join_all((0..50).map(open)).await;
    }
    site.metric_reaches("bothy_hub_watchers", |watchers| watchers == 0.0).await;
    site.metric_reaches("node_yurthub_in_flight_requests_total", |count| count == 0.0).await;
    site.metric_reaches("bothy_hub_live_views", |views| views <= live).await;
    eventually("spare connections to close", async || site.link.traffic().open == 1).await;
    // The store may have opened a file or two since.
    eventually("descriptors to close", async || site.agent.descriptors() <= descriptors + 4).await;

    site.maps.delete("item-0000").await;
    site.assert_not_stale(&site.maps.path).await;
    site.reboot_offline().await;
    let unwatched = list(&site.hub, &site.maps.query("labelSelector=group!%3Dg0"), JSON).await;
    assert_eq!(unwatched.names(), ["item-0000"]);
}

#[tokio::test]
async fn a_resource_can_be_defined_removed_and_defined_again_under_a_client() {
    let site = Site::start().await;
    let group = format!("{}.hub.example", site.name);
    let definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let path = format!("/apis/{group}/v1/namespaces/{}/widgets", site.namespace);
    assert_eq!(site.get(&with(&path, "resourceVersion=0")).await.status, 404);
    let client = Reflector::start(&site.hub, &path, PREFER_PROTOBUF, Style::Plain);
    for name in ["first", "second"] {
        site.upstream.create(definitions, crd(&format!("{group}/v1"), "Widget")).await;
        eventually("the resource", async || site.upstream.try_get(&path).await).await;
        let widget = json!({"apiVersion": format!("{group}/v1"), "kind": "Widget", "metadata": {"name": name}});
        site.upstream.create(&path, widget).await;
        client.converges(&site.upstream).await;

        site.upstream.delete(&format!("{definitions}/widgets.{group}")).await;
        let cached = with(&path, "resourceVersion=0");
        eventually("the view to go", async || site.get(&cached).await.status == 404).await;
    }
    site.reboot_offline().await;
    assert_ne!(site.get(&path).await.status, 200);
}

#[tokio::test]
async fn the_older_ways_to_ask_for_a_watch_work_too() {
    let site = Site::start().await;
    let old = site.maps.path.replace("/v1/", "/v1/watch/");
    let paths = [format!("{old}?"), format!("{old}/a?"), site.maps.query("watch=1&")];
    let mut watches = Vec::new();
    for path in paths {
        let stream = site.hub.request("GET", &format!("{path}resourceVersion=0")).stream().await;
        watches.push(bothy_tests::Watch::new(stream));
    }
    site.maps.put("a", "1").await;
    let object = site.upstream.get(&site.maps.item("a")).await;
    for mut watch in watches {
        assert_eq!(watch.next().await, json!({"type": "ADDED", "object": object}));
    }
}

#[tokio::test]
async fn a_client_that_pages_its_relists_is_not_sent_round_in_circles() {
    let site = Site::start().await;
    site.maps.fill("item", 1, 10).await;
    let client = Reflector::start(&site.hub, &site.maps.path, JSON, Style::Paged);
    client.converges(&site.upstream).await;

    // While the client's hub is away, another moves the view past the client's version.
    site.stop().await;
    site.maps.put("missed", "1").await;
    let kubeconfig = site.cluster.kubeconfig(&User::new(&site.name, &["system:masters"]));
    let other = Agent::builder().node(&site.name, &site.link.url(), &kubeconfig);
    let other = other.root_dir(site.agent.root_dir()).start().await;
    let mut watch = Events::open(&other.api(), &site.maps.cached(), JSON).await;
    watch.expect(&["ADDED item-0000", "ADDED missed"]).await;
    assert!(other.terminate().await.success());

    site.agent.restart().await;
    client.converges(&site.upstream).await;
    assert_eq!(client.lists(), 2);
}
