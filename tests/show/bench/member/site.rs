//! A control plane, and one agent that joins it over a link that counts its bytes.

use std::fs;
use std::time::Duration;

use anyhow::ensure;
use bothy_tests::{Agent, Api, Cluster, Link, User, eventually, eventually_within, repository};
use serde_json::{Value, json};

use super::{Contender, objects};

pub const CLUSTERS: &str = "/apis/cluster.karmada.io/v1alpha1/clusters";
/// Enough to list the largest member on a slow machine.
const FIRST_REPORT: Duration = Duration::from_secs(600);

/// No rate limit is reached, and no leader's Lease costs requests or ends the process under load.
const RAISED_LIMITS: [&str; 8] = [
    "--kube-api-qps=5000",
    "--kube-api-burst=10000",
    "--cluster-api-qps=5000",
    "--cluster-api-burst=10000",
    "--rate-limiter-qps=5000",
    "--rate-limiter-bucket-size=10000",
    "--concurrent-work-syncs=10",
    "--leader-elect=false",
];

/// karmada-agent's flags. Bothy always has its defaults.
#[derive(Clone, Copy, PartialEq)]
pub enum Limits {
    Default,
    Raised,
}

/// Plain Kubernetes with Karmada's kinds.
pub async fn control_plane() -> Cluster {
    let cluster = with_namespaces(&[objects::NAMESPACE, "karmada-system"]).await;
    let kinds = [
        ("cluster", "clusters"),
        ("work", "works"),
        ("config", "resourceinterpretercustomizations"),
        ("config", "resourceinterpreterwebhookconfigurations"),
    ];
    for (group, plural) in kinds {
        cluster.deploy(&format!("crds/{plural}.{group}.karmada.io.yaml")).await;
        let path = format!("/apis/{group}.karmada.io/v1alpha1/{plural}");
        eventually(&path, async || cluster.admin().try_get(&path).await).await;
    }
    cluster
}

pub async fn member() -> Cluster {
    with_namespaces(&[objects::NAMESPACE]).await
}

async fn with_namespaces(names: &[&str]) -> Cluster {
    let cluster = Cluster::start().await;
    for name in names {
        cluster.admin().create("/api/v1/namespaces", json!({"metadata": {"name": name}})).await;
    }
    cluster
}

/// A member's name on the control plane, with the rights that `karmadactl register` gives it.
pub struct Site<'a> {
    pub name: String,
    pub central: Api,
    pub link: Link,
    control_plane: &'a Cluster,
}

impl<'a> Site<'a> {
    pub async fn new(control_plane: &'a Cluster, name: &str) -> Self {
        let (central, link) = (control_plane.admin().keep_alive(), Link::to(control_plane));
        let site = Self { name: name.into(), central, link, control_plane };
        let rights = fs::read_to_string(repository().join("deploy/rbac/member.yaml")).unwrap();
        let rights = rights.replace("member1", name);
        let apply = ["apply", "--server-side", "--validate=false", "-f", "-"];
        control_plane.kubectl().run_with_input(&apply, &rights).await;
        control_plane.member_has_rights(name).await;
        site
    }

    pub fn works(&self) -> String {
        format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{}/works", self.name)
    }

    pub fn cluster(&self) -> String {
        format!("{CLUSTERS}/{}", self.name)
    }

    /// The bytes that have crossed the link either way, TLS included.
    pub fn link_bytes(&self) -> u64 {
        let traffic = self.link.traffic();
        traffic.up + traffic.down
    }

    /// Starts an agent, does Karmada's part of its registration, and waits until it is Ready.
    pub async fn join(&self, who: Contender<'_>, limits: Limits, member: &Cluster) -> Agent {
        let central = self.control_plane.kubeconfig_at(&User::member(&self.name), &self.link.url());
        let local = member.kubeconfig(&User::admin());
        let mut agent = Agent::builder().member(&self.name, &central, &local);
        if let Contender::Karmada(program) = who {
            // Bothy's default. Tokens are sent once, at the start, and need a token controller.
            agent = agent.karmada_agent(program).flag("report-secrets", "None");
            if limits == Limits::Raised {
                agent = RAISED_LIMITS.into_iter().fold(agent, |agent, flag| agent.arg(flag));
            }
        }
        let agent = agent.start().await;
        eventually("a registration", async || self.central.try_get(&self.cluster()).await).await;
        let accepted = json!({
            "metadata": {"finalizers": ["karmada.io/cluster-controller"]},
            "spec": {"resourceModels": objects::resource_models()},
        });
        self.central.patch(&self.cluster(), accepted).await;
        self.reports("Ready", |status| has_condition(status, "Ready")).await;
        agent
    }

    /// Waits until the Cluster's status is as wanted.
    pub async fn reports(&self, what: &str, wanted: impl Fn(&Value) -> bool) {
        eventually_within(FIRST_REPORT, &format!("the Cluster to report {what}"), async || {
            let mut status = self.central.try_get(&self.cluster()).await?["status"].take();
            status.as_object_mut().map(|status| status.remove("apiEnablements"));
            ensure!(wanted(&status), "{status}");
            Ok(())
        })
        .await;
    }
}

pub fn has_condition(status: &Value, kind: &str) -> bool {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == kind && condition["status"] == "True")
}
