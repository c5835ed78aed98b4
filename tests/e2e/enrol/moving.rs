//! A node that YurtHub has enrolled, and the flags that shape its certificates.

use std::{os::unix::fs::symlink, path::Path, sync::Arc};

use bothy_tests::{SigningCluster, Site, WebPod, bothy, temp_dir};
use rustls::{
    ClientConfig, RootCertStore, SupportedProtocolVersion,
    pki_types::{CertificateDer, pem::PemObject},
    version::{TLS12, TLS13},
};
use tokio::net::TcpStream;

use super::*;

const NAMES: [&str; 5] = [
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
    "127.0.0.1",
];

/// Lays out YurtHub's directory, as it is after an enrolment at `server`.
fn yurthub(lib: &Path, node: &str, cluster: &Cluster, server: &str) -> PathBuf {
    let dir = lib.join("yurthub");
    fs::create_dir_all(dir.join("pki")).unwrap();
    let client = User::new(&format!("system:node:{node}"), &["openyurt:yurthub", "system:nodes"]);
    let serving = cluster.serving_credential(&User::node(node), &NAMES);
    for (name, pem) in [("yurthub", cluster.credential(&client)), ("yurthub-server", serving)] {
        let dated = dir.join(format!("pki/{name}-2026-01-01-00-00-00.pem"));
        fs::write(&dated, pem).unwrap();
        symlink(dated.file_name().unwrap(), dir.join(format!("pki/{name}-current.pem"))).unwrap();
    }
    fs::write(dir.join("pki/ca.crt"), cluster.ca()).unwrap();
    fs::copy(cluster.kubeconfig_at(&client, server), dir.join("yurthub.conf")).unwrap();
    dir
}

fn contents(dir: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = fs::read_dir(dir.join("pki")).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

async fn speaks(
    agent: &Agent,
    cluster: &Cluster,
    version: &'static SupportedProtocolVersion,
) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(cluster.ca().as_bytes()).unwrap()).unwrap();
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, which loopback does not need"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_protocol_versions(&[version]).unwrap();
    let config = Arc::new(config.with_root_certificates(roots).with_no_client_auth());
    let stream =
        eventually("the TLS port", async || TcpStream::connect(agent.pod_address()).await.ok())
            .await;
    tokio_rustls::TlsConnector::from(config)
        .connect(NAMES[1].try_into().unwrap(), stream)
        .await
        .is_ok()
}

#[tokio::test]
async fn yurthubs_certificates_carry_a_node_over_without_a_token() {
    let cluster = SigningCluster::shared().await;
    let edge = Edge::new(cluster);
    let dir = yurthub(edge.dir.path(), &edge.name, cluster, &edge.link.url());
    let before = contents(&dir);
    // As in OpenYurt 1.3's static pod: a token without a hash, and long expired.
    let start = || {
        let agent = edge.agent().flag("yurthub-dir", &dir).with_pod_port();
        agent.flag("join-token", "abcdef.0123456789abcdef")
    };
    edge.link.refuse();
    let agent = start().start().await;
    assert!(speaks(&agent, cluster, &TLS12).await);
    edge.link.heal();
    edge.works(&agent).await;
    assert!(agent.log().contains("took over YurtHub's client certificate"));
    drop(agent);

    let agent =
        start().flag("tls-min-version", "1.3").flag("certificate-lifetime", "2h").start().await;
    assert!(speaks(&agent, cluster, &TLS13).await && !speaks(&agent, cluster, &TLS12).await);
    edge.works(&agent).await;
    assert_eq!(agent.admin().request("POST", "/v1/renew").send().await.status, 202);
    let renewed =
        async { tokio::join!(obtains(&agent, "client", 1), obtains(&agent, "serving", 1)) };
    edge.approving(cluster, renewed).await;
    let status = bothy(["status", "--address", &agent.admin_address().to_string()]).await.stdout;
    assert_eq!(
        status.matches("expires in 11").count() + status.matches("expires in 2 hours").count(),
        2,
        "{status}"
    );
    drop(agent);

    // Its own are not replaced with YurtHub's again, and YurtHub's are still there to go back to.
    let agent = start().start().await;
    edge.works(&agent).await;
    assert!(!agent.log().contains("YurtHub"));
    assert_eq!(contents(&dir), before);
}

#[tokio::test]
async fn certificates_of_another_cluster_or_node_are_left() {
    let (cluster, other) = tokio::join!(SigningCluster::shared(), Cluster::shared());
    let edge = Edge::new(cluster);
    let dir = yurthub(edge.dir.path(), &edge.name, other, &other.url());
    let agent = || edge.agent().flag("yurthub-dir", &dir);
    for (agent, cause) in [
        (agent(), "which --server-addr does not name"),
        (agent().flag("discovery-token-ca-cert-hash", cluster.ca_pin()), "is not the one that"),
        (agent().flag("node-name", "other"), "not for \"system:node:other\""),
    ] {
        let agent = agent.flag("bootstrap-mode", "token").start().await;
        agent.logs(cause).await;
        assert!(!edge.pki("client.pem").exists() && !edge.pki("ca.crt").exists());
        assert_eq!(agent.admin().request("POST", "/v1/renew").send().await.status, 409);
    }
    let lent = cluster.kubeconfig(&User::node(&edge.name));
    let agent = agent().flag("node-kubeconfig", lent).with_pod_port().start().await;
    agent.logs("another CA has signed it").await;
}

#[tokio::test]
async fn the_agent_takes_yurthubs_place_in_its_static_pod() {
    let Some(site) = Site::or_skip().await else { return };
    let (dir, image) = (temp_dir(), "localhost/bothy:moved");
    let assembled = crate::charts::image::assemble_ours(dir.path(), image);
    let (node, ()) = tokio::join!(site.node("edge").without_agent().start(), assembled);
    node.import(&dir.path().join("image.tar"));
    let state = yurthub(&node.path("/var/lib"), "edge", site.cluster(), &site.url());
    let server = format!("--server-addr={}", site.url());
    let bootstrap = "--bootstrap-file=/var/lib/yurthub/bootstrap-hub.conf";
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "yurt-hub", "namespace": "kube-system"},
        "spec": {
            "hostNetwork": true,
            "volumes": [{"name": "state", "hostPath": {"path": "/var/lib/yurthub"}}],
            "containers": [{
                "name": "hub", "image": image,
                "command": ["yurthub", "--v=2", "--node-name=$(NODE)", server, bootstrap, "--working-mode=edge"],
                "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
                "volumeMounts": [{"name": "state", "mountPath": "/var/lib/yurthub"}],
                "securityContext": {"runAsUser": 0, "capabilities": {"add": ["NET_ADMIN", "NET_RAW"]}},
            }],
        },
    });
    fs::write(node.manifest_dir().join("yurthub.yaml"), pod.to_string()).unwrap();
    let hub = json!({
        "clusters": [{"name": "hub", "cluster": {"server": "http://127.0.0.1:10261"}}],
        "contexts": [{"name": "hub", "context": {"cluster": "hub"}}],
        "apiVersion": "v1", "kind": "Config", "current-context": "hub",
    });
    for program in ["kubelet", "kube-proxy"] {
        fs::write(node.path(&format!("/etc/kubernetes/{program}.conf")), hub.to_string()).unwrap();
    }
    node.reboot().await;

    let web = WebPod::create(&node, "web", 8000).await;
    web.ready().await;
    let status = node.inside(bothy(["status", "--wait"])).await.success();
    assert!(state.join("bothy/hub").is_dir() && !status.contains("at boot"), "{status}");
    node.cut();
    node.reboot().await;
    web.serving().await;
}
