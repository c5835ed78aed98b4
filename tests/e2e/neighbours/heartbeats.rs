//! A hub that is cut off has a neighbour carry its heartbeat, while its kubelet is alive.

use bothy_api::heartbeat::{BEAT_PREFIX, Beat, CHALLENGE, WATCHED};
use bothy_tests::{User, eventually};
use serde_json::json;

use super::Pool;
use crate::filters::support::shared;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
const SENT: &str = "bothy_pool_heartbeats_sent_total";

#[tokio::test]
async fn a_neighbour_vouches_only_for_a_node_whose_kubelet_is_alive() {
    let pool = Pool::start(shared().await, 2, |agent| {
        agent.flag("kubelet-health-grace-period", "2s").arg("--enable-coordinator")
    })
    .await;
    let [voucher, node] = &pool.hubs[..] else { unreachable!() };
    let [own, theirs] = [node, voucher].map(|hub| format!("{LEASES}/{}", hub.name));
    for hub in &pool.hubs {
        let metadata = json!({"name": hub.name, "annotations": {CHALLENGE: hub.name}});
        hub.upstream.create(LEASES, json!({"metadata": metadata})).await;
    }
    pool.configure(json!({"enable-leader-election": "false"})).await;
    pool.acquainted().await;

    node.go_offline().await;
    let (kubelet, lease) = (node.client("kubelet"), node.upstream.get(&own).await);

    // The voucher's own kubelet comes first.
    let busy = voucher.client("kubelet");
    eventually("a heartbeat to give way", async || {
        busy.get(&theirs).await;
        kubelet.request("PUT", &own).json(&lease).send().await;
        node.agent.log().contains("own Lease is not being renewed")
    })
    .await;
    busy.request("PUT", &theirs).json(&busy.get(&theirs).await).send().await.success().unwrap();
    let beat = eventually("a heartbeat", async || {
        kubelet.request("PUT", &own).json(&lease).send().await;
        let metadata = voucher.upstream.get(&theirs).await["metadata"].take();
        let mut annotations = metadata["annotations"].as_object()?.iter();
        let (_, beat) = annotations.find(|(name, _)| name.starts_with(BEAT_PREFIX))?;
        assert_eq!(metadata["labels"][WATCHED], "true");
        let is_counted = node.metric(SENT).await >= 1.0;
        serde_json::from_str::<Beat>(beat.as_str()?).ok().filter(|_| is_counted)
    })
    .await;
    assert_eq!([&beat.node, &beat.lease.challenge], [&node.name; 2]);
    assert_eq!(beat.lease.version, lease["metadata"]["resourceVersion"]);

    // Other programs' requests are no sign of life.
    eventually("the heartbeats to stop", async || {
        node.client("kubectl").request("GET", &own).send().await;
        let log = node.agent.log();
        let last = log.lines().rfind(|line| line.contains(" for this node"))?;
        // A stalled voucher has ended them first, so they must begin again.
        if last.contains("no neighbour is online") {
            kubelet.request("PUT", &own).json(&lease).send().await;
        }
        last.find("kubelet is silent")
    })
    .await;

    let forged = serde_json::to_string(&Beat { node: voucher.name.clone(), ..beat }).unwrap();
    let words =
        ["--insecure-skip-tls-verify", "create", "--raw", "/bothy.dev/v1/heartbeat", "--filename"];
    let file = node.agent.root_dir().join("beat.json");
    std::fs::write(&file, forged).unwrap();
    let caller = pool.caller(&User::node(&node.name));
    let refusal =
        caller.0.try_run(&[&words[..], &[file.to_str().unwrap()]].concat()).await.unwrap_err();
    assert!(refusal.to_string().contains("only its own heartbeat"), "{refusal}");
}
