//! YurtAppSets and YurtAppDaemons. No pod runs: a new ReplicaSet stands for a restart.

mod definition;
mod drift;
mod forms;
mod openyurt;
mod their_objects;

use anyhow::{Result, ensure};
use bothy_tests::{Api, Cluster, Reply, eventually};
use serde_json::{Value, json};

use super::pools::{each, has};

const POOL: &str = "apps.openyurt.io/pool-name";
const REVISION: &str = "apps.openyurt.io/controller-revision-hash";
const POOLS: &str = "/apis/apps.openyurt.io/v1beta2/nodepools";

/// An administrator with a namespace.
struct Shop {
    api: Api,
    namespace: String,
}

/// A set or a daemon.
struct App<'a> {
    shop: &'a Shop,
    name: String,
    path: String,
    /// The plural of its workloads' kind.
    resource: &'static str,
}

impl Shop {
    async fn open(cluster: &Cluster) -> Self {
        Self { api: cluster.admin(), namespace: cluster.namespace().await }
    }

    fn all(&self, resource: &str) -> String {
        format!("/apis/apps/v1/namespaces/{}/{resource}", self.namespace)
    }

    /// `kind` is `VERSION/KIND`.
    fn collection(&self, kind: &str) -> String {
        let (version, kind) = kind.split_once('/').unwrap();
        format!(
            "/apis/apps.openyurt.io/{version}/namespaces/{}/{}s",
            self.namespace,
            kind.to_lowercase()
        )
    }

    async fn offer(&self, kind: &str, name: &str, spec: &Value) -> Reply {
        let path = self.collection(kind);
        eventually("the kind", async || self.api.try_get(&path).await).await;
        let (version, kind) = kind.split_once('/').unwrap();
        let api_version = format!("apps.openyurt.io/{version}");
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        self.api.request("POST", &(path + "?fieldValidation=Strict")).json(&object).send().await
    }

    async fn create(&self, kind: &str, name: &str, spec: &Value) -> App<'_> {
        self.offer(kind, name, spec).await.success().unwrap();
        let is_stateful = spec.to_string().contains("statefulSetTemplate");
        let resource = if is_stateful { "statefulsets" } else { "deployments" };
        App {
            shop: self,
            name: name.into(),
            path: format!("{}/{name}", self.collection(kind)),
            resource,
        }
    }

    /// Makes a pool that [`selector`](Self::selector) selects.
    async fn pool(&self, name: &str, spec: Value) {
        eventually("NodePools", async || self.api.try_get(POOLS).await).await;
        let metadata = json!({"name": name, "labels": {"shop": self.namespace}});
        let pool = json!({"apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "metadata": metadata, "spec": spec});
        self.api.create(POOLS, pool).await;
    }

    fn selector(&self) -> Value {
        json!({"matchLabels": {"shop": self.namespace}})
    }

    async fn sees(&self, path: &str, part: Value) -> Value {
        eventually(&format!("{path} to have {part}"), async || -> Result<Value> {
            let object = self.api.try_get(path).await?;
            ensure!(has(&object, &part), "{object}");
            Ok(object)
        })
        .await
    }

    async fn owned(&self, resource: &str, owner: &str) -> Vec<Value> {
        let all = self.api.get(&self.all(resource)).await;
        let own =
            each(&all["items"]).filter(|it| it["metadata"]["ownerReferences"][0]["name"] == owner);
        own.cloned().collect()
    }
}

impl App<'_> {
    /// Changes the spec, and waits until every pool has had its turn.
    async fn edit(&self, spec: Value) -> Value {
        let generation =
            self.shop.api.patch(&self.path, json!({"spec": spec})).await["metadata"]["generation"]
                .take();
        self.shop.sees(&self.path, json!({"status": {"observedGeneration": generation}})).await
    }

    async fn tweak(&self, tweaks: Value) -> Value {
        self.edit(json!({"workload": {"workloadTweaks": tweaks}})).await
    }

    /// Waits until it has one workload for each of these pools, and no other. Returns their paths.
    async fn runs_in<const N: usize>(&self, pools: [&str; N]) -> [String; N] {
        eventually(&format!("{} to run in {pools:?}", self.name), async || -> Result<_> {
            let all = self.shop.owned(self.resource, &self.name).await;
            let found =
                pools.map(|pool| all.iter().find(|it| it["metadata"]["labels"][POOL] == pool));
            ensure!(all.len() == N && found.iter().all(Option::is_some), "{all:?}");
            Ok(found.map(|it| format!("{}/{}", self.shop.all(self.resource), name(it.unwrap()))))
        })
        .await
    }

    async fn says(&self, kind: &str, status: &str, text: &str) {
        eventually(&format!("{kind} to be {status} with {text:?}"), async || -> Result<()> {
            let set = self.shop.api.try_get(&self.path).await?;
            let fits = |it: &Value| {
                it["type"] == kind && it["status"] == status && it.to_string().contains(text)
            };
            ensure!(each(&set["status"]["conditions"]).any(fits), "{}", set["status"]);
            Ok(())
        })
        .await;
    }

    async fn hears(&self, reason: &str, text: &str) {
        let Shop { api, namespace } = self.shop;
        let path = format!(
            "/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name%3D{}",
            self.name
        );
        eventually(&format!("{reason} to say {text:?}"), async || -> Result<()> {
            let events = api.try_get(&path).await?;
            let fits = |it: &Value| {
                it["reason"] == reason && it["message"].as_str().unwrap().contains(text)
            };
            ensure!(each(&events["items"]).any(fits), "{events}");
            Ok(())
        })
        .await;
    }

    /// How many ReplicaSets a Deployment has, once its controller has seen its latest spec.
    async fn rollouts(&self, path: &str) -> usize {
        let deployment = eventually("the deployment controller", async || -> Result<Value> {
            let it = self.shop.api.try_get(path).await?;
            ensure!(it["status"]["observedGeneration"] == it["metadata"]["generation"], "{it}");
            Ok(it)
        });
        self.shop.owned("replicasets", name(&deployment.await)).await.len()
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn template(app: &str) -> Value {
    let labels = json!({"app": app});
    let container = json!({
        "name": "till", "image": "till:1", "env": [{"name": "A", "value": "1"}],
        "resources": {"requests": {"cpu": "0.5"}},
    });
    let pods = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    json!({"metadata": {"labels": labels}, "spec": {"selector": {"matchLabels": labels}, "template": pods}})
}

/// A part of a workload.
fn pod(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn running(image: &str) -> Value {
    pod(json!({"containers": [{"image": image}]}))
}

fn image_for(pool: &str, image: &str) -> Value {
    json!({"pools": [pool], "tweaks": {"containerImages": [{"name": "till", "targetImage": image}]}})
}

fn in_pool(pool: &str) -> Value {
    json!({"matchExpressions": [{"key": "apps.openyurt.io/nodepool", "operator": "In", "values": [pool]}]})
}
