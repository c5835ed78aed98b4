//! Catching up after an outage, whatever happened upstream meanwhile.

use std::time::Duration;

use bothy_tests::{Cluster, JSON, Link, Storm, User, eventually};
use serde_json::{Value, json};

use super::support::*;

/// Changes a few of many objects during an outage. One client lists and watches as kube-proxy does.
async fn only_the_difference_crosses(cluster: &Cluster, accept: &'static str, compact: bool) {
    let site = Site::as_user(cluster, |name| User::new(name, &[]), |agent| agent).await;
    grant(cluster, &site.namespace, &site.name, &["list", "watch"]).await;
    site.maps.fill("item", 100, 10_000).await;
    let client = Reflector::start(&site.hub, &site.maps.path, accept, Style::Plain);
    client.converges(&site.upstream).await;
    let mut watch = Events::after_list(&site.hub, &site.maps.path, accept).await;
    let whole = site.link.traffic().down;

    site.go_offline().await;
    site.maps.put("item-0001", "changed").await;
    site.maps.delete("item-0002").await;
    site.maps.put("new", "1").await;
    if compact {
        cluster.compact().await;
    }
    site.go_online().await;
    watch.expect(&["MODIFIED item-0001", "DELETED item-0002", "ADDED new"]).await;
    site.maps.put("after", "1").await;
    watch.expect(&["ADDED after"]).await;
    client.converges(&site.upstream).await;
    assert_eq!(client.lists(), 1);
    let difference = site.link.traffic().down - whole;
    assert!(difference < whole / 8, "{difference} bytes, against {whole} for everything");

    // Nor is the view fetched again after a restart.
    site.stop().await;
    site.maps.delete("item-0003").await;
    if compact {
        cluster.compact().await;
    }
    let before = site.link.traffic().down;
    site.agent.restart().await;
    client.converges(&site.upstream).await;
    let difference = site.link.traffic().down - before;
    assert!(difference < whole / 8, "{difference} bytes, against {whole} for everything");
}

#[tokio::test]
async fn only_the_difference_crosses_the_link_after_an_outage() {
    for accept in ENCODINGS {
        only_the_difference_crosses(Cluster::shared().await, accept, false).await;
    }
}

#[tokio::test]
async fn only_the_difference_crosses_the_link_after_a_compaction() {
    let cluster = Cluster::builder().without_watch_cache().start().await;
    for accept in ENCODINGS {
        only_the_difference_crosses(&cluster, accept, true).await;
    }

    // When everything has changed the hub lists again, but its clients still need not.
    let site = Site::on(&cluster, |agent| agent).await;
    site.maps.fill("item", 30, 10).await;
    let client = Reflector::start(&site.hub, &site.maps.path, JSON, Style::Plain);
    client.converges(&site.upstream).await;
    let mut reborn = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    site.go_offline().await;
    site.maps.delete("item-0000").await;
    site.maps.fill("item", 30, 20).await;
    cluster.compact().await;
    site.go_online().await;
    client.converges(&site.upstream).await;
    assert_eq!(client.lists(), 1);

    // A client that breaks off in the middle of the difference must not lose the rest.
    let events = reborn.take(29).await;
    site.maps.put("marker", "1").await;
    let path = site.maps.query(&format!("resourceVersion={}", events[9].object.version));
    let mut resumed = Events::open(&site.hub, &path, JSON).await;
    let mut rest = Vec::new();
    while rest.last().is_none_or(|last: &Event| last.object.name != "marker") {
        rest.push(resumed.next().await);
        if rest[0].is_expiry() {
            return;
        }
    }
    assert!(events[10..].iter().all(|event| rest.contains(event)), "{rest:?}");
}

#[tokio::test]
async fn trouble_with_etcd_neither_hangs_nor_misleads_clients() {
    let cluster = Cluster::start().await;
    let site = Site::on(&cluster, Site::impatient).await;
    site.maps.fill("early", 2, 10).await;
    let backup = cluster.backup();
    // Enough writes that the restored cluster does not catch up with the cursor by itself.
    site.maps.fill("late", 100, 10).await;
    site.maps.put("early-0000", "late").await;
    site.maps.settle().await;
    let client = Reflector::start(&site.hub, &site.maps.path, PREFER_PROTOBUF, Style::Plain);
    client.converges(&site.upstream).await;
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    let future = list(&site.hub, &site.maps.path, JSON).await;
    let unwatched = site.maps.query("labelSelector=group%3Dlate");
    assert_eq!(list(&site.hub, &unwatched, JSON).await.items.len(), 100);
    let recorded = site.hub.get(&site.maps.item("early-0000")).await;

    // The API server still answers, but not with anything that is stored.
    cluster.pause_etcd();
    assert_eq!(site.hub.get(&site.maps.item("early-0000")).await, recorded);
    cluster.resume_etcd();

    // A new API server's watch cache has no history, which must not reach clients either.
    site.go_offline().await;
    site.maps.put("missed", "1").await;
    cluster.restart_api_server().await;
    site.go_online().await;
    watch.expect(&["ADDED missed"]).await;
    client.converges(&site.upstream).await;
    assert_eq!(client.lists(), 1);

    site.go_offline().await;
    cluster.restore(&backup).await;
    site.go_online().await;
    let event = watch.next().await;
    assert!(event.is_expiry(), "{event:?}");
    client.converges(&site.upstream).await;
    let path = site.maps.query(&format!("resourceVersion={}", future.version));
    let event = Events::open(&site.hub, &path, JSON).await.next().await;
    assert!(event.is_expiry(), "a watch from the lost future got {event:?}");
    assert!(list(&site.upstream, &unwatched, JSON).await.items.is_empty());
    site.assert_not_stale(&unwatched).await;
    site.maps.put("restored", "1").await;
    client.converges(&site.upstream).await;
    let wanted = list(&site.upstream, &site.maps.path, JSON).await;
    site.view_catches_up(&site.maps.path, JSON).await;

    site.reboot_offline().await;
    assert_eq!(list(&site.hub, &site.maps.path, JSON).await, wanted);
    let path = site.maps.item("early-0000");
    assert_eq!(site.hub.get(&path).await, site.upstream.get(&path).await);
}

/// Gives a user a priority level with one seat and no queue.
async fn ration(site: &Site<'_>) {
    let (name, base) = (&site.name, "/apis/flowcontrol.apiserver.k8s.io/v1");
    site.upstream.create(&format!("{base}/prioritylevelconfigurations"), Storm::level(name)).await;
    let rule = json!({
        "subjects": [{"kind": "User", "user": {"name": name}}],
        "resourceRules": [
            {"verbs": ["*"], "apiGroups": [""], "resources": ["configmaps"], "namespaces": ["*"]},
        ],
    });
    let spec = json!({"priorityLevelConfiguration": {"name": name}, "rules": [rule]});
    let schema = json!({"metadata": {"name": name}, "spec": spec});
    site.upstream.create(&format!("{base}/flowschemas"), schema).await;
}

fn second_of_day(request: &Value) -> f64 {
    let time = request["requestReceivedTimestamp"].as_str().unwrap();
    let parts = time[11..].trim_end_matches('Z').split(':');
    parts.fold(0.0, |total, part| total * 60.0 + part.parse::<f64>().unwrap())
}

#[tokio::test]
async fn an_overloaded_api_server_is_given_the_pause_that_it_asks_for() {
    let cluster = Cluster::shared().await;
    let site = Site::as_user(cluster, |name| User::new(name, &[]), |agent| agent).await;
    grant(cluster, &site.namespace, &site.name, &["list", "watch", "create"]).await;
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    site.go_offline().await;
    site.maps.put("during", "1").await;
    ration(&site).await;

    // Writes whose bodies trickle in keep the seat taken.
    let trickle = Link::to(cluster);
    trickle.throttle(Some(20_000));
    let user = cluster.api(&User::new(&site.name, &[])).with_header("user-agent", "rival");
    let (slow, path) = (user.at(&trickle.url()), site.maps.path.clone());
    let mut rivals = tokio::task::JoinSet::new();
    eventually("the seat to be taken", async || {
        let request = slow.request("POST", &path).header("content-type", JSON);
        rivals.spawn(request.body(vec![b' '; 2 << 20]).try_send());
        tokio::time::sleep(Duration::from_millis(500)).await;
        user.status(&path).await == 429
    })
    .await;

    site.go_online().await;
    // An attempt is a watch and a list that checks its cursor, sent together.
    let refusals = eventually("three refusals", async || {
        let mut requests = site.requests();
        requests.retain(|one| one["responseStatus"]["code"] == 429 && one["userAgent"] != "rival");
        let kinds: (Vec<_>, Vec<_>) = requests.into_iter().partition(|one| one["verb"] == "watch");
        (kinds.0.len().max(kinds.1.len()) >= 3).then_some([kinds.0, kinds.1])
    })
    .await;
    // Either of the two may be received late, so the pauses are counted from the first of all.
    let all = refusals.iter().flatten();
    let first = all.min_by_key(|one| one["requestReceivedTimestamp"].as_str()).unwrap();
    for (pauses, refusal) in refusals.iter().flat_map(|of_one_kind| (0..).zip(of_one_kind)) {
        let time = (second_of_day(refusal) - second_of_day(first)).rem_euclid(86_400.0);
        assert!(time >= f64::from(pauses), "{pauses} pauses took {time} s: {refusals:?}");
    }
    let write = site.hub.request("POST", &path).json(&json!({"metadata": {"name": "a"}}));
    let write = write.send().await;
    assert!(write.status == 429 && !write.header("retry-after").is_empty(), "{write:?}");

    trickle.refuse();
    watch.expect(&["ADDED during"]).await;
}

#[tokio::test]
async fn an_object_that_changed_many_times_does_not_cross_the_link_as_often() {
    const SIZE: usize = 100_000;
    const CHANGES: usize = 40;
    let site = Site::start().await;
    site.maps.put("busy", "1").await;
    let client = Reflector::start(&site.hub, &site.maps.path, JSON, Style::Plain);
    client.converges(&site.upstream).await;
    site.go_offline().await;
    for change in 0..CHANGES {
        site.maps.put("busy", &noise(change, SIZE)).await;
    }
    let before = site.link.traffic().down;
    site.go_online().await;
    client.converges(&site.upstream).await;
    assert_eq!(client.lists(), 1);
    let crossed = (site.link.traffic().down - before) as usize;
    assert!(crossed < SIZE * CHANGES / 3, "{crossed} bytes");
}
