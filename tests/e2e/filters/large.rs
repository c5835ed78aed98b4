//! Lists that the API server compresses, and objects larger than any one piece of a stream.

use serde_json::json;

use super::support::{Edge, Field, LISTEN, Reading, TOPOLOGY, Watchers};
use crate::hub::support::{ENCODINGS, noise};

const ANNOTATIONS: &[Field] = &[&[("metadata", 1), ("annotations", 12), ("*", 2)]];

/// The same reading by a client that takes gzip, which the API server must then send.
async fn compressed(edge: &Edge<'_>, reading: Reading) -> Reading {
    let upstream = edge.upstream.with_header("accept-encoding", "gzip");
    for accept in ENCODINGS {
        let reply = upstream.request("GET", &reading.path).header("accept", accept).send().await;
        assert_eq!(reply.header("content-encoding"), "gzip", "{} is too small", reading.path);
    }
    reading.by(&reading.client.with_header("accept-encoding", "gzip"))
}

#[tokio::test]
async fn compressed_lists_and_large_objects_are_filtered_whole() {
    let edge = Edge::start(|agent| agent).await;
    let (mut open, mut confined) = (Vec::new(), Vec::new());
    let nodes =
        Vec::from_iter((0..1000).map(|n| ["a-node-in-a-pool-far-from-here", "near"][n % 2]));
    let near = (1..1000).step_by(2).map(|n| format!(" 10.1.{}.{}", n / 250, n % 250 + 1));
    let near: String = near.collect();
    for (seed, listen) in ["*", "elsewhere", "*", "elsewhere", "*"].into_iter().enumerate() {
        let (name, ballast) = (format!("web-{seed}"), noise(seed, 40 << 10));
        let annotations =
            json!({"ballast": ballast, LISTEN: listen, TOPOLOGY: "openyurt.io/nodepool"});
        edge.service(&name, "NodePort", annotations).await;
        edge.set_endpoints(&name, &nodes).await;
        open.extend((listen == "*").then(|| format!("{name} {ballast} * openyurt.io/nodepool")));
        confined.push(format!("{name}{near}"));
    }
    let services = compressed(&edge, edge.services_for("kube-proxy").showing(ANNOTATIONS)).await;
    let slices = compressed(&edge, edge.slices_for("kube-proxy")).await;
    let mut of_services = Watchers::start(&[&services], &open).await;
    let mut of_slices = Watchers::start(&[&slices], &confined).await;

    let ballast = noise(9, 100 << 10);
    edge.annotate("web-0", json!({"ballast": ballast})).await;
    open[0] = format!("web-0 {ballast} * openyurt.io/nodepool");
    of_services.see(&open).await;
    edge.set_endpoints("web-0", &nodes[..998]).await;
    confined[0] = format!("web-0{}", near.rsplit_once(' ').unwrap().0);
    of_slices.see(&confined).await;
    services.assert_lists(&open).await;
    slices.assert_lists(&confined).await;

    edge.reboot_offline().await;
    services.comes_to(&open).await;
    slices.comes_to(&confined).await;
    // The other tests' hubs need not carry them.
    edge.upstream.delete(&edge.slices()).await;
    edge.upstream.delete(&edge.path("services")).await;
}
