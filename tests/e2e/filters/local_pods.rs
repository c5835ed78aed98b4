//! Endpoints follow the statuses that kubelet cannot write, until the control plane has caught up.

use bothy_tests::{Api, eventually, in_some_round};
use serde_json::{Value, json};

use super::support::{ADDRESSES, Edge, Field, SUBSETS, Watchers};
use crate::hub::support::{Events, PREFER_PROTOBUF, pod};

const WITH_READINESS: &[Field] =
    &[ADDRESSES[0], &[("endpoints", 2), ("conditions", 2), ("ready", 1)]];

/// Writes a ready endpoint for a pod, as the control plane would.
async fn publish(edge: &Edge<'_>, pod: &Value, ip: &str) {
    let Value::Object(known) = &pod["metadata"] else { panic!("{pod}") };
    let (name, node) = (known["name"].as_str().unwrap(), &edge.name);
    let target =
        json!({"kind": "Pod", "namespace": edge.namespace, "name": name, "uid": known["uid"]});
    let conditions = json!({"ready": true, "serving": true});
    let endpoint =
        json!({"addresses": [ip], "nodeName": node, "targetRef": target, "conditions": conditions});
    let subset = json!({"addresses": [{"ip": ip, "nodeName": node, "targetRef": target}]});
    edge.write_endpoints(name, vec![endpoint], subset).await;
}

/// Patches a pod's status as kubelet does, and returns the answer's code.
async fn report(edge: &Edge<'_>, client: &Api, pod: &Value, ip: &str, ready: &str) -> u16 {
    let path = edge.path(&format!("pods/{}/status", pod["metadata"]["name"].as_str().unwrap()));
    let conditions = json!([{"type": "Ready", "status": ready}]);
    let addresses = json!([{"ip": ip}, {"$patch": "replace"}]);
    let status = json!({"podIP": ip, "podIPs": addresses, "conditions": conditions});
    let patch = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status});
    let request = client.request("PATCH", &path).json(&patch);
    request.header("content-type", "application/strategic-merge-patch+json").send().await.status
}

#[tokio::test]
async fn endpoints_have_the_addresses_that_kubelet_could_not_report() {
    let edge = Edge::start(|agent| agent).await;
    let mut pods = Vec::new();
    for (name, ip) in [("db", "10.1.0.1"), ("web", "10.1.0.2")] {
        edge.service(name, "ClusterIP", json!({})).await;
        pods.push(edge.upstream.create(&edge.path("pods"), pod(name, &edge.name)).await);
        publish(&edge, pods.last().unwrap(), ip).await;
    }
    let (kubelet, db, web) = (edge.client("kubelet"), &pods[0], &pods[1]);
    let slices = edge.slices_for("kube-proxy").showing(WITH_READINESS);
    let ready = edge.endpoints_for_coredns().await.showing(&SUBSETS[..1]);
    let mut proxies = Watchers::start(&[&slices], &["db 10.1.0.1 1", "web 10.1.0.2 1"]).await;
    let mut resolvers = Watchers::start(&[&ready], &["db 10.1.0.1", "web 10.1.0.2"]).await;

    edge.go_offline().await;
    // Only the node speaks for its pods, and only for the pod that the endpoint means.
    assert_eq!(report(&edge, &ready.client, db, "10.1.0.66", "True").await, 503);
    let namesake = json!({"metadata": {"name": "db", "uid": "another"}});
    assert_eq!(report(&edge, &kubelet, &namesake, "10.1.0.67", "True").await, 503);
    proxies.forbidden = &["10.1.0.66", "10.1.0.67"];

    assert_eq!(report(&edge, &kubelet, web, "10.1.0.7", "False").await, 503);
    proxies.are_told(&["db 10.1.0.1 1", "web 10.1.0.7 0"]).await;
    resolvers.are_told(&["db 10.1.0.1", "web"]).await;
    assert_eq!(report(&edge, &kubelet, web, "10.1.0.7", "True").await, 503);
    let moved = ["db 10.1.0.1 1", "web 10.1.0.7 1"];
    proxies.are_told(&moved).await;
    resolvers.are_told(&["db 10.1.0.1", "web 10.1.0.7"]).await;
    slices.assert_lists(&moved).await;

    // kubelet may outlive the agent, and not write again for a while.
    in_some_round("the new address in the first answer", async |_| {
        edge.reboot_offline().await;
        slices.gives(&moved).await
    })
    .await;
    let mut proxies = Watchers::start(&[&slices], &moved).await;

    // The old address must not come back while the control plane is still behind.
    proxies.forbidden = &["10.1.0.2"];
    edge.go_online().await;
    assert_eq!(report(&edge, &kubelet, web, "10.1.0.7", "True").await, 200);
    publish(&edge, db, "10.1.0.8").await;
    proxies.see(&["db 10.1.0.8 1", "web 10.1.0.7 1"]).await;
    publish(&edge, web, "10.1.0.9").await;
    proxies.see(&["db 10.1.0.8 1", "web 10.1.0.9 1"]).await;
    ready.comes_to(&["db 10.1.0.8", "web 10.1.0.9"]).await;
}

#[tokio::test]
async fn a_reported_address_holds_until_the_endpoints_have_it() {
    let edge = Edge::start(|agent| agent).await;
    edge.service("web", "ClusterIP", json!({})).await;
    let web = &edge.upstream.create(&edge.path("pods"), pod("web", &edge.name)).await;
    let (kubelet, slices) = (edge.client("kubelet"), edge.slices_for("kube-proxy"));
    let mut pods = Events::after_list(&kubelet, &edge.node_pods(), PREFER_PROTOBUF).await;
    assert_eq!(report(&edge, &kubelet, web, "10.1.0.1", "True").await, 200);
    pods.expect(&["MODIFIED web"]).await;
    publish(&edge, web, "10.1.0.1").await;
    let mut proxies = Watchers::start(&[&slices], &["web 10.1.0.1"]).await;

    // The link goes between the pod's status and its endpoints.
    assert_eq!(report(&edge, &kubelet, web, "10.1.0.2", "True").await, 200);
    proxies.are_told(&["web 10.1.0.2"]).await;
    edge.reboot_offline().await;
    slices.comes_to(&["web 10.1.0.2"]).await;
    let mut proxies = Watchers::start(&[&slices], &["web 10.1.0.2"]).await;

    // The slice is written again, for some other reason, by a controller that is still behind.
    proxies.forbidden = &["10.1.0.1"];
    edge.go_online().await;
    let labels = json!({"metadata": {"labels": {"touched": "yes"}}});
    edge.upstream.patch(&format!("{}/web", edge.slices()), labels).await;
    edge.write_endpoints("witness", Vec::new(), json!({"addresses": [{"ip": "10.1.0.5"}]})).await;
    proxies.see(&["web 10.1.0.2", "witness"]).await;

    // Once they have agreed, the control plane has the last word again.
    publish(&edge, web, "10.1.0.2").await;
    eventually("the note to be dropped", async || {
        edge.agent.metric("bothy_hub_noted_pods").await == Some(0.0)
    })
    .await;
    publish(&edge, web, "10.1.0.1").await;
    slices.comes_to(&["web 10.1.0.1", "witness"]).await;
}
