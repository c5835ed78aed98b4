//! A new CA, of the same cluster and of another.

use bothy_tests::{ControllerManager, SigningCluster};

use super::*;

async fn sign(cluster: &Cluster) -> ControllerManager {
    cluster.publish_cluster_info().await;
    ControllerManager::builder(cluster).signing(DAY).controller("bootstrapsigner").spawn()
}

/// Whether the TLS port shows a certificate of the cluster's present CA.
async fn pods_trust(cluster: &Cluster, agent: &Agent) -> bool {
    let pod = cluster.anonymous().at(&format!("https://{}", agent.pod_address()));
    pod.request("GET", SERVICE).try_send().await.is_ok()
}

#[tokio::test]
async fn a_replaced_ca_is_followed_and_another_cluster_is_not() {
    let (mut home, abroad) = tokio::join!(Cluster::start(), SigningCluster::shared());
    home.deploy("rbac/bootstrap.yaml").await;
    let signer = sign(&home).await;
    let (by_file, by_token, detour) = (Edge::new(&home), Edge::new(&home), Link::to(abroad));
    tokio::join!(by_file.enrol(&home), by_token.enrol(&home));
    detour.refuse();
    let start = async |edge: &Edge, servers: String| {
        let agent = edge.agent_at(&servers).flag("bootstrap-mode", "token");
        let agent = agent.with_pod_port().start().await;
        edge.approving(&home, obtains(&agent, "serving", 1)).await;
        agent
    };
    let filed = start(&by_file, by_file.link.url()).await;
    let posted = start(&by_token, format!("{},{}", by_token.link.url(), detour.url())).await;

    // The node's address now leads to another cluster.
    by_token.link.refuse();
    detour.heal();
    let foreign = abroad.bootstrap_token(NODE_TOKENS).await.to_string();
    token_gets(&posted, json!({"jointoken": foreign}), 500, "matches no CA").await;
    token_gets(&posted, json!({"jointoken": foreign, "cacerthash": abroad.ca_pin()}), 200, "")
        .await;
    by_token.approving(abroad, posted.logs("is for another cluster")).await;
    assert_eq!(fs::read_to_string(by_token.pki("ca.crt")).unwrap(), home.ca());
    serves_its_cache(&posted).await;
    detour.refuse();

    drop(signer);
    home.replace_authority().await;
    let _signer = sign(&home).await;
    by_token.link.heal();
    tells_clients(&filed, "does not fit the control plane").await;
    fs::write(by_file.pki("ca.crt"), home.ca()).unwrap();
    let token = home.bootstrap_token(NODE_TOKENS).await.to_string();
    token_gets(&posted, json!({"jointoken": token, "cacerthash": home.ca_pin()}), 200, "").await;

    for (edge, agent) in [(&by_file, &filed), (&by_token, &posted)] {
        let moved = async {
            edge.works(agent).await;
            obtains(agent, "client", 1).await;
            eventually("a new serving certificate", async || pods_trust(&home, agent).await).await;
        };
        edge.approving(&home, moved).await;
        // The cache is withheld under a new CA until the cluster has been recognised.
        eventually("the cache to be recognised", async || {
            edge.link.heal();
            edge.works(agent).await;
            edge.link.refuse();
            agent.api().try_get(SERVICE).await
        })
        .await;
    }
}
