//! Renewals under open watches, approved and not.

use bothy_tests::{Manager, SigningCluster};

use super::*;

/// A third of it is left when a renewal starts.
const LIFETIME: Duration = Duration::from_mins(1);

#[tokio::test]
async fn nodes_join_through_the_manager_and_lose_no_event_to_renewals() {
    let cluster = SigningCluster::start(LIFETIME).await;
    let (_manager, token) =
        tokio::join!(Manager::start(&cluster), cluster.bootstrap_token(NODE_TOKENS));
    let (edge, other) = (Edge::new(&cluster), Edge::new(&cluster));
    let file = cluster.token_kubeconfig(&token, &other.link.url());
    let by_file = other.agent().flag("bootstrap-file", file).start().await;
    let agent = edge.joining(&cluster, &token).with_pod_port().start().await;
    tokio::join!(other.works(&by_file), edge.works(&agent), obtains(&agent, "serving", 1));
    drop(by_file);

    let (admin, namespace) = (cluster.admin(), cluster.namespace().await);
    let rights = format!("--serviceaccount={namespace}:default");
    let bind = ["create", "clusterrolebinding", "pod", "--clusterrole=cluster-admin", &rights];
    cluster.kubectl().run(&bind).await;
    let account = format!("/api/v1/namespaces/{namespace}/serviceaccounts/default/token");
    let issued = admin.create(&account, json!({})).await;
    let pod = cluster.bearer(issued["status"]["token"].as_str().unwrap());
    let pod = pod.at(&format!("https://{}", agent.pod_address()));

    let services = format!("/api/v1/namespaces/{namespace}/services");
    let service = json!({"metadata": {"name": "count"}, "spec": {"clusterIP": "None"}});
    let created = admin.create(&services, service).await;
    let from = created["metadata"]["resourceVersion"].as_str().unwrap();
    let mut watches = Vec::new();
    for client in [agent.api(), pod.clone()] {
        eventually("the Service to be listed", async || {
            let list = client.try_get(&format!("{services}?resourceVersion=0")).await;
            list.is_ok_and(|list| list["items"][0]["metadata"]["resourceVersion"] == from)
        })
        .await;
        let mut watch = client.watch(&format!("{services}?resourceVersion=0")).await;
        assert_eq!(watch.next().await["type"], "ADDED");
        watches.push(watch);
    }

    let renewed = async {
        for count in 2..=4 {
            tokio::join!(obtains(&agent, "client", count), obtains(&agent, "serving", count));
        }
    };
    let (mut renewed, mut last) = (Box::pin(renewed), false);
    for count in 0.. {
        let patch = json!({"metadata": {"labels": {"count": count.to_string()}}});
        admin.patch(&format!("{services}/count"), patch).await;
        for watch in &mut watches {
            let event = watch.next().await;
            assert_eq!(
                event["object"]["metadata"]["labels"]["count"],
                count.to_string(),
                "{event}"
            );
        }
        if last {
            break;
        }
        last = tokio::time::timeout(Duration::from_millis(250), &mut renewed).await.is_ok();
    }
    // The first certificates have expired, so both of these take a later one.
    edge.works(&agent).await;
    eventually("a new handshake", async || pod.try_get(&services).await).await;
    let asked = edge.requests(&cluster).await;
    assert!(asked.iter().filter(|csr| csr["spec"]["username"] == edge.user()).count() >= 5);
}

#[tokio::test]
async fn an_unapproved_renewal_warns_and_leaves_the_old_certificate_in_use() {
    let cluster = SigningCluster::shared().await;
    let edge = Edge::new(cluster);
    edge.enrol(cluster).await;
    let old = edge.age(cluster, DAY);
    edge.link.refuse();
    let agent = edge.agent().flag("bootstrap-mode", "token").start().await;
    tells_clients(&agent, "unreachable").await;
    edge.link.heal();

    agent.logs("is not approved").await;
    let log = agent.log();
    let warning = log.lines().find(|line| line.contains("is not approved")).unwrap();
    assert!(warning.contains("WARN") && warning.contains("expires at"), "{warning}");
    assert!(metric(&agent, "failures_total", "client").await >= 1.0);
    let expiry = metric(&agent, "expiry_timestamp_seconds", "client").await;
    edge.works(&agent).await;
    assert_eq!(fs::read_to_string(edge.pki("client.pem")).unwrap(), old);

    agent.restart().await;
    cluster.approve_next(&edge.user()).await;
    agent.logs("obtained a new client certificate").await;
    let later = async || metric(&agent, "expiry_timestamp_seconds", "client").await > expiry;
    eventually("the new expiry", later).await;
    assert_eq!(edge.requests(cluster).await.len(), 2);
}

#[tokio::test]
async fn neither_a_new_group_nor_a_failing_disk_holds_up_a_renewal() {
    let cluster = SigningCluster::shared().await;
    let edge = Edge::new(cluster);
    let token = edge.enrol(cluster).await;
    let old = edge.age(cluster, DAY);
    // Root may write anywhere, but not over a directory.
    fs::create_dir(edge.pki("client.pem.new")).unwrap();
    let agent = edge.joining(cluster, &token).flag("hub-cert-organizations", "shop").start().await;
    let has = async |group| edge.works(&agent).await.as_array().unwrap().contains(&json!(group));

    cluster.approve_next(&edge.user()).await;
    agent.logs("obtained a new client certificate").await;
    assert!(!has("shop").await);
    cluster.approve_next(&token.user()).await;
    eventually("the new group", async || has("shop").await).await;

    assert_eq!(fs::read_to_string(edge.pki("client.pem")).unwrap(), old);
    fs::remove_dir(edge.pki("client.pem.new")).unwrap();
    agent.logs("client.pem\" has now been written").await;
    agent.restart().await;
    assert!(has("shop").await);
}
