//! The webhook server: its registration, its certificates and its port.

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_tests::{Api, Clock, Cluster, Manager, User, eventually, needs_root, webhooks_work};
use serde_json::{Value, json};

const CONFIGURATIONS: &str = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
const OURS: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/bothy-manager";
const ONLY: &str = "--controllers=podbinding";

/// Waits for a certificate that is not `known` to be registered and served by the manager.
async fn certificate(api: &Api, manager: &Manager, known: &[&String]) -> String {
    eventually("a registered certificate to be served", async || {
        let ours = api.try_get(OURS).await.ok()?;
        let bundle = ours["webhooks"][0]["clientConfig"]["caBundle"].as_str()?;
        let bundle = String::from_utf8(BASE64_STANDARD.decode(bundle).unwrap()).unwrap();
        for pem in bundle.split_inclusive("END CERTIFICATE-----\n").map(String::from) {
            let request = manager.webhooks(&pem).request("GET", "/");
            if !known.contains(&&pem) && request.try_send().await.is_ok() {
                return Some(pem);
            }
        }
        None
    })
    .await
}

async fn adds_the_affinity(api: &Api) {
    let ours =
        json!({"key": "nodepool.openyurt.io/hostnetwork", "operator": "NotIn", "values": ["true"]});
    let zone = json!({"key": "zone", "operator": "Exists"});
    let name = json!({"key": "metadata.name", "operator": "In", "values": ["a"]});
    let affinity = |terms: Value| {
        let required = json!({"nodeSelectorTerms": terms});
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}})
    };
    let own = affinity(json!([{"matchExpressions": [zone]}, {"matchFields": [name]}]));
    let both = affinity(json!([
        {"matchExpressions": [zone, ours]},
        {"matchExpressions": [ours], "matchFields": [name]},
    ]));
    for (value, given, expected) in [
        ("true", &Value::Null, &affinity(json!([{"matchExpressions": [ours]}]))),
        ("true", &own, &both),
        ("false", &own, &own),
    ] {
        let annotations = json!({"apps.openyurt.io/exclude-host-network-pool": value});
        let pod = json!({
            "metadata": {"generateName": "pod", "annotations": annotations},
            "spec": {"affinity": given, "containers": [{"name": "a", "image": "a"}]},
        });
        let admitted = async || {
            let pod = api.create("/api/v1/namespaces/default/pods", pod.clone()).await;
            (pod["spec"]["affinity"] == *expected).then_some(()).ok_or(pod)
        };
        eventually("the affinity", admitted).await;
    }
}

async fn refuses_what_is_no_review(port: &Api) {
    let half = json!({"request": {"uid": "a", "object": {}}}).to_string();
    for (method, path, body, status, cause) in [
        ("POST", "/nodes", String::new(), 404, "no such webhook"),
        ("GET", "/readiness", String::new(), 405, "use POST"),
        ("POST", "/host-network", "{".into(), 400, "not a review"),
        ("POST", "/readiness", half, 400, "not a review"),
        ("POST", "/readiness", " ".repeat((4 << 20) + 1), 413, "4194304 bytes"),
    ] {
        let refused = async || -> anyhow::Result<()> {
            let reply = port.request(method, path).body(body.clone()).try_send().await?;
            anyhow::ensure!(reply.status == status && reply.text().contains(cause), "{reply:?}");
            Ok(())
        };
        eventually(cause, refused).await;
    }
}

#[tokio::test]
async fn every_replica_serves_under_a_certificate_that_it_registers_and_renews() {
    let (cluster, clock) = (Cluster::start().await, Clock::new());
    let api = cluster.admin();
    let nobody = Manager::builder(&cluster.kubeconfig(&User::new("nobody", &[]))).webhooks();
    nobody.start().await.reports(503, "[-]webhooks failed: mutatingwebhookconfigurations").await;

    cluster.deploy("rbac/manager.yaml").await;
    let token = Manager::token(&cluster).await;
    let replica = || {
        let builder = Manager::builder(&cluster.token_kubeconfig(&token, &cluster.url()));
        let builder = builder.arg("--leader-elect-lease-duration=1h").arg(ONLY);
        builder.arg("--leader-elect-renew-deadline=30m").webhooks()
    };
    clock.shift(-4 * 86_400);
    let leader = replica().clock(&clock).start().await;
    leader.reports(200, "leading").await;
    let first = certificate(&api, &leader, &[]).await;
    clock.shift(0);
    adds_the_affinity(&api).await;
    refuses_what_is_no_review(&leader.webhooks(&first)).await;

    // A standby serves too, and changes nothing but the certificates.
    let url = async || api.get(OURS).await["webhooks"][0]["clientConfig"]["url"].take();
    let leaders = url().await;
    let standby = replica().start().await;
    standby.reports(200, "standing by").await;
    let standbys = certificate(&api, &standby, &[&first]).await;
    assert_eq!(url().await, leaders);
    certificate(&api, &leader, &[&first, &standbys]).await;
    webhooks_work(&cluster).await;

    assert!(leader.terminate().await.success());
    api.delete(OURS).await;
    assert_eq!(certificate(&api, &standby, &[]).await, standbys);
    webhooks_work(&cluster).await;
    assert!(standby.terminate().await.success());

    // With no manager, pods are admitted all the same. And its rights end at its own configuration.
    let pod = json!({
        "metadata": {"name": "a", "annotations": {"apps.openyurt.io/exclude-host-network-pool": "true"}},
        "spec": {"containers": [{"name": "a", "image": "a"}]},
    });
    assert!(api.create("/api/v1/namespaces/default/pods", pod).await["spec"]["affinity"].is_null());
    let account = cluster.anonymous().with_header("authorization", &format!("Bearer {token}"));
    let other = account.request("POST", CONFIGURATIONS).json(&json!({"metadata": {"name": "a"}}));
    assert_eq!([other.send().await.status, account.status("/api/v1/secrets").await], [403; 2]);

    if !needs_root("to mount a ServiceAccount where a pod has it") {
        // No kube-proxy is here to lead a cluster IP anywhere.
        cluster.deploy("webhook-service.yaml").await;
        let spec = json!({"type": "ExternalName", "externalName": "localhost", "selector": null});
        api.patch("/api/v1/namespaces/kube-system/services/bothy-manager", json!({"spec": spec}))
            .await;
        let _in_pod = Manager::in_pod(&cluster).await.arg("--leader-elect=false").start().await;
        webhooks_work(&cluster).await;
        assert!(url().await.is_null());
    }

    // It needs no route to remove them.
    let off = Manager::builder(&cluster.token_kubeconfig(&token, &cluster.url())).arg(ONLY);
    let _off = off.arg("--disable-independent-webhooks=*").start().await;
    eventually("the configuration to go", async || api.status(OURS).await == 404).await;
}
