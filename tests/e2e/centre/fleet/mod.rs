//! From two empty clusters to a delivered Work and back, with nothing but the commands.

mod admission;
mod members;
mod tokens;

use std::time::Duration;

use bothy_tests::{CSRS, Cluster, ControllerManager, User};
use serde_json::{Value, json};

use super::support::{Deployed, IMAGE, Shell, is_deleted, leftovers, writes};

const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";
const INVITE: &str = "bothy token create --print-register-command";

struct Fleet {
    centre: Cluster,
    member: Cluster,
    /// The control plane's administrator.
    admin: Shell,
    /// The member's.
    site: Shell,
}

#[tokio::test]
async fn a_fleet_is_set_up_and_taken_down_by_the_commands_alone() {
    let (centre, member) =
        tokio::join!(Cluster::builder().audit().start(), Cluster::builder().audit().start());
    let signer = ControllerManager::builder(&centre).signing(Duration::from_hours(1000));
    let _signer = signer.controller("bootstrapsigner").spawn();
    let _tokens = ControllerManager::builder(&member).issuing_tokens().spawn();
    let [admin, site] = [&centre, &member].map(|it| Shell::with(&it.kubeconfig(&User::admin())));
    let fleet = Fleet { centre, member, admin, site };

    fleet.admin.fails("bothy token create --print-join-command", "Run bothy init first").await;
    let told =
        fleet.admin.ok(&format!("bothy init --image {IMAGE} --certificate-lifetime 720h")).await;
    assert!(
        told.contains("cluster-info created") && told.contains("--cluster-signing-duration"),
        "{told}"
    );
    let _manager =
        Deployed::find(&fleet.centre, "kube-system", "bothy-manager").await.manager().await;

    Box::pin(fleet.tokens()).await;
    // Both at once, since nothing here finishes the deletion of the namespace that they share.
    let first = fleet.admin.ok(&format!("{INVITE} --cluster-name site-1")).await;
    let second = fleet.admin.ok(&format!("{INVITE} --cluster-name 2")).await;
    Box::pin(fleet.refusals(first.trim())).await;
    Box::pin(fleet.under_karmadas_rules(first.trim())).await;
    Box::pin(fleet.in_a_pod(first.trim(), second.trim())).await;
    Box::pin(fleet.as_a_process(second.trim())).await;

    fleet.admin.fails("bothy deinit", "resourcebindings.work.karmada.io has objects").await;
    fleet.admin.ok("bothy deinit --delete-data").await;
    assert_eq!(leftovers(&fleet.centre).await, [""; 0]);
}

impl Fleet {
    async fn writes(&self) -> (Vec<String>, Vec<String>) {
        (writes(&self.centre).await, writes(&self.member).await)
    }

    async fn csrs(&self) -> Vec<Value> {
        self.centre.admin().get(CSRS).await["items"].as_array().unwrap().clone()
    }

    async fn has_forgotten(&self, member: &str) {
        let central = self.centre.admin();
        assert_eq!(central.status(&format!("{CLUSTERS}/{member}")).await, 404);
        assert_eq!(central.get(&works(member)).await["items"], json!([]));
        assert!(is_deleted(&self.centre, &format!("/api/v1/namespaces/karmada-es-{member}")).await);
        let left = leftovers(&self.centre).await;
        assert!(left.iter().all(|name| !name.contains(&format!(":{member}:"))), "{left:?}");
    }
}

fn works(member: &str) -> String {
    format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{member}/works")
}
