//! The first enrolment, and all that can be wrong with it.

use std::os::unix::fs::{PermissionsExt, symlink};

use bothy_tests::SigningCluster;
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::*;

#[tokio::test]
async fn a_node_without_credentials_says_so_and_takes_only_a_good_token() {
    let cluster = SigningCluster::shared().await;
    let (edge, token) = (Edge::new(cluster), cluster.bootstrap_token(NODE_TOKENS).await);
    let agent = edge.agent().flag("bootstrap-mode", "token").flag("v", "6");
    let agent = agent.with_pod_port().start().await;
    tells_clients(&agent, "there is no client certificate yet").await;
    assert_eq!(agent.admin().status("/v1/healthz").await, 200);
    let ready = agent.admin().request("GET", "/v1/readyz").send().await;
    assert!(ready.status == 500 && ready.text().contains("POST /v1/token"), "{ready:?}");

    let (good, pin) = (token.to_string(), cluster.ca_pin());
    let wrong = format!("{}.wrongwrongwrong0", &good[..6]);
    let other_pin = format!("sha256:{}", "0".repeat(64));
    assert_eq!(agent.admin().status("/v1/token").await, 405);
    for (body, status, text) in [
        (json!(good), 400, "jointoken"),
        (json!({"jointoken": ""}), 400, "expected a bootstrap token"),
        (json!({"jointoken": good, "cacerthash": "md5:00"}), 400, "sha256:"),
        (json!({"jointoken": good, "server": "elsewhere"}), 400, "only jointoken"),
        (json!({"jointoken": good}), 500, "no CA is known"),
        (json!({"jointoken": good, "cacerthash": other_pin}), 500, "matches no CA"),
        (json!({"jointoken": "nobody.0123456789abcdef", "cacerthash": pin}), 500, "no signature"),
        (json!({"jointoken": good, "cacerthash": pin}), 200, "successfully"),
        (json!({"jointoken": wrong, "cacerthash": pin}), 500, "secret part is wrong"),
    ] {
        token_gets(&agent, body, status, text).await;
    }

    // The good token outlasts the bad one and a restart, and so does its request.
    let pending = async || cluster.pending_csrs(&token.user()).await.pop();
    let request = eventually("a request", pending).await;
    agent.restart().await;
    cluster.approve(name(&request)).await;
    edge.works(&agent).await;
    let serving = cluster.approve_next(&edge.user()).await;
    obtains(&agent, "serving", 1).await;
    assert_eq!(edge.requests(cluster).await.len(), 2);
    for (csr, signer, usage) in [
        (request, "kubernetes.io/kube-apiserver-client", "client auth"),
        (serving, "kubernetes.io/kubelet-serving", "server auth"),
    ] {
        assert_eq!(csr["spec"]["signerName"], signer);
        assert_eq!(csr["spec"]["usages"], json!(["digital signature", "key encipherment", usage]));
    }

    let pem = CertificateDer::from_pem_file(edge.pki("serving.pem")).unwrap();
    // The ClusterIP, and a name, each after its tag and length.
    for name in [&b"\x87\x04\x0a\x60\0\x01"[..], b"\x82\x16kubernetes.default.svc"] {
        assert!(pem.windows(name.len()).any(|part| part == name), "{name:?}");
    }

    let log = agent.log();
    assert!(!log.contains(&good[7..]) && !log.contains(&wrong[7..]));
    for file in ["client.pem", "serving.pem", "token.json"] {
        assert_eq!(edge.pki(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
        let text = fs::read_to_string(edge.pki(file)).unwrap();
        assert!(text.lines().filter(|line| line.len() == 64).all(|line| !log.contains(line)));
    }
    assert!(!log.contains("PRIVATE KEY") && !edge.pki("client-pending.key").exists());
}

#[tokio::test]
async fn a_wrong_pin_keeps_the_token_at_home_and_the_unsafe_flag_needs_none() {
    let cluster = SigningCluster::shared().await;
    let (edge, token) = (Edge::new(cluster), cluster.bootstrap_token(NODE_TOKENS).await);
    let agent = || edge.agent().flag("join-token", token.to_string());
    let pin = format!("sha256:{}", "0".repeat(64));
    let misled = agent().flag("discovery-token-ca-cert-hash", &pin).start().await;
    tells_clients(&misled, &format!("is {}, which matches no CA", cluster.ca_pin())).await;
    assert!(edge.requests(cluster).await.is_empty() && !edge.pki("ca.crt").exists());
    misled.terminate().await;
    let file = cluster.token_kubeconfig(&token, &edge.link.url());
    let misled = edge.agent().flag("bootstrap-file", file);
    let misled = misled.flag("discovery-token-ca-cert-hash", &pin).start().await;
    tells_clients(&misled, &format!("its CA is {}, which matches no CA", cluster.ca_pin())).await;
    misled.terminate().await;

    let agent = agent().arg("--discovery-token-unsafe-skip-ca-verification").start().await;
    edge.approving(cluster, edge.works(&agent)).await;
}

#[tokio::test]
async fn garbage_a_denial_and_a_deletion_only_delay_an_enrolment() {
    let cluster = SigningCluster::shared().await;
    let (edge, token) = (Edge::new(cluster), cluster.bootstrap_token(NODE_TOKENS).await);
    let file = edge.dir.path().join("bootstrap.conf");
    fs::create_dir_all(edge.pki("")).unwrap();
    for name in ["ca.crt", "client.pem", "client-pending.key", "kubeconfig", "token.json"] {
        fs::write(edge.pki(name), b"\xff\0garbage").unwrap();
    }
    // With no --server-addr, so that even the server is unknown at first.
    let agent = edge.agent_at("").flag("bootstrap-file", &file);
    let agent = agent.flag("hub-cert-organizations", "openyurt:tenant:shop").start().await;
    tells_clients(&agent, "No such file").await;
    agent.logs("client.pem\" is of no use").await;
    fs::write(&file, "users: [").unwrap();
    tells_clients(&agent, "YAML").await;
    // As Windows saves it.
    let good = fs::read_to_string(cluster.token_kubeconfig(&token, &edge.link.url())).unwrap();
    fs::write(edge.dir.path().join("next"), format!("\u{feff}{good}\r\n")).unwrap();
    fs::rename(edge.dir.path().join("next"), &file).unwrap();

    let pending = async || cluster.pending_csrs(&token.user()).await.pop();
    let denied = eventually("a request", pending).await;
    let denial = json!({"status": {"conditions": [{"type": "Denied", "status": "True", "reason": "NotToday"}]}});
    cluster.admin().patch(&format!("{CSRS}/{}/approval", name(&denied)), denial).await;
    agent.logs("was denied (NotToday)").await;
    let deleted = eventually("a second request", pending).await;
    assert_ne!(deleted["spec"]["request"], denied["spec"]["request"]);
    cluster.admin().delete(&format!("{CSRS}/{}", name(&deleted))).await;
    let groups = edge.approving(cluster, edge.works(&agent)).await;
    for group in ["openyurt:yurthub", "system:nodes", "openyurt:tenant:shop"] {
        assert!(groups.as_array().unwrap().contains(&json!(group)), "{groups}");
    }
}

#[tokio::test]
async fn kubelets_certificate_is_awaited_and_followed_through_its_symlink() {
    let cluster = SigningCluster::shared().await;
    let edge = Edge::new(cluster);
    let at = |name: &str| edge.dir.path().join(name);
    fs::write(at("ca.crt"), cluster.ca()).unwrap();
    let agent = edge.agent().flag("bootstrap-mode", "kubeletcertificate");
    let agent = agent.flag("kubelet-ca-file", at("ca.crt"));
    let agent = agent.flag("kubelet-client-certificate", at("current.pem")).start().await;
    tells_clients(&agent, "current.pem").await;
    assert_eq!(agent.admin().status("/v1/readyz").await, 500);

    for (generation, days) in [("first", 1), ("second", 2)] {
        let user = User::new(&edge.user(), &["system:nodes", generation]).expiring_in(DAY * days);
        let before = metric(&agent, "expiry_timestamp_seconds", "client").await;
        fs::write(at(generation), cluster.credential(&user)).unwrap();
        symlink(at(generation), at("updated.pem")).unwrap();
        fs::rename(at("updated.pem"), at("current.pem")).unwrap();
        eventually("kubelet's newest certificate to be used", async || {
            edge.works(&agent).await.as_array().unwrap().contains(&json!(generation))
                && metric(&agent, "expiry_timestamp_seconds", "client").await > before
        })
        .await;
    }
    let token = cluster.bootstrap_token(NODE_TOKENS).await.to_string();
    token_gets(&agent, json!({"jointoken": token}), 200, "").await;
    assert!(edge.requests(cluster).await.is_empty());
}
