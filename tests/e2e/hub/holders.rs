//! What the hub keeps for the holders of bearer tokens, and for how long.

use bothy_tests::{Api, Clock, Cluster, JSON, eventually};
use serde_json::{Value, json};

use super::support::*;

/// A token of the namespace's default ServiceAccount, asked for by `api`.
async fn token(site: &Site<'_>, api: &Api, bound: Value) -> String {
    let request = json!({"spec": {"boundObjectRef": bound}});
    let issued = api.create(&site.path("serviceaccounts/default/token"), request).await;
    issued["status"]["token"].as_str().unwrap().into()
}

fn holder(site: &Site<'_>, token: &str) -> Api {
    site.client("kubelet").with_header("authorization", &format!("Bearer {token}"))
}

async fn allow(site: &Site<'_>, verbs: &[&str]) -> String {
    let account = format!("system:serviceaccount:{}:default", site.namespace);
    grant(site.cluster, &site.namespace, &account, verbs).await
}

/// Makes a pod on the site's node, and returns what binds a token to it.
async fn new_pod(site: &Site<'_>, name: &str) -> Value {
    let pod = site.upstream.create(&site.path("pods"), pod(name, &site.name)).await;
    json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": pod["metadata"]["uid"]})
}

#[tokio::test]
async fn what_a_silent_pod_may_no_longer_read_is_swept_and_the_rest_is_kept() {
    let site = Site::with(|agent| Site::unfiltered(agent).flag("gc-frequency", "1")).await;
    site.maps.fill("item", 1, 10).await;
    let pod = holder(&site, &token(&site, &site.hub, new_pod(&site, "a").await).await);
    let listing = allow(&site, &["list"]).await;
    allow(&site, &["get"]).await;
    let (all, one) = (site.maps.path.clone(), site.maps.item("item-0000"));
    let object = pod.get(&one).await;
    pod.get(&all).await;
    site.upstream.delete(&listing).await;

    site.metric_reaches("bothy_hub_views", |views| views == 0.0).await;
    site.reboot_offline().await;
    assert_unavailable(&pod.request("GET", &all).send().await, "the list");
    assert_eq!(pod.get(&one).await, object);
}

#[tokio::test]
async fn a_pod_that_left_during_an_outage_loses_its_cache_even_after_a_compaction() {
    let cluster = Cluster::builder().without_watch_cache().start().await;
    // As before Kubernetes 1.28, the hub must then ask in the node's name whose a token is.
    let basics = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:basic-user";
    cluster.admin().delete(basics).await;
    let site = Site::on(&cluster, |agent| agent).await;
    site.maps.fill("item", 1, 10).await;
    allow(&site, &["get"]).await;
    let (object, mut pods) = (site.maps.item("item-0000"), Vec::new());
    for name in ["stays", "leaves"] {
        pods.push(holder(&site, &token(&site, &site.hub, new_pod(&site, name).await).await));
    }
    let mut watch = Events::after_list(&site.hub, &site.node_pods(), JSON).await;
    for pod in &pods {
        pod.get(&object).await;
    }
    assert_eq!(holder(&site, "forged").status(&object).await, 401);

    site.go_offline().await;
    assert_eq!(pods[1].status(&object).await, 200);
    site.upstream.delete(&site.path("pods/leaves?gracePeriodSeconds=0")).await;
    site.maps.put("later", "1").await;
    cluster.compact().await;
    site.go_online().await;
    watch.expect(&["DELETED leaves"]).await;
    site.reboot_offline().await;
    assert_eq!((pods[0].status(&object).await, pods[1].status(&object).await), (200, 401));
}

#[tokio::test]
async fn a_revoked_token_loses_its_watch_though_another_feeds_the_view() {
    let site =
        Site::with(|agent| Site::unfiltered(agent).flag("access-check-interval", "1s")).await;
    allow(&site, &["list", "watch"]).await;
    let secret = json!({"metadata": {"name": "anchor"}});
    let uid = site.upstream.create(&site.path("secrets"), secret).await["metadata"]["uid"].take();
    let bound = json!({"apiVersion": "v1", "kind": "Secret", "name": "anchor", "uid": uid});
    let revoked = holder(&site, &token(&site, &site.upstream, bound).await);
    let kept = holder(&site, &token(&site, &site.upstream, Value::Null).await);
    let mut watch = Events::after_list(&revoked, &site.maps.path, JSON).await;
    let _feeding = Events::after_list(&kept, &site.maps.path, JSON).await;
    assert_eq!(site.metric("bothy_hub_views").await, 1.0);

    site.upstream.delete(&site.path("secrets/anchor")).await;
    eventually("the watch to end", async || watch.try_next().await.unwrap().is_none()).await;
    site.reboot_offline().await;
    assert_eq!(revoked.status(&site.maps.cached()).await, 401);
    assert_eq!(kept.status(&site.maps.cached()).await, 200);
}

#[tokio::test]
async fn a_pod_that_calls_itself_kubelet_neither_evicts_its_cache_nor_queues_events() {
    let site = Site::with(|agent| agent.flag("cache-size-limit", "32Ki")).await;
    site.maps.fill("item", 20, 4000).await;
    allow(&site, &["get"]).await;
    let needed = site.client("kubelet").get(&site.maps.item("item-0000")).await;
    let pod = holder(&site, &token(&site, &site.upstream, new_pod(&site, "a").await).await);
    for number in 0..20 {
        pod.get(&site.maps.item(&format!("item-{number:04}"))).await;
    }
    assert!(site.metric("bothy_hub_evictions_total").await > 0.0);
    site.reboot_offline().await;
    assert_eq!(site.client("kubelet").get(&site.maps.item("item-0000")).await, needed);
    assert_eq!(pod.status(&site.maps.item("item-0019")).await, 200);

    let event = json!({"metadata": {"name": "e"}}).to_string().into_bytes();
    let reply = pod.request("POST", &site.path("events")).body(event).send().await;
    assert_unavailable(&reply, "a pod's Event");
    assert_eq!(site.metric("bothy_hub_queued_events").await, 0.0);
}

#[tokio::test]
async fn a_deleted_pod_is_refused_while_upstream_still_remembers_its_token() {
    let site = Site::start().await;
    allow(&site, &["list", "watch"]).await;
    let pod = holder(&site, &token(&site, &site.hub, new_pod(&site, "a").await).await);
    let mut pods = Events::after_list(&site.hub, &site.node_pods(), JSON).await;
    Events::after_list(&pod, &site.maps.path, JSON).await;
    site.upstream.delete(&site.path("pods/a?gracePeriodSeconds=0")).await;
    while pods.take(1).await[0].summary() != "DELETED a" {}
    assert_eq!(pod.status(&site.maps.cached()).await, 401);
    site.reboot_offline().await;
    assert_eq!(pod.status(&site.maps.cached()).await, 401);
}

#[tokio::test]
async fn what_a_holder_is_refused_online_comes_back_by_no_other_way() {
    let site = Site::with(|agent| agent.flag("access-check-interval", "1s")).await;
    site.maps.fill("item", 2, 10).await;
    let pod = holder(&site, &token(&site, &site.hub, new_pod(&site, "a").await).await);
    allow(&site, &["patch"]).await;
    let object = site.maps.item("item-0000");
    assert_eq!(pod.status(&object).await, 403);
    let patch =
        pod.request("PATCH", &object).header("content-type", "application/merge-patch+json");
    assert_eq!(patch.body(b"{}".to_vec()).send().await.status, 200);
    site.go_offline().await;
    assert_eq!(pod.status(&object).await, 403);

    site.go_online().await;
    let reading = allow(&site, &["list", "watch"]).await;
    let table = pod.with_header("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
    table.get(&site.maps.path).await;
    let version = pod.get(&site.maps.path).await["metadata"]["resourceVersion"].take();
    let page = site.maps.query(&format!("continue=bothy.{}.", version.as_str().unwrap()));
    assert_eq!(pod.status(&page).await, 410);
    let mut watch = Events::after_list(&pod, &site.maps.path, JSON).await;
    site.upstream.delete(&reading).await;
    eventually("the watch to end", async || watch.try_next().await.unwrap().is_none()).await;
    site.reboot_offline().await;
    assert_eq!(table.status(&site.maps.path).await, 503);
}

#[tokio::test]
async fn a_deleted_service_account_is_noticed_though_its_tokens_look_expired() {
    let clock = Clock::new();
    let site = Site::with(|agent| agent.clock(&clock)).await;
    site.maps.fill("item", 1, 10).await;
    allow(&site, &["get"]).await;
    let bounds = [new_pod(&site, "asks").await, new_pod(&site, "silent").await];
    let mut kubelet =
        Events::open(&site.hub, &with(&site.node_pods(), "resourceVersion=0"), JSON).await;
    kubelet.take(2).await;
    let (object, mut pods) = (site.maps.item("item-0000"), Vec::new());
    for bound in &bounds {
        let pod = holder(&site, &token(&site, &site.hub, bound.clone()).await);
        pod.get(&object).await;
        pods.push(pod);
    }
    clock.shift(2 * 3600);
    site.upstream.delete(&site.path("serviceaccounts/default")).await;
    eventually("the refusal", async || pods[0].status(&object).await == 401).await;
    let renewal = site.hub.request("POST", &site.path("serviceaccounts/default/token"));
    let renewal = renewal.json(&json!({"spec": {"boundObjectRef": bounds[1]}}));
    assert_eq!(renewal.send().await.status, 404);
    site.reboot_offline().await;
    assert_eq!((pods[0].status(&object).await, pods[1].status(&object).await), (401, 503));
}
