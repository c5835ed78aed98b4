//! Lists and gets are the API server's own, from upstream and from the cache.

use bothy_tests::{Api, JSON, eventually};

use super::support::*;

/// Text that a careless splitter would trip over.
const AWKWARD: &str = "}]\"\\,\n\u{2028}<é🙂>{\"kind\":\"Pod\",\"metadata\":{\"name\":\"x\"}}";

/// A built-in and a custom collection for each form, so that no form's view can stand in for another's.
async fn one_of_each(site: &Site<'_>) -> Vec<(Collection, &'static Form)> {
    let mut collections = Vec::new();
    for form in &FORMS {
        let namespace = site.cluster.namespace().await;
        collections.push((Collection::config_maps(site.cluster, &namespace), form));
        collections.push((Collection::widgets(site.cluster, &namespace).await, form));
    }
    collections
}

async fn assert_same_reads(site: &Site<'_>, collections: &[(Collection, &Form)], when: &str) {
    for (collection, form) in collections {
        let wanted = list(&site.upstream, &collection.path, form.list).await;
        assert_eq!(list(&site.hub, &collection.cached(), form.list).await, wanted, "{when}");
        for name in wanted.names() {
            let path = collection.item(name);
            let object = read(&site.upstream, &path, form.object).await;
            assert_eq!(read(&site.hub, &path, form.object).await, object, "{when}");
        }
        assert_eq!(list(&site.hub, &collection.path, form.list).await, wanted, "{when}");
    }
}

#[tokio::test]
async fn lists_and_gets_match_in_every_form_online_offline_and_after_a_restart() {
    let site = Site::start().await;
    let collections = one_of_each(&site).await;
    for (collection, _) in &collections {
        for name in ["b", "a-1", "a.1", "a"] {
            collection.put(name, AWKWARD).await;
        }
        collection.settle().await;
    }
    assert_same_reads(&site, &collections, "online").await;
    site.go_offline().await;
    assert_same_reads(&site, &collections, "offline").await;
    site.reboot_offline().await;
    assert_same_reads(&site, &collections, "after a restart").await;
}

#[tokio::test]
async fn objects_that_came_by_watch_are_served_as_the_api_server_lists_and_gets_them() {
    let site = Site::start().await;
    let collections = one_of_each(&site).await;
    for (collection, form) in &collections {
        collection.fill("old", 3, 10).await;
        let mut watch = Events::open(&site.hub, &collection.cached(), form.object).await;
        watch.take(3).await;
        collection.put("new", AWKWARD).await;
        collection.put("old-0000", "changed").await;
        collection.delete("old-0001").await;
        watch.expect(&["ADDED new", "MODIFIED old-0000", "DELETED old-0001"]).await;
    }
    site.reboot_offline().await;
    assert_same_reads(&site, &collections, "offline").await;
    for (collection, form) in &collections {
        let deleted = site.hub.with_header("accept", form.object);
        assert_eq!(deleted.status(&collection.item("old-0001")).await, 404);
    }
}

#[tokio::test]
async fn an_empty_list_keeps_its_kind_offline() {
    let site = Site::start().await;
    let collections = one_of_each(&site).await;
    assert_same_reads(&site, &collections, "online").await;
    site.reboot_offline().await;
    assert_same_reads(&site, &collections, "offline").await;
}

#[tokio::test]
async fn a_list_across_namespaces_keeps_namesakes_apart_and_in_order() {
    let site = Site::start().await;
    // In etcd's order, `a-b/x` comes before `a/x`.
    let longer = format!("{}-b", site.namespace);
    site.upstream
        .create("/api/v1/namespaces", serde_json::json!({"metadata": {"name": longer}}))
        .await;
    let other = Collection::config_maps(site.cluster, &longer);
    site.maps.fill(&site.name, 2, 10).await;
    other.fill(&site.name, 2, 20).await;
    let path = format!("/api/v1/configmaps?labelSelector=group%3D{}", site.name);
    for accept in ENCODINGS {
        list(&site.hub, &path, accept).await;
    }
    site.reboot_offline().await;
    for accept in ENCODINGS {
        let wanted = list(&site.upstream, &path, accept).await;
        assert_eq!(wanted.items.len(), 4);
        assert_eq!(list(&site.hub, &path, accept).await, wanted);
    }
}

#[tokio::test]
async fn a_read_of_the_latest_state_sees_the_write_before_it() {
    let site = Site::start().await;
    let _view = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    site.link.delay(std::time::Duration::from_millis(100));
    for value in ["1", "2", "3"] {
        site.maps.put("a", value).await;
        assert_eq!(site.hub.get(&site.maps.item("a")).await["data"]["value"], value);
        site.maps.put("b", value).await;
        assert_eq!(site.hub.get(&site.maps.path).await["items"][1]["data"]["value"], value);
        // The write's event is held up in the link until the client has asked.
        site.link.cut();
        site.maps.put("c", value).await;
        site.maps.settle().await;
        let written = read(&site.upstream, &site.maps.item("c"), JSON).await;
        let streaming =
            "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";
        let heal = async {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            site.link.heal();
        };
        let path = site.maps.query(streaming);
        let (mut events, ()) = tokio::join!(Events::open(&site.hub, &path, JSON), heal);
        assert_eq!(events.take(3).await[2].object, written);
    }
}

#[tokio::test]
async fn a_list_at_an_exact_or_later_version_is_never_answered_with_another() {
    let site = Site::start().await;
    site.maps.put("a", "old").await;
    let old = list(&site.upstream, &site.maps.path, JSON).await;
    site.maps.put("a", "new").await;
    let exact = format!("resourceVersion={}&resourceVersionMatch=Exact", old.version);
    let new = list(&site.hub, &site.maps.path, JSON).await;
    assert_eq!(list(&site.hub, &site.maps.query(&exact), JSON).await, old);

    site.go_offline().await;
    assert_eq!(list(&site.hub, &site.maps.path, JSON).await, new, "an old list replaced the view");
    if let Ok(answer) = try_list(&site.hub, &site.maps.query(&exact), JSON).await {
        assert_eq!(answer, old);
    }
    let since = |version: &str| site.maps.query(&format!("resourceVersion={version}"));
    assert_eq!(list(&site.hub, &since(&old.version), JSON).await, new);
    site.maps.put("a", "unseen").await;
    let unseen = list(&site.upstream, &site.maps.path, JSON).await.version;
    assert!(site.get(&since(&unseen)).await.status >= 500);
}

async fn pages(api: &Api, path: &str, accept: &str) -> Vec<List> {
    let mut pages = vec![list(api, path, accept).await];
    while let Some(last) = pages.last().filter(|page| !page.next.is_empty()) {
        pages.push(list(api, &last.next_page(path), accept).await);
    }
    pages
}

#[tokio::test]
async fn only_a_finished_run_of_pages_is_taken_for_the_collection() {
    let site = Site::start().await;
    site.maps.fill("item", 1200, 10).await;
    let paged = site.maps.query("limit=500");
    let by_name = site.maps.query("fieldSelector=metadata.name%3Dabsent");

    // A first page, a last page and a list by name: none is the collection.
    let first = list(&site.hub, &paged, JSON).await;
    let upstream_pages = pages(&site.upstream, &paged, JSON).await;
    assert_eq!(list(&site.hub, &upstream_pages[1].next_page(&paged), JSON).await.items.len(), 200);
    assert!(list(&site.hub, &by_name, JSON).await.items.is_empty());
    site.go_offline().await;
    assert_unavailable(&site.get(&site.maps.path).await, "a list of which only pages were seen");
    assert_eq!(site.get(&first.next_page(&paged)).await.status, 410);

    site.go_online().await;
    for accept in ENCODINGS {
        assert_eq!(
            pages(&site.hub, &paged, accept).await,
            pages(&site.upstream, &paged, accept).await
        );
    }
    // Nor does any of them take objects away from it.
    list(&site.hub, &paged, JSON).await;
    list(&site.hub, &by_name, JSON).await;
    site.reboot_offline().await;
    for accept in ENCODINGS {
        let offline = pages(&site.hub, &paged, accept).await;
        assert_eq!(offline, pages(&site.upstream, &paged, accept).await);
        assert!(offline.iter().all(|page| page.version == offline[0].version));
        let cached = list(&site.hub, &with(&paged, "resourceVersion=0"), accept).await;
        assert_eq!((cached.items.len(), cached.next.as_str()), (1200, ""));
    }
    assert!(list(&site.hub, &by_name, JSON).await.items.is_empty());
}

#[tokio::test]
async fn pages_begun_offline_are_one_state_or_expire() {
    let site = Site::start().await;
    site.maps.fill("item", 4, 10).await;
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    let paged = site.maps.query("limit=2");
    let before = pages(&site.upstream, &paged, JSON).await;
    site.go_offline().await;
    let first = list(&site.hub, &paged, JSON).await;
    site.maps.delete("item-0003").await;
    site.go_online().await;
    watch.expect(&["DELETED item-0003"]).await;
    let second = site.get(&first.next_page(&paged)).await;
    if second.status != 410 {
        assert_eq!(List::of(&second), before[1]);
    }
}

#[tokio::test]
async fn large_lists_and_events_arrive_whole_and_as_their_headers_say() {
    for accept in ENCODINGS {
        let site = Site::start().await;
        site.maps.fill("item", 40, 5_000).await;
        // Returns whether a client that accepts gzip was given it.
        let check = async |path: &str| {
            let wanted = list(&site.upstream, &site.maps.path, accept).await;
            let mut gzipped = Vec::new();
            for encoding in ["gzip", "identity"] {
                let request = site.hub.request("GET", path).header("accept", accept);
                let reply = request.header("accept-encoding", encoding).send().await;
                let length = reply.body.len().to_string();
                assert!(["", &length].contains(&reply.header("content-length")));
                assert_eq!(List::of(&reply), wanted);
                gzipped.push(reply.header("content-encoding") == "gzip");
            }
            assert!(!gzipped[1], "{path} was gzipped unasked");
            gzipped[0]
        };
        assert!(check(&site.maps.path).await);
        check(&site.maps.cached()).await;

        let gzip = site.hub.with_header("accept-encoding", "gzip");
        let mut watch = Events::after_list(&gzip, &site.maps.path, accept).await;
        site.maps.put("large", &noise(0, 900_000)).await;
        let wanted = read(&site.upstream, &site.maps.item("large"), accept).await;
        assert_eq!(watch.next().await.object, wanted);
        site.reboot_offline().await;
        check(&site.maps.path).await;
    }
}

#[tokio::test]
async fn the_link_carries_gzip_even_for_clients_that_do_not_accept_it() {
    let site = Site::start().await;
    for n in 0..4 {
        site.maps.put(&format!("item-{n}"), &"text ".repeat(30_000)).await;
    }
    site.maps.settle().await;
    let wanted = list(&site.upstream, &site.maps.path, JSON).await;
    for path in [site.maps.cached(), site.maps.path.clone(), site.maps.item("item-0")] {
        let before = site.link.traffic().down;
        let size = site.get(&path).await.success().unwrap().body.len() as u64;
        assert!(site.link.traffic().down - before < size / 10, "{path}");
    }
    site.reboot_offline().await;
    let recorded = read(&site.hub, &site.maps.item("item-0"), JSON).await;
    assert_eq!(recorded.bare(), wanted.items[0]);
}

#[tokio::test]
async fn a_relayed_list_that_upstream_gzipped_is_stored() {
    let site = Site::start().await;
    site.maps.fill("item", 40, 5_000).await;
    for accept in ENCODINGS {
        list(&site.hub.with_header("accept-encoding", "gzip"), &site.maps.path, accept).await;
    }
    site.reboot_offline().await;
    for accept in ENCODINGS {
        let wanted = list(&site.upstream, &site.maps.path, accept).await;
        assert_eq!(list(&site.hub, &site.maps.path, accept).await, wanted);
    }
}

#[tokio::test]
async fn an_object_nested_deeper_than_parsers_like_is_cached_whole() {
    let site = Site::start().await;
    let widgets = Collection::widgets(site.cluster, &site.namespace).await;
    let nest = format!("{}{}", "[".repeat(2_000), "]".repeat(2_000));
    let create = async |name: &str| {
        let body = format!(
            r#"{{"apiVersion":"hub.example/v1","kind":"Widget","metadata":{{"name":"{name}"}},"data":{nest}}}"#
        );
        let request = site.hub.request("POST", &widgets.path).header("content-type", JSON);
        request.body(body).send().await.success().unwrap();
    };
    let nests = async || site.get(&widgets.cached()).await.text().matches(&nest).count();
    create("listed").await;
    eventually("the first", async || nests().await == 1).await;
    create("watched").await;
    eventually("the second", async || nests().await == 2).await;
    site.reboot_offline().await;
    assert_eq!(nests().await, 2);
}
