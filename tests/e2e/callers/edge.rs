//! A node with all three ports, behind a link, with a namespace for its pods.

use std::fmt::Display;

use anyhow::ensure;
use bothy_tests::{
    Agent, AgentBuilder, Api, Cluster, Link, Request, SigningCluster, User, Watch, eventually,
    unique,
};
use serde_json::{Value, json};

/// A local user who is not allowed.
pub const STRANGER: u32 = 61_001;

pub fn bearing(api: &Api, token: impl Display) -> Api {
    api.with_header("authorization", &format!("Bearer {token}"))
}

/// Waits until a GET is answered with one of `statuses`.
pub async fn comes_to(api: &Api, path: &str, statuses: &[u16]) {
    eventually(&format!("{statuses:?} for {path}"), async || {
        let reply = api.request("GET", path).try_send().await?;
        ensure!(statuses.contains(&reply.status), "{reply:?}");
        Ok(())
    })
    .await;
}

/// Opens a watch of a view, once that is allowed.
pub async fn open_watch(api: &Api, list: &str) -> Watch {
    eventually(&format!("a watch of {list}"), async || {
        let stream = api.request("GET", &format!("{list}&watch=true")).try_stream().await?;
        ensure!(stream.status == 200, "{:?}", stream.finish().await);
        Ok(Watch::new(stream))
    })
    .await
}

/// A pod on the node.
pub struct Pod {
    pub path: String,
    /// Where its tokens are asked for, and how.
    token_request: (String, Value),
}

impl Pod {
    /// The TokenRequest that kubelet would make for it.
    pub fn token_request(&self, api: &Api) -> Request {
        api.request("POST", &self.token_request.0).json(&self.token_request.1)
    }

    /// A new token, which lasts ten minutes.
    pub async fn token(&self, api: &Api) -> String {
        let issued = async || self.token_request(api).try_send().await?.success();
        eventually("a token", issued).await.json()["status"]["token"].as_str().unwrap().into()
    }
}

pub struct Edge {
    pub cluster: &'static Cluster,
    pub namespace: String,
    pub name: String,
    pub link: Link,
    pub agent: Agent,
    /// A client of the API server.
    pub upstream: Api,
    /// A client of the plain port, as the user who runs the tests.
    pub plain: Api,
    /// A client of the TLS port, with no token.
    pub tls: Api,
}

impl Edge {
    /// With its serving certificate.
    pub async fn start(flags: impl FnOnce(AgentBuilder) -> AgentBuilder) -> Self {
        let edge = Self::uncertified(flags).await;
        edge.certify().await;
        edge
    }

    pub async fn uncertified(flags: impl FnOnce(AgentBuilder) -> AgentBuilder) -> Self {
        let cluster: &Cluster = SigningCluster::shared().await;
        let (namespace, name) = (cluster.namespace().await, unique("callers"));
        let (link, upstream) = (Link::to(cluster), cluster.admin());
        upstream.create("/api/v1/nodes", json!({"metadata": {"name": name}})).await;
        let kubeconfig = cluster.kubeconfig(&User::node(&name));
        let agent = Agent::builder().node(&name, &link.url(), &kubeconfig).with_pod_port();
        // Only a refused link is to count as down, however busy the machine is.
        let agent = flags(agent.flag("heartbeat-timeout-seconds", "60")).start().await;
        let tls = cluster.anonymous().at(&format!("https://{}", agent.pod_address()));
        let edge =
            Self { cluster, namespace, name, link, plain: agent.api(), agent, upstream, tls };
        edge.reaches("bothy_link_up", 1.0).await;
        edge
    }

    pub async fn certify(&self) {
        self.cluster.approve_next(&self.user()).await;
        comes_to(&self.tls, "/version", &[401]).await;
    }

    pub fn user(&self) -> String {
        format!("system:node:{}", self.name)
    }

    /// The path of a core resource in the namespace.
    pub fn path(&self, resource: &str) -> String {
        format!("/api/v1/namespaces/{}/{resource}", self.namespace)
    }

    /// The list of one object, as an informer asks for it.
    pub fn list_of(&self, resource: &str, name: &str) -> String {
        format!("{}?fieldSelector=metadata.name%3D{name}&resourceVersion=0", self.path(resource))
    }

    /// The list of pods that kubelet asks for.
    pub fn node_pods(&self) -> String {
        format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{}&resourceVersion=0", self.name)
    }

    /// Makes a ServiceAccount that alone may use the ConfigMap of its name, which holds `text-of-NAME`.
    /// Returns the path of its binding.
    pub async fn account(&self, name: &str) -> String {
        let rbac = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}", self.namespace);
        let rule = json!({
            "apiGroups": [""], "resources": ["configmaps"], "resourceNames": [name],
            "verbs": ["get", "list", "watch", "patch"],
        });
        let subject = json!({"kind": "ServiceAccount", "name": name, "namespace": self.namespace});
        let binding = json!({"roleRef": {"kind": "Role", "name": name}, "subjects": [subject]});
        for (path, mut object) in [
            (self.path("serviceaccounts"), json!({})),
            (self.path("configmaps"), json!({"data": {"text": format!("text-of-{name}")}})),
            (format!("{rbac}/roles"), json!({"rules": [rule]})),
            (format!("{rbac}/rolebindings"), binding),
        ] {
            object["metadata"] = json!({"name": name});
            self.upstream.create(&path, object).await;
        }
        format!("{rbac}/rolebindings/{name}")
    }

    /// Makes a pod that mounts a token and the Secret `mounted`, and whose image is `image-of-pod`.
    pub async fn pod(&self, name: &str, account: &str) -> Pod {
        let token = json!({"sources": [{"serviceAccountToken": {"path": "token"}}]});
        let spec = json!({
            "nodeName": self.name,
            "serviceAccountName": account,
            "containers": [{"name": "main", "image": "image-of-pod"}],
            "volumes": [
                {"name": "token", "projected": token},
                {"name": "secret", "secret": {"secretName": "mounted"}},
            ],
        });
        let pod = json!({"metadata": {"name": name}, "spec": spec});
        let uid = &self.upstream.create(&self.path("pods"), pod).await["metadata"]["uid"];
        let bound = json!({"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid});
        let request = json!({"spec": {"boundObjectRef": bound, "expirationSeconds": 600}});
        Pod {
            path: self.path(&format!("pods/{name}")),
            token_request: (self.path(&format!("serviceaccounts/{account}/token")), request),
        }
    }

    /// Watches the node's pods as kubelet does, and waits until the hub has seen the one named `last`.
    pub async fn kubelet(&self, last: &str) -> Watch {
        let mut pods = open_watch(&self.plain, &self.node_pods()).await;
        pods.until("the pods", |event| event["object"]["metadata"]["name"] == last).await;
        pods
    }

    pub async fn delete(&self, pod: &Pod) {
        self.upstream.delete(&format!("{}?gracePeriodSeconds=0", pod.path)).await;
    }

    pub async fn reaches(&self, metric: &str, value: f64) {
        eventually(&format!("{metric} to be {value}"), async || {
            let now = self.agent.metric(metric).await;
            (now == Some(value)).then_some(()).ok_or(format!("{now:?}"))
        })
        .await;
    }

    pub async fn go_offline(&self) {
        self.link.refuse();
        self.reaches("bothy_link_up", 0.0).await;
    }

    pub async fn restart_offline(&self) {
        self.go_offline().await;
        assert!(self.agent.terminate().await.success());
        self.agent.restart().await;
        comes_to(&self.tls, "/version", &[401]).await;
    }
}
