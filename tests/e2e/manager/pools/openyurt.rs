//! From no CRD, through one shaped as OpenYurt's are, to ours.

use bothy_tests::{Cluster, Manager, eventually, repository};
use serde_json::{Value, json};

use super::{APPLIED, DESIRED, Operator, POOL, config_map, node, right};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const NAME: &str = "nodepools.apps.openyurt.io";
const HELD: &str = "bothy.dev/has-members";

/// A schema for each version, with no defaults, rules or conditions. The stored version is not the
/// preferred one, and the webhook that would convert it is gone.
fn their_definition() -> Value {
    let of = |kind| json!({"type": kind});
    let object = |properties| json!({"type": "object", "properties": properties});
    let list = |items| json!({"type": "array", "items": items});
    let texts = json!({"type": "object", "additionalProperties": of("string")});
    let taint = object(json!({"key": of("string"), "value": of("string"), "effect": of("string")}));
    let older = json!({"type": of("string"), "labels": texts, "taints": list(taint)});
    let status = object(json!({
        "nodes": list(of("string")), "readyNodeNum": of("integer"), "unreadyNodeNum": of("integer"),
    }));
    let version = |name, storage, spec| {
        let schema = object(json!({"spec": object(spec), "status": status}));
        json!({
            "name": name, "served": true, "storage": storage, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema},
        })
    };
    let client = json!({"service": {"namespace": "kube-system", "name": "gone"}});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
    json!({
        "metadata": {"name": NAME},
        "spec": {
            "group": "apps.openyurt.io",
            "scope": "Cluster",
            "names": {"plural": "nodepools", "kind": "NodePool"},
            "conversion": {"strategy": "Webhook", "webhook": webhook},
            "versions": [
                version("v1alpha1", true, older),
                version("v1beta1", false, json!({"type": of("string")})),
            ],
        },
    })
}

async fn manager(cluster: &Cluster, flags: &[&str]) -> Manager {
    let kubeconfig = cluster.token_kubeconfig(Manager::token(cluster).await, &cluster.url());
    let controllers = "--controllers=nodepool,nodebucket,hubleader,hubleaderconfig";
    let builder = Manager::builder(&kubeconfig).arg(controllers);
    flags.iter().fold(builder.arg("--leader-elect=false"), |all, flag| all.arg(flag)).start().await
}

async fn misses_the_crd(manager: &Manager, times: usize) {
    let said = |line: &&str| line.contains("a CRD is missing") && line.contains(NAME);
    let counted = async || manager.log().lines().filter(said).count() == times;
    eventually("the missing CRD to be named", counted).await;
    manager.reports(200, "[+]link ok").await;
}

#[tokio::test]
async fn pools_work_under_their_crd_and_carry_over_to_ours() {
    let cluster = Cluster::start().await;
    cluster.deploy("rbac/manager.yaml").await;
    let first = manager(&cluster, &["--create-default-pool", "--max-nodes-per-bucket=3"]).await;
    misses_the_crd(&first, 1).await;
    cluster.admin().create(CRDS, their_definition()).await;
    let operator = Operator::of(&cluster, "v1alpha1").await;
    default_pools_come_and_come_back(&operator).await;
    what_their_crd_lets_through_is_reported(&operator).await;
    cluster.deploy("crds/nodebuckets.apps.openyurt.io.yaml").await;
    operator.sees_buckets("moor", &[3], &["a", "b", "c"]).await;
    let shared = "/v1/services,discovery.k8s.io/v1/endpointslices";
    let data = json!({"pool-scoped-metadata": shared, "enable-leader-election": "false"});
    operator.sees(&config_map("moor"), json!({"data": data})).await;
    without_the_policy_a_deletion_waits_for_the_members(&operator).await;

    let ours = repository().join(format!("deploy/crds/{NAME}.yaml"));
    let (kubectl, replace) = (cluster.kubectl(), ["replace", "-f", ours.to_str().unwrap()]);
    eventually("our CRD", async || kubectl.try_run(&replace).await).await;
    cluster.deploy("rbac/pools.yaml").await;
    let operator = Operator::of(&cluster, "v1beta2").await;
    let conditions = json!([{"status": "False", "reason": "InvalidFields"}]);
    let carried = json!({"metadata": {"finalizers": null}, "status": {"conditions": conditions}});
    operator.sees(&operator.pool("moor"), carried).await;
    misses_the_crd(&first, 1).await;
    assert!(first.terminate().await.success());

    // With no manager, the status of `moor` goes on listing its nodes.
    operator.cannot_delete("moor").await;
    operator.create("fen", json!({"labels": {"site": "fen"}})).await;
    for name in ["a", "b", "c"] {
        operator.label(name, json!({POOL: null, DESIRED: "fen"})).await;
    }
    operator.cannot_delete("fen").await;
    operator.deletes("moor").await;
    assert_eq!(operator.api.status(&operator.pool("moor")).await, 404);

    let no_sync = "--enable-sync-nodepool-configurations=false";
    let second = manager(&cluster, &[no_sync, "--max-nodes-per-bucket=2"]).await;
    operator.sees_members("fen", &["a", "b", "c"]).await;
    operator.sees_buckets("fen", &[1, 2], &["a", "b", "c"]).await;
    operator.sees_buckets("moor", &[], &[]).await;
    operator.hears("fen", "UnsupportedFields", "configurations is off").await;
    assert_eq!(operator.api.get(&node("a")).await["metadata"]["labels"]["site"], "moor");
    assert!(second.terminate().await.success());

    let third = manager(&cluster, &["--max-nodes-per-bucket=1"]).await;
    operator.sees_buckets("fen", &[1, 1, 1], &["a", "b", "c"]).await;
    for name in ["a", "b", "c"] {
        operator.sees(&node(name), json!({"metadata": {"labels": {"site": "fen"}}})).await;
    }
    for pool in ["fen", "default-nodepool", "default-edge-nodepool"] {
        let accepted = json!({"status": {"conditions": [{"status": "True"}]}});
        operator.sees(&operator.pool(pool), accepted).await;
        let owner = json!({"apiVersion": "apps.openyurt.io/v1beta2", "name": pool});
        operator.sees(&config_map(pool), json!({"metadata": {"ownerReferences": [owner]}})).await;
    }
    for gone in ["moor", "doomed"] {
        operator.misses(&right("roles", gone)).await;
    }
    assert!(third.terminate().await.success());

    let fourth = manager(&cluster, &[]).await;
    let of_pools =
        ["nodepool", "nodebucket", "hubleader", "hubleaderconfig"].map(|name| (name, 3.0));
    for (controller, objects) in of_pools.into_iter().chain([("nodepool-nodes", 4.0)]) {
        let looks = format!(r#"controller_runtime_reconcile_total{{controller="{controller}"}}"#);
        eventually("a look at each", async || fourth.metric(&looks).await >= Some(objects)).await;
    }
    for method in ["POST", "PUT", "PATCH", "DELETE"] {
        let writes = format!(r#"rest_client_requests_total{{method="{method}"}}"#);
        assert_eq!(fourth.metric(&writes).await, None, "{method}");
    }
    Box::pin(a_policy_that_refuses_nothing_is_no_guard(&cluster, &operator)).await;

    // The finalizer does not hold up the CRD, and what the pools gave goes with it.
    operator.api.delete(&format!("{CRDS}/{NAME}")).await;
    misses_the_crd(&fourth, 1).await;
    operator.sees_buckets("fen", &[], &[]).await;
    operator.misses(&config_map("fen")).await;
    for name in ["a", "b", "c"] {
        operator.sees(&node(name), json!({"metadata": {"labels": {"site": null}}})).await;
    }
    let late = json!({"labels": {"late": "yes"}, "annotations": {APPLIED: r#"{"labels":{"late":"yes"}}"#}});
    operator.api.patch(&node("a"), json!({"metadata": late})).await;
    operator.sees(&node("a"), json!({"metadata": {"labels": {"late": null}}})).await;
}

async fn a_policy_that_refuses_nothing_is_no_guard(cluster: &Cluster, operator: &Operator) {
    let [policy, binding] = ["policies", "policybindings"].map(|kind| {
        format!("/apis/admissionregistration.k8s.io/v1/validatingadmission{kind}/bothy-nodepool-deletion")
    });
    let (fen, held) = (operator.pool("fen"), |all| json!({"metadata": {"finalizers": all}}));
    operator.api.patch(&binding, json!({"spec": {"validationActions": ["Audit"]}})).await;
    operator.sees(&fen, held(json!([HELD]))).await;

    let (kubectl, file) = (cluster.kubectl(), repository().join("deploy/rbac/pools.yaml"));
    let apply = ["apply", "--validate=false", "-f", file.to_str().unwrap()];
    kubectl.run(&apply).await;
    operator.sees(&fen, held(Value::Null)).await;
    let again = kubectl.run(&apply).await;
    assert_eq!(again.matches(" unchanged").count(), 4, "{again}");

    operator.api.delete(&policy).await;
    operator.sees(&fen, held(json!([HELD]))).await;
}

async fn default_pools_come_and_come_back(operator: &Operator) {
    let typed = |kind| json!({"metadata": {"labels": {"nodepool.openyurt.io/type": kind}}});
    operator.sees(&operator.pool("default-edge-nodepool"), typed("edge")).await;
    let path = operator.pool("default-nodepool");
    let old = operator.sees(&path, typed("cloud")).await;
    operator.api.delete(&path).await;
    assert_ne!(
        operator.sees(&path, typed("cloud")).await["metadata"]["uid"],
        old["metadata"]["uid"]
    );
}

async fn what_their_crd_lets_through_is_reported(operator: &Operator) {
    let labels = json!({"site": "moor", POOL: "default-nodepool", "not a key": ""});
    let taints = json!([{"key": "a", "effect": "Never"}]);
    operator.create("moor", json!({"labels": labels, "taints": taints})).await;
    for name in ["a", "b", "c"] {
        operator.join(name, json!({POOL: "moor"})).await;
        let labels = json!({"site": "moor", POOL: "moor"});
        operator.sees(&node(name), json!({"metadata": {"labels": labels}})).await;
    }
    operator.sees_members("moor", &["a", "b", "c"]).await;
    for fault in ["is set by the manager", "has an invalid key", "has an unknown effect"] {
        operator.hears("moor", "InvalidFields", fault).await;
    }
}

async fn without_the_policy_a_deletion_waits_for_the_members(operator: &Operator) {
    let path = operator.pool("doomed");
    operator.create("doomed", json!({"labels": {"site": "doomed"}})).await;
    operator.join("d", json!({POOL: "doomed"})).await;
    operator.sees(&path, json!({"metadata": {"finalizers": [HELD]}})).await;
    operator.sees(&node("d"), json!({"metadata": {"labels": {"site": "doomed"}}})).await;
    operator.api.delete(&path).await;
    operator.hears("doomed", "PoolNotEmpty", "kubectl label nodes").await;
    operator.sees_members("doomed", &["d"]).await;
    operator.label("d", json!({POOL: null})).await;
    operator.misses(&path).await;
    operator.sees_buckets("doomed", &[], &[]).await;
    operator.sees(&node("d"), json!({"metadata": {"labels": {"site": null}}})).await;
}
