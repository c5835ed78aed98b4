//! The processes of one side, taken together.

use std::path::Path;
use std::time::Duration;

use bothy_tests::{Api, Cluster, Port, Process, programs, temp_dir};
use tempfile::TempDir;
use tokio::net::TcpStream;

use super::writes;

/// Neither side reaches its rate limit.
const RATE_LIMIT: [&str; 2] = ["--kube-api-qps=5000", "--kube-api-burst=10000"];
/// A leader's Lease would cost writes, and would end Karmada's processes under load.
pub const NO_ELECTION: &str = "--leader-elect=false";

pub struct Program {
    process: Process,
    metrics: Port,
    probes: Port,
    /// A webhook's port, and its certificate.
    pub serving: Option<(Port, TempDir)>,
    _dir: TempDir,
}

impl Program {
    /// Does not start it. All four programs know these flags.
    pub fn new(file: &Path, cluster: &Cluster, flags: &[&str]) -> Self {
        let (metrics, probes, dir) = (Port::free(), Port::free(), temp_dir());
        let mut command = programs::command(file);
        command.arg("--kubeconfig").arg(cluster.kubeconfig(&writes::user()));
        command.arg(format!("--metrics-bind-address={}", metrics.address()));
        command.arg(format!("--health-probe-bind-address={}", probes.address()));
        command.args(RATE_LIMIT).args(flags);
        let name = file.file_name().unwrap().to_string_lossy();
        Self {
            process: Process::new(&name, command, dir.path()),
            metrics,
            probes,
            serving: None,
            _dir: dir,
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.process.tail(20));
        }
    }
}

pub struct Programs {
    /// In the order of their start. The last one makes the Works.
    pub all: Vec<Program>,
    /// The controller in it that does so.
    pub controller: &'static str,
}

impl Programs {
    pub async fn bothy(cluster: &Cluster) -> Self {
        cluster.deploy("crds").await;
        let manager = Program::new(programs::manager(), cluster, &[NO_ELECTION]);
        Self { all: vec![manager], controller: "binding" }
    }

    pub async fn start(&self) {
        for Program { process, probes, serving, .. } in &self.all {
            let port = serving.as_ref().map_or(probes, |(port, _)| port);
            process.spawn();
            process.until(async || TcpStream::connect(port.address()).await).await;
        }
    }

    pub fn kill(&self) {
        self.processes().for_each(Process::kill);
    }

    /// How often the controller that makes the Works has looked at a binding since the start.
    pub async fn passes(&self) -> f64 {
        let api = Api::plain(&format!("http://{}", self.all.last().unwrap().metrics.address()));
        let series =
            format!("controller_runtime_reconcile_total{{controller=\"{}\"}}", self.controller);
        api.metric(&series).await.unwrap_or(0.0)
    }

    pub fn cpu(&self) -> Duration {
        self.processes().map(Process::cpu).sum()
    }

    pub fn rss(&self) -> u64 {
        self.processes().map(Process::rss).sum()
    }

    pub fn peak_rss(&self) -> u64 {
        self.processes().map(Process::peak_rss).sum()
    }

    fn processes(&self) -> impl Iterator<Item = &Process> {
        self.all.iter().map(|program| &program.process)
    }
}
