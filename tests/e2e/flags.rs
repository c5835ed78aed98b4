//! The agent as a program: its flags, the files that they name, and how it starts and stops.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bothy_tests::{
    Agent, AgentBuilder, Api, Cluster, Link, Port, User, eventually, temp_dir, unique,
};
use serde_json::{Value, json};

fn node(cluster: &Cluster) -> AgentBuilder {
    Agent::builder().node("edge", &cluster.url(), &cluster.kubeconfig(&User::admin()))
}

/// Adds the member role. Its cluster has no Works, so one API server can play both parts.
fn with_member(agent: AgentBuilder, kubeconfig: &Path) -> AgentBuilder {
    agent.member(&unique("site"), kubeconfig, kubeconfig)
}

/// Asserts the exit status and what the last line says, and returns the whole log.
async fn fails(agent: AgentBuilder, status: i32, causes: &[&str]) -> String {
    let agent = agent.spawn();
    assert_eq!(agent.exit().await.code(), Some(status));
    let log = agent.log();
    let last = log.lines().last().unwrap();
    assert!(causes.iter().all(|cause| last.contains(cause)), "expected {causes:?}");
    assert!(status != 2 || (log.lines().count() == 1 && !agent.root_dir().exists()));
    log
}

async fn links_are_up(agent: &Agent, roles: &[&str]) {
    for role in roles {
        let up = format!("bothy_link_up{{role=\"{role}\"}}");
        eventually(&up, async || agent.metric(&up).await == Some(1.0)).await;
    }
}

async fn caller(api: &Api) -> Value {
    let review = api.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", json!({})).await;
    review["status"]["userInfo"]["username"].clone()
}

#[tokio::test]
async fn a_bad_flag_gets_status_2_and_one_line_before_anything_is_touched() {
    for (flag, cause) in [
        ("--node-nmae=edge", "did you mean --node-name?"),
        ("--heartbeat-interval-seconds=0", "it must be from 1 to"),
        ("--min-request-timeout=99999999999h", "too long"),
        ("--bootstrap-mode=token", "either --node-kubeconfig or --bootstrap-mode"),
        ("--bind-proxy-address=192.0.2.1", "loopback"),
        ("--config=/no/such/agent.yaml", "No such file"),
    ] {
        let agent = Agent::builder().node("edge", "", Path::new("never-read"));
        fails(agent.arg("--profiling").arg(flag), 2, &[cause]).await;
    }
}

#[tokio::test]
async fn version_and_help_need_no_role() {
    for (flag, text) in [("--version", env!("CARGO_PKG_VERSION")), ("-h", "--node-kubeconfig")] {
        let agent = Agent::builder().arg(flag).spawn();
        assert!(agent.exit().await.success());
        assert!(agent.log().contains(text));
    }
}

#[tokio::test]
async fn an_unusable_kubeconfig_is_named_with_its_flag() {
    let good = Cluster::shared().await.kubeconfig(&User::admin());
    let dir = temp_dir();
    let (missing, cut) = (dir.path().join("missing.conf"), dir.path().join("cut.conf"));
    fs::write(&cut, b"\xff\xfea\0p").unwrap();
    for (bad, cause) in [(&missing, "No such file"), (&cut, "UTF-16")] {
        for (flag, agent) in [
            ("--node-kubeconfig", Agent::builder().node("edge", "", bad)),
            ("--karmada-kubeconfig", Agent::builder().member("site", bad, &good)),
            ("--kubeconfig", Agent::builder().member("site", &good, bad)),
        ] {
            fails(agent, 1, &[flag, bad.to_str().unwrap(), cause]).await;
        }
    }
    let member = || Agent::builder().member("site", &good, Path::new(""));
    let outside = || member().env("KUBERNETES_SERVICE_HOST", "").env("KUBERNETES_SERVICE_PORT", "");
    fails(outside().flag("karmada-context", "other"), 1, &["no context named \"other\""]).await;
    fails(outside().env("KUBECONFIG", ""), 1, &["--kubeconfig is required outside a pod"]).await;
    fails(outside().env("KUBECONFIG", &good), 1, &["does not read KUBECONFIG"]).await;
}

#[tokio::test]
async fn kubeconfigs_saved_on_windows_work_in_both_roles() {
    let cluster = Cluster::shared().await;
    let user = unique("windows");
    let path = cluster.kubeconfig(&User::new(&user, &["system:masters"]));
    let view = bothy_tests::Kubectl::with_kubeconfig(&path);
    let clean = view.run(&["config", "view", "--raw"]).await;
    let crlf = clean.replace('\n', "\r\n");
    let utf16 = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [format!("\u{feff}{clean}").into_bytes(), crlf.into_bytes(), utf16] {
        fs::write(&path, content).unwrap();
        let agent = with_member(Agent::builder().node("edge", "", &path), &path).start().await;
        links_are_up(&agent, &["node", "member"]).await;
        assert_eq!(caller(&agent.api()).await, user);
    }
}

#[tokio::test]
async fn a_configuration_file_sets_what_the_command_line_leaves() {
    let cluster = Cluster::shared().await;
    let (dir, link, dead) = (temp_dir(), Link::to(cluster), Link::to(cluster));
    dead.refuse();
    let kubeconfig = cluster.kubeconfig_at(&User::new("from-file", &[]), &dead.url());
    fs::copy(kubeconfig, dir.path().join("node.conf")).unwrap();
    let (proxy, admin, unused) = (Port::free(), Port::free(), Port::free());
    let settings = format!(
        "\u{feff}node-name: edge\r\nnode-kubeconfig: node.conf\r\nserver-addr:\r\n- {}\r\n\
         bind-proxy-address: ::1\r\nproxy-port: {unused}\r\nserve-port: {admin}\r\n\
         cache-key-file: keys/key\r\nproxy-secure-port: 0\r\n",
        link.url()
    );
    let config = dir.path().join("agent.yaml");
    fs::write(&config, settings).unwrap();

    let agent =
        Agent::builder().flag("proxy_port", proxy.to_string()).flag("config", config).spawn();
    agent.logs("bothy-agent is running").await;
    assert_eq!(caller(&Api::plain(&format!("http://[::1]:{proxy}"))).await, "from-file");
    assert_eq!(Api::plain(&format!("http://{}", admin.address())).status("/v1/healthz").await, 200);
    assert!(link.traffic().up > 0);
    assert!(dir.path().join("keys/key").exists() && !agent.root_dir().join("cache.key").exists());
}

#[tokio::test]
async fn each_flag_without_effect_is_warned_of_once() {
    let flags = ["--disk-cache-path", "--profiling", "--enable-iptables", "--log-dir"];
    let agent = node(Cluster::shared().await)
        .flag("logging-format", "json")
        .flag("disk-cache-path", "/a")
        .flag("disk-cache-path", "/b")
        .arg("--profiling")
        .flag("enable-iptables", "false")
        .flag("log_dir", "/c")
        .start()
        .await;
    assert!(agent.terminate().await.success());
    let log = agent.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for flag in flags {
        let about = lines.iter().filter(|line| line["message"].as_str().unwrap().contains(flag));
        assert_eq!(about.map(|line| &line["level"]).collect::<Vec<_>>(), ["WARN"], "{flag}");
    }
}

#[tokio::test]
async fn what_another_agent_holds_is_named() {
    let cluster = Cluster::shared().await;
    let first = node(cluster).start().await;
    let port = first.address().port().to_string();
    fails(node(cluster).flag("serve-port", &port), 1, &["--serve-port", &port, "in use"]).await;
    fails(node(cluster).root_dir(first.root_dir()), 1, &["in use by another process"]).await;
    let file = first.root_dir().join("cache.key");
    fails(node(cluster).root_dir(&file), 1, &["--root-dir", "Not a directory"]).await;
    first.api().get("/version").await;
}

#[tokio::test]
async fn both_roles_share_a_process_and_stop_cleanly_with_the_link_cut() {
    let cluster = Cluster::shared().await;
    let link = Link::to(cluster);
    let (direct, distant) =
        (cluster.kubeconfig(&User::admin()), cluster.kubeconfig_at(&User::admin(), &link.url()));
    let agent =
        Agent::builder().node("edge", "", &distant).member(&unique("site"), &distant, &direct);
    let agent = agent.start().await;
    links_are_up(&agent, &["node", "member"]).await;
    for store in ["hub", "works"] {
        let behind = agent.metric(&format!("bothy_store_behind{{store=\"{store}\"}}")).await;
        assert_eq!(behind, Some(0.0));
    }
    let metrics = agent.metrics().await;
    let mut families = std::collections::BTreeSet::new();
    for family in metrics.lines().filter(|line| line.starts_with("# TYPE")) {
        assert!(families.insert(family), "{family} appears twice");
    }
    assert_eq!(fs::metadata(agent.root_dir()).unwrap().permissions().mode() & 0o777, 0o700);

    let namespace = cluster.namespace().await;
    let _open = agent.api().watch(&format!("/api/v1/namespaces/{namespace}/configmaps")).await;
    link.cut();
    assert_eq!(agent.probes().status("/healthz").await, 200);
    assert_eq!(agent.probes().status("/metrics").await, 404);
    assert!(agent.terminate().await.success());
    assert!(!agent.log().contains("giving up"));
}

#[tokio::test]
async fn a_cloud_node_writes_nothing() {
    let agent = node(Cluster::shared().await).flag("working-mode", "cloud").start().await;
    agent.api().get("/api/v1/namespaces/default/services?resourceVersion=0").await;
    assert!(agent.terminate().await.success());
    assert!(!agent.root_dir().exists());
}
