//! From `kubectl apply` to two real members, whose agents have a member's rights and no others.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use bothy_tests::{
    Agent, AgentBuilder, Api, Cluster, ControllerManager, Manager, User, eventually, repository,
    unique,
};
use serde_json::{Value, json};

use super::support::CLUSTERS;

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Manifests, and what must come of them.
struct Samples {
    dir: PathBuf,
    /// A Deployment and its policies; a CRD and its policy; an object of that kind and its policies.
    files: [&'static [&'static str]; 3],
    deployment: &'static str,
    replicas: [u32; 2],
    /// The annotation `env` in member1, and the label `env` in member2.
    env: [&'static str; 2],
    /// The custom object's group, resource and name.
    object: [&'static str; 3],
    /// Its `spec.size` in member1.
    size: u32,
}

impl Samples {
    fn ours() -> Self {
        Self {
            dir: repository().join("tests/e2e/manager/propagation/manifests"),
            files: [&["kiosk.yaml"], &["ledger-kind.yaml"], &["ledger.yaml"]],
            deployment: "kiosk",
            replicas: [3, 1],
            env: ["harbour", "glen"],
            object: ["members.example", "ledgers", "takings"],
            size: 7,
        }
    }

    fn karmadas(dir: PathBuf) -> Self {
        Self {
            dir,
            files: [
                &[
                    "nginx/deployment.yaml",
                    "nginx/propagationpolicy.yaml",
                    "nginx/overridepolicy.yaml",
                ],
                &[
                    "guestbook/guestbooks-crd.yaml",
                    "guestbook/guestbooks-clusterpropagationpolicy.yaml",
                ],
                &[
                    "guestbook/guestbook.yaml",
                    "guestbook/guestbooks-propagationpolicy.yaml",
                    "guestbook/guestbooks-overridepolicy.yaml",
                ],
            ],
            deployment: "nginx",
            replicas: [1, 1],
            env: ["skoala-stage", "skoala-dev"],
            object: ["webapp.my.domain", "guestbooks", "guestbook-sample"],
            size: 4,
        }
    }

    async fn apply(&self, centre: &Cluster, namespace: &str, step: usize) {
        let files = self.files[step]
            .iter()
            .map(|file| format!("--filename={}", self.dir.join(file).display()));
        let files = Vec::from_iter(files);
        let args =
            ["apply", "--namespace", namespace].into_iter().chain(files.iter().map(String::as_str));
        centre.kubectl().run(&Vec::from_iter(args)).await;
    }
}

fn given(variable: &str) -> Option<PathBuf> {
    let path = env::var_os(variable)?;
    Some(
        Path::new(&path)
            .canonicalize()
            .unwrap_or_else(|error| panic!("{variable}={}: {error}", path.display())),
    )
}

fn agent(name: &str, centre: &Cluster, member: &Cluster) -> AgentBuilder {
    Agent::builder()
        .member(name, &centre.kubeconfig(&User::member(name)), &member.kubeconfig(&User::admin()))
        .flag("cluster-status-update-frequency", "1s")
}

/// Null is absence.
pub async fn has(api: &Api, path: &str, pointer: &str, wanted: impl Into<Value>) -> Value {
    let wanted = wanted.into();
    eventually(&format!("{path} to have {wanted} at {pointer}"), async || {
        let object = api.try_get(path).await?;
        ensure!(*object.pointer(pointer).unwrap_or(&Value::Null) == wanted, "{object}");
        Ok(object)
    })
    .await
}

pub async fn gone(api: &Api, path: &str) {
    eventually(&format!("{path} to go"), async || {
        let reply = api.request("GET", path).send().await;
        if reply.status == 404 { Ok(()) } else { Err(format!("{reply:?}")) }
    })
    .await;
}

#[tokio::test]
async fn manifests_and_policies_reach_real_members_and_leave_them_again() {
    let samples = given("BOTHY_KARMADA_SAMPLES").map_or_else(Samples::ours, Samples::karmadas);
    let stock = given("BOTHY_KARMADA_AGENT");
    // karmada-agent needs a token controller, which the shared clusters must not have.
    let first = async {
        if stock.is_some() {
            Box::leak(Box::new(Cluster::start().await))
        } else {
            Cluster::shared().await
        }
    };
    let (centre, first, second) =
        tokio::join!(Cluster::start(), first, Cluster::shared_without_watch_cache());
    let _tokens =
        stock.as_ref().map(|_| ControllerManager::builder(first).issuing_tokens().spawn());
    let (api, members) = (centre.admin(), [first.admin(), second.admin()]);
    for path in ["crds", "rbac/templates.yaml", "rbac/confinement.yaml", "rbac/member.yaml"] {
        centre.deploy(path).await;
    }
    let _manager = Manager::start(&centre).await;

    // member1 has its rights beforehand, and registers. member2 gets them with its Cluster.
    centre.member_has_rights("member1").await;
    centre.add_member("member2").await;
    let mut one = agent("member1", &centre, first);
    if let Some(program) = &stock {
        one = one.karmada_agent(program);
    }
    let agents = tokio::join!(one.start(), agent("member2", &centre, second).start());
    centre.member_is_ready("member1").await;
    centre.member_is_ready("member2").await;
    let id = members[0].get("/api/v1/namespaces/kube-system").await["metadata"]["uid"].take();
    has(&api, &format!("{CLUSTERS}/member1"), "/spec/id", id).await;

    let namespace = unique("propagated");
    api.create("/api/v1/namespaces", json!({"metadata": {"name": namespace}})).await;
    for member in &members {
        has(
            member,
            &format!("/api/v1/namespaces/{namespace}"),
            "/metadata/labels/karmada.io~1managed",
            "true",
        )
        .await;
    }

    samples.apply(&centre, &namespace, 0).await;
    let deployment =
        format!("/apis/apps/v1/namespaces/{namespace}/deployments/{}", samples.deployment);
    let places = [("annotations", "labels"), ("labels", "annotations")];
    for (at, (set, unset)) in places.into_iter().enumerate() {
        let copy =
            has(&members[at], &deployment, &format!("/metadata/{set}/env"), samples.env[at]).await;
        assert_eq!(copy["spec"]["replicas"], samples.replicas[at]);
        assert_eq!(copy["metadata"][unset]["env"], Value::Null);
    }
    let total: u32 = samples.replicas.iter().sum();
    first.roll_out(&deployment).await;
    has(&api, &deployment, "/status/readyReplicas", samples.replicas[0]).await;
    second.roll_out(&deployment).await;
    let template = has(&api, &deployment, "/status/readyReplicas", total).await;
    has(
        &api,
        &deployment,
        "/status/observedGeneration",
        template["metadata"]["generation"].clone(),
    )
    .await;

    let [group, resource, name] = samples.object;
    let (crd, objects) = (
        format!("{CRDS}/{resource}.{group}"),
        format!("/apis/{group}/v1/namespaces/{namespace}/{resource}"),
    );
    samples.apply(&centre, &namespace, 1).await;
    eventually("the kind to be discovered", async || {
        centre.kubectl().try_run(&["get", resource]).await
    })
    .await;
    samples.apply(&centre, &namespace, 2).await;
    let object = format!("{objects}/{name}");
    has(&members[0], &object, "/spec/size", samples.size).await;
    assert_ne!(api.get(&object).await["spec"]["size"], samples.size);
    assert_eq!(members[1].status(&crd).await, 404);
    for path in [&object, &crd] {
        api.delete(path).await;
        gone(&members[0], path).await;
    }

    // A member that is removed is emptied by its agent, and the other takes its replicas.
    let cluster = format!("{CLUSTERS}/member1");
    api.delete(&cluster).await;
    gone(&api, &cluster).await;
    assert_eq!(members[0].status(&deployment).await, 404);
    assert_eq!(api.status("/api/v1/namespaces/karmada-es-member1").await, 404);
    let former = centre.api(&User::member("member1"));
    eventually("member1 to lose its rights", async || former.status(CLUSTERS).await == 403).await;
    has(&members[1], &deployment, "/spec/replicas", total).await;

    api.delete(&deployment).await;
    gone(&members[1], &deployment).await;
    assert!(agents.1.is_running());
}
