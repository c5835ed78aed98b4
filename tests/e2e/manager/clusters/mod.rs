//! The controller `cluster`, at a bare API server. The parts run side by side, since most of each is
//! a wait for a grace period.

mod definition;
mod health;
mod removal;
mod rights;

use std::time::Duration;

use anyhow::ensure;
use bothy_tests::{Api, Cluster, Link, Manager, User, eventually};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::cluster::fleet::{CLUSTERS, cluster, condition};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases";
const SECRETS: &str = "/api/v1/namespaces/karmada-cluster/secrets";
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const FINALIZER: &str = "karmada.io/cluster-controller";
/// Long enough for a busy machine to renew a Lease.
const GRACE: Duration = Duration::from_secs(8);

struct Centre {
    cluster: Cluster,
    admin: Api,
    /// The manager's way to it.
    link: Link,
    manager: Manager,
}

#[tokio::test]
async fn clusters_are_checked_equipped_watched_and_removed() {
    let cluster = Cluster::builder().audit().start().await;
    definition::store_an_old_one(&cluster).await;
    for path in ["crds", "rbac/manager.yaml", "rbac/confinement.yaml"] {
        cluster.deploy(path).await;
    }
    let link = Link::to(&cluster);
    let manager = start_manager(&cluster, &link).await;
    let mut centre = Centre { admin: cluster.admin(), cluster, link, manager };
    tokio::join!(
        Box::pin(centre.validation()),
        Box::pin(centre.defaults()),
        Box::pin(centre.confinement()),
        Box::pin(centre.repairs()),
        Box::pin(centre.lapse_and_return()),
        Box::pin(centre.removal_of_a_live_member()),
        Box::pin(centre.removal_of_one_that_dies()),
    );
    Box::pin(centre.silence_across_a_restart()).await;
    Box::pin(centre.under_karmada()).await;
    Box::pin(centre.grace_after_an_outage()).await;
    Box::pin(centre.removal_of_the_kind()).await;
}

async fn start_manager(cluster: &Cluster, link: &Link) -> Manager {
    let kubeconfig = cluster.token_kubeconfig(Manager::token(cluster).await, &link.url());
    let flags = format!(
        "--leader-elect=false --controllers=cluster --cluster-monitor-period=200ms --resync-period=1s \
         --cluster-monitor-grace-period={GRACE:?} --cluster-startup-grace-period={GRACE:?}"
    );
    flags.split(' ').fold(Manager::builder(&kubeconfig), |it, flag| it.arg(flag)).start().await
}

fn path(name: &str) -> String {
    format!("{CLUSTERS}/{name}")
}

fn works(name: &str) -> String {
    format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{name}/works")
}

fn work(metadata: Value) -> Value {
    json!({"apiVersion": "work.karmada.io/v1alpha1", "kind": "Work", "metadata": metadata, "spec": {}})
}

fn user(name: &str) -> User {
    User::new(&format!("system:karmada:agent:{name}"), &["system:karmada:agents"])
}

/// The keys of a Cluster's taints, without their domain.
fn taints(cluster: &Value) -> Vec<&str> {
    let all = cluster["spec"]["taints"].as_array().into_iter().flatten();
    all.filter_map(|taint| taint["key"].as_str()?.rsplit('/').next()).collect()
}

impl Centre {
    /// Makes a Cluster as an administrator would, and waits until the manager has seen to it.
    async fn add(&self, name: &str, mut spec: Value) -> Value {
        spec["syncMode"] = spec.get("syncMode").cloned().unwrap_or("Pull".into());
        self.admin.create(CLUSTERS, cluster(name, spec)).await;
        self.shows(name, "its finalizer", |it| it["metadata"]["finalizers"][0] == FINALIZER).await
    }

    async fn shows(&self, name: &str, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{name} to show {what}"), async || {
            let cluster = self.admin.try_get(&path(name)).await?;
            ensure!(wanted(&cluster), "{cluster}");
            Ok(cluster)
        })
        .await
    }

    async fn is_unreachable(&self, name: &str, reason: &str) -> Value {
        let wanted = |it: &Value| {
            condition(it, "Ready")["reason"] == reason && taints(it).contains(&"unreachable")
        };
        self.shows(name, reason, wanted).await
    }

    async fn tells(&self, name: &str, reason: &str) -> Value {
        let path =
            format!("/api/v1/events?fieldSelector=involvedObject.name={name},reason={reason}");
        let first = async || self.admin.get(&path).await["items"].get(0).cloned();
        eventually(&format!("the Event {reason}"), first).await
    }

    /// Does an agent's part for the status.
    async fn report(&self, name: &str, ready: &str) {
        let ready = json!({"type": "Ready", "status": ready, "reason": "Told", "message": "", "lastTransitionTime": "1999-01-01T00:00:00Z"});
        let status = json!({"conditions": [ready], "nodeSummary": {"totalNum": 3, "readyNum": 2}});
        self.admin.patch(&format!("{}/status", path(name)), json!({"status": status})).await;
    }

    /// Renews the member's Lease until `work` is done, by a clock that runs backwards.
    async fn beating<T>(&self, name: &str, work: impl Future<Output = T>) -> T {
        let beat = async {
            for tick in (0..1_000_000).rev() {
                let spec = json!({"renewTime": format!("1999-01-01T00:00:00.{tick:06}Z")});
                let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec});
                self.admin.apply(&format!("{LEASES}/{name}"), lease).await;
                sleep(Duration::from_millis(500)).await;
            }
        };
        tokio::select! {
            done = work => done,
            () = beat => unreachable!(),
        }
    }
}
