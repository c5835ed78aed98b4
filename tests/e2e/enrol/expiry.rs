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
        eventually("no readiness", async || agent.admin().status("/v1/readyz").await == 500).await;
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
    // Nor can the new ones be written.
    for draft in ["ca.crt.new", "client.pem.new", "kubeconfig.new"] {
        fs::create_dir_all(edge.pki(draft)).unwrap();
    }
    edge.link.refuse();
    let agent = edge.joining(cluster, &token).start().await;
    serves_its_cache(&agent).await;

    edge.link.heal();
    edge.approving(cluster, edge.works(&agent)).await;
    edge.link.refuse();
    serves_its_cache(&agent).await;
}

#[tokio::test]
async fn a_token_stands_in_for_a_lent_certificate_until_there_is_a_later_one() {
    let cluster = SigningCluster::shared().await;
    for kubelet in [true, false] {
        let (edge, token) = (Edge::new(cluster), cluster.bootstrap_token(NODE_TOKENS).await);
        let at = |name: &str| edge.dir.path().join(name);
        let lend = |left| {
            let user = User::new(&edge.user(), &["system:nodes", "lent"]).expiring_in(left);
            fs::write(at("next"), cluster.credential(&user)).unwrap();
            fs::rename(at("next"), at("lent.pem")).unwrap();
        };
        fs::write(at("ca.crt"), cluster.ca()).unwrap();
        let kubeconfig = json!({
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"certificate-authority": "ca.crt"}}],
            "users": [{"name": "a", "user": {"client-certificate": "lent.pem", "client-key": "lent.pem"}}],
        });
        fs::write(at("node.conf"), kubeconfig.to_string()).unwrap();
        let builder = || match kubelet {
            true => (edge.agent().flag("bootstrap-mode", "kubeletcertificate"))
                .flag("kubelet-ca-file", at("ca.crt"))
                .flag("kubelet-client-certificate", at("lent.pem")),
            false => edge.agent().flag("node-kubeconfig", at("node.conf")),
        };
        lend(DAY);
        let agent = builder().start().await;
        fill_cache(&agent).await;
        agent.terminate().await;

        lend(Duration::ZERO);
        let agent = builder().start().await;
        tells_clients(&agent, "give a fresh token by POST /v1/token").await;
        token_gets(&agent, json!({"jointoken": token.to_string()}), 200, "").await;
        cluster.approve_next(&token.user()).await;
        edge.works(&agent).await;
        edge.link.refuse();
        agent.restart().await;
        serves_its_cache(&agent).await;
        edge.link.heal();
        edge.works(&agent).await;

        let is_renewed = async || metric(&agent, "renewal_timestamp_seconds", "client").await > 0.0;
        eventually("the agent to plan a renewal", is_renewed).await;

        // A kubeconfig whose certificate changes groups, as it would below, takes a restart.
        if !kubelet {
            continue;
        }
        // Only the signer's certificates start later, and their dates count whole seconds.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let lender = Edge { name: edge.name.clone(), ..Edge::new(cluster) };
        lender.enrol(cluster).await;
        fs::rename(lender.pki("client.pem"), at("lent.pem")).unwrap();
        eventually("the lent certificate to take over", async || !is_renewed().await).await;
        edge.works(&agent).await;
    }
}
