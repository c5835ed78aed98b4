//! A pod that shows what it was given.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Node;
use crate::{Api, eventually, programs};

const DEFAULT: &str = "/api/v1/namespaces/default";

/// A web server in namespace `default`, with a ConfigMap, a Secret and a Service of the same name.
///
/// It serves `config/text` (`NAME config`), `secret/text` (`NAME secret`), `account/token` (which lasts ten minutes),
/// `account/ca.crt`, and `life`, which is new each time its container starts.
pub struct WebPod<'a> {
    node: &'a Node<'a>,
    api: Api,
    name: String,
    port: u16,
    cluster_ip: String,
}

impl<'a> WebPod<'a> {
    /// Creates it on the pod network, with `port` of the node leading to it.
    pub async fn create(node: &'a Node<'a>, name: &str, port: u16) -> Self {
        Self::new(node, name, port, spec(node.name(), name, port, false)).await
    }

    /// Creates it on the pod network, after `edit` has changed the pod's `spec`.
    pub async fn create_with(
        node: &'a Node<'a>,
        name: &str,
        port: u16,
        edit: impl FnOnce(&mut Value),
    ) -> Self {
        let mut spec = spec(node.name(), name, port, false);
        edit(&mut spec);
        Self::new(node, name, port, spec).await
    }

    /// Creates it on the node's network, where its address outlasts a reboot.
    pub async fn create_on_host_network(node: &'a Node<'a>, name: &str, port: u16) -> Self {
        Self::new(node, name, port, spec(node.name(), name, port, true)).await
    }

    /// Creates it on the pod network, with the host's kubectl as `/kubectl` and a client's usual files.
    pub async fn create_with_kubectl(node: &'a Node<'a>, name: &str, port: u16) -> Self {
        Self::new(node, name, port, with_kubectl(spec(node.name(), name, port, false))).await
    }

    async fn new(node: &'a Node<'a>, name: &str, port: u16, spec: Value) -> Self {
        let api = node.cluster().admin();
        let create = async |resource: &str, mut object: Value| {
            object["metadata"] = json!({"name": name, "labels": {"app": name}});
            api.create(&format!("{DEFAULT}/{resource}"), object).await
        };
        create("configmaps", json!({"data": {"text": format!("{name} config")}})).await;
        create("secrets", json!({"stringData": {"text": format!("{name} secret")}})).await;
        let service =
            json!({"selector": {"app": name}, "ports": [{"port": 80, "targetPort": port}]});
        let service = create("services", json!({"spec": service})).await;
        create("pods", json!({"spec": spec})).await;
        let cluster_ip = service["spec"]["clusterIP"].as_str().unwrap().into();
        Self { node, api, name: name.into(), port, cluster_ip }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its path in the API.
    pub fn path(&self) -> String {
        format!("{DEFAULT}/pods/{}", self.name)
    }

    /// The address of its Service, which leads to it from port 80.
    pub fn cluster_ip(&self) -> &str {
        &self.cluster_ip
    }

    /// All that a shell command prints in the pod, which must be [`serving`](Self::serving). The command has
    /// the container's environment.
    pub async fn run(&self, command: &str) -> Result<String> {
        let pod = Api::plain(&format!("http://{}:{}", self.node.address(), self.port));
        let request = pod.request("POST", "/cgi-bin/run").body(command.to_owned());
        Ok(self.node.inside(request.try_send()).await?.success()?.text())
    }

    /// The body of a successful GET that the pod makes.
    pub async fn fetch(&self, host: &str, port: u16, path: &str) -> Result<String> {
        let command = format!("timeout 2 wget -qO- http://{host}:{port}{path} && echo -n :done");
        let printed = self.run(&command).await?;
        printed
            .strip_suffix(":done")
            .map(Into::into)
            .with_context(|| format!("{command}: {printed}"))
    }

    /// One of its files, asked for on the node.
    pub async fn read(&self, file: &str) -> Result<String> {
        self.node.fetch(self.node.address(), self.port, &format!("/{file}")).await
    }

    /// Waits until it answers, and returns its `life`.
    pub async fn serving(&self) -> String {
        eventually(&format!("pod {} to answer", self.name), async || self.read("life").await).await
    }

    /// Reboots its node, and returns the time from power on to its answer.
    pub async fn time_reboot(&self) -> Duration {
        self.node.power_off();
        let start = Instant::now();
        self.node.power_on().await;
        self.serving().await;
        start.elapsed()
    }

    /// Waits until it answers on the node at its Service's address, which kube-proxy sees to.
    pub async fn serving_through_service(&self) -> String {
        let life = async || self.node.fetch(&self.cluster_ip, 80, "/life").await;
        eventually(&format!("Service {} to answer", self.name), life).await
    }

    /// Waits until the control plane has it as ready, and returns it.
    pub async fn ready(&self) -> Value {
        eventually(&format!("pod {} to be ready", self.name), async || {
            let pod = self.api.get(&self.path()).await;
            let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
            let ready = conditions.any(|it| it["type"] == "Ready" && it["status"] == "True");
            ensure!(ready, "{}", pod["status"]);
            Ok(pod)
        })
        .await
    }
}

const RUN_SCRIPT: &str = r#"#!/bin/sh
command=$(head -c "$CONTENT_LENGTH")
printf 'Content-Type: text/plain\r\n\r\n'
exec sh -c "$command" </dev/null 2>&1
"#;

fn with_kubectl(mut spec: Value) -> Value {
    let mut mounts = vec![
        json!({"name": "account", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}),
    ];
    // Some builds of kubectl need the host's loader.
    let files = [
        ("kubectl", programs::find("kubectl")),
        ("lib", "/lib".into()),
        ("lib64", "/lib64".into()),
    ];
    for (name, path) in files {
        let Ok(path) = path.canonicalize() else { continue };
        let volume = json!({"name": name, "hostPath": {"path": path}});
        spec["volumes"].as_array_mut().unwrap().push(volume);
        mounts.push(json!({"name": name, "mountPath": format!("/{name}"), "readOnly": true}));
    }
    spec["containers"][0]["volumeMounts"].as_array_mut().unwrap().extend(mounts);
    spec
}

fn spec(node: &str, name: &str, port: u16, host_network: bool) -> Value {
    let install =
        r#"mkdir /www/cgi-bin && cd /www/cgi-bin && printf %s "$SCRIPT" >run && chmod +x run"#;
    let serve = format!(
        "{install} && cat /proc/sys/kernel/random/uuid >/www/life && exec httpd -f -vv -p {port} -h /www"
    );
    let mount = |name| json!({"name": name, "mountPath": format!("/www/{name}")});
    json!({
        "nodeName": node,
        "serviceAccountName": "default",
        "hostNetwork": host_network,
        "terminationGracePeriodSeconds": 1,
        "containers": [{
            "name": "web",
            "image": "localhost/busybox:1",
            "command": ["sh", "-c", serve],
            // kubelet takes `$$` for `$`.
            "env": [{"name": "SCRIPT", "value": RUN_SCRIPT.replace('$', "$$")}],
            "ports": [{"containerPort": port, "hostPort": port}],
            "volumeMounts": [mount("config"), mount("secret"), mount("account")],
        }],
        "volumes": [
            {"name": "config", "configMap": {"name": name}},
            {"name": "secret", "secret": {"secretName": name}},
            {"name": "account", "projected": {"sources": [
                {"serviceAccountToken": {"path": "token", "expirationSeconds": 600}},
                {"configMap": {"name": "kube-root-ca.crt"}},
            ]}},
        ],
    })
}
