//! `bothy apply`, `get`, `explain`, `cordon` and `taint`, against the manager.

mod apply;
mod explain;
mod get;
mod taint;

use std::{fs, path::PathBuf};

use bothy_tests::{Ran, User, bothy, eventually, temp_dir, unique};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::support::Fleet;

/// Runs `bothy` in a fleet's namespace, under a name of its own.
struct Operator {
    fleet: Fleet<'static>,
    name: String,
    kubeconfig: PathBuf,
    files: TempDir,
}

impl Operator {
    async fn of(members: &[&str]) -> Self {
        let (fleet, name) = (Fleet::new(members).await, unique("operator"));
        let kubeconfig = fleet.cluster.kubeconfig(&User::new(&name, &["system:masters"]));
        Self { fleet, name, kubeconfig, files: temp_dir() }
    }

    /// In `line`, `@` stands for the namespace, so `@-a` for the member `a`.
    async fn run(&self, line: &str) -> Ran {
        let line = line.replace('@', &self.fleet.namespace);
        bothy(
            ["--kubeconfig", self.kubeconfig.to_str().unwrap()].into_iter().chain(line.split(' ')),
        )
        .await
    }

    fn file(&self, objects: &[Value]) -> String {
        let path = self.files.path().join(unique("objects") + ".json");
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        fs::write(&path, list.to_string().replace('@', &self.fleet.namespace)).unwrap();
        path.display().to_string()
    }

    async fn with(&self, line: &str, objects: &[Value]) -> Ran {
        self.run(&format!("{line} -n @ -f {}", self.file(objects))).await
    }

    async fn explain(&self, line: &str, objects: &[Value]) -> Value {
        let line = format!("explain -o json --show-secrets {line}");
        let ran = match objects {
            [] => self.run(&format!("{line} -n @")).await,
            _ => self.with(line.trim(), objects).await,
        };
        ran.json()["items"].take()
    }

    async fn assert_has_written_nothing(&self) {
        let mark = unique("mark");
        self.run(&format!("cordon {mark}")).await.fails(1, "there is no cluster");
        let cluster = self.fleet.cluster;
        eventually("the audit log to catch up", async || !cluster.audit_with(&mark).is_empty())
            .await;
        for event in cluster.audit_with(&format!("\"{}\"", self.name)) {
            let is_read = event["verb"] == "get" || event["verb"] == "list";
            assert!(
                is_read || event["requestURI"].as_str().unwrap().contains("dryRun=All"),
                "{event}"
            );
        }
    }
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn policy(kind: &str, name: &str, spec: Value) -> Value {
    object("policy.karmada.io/v1alpha1", kind, name, spec)
}

/// The manifests that an explanation foretells, in the order of the members.
fn foretold(explanation: &Value) -> Vec<Value> {
    let all = explanation["clusters"].as_array().unwrap().iter();
    all.map(|site| site["manifest"].clone()).filter(Value::is_object).collect()
}

/// The table's lines, with single spaces and the members' short names.
fn lines(table: &str, fleet: &Fleet) -> Vec<String> {
    let table = table.replace(&fleet.member(""), "");
    table.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}
