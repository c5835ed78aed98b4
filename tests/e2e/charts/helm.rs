//! The real helm.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bothy_tests::{Cluster, User, programs, repository, skip, temp_dir};
use serde_json::Value;
use tempfile::TempDir;

pub const MANAGER: &str = "bothy-manager";
pub const AGENT: &str = "bothy-agent";

pub fn chart(name: &str) -> PathBuf {
    repository().join("deploy/charts").join(name)
}

pub fn documents(text: &str) -> Vec<Value> {
    let all: Vec<Value> = serde_saphyr::from_multiple(text).unwrap();
    all.into_iter().filter(Value::is_object).collect()
}

/// helm with none of the user's settings.
pub struct Helm {
    home: TempDir,
    kubeconfig: PathBuf,
}

impl Helm {
    /// One that knows no cluster.
    pub fn or_skip() -> Option<Self> {
        if programs::try_find("helm").is_none() {
            skip("needs helm on PATH");
            return None;
        }
        let home = temp_dir();
        Some(Self { kubeconfig: home.path().join("none"), home })
    }

    pub fn on(self, cluster: &Cluster) -> Self {
        Self { kubeconfig: cluster.kubeconfig(&User::admin()), ..self }
    }

    /// What it prints, or an error with its complaint.
    pub async fn run(&self, words: &str) -> Result<String> {
        programs::output(self.command(words), "").await
    }

    /// [`run`](Self::run) with a chart and its values after the words.
    pub async fn with(&self, words: &str, chart: &Path, values: &Value) -> Result<String> {
        let mut command = self.command(words);
        command.arg(chart).arg("--values=-");
        programs::output(command, &values.to_string()).await
    }

    /// The objects of a chart in the namespace `release`.
    pub async fn render(&self, name: &str, values: &Value) -> Result<Vec<Value>> {
        let words = "template bothy --namespace=release --kube-version=1.34.0";
        Ok(documents(&self.with(words, &chart(name), values).await?))
    }

    fn command(&self, words: &str) -> std::process::Command {
        let mut command = programs::command(programs::find("helm"));
        command.env("HOME", self.home.path()).env("KUBECONFIG", &self.kubeconfig);
        command.args(words.split(' '));
        command
    }
}
