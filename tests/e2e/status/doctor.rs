//! `bothy doctor`, with one fault at a time.

use bothy_tests::{Agent, Clock, Cluster, Link, User, Volume, needs_root, unique};

use super::*;

/// Waits until a check has this result and these words.
async fn finds(agent: SocketAddr, name: &str, result: &str, words: &str) {
    eventually(&format!("{name} to be {result}: {words}"), async || {
        let checks = ask(agent, "doctor -o json").await.json();
        let fits = |check: &Value| {
            let remedied = (check["remedy"] == "") == ["ok", "skipped"].contains(&result);
            check["name"] == name
                && check["result"] == result
                && remedied
                && check["detail"].as_str().unwrap().contains(words)
        };
        if checks.as_array().unwrap().iter().any(fits) {
            Ok(())
        } else {
            Err(format!("{checks:#}"))
        }
    })
    .await;
}

#[tokio::test]
async fn each_fault_is_laid_to_its_cause() {
    let cluster = Cluster::shared().await;
    let (name, link, clock) = (unique("edge"), Link::to(cluster), Clock::new());
    // The server's certificate does not name the second address.
    let misnamed = Link::new([127, 0, 0, 2].into(), cluster.address());
    let servers = format!("{},{}", link.url().replace("127.0.0.1", "localhost"), misnamed.url());
    let kubeconfig = cluster.kubeconfig(&User::new(&name, &[]));
    let agent = Agent::builder().node(&name, &servers, &kubeconfig).flag("lb-mode", "priority");
    let agent = agent.clock(&clock).patient().start().await;
    let address = agent.admin_address();
    for (name, result, words) in [
        ("rbac", "failed", "watch services, list endpointslices"),
        ("credentials", "ok", ""),
        ("clock", "ok", ""),
        ("dns", "ok", "localhost is "),
        ("tls", "ok", "https://localhost:"),
        ("tls", "failed", "not valid for name \"127.0.0.2\""),
        ("disk", "ok", " free"),
        ("kubelet", "failed", ""),
    ] {
        finds(address, name, result, words).await;
    }
    let ran = ask(address, "doctor").await;
    assert!(ran.code == Some(1) && ran.stdout.contains("rbac: run `bothy init`"), "{ran:#?}");

    let user = format!("--user={name}");
    let (reader, rules) = (unique("reader"), "--resource=services,endpointslices.discovery.k8s.io");
    cluster.kubectl().run(&["create", "clusterrole", &reader, "--verb=list,watch", rules]).await;
    let role = format!("--clusterrole={reader}");
    cluster.kubectl().run(&["create", "clusterrolebinding", &reader, &role, &user]).await;
    finds(address, "rbac", "warning", "it may not: create certificatesigningrequests").await;

    clock.shift(-3600);
    finds(address, "clock", "failed", "behind the API server's").await;
    link.refuse();
    finds(address, "tls", "failed", "https://localhost:").await;
    finds(address, "rbac", "skipped", "").await;
    agent.kill();
    finds(address, "agent", "failed", "cannot reach").await;
}

#[tokio::test]
async fn a_name_that_does_not_resolve_and_a_full_disk_are_found() {
    if !needs_root("to mount a small disk") {
        return;
    }
    let (cluster, volume) = (Cluster::shared().await, Volume::new());
    let kubeconfig = cluster.kubeconfig(&User::admin());
    // No resolver is asked for a label of this length.
    let server = format!("https://{}.invalid", "a".repeat(64));
    let kubeconfig = {
        let text = std::fs::read_to_string(&kubeconfig).unwrap();
        let named = text.replace("    server:", "    tls-server-name: localhost\n    server:");
        std::fs::write(&kubeconfig, named).map(|()| kubeconfig).unwrap()
    };
    let agent = Agent::builder().node("edge", &format!("{},{server}", cluster.url()), &kubeconfig);
    let agent =
        agent.flag("lb-mode", "priority").root_dir(&volume.path.join("state")).start().await;
    finds(agent.admin_address(), "dns", "failed", ".invalid: ").await;
    finds(agent.admin_address(), "disk", "failed", "is in memory").await;
    volume.fill();
    eventually("a read", async || agent.api().try_get("/api/v1/namespaces/default").await).await;
    finds(agent.admin_address(), "disk", "failed", "cannot be written").await;
}
