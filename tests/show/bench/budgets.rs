//! The node role's memory and start-up time, against their budgets.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use bothy_api::pools::NODE_POOL;
use bothy_tests::{Agent, Api, Link, Node, Site, User, WebPod, eventually, in_time};
use bytes::Bytes;
use futures::{StreamExt, future::join_all};
use serde_json::json;
use tokio::time::sleep;

use super::report::{Figure, Goal, Report, Side, mebibytes};
use super::services::{self, COUNT, Informer, Topology, split};

/// How long the agent is left alone before its memory is read.
const IDLE: Duration = Duration::from_secs(30);
const STARTS: usize = 9;
const ABANDONED: usize = 2000;

struct Table<'a>(&'a mut Report);

impl Table<'_> {
    fn memory(&mut self, what: &'static str, bytes: u64, budget: Option<f64>) {
        self.add(what, mebibytes(bytes), "MiB", budget);
    }

    fn time(&mut self, what: &'static str, time: Duration, budget: Option<f64>) {
        self.add(what, time.as_secs_f64() * 1000.0, "ms", budget);
    }

    fn add(&mut self, what: &'static str, value: f64, unit: &'static str, budget: Option<f64>) {
        let goal = budget.map_or(Goal::None, Goal::Budget);
        self.0.record(Figure::new(what, unit, goal), 1, Side::Bothy, value);
    }
}

pub async fn run(report: &mut Report) {
    let mut table = Table(report);
    behind_a_real_node(&mut table).await;
    in_a_pool(&mut table).await;
    with_many_services(&mut table).await;
}

async fn behind_a_real_node(table: &mut Table<'_>) {
    let what = "Idle RSS behind a real kubelet and kube-proxy, with one pod";
    eprintln!("==> Starting a node with one pod, and leaving it idle for {IDLE:?}");
    let site = match Site::start().await {
        Ok(site) => site,
        Err(reason) => return table.0.note(format!("No real node was measured: {reason:#}")),
    };
    let node = site.node("edge").start().await;
    let pod = WebPod::create(&node, "web", 8000).await;
    pod.serving_through_service().await;
    sleep(IDLE).await;
    table.memory(what, node.agent_rss(), Some(12.0));
    table.memory("  its peak, while the node boots", node.agent_peak_rss(), None);

    eprintln!("==> Rebooting it with the link down");
    node.cut();
    let boot = pod.time_reboot().await;
    assert_eq!(pod.read("secret/text").await.unwrap(), "web secret");
    table.time("Power on to the pod's answer, link down", boot, Some(10_000.0));
}

async fn in_a_pool(table: &mut Table<'_>) {
    const POOLS: &str = "/apis/apps.openyurt.io/v1beta2/nodepools";
    eprintln!("==> Starting a pool of three nodes, and leaving it idle for {IDLE:?}");
    let Ok(site) = Site::builder().with_manager().start().await else { return };
    let api = site.cluster().admin();
    eventually("the CRD", async || api.try_get(POOLS).await).await;
    let pool = json!({
        "apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool",
        "metadata": {"name": "site"}, "spec": {"enableLeaderElection": true},
    });
    api.create(POOLS, pool).await;
    let nodes =
        ["one", "two", "three"].map(|name| site.node(name).label(NODE_POOL, "site").start());
    let mut nodes = join_all(nodes).await;
    let leader = eventually("a leader", async || {
        let pool = api.get(&format!("{POOLS}/site")).await;
        pool["status"]["leaderEndpoints"][0]["nodeName"].as_str().map(String::from)
    })
    .await;
    nodes.sort_by_key(|node| node.name() != leader);
    for (place, node) in nodes.iter().enumerate() {
        WebPod::create(node, node.name(), 8000).await.serving_through_service().await;
        reaches(node, "bothy_pool_neighbours", 2.0).await;
        reaches(node, "bothy_pool_led_views", if place == 0 { 0.0 } else { 2.0 }).await;
    }
    sleep(IDLE).await;
    let most = |nodes: &[Node]| nodes.iter().map(Node::agent_rss).max().unwrap();
    table.memory("Idle RSS of the leader of three such nodes", most(&nodes[..1]), Some(12.0));
    table.memory("  of a follower", most(&nodes[1..]), Some(12.0));

    eprintln!("==> Cutting them all off, for {IDLE:?}");
    nodes.iter().for_each(Node::cut);
    join_all(nodes.iter().map(|node| reaches(node, "bothy_link_up", 0.0))).await;
    sleep(IDLE).await;
    table.memory("  of any of them, cut off", most(&nodes), Some(12.0));
}

async fn reaches(node: &Node<'_>, metric: &str, value: f64) {
    let admin = Api::plain("http://127.0.0.1:10267");
    eventually(metric, async || node.inside(admin.metric(metric)).await == Some(value)).await;
}

async fn with_many_services(table: &mut Table<'_>) {
    eprintln!("==> Creating {COUNT} Services and {COUNT} EndpointSlices");
    let cluster = services::cluster(COUNT, Topology::None).await;
    let upstream = cluster.admin();

    eprintln!("==> Listing and watching them as kubelet and kube-proxy do, for {IDLE:?}");
    let link = Link::to(&cluster);
    let kubeconfig = cluster.kubeconfig(&User::node("edge"));
    let agent = Agent::builder().node("edge", &link.url(), &kubeconfig).start().await;
    let api = agent.api();
    services::wait_for_own_node(&api).await;
    let follow = async |informer: &Informer, at_least: usize| {
        let (items, version) = split(informer.list(&api).await.unwrap());
        assert!(items.len() >= at_least, "a list has only {} items", items.len());
        assert!(items == informer.truth(&upstream).await, "a list differs from upstream's");
        informer.watch(&api, &version).await.unwrap()
    };
    let (own_node, large) = (Informer::own_node(), Informer::large());
    let _node_watch = follow(&own_node, 1).await;
    let mut watches = futures::future::join_all(large.iter().map(|it| follow(it, COUNT))).await;
    services::touch(&upstream).await;
    for watch in &mut watches {
        services::hear_of_touch(watch).await;
    }
    agent.committed().await;
    sleep(IDLE).await;
    table.memory("RSS with 5,000 Services and 5,000 EndpointSlices", agent.rss(), Some(40.0));
    table.memory("  its peak, while listing", agent.peak_rss(), None);

    eprintln!("==> Opening and abandoning {ABANDONED} watches, and waiting {IDLE:?}");
    abandon_watches(&agent).await;
    sleep(IDLE).await;
    table.memory("  after 2,000 abandoned watches", agent.rss(), None);

    eprintln!(
        "==> Killing and starting the agent {STARTS} times, with upstream refusing connections"
    );
    link.refuse();
    let mut expected = Vec::new();
    for informer in [own_node].into_iter().chain(large) {
        expected.push((informer.truth(&upstream).await, informer));
    }
    let (mut firsts, mut lasts) = (Vec::new(), Vec::new());
    for _ in 0..STARTS {
        let times = time_start(&agent, &expected).await;
        firsts.push(times[0]);
        lasts.push(times[times.len() - 1]);
    }
    firsts.sort();
    lasts.sort();
    table.time(
        "Start to first answer from that store, median of nine",
        firsts[STARTS / 2],
        Some(200.0),
    );
    table.time("  the slowest", firsts[STARTS - 1], None);
    table.time("  to the end of all the large lists, median", lasts[STARTS / 2], None);
    table.memory("  RSS by then", agent.rss(), None);
}

/// Every tenth has a selector, and so a view, of its own.
async fn abandon_watches(agent: &Agent) {
    let api = agent.api();
    let abandon = async |number: usize| {
        let query = format!("watch=true&resourceVersion=0&labelSelector=app%3D{}", number / 10);
        let watch = api.request("GET", &format!("/api/v1/services?{query}")).stream().await;
        assert_eq!(watch.status, 200);
    };
    futures::stream::iter(0..ABANDONED).for_each_concurrent(50, abandon).await;
}

/// From the start of the process to the end of each list, asked for in turn.
async fn time_start(agent: &Agent, expected: &[(BTreeSet<Bytes>, Informer)]) -> Vec<Duration> {
    agent.kill();
    let (api, start) = (agent.api(), Instant::now());
    agent.respawn();
    in_time("the hub to listen", async {
        while tokio::net::TcpStream::connect(agent.address()).await.is_err() {
            sleep(Duration::from_millis(1)).await;
        }
    })
    .await;
    let (mut replies, mut times) = (Vec::new(), Vec::new());
    for (_, informer) in expected {
        replies.push(informer.list(&api).await.unwrap());
        times.push(start.elapsed());
    }
    for (reply, (truth, _)) in replies.into_iter().zip(expected) {
        assert!(split(reply).0 == *truth, "a list from the store differs from upstream's");
    }
    times
}
