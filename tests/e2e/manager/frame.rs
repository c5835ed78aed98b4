//! Election, outages, credentials and the start.

use std::{fs, process::Command};

use bothy_tests::{
    Cluster, Csr, Link, Manager, Port, User, eventually, needs_root, programs, temp_dir,
};

use super::{approved, conditions, events, node, pools, refused};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/bothy-manager";
const LEADS: &str = r#"leader_election_master_status{name="bothy-manager"}"#;

async fn approves(cluster: &Cluster) -> String {
    let csr = Csr::node("edge").submit(&node(cluster, "edge")).await;
    approved(cluster, &csr).await;
    csr
}

#[tokio::test]
async fn one_of_two_replicas_acts_and_the_other_takes_over() {
    let open = "--disable-admission-plugins=CertificateSubjectRestriction";
    let cluster = Cluster::builder().flag(open).start().await;
    cluster.deploy("rbac").await;
    let (token, link) = (Manager::token(&cluster).await, Link::to(&cluster));
    let first = Manager::builder(&cluster.token_kubeconfig(&token, &link.url()));
    // The first is soon replaced, and the second never: whoever leads does so by the test's doing.
    let first =
        first.arg("--leader-elect-lease-duration=16s").arg("--leader-elect-renew-deadline=15s");
    let first = first.arg("--leader-elect-retry-period=500ms").start().await;
    first.reports(200, "leading").await;
    let second = Manager::builder(&cluster.token_kubeconfig(&token, &cluster.url()));
    let second =
        second.arg("--leader-elect-lease-duration=1h").arg("--leader-elect-renew-deadline=30m");
    let second = second.arg("--leader-elect-retry-period=500ms").start().await;
    second.reports(200, "standing by").await;

    approves(&cluster).await;
    let masters = Csr::client("system:node:edge", &["system:nodes", "system:masters"]);
    let masters = masters.submit(&node(&cluster, "edge")).await;
    refused(&cluster, &masters, "SubjectNotAllowed", "system:masters").await;
    assert_eq!([first.metric(LEADS).await, second.metric(LEADS).await], [Some(1.0), Some(0.0)]);
    assert_eq!(second.metric("controller_runtime_reconcile_total").await, None);

    // Cut off, the leader steps down. Back again, it leaves the work to its successor.
    link.cut();
    second.reports(200, "leading").await;
    link.heal();
    first.reports(200, "standing by").await;
    let csr = approves(&cluster).await;
    assert!(!first.log().contains(&format!("{csr:?}")));
    assert_eq!(first.metric(LEADS).await, Some(0.0));
    let repeated = r#"rest_client_requests_total{code="409",method="POST"}"#;
    eventually("the successor to repeat the Event", async || second.metric(repeated).await).await;
    assert_eq!(events(&cluster, &masters).await.len(), 1);

    // Unless it were released, the Lease would keep the first waiting for an hour.
    assert!(second.terminate().await.success());
    approves(&cluster).await;
    assert!(first.terminate().await.success());
    assert_eq!(cluster.admin().get(LEASE).await["spec"]["holderIdentity"], "");
}

#[tokio::test]
async fn it_waits_for_its_rights_outlasts_a_restore_and_takes_up_new_credentials() {
    let cluster = Cluster::start().await;
    let kubeconfig = cluster.kubeconfig(&User::new("nobody", &[]));
    let manager = Manager::builder(&kubeconfig).arg("--leader-elect=false").start().await;
    let waiting = Csr::node("edge").submit(&node(&cluster, "edge")).await;
    manager.reports(503, "[-]csrapprover failed: certificatesigningrequests").await;
    assert!(conditions(&cluster, &waiting).await.is_empty());

    cluster.deploy("rbac/manager.yaml").await;
    let renewed = cluster.token_kubeconfig(Manager::token(&cluster).await, &cluster.url());
    fs::rename(renewed, &kubeconfig).unwrap();
    approved(&cluster, &waiting).await;

    cluster.deploy("crds/nodepools.apps.openyurt.io.yaml").await;
    pools::are_kept(&cluster, "before").await;

    // After the restore, the manager's watches are ahead of the cluster.
    let backup = cluster.backup();
    for _ in 0..10 {
        approves(&cluster).await;
    }
    pools::are_kept(&cluster, "lost").await;
    cluster.stop_api_server();
    manager.reports(503, "[-]link failed").await;
    assert_eq!(manager.probes().status("/healthz").await, 200);
    cluster.restore(&backup).await;
    pools::are_kept(&cluster, "after").await;
    approves(&cluster).await;
    manager.reports(200, "[+]link ok").await;
    assert!(manager.terminate().await.success());

    if !needs_root("to mount a ServiceAccount where a pod has it") {
        let in_pod = Manager::in_pod(&cluster).await.start().await;
        approves(&cluster).await;
        in_pod.reports(200, "leading").await;
    }
}

#[test]
fn a_start_that_cannot_work_ends_at_once_with_the_cause() {
    let (dir, port) = (temp_dir(), Port::free());
    let _taken = std::net::TcpListener::bind(port.address()).unwrap();
    let kubeconfig = format!(
        "{{current-context: a, contexts: [{{name: a, context: {{cluster: a}}}}], \
         clusters: [{{name: a, cluster: {{server: 'https://{}', insecure-skip-tls-verify: true}}}}]}}",
        port.address(),
    );
    fs::write(dir.path().join("sound"), kubeconfig).unwrap();
    let taken = format!("--kubeconfig=sound --metrics-addr={}", port.address());
    for (line, variable, code, text) in [
        ("--version", "", 0, "bothy-manager 0."),
        ("-h", "", 0, "--csr-hub-addresses"),
        ("--controllers=platformadmin", "", 2, "does not have platformadmin"),
        ("", "", 1, "--kubeconfig is required outside a pod"),
        ("--kubeconfig=missing", "sound", 1, "\"missing\""),
        ("--kubeconfig=.", "", 1, "not a regular file"),
        ("", "missing", 1, "KUBECONFIG: "),
        ("", "sound:sound", 1, "several files"),
        (&taken, "", 1, "(--metrics-addr)"),
    ] {
        let mut command = Command::new(programs::manager());
        command.current_dir(&dir).env_clear().env("KUBECONFIG", variable).args(line.split(' '));
        let output = command.output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.code() == Some(code) && printed.contains(text), "{line}: {printed}");
    }
}
