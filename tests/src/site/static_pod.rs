//! A static pod that tells which of its versions runs.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Node;
use crate::eventually;

/// A web server in namespace `default`, on the node's network, from the manifest `NAME.yaml`.
///
/// It serves `version`, and `life`, which is new each time its container starts.
#[derive(Clone, Copy)]
pub struct StaticPod {
    /// Its name without the node's, which is also its manifest's and its YurtStaticSet's.
    pub name: &'static str,
    /// Where it listens.
    pub port: u16,
}

impl StaticPod {
    /// A pod template. A version that begins with `crash` exits at once with code 3. One that begins with `unready`
    /// serves, but fails its readiness probe.
    pub fn template(&self, version: &str) -> Value {
        let ready = if version.starts_with("unready") { "" } else { "touch ready; " };
        let serve = format!(
            "mkdir /www; cd /www; printf %s {version} >version; cat /proc/sys/kernel/random/uuid >life; \
             {ready}trap exit TERM; httpd -f -p {} & wait",
            self.port
        );
        let command =
            if version.starts_with("crash") { format!("exit 3 # {version}") } else { serve };
        let get = json!({"path": "/ready", "port": self.port});
        json!({"metadata": {"labels": {"app": self.name}}, "spec": {
            "hostNetwork": true,
            "terminationGracePeriodSeconds": 5,
            "containers": [{
                "name": "web",
                "image": "localhost/busybox:1",
                "command": ["sh", "-c", command],
                "readinessProbe": {"httpGet": get, "periodSeconds": 1, "timeoutSeconds": 5},
            }],
        }})
    }

    /// The manifest of a template, with `hash` as its `openyurt.io/static-pod-hash` unless that is empty.
    pub fn render(&self, template: &Value, hash: &str) -> String {
        let mut pod = template.clone();
        (pod["apiVersion"], pod["kind"]) = ("v1".into(), "Pod".into());
        pod["metadata"]["name"] = self.name.into();
        pod["metadata"]["namespace"] = "default".into();
        if !hash.is_empty() {
            pod["metadata"]["annotations"]["openyurt.io/static-pod-hash"] = hash.into();
        }
        format!("{pod:#}\n")
    }

    /// Puts a version on a node with no hash, as an installer does.
    pub fn install(&self, node: &Node, version: &str) {
        self.write(node, &self.render(&self.template(version), ""));
    }

    /// Replaces its manifest atomically.
    pub fn write(&self, node: &Node, manifest: &str) {
        let draft = node.path(&format!("/etc/kubernetes/{}.draft", self.name));
        fs::write(&draft, manifest).unwrap();
        fs::rename(draft, self.file(node)).unwrap();
    }

    /// Where the test finds its manifest.
    pub fn file(&self, node: &Node) -> PathBuf {
        node.manifest_dir().join(format!("{}.yaml", self.name))
    }

    /// What its manifest holds, which is nothing if there is none.
    pub fn manifest(&self, node: &Node) -> String {
        fs::read_to_string(self.file(node)).unwrap_or_default()
    }

    /// The path of its mirror pod in the API.
    pub fn mirror(&self, node: &Node) -> String {
        format!("/api/v1/namespaces/default/pods/{}-{}", self.name, node.name())
    }

    /// The version that answers now.
    pub async fn version(&self, node: &Node<'_>) -> Result<String> {
        node.fetch(node.address(), self.port, "/version").await
    }

    /// Waits until this version answers, and returns its `life`.
    pub async fn serving(&self, node: &Node<'_>, version: &str) -> String {
        eventually(&format!("{} to serve {version} on {}", self.name, node.name()), async || {
            let found = self.version(node).await?;
            ensure!(found == version, "it serves {found}");
            node.fetch(node.address(), self.port, "/life").await
        })
        .await
    }
}
