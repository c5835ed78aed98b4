//! The control plane's operations, through Lua and webhooks.

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_tests::{crd, eventually};
use serde_json::{Value, json};

use super::support::*;

/// Defines the kind Kiln in a group of the test's own, and returns its apiVersion.
async fn kilns(fleet: &Fleet<'_>) -> String {
    let version = format!("{}.example.com/v1", fleet.namespace);
    let mut definition = crd(&version, "Kiln");
    definition["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    fleet.apply(definition).await;
    let all = fleet.path(&version, "Kiln", "");
    eventually("the kind", async || fleet.api.status(&all).await == 200).await;
    for member in ["a", "b"] {
        fleet.serve(member, &version, "Kiln").await;
    }
    version
}

fn kiln(version: &str, burners: Value) -> Value {
    json!({"apiVersion": version, "kind": "Kiln", "metadata": {"name": "big"}, "spec": {"burners": burners}})
}

#[tokio::test]
async fn scripts_size_divide_sum_up_and_name_dependencies() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let version = kilns(&fleet).await;
    let template = fleet.apply(kiln(&version, json!(4))).await;
    let mut recipe = config_map("recipe", "1");
    recipe["metadata"]["labels"] = json!({"for": "kilns"});
    let recipe = fleet.apply(recipe).await;
    let mut more = divided();
    more["propagateDeps"] = true.into();
    fleet.send("kilns", (&version, "Kiln"), &[], more).await;
    fleet.manifests_have("big-kiln", "/spec/burners", json!({"a": 4, "b": 4})).await;

    let script = |text: &str| json!({"luaScript": text});
    let customizations = json!({
        "replicaResource": script("function GetReplicas(o) return o.spec.burners + 0, nil end"),
        "componentResource": script("function GetComponents(o) return {{name = 'burner', replicas = 1}} end"),
        "replicaRevision": script("function ReviseReplica(o, n) o.spec.burners = n return o end"),
        "statusAggregation": script("function AggregateStatus(o, items) local lit = 0
            for _, it in ipairs(items or {}) do lit = lit + (it.status and it.status.lit or 0) end
            o.status = {lit = lit} return o end"),
        "dependencyInterpretation": script("function GetDependencies(o)
            return {{apiVersion = 'v1', kind = 'ConfigMap', labelSelector = {matchLabels = {['for'] = 'kilns'}}}} end"),
    });
    let spec = json!({"target": {"apiVersion": version, "kind": "Kiln"}, "customizations": customizations});
    fleet.apply(json!({"apiVersion": "config.karmada.io/v1alpha1", "kind": "ResourceInterpreterCustomization", "metadata": {"name": fleet.namespace}, "spec": spec})).await;
    fleet.manifests_have("big-kiln", "/spec/burners", json!({"a": 2, "b": 2})).await;
    fleet.has(&fleet.binding_path("big-kiln"), "/spec/components/0/name", json!("burner")).await;
    fleet.delivered("recipe-configmap", &["a", "b"]).await;
    for work in fleet.delivered("big-kiln", &["a", "b"]).await {
        fleet.report(&work, json!({"lit": 2})).await;
    }
    fleet.has(&template, "/status/lit", json!(4)).await;

    // A script that fails leaves the members with what they have.
    fleet.apply(kiln(&version, json!({"many": true}))).await;
    fleet.told(&template, "GetReplicasFailed", &fleet.namespace).await;
    fleet.manifests_have("big-kiln", "/spec/burners", json!({"a": 2, "b": 2})).await;
    fleet.delivered("recipe-configmap", &["a", "b"]).await;
    fleet.apply(kiln(&version, json!(6))).await;
    fleet.manifests_have("big-kiln", "/spec/burners", json!({"a": 3, "b": 3})).await;
    fleet.api.patch(&recipe, json!({"metadata": {"labels": null}})).await;
    fleet.delivered("recipe-configmap", &[]).await;
}

#[tokio::test]
async fn a_webhook_does_the_same() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let version = kilns(&fleet).await;
    let client = crate::customizations::serve_webhook(|request| {
        let replace = |path: &str, value: Value| {
            let patch = json!([{"op": "add", "path": path, "value": value}]).to_string();
            json!({"patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch)})
        };
        match request["operation"].as_str().unwrap() {
            "InterpretReplica" => json!({"replicas": request["object"]["spec"]["burners"]}),
            "ReviseReplica" => replace("/spec/burners", request["replicas"].clone()),
            _ => replace(
                "/status",
                json!({"members": request["aggregatedStatus"].as_array().map(Vec::len)}),
            ),
        }
    })
    .await;
    let service = json!({"metadata": {"name": "hook"}, "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}});
    fleet.api.create("/api/v1/namespaces/default/services", service).await;
    let rule = json!({
        "operations": ["InterpretReplica", "ReviseReplica", "AggregateStatus"],
        "apiGroups": [version.strip_suffix("/v1")], "apiVersions": ["v1"], "kinds": ["Kiln"],
    });
    let hook = json!({"name": "hook.example.com", "interpreterContextVersions": ["v1alpha1"], "clientConfig": client, "rules": [rule]});
    fleet.apply(json!({"apiVersion": "config.karmada.io/v1alpha1", "kind": "ResourceInterpreterWebhookConfiguration", "metadata": {"name": fleet.namespace}, "webhooks": [hook]})).await;
    fleet.send("kilns", (&version, "Kiln"), &[], divided()).await;
    let template = fleet.apply(kiln(&version, json!(4))).await;
    fleet.manifests_have("big-kiln", "/spec/burners", json!({"a": 2, "b": 2})).await;
    fleet.has(&template, "/status/members", json!(2)).await;
}
