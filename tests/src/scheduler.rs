//! The real kube-scheduler.

use tempfile::TempDir;

use crate::process::Process;
use crate::{Cluster, User, programs, scratch, temp_dir};

/// A kube-scheduler process, for pods that do not name their node, such as a DaemonSet's.
pub struct Scheduler {
    _process: Process,
    _dir: TempDir,
}

impl Scheduler {
    /// Starts it and does not wait.
    pub fn spawn(cluster: &Cluster) -> Self {
        let dir = temp_dir();
        let mut command = scratch::command(programs::find("kube-scheduler"));
        command.arg("--kubeconfig").arg(cluster.kubeconfig(&User::admin()));
        command.args(["--leader-elect=false", "--secure-port=0"]);
        let process = Process::new("kube-scheduler", command, dir.path());
        process.spawn();
        Self { _process: process, _dir: dir }
    }
}
