//! Taking over from yurt-manager, under a CRD shaped as OpenYurt's is, and then under ours.

use bothy_tests::{Cluster, Manager, crd, eventually, repository};
use serde_json::{Value, json};

use super::{CONFIG_MAPS, HASH, Member, PODS, Set, config_map, has_history, template};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const NAME: &str = "yurtstaticsets.apps.openyurt.io";
const THEIRS: &str = "6d9c7b8f45";

/// No defaults, rules or conditions, and counts that a status must have.
fn their_definition() -> Value {
    let (mut definition, number) =
        (crd("apps.openyurt.io/v1alpha1", "YurtStaticSet"), json!({"type": "integer"}));
    let status = json!({
        "type": "object",
        "required": ["readyNumber", "totalNumber", "upgradedNumber"],
        "properties": {
            "observedGeneration": number, "readyNumber": number, "totalNumber": number, "upgradedNumber": number,
        },
    });
    let version = &mut definition["spec"]["versions"][0];
    version["subresources"] = json!({"status": {}});
    version["schema"]["openAPIV3Schema"]["properties"] = json!({"status": status});
    definition
}

/// As yurt-manager's webhook stores it.
fn defaulted(version: &str) -> Value {
    let mut template = template(version);
    template["metadata"]["creationTimestamp"] = Value::Null;
    template["spec"]["dnsPolicy"] = json!("ClusterFirst");
    let container = &mut template["spec"]["containers"][0];
    (container["imagePullPolicy"], container["resources"]) = (json!("Always"), json!({}));
    template
}

/// As Go prints it.
async fn their_manifest(cluster: &Cluster) -> String {
    let mut pod = defaulted("1");
    (pod["apiVersion"], pod["kind"], pod["status"]) = (json!("v1"), json!("Pod"), json!({}));
    pod["metadata"]["name"] = json!("hub");
    let print = ["annotate", "--local", "-f-", "-oyaml", &format!("{HASH}={THEIRS}")];
    cluster.kubectl().run_with_input(&print, &pod.to_string()).await
}

async fn manager(cluster: &Cluster, settle_time: &str) -> Manager {
    let builder = Manager::on(cluster).await.arg("--controllers=yurt-static-set-controller");
    builder.arg(&format!("--static-set-settle-time={settle_time}")).start().await
}

#[tokio::test]
async fn taking_over_restarts_nothing() {
    let cluster = Cluster::start().await;
    cluster.admin().create(CRDS, their_definition()).await;
    let set = Set::named(&cluster, "hub").await;
    let stored = set.offer(json!({"template": defaulted("1")})).await.success().unwrap().json();
    let metadata = json!({"name": "yurt-static-set-hub", "annotations": {HASH: THEIRS}});
    let data = json!({"hub": their_manifest(&cluster).await});
    set.api.create(CONFIG_MAPS, json!({"metadata": metadata, "data": data})).await;
    let a = Member::join(&set, "a", &defaulted("1"), THEIRS).await;
    let b = Member::join(&set, "b", &defaulted("1"), "").await;
    let c = Member::join(&set, "c", &defaulted("0"), "5f7").await;
    for (member, hash) in [(&a, THEIRS), (&b, ""), (&c, "5f7")] {
        member.reports(json!({"hash": hash})).await;
    }
    let worker = failed_worker(&set, &stored, &c).await;

    let first = manager(&cluster, "1h").await;
    set.counts([3, 3, 2]).await;
    set.warns("YurtStaticSet Upgrade Failed", "hub-c (yurt-manager's upgrade worker failed)").await;
    // As when the YAML that the webhook once filled in is applied again.
    set.change(json!({"template": template("1")})).await;
    has_history(&set, &[THEIRS, THEIRS]).await;
    set.counts([3, 3, 2]).await;
    assert_eq!(set.api.get(&config_map(&set)).await["data"], data);
    for member in [&a, &b, &c] {
        member.is_told(json!({"action": "Keep"})).await;
    }

    set.change(json!({"template": template("2")})).await;
    eventually("the worker to go", async || set.api.status(&worker).await == 404).await;
    a.is_told(json!({"action": "Apply"})).await;
    set.change(json!({"template": template("1")})).await;
    c.upgrades(&defaulted("1"), THEIRS).await;
    set.counts([3, 3, 3]).await;
    what_their_crd_lets_through_is_reported(&cluster).await;

    // With its records gone, a set that is made again knows its release by the pods.
    set.api.delete(&set.path()).await;
    has_history(&set, &[]).await;
    set.create(json!({"template": template("1")})).await;
    has_history(&set, &[THEIRS]).await;

    let ours = repository().join(format!("deploy/crds/{NAME}.yaml"));
    let (kubectl, replace) = (cluster.kubectl(), ["replace", "-f", ours.to_str().unwrap()]);
    eventually("our CRD", async || kubectl.try_run(&replace).await).await;
    set.says("Complete", "Complete", &format!("3 of 3 nodes have release {THEIRS}")).await;
    assert!(first.terminate().await.success());

    let second = manager(&cluster, "1s").await;
    let looks = r#"controller_runtime_reconcile_total{controller="yurtstaticset"}"#;
    eventually("a look at the set", async || second.metric(looks).await >= Some(2.0)).await;
    assert_eq!(second.metric(r#"rest_client_requests_total{method="PATCH"}"#).await, None);

    // These agents never answer, like those of nodes that have gone back to YurtHub.
    set.change(json!({"template": template("2")})).await;
    set.says("Skipping", "NoAgent", "hub-a, hub-b, hub-c").await;
    set.api.delete(&format!("{CRDS}/{NAME}")).await;
    for member in [&a, &b, &c] {
        member.is_told(Value::Null).await;
    }
}

async fn failed_worker(set: &Set, stored: &Value, member: &Member<'_>) -> String {
    let name = format!("yss-upgrade-worker-hub-{}-{THEIRS}", member.name);
    let owner = json!({
        "apiVersion": stored["apiVersion"], "kind": stored["kind"], "name": set.name,
        "uid": stored["metadata"]["uid"], "controller": true,
    });
    let accounts = "/api/v1/namespaces/default/serviceaccounts";
    set.api.request("POST", accounts).json(&json!({"metadata": {"name": "default"}})).send().await;
    let metadata = json!({"name": name, "annotations": {HASH: THEIRS}, "ownerReferences": [owner]});
    let spec = json!({"nodeName": member.name, "containers": [{"name": "a", "image": "servant"}]});
    set.api.create(PODS, json!({"metadata": metadata, "spec": spec})).await;
    set.api.patch(&format!("{PODS}/{name}/status"), json!({"status": {"phase": "Failed"}})).await;
    format!("{PODS}/{name}")
}

async fn what_their_crd_lets_through_is_reported(cluster: &Cluster) {
    let set = Set::named(cluster, "odd").await;
    set.create(json!({"staticPodManifest": "../kubelet", "template": "text"})).await;
    set.warns("InvalidTemplate", "bare file name").await;
    set.change(json!({"staticPodManifest": "odd"})).await;
    set.warns("InvalidTemplate", "containers is missing").await;
    set.change(json!({"template": {"spec": {"containers": [{"name": "Web", "image": "a"}]}}}))
        .await;
    set.warns("InvalidTemplate", "containers[0].name").await;
    assert_eq!(set.api.status(&config_map(&set)).await, 404);
    set.change(json!({"template": template("1"), "upgradeStrategy": {"maxUnavailable": "x"}}))
        .await;
    set.warns("InvalidStrategy", "maxUnavailable").await;
    set.api.delete(&set.path()).await;
    has_history(&set, &[]).await;
}
