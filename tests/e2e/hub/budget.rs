//! The cache's size budget.

use bothy_tests::JSON;

use super::support::*;

const LIMIT: f64 = 1_048_576.0;

async fn small_site() -> Site<'static> {
    Site::with(|agent| agent.flag("cache-size-limit", "1Mi")).await
}

#[tokio::test]
async fn the_oldest_views_are_evicted_first_but_kubelets_and_kube_proxys_last() {
    let site = small_site().await;
    let path = |program| site.maps.query(&format!("labelSelector=group%3D{program}"));
    let programs = ["kubelet", "kube-proxy", "a", "b", "c", "d", "e", "f"];
    for program in programs {
        site.maps.fill(program, 4, 50_000).await;
        list(&site.client(program), &path(program), JSON).await;
        // Whose view is whose has to be remembered on disk.
        if program == "a" {
            site.stop().await;
            site.agent.restart().await;
        }
    }
    site.metric_reaches("bothy_hub_cache_bytes", |bytes| bytes <= LIMIT).await;
    assert!(site.metric("bothy_hub_evictions_total").await >= 3.0);

    site.reboot_offline().await;
    assert!(site.metric("bothy_store_bytes").await <= LIMIT);
    for program in ["kubelet", "kube-proxy", "f"] {
        let wanted = list(&site.upstream, &path(program), JSON).await;
        assert_eq!(list(&site.client(program), &path(program), JSON).await, wanted);
    }
    assert_unavailable(&site.get(&path("a")).await, "an evicted view");
}

#[tokio::test]
async fn a_collection_larger_than_the_budget_is_served_online_and_evicts_nothing_of_kubelets() {
    let site = small_site().await;
    site.maps.fill("small", 1, 10).await;
    let small = site.maps.query("labelSelector=group%3Dsmall");
    let kept = list(&site.client("kubelet"), &small, JSON).await;

    // One client's view outgrows the budget; another's never fits.
    let growing = Reflector::start(&site.hub, &site.maps.path, JSON, Style::Plain);
    growing.converges(&site.upstream).await;
    site.maps.fill("large", 15, 100_000).await;
    let late = Reflector::start(&site.hub, &site.maps.path, PREFER_PROTOBUF, Style::Streaming);
    for value in ["1", "2"] {
        site.maps.put("a", value).await;
        growing.converges(&site.upstream).await;
        late.converges(&site.upstream).await;
    }
    drop((growing, late));
    site.metric_reaches("bothy_hub_cache_bytes", |bytes| bytes <= LIMIT).await;
    site.reboot_offline().await;
    assert_eq!(list(&site.client("kubelet"), &small, JSON).await, kept);
    assert_unavailable(&site.get(&site.maps.path).await, "a list that never fitted");
}

#[tokio::test]
async fn recorded_answers_count_against_the_budget() {
    let site = small_site().await;
    site.maps.fill("item", 30, 100_000).await;
    for n in 0..30 {
        site.hub.get(&site.maps.item(&format!("item-{n:04}"))).await;
    }
    site.reboot_offline().await;
    assert!(site.metric("bothy_store_bytes").await <= LIMIT);
    assert_eq!(site.get(&site.maps.item("item-0029")).await.status, 200);
    assert_unavailable(&site.get(&site.maps.item("item-0000")).await, "an evicted answer");
}

/// The shortest `--gc-frequency` is a minute, so this test takes that long.
#[tokio::test]
async fn what_upstream_no_longer_gives_is_swept_but_nothing_is_by_age_or_offline() {
    let mut sites = Vec::new();
    for online in [false, true] {
        let site = Site::with(|agent| agent.flag("gc-frequency", "1")).await;
        site.maps.fill("item", 2, 10).await;
        for name in ["item-0000", "item-0001"] {
            site.hub.get(&site.maps.item(name)).await;
        }
        list(&site.hub, &site.path("secrets"), JSON).await;
        if !online {
            site.go_offline().await;
        }
        site.maps.delete("item-0001").await;
        sites.push(site);
    }
    let before = sites[1].metric("bothy_hub_cache_bytes").await;
    sites[1].metric_reaches("bothy_hub_cache_bytes", |bytes| bytes < before).await;
    for (site, deleted) in sites.iter().zip([200, 503]) {
        site.reboot_offline().await;
        assert_eq!(site.get(&site.maps.item("item-0000")).await.status, 200);
        assert_eq!(site.get(&site.maps.item("item-0001")).await.status, deleted);
        assert_eq!(site.get(&site.path("secrets")).await.status, 200);
    }
}

#[tokio::test]
async fn answers_about_missing_objects_make_room_before_anything_else() {
    let site = Site::with(|agent| agent.flag("cache-size-limit", "16Ki")).await;
    let kubelet = site.client("kubelet");
    site.maps.put("needed", "1").await;
    let needed = kubelet.get(&site.maps.item("needed")).await;
    let version = site.hub.get("/version").await;
    for number in 0..150 {
        assert_eq!(kubelet.status(&site.maps.item(&format!("gone-{number}"))).await, 404);
    }
    assert!(site.metric("bothy_hub_evictions_total").await > 0.0);
    site.go_offline().await;
    assert_eq!(kubelet.get(&site.maps.item("needed")).await, needed);
    assert_eq!(site.hub.get("/version").await, version);
}
