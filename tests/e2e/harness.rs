//! The harness does what the other tests rely on.

use std::time::{Duration, Instant};

use base64::Engine;
use bothy_tests::{
    Api, CSRS, Cluster, Link, NODE_TOKENS, SigningCluster, Site, User, WebPod, eventually,
};
use serde_json::json;
use tokio::time::timeout;

/// Long enough for an answer to have come, were one coming. A slow machine can only make these checks pass.
const SILENCE: Duration = Duration::from_millis(500);

async fn version_of(api: &Api, path: &str) -> String {
    api.get(path).await["metadata"]["resourceVersion"].as_str().unwrap().into()
}

#[tokio::test]
async fn users_have_their_names_and_groups() {
    let cluster = Cluster::shared().await;
    let kubeconfig = cluster.kubeconfig(&User::new("someone", &["a", "b"]));
    let kubectl = bothy_tests::Kubectl::with_kubeconfig(&kubeconfig);
    let groups = kubectl.run(&["auth", "whoami", "-o=jsonpath={.status.userInfo.groups}"]).await;
    assert_eq!(groups, r#"["a","b","system:authenticated"]"#);
    assert_eq!(cluster.api(&User::node("edge")).status("/api/v1/secrets").await, 403);
    eventually("the audit log", async || {
        cluster.audit().iter().any(|event| event["user"]["username"] == "someone")
    })
    .await;
}

#[tokio::test]
async fn a_link_can_be_cut_refused_and_healed() {
    let cluster = Cluster::shared().await;
    let path = format!("/api/v1/namespaces/{}/configmaps", cluster.namespace().await);
    let link = Link::ipv6_to(cluster);
    let api = cluster.admin().at(&link.url());
    let mut watch = api.watch(&format!("{path}?resourceVersion=0")).await;

    link.cut();
    cluster.admin().create(&path, json!({"metadata": {"name": "held"}})).await;
    assert!(timeout(SILENCE, watch.next()).await.is_err());
    assert!(timeout(SILENCE, api.get("/version")).await.is_err());
    link.heal();
    assert_eq!(watch.next().await["object"]["metadata"]["name"], "held");

    link.cut();
    link.heal_for_new_connections();
    api.create(&path, json!({"metadata": {"name": "lost"}})).await;
    assert!(timeout(SILENCE, watch.next()).await.is_err());
    eventually("only the watch to be open", async || link.traffic().open == 1).await;

    link.refuse();
    assert!(watch.try_next().await.is_err());
    assert!(api.try_get("/version").await.is_err());
    link.heal();
    api.get("/version").await;
}

#[tokio::test]
async fn a_link_can_be_stalled_delayed_and_throttled() {
    let cluster = Cluster::shared().await;
    let path = format!("/api/v1/namespaces/{}/configmaps", cluster.namespace().await);
    cluster
        .admin()
        .create(&path, json!({"metadata": {"name": "big"}, "data": {"text": "x".repeat(100_000)}}))
        .await;
    let link = Link::to(cluster);
    let api = cluster.admin().at(&link.url());

    link.stall_after(20_000);
    let stalled = api.request("GET", &path).stream().await;
    eventually("the stall", async || link.traffic().down == 20_000).await;
    api.get("/version").await;
    link.heal();
    assert!(stalled.finish().await.unwrap().body.len() > 100_000);

    for (round_trip, rate) in [(Duration::from_millis(200), None), (Duration::ZERO, Some(200_000))]
    {
        link.delay(round_trip);
        link.throttle(rate);
        let start = Instant::now();
        api.get(&path).await;
        assert!(start.elapsed() > Duration::from_millis(450));
    }
}

#[tokio::test]
async fn compaction_expires_cursors_and_a_restore_goes_back_in_time() {
    for builder in [Cluster::builder(), Cluster::builder().without_watch_cache()] {
        let cluster = builder.start().await;
        let (api, path) = (cluster.admin(), "/api/v1/namespaces/default/configmaps");
        api.create(path, json!({"metadata": {"name": "early"}})).await;
        let backup = cluster.backup();
        api.create(path, json!({"metadata": {"name": "late"}})).await;

        let version = version_of(&api, path).await;
        cluster.compact().await;
        let event = api.watch(&format!("{path}?resourceVersion={version}")).await.next().await;
        assert_eq!(event["object"]["code"], 410, "{event}");

        cluster.restore(&backup).await;
        assert_eq!(api.status(&format!("{path}/early")).await, 200);
        assert_eq!(api.status(&format!("{path}/late")).await, 404);

        cluster.pause_etcd();
        assert!(timeout(SILENCE, api.get(&format!("{path}/early"))).await.is_err());
        cluster.resume_etcd();
        api.get(&format!("{path}/early")).await;
    }
}

/// Without this, the tests of the agent on a node could pass with a cut that cuts nothing.
#[tokio::test]
async fn a_node_with_no_agent_loses_its_pods_in_an_offline_reboot() {
    let Some(site) = Site::or_skip().await else { return };
    let node = site.node("bare").without_agent().start().await;
    let pod = WebPod::create(&node, "web", 8000).await;
    let life = pod.serving_through_service().await;

    node.cut();
    let server = site.cluster().address().port();
    let silence = node.fetch("10.200.0.1", server, "/").await.unwrap_err();
    assert!(silence.is::<tokio::time::error::Elapsed>(), "{silence:#}");
    assert_eq!(pod.serving().await, life);
    node.reboot().await;
    node.missed().await;
    assert!(pod.read("life").await.is_err());

    node.heal();
    node.ready().await;
    assert_ne!(pod.serving_through_service().await, life);
}

#[tokio::test]
async fn a_signing_cluster_takes_a_token_and_signs_what_is_approved() {
    let cluster = SigningCluster::shared().await;
    let token = cluster.bootstrap_token(NODE_TOKENS).await;
    let info = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
    eventually("cluster-info to be public", async || cluster.anonymous().try_get(info).await).await;

    let key = rcgen::KeyPair::generate().unwrap();
    let request = rcgen::CertificateParams::default().serialize_request(&key).unwrap();
    let spec = json!({
        "request": base64::engine::general_purpose::STANDARD.encode(request.pem().unwrap()),
        "signerName": "kubernetes.io/kube-apiserver-client",
        "usages": ["digital signature", "client auth"],
    });
    let csr = json!({"metadata": {"generateName": "harness-"}, "spec": spec});
    cluster.bearer(&token).create(CSRS, csr).await;
    let csr = cluster.approve_next(&token.user()).await;
    let certificate = cluster.certificate(csr["metadata"]["name"].as_str().unwrap()).await;
    assert!(certificate.starts_with("-----BEGIN CERTIFICATE-----"));
}
