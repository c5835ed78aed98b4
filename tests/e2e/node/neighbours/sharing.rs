//! One stream over the link: its bytes, its survival of the leader, and who may have it.

use anyhow::{Result, ensure};
use bothy_tests::decode::{Events, PREFER_PROTOBUF};
use bothy_tests::{Api, Meter, Node, User, eventually, in_some_round};
use futures::future::join_all;
use serde_json::{Value, json};

use super::{SLICES, hub};

const EVERYWHERE: &str = "/apis/discovery.k8s.io/v1/endpointslices";
/// With these, the churn dwarfs all that kubelets send meanwhile.
const CHANGES: usize = 60;
const ENDPOINTS: usize = 200;

/// Replaces all endpoints of a slice that no Service has, so often. Returns its versions.
async fn churn(api: &Api, changes: usize) -> Vec<String> {
    let (api, mut versions) = (api.keep_alive(), Vec::new());
    for _ in 0..changes {
        let endpoint = |number: usize| {
            let [name, uid] = [(); 2].map(|()| format!("{:032x}", fastrand::u128(..)));
            let pod = json!({"kind": "Pod", "namespace": "default", "name": name, "uid": uid});
            json!({"addresses": [format!("10.9.{}.{number}", fastrand::u8(..))], "targetRef": pod})
        };
        let slice = json!({
            "metadata": {"name": "churn"},
            "addressType": "IPv4",
            "endpoints": Value::from_iter((0..ENDPOINTS).map(endpoint)),
        });
        let put = api.request("PUT", &format!("{SLICES}/churn")).json(&slice).send().await;
        versions.push(
            put.success().unwrap().json()["metadata"]["resourceVersion"].as_str().unwrap().into(),
        );
    }
    versions
}

/// A watch on a node's hub, beside kube-proxy's.
struct Watcher<'a>(&'a Node<'a>, Events);

impl<'a> Watcher<'a> {
    async fn on(node: &'a Node<'a>) -> Self {
        Self(node, node.inside(Events::after_list(&hub(), EVERYWHERE, PREFER_PROTOBUF)).await)
    }

    /// The versions of the churned slice that it is told of, up to the last of `versions`.
    async fn told(&mut self, versions: &[String]) -> Vec<String> {
        let mut told = Vec::new();
        while told.last() != versions.last() {
            let object = self.1.take(1).await.remove(0).object;
            told.extend((object.name == "churn").then_some(object.version));
        }
        told
    }
}

/// Opens a watch on each node, and returns once all have caught up.
async fn watchers<'a>(nodes: &[&'a Node<'a>]) -> Vec<Watcher<'a>> {
    let mut all = join_all(nodes.iter().map(|node| Watcher::on(node))).await;
    let mark = churn(&nodes[0].cluster().admin(), 1).await;
    for watcher in &mut all {
        watcher.told(&mark).await;
    }
    all
}

pub async fn create_slice(api: &Api) {
    api.create(SLICES, json!({"metadata": {"name": "churn"}, "addressType": "IPv4"})).await;
}

/// What crosses these nodes' links while the churn reaches all of them. It fails if a hub leapt over a
/// part, as one rightly does after a busy machine has taken its link down.
pub async fn link_bytes(nodes: &[&Node<'_>], meters: &[Meter]) -> Result<u64> {
    let bytes = || meters.iter().map(Meter::bytes).sum::<u64>();
    let mut watchers = watchers(nodes).await;
    let before = bytes();
    let versions = churn(&nodes[0].cluster().admin(), CHANGES).await;
    let told = join_all(watchers.iter_mut().map(|watcher| watcher.told(&versions))).await;
    ensure!(told.iter().all(|told| *told == versions), "{told:?} of {versions:?}");
    Ok(bytes() - before)
}

pub async fn three_nodes_cost_the_link_little_more_than(
    one: u64,
    nodes: &[&Node<'_>],
    meters: &[Meter],
) {
    // A follower rightly turns to the control plane while a busy machine holds up its leader.
    in_some_round("one stream for the pool", async |_| {
        let three = link_bytes(nodes, meters).await?;
        let ratio = three as f64 / one as f64;
        println!(
            "link bytes for the churn: {one} with one node, {three} with three: {ratio:.3} times"
        );
        ensure!(ratio <= 1.2, "{three} bytes against {one}");
        Ok(())
    })
    .await;
}

pub async fn only_members_get_an_answer(leader: &Node<'_>, member: &Node<'_>, stranger: &str) {
    let cluster = leader.cluster();
    let ask = async |client: &Api, path: &str| {
        let request = leader.multiplexer(client).request("GET", path);
        member.inside(request.header("accept", PREFER_PROTOBUF).try_send()).await
    };
    let own = cluster.api(&User::node(member.name()));
    let answer = eventually("a member's answer", async || ask(&own, EVERYWHERE).await?.success());
    assert!(answer.await.text().contains("churn"));
    for (who, client, path) in [
        ("a node of another pool", &cluster.api(&User::node(stranger)), EVERYWHERE),
        ("a caller with no certificate", &cluster.anonymous(), EVERYWHERE),
        ("a member that asks for Secrets", &own, "/api/v1/secrets"),
    ] {
        // An error is a refused handshake.
        if let Ok(reply) = ask(client, path).await {
            assert!(matches!(reply.status, 401 | 403 | 404), "{who} got {reply:?}");
        }
    }
}

pub async fn the_leaders_death_loses_no_event(leader: &Node<'_>, followers: &[&Node<'_>]) {
    let (api, mut watchers) = (leader.cluster().admin(), watchers(followers).await);
    let mut versions = churn(&api, 10).await;
    // Some of those are still on their way, and no follower is told.
    leader.power_off();
    versions.extend(churn(&api, 10).await);
    for watcher in &mut watchers {
        assert_eq!(watcher.told(&versions).await, versions, "on {}", watcher.0.name());
    }
}
