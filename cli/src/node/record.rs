//! The record of a join, from which it is undone.

use std::{
    fs::{File, TryLockError},
    net::SocketAddr,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    change::{self, Change},
    config, say, systemctl,
};

/// Outside the directories that a join makes, since it must be there before them. The package's
/// scripts look for it too.
const PATH: &str = "/var/lib/bothy-join.json";
const LOCK: &str = "/run/bothy-join.lock";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// What was asked for, by the names of the flags. The token is not among it.
    pub request: Vec<(String, String)>,
    pub node: String,
    pub admin: SocketAddr,
    pub proxy: SocketAddr,
    pub root_dir: PathBuf,
    pub before: Before,
    /// False while a join or a reset is under way, and after one was cut short.
    pub complete: bool,
    /// In the order in which they were made.
    pub changes: Vec<Change>,
}

/// How kubelet reached its cluster.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Before {
    NotAtAll,
    Kubeconfig(PathBuf),
    AnotherHub,
}

/// Makes sure that this process may change the machine, and that no other does while it has the file.
pub fn take_charge() -> Result<File> {
    ensure!(nix::unistd::geteuid().is_root(), "this needs root: run it with sudo");
    systemctl::check()?;
    let file = File::options().append(true).create(true).mode(0o600).open(LOCK).context(LOCK)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            bail!("another `bothy join` or `bothy reset` is running: wait for it")
        }
        locked => locked.map(|()| file).context(LOCK),
    }
}

impl Record {
    pub fn load() -> Result<Option<Self>> {
        let parsed = config::read(PATH.as_ref())?.map(|content| serde_json::from_slice(&content));
        parsed.transpose().with_context(|| {
            format!("{PATH} is damaged: undo the join by hand, as docs/nodes.md says")
        })
    }

    pub fn save(&self) -> Result<()> {
        let content = serde_json::to_vec_pretty(self)?;
        change::write(PATH.as_ref(), &content, 0o600)
            .with_context(|| format!("cannot write {PATH}"))
    }

    /// To be called before the change is made.
    pub fn announce(&mut self, change: Change) -> Result<()> {
        self.changes.push(change);
        self.save().inspect_err(|_| drop(self.changes.pop()))
    }

    /// Takes the agent's state off the list of what is to be deleted.
    pub fn spare_state(&mut self) {
        self.changes.retain(|change| !matches!(change, Change::State(_)));
    }

    /// The last change first, so that kubelet has left the agent before that stops.
    pub async fn undo(&mut self) -> Result<()> {
        self.complete = false;
        while let Some(change) = self.changes.last() {
            // A full disk must not block the way back. Undoing a change twice does no harm.
            let _ = self.save();
            let step = change.undoing();
            say(&step);
            change.undo().await.with_context(|| format!("this step failed: {step}"))?;
            self.changes.pop();
        }
        systemctl::run(&["daemon-reload"]).await?;
        change::remove(Path::new(PATH)).with_context(|| format!("cannot remove {PATH}"))
    }
}
