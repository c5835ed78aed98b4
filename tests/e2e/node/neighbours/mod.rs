//! Three real nodes in one pool, which share one stream, vouch for each other, and serve each other offline.

mod sharing;

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::ensure;
use bothy_api::{heartbeat::DELEGATED, hub_leader, pools::NODE_POOL};
use bothy_tests::{Api, ControllerManager, Meter, Node, Site, WebPod, eventually, in_some_round};
use futures::future::join_all;
use serde_json::{Value, json};

use super::autonomy::{TIMEOUT, evicted, outlast_the_timeout, tainted};
use crate::manager::heartbeats::has_taints;

const POOL: &str = "site";
const POOLS: &str = "/apis/apps.openyurt.io/v1beta2/nodepools";
const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices";
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
/// A node of another pool, with no machine.
const STRANGER: &str = "stranger";

/// The plain port, from [inside](Node::inside) a node.
fn hub() -> Api {
    Api::plain("http://127.0.0.1:10261").with_header("user-agent", "kube-proxy/v1")
}

fn slices_of(service: &str) -> String {
    format!("{SLICES}?labelSelector=kubernetes.io/service-name={service}&resourceVersion=0")
}

/// A node, and its pod. The pod and its Service have the node's name.
struct Member<'a> {
    node: &'a Node<'a>,
    pod: WebPod<'a>,
}

impl<'a> Member<'a> {
    async fn on(node: &'a Node<'a>) -> Self {
        let pod = WebPod::create(node, node.name(), 8000).await;
        pod.ready().await;
        Self { node, pod }
    }

    async fn address(&self) -> String {
        self.pod.serving().await;
        self.pod.run("hostname -i").await.unwrap().trim().into()
    }

    /// Waits until the control plane's slice has the pod as ready, at the address that it has now.
    async fn is_published(&self) {
        let (api, address) = (self.node.cluster().admin(), self.address().await);
        eventually(&format!("{} to be ready at {address}", self.pod.name()), async || {
            let slices = api.get(&slices_of(self.pod.name())).await;
            let endpoint = &slices["items"][0]["endpoints"][0];
            let is_ready = endpoint["conditions"]["ready"] == true;
            ensure!(is_ready && endpoint["addresses"][0] == address, "{endpoint}");
            Ok(())
        })
        .await;
    }

    /// Waits until the pod's connections to a Service are answered by just these members' pods.
    async fn reaches(&self, cluster_ip: &str, wanted: &[&Member<'_>]) {
        let wanted =
            BTreeSet::from_iter(wanted.iter().map(|it| format!("{} config", it.pod.name())));
        eventually(&format!("{} to get {wanted:?} at {cluster_ip}", self.pod.name()), async || {
            let mut answers = BTreeSet::new();
            // kube-proxy picks at random, and misses one of two so often once in a million.
            for _ in 0..20 {
                answers.insert(self.pod.fetch(cluster_ip, 80, "/config/text").await?);
            }
            ensure!(answers == wanted, "{answers:?}");
            Ok(())
        })
        .await;
    }
}

async fn create_pools(api: &Api) {
    eventually("the CRD", async || api.try_get(POOLS).await).await;
    for name in [POOL, "elsewhere"] {
        let pool = json!({
            "apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "metadata": {"name": name},
            "spec": {"type": "Edge", "interConnectivity": true, "enableLeaderElection": true},
        });
        api.create(POOLS, pool).await;
    }
    let metadata = json!({"name": STRANGER, "labels": {NODE_POOL: "elsewhere"}});
    let status = json!({"addresses": [{"type": "InternalIP", "address": "10.200.0.19"}]});
    api.create("/api/v1/nodes", json!({"metadata": metadata, "status": status})).await;
}

/// Waits until the pool has so many members and a leader, and names that.
async fn leader_of(api: &Api, members: usize) -> String {
    let path =
        format!("/api/v1/namespaces/kube-system/configmaps/{}", hub_leader::config_map(POOL));
    eventually("a leader", async || {
        let data = api.try_get(&path).await?["data"].take();
        let named = |key: &str| hub_leader::parse(data[key].as_str().unwrap_or_default());
        let (mut leaders, all) = (named(hub_leader::LEADERS), named(hub_leader::MEMBERS));
        ensure!(leaders.len() == 1 && all.len() == members, "{data}");
        Ok(leaders.pop_first().unwrap().0)
    })
    .await
}

/// Both lose the control plane, and `killed` its kubelet too. Its hub runs on, and must not speak for it.
async fn a_cut_off_node_keeps_its_pods_and_a_killed_one_does_not(
    voucher: &Member<'_>,
    cut: &Member<'_>,
    killed: &Member<'_>,
) {
    let (cluster, name) = (cut.node.cluster(), cut.node.name());
    let (api, life) = (cluster.admin(), cut.pod.serving().await);
    cut.node.cut();
    killed.node.cut();
    killed.node.kill("kubelet").await;
    voucher.node.ready().await;
    has_taints(&api, name, &["NoSchedule"]).await;
    let lease = api.get(&format!("{LEASES}/{name}")).await;
    assert_eq!(lease["metadata"]["annotations"][DELEGATED], "true");

    tainted(&api, killed.node.name()).await;
    // Evictions begin only now, so that a stall before the first heartbeat costs no pod. They need an
    // index of pods, which the DaemonSet controller makes.
    for member in [voucher, cut] {
        eventually(&format!("{} to count as reachable", member.node.name()), async || {
            let node = api.get(&format!("/api/v1/nodes/{}", member.node.name())).await;
            !node["spec"]["taints"].to_string().contains("node.kubernetes.io/")
        })
        .await;
    }
    let evictions = ControllerManager::builder(cluster)
        .controller("taint-eviction-controller")
        .controller("daemonset")
        .spawn();
    tokio::join!(evicted(&api, killed.pod.name()), outlast_the_timeout(&api, killed.node.name()));
    cut.node.ready().await;
    cut.is_published().await;
    voucher.pod.serving().await;
    voucher.reaches(cut.pod.cluster_ip(), &[cut]).await;
    has_taints(&api, name, &["NoSchedule"]).await;
    drop(evictions);

    cut.node.heal();
    has_taints(&api, name, &[]).await;
    assert_eq!(cut.pod.ready().await["metadata"].get("deletionTimestamp"), None);
    assert_eq!(cut.pod.serving().await, life);
}

/// Makes a Service for the pods of these members, and returns its address once it leads to them.
async fn service_for(members: &[&Member<'_>]) -> String {
    let api = members[0].node.cluster().admin();
    for member in members {
        api.patch(&member.pod.path(), json!({"metadata": {"labels": {"tier": "web"}}})).await;
    }
    let spec = json!({"selector": {"tier": "web"}, "ports": [{"port": 80, "targetPort": 8000}]});
    let service = json!({"metadata": {"name": "both"}, "spec": spec});
    let service = api.create("/api/v1/namespaces/default/services", service).await;
    service["spec"]["clusterIP"].as_str().unwrap().into()
}

/// `third` is cut off already.
async fn services_span_the_pool_after_an_offline_reboot(
    pair: [&Member<'_>; 2],
    third: &Member<'_>,
    both: &str,
) {
    let [one, other] = pair;
    tokio::join!(one.is_published(), other.is_published());
    tokio::join!(one.reaches(both, &pair), other.reaches(both, &pair));
    let old = [one.address().await, other.address().await];
    let nodes = [one.node, other.node, third.node];
    join_all(nodes.map(Node::committed)).await;
    pair.iter().for_each(|member| member.node.cut());
    nodes.into_iter().for_each(Node::power_off);
    join_all(nodes.map(Node::power_on)).await;

    for (member, old) in pair.into_iter().zip(old) {
        assert_ne!(member.address().await, old);
    }
    one.reaches(other.pod.cluster_ip(), &[other]).await;
    tokio::join!(other.reaches(both, &pair), third.reaches(both, &pair));
}

async fn a_dead_nodes_endpoints_are_dropped(dead: &Member<'_>, living: &Member<'_>, both: &str) {
    dead.node.power_off();
    living.reaches(both, &[living]).await;
}

async fn upstreams_data_takes_over_on_reconnect(member: &Member<'_>, both: &str) {
    member.node.heal();
    member.is_published().await;
    member.reaches(both, &[member]).await;
    let (api, slices) = (member.node.cluster().admin(), slices_of("both"));
    eventually("the hub to serve the control plane's endpoints", async || {
        let served: Value = member.node.inside(hub().try_get(&slices)).await?["items"].take();
        ensure!(served == api.get(&slices).await["items"], "{served}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_pool_of_three_nodes_acts_as_one_site() {
    let begun = Instant::now();
    let passed = |what: &str| println!("{what} after {:.0?}", begun.elapsed());
    let site = Site::builder()
        .with_manager()
        .api_server_flag(&format!("--default-unreachable-toleration-seconds={TIMEOUT}"))
        .controller_flag("--node-startup-grace-period=1h")
        .controller_flag("--node-eviction-rate=100")
        .controller_flag("--unhealthy-zone-threshold=1");
    let Some(site) = site.or_skip().await else { return };
    let api = site.cluster().admin();
    tokio::join!(create_pools(&api), sharing::create_slice(&api));
    let start = async |name: &str| {
        let node =
            site.node(name).label(NODE_POOL, POOL).agent_flag("--heartbeat-interval-seconds=2");
        // Offline, kubelet pauses for up to 7 s between its tries.
        node.agent_flag("--kubelet-health-grace-period=10s").start().await
    };

    let first = start("first").await;
    let mut meters = vec![Meter::on(&first)];
    leader_of(&api, 1).await;
    let alone =
        in_some_round("the whole churn", async |_| sharing::link_bytes(&[&first], &meters).await)
            .await;
    let (second, third) = tokio::join!(start("second"), start("third"));
    meters.extend([&second, &third].map(Meter::on));
    let (mut nodes, leader) = ([&first, &second, &third], leader_of(&api, 3).await);
    nodes.sort_by_key(|node| node.name() != leader);
    let members = join_all(nodes.map(Member::on)).await;
    let [leader, cut, killed] = &members[..] else { unreachable!() };
    let both = service_for(&[leader, cut]).await;
    passed("the pool is up");

    Box::pin(sharing::only_members_get_an_answer(leader.node, cut.node, STRANGER)).await;
    Box::pin(sharing::three_nodes_cost_the_link_little_more_than(alone, &nodes, &meters)).await;
    Box::pin(sharing::the_leaders_death_loses_no_event(leader.node, &nodes[1..])).await;
    passed("sharing holds");

    leader.node.power_on().await;
    Box::pin(a_cut_off_node_keeps_its_pods_and_a_killed_one_does_not(leader, cut, killed)).await;
    passed("vouching holds");

    Box::pin(services_span_the_pool_after_an_offline_reboot([leader, cut], killed, &both)).await;
    Box::pin(a_dead_nodes_endpoints_are_dropped(leader, cut, &both)).await;
    Box::pin(upstreams_data_takes_over_on_reconnect(cut, &both)).await;
    passed("Services hold");
}
