//! Where the Kubernetes programs and ours are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use crate::repository;
pub use crate::scratch::command;

/// The path of a program in `KUBEBUILDER_ASSETS` or on `PATH`.
pub fn find(name: &str) -> PathBuf {
    try_find(name).unwrap_or_else(|| {
        panic!("{name} is not in KUBEBUILDER_ASSETS or on PATH; tests/run installs it")
    })
}

/// [`find`], for a program that may be missing.
pub fn try_find(name: &str) -> Option<PathBuf> {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let dirs = assets.into_iter().chain(env::split_paths(&path));
    dirs.map(|dir| dir.join(name)).find(|file| file.is_file())
}

/// `BOTHY_AGENT`, or else a debug build of the present source.
pub fn agent() -> &'static Path {
    static AGENT: LazyLock<PathBuf> = LazyLock::new(|| ours("BOTHY_AGENT", "bothy-agent"));
    &AGENT
}

/// `BOTHY_MANAGER`, or else a debug build of the present source.
pub fn manager() -> &'static Path {
    static MANAGER: LazyLock<PathBuf> = LazyLock::new(|| ours("BOTHY_MANAGER", "bothy-manager"));
    &MANAGER
}

/// `BOTHY_CLI`, or else a debug build of the present source.
pub fn cli() -> &'static Path {
    static CLI: LazyLock<PathBuf> = LazyLock::new(|| ours("BOTHY_CLI", "bothy"));
    &CLI
}

/// Runs a [`command`] to its end with this input. Gives what it printed, or an error with its complaint.
pub async fn output(command: Command, input: &str) -> anyhow::Result<String> {
    crate::kubectl::finish(command.into(), input).await
}

fn ours(variable: &str, name: &str) -> PathBuf {
    match env::var_os(variable) {
        Some(path) => std::fs::canonicalize(&path)
            .unwrap_or_else(|error| panic!("{variable}={path:?}: {error}")),
        None => build(name),
    }
}

/// `cargo test` does not build another package's programs.
fn build(program: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // Naming a test selects the features that `cargo test --workspace` did, so its dependencies are reused.
    cargo.args(["build", "--quiet", "--workspace", "--bin", program, "--test=e2e"]);
    cargo
        .arg("--message-format=json-render-diagnostics")
        .current_dir(repository())
        .stderr(Stdio::inherit());
    // Cargo sets these for a test, and build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.output().expect("running cargo");
    assert!(output.status.success(), "{program} does not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .flatten()
        .filter(|message| message["target"]["name"] == program)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .unwrap_or_else(|| panic!("cargo did not say where {program} is"))
}
