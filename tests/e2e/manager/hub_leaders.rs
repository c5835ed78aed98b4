//! The certificate by which an ordinary TLS client, such as YurtHub, knows a pool's leader.

use bothy_tests::{Agent, AgentBuilder, CSRS, Cluster, Port, User, eventually};
use serde_json::json;

use super::{
    approved, managed,
    pools::{Operator, each},
    refused,
};

fn hub(cluster: &Cluster, name: &str, pool: &str, port: &Port) -> AgentBuilder {
    let agent = Agent::builder().node(name, &cluster.url(), &cluster.kubeconfig(&User::node(name)));
    agent.flag("nodepool-name", pool).flag("multiplexer-port", port.to_string())
}

/// The names of a node's CSRs.
async fn requests(cluster: &Cluster, node: &str) -> Vec<String> {
    let all = cluster.admin().get(CSRS).await;
    let own =
        each(&all["items"]).filter(|csr| csr["spec"]["username"] == format!("system:node:{node}"));
    own.map(|csr| csr["metadata"]["name"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn only_a_leader_asks_for_a_certificate_and_it_verifies_at_the_leaders_address() {
    let (cluster, _) = managed().await;
    let (operator, port) = (Operator::of(cluster, "v1beta2").await, Port::free());
    let by_mark = json!({
        "enableLeaderElection": true, "leaderElectionStrategy": "mark",
        "leaderNodeLabelSelector": {"leads": "yes"},
    });
    operator.create("ford", by_mark).await;
    operator.join_at("ford-a", "ford", "127.0.2.1").await;
    operator.join_at("ford-b", "ford", "127.0.2.2").await;
    operator.label("ford-a", json!({"leads": "yes"})).await;
    let a = hub(cluster, "ford-a", "ford", &port).start().await;
    let b = hub(cluster, "ford-b", "ford", &port).start().await;
    b.logs("the multiplexer port is listening").await;

    let services = async |caller, address| {
        let api = cluster.api(&User::node(caller)).at(&format!("https://{address}:{port}"));
        api.request("GET", "/api/v1/services?resourceVersion=0").try_send().await?.success()
    };
    let listed = eventually("a list", async || services("ford-b", "127.0.2.1").await).await;
    assert!(each(&listed.json()["items"]).any(|it| it["metadata"]["name"] == "kubernetes"));
    assert_eq!(requests(cluster, "ford-a").await.len(), 1);
    assert_eq!(requests(cluster, "ford-b").await, [""; 0]);
    assert!(a.root_dir().join("pki/leader.pem").exists() && !b.root_dir().join("pki").exists());

    operator.label("ford-b", json!({"leads": "yes"})).await;
    operator.label("ford-a", json!({"leads": null})).await;
    eventually("the successor", async || services("ford-a", "127.0.2.2").await).await;
    let unverified = async || {
        services("ford-b", "127.0.2.1")
            .await
            .is_err_and(|why| format!("{why:#}").contains("certificate"))
    };
    eventually("the first to show it no more", unverified).await;

    // It still has the certificate when it leads again.
    operator.label("ford-a", json!({"leads": "yes"})).await;
    operator.label("ford-b", json!({"leads": null})).await;
    eventually("the first again", async || services("ford-b", "127.0.2.1").await).await;
    assert_eq!(requests(cluster, "ford-a").await.len(), 1);
}

/// Each is alone in its pool and listens on loopback, so nothing calls the address.
#[tokio::test]
async fn an_address_that_two_sites_use_gets_no_certificate_and_troubles_nobody() {
    let (cluster, _) = managed().await;
    let operator = Operator::of(cluster, "v1beta2").await;
    let lead = async |name| {
        operator.create(name, json!({"enableLeaderElection": true})).await;
        operator.join_at(name, name, "203.0.113.77").await;
        let port = Port::free();
        let agent = hub(cluster, name, name, &port).flag("node-ip", "127.0.0.1").start().await;
        let csr = eventually("a request", async || requests(cluster, name).await.pop()).await;
        (agent, csr, port)
    };
    let (first, csr, _port) = lead("ferry").await;
    approved(cluster, &csr).await;
    first.logs("obtained a new certificate for YurtHub followers").await;

    let (second, csr, _port) = lead("ferry-twin").await;
    refused(cluster, &csr, "NameNotAllowed", "as well").await;
    assert_eq!(second.admin().status("/v1/readyz").await, 200);
    let metrics = second.metrics().await;
    let mut series = metrics.lines().filter(|line| line.starts_with("bothy_certificate_"));
    assert!(series.all(|line| line.contains(r#"certificate="client""#)), "{metrics}");
}
