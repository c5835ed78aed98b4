//! A cluster with many Services, and the reads that kubelet and kube-proxy make of it.

use std::collections::BTreeSet;

use bothy_tests::{Api, Cluster, PROTOBUF, Reply, Stream};
use bothy_wire::{Encoding, FrameSplitter, ListSplitter, Meta};
use bytes::Bytes;
use serde_json::{Value, json};

use super::stencil::{Stencil, hex, uid};

pub const COUNT: usize = 5000;
pub const NODE: &str = "edge";
pub const SERVICES: &str = "/api/v1/namespaces/default/services";
pub const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
pub const TOPOLOGY_KEYS: &str = "openyurt.io/topologyKeys";
pub const IN_POOL: &str = "openyurt.io/nodepool";
/// Of the 500 nodes, so many are near [`NODE`]. Each slice has one endpoint on them, and two elsewhere.
pub const NEAR_NODES: usize = 10;
const FIRST_LIST: &str = "limit=500&resourceVersion=0";
const ADDRESSES: &str = "/apis/networking.k8s.io/v1/ipaddresses";
const PROXIED: &str = "labelSelector=%21service.kubernetes.io%2Fheadless%2C%21service.kubernetes.io%2Fservice-proxy-name";

/// Which Services keep their traffic in the pool.
#[derive(Clone, Copy, PartialEq)]
pub enum Topology {
    None,
    EvenNumbers,
}

/// Starts a cluster with [`NODE`] and `count` Services, each with an EndpointSlice of three pods.
pub async fn cluster(count: usize, topology: Topology) -> Cluster {
    let cluster = Cluster::builder().flag("--service-cluster-ip-range=10.96.0.0/12").start().await;
    let api = cluster.admin();
    cluster.deploy("rbac/node.yaml").await;
    api.create("/api/v1/nodes", json!({"metadata": {"name": NODE}})).await;

    // The API server makes one of each sort, and the rest are copies of those.
    let mut stencils = Vec::new();
    for number in [2, 1] {
        let parts = Parts::of(number);
        let mut service = service(&parts.name, number == 2 && topology == Topology::EvenNumbers);
        service["spec"]["clusterIP"] = parts.cluster_ip.clone().into();
        api.create(SERVICES, service).await;
        api.create(SLICES, parts.slice()).await;
        let (name, ip, texts) = (&parts.name, &parts.cluster_ip, parts.texts());
        let cut = async |path: String| Stencil::cut(&api, &path, &texts).await;
        stencils.push([
            cut(format!("{ADDRESSES}/{ip}")).await,
            cut(format!("{SERVICES}/{name}")).await,
            cut(format!("{SLICES}/{name}")).await,
        ]);
    }
    let copies = (3..=count).map(|number| {
        let parts = Parts::of(number);
        let (name, texts) = (&parts.name, parts.texts());
        let keys = [
            format!("/registry/ipaddresses/{}", parts.cluster_ip),
            format!("/registry/services/specs/default/{name}"),
            format!("/registry/endpointslices/default/{name}"),
        ];
        let values = stencils[number % 2].iter().map(|stencil| stencil.fill(&texts));
        keys.into_iter().zip(values).collect()
    });
    cluster.plant(copies).await;
    warm(&cluster).await;
    cluster
}

/// Waits until the API server's caches answer, after a start.
pub async fn warm(cluster: &Cluster) {
    let api = cluster.admin();
    for path in [SERVICES, SLICES] {
        let first = format!("{path}?resourceVersion=0&labelSelector=app%3D{}", name(1));
        bothy_tests::eventually("the watch cache", async || api.try_get(&first).await).await;
    }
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
        api.patch(&format!("{path}/{}", name(1)), patch).await;
    }
}

pub fn name(number: usize) -> String {
    format!("service-{number:05}")
}

pub fn node_name(number: usize) -> String {
    format!("node-{number:03}")
}

pub fn service(name: &str, in_pool: bool) -> Value {
    let annotations = if in_pool { json!({TOPOLOGY_KEYS: IN_POOL}) } else { Value::Null };
    json!({
        "metadata": {"name": name, "labels": {"app": name}, "annotations": annotations},
        "spec": {"selector": {"app": name}, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]},
    })
}

/// What tells one Service and its slice from another. Each text has the same length in all.
struct Parts {
    name: String,
    cluster_ip: String,
    /// An address, a node, the end of a pod's name, and its UID.
    endpoints: [[String; 4]; 3],
}

impl Parts {
    fn of(number: usize) -> Self {
        let address = |first: usize| {
            let [high, middle, low] = [number / 22_500, number / 150 % 150, number % 150];
            format!("10.{}.{}.{}", first + high, 100 + middle, 100 + low)
        };
        let endpoints = [0, 1, 2].map(|replica| {
            let far = NEAR_NODES + (number + replica) % (500 - NEAR_NODES);
            let node = if replica == 0 { number % NEAR_NODES } else { far };
            [address(200 + 10 * replica), node_name(node), hex(15), uid()]
        });
        Self { name: name(number), cluster_ip: address(100), endpoints }
    }

    fn texts(&self) -> Vec<&String> {
        [&self.name, &self.cluster_ip].into_iter().chain(self.endpoints.as_flattened()).collect()
    }

    fn slice(&self) -> Value {
        let name = &self.name;
        let endpoints = self.endpoints.each_ref().map(|[address, node, pod, uid]| {
            let pod = format!("{name}-{pod}");
            json!({
                "addresses": [address],
                "conditions": {"ready": true, "serving": true, "terminating": false},
                "nodeName": node,
                "targetRef": {"kind": "Pod", "namespace": "default", "name": pod, "uid": uid},
            })
        });
        json!({
            "metadata": {"name": name, "labels": {"app": name, "kubernetes.io/service-name": name}},
            "addressType": "IPv4",
            "ports": [{"name": "http", "port": 8080}],
            "endpoints": endpoints,
        })
    }
}

/// One informer of a program on the node.
#[derive(Clone)]
pub struct Informer {
    pub client: &'static str,
    pub query: String,
}

impl Informer {
    /// The first that kubelet waits for.
    pub fn own_node() -> Self {
        let query = format!("/api/v1/nodes?fieldSelector=metadata.name%3D{NODE}");
        Self { client: "kubelet", query }
    }

    /// Those of kubelet and kube-proxy that grow with the number of Services.
    pub fn large() -> [Self; 3] {
        [Self::services("kubelet"), Self::services("kube-proxy"), Self::slices("kube-proxy")]
    }

    /// With the selectors that `client` has.
    pub fn services(client: &'static str) -> Self {
        let selectors = match client {
            "kubelet" => "fieldSelector=spec.clusterIP%21%3DNone",
            "kube-proxy" => &format!("fieldSelector=spec.clusterIP%21%3DNone&{PROXIED}"),
            _ => "",
        };
        Self { client, query: format!("/api/v1/services?{selectors}") }
    }

    pub fn slices(client: &'static str) -> Self {
        let selectors = if client == "kube-proxy" { PROXIED } else { "" };
        Self { client, query: format!("/apis/discovery.k8s.io/v1/endpointslices?{selectors}") }
    }

    pub async fn list(&self, api: &Api) -> anyhow::Result<Reply> {
        self.request(api, FIRST_LIST).try_send().await
    }

    /// The path that [`list`](Self::list) asks for.
    pub fn first_list(&self) -> String {
        format!("{}&{FIRST_LIST}", self.query)
    }

    /// The objects that the API server has now.
    pub async fn truth(&self, upstream: &Api) -> BTreeSet<Bytes> {
        split(self.request(upstream, "").send().await).0
    }

    pub async fn watch(&self, api: &Api, version: &str) -> anyhow::Result<Stream> {
        let query = format!("watch=true&allowWatchBookmarks=true&resourceVersion={version}");
        let stream = self.request(api, &query).try_stream().await?;
        anyhow::ensure!(stream.status == 200, "watching {}: {}", self.query, stream.status);
        Ok(stream)
    }

    /// It does not ask for gzip, on which YurtHub would spend time for the sake of loopback.
    fn request(&self, api: &Api, more: &str) -> bothy_tests::Request {
        api.request("GET", &format!("{}&{more}", self.query))
            .header("accept", &format!("{PROTOBUF},application/json"))
            .header("user-agent", &format!("{}/v1.34.3", self.client))
    }
}

/// A list's items and version.
pub fn split(reply: Reply) -> (BTreeSet<Bytes>, String) {
    split_body(&reply.success().unwrap().body)
}

pub fn split_body(body: &[u8]) -> (BTreeSet<Bytes>, String) {
    let mut splitter = ListSplitter::new(Encoding::Protobuf);
    let items = splitter.push(body).unwrap();
    (items.into_iter().collect(), splitter.finish().unwrap().1.resource_version)
}

/// Reads a watch until it tells of [`touch`].
pub async fn hear_of_touch(watch: &mut Stream) {
    let mut splitter = FrameSplitter::new(Encoding::Protobuf);
    loop {
        let chunk = watch.chunk().await.unwrap().expect("a watch ended");
        for event in splitter.push(&chunk).unwrap() {
            if Meta::of_object(Encoding::Protobuf, &event.object).unwrap().name == name(1) {
                return;
            }
        }
    }
}
