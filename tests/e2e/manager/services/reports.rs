//! `serviceisolation`. When a fault is told is in the tables of the manager's `ledger`.

use bothy_tests::Cluster;
use serde_json::json;

use super::{BY_NODE, BY_POOL, LISTEN, Space, TOPOLOGY, create_pool, manager, set_members};

const ONLY: &str = "--controllers=serviceisolation";
const INVALID: &str = "InvalidListenAnnotation";
const EMPTY: &str = "NoEndpointsInPool";

#[tokio::test]
async fn faults_are_told_as_they_come_and_again_while_they_last() {
    let cluster = Box::pin(Cluster::start()).await;
    cluster.deploy("rbac/manager.yaml").await;
    let (space, api) = (Space::new(&cluster).await, cluster.admin());
    let node_port = || json!({"type": "NodePort"});

    // Without any CRD. What may pass is not told within its delay.
    let first = manager(&cluster, &format!("{ONLY} --service-report-delay=1h")).await;
    space.service("till", json!({TOPOLOGY: BY_POOL, LISTEN: "north,south"}), node_port()).await;
    space.service("shut", json!({LISTEN: "-north", TOPOLOGY: "zone"}), node_port()).await;
    space.told("shut", INVALID, "only excludes pools", 1).await;
    space.told("shut", "InvalidTopologyAnnotation", "is \"zone\"", 1).await;
    let described = cluster.kubectl().run(&["describe", "-n", &space.name, "service/shut"]).await;
    assert!(described.contains("closed in every pool"), "{described}");
    assert_eq!(space.warnings("till").await, [""; 0]);
    first.reports(200, "").await;

    space.annotate("shut", json!({LISTEN: "", TOPOLOGY: null})).await;
    space.told("shut", INVALID, "is empty", 1).await;
    space.annotate("shut", json!({LISTEN: "-north"})).await;
    space.told("shut", INVALID, "only excludes pools", 2).await;
    first.terminate().await;

    // A new process repeats nothing, and follows the CRD, pools, members and slices.
    let second = manager(&cluster, &format!("{ONLY} --service-report-delay=100ms")).await;
    space.told("till", "UnknownNodePool", "do not exist: north, south.", 1).await;
    space.slice("till-1", &[("n1", true), ("s1", false)]).await;
    cluster.deploy("crds/nodepools.apps.openyurt.io.yaml").await;
    for (pool, node) in [("closed", "c1"), ("north", "n1"), ("south", "s1")] {
        create_pool(&api, pool, json!({})).await;
        set_members(&api, pool, &[node]).await;
    }
    space.told("till", EMPTY, "south. Connections from there fail", 1).await;
    set_members(&api, "north", &["n2"]).await;
    space.told("till", EMPTY, "ready in: north, south.", 1).await;

    let labels = json!({"apps.openyurt.io/nodepool": "north"});
    api.create("/api/v1/nodes", json!({"metadata": {"name": "n2", "labels": labels}})).await;
    space.slice("logs-1", &[("n2", true)]).await;
    space.service("logs", json!({TOPOLOGY: BY_NODE}), json!({})).await;
    space.slice("logs-1", &[("n2", false)]).await;
    space.told("logs", "NoEndpointsOnNode", "ready on: n2.", 1).await;
    let (shut, till) = (space.warnings("shut").await, space.warnings("till").await);
    assert_eq!(shut.iter().filter(|one| one.contains("only excludes")).count(), 2, "{shut:#?}");
    assert!(!till.concat().contains("closed"), "{till:#?}");
    second.terminate().await;

    let _third = manager(&cluster, &format!("{ONLY} --service-report-interval=1s")).await;
    space.told("shut", INVALID, "only excludes pools", 4).await;
}
