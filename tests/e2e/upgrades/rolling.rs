//! Rolling updates of static pods on three real nodes. Three sets share them, to keep it short.

use std::time::Duration;

use bothy_tests::{Node, Registry, Site, StaticPod, eventually};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::manager::static_sets::Set;

/// Each is named for what is wrong with its second release.
const PODS: [StaticPod; 3] = [
    StaticPod { name: "crash", port: 8101 },
    StaticPod { name: "unready", port: 8102 },
    StaticPod { name: "missing", port: 8103 },
];

struct Rollout<'a> {
    pod: StaticPod,
    set: Set,
    nodes: &'a [Node<'a>],
    /// Of the first version, on each node.
    lives: Vec<String>,
}

#[tokio::test]
async fn bad_releases_stop_at_one_node_and_corrected_ones_roll_one_at_a_time() {
    let Some(site) = Site::builder().with_manager().or_skip().await else { return };
    let registry = Registry::start(&site);
    let start =
        |name| Box::pin(site.node(name).agent_flag("--static-pod-health-timeout=30s").start());
    let nodes = join_all(["north", "south", "west"].map(start)).await;
    let all = join_all(PODS.map(|pod| Box::pin(Rollout::take_over(&site, &nodes, pod)))).await;
    let [crash, unready, missing] = &all[..] else { unreachable!() };

    let mut template = missing.pod.template("v2");
    template["spec"]["containers"][0]["image"] = registry.name("app:absent").into();
    missing.set.change(json!({"template": template})).await;
    missing.halts("ImagePullFailed", 0).await;
    for rollout in [crash, unready] {
        rollout.set.change(json!({"template": rollout.pod.template(rollout.pod.name)})).await;
    }

    // The old manifest comes back with no help from the control plane, which meanwhile holds the node's turn.
    let has_it = |node: &&Node| unready.pod.manifest(node).contains("%s unready");
    let victim = eventually("a node to try the release", async || nodes.iter().find(has_it)).await;
    victim.cut();
    unready.set.says("Complete", "Rolling", &format!("maxUnavailable: {}", victim.name())).await;
    eventually("the old manifest to be back", async || !has_it(&victim)).await;
    unready.pod.serving(victim, "v1").await;
    victim.heal();
    crash.halts("code 3", 1).await;
    unready.halts("NotReady", 1).await;

    // The control plane has yet to notice this cut, so it is this node's turn first.
    victim.ready().await;
    victim.cut();
    let corrected = all.iter().map(async |rollout| {
        rollout.set.change(json!({"template": rollout.pod.template("v3")})).await;
        rollout.set.says("Complete", "Skipping", "2 of 3").await;
        rollout.set.says("Skipping", "Offline", victim.name()).await;
        rollout.pod.serving(victim, "v1").await;
    });
    let finished = async {
        join_all(corrected).await;
        victim.heal();
        for rollout in &all {
            rollout.set.says("Complete", "Complete", "3 of 3").await;
            rollout.set.counts([3, 3, 3]).await;
            join_all(nodes.iter().map(|node| rollout.pod.serving(node, "v3"))).await;
        }
    };
    let mut seen = [false; 3];
    let watched = all.iter().zip(&mut seen).map(|(rollout, seen)| rollout.keeps_the_limit(seen));
    tokio::select! {
        () = Box::pin(finished) => {}
        _ = join_all(watched) => {}
    }
    assert!(seen.contains(&true), "no upgrade was caught in the act");
}

impl<'a> Rollout<'a> {
    /// Makes a set of a pod that was installed by hand.
    async fn take_over(site: &Site, nodes: &'a [Node<'a>], pod: StaticPod) -> Self {
        nodes.iter().for_each(|node| pod.install(node, "v1"));
        let lives = join_all(nodes.iter().map(|node| pod.serving(node, "v1"))).await;
        let set = Set::named(site.cluster(), pod.name).await;
        set.create(
            json!({"template": pod.template("v1"), "upgradeStrategy": {"maxUnavailable": 1}}),
        )
        .await;
        set.says("Complete", "Complete", "3 of 3").await;
        set.says("Guarded", "AgentsAnswer", "").await;
        Self { pod, set, nodes, lives }
    }

    /// Waits for the halt, and checks that one node is named and that all serve the old version.
    async fn halts(&self, cause: &str, restarts: usize) {
        let message = self.set.says("Halted", "UpgradeFailed", cause).await;
        let is_named = |node: &Node| message.contains(&format!(" {} (", node.name()));
        assert_eq!(self.nodes.iter().filter(|node| is_named(node)).count(), 1, "{message}");
        let mut restarted = 0;
        for (node, life) in self.nodes.iter().zip(&self.lives) {
            restarted += usize::from(self.pod.serving(node, "v1").await != *life);
            if is_named(node) {
                self.set
                    .warns("YurtStaticSet Upgrade Failed", &format!("on {} (", node.name()))
                    .await;
            }
        }
        assert_eq!(restarted, restarts, "{message}");
        self.set.counts([3, 3, 0]).await;
        let nodes: Value = self.set.api.get("/api/v1/nodes").await;
        for node in nodes["items"].as_array().unwrap() {
            let order = &node["metadata"]["annotations"]
                [format!("order.bothy.dev/default.{}", self.pod.name)];
            assert!(order.as_str().unwrap().contains("Keep"), "{order}");
        }
    }

    /// Judges by the nodes themselves, and never ends. The manifests are read first: one that is new
    /// and still not served afterwards was not served then either, however long the asking takes.
    async fn keeps_the_limit(&self, has_seen_one: &mut bool) {
        loop {
            let is_new = |node: &&Node| self.pod.manifest(node).contains("%s v3");
            let (changed, mut down) =
                (Vec::from_iter(self.nodes.iter().filter(is_new)), Vec::new());
            for node in changed {
                let is_down = match self.pod.version(node).await {
                    Ok(version) => version != "v3",
                    Err(error) => format!("{error:#}").contains("refused"),
                };
                down.extend(is_down.then_some(node.name()));
            }
            assert!(down.len() <= 1, "{} is being replaced on {down:?}", self.pod.name);
            *has_seen_one |= !down.is_empty();
            sleep(Duration::from_millis(100)).await;
        }
    }
}
