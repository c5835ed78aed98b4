//! `bothy convert kubefed`, through kubectl and the manager to two real members.

use std::{collections::BTreeSet, env, fs, path::Path};

use anyhow::{Result, ensure};
use bothy_tests::{Agent, Cluster, Manager, User, bothy, eventually, repository};
use serde_json::{Value, json};

use super::support::WORKS;

const MEMBERS: [&str; 2] = ["cluster1", "cluster2"];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const NAMESPACE: &str = "chandlery";

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Where a member has `object`.
fn path(object: &Value, namespace: &str) -> String {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let root = if version == "v1" { "/api" } else { "/apis" };
    let is_wide = kind == "Namespace" || kind.starts_with("Cluster");
    let scope = if is_wide { String::new() } else { format!("/namespaces/{namespace}") };
    let plural = kind.to_lowercase().replace("ingress", "ingresse");
    format!("{root}/{version}{scope}/{plural}s/{}", text(&object["metadata"]["name"]))
}

/// All of an object but what its server, kubectl, KubeFed and Bothy keep in its metadata.
fn content(object: &Value) -> Value {
    let own = |map: &str| {
        let all = object["metadata"][map].as_object().cloned().unwrap_or_default().into_iter();
        let marks = ["karmada.io/", "bothy.dev/", "kubefed.io/", LAST_APPLIED];
        Value::from_iter(all.filter(|(key, _)| !marks.iter().any(|mark| key.contains(mark))))
    };
    let mut content = object.clone();
    content["metadata"] = json!({"labels": own("labels"), "annotations": own("annotations")});
    content
}

/// Creates the objects of a file as KubeFed does, and returns what the member makes of them.
async fn create(member: &Cluster, file: &Path, flags: &[&str]) -> Vec<Value> {
    let (kubectl, file) = (member.kubectl(), fs::read_to_string(file).unwrap());
    let label = ["label", "--local", "-f", "-", "-o", "json", "kubefed.io/managed=true"];
    let labelled = kubectl.run_with_input(&label, &file).await;
    let create = [&["create", "-f", "-", "-o", "json"], flags].concat();
    let created = kubectl.run_with_input(&create, &labelled).await;
    serde_json::Deserializer::from_str(&created).into_iter().map(Result::unwrap).collect()
}

async fn convert_and_apply(centre: &Cluster, input: &Path) {
    let converted = bothy(["convert", "kubefed", "-Rf", input.to_str().unwrap()]).await.success();
    centre.kubectl().run_with_input(&["apply", "-f", "-"], &converted).await;
}

/// Waits until a member has applied all its Works, and these are the objects in them.
async fn delivered(centre: &Cluster, member: &str, wanted: BTreeSet<String>) {
    let works = format!("{WORKS}/namespaces/karmada-es-{member}/works");
    eventually(&format!("{member} to have {wanted:?}"), async || -> Result<()> {
        let mut found = BTreeSet::new();
        for work in centre.admin().try_get(&works).await?["items"].as_array().unwrap() {
            let mut conditions = work["status"]["conditions"].as_array().into_iter().flatten();
            ensure!(
                conditions.any(|it| it["type"] == "Applied" && it["status"] == "True"),
                "{work}"
            );
            found.insert(path(&work["spec"]["workload"]["manifests"][0], NAMESPACE));
        }
        ensure!(found == wanted, "{found:?}");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn members_get_what_kubefed_gives_them_and_keep_what_it_made() {
    let files = repository().join("tests/e2e/manager/propagation/kubefed");
    let (centre, first, second) =
        tokio::join!(Cluster::start(), Cluster::shared(), Cluster::shared_without_watch_cache());
    for path in ["crds", "rbac/templates.yaml"] {
        centre.deploy(path).await;
    }
    let _manager = Manager::start(&centre).await;
    let join = async |name: &str, member: &Cluster| {
        centre.add_member(name).await;
        let (outer, inner) =
            (centre.kubeconfig(&User::member(name)), member.kubeconfig(&User::admin()));
        let agent = Agent::builder().member(name, &outer, &inner);
        let agent = agent.flag("cluster-status-update-frequency", "1s").start().await;
        centre.member_is_ready(name).await;
        agent
    };
    let _agents = tokio::join!(join(MEMBERS[0], first), join(MEMBERS[1], second));

    // The first member has its objects from KubeFed already. The second gets them anew.
    let expected = [
        create(first, &files.join("cluster1.yaml"), &["-n", NAMESPACE]).await,
        create(second, &files.join("cluster2.yaml"), &["--dry-run=server"]).await,
    ];
    convert_and_apply(&centre, &files.join("federated.yaml")).await;
    for ((name, member), expected) in MEMBERS.into_iter().zip([first, second]).zip(&expected) {
        delivered(&centre, name, expected.iter().map(|it| path(it, NAMESPACE)).collect()).await;
        for object in expected {
            let live = member.admin().get(&path(object, NAMESPACE)).await;
            assert_eq!(content(&live), content(object), "{name}");
            assert_eq!(live["metadata"]["labels"]["karmada.io/managed"], "true");
            assert_eq!(live["metadata"]["uid"] == object["metadata"]["uid"], name == MEMBERS[0]);
        }
    }

    let at = |rest: &str| format!("/api/v1/namespaces/{NAMESPACE}/{rest}");
    // kubectl's record of the template would give away the values that are overridden.
    let secret = second.admin().get(&at("secrets/till")).await;
    assert_eq!(secret["metadata"]["annotations"][LAST_APPLIED], Value::Null);

    // Of two that are deleted, the orphaned one stays.
    let (kept, gone) = (at("serviceaccounts/clerk"), at("secrets/till"));
    for path in [&kept, &gone] {
        centre.admin().delete(path).await;
    }
    let rest = expected[0].iter().map(|it| path(it, NAMESPACE));
    delivered(&centre, MEMBERS[0], rest.filter(|it| *it != kept && *it != gone).collect()).await;
    assert_eq!([first.admin().status(&kept).await, first.admin().status(&gone).await], [200, 404]);

    if let Some(examples) = env::var_os("BOTHY_KUBEFED_EXAMPLES") {
        convert_and_apply(&centre, Path::new(&examples)).await;
        check_examples([first, second]).await;
    }
}

/// What KubeFed makes of the directory `example` in its own source.
async fn check_examples(members: [&Cluster; 2]) {
    let container = |field: &str| format!("/spec/template/spec/containers/0/{field}");
    let (image, pull) = (container("image"), container("imagePullPolicy"));
    let port = "/spec/rules/0/http/paths/0/backend/service/port/number";
    let rbac = "rbac.authorization.k8s.io/v1";
    for (version, kind, pointer, values) in [
        ("v1", "Namespace", "/status/phase", json!(["Active", "Active"])),
        ("apps/v1", "Deployment", "/spec/replicas", json!([4, 6])),
        ("apps/v1", "Deployment", &image, json!(["nginx", "nginx:1.17.0-alpine"])),
        ("apps/v1", "Deployment", &pull, json!(["Always", "IfNotPresent"])),
        ("apps/v1", "Deployment", "/metadata/annotations/foo", json!([null, null])),
        ("batch/v1", "Job", "/spec/parallelism", json!([1, 2])),
        ("v1", "ConfigMap", "/data/foo", json!([null, "bar"])),
        ("v1", "Secret", "/data/A", json!(["YWxhIG1hIGtvdGE=", ""])),
        ("v1", "Service", "/spec/type", json!(["NodePort", "NodePort"])),
        ("v1", "ServiceAccount", "/automountServiceAccountToken", json!([true, true])),
        ("networking.k8s.io/v1", "Ingress", port, json!([80, 80])),
        (rbac, "ClusterRole", "/rules/0/verbs/0", json!(["*", "*"])),
        (rbac, "ClusterRoleBinding", "/subjects/0/name", json!(["test-user", "test-user"])),
    ] {
        let name = format!("test-{}", kind.to_lowercase());
        let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}});
        let path = path(&object, "test-namespace");
        for (index, member) in members.iter().enumerate() {
            let live = eventually(&path, async || member.admin().try_get(&path).await).await;
            assert_eq!(*live.pointer(pointer).unwrap_or(&Value::Null), values[index], "{path}");
        }
    }
}
