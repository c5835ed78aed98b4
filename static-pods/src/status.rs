//! What callers give to the engine, and what they learn from it.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

/// Where things are on this node.
#[derive(Clone)]
pub struct Settings {
    /// The node's name, which kubelet appends to a static pod's.
    pub node_name: String,
    /// The agent's root directory. The journals are in its `static-pods`.
    pub root_dir: PathBuf,
    /// The directory that kubelet reads.
    pub manifest_dir: PathBuf,
    /// The container runtime's socket, as a plain path.
    pub cri_socket: PathBuf,
    /// How long a new pod has to become Ready.
    pub health_timeout: Duration,
    /// Files of registry logins in Docker's format, of which the first that exists counts.
    /// Usually [`KUBELET_LOGINS`](crate::KUBELET_LOGINS).
    pub login_files: Vec<PathBuf>,
    /// Whether the link is up. While it is down, no failed pull is held against a release.
    pub online: Arc<dyn Fn() -> bool + Send + Sync>,
}

/// A YurtStaticSet, and so the pod in its manifest.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SetName {
    /// Its namespace.
    pub namespace: String,
    /// Its name, without the node's.
    pub name: String,
}

impl fmt::Display for SetName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// One version of a set's manifest.
#[derive(Clone, Debug)]
pub struct Release {
    /// Whose it is.
    pub set: SetName,
    /// What tells it from other releases. The pod's hash annotation must say the same.
    pub hash: String,
    /// The pod, in YAML or JSON.
    pub text: String,
    /// The set's retry annotation. Unless it is empty, a failure under another is forgotten.
    pub retry: String,
}

/// The state of every managed set.
pub type Statuses = BTreeMap<SetName, Status>;

/// The state of one set on this node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// The file's name without `.yaml`.
    pub manifest: String,
    /// Whether edits by hand are undone.
    pub guarded: bool,
    /// The last release that passed the gate or was adopted. Empty if its manifest has no hash.
    pub hash: String,
    /// The release before it, to which an operator can roll back.
    pub kept: Option<String>,
    /// What is going on.
    pub phase: Phase,
    /// The release that the phase is about. None when settled.
    pub target: Option<String>,
    /// Whether the target goes in without a further confirmation.
    pub confirmed: bool,
    /// Whether the target is the kept release, to which an operator has asked to return.
    pub taking_back: bool,
    /// What the gate is waiting for, or what is wrong with the disk. Often empty.
    pub detail: String,
    /// How far a pull has come. It changes as often as once a second.
    pub progress: Option<Progress>,
    /// The releases that are not tried again, the latest last. Emptied when an upgrade succeeds.
    pub failures: Vec<Failure>,
    /// The last `retry` that came with a release and was not empty.
    pub retry: String,
    /// How often the manifest was found edited or deleted, and was restored.
    pub repairs: u32,
    /// What the last of those repairs undid.
    pub last_repair: String,
}

impl Status {
    /// Why the release with this hash is not tried again, if it is not.
    pub fn failure(&self, hash: &str) -> Option<&Failure> {
        self.failures.iter().find(|failure| failure.hash == hash)
    }
}

/// Where an upgrade stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// None is under way.
    #[default]
    Settled,
    /// The target is checked and on disk. Nobody has asked for its images.
    Offered,
    /// The target's images are being pulled, while the old pod runs.
    Pulling,
    /// They are there, and the target waits for its confirmation.
    Staged,
    /// The target's manifest goes or is in place, and its pod has yet to pass the gate.
    Verifying,
    /// The target has failed. The old manifest goes or is back, and its pod has yet to be Ready.
    RollingBack,
}

/// A release that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// The release.
    pub hash: String,
    /// The kind of failure.
    pub reason: Reason,
    /// Its cause, for people.
    pub message: String,
    /// The `retry` under which the attempt began.
    pub retry: String,
}

/// Kinds of failure. `{:?}` gives a word fit for a condition's or an event's reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    /// The manifest did not pass the check.
    InvalidManifest,
    /// An image could not be had.
    ImagePullFailed,
    /// A container kept exiting.
    Crashed,
    /// The pod was not Ready in time, or did not stay so.
    NotReady,
    /// The agent kept restarting during the gate, or the runtime stayed silent.
    Interrupted,
    /// The manifest or the journal could not be written during the gate.
    DiskFailed,
    /// An operator took the release back.
    RolledBack,
}

/// How far a pull has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The image that is being pulled.
    pub image: String,
    /// How many images are there already.
    pub images_done: usize,
    /// How many are needed.
    pub images: usize,
    /// What the runtime has downloaded since the pull began. Only containerd tells.
    pub bytes_done: u64,
    /// The size of the downloads that it has begun.
    pub bytes: u64,
    /// Why the last try failed, if another follows.
    pub setback: String,
}

/// Why a request was turned down. In each case the pod that ran before runs on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The set is not managed on this node.
    #[error("the static pod {0} is not managed on this node")]
    Unknown(SetName),
    /// Another change is under way. Ask again when the status has changed.
    #[error("{0}")]
    Busy(String),
    /// The release has failed, now or before. The status says the same.
    #[error("release {} has failed: {}", .0.hash, .0.message)]
    Failed(Failure),
    /// It cannot be done as things are. The status does not say so.
    #[error("{0}")]
    Refused(String),
}
