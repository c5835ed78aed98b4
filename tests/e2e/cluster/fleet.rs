//! A control plane that has the kind Cluster, and a member whose nodes and pods are one test's.

use std::{ops::Deref, time::Duration};

use anyhow::ensure;
use bothy_tests::{AgentBuilder, Cluster, Link, User, eventually};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard, OnceCell};

use crate::works::site::Site;

pub const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";
pub const CRD: &str = "crds/clusters.cluster.karmada.io.yaml";

/// A member has one ID, so it can be one Cluster at a time, and the tests take turns.
pub struct Fleet {
    site: Site<'static>,
    /// Between the agent and the member.
    pub member_link: Link,
    _turn: Option<MutexGuard<'static, ()>>,
}

impl Deref for Fleet {
    type Target = Site<'static>;

    fn deref(&self) -> &Self::Target {
        &self.site
    }
}

impl Fleet {
    pub async fn take() -> Self {
        static TURN: Mutex<()> = Mutex::const_new(());
        static CLUSTER_PAIR: OnceCell<(Cluster, Cluster)> = OnceCell::const_new();
        let turn = TURN.lock().await;
        Self::between(CLUSTER_PAIR.get_or_init(start_pair).await, Some(turn)).await
    }

    pub async fn apart() -> Self {
        Self::between(Box::leak(Box::new(start_pair().await)), None).await
    }

    async fn between(
        (control_plane, member): &'static (Cluster, Cluster),
        turn: Option<MutexGuard<'static, ()>>,
    ) -> Self {
        control_plane.deploy(CRD).await;
        let site = Site::between(control_plane, member).await;
        eventually("Clusters to be served", async || site.central().try_get(CLUSTERS).await).await;
        site.central().delete(CLUSTERS).await;
        site.local().delete("/api/v1/nodes").await;
        site.local().delete("/api/v1/namespaces/default/pods?gracePeriodSeconds=0").await;
        Self { site, member_link: Link::to(member), _turn: turn }
    }

    pub fn agent(&self) -> AgentBuilder {
        self.agent_by(&self.member_link, &User::admin())
    }

    /// Checks and renews five times a second.
    pub fn agent_by(&self, member_link: &Link, user: &User) -> AgentBuilder {
        self.agent_as(&self.member.kubeconfig_at(user, &member_link.url()))
            .flag("cluster-status-update-frequency", "200ms")
            .flag("cluster-lease-renew-interval-fraction", "0.005")
    }

    pub fn path(&self) -> String {
        format!("{CLUSTERS}/{}", self.name)
    }

    pub async fn member_id(&self) -> Value {
        self.local().get("/api/v1/namespaces/kube-system").await["metadata"]["uid"].take()
    }

    /// Waits until the Cluster is as wanted, and returns it.
    pub async fn shows(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(what, async || {
            let mut cluster = self.central().try_get(&self.path()).await?;
            if wanted(&cluster) {
                return Ok(cluster);
            }
            cluster["status"]["apiEnablements"].take();
            anyhow::bail!("{} {}", cluster["spec"], cluster["status"])
        })
        .await
    }

    /// Waits for a condition to have this reason, and returns the Cluster.
    pub async fn because(&self, kind: &str, reason: &str) -> Value {
        self.shows(reason, |cluster| condition(cluster, kind)["reason"] == reason).await
    }

    pub async fn ready(&self) -> Value {
        self.because("Ready", "ClusterReady").await
    }

    /// Waits for so many renewals of the Lease, and returns it.
    pub async fn heartbeats(&self, count: usize) -> Value {
        let path = "/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases";
        let (path, mut lease) = (format!("{path}/{}", self.name), Value::Null);
        for _ in 0..=count {
            lease = eventually("a heartbeat", async || {
                let now = self.central().try_get(&path).await?;
                ensure!(now["spec"]["renewTime"] != lease["spec"]["renewTime"], "{now}");
                Ok(now)
            })
            .await;
        }
        lease
    }

    /// The attempts to write the status, whether or not they changed it.
    pub fn status_writes(&self) -> usize {
        let status = format!("{}/status", self.path());
        let events = self.control_plane.audit_with(&status);
        events
            .iter()
            .filter(|event| event["verb"] == "update" && event["requestURI"] == status)
            .count()
    }

    pub async fn assert_silent(&self) {
        // The audit log may lag behind the last write.
        self.heartbeats(1).await;
        let before = self.status_writes();
        self.heartbeats(4).await;
        assert_eq!(self.status_writes(), before);
    }
}

async fn start_pair() -> (Cluster, Cluster) {
    tokio::join!(Cluster::builder().audit().start(), Cluster::builder().audit().start())
}

pub fn condition<'a>(cluster: &'a Value, kind: &str) -> &'a Value {
    let mut all = cluster["status"]["conditions"].as_array().into_iter().flatten();
    all.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn cluster(name: &str, spec: Value) -> Value {
    let version = "cluster.karmada.io/v1alpha1";
    json!({"apiVersion": version, "kind": "Cluster", "metadata": {"name": name}, "spec": spec})
}

pub fn node(name: &str, pods: u32, ready: bool) -> Value {
    let status = json!({
        "allocatable": {"cpu": "4", "memory": "16Gi", "pods": pods.to_string()},
        "conditions": [{"type": "Ready", "status": if ready { "True" } else { "False" }}],
    });
    json!({"metadata": {"name": name}, "status": status})
}

pub fn pod(name: &str, node: &str, cpu: &str) -> Value {
    let resources = json!({"requests": {"cpu": cpu, "memory": "64Mi"}});
    let containers = json!([{"name": "main", "image": "web", "resources": resources}]);
    json!({"metadata": {"name": name}, "spec": {"nodeName": node, "containers": containers}})
}

/// Long enough to tell a wait from none, however slow the machine.
pub const THRESHOLD: Duration = Duration::from_secs(2);
