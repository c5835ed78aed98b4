//! Asks things of systemd.

use std::{
    fs,
    path::Path,
    process::{Output, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use tokio::process::Command;

use super::unit::Service;

pub const AGENT: &str = "bothy-agent.service";
pub const KUBELET: &str = "kubelet.service";
pub const KUBE_PROXY: &str = "kube-proxy.service";

pub fn check() -> Result<()> {
    ensure!(
        Path::new("/run/systemd/system").is_dir(),
        "this machine does not run systemd, which join and reset need; docs/hub.md says how to wire kubelet by hand"
    );
    Ok(())
}

pub async fn run(arguments: &[&str]) -> Result<()> {
    let Output { status, stderr, .. } = output(arguments).await?;
    let said = String::from_utf8_lossy(&stderr);
    ensure!(status.success(), "`systemctl {}` failed: {}", arguments.join(" "), said.trim());
    Ok(())
}

/// systemctl does not say why a service failed, so the error has the end of its log.
pub async fn restart(unit: &str) -> Result<()> {
    run(&["daemon-reload"]).await?;
    let Err(error) = run(&["restart", unit]).await else { return Ok(()) };
    let mut journal = Command::new("journalctl");
    let log = journal.args(["--unit", unit, "--lines=10", "--output=cat"]).output().await;
    let log = log.map(|output| output.stdout).unwrap_or_default();
    bail!("{error}\n{}", String::from_utf8_lossy(&log).trim_end())
}

/// Also true of a service that fails and is restarted over and over.
pub async fn is_running(unit: &str) -> Result<bool> {
    Ok(matches!(answer("is-active", unit).await?.trim(), "active" | "activating" | "reloading"))
}

pub async fn is_enabled(unit: &str) -> Result<bool> {
    Ok(answer("is-enabled", unit).await?.trim() == "enabled")
}

/// None if there is no such unit.
pub async fn service(unit: &str) -> Result<Option<Service>> {
    let text = answer("cat", unit).await?;
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let read = |path: &str| fs::read(path).ok().map(|it| String::from_utf8_lossy(&it).into());
    let service = (!text.is_empty()).then(|| Service::parse(&text, host.trim(), read));
    service.transpose().with_context(|| format!("cannot use {unit} (see `systemctl cat {unit}`)"))
}

async fn answer(verb: &str, unit: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&output(&[verb, unit]).await?.stdout).into())
}

async fn output(arguments: &[&str]) -> Result<Output> {
    let mut command = Command::new("systemctl");
    command.args(arguments).env("SYSTEMD_COLORS", "0").stdin(Stdio::null()).kill_on_drop(true);
    command.output().await.context("cannot run systemctl")
}
