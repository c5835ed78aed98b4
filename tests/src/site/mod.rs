//! A control plane and real nodes, on a network that is theirs alone.

mod caller;
mod files;
mod meter;
mod network;
mod node;
mod pod;
mod registry;
mod static_pod;

use std::cell::Cell;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub use meter::Meter;
pub use network::Network;
pub use node::{Node, NodeBuilder};
pub use pod::WebPod;
pub use registry::Registry;
pub use static_pod::StaticPod;

use crate::process::Process;
use crate::{
    Cluster, ClusterBuilder, Manager, User, programs, repository, scratch, skip, temp_dir,
};
use network::Visit;

/// The control plane's address, as nodes see it.
pub(crate) const GATEWAY: &str = "10.200.0.1";

/// The settings of a [`Site`].
#[derive(Default)]
#[must_use]
pub struct SiteBuilder {
    cluster: ClusterBuilder,
    controllers: Vec<String>,
    controller_flags: Vec<String>,
    with_manager: bool,
}

impl SiteBuilder {
    /// Passes a flag to kube-apiserver, after the usual ones.
    pub fn api_server_flag(self, flag: &str) -> Self {
        Self { cluster: self.cluster.flag(flag), ..self }
    }

    /// Gives pods their ServiceAccounts' tokens unasked, and the Service `kubernetes` its endpoint.
    pub fn with_service_accounts(mut self) -> Self {
        self.cluster.service_accounts = true;
        self.api_server_flag("--endpoint-reconciler-type=lease")
    }

    /// Runs a further controller of kube-controller-manager, such as `taint-eviction-controller`.
    pub fn controller(mut self, name: &str) -> Self {
        self.controllers.push(name.into());
        self
    }

    /// Passes a flag to kube-controller-manager, after the usual ones.
    pub fn controller_flag(mut self, flag: &str) -> Self {
        self.controller_flags.push(flag.into());
        self
    }

    /// Applies the CRDs for nodes, and runs a [`Manager`] as [`Manager::start`] does.
    pub fn with_manager(self) -> Self {
        Self { with_manager: true, ..self }
    }

    /// For `let Some(site) = Site::builder().or_skip().await else { return };`.
    pub async fn or_skip(self) -> Option<Site> {
        self.start().await.map_err(|reason| skip(&format!("{reason:#}"))).ok()
    }

    /// A site, or why this machine cannot run one.
    pub async fn start(self) -> Result<Site> {
        check_machine()?;
        // They may have to be built, which may need the network.
        programs::agent();
        programs::manager();
        let visit = Visit::new_namespace().context("real nodes need a network namespace")?;
        ip("link set lo up");
        ip("link add wan address 02:00:00:00:00:01 up type bridge");
        ip(&format!("address add {GATEWAY}/24 dev wan"));

        let builder = self.cluster.flag("--bind-address=0.0.0.0");
        let builder = builder.flag(&format!("--advertise-address={GATEWAY}"));
        // Without a watch cache, streaming lists work with any etcd.
        let cluster = builder.audit().without_watch_cache().start().await;
        cluster.deploy("rbac/node.yaml").await;

        let dir = temp_dir();
        let controllers =
            controllers(&cluster, dir.path(), &self.controllers, &self.controller_flags);
        let mut manager = None;
        if self.with_manager {
            cluster.deploy_node_kinds().await;
            manager = Some(Manager::start(&cluster).await);
        }
        let api = cluster.admin();
        let root_ca = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt";
        for path in [root_ca, "/api/v1/namespaces/default/serviceaccounts/default"] {
            controllers.until(async || api.try_get(path).await).await;
        }
        let nodes = Cell::new(0);
        Ok(Site { manager, _controllers: controllers, cluster, nodes, _dir: dir, _visit: visit })
    }
}

/// A cluster with enough controllers for pods and Services, but no scheduler: pods name their node.
/// Its nodes and their pods reach each other, also while they are cut from the control plane.
///
/// The calling thread is in the site's network namespace until this is dropped. What it starts meanwhile is there too,
/// and what was started before, [`Cluster::shared`] for one, is out of its reach.
pub struct Site {
    manager: Option<Manager>,
    _controllers: Process,
    cluster: Cluster,
    nodes: Cell<u8>,
    _dir: TempDir,
    _visit: Visit,
}

impl Site {
    /// For a site with other settings.
    pub fn builder() -> SiteBuilder {
        SiteBuilder::default()
    }

    /// For `let Some(site) = Site::or_skip().await else { return };`.
    pub async fn or_skip() -> Option<Self> {
        Self::builder().or_skip().await
    }

    /// A site, or why this machine cannot run one.
    pub async fn start() -> Result<Self> {
        Self::builder().start().await
    }

    /// The control plane, audited. Unless it was built otherwise, it marks a node's condition `Unknown` after 15 s of
    /// silence, and evicts nothing.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The manager that [`SiteBuilder::with_manager`] asked for.
    pub fn manager(&self) -> &Manager {
        self.manager.as_ref().expect("this site was started without a manager")
    }

    /// Begins a node. Its name has at most 15 characters.
    pub fn node(&self, name: &str) -> NodeBuilder<'_> {
        assert!(self.nodes.get() < 10, "nodes have routes to the pods of ten nodes only");
        self.nodes.set(self.nodes.get() + 1);
        NodeBuilder::new(self, name, 9 + self.nodes.get())
    }

    /// The control plane's URL, as nodes see it.
    pub fn url(&self) -> String {
        format!("https://{GATEWAY}:{}", self.cluster.address().port())
    }
}

fn check_machine() -> Result<()> {
    ensure!(nix::unistd::geteuid().is_root(), "real nodes need root");
    ensure!(Path::new("/sys/fs/cgroup/memory").is_dir(), "real nodes need cgroup v1");
    let others = ["busybox", "ip", "unshare", "kube-controller-manager"];
    for name in files::PROGRAMS.into_iter().chain(others) {
        programs::try_find(name).with_context(|| format!("real nodes need {name} on PATH"))?;
    }
    files::cni_plugins().context("real nodes need CNI plugins in /usr/lib/cni or /opt/cni/bin")?;
    Ok(())
}

fn controllers(cluster: &Cluster, dir: &Path, further: &[String], flags: &[String]) -> Process {
    std::fs::write(dir.join("ca.crt"), cluster.ca()).unwrap();
    let mut command = scratch::command(programs::find("kube-controller-manager"));
    command.current_dir(dir).arg("--kubeconfig").arg(cluster.kubeconfig(&User::admin())).args([
        "--controllers=endpointslice,nodelifecycle,root-ca-cert-publisher,serviceaccount",
        "--leader-elect=false",
        "--secure-port=0",
        "--root-ca-file=ca.crt",
        "--node-monitor-period=1s",
        "--node-monitor-grace-period=15s",
    ]);
    // Repeats of this flag add up.
    command.args(further.iter().map(|name| format!("--controllers={name}"))).args(flags);
    let process = Process::new("kube-controller-manager", command, dir);
    process.spawn();
    process
}

fn ip(words: &str) {
    run(scratch::command(programs::find("ip")).args(words.split(' ')));
}

fn script(name: &str) -> std::path::PathBuf {
    repository().join("tests/src/site").join(name)
}

pub(crate) fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
