//! Writes go upstream or are refused. Only Events wait for the link.

use bothy_tests::{JSON, PROTOBUF, Reply, eventually};
use serde_json::{Value, json};

use super::support::protobuf::{self, message};
use super::support::*;

#[tokio::test]
async fn writes_and_their_refusals_pass_through_unchanged() {
    let site = Site::start().await;
    let object = json!({"metadata": {"name": "a"}, "data": {"value": "1"}, "unknown": true});
    let created = site.hub.request("POST", &site.maps.path).json(&object).send().await;
    assert_eq!(
        (created.status, created.json()),
        (201, site.upstream.get(&site.maps.item("a")).await)
    );
    assert!(created.header("warning").contains("unknown field"));
    for (method, path, body, status) in [
        ("POST", site.maps.path.clone(), object, 409),
        ("POST", site.maps.path.clone(), json!({"metadata": {"name": "Not Valid"}}), 422),
        ("DELETE", site.maps.item("absent"), json!({}), 404),
    ] {
        let ours = site.hub.request(method, &path).json(&body).send().await;
        let theirs = site.upstream.request(method, &path).json(&body).send().await;
        assert_eq!((ours.status, ours.body), (status, theirs.body));
    }
}

#[tokio::test]
async fn writes_offline_are_refused_and_never_sent_later() {
    let site = Site::start().await;
    site.maps.fill("item", 1, 10).await;
    let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
    let before = list(&site.hub, &site.maps.path, JSON).await;
    site.go_offline().await;
    let lease = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/edge";
    for (method, path) in [
        ("POST", site.maps.path.clone()),
        ("PUT", site.maps.item("item-0000")),
        ("PATCH", site.maps.item("item-0000")),
        ("DELETE", site.maps.item("item-0000")),
        ("DELETE", site.maps.path.clone()),
        ("DELETE", site.path("events/any")),
        ("PATCH", site.path("pods/a/status")),
        ("PUT", lease.into()),
        ("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews".into()),
    ] {
        let request = site.client("kubelet").request(method, &path);
        let reply = request.json(&json!({"metadata": {"name": "item-0000"}})).send().await;
        assert_unavailable(&reply, &format!("{method} {path}"));
        assert!(reply.header("retry-after").parse::<u32>().is_ok(), "{method} {path}");
    }
    assert_eq!(list(&site.hub, &site.maps.path, JSON).await, before);
    site.go_online().await;
    site.hub.create(&site.maps.path, json!({"metadata": {"name": "after"}})).await;
    watch.expect(&["ADDED after"]).await;
}

fn event(site: &Site<'_>, name: &str, text: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name, "namespace": site.namespace},
        "involvedObject": {"kind": "Pod", "name": "a", "namespace": site.namespace},
        "message": text,
        "count": 1,
    })
}

async fn post(site: &Site<'_>, event: &Value) -> Reply {
    site.hub.request("POST", &site.path("events")).json(event).send().await
}

#[tokio::test]
async fn events_are_queued_across_a_restart_and_uploaded_in_order() {
    let site = Site::start().await;
    let events = site.path("events");
    assert_eq!(post(&site, &event(&site, "online", "first")).await.status, 201);
    site.go_offline().await;

    let queued = post(&site, &event(&site, "json", "queued")).await;
    assert_eq!((queued.status, &queued.json()["metadata"]["name"]), (201, &json!("json")));
    // Upstream will refuse these two, which must not hold up the rest.
    post(&site, &event(&site, "online", "again")).await;
    post(&site, &event(&site, "not/valid", "never")).await;
    let namespace = site.namespace.as_bytes();
    let fields = [message(&[(1, b"protobuf"), (3, namespace)]), message(&[(2, namespace)])];
    let body = protobuf::seal("v1", "Event", &message(&[(1, &fields[0]), (2, &fields[1])]));
    let request = site.hub.request("POST", &events).header("content-type", PROTOBUF);
    let queued = request.header("accept", PREFER_PROTOBUF).body(body).send().await;
    assert_eq!((queued.status, queued.header("content-type")), (201, PROTOBUF));
    assert_eq!(protobuf::text(protobuf::open(&queued.body).1, &[1, 1]), "protobuf");

    site.reboot_offline().await;
    for count in [2, 3] {
        let request =
            site.hub.request("PATCH", &format!("{events}/json")).json(&json!({"count": count}));
        let patched = request.header("content-type", "application/strategic-merge-patch+json");
        assert_eq!(patched.send().await.success().unwrap().json()["kind"], "Event");
    }
    let modern = json!({
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"name": "modern"},
        "regarding": {"namespace": site.namespace},
        "eventTime": "2020-01-01T00:00:00.000000Z",
        "type": "Normal",
        "action": "Test",
        "reason": "Test",
        "reportingController": "test",
        "reportingInstance": "test",
    });
    site.hub
        .create(&format!("/apis/events.k8s.io/v1/namespaces/{}/events", site.namespace), modern)
        .await;
    let pod = site.hub.with_header("authorization", "Bearer some-token");
    let borrowed = pod.request("POST", &events).json(&event(&site, "borrowed", "")).send().await;
    assert_eq!(borrowed.status, 401, "an Event that is not the node's: {borrowed:?}");
    assert!(site.metric("bothy_hub_queued_events").await >= 4.0);

    site.go_online().await;
    site.metric_reaches("bothy_hub_queued_events", |queued| queued == 0.0).await;
    let uploaded = list(&site.upstream, &events, JSON).await;
    assert_eq!(uploaded.names(), ["json", "modern", "online", "protobuf"]);
    assert_eq!(site.upstream.get(&format!("{events}/json")).await["count"], 3);
    assert_eq!(site.upstream.get(&format!("{events}/online")).await["message"], "first");
    site.reboot_offline().await;
    assert_eq!(site.metric("bothy_hub_queued_events").await, 0.0);
}

#[tokio::test]
async fn the_event_queue_is_bounded_in_count_and_in_bytes() {
    for (count, size, kept) in [(1_050, 1, 1_000.0..=1_000.0), (30, 50_000, 20.0..=20.0)] {
        let site = Site::start().await;
        site.go_offline().await;
        for n in 0..count {
            let reply = post(&site, &event(&site, &format!("event-{n}"), &"x".repeat(size))).await;
            assert!([201, 503].contains(&reply.status), "{reply:?}");
        }
        let queued = site.metric("bothy_hub_queued_events").await;
        assert!(kept.contains(&queued), "{queued} of {count} Events of {size} bytes are queued");
    }
}

#[tokio::test]
async fn an_event_posted_into_a_silent_link_is_uploaded_once_it_returns() {
    let site = Site::with(Site::impatient).await;
    site.link.cut();
    assert_eq!(post(&site, &event(&site, "a", "")).await.status, 201);
    site.link.heal_for_new_connections();
    eventually("the upload", async || site.upstream.try_get(&site.path("events/a")).await).await;
}

#[tokio::test]
async fn what_a_client_has_created_is_not_said_to_be_absent_offline() {
    for accept in ENCODINGS {
        // The absence is known from a get, or from a view that nothing keeps current.
        for from_get in [true, false] {
            let site = Site::start().await;
            let client = site.hub.with_header("accept", accept);
            let reads = [site.maps.item("a"), with(&site.maps.item("a"), "resourceVersion=0")];
            if from_get {
                for path in &reads {
                    assert_eq!(client.status(path).await, 404);
                }
            } else {
                list(&client, &site.maps.path, accept).await;
            }
            let create = client.request("POST", &site.maps.path);
            assert_eq!(create.json(&json!({"metadata": {"name": "a"}})).send().await.status, 201);

            site.reboot_offline().await;
            let wanted = read(&site.upstream, &reads[0], accept).await;
            for path in &reads {
                assert_eq!(read(&client, path, accept).await, wanted, "from a get: {from_get}");
            }
        }
    }
}
