//! A member with a name of its own, its control plane, and the link between them.

use std::{fs, path::Path};

use anyhow::ensure;
use bothy_tests::{Agent, AgentBuilder, Api, Cluster, Link, User, eventually, repository, unique};
use serde_json::{Value, json};
use tokio::sync::Mutex;

pub const FINALIZER: &str = "karmada.io/execution-controller";

pub struct Site<'a> {
    pub name: String,
    pub control_plane: &'a Cluster,
    pub member: &'a Cluster,
    pub link: Link,
    /// A namespace of the member that is this site's alone.
    pub namespace: String,
}

impl Site<'static> {
    pub async fn shared() -> Self {
        let (control_plane, member) = tokio::join!(Cluster::shared(), shared_member());
        Self::between(control_plane, member).await
    }
}

pub async fn shared_member() -> &'static Cluster {
    Cluster::shared_without_watch_cache().await
}

impl<'a> Site<'a> {
    pub async fn between(control_plane: &'a Cluster, member: &'a Cluster) -> Self {
        Self::named(&unique("member"), control_plane, member, &member.namespace().await).await
    }

    pub async fn named(
        name: &str,
        control_plane: &'a Cluster,
        member: &'a Cluster,
        namespace: &str,
    ) -> Self {
        let (name, namespace) = (name.to_owned(), namespace.to_owned());
        let site = Self { name, control_plane, member, link: Link::to(control_plane), namespace };
        let file = |path| fs::read_to_string(repository().join("deploy").join(path)).unwrap();
        let central = file("crds/works.work.karmada.io.yaml")
            + "\n---\n"
            + &file("rbac/member.yaml").replace("member1", &site.name);
        install(control_plane, &central).await;
        install(member, &file("rbac/in-member/agent.yaml")).await;
        // Each role and binding reaches the authorizer by itself, and a refusal would be acted on.
        let (central, local) = (control_plane.api(&site.user()), member.api(&account()));
        let (works, system) = (site.work_path(""), "/api/v1/namespaces/kube-system");
        for (api, path) in [(&central, &*works), (&central, system), (&local, system)] {
            eventually("the agent's rights", async || api.try_get(path).await).await;
        }
        site
    }

    /// The agent's identity on the control plane.
    pub fn user(&self) -> User {
        User::new(&self.user_name(), &["system:karmada:agents"])
    }

    pub fn user_name(&self) -> String {
        format!("system:karmada:agent:{}", self.name)
    }

    pub fn agent(&self) -> AgentBuilder {
        self.agent_as(&self.member.kubeconfig(&account()))
    }

    pub fn agent_as(&self, member_kubeconfig: &Path) -> AgentBuilder {
        let central = self.control_plane.kubeconfig_at(&self.user(), &self.link.url());
        Agent::builder().member(&self.name, &central, member_kubeconfig).patient()
    }

    pub fn central(&self) -> Api {
        self.control_plane.admin()
    }

    pub fn local(&self) -> Api {
        self.member.admin()
    }

    /// The collection, if the name is empty.
    pub fn work_path(&self, name: &str) -> String {
        let namespace = format!("karmada-es-{}", self.name);
        let path = format!("/apis/work.karmada.io/v1alpha1/namespaces/{namespace}/works/{name}");
        path.trim_end_matches('/').into()
    }

    /// Makes a Work as a control plane does, with its finalizer.
    pub async fn create(&self, name: &str, manifests: &[Value]) -> Value {
        self.create_with(name, &[FINALIZER], json!({"workload": {"manifests": manifests}})).await
    }

    pub async fn create_with(&self, name: &str, finalizers: &[&str], spec: Value) -> Value {
        let work = json!({
            "apiVersion": "work.karmada.io/v1alpha1",
            "kind": "Work",
            "metadata": {"name": name, "finalizers": finalizers},
            "spec": spec,
        });
        self.central().create(&self.work_path(""), work).await
    }

    /// Makes a Work and waits until it is applied.
    pub async fn deliver(&self, name: &str, manifests: &[Value]) {
        self.create(name, manifests).await;
        self.applied(name).await;
    }

    pub async fn edit(&self, name: &str, spec: Value) {
        self.central().patch(&self.work_path(name), json!({"spec": spec})).await;
    }

    pub async fn set_manifests(&self, name: &str, manifests: &[Value]) {
        self.edit(name, json!({"workload": {"manifests": manifests}})).await;
    }

    /// Deletes a Work and waits until the agent has let it go.
    pub async fn delete(&self, name: &str) {
        self.central().delete(&self.work_path(name)).await;
        gone(&self.central(), &self.work_path(name)).await;
    }

    /// Deletes a Work without waiting for the agent.
    pub async fn force_delete(&self, name: &str) {
        let path = self.work_path(name);
        self.central().patch(&path, json!({"metadata": {"finalizers": null}})).await;
        self.central().delete(&path).await;
    }

    /// Waits for a condition of the Work's present generation, and returns its message.
    pub async fn condition(&self, name: &str, kind: &str, status: &str, saying: &str) -> String {
        eventually(&format!("{kind}={status} saying {saying:?} on {name}"), async || {
            let work = self.central().try_get(&self.work_path(name)).await?;
            let mut all = work["status"]["conditions"].as_array().into_iter().flatten();
            let found = all.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null);
            let message = found["message"].as_str().unwrap_or_default();
            let current = found["observedGeneration"] == work["metadata"]["generation"];
            ensure!(current && found["status"] == status && message.contains(saying), "{found}");
            Ok(message.to_owned())
        })
        .await
    }

    pub async fn applied(&self, name: &str) -> String {
        self.condition(name, "Applied", "True", "").await
    }

    pub async fn failed(&self, name: &str, saying: &str) -> String {
        self.condition(name, "Applied", "False", saying).await
    }

    /// Waits until the statuses of a Work's manifests are as wanted, and returns them.
    pub async fn reports(&self, name: &str, wanted: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        eventually(&format!("the statuses of {name} to be as wanted"), async || {
            let status = self.central().try_get(&self.work_path(name)).await?["status"].take();
            let all = status["manifestStatuses"].as_array().cloned().unwrap_or_default();
            ensure!(!status.is_null() && wanted(&all), "{status}");
            Ok(all)
        })
        .await
    }

    /// The reasons of the Events about a Work, sorted.
    pub async fn events(&self, name: &str) -> Vec<String> {
        let path = format!("/api/v1/namespaces/karmada-es-{}/events", self.name);
        let list =
            self.central().get(&format!("{path}?fieldSelector=involvedObject.name={name}")).await;
        let events = list["items"].as_array().unwrap().iter();
        let mut reasons = Vec::from_iter(events.map(|e| e["reason"].as_str().unwrap().to_owned()));
        reasons.sort();
        reasons
    }

    pub async fn told(&self, name: &str, reason: &str) {
        let told = async || self.events(name).await.iter().any(|found| found == reason);
        eventually(&format!("the Event {reason} on {name}"), told).await;
    }

    pub fn config_map(&self, name: &str, value: &str) -> Value {
        self.manifest("v1", "ConfigMap", name, json!({"data": {"key": value}}))
    }

    pub fn deployment(&self, name: &str, image: &str) -> Value {
        let labels = json!({"app": name});
        let spec = json!({
            "replicas": 2,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "main", "image": image}]},
            },
        });
        self.manifest("apps/v1", "Deployment", name, json!({"spec": spec}))
    }

    pub fn manifest(&self, api_version: &str, kind: &str, name: &str, mut content: Value) -> Value {
        content["apiVersion"] = api_version.into();
        content["kind"] = kind.into();
        content["metadata"] = json!({"name": name, "namespace": self.namespace});
        content
    }

    /// The path in the member of a ConfigMap of this site.
    pub fn config_map_path(&self, name: &str) -> String {
        path(&self.config_map(name, ""))
    }

    /// The path in the member of the agent's record of what it has applied.
    pub fn record_path(&self) -> String {
        format!("/api/v1/namespaces/kube-system/configmaps/bothy-works-{}", self.name)
    }

    /// Waits until a ConfigMap has this value, and returns it.
    pub async fn has(&self, name: &str, value: &str) -> Value {
        self.sees(&self.config_map_path(name), |object| object["data"]["key"] == value).await
    }

    /// Waits until an object of the member is as wanted, and returns it.
    pub async fn sees(&self, path: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{path} to be as wanted"), async || {
            let object = self.local().try_get(path).await?;
            ensure!(wanted(&object), "{object}");
            Ok(object)
        })
        .await
    }

    /// Sends a Work through the agent, after which all that it was told before has had its turn.
    pub async fn barrier(&self) {
        self.deliver(&unique("barrier"), &[self.config_map(&unique("barrier"), "")]).await;
    }

    /// The writes that an agent sent to either cluster for this site, Events and barriers aside.
    pub fn writes(&self) -> Vec<String> {
        let central = self.control_plane.audit_with(&self.user_name());
        let events = central.into_iter().chain(self.member.audit_with(&self.namespace));
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        events
            .filter(|event| text(&event["userAgent"]).starts_with("bothy-agent"))
            .filter(|event| !["get", "list", "watch"].contains(&text(&event["verb"]).as_str()))
            .filter(|event| {
                event["user"]["username"] == self.user_name()
                    || event["objectRef"]["namespace"] == self.namespace
            })
            .map(|event| format!("{} {}", text(&event["verb"]), text(&event["requestURI"])))
            .filter(|write| !write.contains("/barrier") && !write.ends_with("/events"))
            .collect()
    }
}

/// The agent's identity in the member.
fn account() -> User {
    User::new("system:serviceaccount:bothy-system:bothy-agent", &[])
}

/// Adds the two kinds that configure interpreters, and waits until they are served.
pub async fn install_interpreters(control_plane: &Cluster) {
    for kind in ["customizations", "webhookconfigurations"] {
        let file = format!("deploy/crds/resourceinterpreter{kind}.config.karmada.io.yaml");
        install(control_plane, &fs::read_to_string(repository().join(file)).unwrap()).await;
        let served = format!("/apis/config.karmada.io/v1alpha1/resourceinterpreter{kind}");
        eventually("the kind", async || control_plane.admin().try_get(&served).await).await;
    }
}

pub async fn install(cluster: &Cluster, yaml: &str) {
    // Two applies that both find an object missing would both try to create it.
    static TURN: Mutex<()> = Mutex::const_new(());
    let _turn = TURN.lock().await;
    let apply = ["apply", "--server-side", "--validate=false", "-f", "-"];
    cluster.kubectl().run_with_input(&apply, yaml).await;
}

/// Where an object is served.
pub fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().unwrap())
}

pub fn collection(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap();
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    let plural = object["kind"].as_str().unwrap().to_lowercase() + "s";
    format!("/{root}/{version}{}/{plural}", scope.unwrap_or_default())
}

pub async fn gone(api: &Api, path: &str) {
    eventually(&format!("{path} to go"), async || api.status(path).await == 404).await;
}

/// A merge patch by the given field manager.
pub async fn patch_as(api: &Api, manager: &str, path: &str, patch: Value) -> Value {
    api.patch(&format!("{path}?fieldManager={manager}"), patch).await
}

pub async fn metric_is(agent: &Agent, name: &str, value: f64) {
    eventually(&format!("{name} to be {value}"), async || agent.metric(name).await == Some(value))
        .await;
}

pub fn uid(object: &Value) -> &Value {
    &object["metadata"]["uid"]
}

pub fn version(object: &Value) -> &Value {
    &object["metadata"]["resourceVersion"]
}
