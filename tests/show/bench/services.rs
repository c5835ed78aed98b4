//! A cluster with many Services, and the reads that kubelet and kube-proxy make of it.

use std::collections::BTreeSet;

use bothy_tests::{Api, PROTOBUF, Reply, Stream};
use bothy_wire::{Encoding, FrameSplitter, ListSplitter, Meta};
use bytes::Bytes;
use futures::StreamExt;
use serde_json::{Value, json};

pub const COUNT: usize = 5000;
const SERVICES: &str = "/api/v1/namespaces/default/services";
const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
const PROXIED: &str = "labelSelector=%21service.kubernetes.io%2Fheadless%2C%21service.kubernetes.io%2Fservice-proxy-name";

/// Creates [`COUNT`] Services, each with an EndpointSlice of three pods.
pub async fn create(api: &Api) {
    let api = &api.keep_alive();
    let one = async |number| {
        api.create(SERVICES, service(number)).await;
        api.create(SLICES, slice(number)).await;
        if number % 1000 == 0 {
            eprintln!("    {number} of {COUNT}");
        }
    };
    futures::stream::iter(1..=COUNT).for_each_concurrent(16, one).await;
}

/// Waits for the agent's `Autonomy` condition, which would otherwise change the Node under a comparison.
pub async fn wait_for_own_node(api: &Api) {
    let is_reported = async || {
        let list = Informer::own_node().list(api).await.unwrap();
        list.body.windows(8).any(|text| text == b"Autonomy")
    };
    bothy_tests::eventually("the agent's condition", is_reported).await;
}

/// Changes the first Service and its EndpointSlice.
pub async fn touch(api: &Api) {
    for path in [SERVICES, SLICES] {
        let patch = json!({"metadata": {"annotations": {"touched": "yes"}}});
        api.patch(&format!("{path}/service-1"), patch).await;
    }
}

fn service(number: usize) -> Value {
    let name = format!("service-{number}");
    json!({
        "metadata": {"name": name, "labels": {"app": name}},
        "spec": {
            "clusterIP": format!("10.96.{}.{}", 1 + number / 250, 1 + number % 250),
            "selector": {"app": name},
            "ports": [{"name": "http", "port": 80, "targetPort": 8080}],
        },
    })
}

fn slice(number: usize) -> Value {
    let name = format!("service-{number}");
    let endpoint = |replica| {
        let random = |length| -> String { (0..length).map(|_| fastrand::digit(16)).collect() };
        let (pod, uid) = (format!("{name}-{}", random(15)), [8, 4, 4, 4, 12].map(random).join("-"));
        json!({
            "addresses": [format!("10.{replica}.{}.{}", number / 250, 1 + number % 250)],
            "conditions": {"ready": true, "serving": true, "terminating": false},
            "nodeName": format!("node-{}", (number + replica) % 500),
            "targetRef": {"kind": "Pod", "namespace": "default", "name": pod, "uid": uid},
        })
    };
    json!({
        "metadata": {"name": name, "labels": {"app": name, "kubernetes.io/service-name": name}},
        "addressType": "IPv4",
        "ports": [{"name": "http", "port": 8080}],
        "endpoints": [endpoint(1), endpoint(2), endpoint(3)],
    })
}

/// One informer of kubelet or kube-proxy.
pub struct Informer {
    client: &'static str,
    query: String,
}

impl Informer {
    /// The first that kubelet waits for.
    pub fn own_node() -> Self {
        Self { client: "kubelet", query: "/api/v1/nodes?fieldSelector=metadata.name%3Dedge".into() }
    }

    /// Those that grow with the number of Services. Each client has its own selectors.
    pub fn large() -> [Self; 3] {
        let services = "/api/v1/services?fieldSelector=spec.clusterIP%21%3DNone";
        let slices = format!("/apis/discovery.k8s.io/v1/endpointslices?{PROXIED}");
        [
            Self { client: "kubelet", query: services.into() },
            Self { client: "kube-proxy", query: format!("{services}&{PROXIED}") },
            Self { client: "kube-proxy", query: slices },
        ]
    }

    pub async fn list(&self, api: &Api) -> anyhow::Result<Reply> {
        self.request(api, "limit=500&resourceVersion=0").try_send().await
    }

    /// The objects that the API server has now.
    pub async fn truth(&self, upstream: &Api) -> BTreeSet<Bytes> {
        split(self.request(upstream, "").send().await).0
    }

    pub async fn watch(&self, api: &Api, version: &str) -> Stream {
        let query = format!("watch=true&allowWatchBookmarks=true&resourceVersion={version}");
        let stream = self.request(api, &query).stream().await;
        assert_eq!(stream.status, 200, "watching {}", self.query);
        stream
    }

    fn request(&self, api: &Api, more: &str) -> bothy_tests::Request {
        api.request("GET", &format!("{}&{more}", self.query))
            .header("accept", &format!("{PROTOBUF},application/json"))
            .header("accept-encoding", "gzip")
            .header("user-agent", &format!("{}/v1.34.3", self.client))
    }
}

/// A list's items and version.
pub fn split(reply: Reply) -> (BTreeSet<Bytes>, String) {
    let mut splitter = ListSplitter::new(Encoding::Protobuf);
    let items = splitter.push(&reply.success().unwrap().decoded()).unwrap();
    (items.into_iter().collect(), splitter.finish().unwrap().1.resource_version)
}

/// Reads a watch until it tells of [`touch`].
pub async fn hear_of_touch(watch: &mut Stream) {
    let mut splitter = FrameSplitter::new(Encoding::Protobuf);
    loop {
        let chunk = watch.chunk().await.unwrap().expect("a watch ended");
        for event in splitter.push(&chunk).unwrap() {
            if Meta::of_object(Encoding::Protobuf, &event.object).unwrap().name == "service-1" {
                return;
            }
        }
    }
}
