//! The real kube-controller-manager.

use std::ops::Deref;
use std::time::Duration;

use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::process::{Process, tail};
use crate::{Cluster, User, programs, scratch, temp_dir};

/// The settings of a [`ControllerManager`]. It runs only the controllers that are asked for.
#[must_use]
pub struct ControllerManagerBuilder<'a> {
    cluster: &'a Cluster,
    controllers: Vec<String>,
    flags: Vec<String>,
}

impl ControllerManagerBuilder<'_> {
    /// Signs approved CSRs. A certificate is valid from five minutes before it is signed until at most `lifetime` after.
    pub fn signing(self, lifetime: Duration) -> Self {
        let (certificate, key) = (self.cluster.file("ca.crt"), self.cluster.file("ca.key"));
        self.controller("csrsigning")
            .flag(&format!("--cluster-signing-cert-file={}", certificate.display()))
            .flag(&format!("--cluster-signing-key-file={}", key.display()))
            .flag(&format!("--cluster-signing-duration={}s", lifetime.as_secs()))
    }

    /// Fills the Secrets that ask for a ServiceAccount's token.
    pub fn issuing_tokens(self) -> Self {
        let key = self.cluster.file("tokens.key");
        self.controller("serviceaccount-token")
            .flag(&format!("--service-account-private-key-file={}", key.display()))
    }

    /// Runs a controller by its name, such as `bootstrapsigner` or `garbagecollector`.
    pub fn controller(mut self, name: &str) -> Self {
        self.controllers.push(name.into());
        self
    }

    /// Passes a flag, after the usual ones.
    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Starts it and does not wait: what it should do is done when it gets there.
    pub fn spawn(self) -> ControllerManager {
        let dir = temp_dir();
        let mut command = scratch::command(programs::find("kube-controller-manager"));
        command.arg("--kubeconfig").arg(self.cluster.kubeconfig(&User::admin()));
        command.arg("--root-ca-file").arg(self.cluster.file("ca.crt"));
        command.arg(format!("--controllers={}", self.controllers.join(",")));
        command.args(["--leader-elect=false", "--secure-port=0"]).args(self.flags);
        let process = Process::new("kube-controller-manager", command, dir.path());
        process.spawn();
        ControllerManager { process, _dir: dir }
    }
}

/// A kube-controller-manager process. The end of its log is shown if the test fails.
pub struct ControllerManager {
    process: Process,
    _dir: TempDir,
}

impl ControllerManager {
    /// Begins one for this cluster.
    pub fn builder(cluster: &Cluster) -> ControllerManagerBuilder<'_> {
        ControllerManagerBuilder { cluster, controllers: Vec::new(), flags: Vec::new() }
    }
}

impl Drop for ControllerManager {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", tail(self.process.log(), 10));
        }
    }
}

/// A [`Cluster`] that can be joined: it signs approved CSRs and `cluster-info`, and has `deploy/rbac/bootstrap.yaml`
/// and `node.yaml`. Nothing approves CSRs.
pub struct SigningCluster {
    _controllers: ControllerManager,
    cluster: Cluster,
}

impl SigningCluster {
    /// One of the caller's own, audited, whose certificates last as [`ControllerManagerBuilder::signing`] says.
    pub async fn start(lifetime: Duration) -> Self {
        let cluster = Cluster::builder().audit().start().await;
        let builder = ControllerManager::builder(&cluster).signing(lifetime);
        let controllers = builder.controller("bootstrapsigner").spawn();
        tokio::join!(
            cluster.deploy("rbac/bootstrap.yaml"),
            cluster.deploy("rbac/node.yaml"),
            cluster.publish_cluster_info(),
        );
        Self { _controllers: controllers, cluster }
    }

    /// One for all tests of this process, whose certificates last a year. Keep to [`unique`](crate::unique) names,
    /// approve only your own CSRs, and run no manager on it.
    pub async fn shared() -> &'static Self {
        static SHARED: OnceCell<SigningCluster> = OnceCell::const_new();
        SHARED.get_or_init(|| Self::start(Duration::from_hours(365 * 24))).await
    }
}

impl Deref for SigningCluster {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}
