//! A node that comes back with no certificate that works.

use bothy_tests::SigningCluster;

use super::*;

#[tokio::test]
async fn an_expired_node_serves_its_cache_and_enrols_again_by_each_way() {
    let cluster = SigningCluster::shared().await;
    let edge = Edge::new(cluster);
    let spent = edge.enrol(cluster).await;
    cluster.revoke_token(&spent).await;
    let file = edge.dir.path().join("bootstrap.conf");
    let write_file = |token: &BootstrapToken| {
        fs::copy(cluster.token_kubeconfig(token, &edge.link.url()), &file).unwrap();
    };

    for way in ["post", "file", "flag"] {
        edge.link.refuse();
        edge.age(cluster, Duration::ZERO);
        write_file(&spent);
        let _ = fs::remove_file(edge.pki("token.json"));
        let mut agent = edge.joining(cluster, &spent).flag("bootstrap-file", &file).start().await;
        tells_clients(&agent, "the client certificate expired at").await;
        agent.logs("the client certificate expired at").await;
        serves_its_cache(&agent).await;
        assert_eq!(agent.admin().status("/v1/readyz").await, 200);

        edge.link.heal();
        tells_clients(&agent, "no signature for this token").await;
        serves_its_cache(&agent).await;
        let fresh = cluster.bootstrap_token(NODE_TOKENS).await;
        match way {
            "post" => token_gets(&agent, json!({"jointoken": fresh.to_string()}), 200, "").await,
            "file" => write_file(&fresh),
            _ => {
                agent.terminate().await;
                agent = edge.joining(cluster, &fresh).start().await;
            }
        }
        cluster.approve_next(&fresh.user()).await;
        edge.works(&agent).await;
        // Nothing has asked for the Service online since the first enrolment.
        edge.link.refuse();
        serves_its_cache(&agent).await;
        agent.terminate().await;
    }
}

#[tokio::test]
async fn the_cache_outlasts_the_loss_of_all_keys() {
    let cluster = SigningCluster::shared().await;
    let edge = Edge::new(cluster);
    let token = edge.enrol(cluster).await;
    fs::remove_dir_all(edge.pki("")).unwrap();
    edge.link.refuse();
    let agent = edge.joining(cluster, &token).start().await;
    serves_its_cache(&agent).await;

    edge.link.heal();
    edge.approving(cluster, edge.works(&agent)).await;
    edge.link.refuse();
    serves_its_cache(&agent).await;
}
