//! Node pools, with Nodes that have no kubelet.

mod definition;
mod leaders;
mod members;
mod openyurt;

use anyhow::{Result, ensure};
use bothy_tests::{Api, Cluster, Reply, eventually};
use serde_json::{Value, json};

const NODES: &str = "/api/v1/nodes";
const BUCKETS: &str = "/apis/apps.openyurt.io/v1alpha1/nodebuckets";
const POOL: &str = "apps.openyurt.io/nodepool";
const DESIRED: &str = "apps.openyurt.io/desired-nodepool";
const APPLIED: &str = "nodepool.openyurt.io/previous-attributes";

/// An administrator, who uses one version of NodePool.
pub struct Operator {
    pub api: Api,
    version: &'static str,
}

impl Operator {
    /// Waits until that version is served.
    pub async fn of(cluster: &Cluster, version: &'static str) -> Self {
        let this = Self { api: cluster.admin(), version };
        eventually("NodePools", async || this.api.try_get(&this.pools()).await).await;
        this
    }

    fn pools(&self) -> String {
        format!("/apis/apps.openyurt.io/{}/nodepools", self.version)
    }

    fn pool(&self, name: &str) -> String {
        format!("{}/{name}", self.pools())
    }

    async fn offer(&self, name: &str, spec: Value) -> Reply {
        let api_version = format!("apps.openyurt.io/{}", self.version);
        let mut pool = json!({"apiVersion": api_version, "kind": "NodePool"});
        (pool["metadata"], pool["spec"]) = (json!({"name": name}), spec);
        self.api.request("POST", &self.pools()).json(&pool).send().await
    }

    pub async fn create(&self, name: &str, spec: Value) -> Value {
        self.offer(name, spec).await.success().unwrap().json()
    }

    async fn join(&self, name: &str, labels: Value) {
        self.api.create(NODES, json!({"metadata": {"name": name, "labels": labels}})).await;
    }

    /// A member that is Ready at `address`.
    pub async fn join_at(&self, name: &str, pool: &str, address: &str) {
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": address}],
            "conditions": [{"type": "Ready", "status": "True"}],
        });
        let metadata = json!({"name": name, "labels": {POOL: pool}});
        self.api.create(NODES, json!({"metadata": metadata, "status": status})).await;
    }

    pub async fn label(&self, name: &str, labels: Value) {
        self.api.patch(&node(name), json!({"metadata": {"labels": labels}})).await;
    }

    /// Waits until the object at `path` has what `part` has. A null stands for absence.
    pub async fn sees(&self, path: &str, part: Value) -> Value {
        eventually(&format!("{path} to have {part}"), async || -> Result<Value> {
            let object = self.api.try_get(path).await?;
            ensure!(has(&object, &part), "{object}");
            Ok(object)
        })
        .await
    }

    async fn sees_members(&self, pool: &str, names: &[&str]) {
        self.sees(&self.pool(pool), json!({"status": {"nodes": names}})).await;
    }

    /// Waits until a pool's buckets have these sizes, and together these names.
    async fn sees_buckets(&self, pool: &str, sizes: &[usize], names: &[&str]) -> Value {
        let path = format!("{BUCKETS}?labelSelector=openyurt.io/pool-name%3D{pool}");
        eventually(
            &format!("the buckets of {pool} to have {names:?}"),
            async || -> Result<Value> {
                let buckets = self.api.try_get(&path).await?["items"].take();
                let members = each(&buckets).flat_map(|bucket| each(&bucket["nodes"]));
                let mut listed = Vec::from_iter(members.filter_map(|node| node["name"].as_str()));
                let mut counts = Vec::from_iter(each(&buckets).map(|one| one["numNodes"].as_u64()));
                listed.sort();
                counts.sort();
                ensure!(listed == names && json!(counts) == json!(sizes), "{buckets}");
                Ok(buckets)
            },
        )
        .await
    }

    async fn hears(&self, name: &str, reason: &str, text: &str) {
        let path =
            format!("/api/v1/events?fieldSelector=involvedObject.name%3D{name},reason%3D{reason}");
        eventually(&format!("{reason} of {name} to say {text:?}"), async || -> Result<()> {
            let events = self.api.try_get(&path).await?;
            let fits = |event: &Value| event["message"].as_str().unwrap().contains(text);
            ensure!(each(&events["items"]).any(fits), "{events}");
            Ok(())
        })
        .await;
    }

    /// Waits until the admission policy refuses to delete the pool, and returns its message.
    async fn cannot_delete(&self, pool: &str) -> String {
        let path = self.pool(pool) + "?dryRun=All";
        eventually(&format!("{pool} to be kept"), async || -> Result<String> {
            let reply = self.api.request("DELETE", &path).send().await;
            ensure!(reply.status == 403, "{reply:?}");
            Ok(reply.json()["message"].as_str().unwrap().into())
        })
        .await
    }

    /// The API server's own cache of nodes may lag.
    async fn deletes(&self, pool: &str) {
        let delete = async || self.api.request("DELETE", &self.pool(pool)).send().await.success();
        eventually(&format!("{pool} to be deleted"), delete).await;
    }

    async fn misses(&self, path: &str) {
        eventually(&format!("{path} to go"), async || self.api.status(path).await == 404).await;
    }
}

/// Shows that the manager is following pools and nodes, with a new one of each.
pub async fn are_kept(cluster: &Cluster, name: &str) {
    let operator = Operator::of(cluster, "v1beta2").await;
    operator.create(name, json!({})).await;
    operator.join(name, json!({POOL: name})).await;
    operator.sees_members(name, &[name]).await;
}

fn config_map(pool: &str) -> String {
    format!("/api/v1/namespaces/kube-system/configmaps/leader-hub-{pool}")
}

/// `plural` is `roles` or `rolebindings`.
fn right(plural: &str, pool: &str) -> String {
    let root = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system";
    format!("{root}/{plural}/bothy:leader-hub-{pool}")
}

fn node(name: &str) -> String {
    format!("{NODES}/{name}")
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn has(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(fields) => fields.iter().all(|(name, part)| has(&whole[name], part)),
        Value::Array(items) => {
            each(whole).count() == items.len() && each(whole).zip(items).all(|(a, b)| has(a, b))
        }
        _ => whole == part,
    }
}
