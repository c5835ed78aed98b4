//! A real node: the agent, containerd, kubelet and kube-proxy, in namespaces of their own.

use std::fs;
use std::future::poll_fn;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::pin::pin;

use anyhow::{Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

use super::files::{self, Settings};
use super::network::Visit;
use super::{GATEWAY, Site, ip, run, script};
use crate::process::{Process, memory, read_log, tail};
use crate::{Api, BootstrapToken, Cluster, Joined, eventually, programs, scratch, temp_dir};

/// The settings of a [`Node`].
#[must_use]
pub struct NodeBuilder<'a> {
    site: &'a Site,
    settings: Settings,
    credentials: Vec<String>,
    agent_flags: Vec<String>,
    labels: Vec<String>,
}

impl<'a> NodeBuilder<'a> {
    pub(super) fn new(site: &'a Site, name: &str, number: u8) -> Self {
        Self {
            site,
            settings: Settings {
                name: name.into(),
                number,
                with_agent: true,
                kubelet_gates: Vec::new(),
                default_pace: false,
                program: programs::agent().into(),
            },
            credentials: vec!["--node-kubeconfig=/etc/kubernetes/upstream.conf".into()],
            agent_flags: Vec::new(),
            labels: Vec::new(),
        }
    }

    /// Points kubelet and kube-proxy straight at the API server.
    pub fn without_agent(mut self) -> Self {
        self.settings.with_agent = false;
        self
    }

    /// Gives the agent a join token in place of a kubeconfig.
    pub fn joining(mut self, token: &BootstrapToken) -> Self {
        let pin = format!("--discovery-token-ca-cert-hash={}", self.site.cluster.ca_pin());
        self.credentials = vec![format!("--join-token={token}"), pin];
        self
    }

    /// Runs this hub as the agent, and kubelet at its default pace.
    pub fn behind(mut self, hub: &Joined) -> Self {
        (self.settings.program, self.settings.default_pace) = (hub.program.clone(), true);
        Self { credentials: hub.flags.clone(), ..self }
    }

    /// Passes a flag to the agent.
    pub fn agent_flag(mut self, flag: &str) -> Self {
        self.agent_flags.push(flag.into());
        self
    }

    /// Has kubelet register the node with this label.
    pub fn label(mut self, name: &str, value: &str) -> Self {
        self.labels.push(format!("{name}={value}"));
        self
    }

    /// Switches on one of kubelet's feature gates.
    pub fn kubelet_gate(mut self, gate: &str) -> Self {
        self.settings.kubelet_gates.push(gate.into());
        self
    }

    /// Boots it and waits until the control plane has it as Ready.
    pub async fn start(self) -> Node<'a> {
        let node = self.assemble(false);
        node.power_on().await;
        node.ready().await;
        node
    }

    /// Boots a machine that runs containerd, and whatever services are then enabled with [`Node::shell`].
    /// Its changes to `/etc` and `/usr` outlast a reboot, and its `systemctl` is a stand-in.
    pub async fn start_bare(self) -> Node<'a> {
        let node = self.without_agent().assemble(true);
        symlink(script("systemctl"), node.path("/etc/kubernetes/bin/systemctl")).unwrap();
        node.power_on().await;
        let booted = format!("/proc/{}/root/run/booted", node.pid());
        node.machine.until(async || fs::metadata(&booted)).await;
        node
    }

    fn assemble(self, with_services: bool) -> Node<'a> {
        let Self { site, settings, credentials, agent_flags, labels } = self;
        let home = temp_dir();
        files::install(site, &settings, home.path());

        let address = format!("10.200.0.{}", settings.number);
        let mut command = scratch::command(script("machine"));
        command.current_dir(&home).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("NODE_LABELS", labels.join(",")).args([&settings.name, &address, GATEWAY]);
        command.envs(with_services.then_some(("NODE_SERVICES", "1")));
        if settings.with_agent {
            command.args(["--node-name", &settings.name, "--server-addr", &site.url()]);
            command.args(credentials).args(agent_flags);
        }
        let machine = Process::new("console", command, home.path());
        Node { site, settings, address, machine, home }
    }
}

/// A node of a [`Site`]. The ends of its logs are shown if the test fails.
pub struct Node<'a> {
    site: &'a Site,
    settings: Settings,
    address: String,
    machine: Process,
    home: TempDir,
}

impl Node<'_> {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.settings.name
    }

    /// Its IP address.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Its control plane.
    pub fn cluster(&self) -> &Cluster {
        &self.site.cluster
    }

    /// Silently drops every packet between the node and the control plane. A cut outlasts a reboot.
    pub fn cut(&self) {
        self.drop_rules("--append");
    }

    /// Routes the control plane to this node's pods, and through its kube-proxy to Services.
    pub fn open_to_control_plane(&self) {
        for network in [&format!("10.244.{}.0/24", self.settings.number), "10.96.0.0/16"] {
            ip(&format!("route replace {network} via {}", self.address));
        }
    }

    /// Loads the images of an archive into containerd.
    pub fn import(&self, archive: &std::path::Path) {
        let socket = format!("--address=/proc/{}/root/run/containerd/containerd.sock", self.pid());
        let words = [&socket, "--namespace=k8s.io", "images", "import"];
        run(scratch::command(programs::find("ctr")).args(words).arg(archive));
    }

    /// Ends the cut.
    pub fn heal(&self) {
        self.drop_rules("--delete");
    }

    /// [`power_off`](Self::power_off), then [`power_on`](Self::power_on).
    pub async fn reboot(&self) {
        self.power_off();
        self.power_on().await;
    }

    /// Kills every process on the node at once. Unlike a power cut, this keeps writes that were never synced.
    pub fn power_off(&self) {
        // The cable goes first, so that the control plane is not told of the connections' end.
        ip(&format!("link delete dev {}", self.name()));
        self.halt();
    }

    /// Starts a boot, with an empty `/run` and a new boot ID. Returns before anything listens.
    pub async fn power_on(&self) {
        let powered = self.home.path().join("powered");
        self.machine.spawn();
        self.machine.until(async || fs::remove_file(&powered)).await;
        let (name, number, pid) = (self.name(), self.settings.number, self.pid());
        let peer = format!("name eth0 address 02:00:00:00:00:{number:02x} netns {pid}");
        ip(&format!("link add name {name} master wan up type veth peer {peer}"));
    }

    /// Waits until the control plane has heard from this boot of the node that it is Ready.
    pub async fn ready(&self) {
        let path = format!("/proc/{}/root/proc/sys/kernel/random/boot_id", self.pid());
        let ready = async || {
            let status = self.status().await?;
            let boot = fs::read_to_string(&path)?;
            ensure!(status["nodeInfo"]["bootID"] == boot.trim(), "the status of an earlier boot");
            ensure!(readiness(&status) == "True", "{}", status["conditions"]);
            Ok(())
        };
        self.machine.until(ready).await;
    }

    /// Waits until the control plane has noticed that the node is gone.
    pub async fn missed(&self) {
        let missed = async || self.status().await.is_ok_and(|now| readiness(&now) == "Unknown");
        eventually("the control plane to miss the node", missed).await;
    }

    /// Runs a future on the node's network: its connections, and the commands it starts, come from the node.
    pub async fn inside<T>(&self, future: impl Future<Output = T>) -> T {
        let (pid, mut future) = (self.pid(), pin!(future));
        poll_fn(|context| {
            let _visit = Visit::namespace_of(pid);
            future.as_mut().poll(context)
        })
        .await
    }

    /// Runs a bash script as root on a [bare](NodeBuilder::start_bare) node. Either way, gives all that it printed.
    pub async fn shell(&self, script: &str) -> Result<String, String> {
        let mut command = scratch::command(programs::find("nsenter"));
        command.args(["--all", "--target", &self.init().expect("the node is off").to_string()]);
        let script = format!("exec 2>&1; PATH=/etc/kubernetes/bin:$PATH\n{script}");
        command.args(["bash", "-euc", &script]);
        let output = tokio::process::Command::from(command).output().await.unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
        if output.status.success() { Ok(printed) } else { Err(printed) }
    }

    /// The body of a successful GET that the node makes.
    pub async fn fetch(&self, host: &str, port: u16, path: &str) -> Result<String> {
        let request = Api::plain(&format!("http://{host}:{port}")).request("GET", path);
        // A connection made before its forwarding rule exists would wait for ever.
        let limited = tokio::time::timeout(std::time::Duration::from_secs(2), request.try_send());
        Ok(self.inside(limited).await??.success()?.text())
    }

    /// Waits until all that the agent has answered so far is on disk.
    pub async fn committed(&self) {
        eventually("the agent to commit", async || {
            let metrics = self.fetch("127.0.0.1", 10267, "/metrics").await;
            metrics.is_ok_and(|page| page.contains("bothy_store_unsaved{store=\"hub\"} 0\n"))
        })
        .await;
    }

    /// All that `bothy-agent`, `containerd`, `kubelet` or `kube-proxy` has printed, over all boots.
    pub fn log(&self, program: &str) -> String {
        read_log(&self.home.path().join(format!("var/log/{program}.log")))
    }

    /// The agent's resident memory, in bytes.
    pub fn agent_rss(&self) -> u64 {
        memory(self.pid_of("bothy-agent").expect("the agent is not running"), "VmRSS")
    }

    /// The most that [`agent_rss`](Self::agent_rss) has been.
    pub fn agent_peak_rss(&self) -> u64 {
        memory(self.pid_of("bothy-agent").expect("the agent is not running"), "VmHWM")
    }

    /// Whether this boot's `bothy-agent`, `containerd`, `kubelet` or `kube-proxy` is alive.
    pub fn runs(&self, program: &str) -> bool {
        self.pid_of(program).is_some()
    }

    /// Kills the agent, deletes its state and starts it again, under a kubelet that runs on.
    pub async fn wipe_agent(&self) {
        self.kill("bothy-agent").await;
        fs::remove_dir_all(self.path("/var/lib/bothy")).unwrap();
        self.restart("bothy-agent").await;
    }

    /// Ends `bothy-agent`, `containerd` or `kubelet` with SIGKILL. Containers run on.
    pub async fn kill(&self, program: &str) {
        signal(self.pid_of(program), Signal::SIGKILL);
        eventually(&format!("{program} to end"), async || !self.runs(program)).await;
    }

    /// Undoes [`kill`](Self::kill), but not of kubelet. Returns before the program listens.
    pub async fn restart(&self, program: &str) {
        signal(
            self.init(),
            if program == "containerd" { Signal::SIGUSR2 } else { Signal::SIGUSR1 },
        );
        eventually(&format!("{program} to start"), async || self.runs(program)).await;
    }

    /// Where the test finds one of the node's files under `/var` or `/etc/kubernetes`.
    pub fn path(&self, path: &str) -> PathBuf {
        self.home.path().join(path.trim_start_matches("/etc").trim_start_matches('/'))
    }

    /// Where the test finds kubelet's directory of static pods.
    pub fn manifest_dir(&self) -> PathBuf {
        self.path("/etc/kubernetes/manifests")
    }

    fn pid_of(&self, program: &str) -> Option<u32> {
        children(self.init()?).into_iter().find(|pid| {
            fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name.trim() == program)
        })
    }

    async fn status(&self) -> Result<Value> {
        let path = format!("/api/v1/nodes/{}", self.name());
        Ok(self.cluster().admin().try_get(&path).await?["status"].take())
    }

    /// A process in the node's network and mount namespaces.
    fn pid(&self) -> u32 {
        self.machine.pid().expect("the node is off")
    }

    /// The node's process 1, by the host's numbering.
    fn init(&self) -> Option<u32> {
        children(self.machine.pid()?).first().copied()
    }

    fn halt(&self) {
        // The kernel ends every process of a PID namespace with the first.
        if let Some(init) = self.init() {
            kill(Pid::from_raw(init.cast_signed()), Signal::SIGKILL).ok();
        }
        self.machine.kill();
        run(scratch::command("sh").arg(self.home.path().join("teardown")));
    }

    fn drop_rules(&self, action: &str) {
        for (chain, end) in [("INPUT", "--source"), ("OUTPUT", "--destination")] {
            let rule = ["--wait", action, chain, end, &self.address, "--jump", "DROP"];
            run(scratch::command(programs::find("iptables")).args(rule));
        }
    }
}

impl Drop for Node<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", tail(self.machine.log(), 10));
            let logs =
                [("containerd", 5), ("kube-proxy", 15), ("kubelet", 40), ("bothy-agent", 40)];
            for (program, lines) in logs {
                let path = self.home.path().join(format!("var/log/{program}.log"));
                eprintln!("{}", tail(&path, lines));
            }
        }
        self.halt();
    }
}

fn signal(pid: Option<u32>, signal: Signal) {
    kill(Pid::from_raw(pid.expect("it is not running").cast_signed()), signal).unwrap();
}

fn readiness(status: &Value) -> &str {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    let ready = conditions.find(|condition| condition["type"] == "Ready");
    ready.and_then(|condition| condition["status"].as_str()).unwrap_or_default()
}

fn children(pid: u32) -> Vec<u32> {
    let list = fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap_or_default();
    list.split_whitespace().map(|child| child.parse().unwrap()).collect()
}
