//! Runs `bothy`, and the programs of the Deployments that it makes.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_tests::{Agent, Cluster, Manager, eventually, in_time, programs, temp_dir, unique};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

pub const IMAGE: &str = "registry.example/bothy:1";
pub const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Somebody's shell, with `bothy` on its path, an empty home and these variables.
pub struct Shell {
    pub home: TempDir,
    variables: Vec<(&'static str, PathBuf)>,
}

pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    /// Both streams.
    pub all: String,
}

impl Shell {
    pub fn new(variables: &[(&'static str, &Path)]) -> Self {
        let home = temp_dir();
        std::os::unix::fs::symlink(programs::cli(), home.path().join("bothy")).unwrap();
        Self { home, variables: variables.iter().map(|(name, it)| (*name, it.into())).collect() }
    }

    pub fn with(kubeconfig: &Path) -> Self {
        Self::new(&[("KUBECONFIG", kubeconfig)])
    }

    pub async fn run(&self, line: &str) -> Ran {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("exec {}", line.trim())]).current_dir(&self.home).env_clear();
        command.env("PATH", self.home.path()).env("HOME", self.home.path());
        command.envs(self.variables.clone()).stdin(Stdio::null()).kill_on_drop(true);
        let output = in_time(line, Box::pin(command.output())).await.unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Ran { status: output.status.code(), all: format!("{out}{err}"), out }
    }

    /// Standard output.
    pub async fn ok(&self, line: &str) -> String {
        let ran = self.run(line).await;
        assert_eq!(ran.status, Some(0), "{line}\n{}", ran.all);
        ran.out
    }

    pub async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{} -o json", line.trim())).await).unwrap()
    }

    /// All that it printed, which must hold `cause`.
    pub async fn fails(&self, line: &str, cause: &str) -> String {
        let Ran { status, all, .. } = self.run(line).await;
        assert!(matches!(status, Some(1 | 2)) && all.contains(cause), "{line}: {status:?}\n{all}");
        all
    }
}

/// The requests of `bothy` that were not reads, up to now.
pub async fn writes(cluster: &Cluster) -> Vec<String> {
    // A request is logged after its answer.
    let mark = unique("mark");
    cluster.admin().status(&format!("/api/v1/namespaces/{mark}")).await;
    eventually("the audit log", async || !cluster.audit_with(&format!("{mark}\"")).is_empty())
        .await;
    let events = cluster.audit_with(r#""userAgent":"bothy/"#);
    assert!(!events.is_empty(), "bothy has another User-Agent");
    let writes = events.iter().filter(|event| event["verb"] != "get" && event["verb"] != "list");
    writes.map(|event| format!("{} {}", event["verb"], event["requestURI"])).collect()
}

/// Whether the object is gone, or only waits for a controller that the cluster lacks.
pub async fn is_deleted(cluster: &Cluster, path: &str) -> bool {
    let reply = cluster.admin().request("GET", path).send().await;
    reply.status == 404 || reply.json()["metadata"]["deletionTimestamp"].is_string()
}

/// The names of the objects of these collections that `bothy` made and has not deleted.
pub async fn leftovers(cluster: &Cluster) -> Vec<String> {
    let core = [
        "namespaces",
        "serviceaccounts",
        "secrets",
        "configmaps",
        "services",
        "persistentvolumeclaims",
    ];
    let roles = ["roles", "rolebindings", "clusterroles", "clusterrolebindings"];
    let policies = ["validatingadmissionpolicies", "validatingadmissionpolicybindings"];
    let paths = (core.iter().map(|plural| format!("/api/v1/{plural}")))
        .chain(roles.map(|plural| format!("{RBAC}/{plural}")))
        .chain(policies.map(|plural| format!("/apis/admissionregistration.k8s.io/v1/{plural}")))
        .chain([CRDS.into(), "/apis/apps/v1/deployments".into()]);
    let mut names = Vec::new();
    for path in paths {
        let list = cluster.admin().get(&format!("{path}?labelSelector=bothy.dev/made-by")).await;
        let all = list["items"].as_array().unwrap().iter().map(|one| &one["metadata"]);
        let staying = all.filter(|metadata| metadata["deletionTimestamp"].is_null());
        names.extend(staying.map(|metadata| metadata["name"].as_str().unwrap().to_owned()));
    }
    names
}

/// A Deployment whose program a test runs as a process, as the Deployment's ServiceAccount.
pub struct Deployed<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
    pub path: String,
    pub pod: Value,
}

impl<'a> Deployed<'a> {
    /// Waits for it, and checks that the Pod Security Standard `restricted` admits its pod.
    pub async fn find(cluster: &'a Cluster, namespace: &'a str, name: &str) -> Self {
        let (admin, path) =
            (cluster.admin(), format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}"));
        let deployment = eventually("the Deployment", async || admin.try_get(&path).await).await;
        let pod = deployment["spec"]["template"]["spec"].clone();
        assert_eq!(pod["containers"][0]["command"], json!([format!("/usr/local/bin/{name}")]));
        assert_eq!(pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
        let (strict, labels) =
            (unique("strict"), json!({"pod-security.kubernetes.io/enforce": "restricted"}));
        admin
            .create("/api/v1/namespaces", json!({"metadata": {"name": strict, "labels": labels}}))
            .await;
        let trial = json!({"metadata": {"name": name}, "spec": pod});
        admin.create(&format!("/api/v1/namespaces/{strict}/pods?dryRun=All"), trial).await;
        Self { cluster, namespace, path, pod }
    }

    pub fn args(&self) -> Vec<&str> {
        let args = self.pod["containers"][0]["args"].as_array().unwrap();
        args.iter().map(|arg| arg.as_str().unwrap()).collect()
    }

    async fn account(&self) -> PathBuf {
        let (namespace, name) = (self.namespace, self.pod["serviceAccountName"].as_str().unwrap());
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let issued = self.cluster.admin().create(&path, json!({"spec": {}})).await;
        self.cluster
            .token_kubeconfig(issued["status"]["token"].as_str().unwrap(), &self.cluster.url())
    }

    /// Does the Deployment controller's part, once the readiness probe passes.
    async fn roll_out(&self, probes: bothy_tests::Api) {
        let probe =
            self.pod["containers"][0]["readinessProbe"]["httpGet"]["path"].as_str().unwrap();
        eventually("the readiness probe", async || {
            probes.request("GET", probe).try_send().await?.success()
        })
        .await;
        let deployment = self.cluster.admin().get(&self.path).await;
        let mut status = json!({"observedGeneration": deployment["metadata"]["generation"]});
        for count in ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"] {
            status[count] = deployment["spec"]["replicas"].clone();
        }
        self.cluster
            .admin()
            .patch(&format!("{}/status", self.path), json!({"status": status}))
            .await;
    }

    pub async fn manager(&self) -> Manager {
        let builder = Manager::builder(&self.account().await).webhooks();
        let manager = self.args().into_iter().fold(builder, |it, arg| it.arg(arg)).start().await;
        self.roll_out(manager.probes()).await;
        manager
    }

    /// The Secret's volume is laid out under `root`.
    pub async fn agent(&self, name: &str, root: &Path) -> Agent {
        let volume = self.pod["volumes"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["secret"].is_object())
            .unwrap();
        let mounts = self.pod["containers"][0]["volumeMounts"].as_array().unwrap();
        let mount = mounts.iter().find(|mount| mount["name"] == volume["name"]).unwrap();
        let under_root = |path: &str| root.join(path.trim_start_matches('/'));
        let directory = under_root(mount["mountPath"].as_str().unwrap());
        fs::create_dir_all(&directory).unwrap();
        let (namespace, secret) =
            (self.namespace, volume["secret"]["secretName"].as_str().unwrap());
        let secret = self
            .cluster
            .admin()
            .get(&format!("/api/v1/namespaces/{namespace}/secrets/{secret}"))
            .await;
        for (key, content) in secret["data"].as_object().unwrap() {
            fs::write(
                directory.join(key),
                BASE64_STANDARD.decode(content.as_str().unwrap()).unwrap(),
            )
            .unwrap();
        }
        let (files, args): (Vec<_>, Vec<_>) =
            self.args().into_iter().partition(|arg| arg.starts_with("--karmada-kubeconfig="));
        let centre = under_root(files[0].split_once('=').unwrap().1);
        let builder = Agent::builder().member(name, &centre, &self.account().await).patient();
        let agent = args.into_iter().fold(builder, |it, arg| it.arg(arg)).start().await;
        self.roll_out(agent.probes()).await;
        agent
    }
}
