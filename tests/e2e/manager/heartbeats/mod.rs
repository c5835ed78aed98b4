//! delegatelease: which heartbeats count, and what they do to a node.

mod member;

use anyhow::ensure;
use bothy_api::heartbeat::{Beat, CHALLENGE, DELEGATED, TAINT};
use bothy_tests::{Api, Cluster, ControllerManager, Manager, eventually};
use serde_json::{Value, json};

use super::{events, managed, pools::each};
use crate::node::autonomy::readiness;
use member::{BOOT, Member, POOLS, pool};

const VOUCHED: &str = "NodeDelegateLease";
const PODS: &str = "/api/v1/namespaces/default/pods";

/// Waits until the node's taints of the manager's key have just these effects.
pub async fn has_taints(api: &Api, node: &str, effects: &[&str]) {
    eventually(&format!("{node} to have {TAINT} with {effects:?}"), async || {
        let spec = api.get(&format!("/api/v1/nodes/{node}")).await["spec"].take();
        let taints = each(&spec["taints"]).filter(|taint| taint["key"] == TAINT);
        ensure!(taints.map(|taint| &taint["effect"]).eq(effects), "{spec}");
        Ok(())
    })
    .await;
}

async fn refusals(cluster: &Cluster, voucher: &Member) -> Vec<String> {
    let all = events(cluster, &voucher.name).await.into_iter();
    let warnings = all.filter(|it| it["reason"] == "HeartbeatRefused" && it["type"] == "Warning");
    warnings.map(|event| event["message"].as_str().unwrap().into()).collect()
}

/// Has `voucher` pass on a heartbeat that must be refused for `cause`, and renew nothing.
async fn is_refused(node: &Member, voucher: &Member, beat: &Beat, (result, cause): (&str, &str)) {
    let (cluster, manager) = managed().await;
    let series = format!("bothy_delegated_heartbeats_total{{result=\"{result}\"}}");
    let (count, renewed) = (manager.metric(&series).await.unwrap(), node.renewed().await);
    voucher.pass_on(beat).await;
    assert_eq!(node.renewed().await, renewed, "{result}");
    assert!(manager.metric(&series).await.unwrap() > count, "{result}");
    eventually(&format!("an Event to say {cause:?}"), async || {
        refusals(cluster, voucher)
            .await
            .iter()
            .any(|it| it.contains(cause) && it.contains(&node.name))
    })
    .await;
}

#[tokio::test]
async fn no_neighbour_can_forge_replay_or_hoard_a_heartbeat() {
    let (cluster, _) = managed().await;
    let (north, south) = (pool(cluster).await, pool(cluster).await);
    let (stranger, third) = (Member::of(cluster, &south).await, Member::of(cluster, &north).await);
    let (voucher, node) = (Member::of(cluster, &north).await, Member::of(cluster, &north).await);
    let counted = node.beat(&voucher).await;
    assert_ne!(counted.lease.challenge, "", "a heartbeat of unknown age was accepted");
    node.sees(&node.lease(), json!({"metadata": {"annotations": {DELEGATED: "true"}}})).await;

    let (forged, outdated) = (("forged", "has not signed it"), ("outdated", "has changed since"));
    is_refused(&node, &voucher, &counted, outdated).await;
    is_refused(&node, &third, &node.sign(&node, &voucher).await, forged).await;
    is_refused(&node, &voucher, &voucher.sign(&node, &voucher).await, forged).await;
    is_refused(&node, &stranger, &node.sign(&node, &stranger).await, ("stranger", "one pool"))
        .await;

    // A minute passes between the challenge and the heartbeat's arrival.
    let (time, random) = counted.lease.challenge.split_once('-').unwrap();
    let old = format!("{}-{random}", time.parse::<i64>().unwrap() - 60);
    let aged = json!({"metadata": {"annotations": {CHALLENGE: old}}});
    cluster.admin().patch(&node.lease(), aged).await;
    is_refused(&node, &third, &node.sign(&node, &third).await, ("expired", "held back")).await;
    node.beat(&voucher).await;

    let before_the_return = node.sign(&node, &third).await;
    node.renew().await;
    is_refused(&node, &third, &before_the_return, outdated).await;
    node.is_tidy().await;

    let off = json!([{"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}]);
    cluster.admin().patch(&node.node(), json!({"spec": {"taints": off}})).await;
    eventually("the manager to see the taint", async || {
        voucher.pass_on(&node.sign(&node, &voucher).await).await;
        refusals(cluster, &voucher).await.iter().any(|it| it.contains("out of service"))
    })
    .await;
}

#[tokio::test]
async fn a_flood_of_heartbeats_holds_up_no_other_and_is_told_once() {
    let (cluster, _) = managed().await;
    let pool = pool(cluster).await;
    let join = async || Member::of(cluster, &pool).await;
    let (flooder, voucher, node) = (join().await, join().await, join().await);
    let spent = json!(node.beat(&flooder).await).to_string();
    let rubbish = |round: u32| (0..100).map(move |number| format!("{round} {number}"));
    let flood = async |round| flooder.offer(rubbish(round).chain(vec![spent.clone(); 100])).await;
    flood(0).await;
    tokio::select! {
        () = async { for round in 1.. { flood(round).await } } => {}
        _ = async { (node.beat(&voucher).await, node.beat(&voucher).await) } => {}
    }
    flooder.is_tidy().await;
    for cause in ["too many", "cannot be read", "has changed since"] {
        let told = async || {
            refusals(cluster, &flooder).await.iter().filter(|it| it.contains(cause)).count()
        };
        assert_eq!(eventually(cause, async || Some(told().await).filter(|n| *n > 0)).await, 1);
    }
}

#[tokio::test]
async fn the_taint_goes_when_kubelet_is_back_unless_a_user_or_the_pool_gives_it() {
    let (cluster, _) = managed().await;
    let (api, pool) = (cluster.admin(), pool(cluster).await);
    let (voucher, node) = (Member::of(cluster, &pool).await, Member::of(cluster, &pool).await);
    let taints = |effects: &[&str]| {
        let each = effects.iter().map(|it| json!({"key": TAINT, "value": "true", "effect": it}));
        json!({"spec": {"taints": Value::from_iter(each)}})
    };
    let returns = async |left: &[&str]| {
        node.renew().await;
        node.is_tidy().await;
        has_taints(&api, &node.name, left).await;
    };
    node.report_ready().await;
    api.patch(&node.node(), taints(&["NoSchedule"])).await;
    node.beat(&voucher).await;
    returns(&["NoSchedule"]).await;
    // Or the node controller would ignore renewals by a clock that is so far behind.
    let heard = api.get(&node.node()).await["status"]["conditions"][0]["lastHeartbeatTime"].take();
    assert!(!heard.as_str().unwrap().starts_with(&BOOT[..10]), "{heard}");

    api.patch(&node.node(), taints(&["PreferNoSchedule"])).await;
    node.beat(&voucher).await;
    has_taints(&api, &node.name, &["PreferNoSchedule", "NoSchedule"]).await;
    api.patch(&format!("{POOLS}/{pool}"), taints(&["NoSchedule"])).await;
    eventually("the pool's record", async || {
        api.get(&node.node()).await["metadata"]["annotations"].to_string().contains(TAINT)
    })
    .await;
    returns(&["PreferNoSchedule", "NoSchedule"]).await;
    api.patch(&format!("{POOLS}/{pool}"), taints(&[])).await;
    has_taints(&api, &node.name, &["PreferNoSchedule"]).await;
}

/// Makes a running pod, which kubelet reports with this reason not to be ready, or as ready.
async fn run_pod(cluster: &Cluster, node: &Member, name: &str, reason: &str) {
    let spec = json!({"nodeName": node.name, "containers": [{"name": "a", "image": "a"}]});
    cluster.admin().create(PODS, json!({"metadata": {"name": name}, "spec": spec})).await;
    let status = if reason.is_empty() { "True" } else { "False" };
    let conditions = ["ContainersReady", "Ready"]
        .map(|it| json!({"type": it, "status": status, "reason": reason}));
    let status = json!({"status": {"phase": "Running", "conditions": conditions}});
    node.api.patch(&format!("{PODS}/{name}/status"), status).await;
}

#[tokio::test]
async fn a_missed_node_is_ready_only_while_it_beats_with_two_managers_and_across_their_absence() {
    let cluster = Cluster::start().await;
    let _controllers = ControllerManager::builder(&cluster)
        .controller("nodelifecycle")
        .flag("--node-monitor-period=250ms")
        .flag("--node-monitor-grace-period=2s")
        .flag("--node-startup-grace-period=1h")
        .spawn();
    let start =
        async || Manager::on(&cluster).await.arg("--controllers=delegatelease").start().await;
    let managers = [start().await, start().await];
    tokio::join!(
        cluster.deploy("crds/nodepools.apps.openyurt.io.yaml"),
        cluster.deploy("rbac/node.yaml")
    );
    let (api, pool) = (cluster.admin(), pool(&cluster).await);
    let (voucher, node) = (Member::of(&cluster, &pool).await, Member::of(&cluster, &pool).await);
    run_pod(&cluster, &node, "well", "").await;
    run_pod(&cluster, &node, "sick", "ContainersNotReady").await;
    node.report_ready().await;
    readiness(&api, "well", "False", "").await;

    let condition = async || {
        let status = api.get(&node.node()).await["status"].take();
        each(&status["conditions"]).find(|it| it["type"] == "Ready").unwrap().clone()
    };
    let mut renewals = 0.0;
    eventually("the node and its pod to be ready", async || {
        node.beat(&voucher).await;
        renewals += 1.0;
        let pod = api.get(&format!("{PODS}/well")).await["status"]["conditions"][1].take();
        [condition().await, pod].iter().all(|it| it["status"] == "True" && it["reason"] == VOUCHED)
    })
    .await;
    has_taints(&api, &node.name, &["NoSchedule"]).await;
    readiness(&api, "sick", "False", "ContainersNotReady").await;

    // Its Lease still says that it is delegated.
    readiness(&api, "well", "False", VOUCHED).await;
    let mut accepted = 0.0;
    for manager in managers {
        accepted +=
            manager.metric("bothy_delegated_heartbeats_total{result=\"accepted\"}").await.unwrap();
        manager.terminate().await;
    }
    assert_eq!(accepted, renewals);
    eventually("the node to be missed", async || condition().await["status"] == "Unknown").await;

    node.renew().await;
    let _manager = start().await;
    has_taints(&api, &node.name, &[]).await;
    node.is_tidy().await;
    assert_eq!(condition().await["status"], "Unknown", "only kubelet may speak for it now");
}
