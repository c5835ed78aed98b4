//! Who may be which Cluster, and what the control plane is given.

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_tests::{Agent, eventually};
use serde_json::{Value, json};

use super::fleet::{CLUSTERS, CRD, Fleet, cluster};
use crate::works::site::{gone, metric_is, uid};

const SECRETS: &str = "/api/v1/namespaces/karmada-cluster/secrets";

async fn is_refused(fleet: &Fleet, agent: &Agent, why: &str) {
    agent.logs(why).await;
    let answer = agent.probes().request("GET", "/readyz").send().await;
    assert!(answer.status == 503 && answer.text().contains(why), "{}", answer.text());
    assert_eq!(agent.probes().status("/healthz").await, 200);
    assert_eq!(fleet.local().status(&fleet.config_map_path("theirs")).await, 404);
}

#[tokio::test]
async fn the_name_or_id_of_another_cluster_stops_the_agent_from_acting() {
    let fleet = Fleet::take().await;
    let (central, id) = (fleet.central(), fleet.member_id().await);
    central
        .create(CLUSTERS, cluster(&fleet.name, json!({"syncMode": "Pull", "id": "theirs"})))
        .await;
    central.create(CLUSTERS, cluster("twin", json!({"syncMode": "Pull", "id": id}))).await;
    fleet.create("theirs", &[fleet.config_map("theirs", "1")]).await;

    // The link comes up under a running applier, which must not get to the Works first.
    fleet.link.refuse();
    let agent = fleet.agent().flag("report-secrets", "KubeCredentials").start().await;
    metric_is(&agent, "leader_election_master_status", 1.0).await;
    fleet.link.heal();
    is_refused(&fleet, &agent, "belongs to another member").await;

    central.delete(&fleet.path()).await;
    is_refused(&fleet, &agent, "already registered as Cluster twin").await;
    assert_eq!(fleet.writes(), [""; 0]);
    assert!(!fleet.control_plane.audit().iter().any(|event| {
        event["objectRef"]["namespace"] == format!("karmada-es-{}", fleet.name)
            && event["userAgent"].as_str().unwrap().starts_with("bothy-agent")
    }));

    fleet.link.refuse();
    agent.restart().await;
    agent.logs("has not passed the identity check").await;
    central.create(CLUSTERS, cluster(&fleet.name, json!({"syncMode": "Push", "id": id}))).await;
    central.delete(&format!("{CLUSTERS}/twin")).await;
    fleet.link.heal();
    is_refused(&fleet, &agent, "Set its spec.syncMode to Pull").await;

    central.patch(&fleet.path(), json!({"spec": {"syncMode": "Pull"}})).await;
    fleet.applied("theirs").await;
    fleet.ready().await;
    assert_eq!(agent.probes().status("/readyz").await, 200);

    central.delete(&fleet.path()).await;
    agent.logs("was deleted; a restart registers it again").await;
    fleet.barrier().await;
    assert_eq!(central.status(&fleet.path()).await, 404);
}

#[tokio::test]
async fn registration_waits_for_its_kind_and_a_region_that_it_may_not_change_is_a_warning() {
    let fleet = Fleet::take().await;
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/clusters.cluster.karmada.io";
    fleet.central().delete(crd).await;
    gone(&fleet.central(), CLUSTERS).await;
    gone(&fleet.central(), crd).await;
    let agent = (fleet.agent().flag("cluster-region", "north").flag("cluster-zones", "a,b"))
        .flag("cluster-provider", "shed")
        .flag("cluster-api-endpoint", "https://member.example:6443")
        .flag("proxy-server-address", "socks5://proxy.example:1080")
        .start()
        .await;
    agent.logs("it has no kind Cluster").await;
    fleet.barrier().await;
    fleet.control_plane.deploy(CRD).await;
    let registered = fleet.ready().await;
    let spec = json!({
        "syncMode": "Pull",
        "id": fleet.member_id().await,
        "apiEndpoint": "https://member.example:6443",
        "proxyURL": "socks5://proxy.example:1080",
        "provider": "shed",
        "region": "north",
        "zones": ["a", "b"],
    });
    assert_eq!(registered["spec"], spec);
    assert_eq!(agent.log().matches("it has no kind Cluster").count(), 1);
    assert!(!fleet.writes().iter().any(|write| write.contains("/secrets")));
    assert!(agent.terminate().await.success());

    let agent = fleet.agent().flag("cluster-region", "south").start().await;
    agent.logs(r#"--type=merge -p '{"spec":{"region":"south"}}'"#).await;
    fleet.barrier().await;
    fleet.heartbeats(2).await;
    assert_eq!(fleet.ready().await["spec"], spec);
    assert_eq!(agent.log().matches("keeps its old region").count(), 1);
    assert!(agent.terminate().await.success());

    let all_rights = fleet.control_plane.kubeconfig(&bothy_tests::User::admin());
    let agent =
        fleet.agent().flag("cluster-region", "south").flag("karmada-kubeconfig", all_rights);
    let _agent = agent.start().await;
    let moved = fleet.shows("the region", |cluster| cluster["spec"]["region"] == "south").await;
    assert_eq!(moved["spec"]["zones"], spec["zones"]);
}

/// Does the token controller's part, and returns what it wrote.
async fn issue_token(fleet: &Fleet, account: &str) -> Value {
    let path = format!("{SECRETS}/{account}");
    let secret = fleet.sees(&path, |_| true).await;
    assert_eq!(secret["type"], "kubernetes.io/service-account-token");
    assert_eq!(secret["metadata"]["annotations"]["kubernetes.io/service-account.name"], account);
    let request = format!("/api/v1/namespaces/karmada-cluster/serviceaccounts/{account}/token");
    let token = fleet.local().create(&request, json!({"spec": {}})).await;
    let data = json!({
        "token": BASE64_STANDARD.encode(token["status"]["token"].as_str().unwrap()),
        "ca.crt": BASE64_STANDARD.encode(fleet.member.ca()),
    });
    fleet.local().patch(&path, json!({"data": data})).await;
    data
}

#[tokio::test]
async fn tokens_leave_the_member_on_request_and_replace_older_ones() {
    let fleet = Fleet::take().await;
    let (central, name) = (fleet.central(), &fleet.name);
    central
        .create(SECRETS, json!({"metadata": {"name": name}, "stringData": {"token": "old"}}))
        .await;
    let agent = fleet.agent().flag("report-secrets", "KubeCredentials,KubeImpersonator");
    let _agent = agent.flag("controllers", "*,-clusterStatus").start().await;
    let registered = fleet.shows("the Cluster", |_| true).await;

    for (field, account, secret, access) in [
        ("secretRef", format!("karmada-{name}"), name.clone(), 200),
        (
            "impersonatorSecretRef",
            "karmada-impersonator".into(),
            format!("{name}-impersonator"),
            403,
        ),
    ] {
        assert_eq!(
            registered["spec"][field],
            json!({"namespace": "karmada-cluster", "name": secret})
        );
        let issued = issue_token(&fleet, &account).await;
        let secret = eventually("the token to arrive", async || {
            let secret = central.try_get(&format!("{SECRETS}/{secret}")).await.ok();
            secret.filter(|secret| secret["data"]["token"] == issued["token"])
        })
        .await;
        assert_eq!(&secret["metadata"]["ownerReferences"][0]["uid"], uid(&registered));
        assert_eq!(secret["data"]["caBundle"] == issued["ca.crt"], field == "secretRef");
        let token = BASE64_STANDARD.decode(issued["token"].as_str().unwrap()).unwrap();
        let bearer = format!("Bearer {}", str::from_utf8(&token).unwrap());
        let holder = fleet.member.anonymous().with_header("authorization", &bearer);
        eventually("its rights", async || holder.status("/api/v1/secrets").await == access).await;
    }
    fleet.barrier().await;
    assert!(!fleet.writes().iter().any(|write| write.contains("/leases")));
    assert_eq!(fleet.status_writes(), 0);
}
