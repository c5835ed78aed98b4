//! Hubs of one pool, on loopback addresses. The tests write the pool's ConfigMap, and play kubelet.

mod endpoints;
mod heartbeats;
mod port;
mod sharing;

use anyhow::Result;
use bothy_tests::{AgentBuilder, Cluster, Kubectl, Port, User, eventually, unique};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::hub::support::Site;

const DEFAULT_RESOURCES: &str = "/v1/services,discovery.k8s.io/v1/endpointslices";
const LED: &str = "bothy_pool_led_views";

struct Pool<'a> {
    cluster: &'a Cluster,
    name: String,
    port: Port,
    /// In the order of their names, in which they lead.
    hubs: Vec<Site<'a>>,
}

impl<'a> Pool<'a> {
    async fn start(
        cluster: &'a Cluster,
        size: usize,
        flags: impl Fn(AgentBuilder) -> AgentBuilder,
    ) -> Self {
        let (name, port) = (unique("pool"), Port::free());
        let (api, map) = (cluster.admin(), format!("leader-hub-{name}"));
        let rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/kube-system";
        let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [map], "verbs": ["list", "watch"]});
        api.create(&format!("{rbac}/roles"), json!({"metadata": {"name": map}, "rules": [rule]}))
            .await;
        let binding = json!({
            "metadata": {"name": map},
            "roleRef": {"kind": "Role", "name": map},
            "subjects": [{"kind": "Group", "name": "system:nodes"}],
        });
        api.create(&format!("{rbac}/rolebindings"), binding).await;
        let flags = |agent: AgentBuilder| {
            flags(agent.flag("nodepool-name", &name).flag("multiplexer-port", port.to_string()))
        };
        let mut hubs = join_all((0..size).map(|_| Site::as_user(cluster, User::node, flags))).await;
        hubs.sort_by(|one, other| one.name.cmp(&other.name));
        Self { cluster, name, port, hubs }
    }

    fn addresses(&self, hubs: &[usize]) -> String {
        let terms = hubs.iter().map(|at| format!("{}/127.0.0.{}", self.hubs[*at].name, at + 2));
        Vec::from_iter(terms).join(",")
    }

    /// Sets keys of the ConfigMap, over those of a pool with an election, in which the first hub leads.
    async fn configure(&self, keys: Value) {
        let mut data = json!({
            "enable-leader-election": "true",
            "leaders": self.addresses(&[0]),
            "members": self.addresses(&Vec::from_iter(0..self.hubs.len())),
            "pool-scoped-metadata": DEFAULT_RESOURCES,
        });
        data.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        let name = format!("leader-hub-{}", self.name);
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
        self.cluster
            .admin()
            .apply(&format!("/api/v1/namespaces/kube-system/configmaps/{name}"), map)
            .await;
    }

    /// Waits until each hub listens, and has heard from all the others.
    async fn acquainted(&self) {
        for hub in &self.hubs {
            hub.metric_reaches("bothy_pool_neighbours", |met| met == (self.hubs.len() - 1) as f64)
                .await;
        }
    }

    /// Waits until the last word of `follower` on its slices is that `leader` feeds them.
    async fn follows(&self, follower: usize, leader: usize) {
        let leader = format!("leader=\"{}\"", self.hubs[leader].name);
        eventually(&format!("hub {follower} to follow {leader}"), async || {
            let log = self.hubs[follower].agent.log();
            let last =
                log.lines().rfind(|it| it.contains("following a") && it.contains("endpointslices"));
            last.is_some_and(|last| !last.contains("no longer") && last.contains(&leader))
        })
        .await;
    }

    /// kubectl on the first hub's port, as `user`.
    fn caller(&self, user: &User) -> Caller {
        let path = self.cluster.kubeconfig_at(user, &format!("https://127.0.0.2:{}", self.port));
        Caller(Kubectl::with_kubeconfig(&path))
    }
}

struct Caller(Kubectl);

impl Caller {
    async fn raw(&self, verb: &str, path: &str) -> Result<String> {
        let mut words = vec!["--insecure-skip-tls-verify", verb, "--raw", path];
        words.extend((verb == "create").then_some("--filename=-"));
        self.0.try_run(&words).await
    }

    async fn is_refused(&self, verb: &str, path: &str, cause: &str) {
        let refusal = self.raw(verb, path).await.expect_err(path).to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

fn slices(site: &Site) -> String {
    format!("/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices", site.namespace)
}

/// Writes a slice in the namespace of `site`.
async fn write_slice(site: &Site<'_>, name: &str, endpoints: Value) {
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "endpoints": endpoints,
    });
    site.upstream.apply(&format!("{}/{name}", slices(site)), slice).await;
}
