//! What the agent's service needs besides its settings.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{
    change,
    step::Step,
    systemctl::{self, AGENT},
    unit::{self, Service},
};

pub const ROOT_DIR: &str = "/var/lib/bothy";
pub const MANIFEST_DIR: &str = "/etc/kubernetes/manifests";

const UNIT: &str = include_str!("../../../systemd/bothy-agent.service");
const PACKAGED: &str = "/usr/bin/bothy-agent";
const LOCAL: &str = "/usr/local/bin/bothy-agent";
const ENVIRONMENT: &str = "/etc/bothy/agent.env";

/// Installs the unit, unless a package has.
pub async fn service() -> Result<Vec<Step>> {
    if systemctl::service(AGENT).await?.is_some() {
        return Ok(Vec::new());
    }
    let (found, mut steps) = (program()?, Vec::new());
    let program = if found == Path::new(PACKAGED) { PACKAGED } else { LOCAL };
    // Root must not run what a user can replace, nor wait at boot for a home directory.
    if found != Path::new(program) {
        let content = fs::read(&found).with_context(|| format!("cannot read {found:?}"))?;
        let shown = format!("A copy of {}", found.display());
        steps.push(Step::Write { path: LOCAL.into(), content, mode: 0o755, shown });
    }
    steps.push(Step::public(
        format!("/etc/systemd/system/{AGENT}"),
        UNIT.replace(PACKAGED, program),
    ));
    Ok(steps)
}

fn program() -> Result<PathBuf> {
    let beside = env::current_exe().ok().and_then(|this| Some(this.parent()?.to_owned()));
    let path = env::var_os("PATH").unwrap_or_default();
    let dirs = beside.into_iter().chain(env::split_paths(&path).filter(|dir| dir.is_absolute()));
    let found = dirs.map(|dir| dir.join("bothy-agent")).find(|file| file.is_file());
    found.context("bothy-agent is neither beside this program nor on PATH: install it, as docs/install.md says")
}

/// Lets the agent write to directories other than the usual two.
pub fn writable(dirs: [&Path; 2]) -> Result<Option<Step>> {
    let mut lines = String::new();
    for dir in dirs.into_iter().filter(|dir| ![ROOT_DIR, MANIFEST_DIR].map(Path::new).contains(dir))
    {
        lines += &format!("ReadWritePaths={}\n", unit::quoted(&format!("-{}", dir.display()))?);
    }
    let path = format!("/etc/systemd/system/{AGENT}.d/10-join.conf");
    Ok((!lines.is_empty()).then(|| Step::public(path, format!("[Service]\n{lines}"))))
}

/// The agent takes over kubelet's connection, and so needs its proxy.
pub fn proxy(kubelet: &Service) -> Option<Step> {
    let line = |name: &str| {
        let value = kubelet.variable(name)?.replace('\\', r"\\").replace('"', "\\\"");
        Some(format!("{name}=\"{value}\"\n"))
    };
    let lines: String = ["HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"]
        .into_iter()
        .filter_map(line)
        .collect();
    // A proxy's URL may hold a password.
    let shown = "kubelet's HTTPS_PROXY and NO_PROXY".into();
    let wanted = !lines.is_empty() && !change::exists(ENVIRONMENT.as_ref());
    wanted.then(|| Step::Write {
        path: ENVIRONMENT.into(),
        content: lines.into(),
        mode: 0o600,
        shown,
    })
}
