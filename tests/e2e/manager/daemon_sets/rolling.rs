//! AdvancedRollingUpdate.

use bothy_tests::eventually;
use serde_json::json;

use super::{
    fleet,
    set::{MAX_UNAVAILABLE, STRATEGY, TIMEOUT},
};

#[tokio::test]
async fn seven_nodes_upgrade_one_by_one_and_three_offline_ones_follow() {
    let fleet = fleet(10, json!({STRATEGY: "AdvancedRollingUpdate", MAX_UNAVAILABLE: "1"})).await;
    let scenario = async {
        for number in [0, 4, 5] {
            fleet.set_reachable(number, false).await;
        }
        fleet.release("v2").await;
        fleet.runs("v1 v2 v2 v2 v1 v1 v2 v2 v2 v2").await;
        for number in [0, 4, 5] {
            fleet.set_reachable(number, true).await;
        }
        fleet.runs(&["v2"; 10].join(" ")).await;
        assert_eq!(fleet.most_down.get(), Some(1));

        fleet.annotate(MAX_UNAVAILABLE, Some("21%")).await;
        fleet.annotate(TIMEOUT, Some("1s")).await;
        fleet.release("unready").await;
        fleet.warns("UpgradeFailed", &[&fleet.nodes[2], "not Ready after 1s"]).await;
        fleet.runs("unready unready unready v2 v2 v2 v2 v2 v2 v2").await;
        fleet.release("v3").await;
        fleet.runs(&["v3"; 10].join(" ")).await;
        assert_eq!(fleet.most_down.get(), Some(3));
    };
    fleet.run(scenario).await;
}

#[tokio::test]
async fn a_release_that_cuts_its_nodes_off_stops_at_the_limit() {
    let fleet = fleet(3, json!({STRATEGY: "Auto"})).await;
    fleet.sends_heartbeats.set(true);
    let scenario = async {
        fleet.change(json!({"minReadySeconds": 1})).await;
        fleet.release("cutter").await;
        fleet.runs("cutter v1 v1").await;

        // The pod is Ready and the node is not yet missed, for longer than minReadySeconds.
        fleet.awaits_heartbeat(&fleet.nodes[0], 3).await;
        fleet.set_reachable(0, false).await;
        fleet.warns("UpgradeFailed", &[&fleet.nodes[0], "was lost"]).await;
        fleet.runs("cutter v1 v1").await;

        // So does an update that cuts a node off by stopping the old pod.
        fleet.carries_the_link.set(true);
        fleet.release("v2").await;
        fleet.runs("cutter v1? v1").await;
        fleet.set_reachable(1, false).await;
        fleet.warns("UpgradeFailed", &[&fleet.nodes[1], "old pod was stopping"]).await;
        fleet.runs("cutter v1? v1").await;

        fleet.carries_the_link.set(false);
        fleet.release("v3").await;
        fleet.runs("cutter v1? v3").await;
        fleet.set_reachable(1, true).await;
        fleet.runs("cutter v3 v3").await;
        fleet.set_reachable(0, true).await;
        fleet.runs("v3 v3 v3").await;
    };
    fleet.run(scenario).await;
}

#[tokio::test]
async fn a_node_that_is_not_yet_missed_keeps_its_pod_and_the_last_nodes_failure_is_told() {
    let fleet = fleet(2, json!({STRATEGY: "Auto"})).await;
    fleet.sends_heartbeats.set(true);
    let scenario = async {
        fleet.cut(&fleet.nodes[0]).await;
        fleet.release("crash").await;
        fleet.awaits_heartbeat(&fleet.nodes[0], 2).await;
        fleet.set_reachable(0, false).await;
        fleet.warns("UpgradeFailed", &[&fleet.nodes[1], "exited with code 3"]).await;
        fleet.runs("v1 crash").await;
    };
    fleet.run(scenario).await;
}

#[tokio::test]
async fn faults_are_told_and_a_pre_pull_keeps_every_old_pod_from_a_missing_image() {
    let fleet = fleet(2, json!({STRATEGY: "Auto", MAX_UNAVAILABLE: "half"})).await;
    let scenario = async {
        fleet.release("absent").await;
        fleet.warns("InvalidUpdateStrategy", &["max-unavailable is \"half\""]).await;
        fleet.annotate("bothy.dev/pre-pull", Some("true")).await;
        fleet.annotate(MAX_UNAVAILABLE, Some("1")).await;
        fleet.warns("UpgradeFailed", &[&fleet.nodes[0], "cannot be pulled", "not found"]).await;
        assert_eq!((fleet.jobs().await.len(), fleet.most_down.get()), (1, Some(0)));

        fleet.release("v2").await;
        fleet.runs("v2 v2").await;
        eventually("the Jobs to go", async || fleet.jobs().await.is_empty()).await;
        assert_eq!(fleet.most_down.get(), Some(1));
    };
    fleet.run(scenario).await;
}
