//! The real bothy-agent.

use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::process::{Process, read_log, tail};
use crate::{Api, Kubectl, Port, eventually, programs, scratch, temp_dir};

const MANIFESTS: &str = "manifests";

struct NodePorts {
    proxy: Port,
    admin: Port,
    pods: Option<Port>,
}

struct MemberPorts {
    metrics: Port,
    probes: Port,
}

/// The settings of an [`Agent`]: either role or both.
#[derive(Default)]
#[must_use]
pub struct AgentBuilder {
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    root_dir: Option<PathBuf>,
    read_only_default_root: bool,
    relative_manifest_dir: bool,
    descriptor_limit: Option<u32>,
    node: Option<NodePorts>,
    member: Option<MemberPorts>,
    karmada_agent: Option<PathBuf>,
}

impl AgentBuilder {
    /// Switches on the node role, on free ports. `servers` is `--server-addr`.
    pub fn node(mut self, name: &str, servers: &str, kubeconfig: &Path) -> Self {
        let ports = NodePorts { proxy: Port::free(), admin: Port::free(), pods: None };
        self = self
            .flag("node-name", name)
            .flag("server-addr", servers)
            .flag("node-kubeconfig", kubeconfig);
        self = self
            .flag("proxy-port", ports.proxy.to_string())
            .flag("serve-port", ports.admin.to_string());
        Self { node: Some(ports), ..self }
    }

    /// Switches on the node role's TLS port, on a free port of loopback.
    pub fn with_pod_port(mut self) -> Self {
        self.node.as_mut().expect("this agent has no node role").pods = Some(Port::free());
        self
    }

    /// Switches on the member role, on free ports. The paths are kubeconfigs.
    pub fn member(mut self, cluster_name: &str, control_plane: &Path, member: &Path) -> Self {
        let ports = MemberPorts { metrics: Port::free(), probes: Port::free() };
        self = self
            .flag("cluster-name", cluster_name)
            .flag("karmada-kubeconfig", control_plane)
            .flag("kubeconfig", member);
        self = self.flag("metrics-bind-address", ports.metrics.address().to_string());
        self = self.flag("health-probe-bind-address", ports.probes.address().to_string());
        Self { member: Some(ports), ..self }
    }

    /// Runs this karmada-agent in the member role's place. It takes the same flags, and has no state.
    pub fn karmada_agent(self, program: &Path) -> Self {
        Self { karmada_agent: Some(program.into()), ..self }
    }

    /// Adds one argument.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().into());
        self
    }

    /// Adds `--NAME=VALUE`.
    pub fn flag(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut arg = OsString::from(format!("--{name}="));
        arg.push(value);
        self.arg(arg)
    }

    /// Doubts a silent link after 10 s and gives it up after 30, so that an API server which a busy machine
    /// holds up does not pass for an outage.
    pub fn patient(self) -> Self {
        self.flag("heartbeat-timeout-seconds", "10")
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Keeps the state here rather than in a temporary directory: on a small disk, or where another agent left it.
    pub fn root_dir(self, path: &Path) -> Self {
        Self { root_dir: Some(path.into()), ..self }
    }

    /// Leaves out `--root-dir`, and hides `/var/lib` behind an empty read-only mount. It needs root.
    pub fn read_only_default_root(self) -> Self {
        Self { read_only_default_root: true, ..self }
    }

    /// Makes [`Agent::manifest_dir`] and names it by a relative path, so that journals fit any such agent.
    pub fn relative_manifest_dir(self) -> Self {
        Self { relative_manifest_dir: true, ..self }
    }

    /// Lets it have no more than so many open descriptors.
    pub fn descriptor_limit(self, limit: u32) -> Self {
        Self { descriptor_limit: Some(limit), ..self }
    }

    /// Starts it and waits until it listens.
    pub async fn start(self) -> Agent {
        let agent = self.spawn();
        agent.listening().await;
        agent
    }

    /// Starts it and does not wait: for one that should refuse to run.
    pub fn spawn(self) -> Agent {
        let dir = temp_dir();
        let root_dir = self.root_dir.unwrap_or_else(|| dir.path().join("state"));
        let mut command: Command = scratch::command(programs::agent());
        if let Some(limit) = self.descriptor_limit {
            command = scratch::command("sh");
            command.args(["-c", &format!(r#"ulimit -n {limit} && exec "$0" "$@""#)]);
            command.arg(programs::agent());
        }
        command.arg("--root-dir").arg(&root_dir);
        if self.read_only_default_root {
            let script = r#"mount -t tmpfs -o ro none /var/lib && exec "$0" "$@""#;
            command = scratch::command("unshare");
            command.args(["--mount", "sh", "-c", script]).arg(programs::agent());
        }
        if let Some(program) = self.karmada_agent {
            command = scratch::command(program);
        }
        // Before the test's own flags, which win. The defaults would change the host's network,
        // and reach its static pods and its runtime.
        if let Some(NodePorts { pods, .. }) = &self.node {
            let port = pods.as_ref().map_or("0".into(), Port::to_string);
            command.args(["--enable-dummy-if=false", "--proxy-secure-port", &port]);
            if self.relative_manifest_dir {
                std::fs::create_dir(dir.path().join(MANIFESTS)).unwrap();
                command.current_dir(&dir).args(["--manifest-dir", MANIFESTS]);
            } else {
                command.arg("--manifest-dir").arg(dir.path().join(MANIFESTS));
            }
            command.arg("--yurthub-dir").arg(dir.path().join("yurthub"));
            command.arg("--cri-socket").arg(dir.path().join("cri.sock"));
        }
        command.args(self.args).envs(self.env);
        let process = Process::new("bothy-agent", command, dir.path());
        process.spawn();
        Agent { process, node: self.node, member: self.member, root_dir, dir }
    }
}

/// An agent process. The end of its log is shown if the test fails.
pub struct Agent {
    process: Process,
    node: Option<NodePorts>,
    member: Option<MemberPorts>,
    root_dir: PathBuf,
    dir: TempDir,
}

impl Agent {
    /// Begins an agent with no role.
    pub fn builder() -> AgentBuilder {
        AgentBuilder::default()
    }

    /// The hub's plain proxy port.
    pub fn address(&self) -> SocketAddr {
        self.node_ports().proxy.address()
    }

    /// The hub's TLS port, if it was started [`with_pod_port`](AgentBuilder::with_pod_port).
    pub fn pod_address(&self) -> SocketAddr {
        self.node_ports().pods.as_ref().expect("this agent has no TLS port").address()
    }

    /// The URL of the hub's plain proxy port.
    pub fn url(&self) -> String {
        format!("http://{}", self.address())
    }

    /// A client of the hub's plain proxy port.
    pub fn api(&self) -> Api {
        client(&self.node_ports().proxy)
    }

    /// kubectl through the hub's plain proxy port.
    pub fn kubectl(&self) -> Kubectl {
        Kubectl::with_server(&self.url())
    }

    /// A client of the hub's admin port: `/v1/healthz`, `/v1/readyz`, `/metrics`, `/pods`.
    pub fn admin(&self) -> Api {
        client(&self.node_ports().admin)
    }

    /// A client of the member role's probe port.
    pub fn probes(&self) -> Api {
        client(&self.member.as_ref().expect("this agent has no member role").probes)
    }

    /// `--root-dir`.
    pub fn root_dir(&self) -> &Path {
        &self.root_dir
    }

    /// `--manifest-dir`, which does not exist until a test makes it. No runtime is at `--cri-socket`.
    pub fn manifest_dir(&self) -> PathBuf {
        self.dir.path().join(MANIFESTS)
    }

    /// The address of the hub's admin port.
    pub fn admin_address(&self) -> SocketAddr {
        self.node_ports().admin.address()
    }

    /// The address of the member role's probe port.
    pub fn probe_address(&self) -> SocketAddr {
        self.member.as_ref().expect("this agent has no member role").probes.address()
    }

    /// `kill -9`. Returns once it is dead.
    pub fn kill(&self) {
        self.process.kill();
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&self) -> ExitStatus {
        self.process.signal(Signal::SIGTERM);
        self.exit().await
    }

    /// Waits for it to exit by itself.
    pub async fn exit(&self) -> ExitStatus {
        self.process.exit().await
    }

    /// Starts it again with the same state and ports, after `kill -9` if it still runs, and waits until it listens.
    pub async fn restart(&self) {
        self.respawn();
        self.listening().await;
    }

    /// [`restart`](Self::restart) without the wait.
    pub fn respawn(&self) {
        self.kill();
        self.process.spawn();
    }

    /// Whether the process is alive.
    pub fn is_running(&self) -> bool {
        self.process.pid().is_some()
    }

    /// The process ID.
    pub fn pid(&self) -> u32 {
        self.process.pid().expect("the agent is not running")
    }

    /// All that it has printed, over all its starts.
    pub fn log(&self) -> String {
        read_log(self.process.log())
    }

    /// Waits until the log contains `text`.
    pub async fn logs(&self, text: &str) {
        eventually(&format!("the agent to log {text:?}"), async || self.log().contains(text)).await;
    }

    /// The text of `/metrics`: from the admin port, or from the member role's if there is no node role.
    pub async fn metrics(&self) -> String {
        let api = match (&self.node, &self.member) {
            (None, Some(member)) => client(&member.metrics),
            _ => self.admin(),
        };
        api.request("GET", "/metrics").send().await.success().unwrap().text()
    }

    /// The sum of the series that match `name` or `name{label="value",...}`, if there are any.
    pub async fn metric(&self, selector: &str) -> Option<f64> {
        sum(&self.metrics().await, selector)
    }

    /// Waits until all that it has answered so far is on disk, and so survives a [`kill`](Self::kill).
    pub async fn committed(&self) {
        let saved = async || self.metric("bothy_store_unsaved").await == Some(0.0);
        eventually("the agent to commit", saved).await;
    }

    /// Resident memory, in bytes.
    pub fn rss(&self) -> u64 {
        self.process.rss()
    }

    /// The most resident memory since the last start, in bytes.
    pub fn peak_rss(&self) -> u64 {
        self.process.peak_rss()
    }

    /// The processor time since the last start.
    pub fn cpu(&self) -> std::time::Duration {
        self.process.cpu()
    }

    /// The number of open file descriptors.
    pub fn descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap().count()
    }

    fn node_ports(&self) -> &NodePorts {
        self.node.as_ref().expect("this agent has no node role")
    }

    async fn listening(&self) {
        let node = self.node.as_ref().map(|_| (self.admin(), "/v1/healthz"));
        let member = self.member.as_ref().map(|_| (self.probes(), "/healthz"));
        for (api, path) in node.into_iter().chain(member) {
            self.process.until(async || api.request("GET", path).try_send().await?.success()).await;
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", tail(self.process.log(), 60));
        }
    }
}

pub(crate) fn client(port: &Port) -> Api {
    Api::plain(&format!("http://{}", port.address()))
}

pub(crate) fn sum(metrics: &str, selector: &str) -> Option<f64> {
    fn parts(series: &str) -> (&str, Vec<&str>) {
        let mut parts = series.split(['{', ',', '}']).filter(|part| !part.is_empty());
        (parts.next().unwrap_or_default(), parts.collect())
    }
    let (wanted_name, wanted_labels) = parts(selector);
    let values = metrics.lines().filter_map(|line| {
        let (series, value) = line.rsplit_once(' ')?;
        let (name, labels) = parts(series);
        let wanted =
            name == wanted_name && wanted_labels.iter().all(|label| labels.contains(label));
        wanted.then(|| value.parse::<f64>().unwrap())
    });
    values.reduce(|total, value| total + value)
}
