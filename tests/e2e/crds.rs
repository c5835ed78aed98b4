//! `deploy/crds`, as a user installs it. The fields of a Work are in `works::apply`.

use bothy_tests::{Cluster, eventually, repository};
use serde_json::{Value, json};

use crate::works::site::{collection, path};

const TIME: &str = "2026-01-01T00:00:00Z";

fn cluster() -> Value {
    let secret = json!({"namespace": "karmada-cluster", "name": "site"});
    let amounts = json!({"cpu": "1500m", "memory": "4Gi", "pods": 110, "example.com/gpu": "1e3"});
    let range = json!({"name": "cpu", "min": 0, "max": "9223372036854775807"});
    json!({
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "spec": {
            "id": "1", "syncMode": "Push", "apiEndpoint": "https://member.example:6443",
            "secretRef": secret, "impersonatorSecretRef": secret, "insecureSkipTLSVerification": true,
            "proxyURL": "socks5://proxy.example:1080", "proxyHeader": {"a": "b"},
            "provider": "shed", "region": "north", "zone": "a", "zones": ["a"],
            "taints": [{"key": "k", "value": "v", "effect": "NoExecute", "timeAdded": TIME}],
            "resourceModels": [{"grade": 0, "ranges": [range]}],
        },
        "status": {
            "kubernetesVersion": "v1.34.3",
            "apiEnablements": [{"groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod"}]}],
            "conditions": [{
                "type": "Ready", "status": "True", "reason": "ClusterReady", "message": "",
                "observedGeneration": 1, "lastTransitionTime": TIME,
            }],
            "nodeSummary": {"totalNum": 2, "readyNum": 1},
            "resourceSummary": {
                "allocatable": amounts, "allocating": amounts, "allocated": amounts,
                "allocatableModelings": [{"grade": 0, "count": 2}],
            },
            "remedyActions": ["TrafficControl"],
        },
    })
}

fn customization() -> Value {
    let rules = "retention replicaResource componentResource replicaRevision statusReflection \
        statusAggregation healthInterpretation dependencyInterpretation";
    let scripts = rules.split_whitespace().map(|rule| (rule, json!({"luaScript": "-- nothing"})));
    json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterCustomization",
        "spec": {
            "target": {"apiVersion": "example.com/v1", "kind": "Widget"},
            "customizations": Value::from_iter(scripts),
        },
    })
}

fn webhooks() -> Value {
    let webhook = |client| {
        json!({
            "name": "hook.example.com",
            "clientConfig": client,
            "rules": [{"operations": ["*"], "apiGroups": [""], "apiVersions": ["v1"], "kinds": ["Pod"]}],
            "timeoutSeconds": 3,
            "interpreterContextVersions": ["v1alpha1"],
        })
    };
    let service = json!({"namespace": "a", "name": "b", "path": "/c", "port": 8443});
    let clients =
        [json!({"url": "https://hook.example"}), json!({"service": service, "caBundle": "eA=="})];
    json!({
        "apiVersion": "config.karmada.io/v1alpha1",
        "kind": "ResourceInterpreterWebhookConfiguration",
        "webhooks": clients.map(webhook),
    })
}

#[tokio::test]
async fn kubectl_applies_the_directory_and_its_kinds_keep_every_field_of_karmadas() {
    let control_plane = Cluster::start().await;
    let (api, kubectl) = (control_plane.admin(), control_plane.kubectl());
    let dir = repository().join("deploy/crds");
    let apply = ["apply", "-f", dir.to_str().unwrap()];
    let created = kubectl.run(&apply).await;
    assert!(created.lines().all(|line| line.ends_with(" created")), "{created}");

    for mut object in [cluster(), customization(), webhooks()] {
        object["metadata"] = json!({"name": "full"});
        eventually("the kind", async || api.try_get(&collection(&object)).await).await;
        let mut stored = api.create(&collection(&object), object.clone()).await;
        if let Some(status) = object.get("status") {
            stored = api.patch(&(path(&object) + "/status"), json!({"status": status})).await;
        }
        stored["metadata"] = object["metadata"].clone();
        assert_eq!(stored, object);
    }

    // As for an upgrade.
    kubectl.run(&apply).await;
    let get = ["get", "clusters.cluster.karmada.io", "--output=wide"];
    let table = eventually("a table", async || kubectl.try_run(&get).await).await;
    for cell in ["v1.34.3", "Push", "True", "north", "shed", "member.example", "proxy.example"] {
        assert!(table.contains(cell), "{table}");
    }
}
