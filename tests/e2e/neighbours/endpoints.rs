//! Hubs that are cut off tell each other of their pods.

use bothy_tests::{JSON, bothy};
use serde_json::{Value, json};

use super::{Pool, slices, write_slice};
use crate::{
    filters::support::{ADDRESSES, Field, Reading, Watchers, shared},
    hub::support::{Events, PREFER_PROTOBUF, Site, pod},
};

const WITH_READINESS: &[Field] =
    &[ADDRESSES[0], &[("endpoints", 2), ("conditions", 2), ("ready", 1)]];

/// Writes a pod's one endpoint, as the control plane would.
async fn publish(home: &Site<'_>, pod: &Value, ip: &str) {
    let known = &pod["metadata"];
    let target = json!({"kind": "Pod", "namespace": home.namespace, "name": known["name"], "uid": known["uid"]});
    let endpoint = json!({
        "addresses": [ip], "nodeName": pod["spec"]["nodeName"], "targetRef": target, "conditions": {"ready": true},
    });
    write_slice(home, known["name"].as_str().unwrap(), json!([endpoint])).await;
}

/// Patches a pod's status through the hub of `node`, as kubelet does.
async fn report(node: &Site<'_>, pod: &Value, ip: &str, ready: &str) -> u16 {
    let [namespace, name] =
        ["namespace", "name"].map(|field| pod["metadata"][field].as_str().unwrap());
    let addresses = json!([{"ip": ip}, {"$patch": "replace"}]);
    let status = json!({"podIP": ip, "podIPs": addresses, "conditions": [{"type": "Ready", "status": ready}]});
    let patch = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status});
    let request = node
        .client("kubelet")
        .request("PATCH", &format!("/api/v1/namespaces/{namespace}/pods/{name}/status"));
    request
        .json(&patch)
        .header("content-type", "application/strategic-merge-patch+json")
        .send()
        .await
        .status
}

#[tokio::test]
async fn endpoints_follow_what_each_neighbour_says_of_its_own_pods_until_upstream_is_back() {
    let pool =
        Pool::start(shared().await, 3, |agent| agent.flag("kubelet-health-grace-period", "10s"))
            .await;
    let [home, near, far] = &pool.hubs[..] else { unreachable!() };
    pool.configure(json!({"enable-leader-election": "false", "interconnectivity": "true"})).await;
    let mut pods = Vec::new();
    for (name, node, ip) in [
        ("db", &*far.name, "10.1.0.1"),
        ("other", "another-pool", "10.1.0.2"),
        ("web", &near.name, "10.1.0.3"),
    ] {
        pods.push(home.upstream.create(&home.path("pods"), pod(name, node)).await);
        publish(home, pods.last().unwrap(), ip).await;
    }
    let [db, other, web] = &pods[..] else { unreachable!() };
    // In JSON, so that the hub does not expect a kubelet's heartbeats.
    let _pods = Events::after_list(&near.client("kubelet"), &near.node_pods(), JSON).await;
    let _slices =
        Events::after_list(&near.client("kube-proxy"), &slices(home), PREFER_PROTOBUF).await;
    let reading = Reading::new(home.client("kube-proxy"), slices(home), WITH_READINESS);
    let mut proxies =
        Watchers::start(&[&reading], &["db 10.1.0.1 1", "other 10.1.0.2 1", "web 10.1.0.3 1"])
            .await;
    pool.acquainted().await;

    // One node is cut off, and its neighbour is not.
    near.go_offline().await;
    proxies.forbidden = &["10.1.0.66"];
    for (pod, ip) in [(db, "10.1.0.66"), (other, "10.1.0.66"), (web, "10.1.0.7")] {
        assert_eq!(report(near, pod, ip, "False").await, 503);
    }
    proxies.are_told(&["db 10.1.0.1 1", "other 10.1.0.2 1", "web 10.1.0.7 0"]).await;

    // All are, and one dies before the others start again.
    home.agent.committed().await;
    far.agent.kill();
    home.reboot_offline().await;
    assert_eq!(report(near, web, "10.1.0.8", "True").await, 503);
    let apart = ["db", "other 10.1.0.2 1", "web 10.1.0.8 1"];
    let mut proxies = Watchers::start(&[&reading], &apart).await;
    assert_eq!(home.metric("bothy_pool_dead_neighbours").await, 1.0);
    let doctor = bothy(["doctor", "--address", &home.agent.admin_address().to_string()]).await;
    let finding = format!("1 of 2 do not answer, such as {}: nothing listens", far.name);
    assert!(doctor.stdout.contains(&finding), "{doctor:#?}");

    // The old address must not come back while the control plane is still behind.
    proxies.forbidden = &["10.1.0.3", "10.1.0.66"];
    home.go_online().await;
    near.go_online().await;
    proxies.see(&["db 10.1.0.1 1", "other 10.1.0.2 1", "web 10.1.0.8 1"]).await;
    assert_eq!(report(near, web, "10.1.0.8", "True").await, 200);
    publish(home, web, "10.1.0.9").await;
    proxies.see(&["db 10.1.0.1 1", "other 10.1.0.2 1", "web 10.1.0.9 1"]).await;
}
