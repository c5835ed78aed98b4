//! An agent behind a link, with a namespace and a user of its own.

use std::time::{Duration, Instant};

use bothy_tests::{Agent, AgentBuilder, Api, Cluster, JSON, Link, Reply, User, eventually, unique};
use serde_json::Value;

use super::{Collection, List, list, settle, with};

/// The answer to what needs the control plane, when that cannot be reached.
#[track_caller]
pub fn assert_unavailable(reply: &Reply, what: &str) {
    assert_eq!(reply.status, 503, "{what}: {reply:?}");
    let status = reply.json();
    assert!(status["kind"] == "Status" && status["code"] == 503, "{what}: {status}");
}

pub struct Site<'a> {
    pub cluster: &'a Cluster,
    pub namespace: String,
    /// The node's name, and the user's unless another user was given.
    pub name: String,
    pub maps: Collection,
    pub link: Link,
    pub agent: Agent,
    /// A client of the hub.
    pub hub: Api,
    /// A client of the API server.
    pub upstream: Api,
}

impl<'a> Site<'a> {
    /// On the shared cluster, with a [patient](AgentBuilder::patient) agent.
    pub async fn start() -> Self {
        Self::with(|agent| agent).await
    }

    pub async fn with(flags: impl FnOnce(AgentBuilder) -> AgentBuilder) -> Self {
        Self::on(Cluster::shared().await, flags).await
    }

    /// As a user who is allowed everything.
    pub async fn on(
        cluster: &'a Cluster,
        flags: impl FnOnce(AgentBuilder) -> AgentBuilder,
    ) -> Self {
        Self::as_user(cluster, |name| User::new(name, &["system:masters"]), flags).await
    }

    pub async fn as_user(
        cluster: &'a Cluster,
        user: impl FnOnce(&str) -> User,
        flags: impl FnOnce(AgentBuilder) -> AgentBuilder,
    ) -> Self {
        let (namespace, name, link) =
            (cluster.namespace().await, unique("edge"), Link::to(cluster));
        let kubeconfig = cluster.kubeconfig(&user(&name));
        let agent =
            flags(Agent::builder().node(&name, &link.url(), &kubeconfig).patient()).start().await;
        let (maps, hub) = (Collection::config_maps(cluster, &namespace), agent.api());
        let upstream = cluster.admin();
        let site = Self { cluster, namespace, name, maps, link, agent, hub, upstream };
        site.link_is(true).await;
        site
    }

    /// Flags that give up on a silent link in about nine seconds.
    pub fn impatient(agent: AgentBuilder) -> AgentBuilder {
        Self::usual_timeout(agent)
            .flag("heartbeat-interval-seconds", "1")
            .flag("heartbeat-failed-retry", "4")
    }

    /// Leaves out the view of `yurt-hub-cfg`, for a test that counts views or commits.
    pub fn unfiltered(agent: AgentBuilder) -> AgentBuilder {
        agent.flag("enable-resource-filter", "false")
    }

    /// Doubts a silent link as soon as an agent without flags does.
    pub fn usual_timeout(agent: AgentBuilder) -> AgentBuilder {
        agent.flag("heartbeat-timeout-seconds", "2")
    }

    /// The path of a core resource in this namespace.
    pub fn path(&self, resource: &str) -> String {
        format!("/api/v1/namespaces/{}/{resource}", self.namespace)
    }

    /// The list of pods that kubelet asks for.
    pub fn node_pods(&self) -> String {
        format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{}", self.name)
    }

    /// A client of the hub that calls itself `program`.
    pub fn client(&self, program: &str) -> Api {
        self.hub.with_header("user-agent", &format!("{program}/v1.34.0 (linux/amd64)"))
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.hub.request("GET", path).send().await
    }

    pub async fn metric(&self, selector: &str) -> f64 {
        self.agent.metric(selector).await.unwrap_or_else(|| panic!("no metric {selector}"))
    }

    pub async fn metric_reaches(&self, selector: &str, wanted: impl Fn(f64) -> bool) {
        eventually(selector, async || {
            let value = self.agent.metric(selector).await;
            value.filter(|&value| wanted(value)).ok_or(format!("{value:?}"))
        })
        .await;
    }

    /// The first answer from a stored view must be upstream's, unless the hub's grace ran out over it.
    pub async fn assert_not_stale(&self, path: &str) {
        settle(&self.upstream, path).await;
        let (wanted, cached) =
            (list(&self.upstream, path, JSON).await, with(path, "resourceVersion=0"));
        let began = Instant::now();
        let first = list(&self.hub, &cached, JSON).await;
        if began.elapsed() < Duration::from_millis(1800) {
            assert_eq!(first, wanted);
        }
        self.view_catches_up(path, JSON).await;
    }

    /// Waits until a view has upstream's state. A client can be ahead of it, by a relayed list.
    pub async fn view_catches_up(&self, path: &str, accept: &str) {
        let (wanted, cached) =
            (list(&self.upstream, path, accept).await, with(path, "resourceVersion=0"));
        eventually(&format!("the view of {path} as {accept}"), async || {
            let reply = self.hub.request("GET", &cached).header("accept", accept).send().await;
            let relayed = !reply.header("audit-id").is_empty();
            reply.status == 200 && !relayed && List::of(&reply) == wanted
        })
        .await;
    }

    pub async fn link_is(&self, up: bool) {
        self.metric_reaches("bothy_link_up", |value| (value == 1.0) == up).await;
    }

    pub async fn go_offline(&self) {
        self.link.refuse();
        self.link_is(false).await;
    }

    pub async fn go_online(&self) {
        self.link.heal();
        self.link_is(true).await;
    }

    pub async fn stop(&self) {
        assert!(self.agent.terminate().await.success());
    }

    pub async fn reboot_offline(&self) {
        self.link.refuse();
        self.stop().await;
        self.agent.restart().await;
    }

    /// What the API server has been asked by this site about its namespace, each request once.
    pub fn requests(&self) -> Vec<Value> {
        let mut seen = std::collections::HashSet::new();
        let mut events = self.cluster.audit_with(&self.name);
        events.retain(|event| {
            event["user"]["username"] == self.name
                && event["objectRef"]["namespace"] == self.namespace
                && seen.insert(event["auditID"].to_string())
        });
        events
    }
}

impl Drop for Site<'_> {
    /// A task that panics does not end the process, and its client may never notice.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let log = self.agent.log();
            assert!(!log.contains("panicked"), "{log}");
        }
    }
}
