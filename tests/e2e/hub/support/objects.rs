//! Things to put in a cluster.

use bothy_tests::{Api, Cluster, crd, eventually};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::with;

/// Text that hardly compresses, the same for the same seed.
pub fn noise(seed: usize, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..length).map(|_| random.alphanumeric()).collect()
}

/// One namespace's objects of one kind, written straight to the API server.
pub struct Collection {
    pub path: String,
    api: Api,
    type_meta: (&'static str, &'static str),
}

impl Collection {
    pub fn config_maps(cluster: &Cluster, namespace: &str) -> Self {
        let path = format!("/api/v1/namespaces/{namespace}/configmaps");
        Self { path, api: cluster.admin().keep_alive(), type_meta: ("v1", "ConfigMap") }
    }

    /// A custom resource with the shape of a ConfigMap, defined here if it is new.
    pub async fn widgets(cluster: &Cluster, namespace: &str) -> Self {
        let api = cluster.admin();
        let request =
            api.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions");
        let reply = request.json(&crd("hub.example/v1", "Widget")).send().await;
        assert!([201, 409].contains(&reply.status), "{reply:?}");
        let path = format!("/apis/hub.example/v1/namespaces/{namespace}/widgets");
        let cached = with(&path, "resourceVersion=0&limit=1&watch=true&timeoutSeconds=1");
        eventually("widgets to be watchable", async || {
            api.request("GET", &cached).stream().await.status == 200
        })
        .await;
        let api = cluster.admin().keep_alive();
        Self { path, api, type_meta: ("hub.example/v1", "Widget") }
    }

    pub fn item(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }

    pub fn query(&self, query: &str) -> String {
        with(&self.path, query)
    }

    /// The list that informers ask for, which a view answers.
    pub fn cached(&self) -> String {
        self.query("resourceVersion=0")
    }

    pub async fn put(&self, name: &str, value: &str) {
        self.put_in("none", name, value).await;
    }

    /// Creates or changes an object, with the label `group`.
    pub async fn put_in(&self, group: &str, name: &str, value: &str) {
        let object = json!({
            "apiVersion": self.type_meta.0,
            "kind": self.type_meta.1,
            "metadata": {"name": name, "labels": {"group": group}},
            "data": {"value": value},
        });
        self.api.apply(&self.item(name), object).await;
    }

    /// Makes `GROUP-0000` and onwards, each with `size` bytes of noise.
    pub async fn fill(&self, group: &str, count: usize, size: usize) {
        let put = async |n| self.put_in(group, &format!("{group}-{n:04}"), &noise(n, size)).await;
        stream::iter(0..count).for_each_concurrent(8, put).await;
        self.settle().await;
    }

    pub async fn delete(&self, name: &str) {
        self.api.delete(&self.item(name)).await;
    }

    pub async fn settle(&self) {
        settle(&self.api, &self.path).await;
    }
}

/// Waits until the API server's own cache, from which a view may be filled, has every write.
pub async fn settle(api: &Api, path: &str) {
    let versions = async |path: &str| super::list(api, path, super::FORMS[3].list).await.items;
    let (latest, cached) = (versions(path).await, with(path, "resourceVersion=0"));
    eventually("the watch cache", async || versions(&cached).await == latest).await;
}

/// A pod on `node` that mounts two tokens: one for the API server and one for `vault`.
pub fn pod(name: &str, node: &str) -> Value {
    let tokens = json!([
        {"serviceAccountToken": {"path": "api"}},
        {"serviceAccountToken": {"path": "vault", "audience": "vault"}},
    ]);
    json!({
        "metadata": {"name": name},
        "spec": {
            "nodeName": node,
            "serviceAccountName": "default",
            "containers": [{"name": "main", "image": "none"}],
            "volumes": [{"name": "tokens", "projected": {"sources": tokens}}],
        },
    })
}

/// Lets `user` use `verbs` on a namespace's ConfigMaps. Returns the path of the binding.
pub async fn grant(cluster: &Cluster, namespace: &str, user: &str, verbs: &[&str]) -> String {
    let (api, name) = (cluster.admin(), bothy_tests::unique("grant"));
    let rbac = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}");
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": verbs}]);
    api.create(&format!("{rbac}/roles"), json!({"metadata": {"name": name}, "rules": rules})).await;
    let binding = json!({
        "metadata": {"name": name},
        "roleRef": {"kind": "Role", "name": name},
        "subjects": [{"kind": "User", "name": user}],
    });
    api.create(&format!("{rbac}/rolebindings"), binding).await;
    let attributes = json!({"namespace": namespace, "resource": "configmaps", "verb": verbs[0]});
    let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
    eventually("the grant to hold", async || {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        api.create(path, review.clone()).await["status"]["allowed"] == true
    })
    .await;
    format!("{rbac}/rolebindings/{name}")
}
