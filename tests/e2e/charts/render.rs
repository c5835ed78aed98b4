//! What the charts render, and what they refuse.

use std::{collections::BTreeSet, fs};

use bothy_tests::{Cluster, repository, unique};
use serde_json::{Value, json};

use super::helm::{AGENT, Helm, MANAGER, chart, documents};
use super::values::{TOKEN, cases};

/// The fewest values that a chart takes, and then these.
fn values<'a>(chart: &str, settings: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let mut values = json!({"image": {"registry": "registry.example"}});
    if chart == AGENT {
        values["clusterName"] = "site".into();
        values["controlPlane"] = json!({"kubeconfig": {"secret": "central"}});
    }
    for (path, value) in settings {
        *path.split('.').fold(&mut values, |parent, key| &mut parent[key]) = value;
    }
    values
}

/// The paths in `values.yaml` that no row sets.
fn untried(path: &str, value: &Value, tried: &BTreeSet<&str>) -> Vec<String> {
    match value.as_object().filter(|fields| !fields.is_empty()) {
        _ if tried.contains(path.trim_start_matches('.')) => Vec::new(),
        Some(fields) => fields
            .iter()
            .flat_map(|(key, it)| untried(&format!("{path}.{key}"), it, tried))
            .collect(),
        None => vec![path.into()],
    }
}

fn shows(objects: &[Value], kind: &str, piece: &str) -> bool {
    let of_the_kind = objects.iter().filter(|object| kind.is_empty() || object["kind"] == kind);
    let text = Value::from_iter(of_the_kind.cloned()).to_string();
    piece
        .strip_prefix('!')
        .map_or(text.contains(piece), |gone| text != "[]" && !text.contains(gone))
}

/// By a dry run in which a warning fails, such as of a pod that is not `restricted`.
async fn accepted(cluster: &Cluster, mut objects: Vec<Value>) {
    // The pods' test installs the CRDs, and cert-manager's are not here.
    objects.retain(|object| {
        object["kind"] != "CustomResourceDefinition" && object["apiVersion"] != "cert-manager.io/v1"
    });
    // Other tests have made some of them.
    objects.iter_mut().for_each(|object| object["metadata"]["name"] = unique("chart").into());
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let words = ["create", "--dry-run=server", "--warnings-as-errors", "--filename=-"];
    cluster.kubectl().run_with_input(&words, &list).await;
}

#[tokio::test]
async fn every_value_reaches_objects_that_the_api_server_accepts() {
    let Some(helm) = Helm::or_skip() else { return };
    let cluster = Cluster::shared().await;
    let namespace = cluster.namespace().await;
    let strict = json!({"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}});
    cluster.admin().patch(&format!("/api/v1/namespaces/{namespace}"), strict).await;

    for name in [MANAGER, AGENT] {
        let mut tried = BTreeSet::new();
        for (_, rows) in cases(&namespace).into_iter().filter(|(chart, _)| *chart == name) {
            let settings = rows.iter().map(|(path, value, ..)| (*path, value.clone()));
            let objects = helm.render(name, &values(name, settings)).await.unwrap();
            for (path, _, kind, piece) in rows {
                assert!(shows(&objects, kind, &piece), "{name}: {path} does not give {piece}");
                tried.insert(path);
            }
            accepted(cluster, objects).await;
        }
        let defaults = documents(&fs::read_to_string(chart(name).join("values.yaml")).unwrap());
        assert_eq!(untried("", &defaults[0], &tried), [""; 0], "{name}");
    }
}

#[tokio::test]
async fn the_charts_hold_the_manifests_of_deploy_and_this_version() {
    let Some(helm) = Helm::or_skip() else { return };
    let deploy = repository().join("deploy");
    let crds = fs::read_dir(deploy.join("crds")).unwrap().map(|entry| entry.unwrap().path());
    let rights = ["manager", "bootstrap", "node", "pools", "templates", "confinement"]
        .map(|name| format!("rbac/{name}.yaml"));
    let central = rights.iter().map(|it| &**it).chain(["webhook-service.yaml"]);
    let central: Vec<_> = central.map(|name| deploy.join(name)).chain(crds).collect();
    let member = vec![deploy.join("rbac/in-member/agent.yaml")];

    for (name, files, namespace) in [(MANAGER, central, "default"), (AGENT, member, "bothy-system")]
    {
        let words = format!("template bothy --kube-version=1.34.0 --namespace={namespace}");
        let text = helm.with(&words, &chart(name), &values(name, [])).await.unwrap();
        assert!(text.contains(concat!("registry.example/bothy:", env!("CARGO_PKG_VERSION"), "\"")));
        let mut rendered = documents(&text);
        for object in &mut rendered {
            let metadata = object["metadata"].as_object_mut().unwrap();
            metadata.retain(|key, _| key != "labels" && key != "annotations");
        }
        // Helm writes a whole number without its fraction.
        let read = |file| fs::read_to_string(file).unwrap().replace(".0\n", "\n");
        let plain = files.iter().flat_map(|file| documents(&read(file)));
        for object in plain.filter(|object| object["kind"] != "Namespace") {
            assert!(rendered.contains(&object), "{name} differs in {}", object["metadata"]);
        }
        let about = documents(&fs::read_to_string(chart(name).join("Chart.yaml")).unwrap());
        assert_eq!(about[0]["version"], env!("CARGO_PKG_VERSION"));
    }
    let shared =
        [MANAGER, AGENT].map(|name| fs::read(chart(name).join("templates/_pod.tpl")).unwrap());
    assert!(shared[0] == shared[1], "the charts' _pod.tpl differ");
}

#[tokio::test]
async fn wrong_values_are_refused_with_their_cause() {
    let Some(helm) = Helm::or_skip() else { return };
    let token_alone = json!({"token": TOKEN, "servers": ["https://a.example"]});
    for (chart, path, value, cause) in [
        (MANAGER, "image.registry", json!(""), "set image.registry"),
        (MANAGER, "replicaCount", json!(1), "replicaCount"),
        (MANAGER, "replicas", json!("two"), "replicas"),
        (MANAGER, "resources.limit", json!({}), "limit"),
        (MANAGER, "namespace", json!("kube-public"), "cannot run in kube-public"),
        (MANAGER, "certManager.issuerRef.name", json!("a"), "needs certManager.enabled"),
        (MANAGER, "extraArgs", json!(["--working_namespace=a"]), "set namespace"),
        (AGENT, "clusterName", json!(""), "set clusterName"),
        (AGENT, "persistence.enable", json!(false), "enable"),
        (AGENT, "image.tag", json!(1.1), "tag"),
        (AGENT, "replicas", json!(2), "cannot share a volume"),
        (AGENT, "controlPlane", json!({}), "set controlPlane.token"),
        (AGENT, "controlPlane", token_alone, "needs controlPlane.servers and"),
        (AGENT, "controlPlane.token", json!(format!("{TOKEN}0")), "must look like"),
        (AGENT, "extraArgs", json!([format!("--karmada-join-token={TOKEN}0")]), "would see it"),
    ] {
        let error =
            helm.render(chart, &values(chart, [(path, value)])).await.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains(&format!("{TOKEN}0")), "{path}: {error}");
    }
}
