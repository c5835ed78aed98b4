//! The node's keys and certificates, in `pki/` of `--root-dir`.

use std::path::{Path, PathBuf};

use bothy_enrol::{Pair, files};
use tracing::warn;

pub const DIR: &str = "pki";
pub const AUTHORITY: &str = "ca.crt";
pub const CLIENT: &str = "client.pem";
pub const CLIENT_PENDING: &str = "client-pending.key";
pub const SERVING: &str = "serving.pem";
pub const SERVING_PENDING: &str = "serving-pending.key";
pub const LEADER: &str = "leader.pem";
pub const LEADER_PENDING: &str = "leader-pending.key";
pub const KUBECONFIG: &str = "kubeconfig";
pub const KUBELET_KUBECONFIG: &str = "kubelet.kubeconfig";
pub const STAND_IN: &str = "stand-in.kubeconfig";
pub const CLUSTER_UID: &str = "cluster-uid";
pub const TOKEN: &str = "token.json";

/// PEM readers skip the text before the first block.
const NOTE: &str = "Obtained while trusting: ";

#[derive(Clone)]
pub struct Pki(PathBuf);

pub struct Stored {
    pub pair: Pair,
    /// The CAs that were trusted when it was obtained. Once they change, its signer may be gone.
    trusted: Option<String>,
}

impl Stored {
    pub fn predates(&self, authority: &str) -> bool {
        !authority.is_empty() && self.trusted.as_ref().is_some_and(|then| then != authority)
    }
}

impl Pki {
    pub fn new(root_dir: &Path) -> Self {
        Self(root_dir.join(DIR))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// None for a file that is missing or unreadable.
    pub async fn read(&self, name: &str) -> Option<Vec<u8>> {
        files::read(&self.path(name)).await.ok().flatten()
    }

    pub async fn write(&self, name: &str, content: String) {
        files::keep(&self.path(name), content).await;
    }

    pub async fn load(&self, name: &str) -> Option<Stored> {
        let pem = self.read(name).await?;
        let first = pem.split(|&byte| byte == b'\n').next()?;
        let trusted = str::from_utf8(first).ok().and_then(|line| line.strip_prefix(NOTE));
        Some(Stored { pair: Pair::from_pem(&pem).ok()?, trusted: trusted.map(String::from) })
    }

    pub async fn store(&self, name: &str, pair: &Pair, authority: &str) {
        self.write(name, format!("{NOTE}{authority}\n{}", pair.to_pem())).await;
    }

    /// Says why a pair that is there will not be used.
    pub async fn warn_of_damage(&self, name: &str) {
        let path = self.path(name);
        match files::read(&path).await.map(|pem| Pair::from_pem(&pem?).err()) {
            Ok(None) => {}
            Ok(Some(why)) => warn!("{path:?} is of no use, since {why}"),
            Err(error) => warn!("{error}"),
        }
    }
}
