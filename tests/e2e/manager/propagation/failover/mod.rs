//! Evictions. Their pace and their pause concern all members, so they have a control plane of their own.

mod real;
mod simulated;

use bothy_tests::{Cluster, Manager, ManagerBuilder};
use serde_json::json;

use super::support::*;

async fn evicting(cluster: &Cluster) -> ManagerBuilder {
    let flags = [
        "--leader-elect=false",
        "--allow-no-execute-taint-policy",
        "--enable-no-execute-taint-eviction",
        "--resource-eviction-rate=100",
        "--unhealthy-cluster-threshold=1",
    ];
    flags.into_iter().fold(manager(cluster).await, ManagerBuilder::arg)
}

#[tokio::test]
async fn on_a_control_plane_of_their_own() {
    let centre = control_plane().await;
    real::a_member_that_is_cut_off_loses_only_what_a_policy_moves(&centre).await;

    let manager = evicting(&centre).await.start().await;
    tokio::join!(
        simulated::tolerations_run_out_and_the_member_is_not_chosen_again(&centre),
        simulated::the_last_copy_stays_and_so_does_what_it_needs(&centre),
        simulated::an_unhealthy_copy_moves_with_its_state(&centre),
        simulated::a_member_that_is_cut_off_is_no_successor(&centre),
        simulated::a_canary_that_is_evicted_halts_its_rollout(&centre),
        simulated::an_old_copy_goes_at_the_timeout_or_when_it_is_let_go(&centre),
    );
    assert_eq!(
        manager.metric("bothy_evictions_total{reason=\"ApplicationFailure\"}").await,
        Some(3.0)
    );
    drop(manager);
    evictions_take_turns_and_pause_while_most_members_are_lost(&centre).await;
}

async fn shows(manager: &Manager, metric: &str, wanted: f64) {
    let has = async || manager.metric(metric).await == Some(wanted);
    bothy_tests::eventually(&format!("{metric} to be {wanted}"), has).await;
}

async fn evictions_take_turns_and_pause_while_most_members_are_lost(centre: &Cluster) {
    let flags = [
        "--resource-eviction-rate=0.001",
        "--unhealthy-cluster-threshold=0.1",
        "--eviction-resume-delay=1s",
    ];
    let manager = flags.into_iter().fold(evicting(centre).await, ManagerBuilder::arg).start().await;
    let fleet = Fleet::on(centre, &["a", "b", "c"]).await;
    fleet.send("all", CONFIG_MAP, &["a", "c"], json!({})).await;
    let (names, mut paths) = (["x", "y", "z"], Vec::new());
    for name in names {
        paths.push(fleet.apply(config_map(name, "")).await);
        fleet.delivered(&format!("{name}-configmap"), &["a", "c"]).await;
    }
    let evicted = async || {
        let all = fleet.api.get(&fleet.binding_path("")).await.to_string();
        all.matches("TaintUntolerated").count()
    };
    for short in ["a", "b"] {
        fleet.set_ready(short, "False").await;
    }
    fleet.drain("a", true).await;
    fleet.told(&paths[0], "EvictionPaused", "most members").await;
    shows(&manager, "eviction_queue_depth", 3.0).await;
    shows(&manager, "bothy_evictions_paused", 1.0).await;
    assert_eq!(evicted().await, 0);

    fleet.set_ready("b", "True").await;
    shows(&manager, "bothy_evictions_total{reason=\"TaintUntolerated\"}", 1.0).await;
    shows(&manager, "eviction_queue_depth", 2.0).await;
    assert_eq!(evicted().await, 1);

    // Those that still wait need no turn once the taint is gone.
    fleet.drain("a", false).await;
    shows(&manager, "eviction_queue_depth", 0.0).await;
    assert_eq!(evicted().await, 1);
}

impl Fleet<'_> {
    /// Gives a member the taint `drain:NoExecute`, or takes that off.
    async fn drain(&self, short: &str, is_on: bool) {
        let taints = Vec::from_iter(is_on.then(|| json!({"key": "drain", "effect": "NoExecute"})));
        self.api.patch(&self.member_path(short), json!({"spec": {"taints": taints}})).await;
    }
}
