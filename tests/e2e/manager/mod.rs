//! bothy-manager, with the rights of `deploy/rbac` and no others.

mod app_sets;
mod approver;
mod autonomy;
mod clusters;
pub mod daemon_sets;
mod frame;
pub mod heartbeats;
mod hub_leaders;
mod pools;
mod propagation;
mod services;
pub mod static_sets;
mod webhook_files;
mod webhooks;

use std::time::Duration;

use anyhow::Result;
use bothy_tests::{Api, CSRS, Cluster, Manager, SigningCluster, User, eventually};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

const HOUR: Duration = Duration::from_hours(1);

/// A cluster that is set up as the manual says, and its one manager.
async fn managed() -> &'static (SigningCluster, Manager) {
    static MANAGED: OnceCell<(SigningCluster, Manager)> = OnceCell::const_new();
    let start = async {
        let cluster = SigningCluster::start(HOUR).await;
        cluster.deploy("crds").await;
        cluster.deploy("rbac").await;
        let members = "create clusterrolebinding members --clusterrole=bothy:bootstrap --group=system:karmada:agents";
        cluster.kubectl().run(&Vec::from_iter(members.split(' '))).await;
        let manager = Manager::start(&cluster).await;
        (cluster, manager)
    };
    MANAGED.get_or_init(|| start).await
}

fn node(cluster: &Cluster, name: &str) -> Api {
    cluster.api(&User::node(name))
}

/// The types of a CSR's conditions.
async fn conditions(cluster: &Cluster, csr: &str) -> Vec<Value> {
    let csr = cluster.admin().get(&format!("{CSRS}/{csr}")).await;
    let conditions = csr["status"]["conditions"].as_array().into_iter().flatten();
    conditions.map(|condition| condition["type"].clone()).collect()
}

async fn approved(cluster: &Cluster, csr: &str) {
    let approved = async || conditions(cluster, csr).await == [json!("Approved")];
    eventually(&format!("{csr} to be approved"), approved).await;
}

async fn events(cluster: &Cluster, csr: &str) -> Vec<Value> {
    let path = format!("/api/v1/events?fieldSelector=involvedObject.name%3D{csr}");
    cluster.admin().get(&path).await["items"].as_array().unwrap().clone()
}

/// Waits for the CSR's Event, and checks that it is neither approved nor denied.
async fn refused(cluster: &Cluster, csr: &str, reason: &str, cause: &str) {
    let told = async || -> Result<()> {
        let events = events(cluster, csr).await;
        let fits = |event: &Value| {
            event["reason"] == reason && event["message"].as_str().unwrap().contains(cause)
        };
        anyhow::ensure!(events.iter().any(fits), "{events:?}");
        Ok(())
    };
    eventually(&format!("{csr} to be refused for {cause:?}"), told).await;
    assert_eq!(conditions(cluster, csr).await, [] as [Value; 0], "{csr}: {cause}");
}
