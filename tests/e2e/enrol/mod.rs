//! The node role's certificates, against a real signer.

mod authority;
mod clock;
mod expiry;
mod joining;
mod moving;
mod renewal;

use std::{fs, path::PathBuf, time::Duration};

use bothy_tests::{
    Agent, AgentBuilder, BootstrapToken, CSRS, Cluster, Link, NODE_TOKENS, Reply, User, eventually,
    unique,
};
use serde_json::{Value, json};
use tempfile::TempDir;

const DAY: Duration = Duration::from_hours(24);
const SERVICE: &str = "/api/v1/namespaces/default/services/kubernetes";
const NEVER_READ: &str = "/api/v1/namespaces/default/services/never-read";

/// A node's name, its way to the cluster and its disk, which outlast any one agent.
struct Edge {
    name: String,
    link: Link,
    dir: TempDir,
}

impl Edge {
    fn new(cluster: &Cluster) -> Self {
        Self { name: unique("edge"), link: Link::to(cluster), dir: bothy_tests::temp_dir() }
    }

    fn user(&self) -> String {
        format!("system:node:{}", self.name)
    }

    fn pki(&self, name: &str) -> PathBuf {
        self.dir.path().join("state/pki").join(name)
    }

    /// An agent that has yet to be told of credentials.
    fn agent(&self) -> AgentBuilder {
        self.agent_at(&self.link.url())
    }

    fn agent_at(&self, servers: &str) -> AgentBuilder {
        let agent = Agent::builder().node(&self.name, servers, "".as_ref());
        agent.root_dir(&self.dir.path().join("state")).patient()
    }

    fn joining(&self, cluster: &Cluster, token: &BootstrapToken) -> AgentBuilder {
        let agent = self.agent().flag("join-token", token.to_string());
        agent.flag("discovery-token-ca-cert-hash", cluster.ca_pin())
    }

    /// Enrols, fills the cache, and stops. Returns the token.
    async fn enrol(&self, cluster: &Cluster) -> BootstrapToken {
        let token = cluster.bootstrap_token(NODE_TOKENS).await;
        let agent = self.joining(cluster, &token).start().await;
        cluster.approve_next(&token.user()).await;
        self.works(&agent).await;
        fill_cache(&agent).await;
        agent.terminate().await;
        token
    }

    /// Puts in place a certificate that began decades ago, and so is due whatever is `left`.
    fn age(&self, cluster: &Cluster, left: Duration) -> String {
        let user = User::new(&self.user(), &["openyurt:yurthub", "system:nodes"]);
        let pem = cluster.credential(&user.expiring_in(left));
        fs::write(self.pki("client.pem"), &pem).unwrap();
        pem
    }

    /// Waits until the API server takes the hub for this node, and returns its groups.
    async fn works(&self, agent: &Agent) -> Value {
        let user = eventually("the node to reach the API server", async || {
            let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
            agent.api().request("POST", path).json(&json!({})).send().await.success()
        });
        let user = &user.await.json()["status"]["userInfo"];
        assert_eq!(user["username"], self.user());
        assert_eq!(agent.admin().status("/v1/readyz").await, 200);
        user["groups"].clone()
    }

    /// The CSRs that name this node, whoever asked.
    async fn requests(&self, cluster: &Cluster) -> Vec<Value> {
        let mut all = cluster.admin().get(CSRS).await["items"].as_array().unwrap().clone();
        all.retain(|csr| name(csr).contains(&format!("-{}-", self.name)));
        all
    }

    /// Approves this node's requests until `work` is done.
    async fn approving<T>(&self, cluster: &Cluster, work: impl Future<Output = T>) -> T {
        let approve = async {
            loop {
                for csr in self.requests(cluster).await {
                    if csr["status"]["conditions"].is_null() {
                        cluster.approve(name(&csr)).await;
                    }
                }
                tokio::time::sleep(Duration::from_millis(300)).await;
            }
        };
        tokio::select! {
            done = work => done,
            () = approve => unreachable!(),
        }
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

async fn fill_cache(agent: &Agent) {
    eventually("the Service", async || agent.api().try_get(SERVICE).await).await;
    agent.committed().await;
}

async fn serves_its_cache(agent: &Agent) {
    assert_eq!(name(&agent.api().get(SERVICE).await), "kubernetes");
}

/// Waits until a client that the cache cannot help is told `cause`.
async fn tells_clients(agent: &Agent, cause: &str) {
    eventually(&format!("a 503 that says {cause:?}"), async || {
        let reply = agent.api().request("GET", NEVER_READ).send().await;
        if reply.status == 503 && reply.text().contains(cause) { Ok(()) } else { Err(reply.text()) }
    })
    .await;
}

async fn post_token(agent: &Agent, body: Value) -> Reply {
    agent.admin().request("POST", "/v1/token").json(&body).send().await
}

/// Posts until the answer has this status and text: a stalled API server earns a 500 of its own.
async fn token_gets(agent: &Agent, body: Value, status: u16, text: &str) {
    eventually(&format!("/v1/token to answer {text:?}"), async || {
        let reply = post_token(agent, body.clone()).await;
        if reply.status == status && reply.text().contains(text) {
            Ok(())
        } else {
            Err(reply.text())
        }
    })
    .await;
}

async fn metric(agent: &Agent, name: &str, certificate: &str) -> f64 {
    let selector = format!("bothy_certificate_{name}{{certificate=\"{certificate}\"}}");
    agent.metric(&selector).await.unwrap()
}

async fn obtains(agent: &Agent, certificate: &str, count: u8) {
    let done = async || metric(agent, "renewals_total", certificate).await >= f64::from(count);
    eventually(&format!("{certificate} certificate number {count}"), done).await;
}
