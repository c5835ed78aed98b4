//! `init` and `deinit`, on a cluster that others have used before.

use bothy_tests::{Cluster, User, crd, eventually, webhooks_work};
use serde_json::{Value, json};

use super::support::{CRDS, Deployed, IMAGE, RBAC, Shell, is_deleted, leftovers, writes};

const CLUSTER_INFO: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
const RECORD: &str = "/api/v1/namespaces/kube-system/configmaps/bothy-init";
const WEBHOOKS: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/bothy-manager";
const SERVICES: &str = "/apis/apiregistration.k8s.io/v1/apiservices";
const POOLS: &str = "/apis/apps.openyurt.io/v1beta2/nodepools";

#[tokio::test]
async fn init_installs_and_upgrades_what_is_its_own_and_deinit_removes_no_more() {
    let cluster = Cluster::builder().audit().start().await;
    let shell = Shell::with(&cluster.kubeconfig(&User::admin()));
    let mut others = Box::pin(beside_others(&cluster, &shell)).await;
    others.push(copy(&cluster).await);
    Box::pin(upgrades(&cluster, &shell)).await;
    Box::pin(removal(&cluster, &shell)).await;
    for (path, before) in others {
        assert_eq!(cluster.admin().get(&path).await, before, "{path}");
    }
}

/// Returns what must stay as it is.
async fn beside_others(cluster: &Cluster, shell: &Shell) -> Vec<(String, Value)> {
    let admin = cluster.admin();
    shell.fails("bothy init", "give --image").await;
    let listed = shell.json(&format!("bothy init --image {IMAGE} --dry-run")).await;
    assert!(listed["items"].as_array().unwrap().iter().any(|one| one["kind"] == "Deployment"));

    cluster.publish_cluster_info().await;
    let early = shell.run("bothy token create --print-join-command --dry-run").await;
    assert!(early.all.contains("no manager seems to be set up"), "{}", early.all);
    let mut karmadas = crd("work.karmada.io/v1alpha1", "Work");
    karmadas["metadata"]["annotations"] =
        json!({"controller-gen.kubebuilder.io/version": "v0.16.5"});
    admin.create(CRDS, karmadas).await;
    let works = format!("{CRDS}/works.work.karmada.io");
    eventually("the CRD", async || {
        admin.get(&works).await["status"]["conditions"][1]["status"] == "True"
    })
    .await;
    // It has no Service, so nothing is dialled.
    let aggregated = json!({
        "group": "cluster.karmada.io", "version": "v1alpha1", "groupPriorityMinimum": 2000, "versionPriority": 10,
        "service": {"namespace": "default", "name": "absent"},
    });
    admin
        .create(
            SERVICES,
            json!({"metadata": {"name": "v1alpha1.cluster.karmada.io"}, "spec": aggregated}),
        )
        .await;

    let labels = json!({"app.kubernetes.io/name": "bothy-manager"});
    let helms = json!({
        "metadata": {"name": "bothy-manager", "labels": labels, "annotations": {"meta.helm.sh/release-name": "edge"}},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}},
        },
    });
    admin.create("/apis/apps/v1/namespaces/default/deployments", helms).await;
    let init = format!(
        "bothy init --image {IMAGE} -n first --replicas 3 --image-pull-secret login --manager-arg=--v=2"
    );
    shell.fails(&format!("{init} --adopt"), "the Helm release edge has it").await;
    let told = shell.ok("bothy deinit").await;
    assert!(told.contains("bothy-manager stays: the Helm release edge has it"), "{told}");
    let told = shell.ok("bothy init --external-manager --dry-run").await;
    assert!(
        told.contains("ServiceAccount default/bothy-manager") && !told.contains("Deployment"),
        "{told}"
    );
    admin.delete("/apis/apps/v1/namespaces/default/deployments/bothy-manager").await;

    admin
        .create(&format!("{RBAC}/clusterroles"), json!({"metadata": {"name": "bothy:node"}}))
        .await;
    shell.fails(&init, "ClusterRole bothy:node: something else made it, and it differs").await;
    assert_eq!(writes(cluster).await, [""; 0]);

    let mut others = Vec::new();
    for path in [CLUSTER_INFO.into(), works] {
        others.push((path.clone(), admin.get(&path).await));
    }
    let told = shell.ok(&format!("{init} --adopt")).await;
    assert!(
        told.contains("ClusterRole bothy:node updated")
            && told.contains("works.work.karmada.io left alone"),
        "{told}"
    );
    assert_eq!(admin.status(&format!("{CRDS}/clusters.cluster.karmada.io")).await, 404);
    let templates = format!("{RBAC}/clusterrolebindings/bothy:manager:templates");
    assert_eq!(admin.status(&templates).await, 404);
    admin.delete(&format!("{SERVICES}/v1alpha1.cluster.karmada.io")).await;
    assert!(shell.ok("bothy init").await.contains("clusters.cluster.karmada.io created"));
    assert_eq!(admin.get(&templates).await["subjects"][0]["namespace"], "first");
    shell.ok("bothy init --template-rights=false").await;
    assert_eq!(admin.status(&templates).await, 404);
    others
}

/// A user's copy of one of init's objects, with all its labels and annotations.
async fn copy(cluster: &Cluster) -> (String, Value) {
    let (admin, roles) = (cluster.admin(), format!("{RBAC}/clusterroles"));
    let mut role = admin.get(&format!("{roles}/bothy:node")).await;
    let marks = role["metadata"].take();
    role["metadata"] =
        json!({"name": "copied", "labels": marks["labels"], "annotations": marks["annotations"]});
    admin.create(&roles, role).await;
    let path = format!("{roles}/copied");
    (path.clone(), admin.get(&path).await)
}

async fn upgrades(cluster: &Cluster, shell: &Shell) {
    let admin = cluster.admin();
    let before = writes(cluster).await;
    assert!(shell.ok("bothy init").await.contains("is up to date"));
    assert!(shell.ok("bothy init --replicas 1 --dry-run").await.contains("updated (dry run)"));
    shell.fails("bothy init --wait --timeout 1s", "describe deployment bothy-manager").await;
    assert_eq!(writes(cluster).await, before);

    // What another release left: a kind that this one never makes, and two CRDs.
    let made = json!({"bothy.dev/made-by": "init"});
    let mut record: Value =
        serde_json::from_str(admin.get(RECORD).await["data"]["settings"].as_str().unwrap())
            .unwrap();
    record["kinds"].as_array_mut().unwrap().push(json!(["LimitRange", "v1"]));
    record["version"] = "99.0.0".into();
    admin.patch(RECORD, json!({"data": {"settings": record.to_string()}})).await;
    let ranges = "/api/v1/namespaces/default/limitranges";
    admin.create(ranges, json!({"metadata": {"name": "old", "labels": made}})).await;
    for kind in ["Used", "Unused"] {
        let mut old = crd("old.example/v1", kind);
        old["metadata"]["labels"] = made.clone();
        admin.create(CRDS, old).await;
    }
    let used =
        json!({"apiVersion": "old.example/v1", "kind": "Used", "metadata": {"name": "mine"}});
    let make = async || {
        admin
            .request("POST", "/apis/old.example/v1/namespaces/default/useds")
            .json(&used)
            .send()
            .await
            .success()
    };
    eventually("the old kind", make).await;
    admin.patch(&format!("{RBAC}/clusterroles/bothy:bootstrap"), json!({"rules": []})).await;
    admin
        .create("/api/v1/namespaces/first/configmaps", json!({"metadata": {"name": "mine"}}))
        .await;

    shell.fails("bothy init", "--allow-downgrade").await;
    let told = shell.ok("bothy init --allow-downgrade -n second --replicas 1").await;
    for line in [
        "LimitRange default/old deleted",
        "unuseds.old.example deleted",
        " useds.old.example left alone",
        "ClusterRole bothy:bootstrap updated",
        "Deployment first/bothy-manager deleted",
        "Namespace first left alone",
    ] {
        assert!(told.contains(line), "{line}:\n{told}");
    }
    let moved = Deployed::find(cluster, "second", "bothy-manager").await;
    assert_eq!(moved.args(), ["--working-namespace=second", "--v=2"]);
    assert_eq!(moved.pod["containers"][0]["image"], IMAGE);
    assert_eq!(moved.pod["imagePullSecrets"], json!([{"name": "login"}]));

    shell.ok("bothy init --external-manager --wait").await;
    assert!(is_deleted(cluster, &moved.path).await);
    assert!(is_deleted(cluster, "/api/v1/namespaces/second/services/bothy-manager").await);
    shell.fails("bothy init --replicas 2", "--external-manager=false").await;
    shell.ok("bothy init --external-manager=false --manager-arg=").await;
    shell.ok("bothy init --image-pull-secret=").await;
}

async fn removal(cluster: &Cluster, shell: &Shell) {
    let admin = cluster.admin();
    let deployed = Deployed::find(cluster, "second", "bothy-manager").await;
    assert_eq!((deployed.args().len(), &deployed.pod["imagePullSecrets"]), (1, &Value::Null));
    let (_, _manager) = tokio::join!(shell.ok("bothy init --wait"), deployed.manager());
    webhooks_work(cluster).await;

    let pool = json!({"apiVersion": "apps.openyurt.io/v1beta2", "kind": "NodePool", "metadata": {"name": "north"}, "spec": {"type": "Edge", "labels": {"given": "yes"}}});
    admin.create(POOLS, pool).await;
    let labels =
        json!({"apps.openyurt.io/nodepool": "north", "openyurt.io/is-edge-worker": "true"});
    admin.create("/api/v1/nodes", json!({"metadata": {"name": "edge-1", "labels": labels}})).await;
    let service = json!({
        "metadata": {"name": "web", "annotations": {"service.openyurt.io/nodepool-labelselector": "!absent"}},
        "spec": {"type": "LoadBalancer", "loadBalancerClass": "example.com/pools", "ports": [{"port": 80}]},
    });
    admin.create("/api/v1/namespaces/default/services", service).await;
    let given =
        async || admin.get("/api/v1/nodes/edge-1").await["metadata"]["labels"]["given"].is_string();
    let finalizers = async || {
        admin.get("/api/v1/namespaces/default/services/web").await["metadata"]["finalizers"].clone()
    };
    eventually("the manager's work", async || given().await && finalizers().await.is_array()).await;
    let held = json!({
        "apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "spec": {"syncMode": "Pull"},
        "metadata": {"name": "held", "finalizers": ["karmada.io/cluster-controller"]},
    });
    admin.create("/apis/cluster.karmada.io/v1alpha1/clusters", held).await;
    let set = json!({
        "apiVersion": "apps.openyurt.io/v1beta1", "kind": "YurtAppSet", "metadata": {"name": "till"},
        "spec": {"workload": {"workloadTemplate": {"deploymentTemplate": {"spec": {}}}}},
    });
    admin.create("/apis/apps.openyurt.io/v1beta1/namespaces/default/yurtappsets", set).await;
    let lease = "/apis/coordination.k8s.io/v1/namespaces/second/leases/bothy-manager";
    admin.get(lease).await;

    let before = writes(cluster).await;
    let told = shell.fails("bothy deinit", "nodepools.apps.openyurt.io has objects: north").await;
    assert!(told.contains("edge-1") && told.contains("till. Kubernetes deletes their"), "{told}");
    shell.fails("bothy deinit --force", "--delete-data").await;
    shell.fails("bothy deinit --delete-data", "--force").await;
    let told = shell.ok("bothy deinit --keep-crds --force --dry-run").await;
    assert!(
        told.contains("Service default/web released") && !told.contains("CustomResourceDefinition"),
        "{told}"
    );
    assert_eq!(writes(cluster).await, before);

    shell.ok("bothy deinit --delete-data --force").await;
    let mut left = leftovers(cluster).await;
    left.sort();
    assert_eq!(left, ["copied", "first"]);
    assert_eq!(admin.status(&format!("{CRDS}/clusters.cluster.karmada.io")).await, 404);
    assert_eq!([admin.status(WEBHOOKS).await, admin.status(lease).await], [404; 2]);
    assert!(!given().await && finalizers().await.is_null());
    admin.delete("/api/v1/namespaces/first/configmaps/mine").await;
    admin.delete("/api/v1/nodes/edge-1").await;
    eventually("the emptied namespace to go", async || {
        shell.ok("bothy deinit").await.contains("Namespace first deleted")
    })
    .await;
}
