//! The agent or YurtHub, set up alike: a node that has joined, with its certificates in place.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::signal::Signal;
use tempfile::TempDir;

use crate::process::{Process, cpu, memory, tail};
use crate::{Api, Cluster, MeteredDisk, User, programs, scratch, temp_dir};

const SERVING_NAMES: [&str; 7] = [
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
    "10.96.0.1",
    "127.0.0.1",
    "169.254.2.1",
];

/// A hub's program, flags and state. It takes the default ports, so it runs only in a
/// [`Network`](crate::Network) or on a [`Node`](crate::Node).
pub struct Joined {
    /// It holds all that the hub stores.
    pub disk: MeteredDisk,
    pub(crate) program: PathBuf,
    /// Without `--node-name` and `--server-addr`.
    pub(crate) flags: Vec<String>,
    node: String,
    url: String,
}

impl Joined {
    /// The pool of every such node. Its nodes are read from NodeBuckets.
    pub const POOL: &str = "site";

    /// Installs `yurthub` on `disk`, or without one the agent, to reach `cluster` at `url`.
    pub fn new(
        yurthub: Option<&Path>,
        disk: MeteredDisk,
        cluster: &Cluster,
        url: &str,
        node: &str,
    ) -> Self {
        let root = disk.path.join("state");
        fs::create_dir_all(root.join("pki")).unwrap();
        let write = |name: &str, text: String| {
            fs::write(root.join(name), text).unwrap();
            root.join(name).display().to_string()
        };
        let kubeconfig = |user| fs::read_to_string(cluster.kubeconfig_at(user, url)).unwrap();
        let (kubelet, root) = (User::node(node), root.display());
        let serving = cluster.serving_credential(&kubelet, &SERVING_NAMES);
        let mut flags = vec![
            format!("--root-dir={root}"),
            format!("--nodepool-name={}", Self::POOL),
            "--enable-pool-service-topology".into(),
        ];
        if yurthub.is_some() {
            let groups = ["openyurt:yurthub", "system:nodes"];
            let user = User::new(&format!("system:node:{node}"), &groups);
            write("pki/yurthub-current.pem", cluster.credential(&user));
            write("pki/yurthub-server-current.pem", serving);
            flags.push(format!("--bootstrap-file={}", write("yurthub.conf", kubeconfig(&user))));
            flags.push(format!("--disk-cache-path={root}/cache"));
            flags.push(format!("--discovery-token-ca-cert-hash={}", cluster.ca_pin()));
            // Each spares it some work. The address is that of its port for other hubs.
            let least = ["--v=0", "--profiling=false", "--enable-dummy-if=false"];
            flags.extend(least.into_iter().chain(["--node-ip=127.0.0.1"]).map(String::from));
        } else {
            write("pki/serving.pem", serving);
            flags.push(format!("--node-kubeconfig={}", write("node.conf", kubeconfig(&kubelet))));
        }
        let program = yurthub.unwrap_or_else(|| programs::agent()).into();
        Self { disk, program, flags, node: node.into(), url: url.into() }
    }

    /// Runs it alone in `network`, with the host's `/var/lib` hidden. Returns before it listens.
    pub fn spawn(&self, _network: &crate::Network) -> HubProcess {
        let (dir, mut command) = (temp_dir(), scratch::command("unshare"));
        // YurtHub writes there whatever its flags say.
        let script = r#"mount -t tmpfs none /var/lib && exec "$0" "$@""#;
        command.args(["--mount", "sh", "-c", script]).arg(&self.program).args(&self.flags);
        command.args(["--node-name", &self.node, "--server-addr", &self.url]);
        if self.program == programs::agent() {
            command.arg("--manifest-dir").arg(dir.path().join("manifests"));
            command.arg("--cri-socket").arg(dir.path().join("cri.sock"));
        }
        let process = Process::new("hub", command, dir.path());
        process.spawn();
        HubProcess { process, _dir: dir }
    }
}

/// A [`Joined`] hub that runs. The end of its log is shown if the test fails.
pub struct HubProcess {
    process: Process,
    _dir: TempDir,
}

impl HubProcess {
    /// Its plain port.
    pub const ADDRESS: &str = "127.0.0.1:10261";

    /// A client of its plain port.
    pub fn api(&self) -> Api {
        Api::plain(&format!("http://{}", Self::ADDRESS))
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(self) {
        self.process.signal(Signal::SIGTERM);
        self.process.exit().await;
    }

    /// The most resident memory that it has had, in bytes.
    pub fn peak_rss(&self) -> u64 {
        memory(self.pid(), "VmHWM")
    }

    /// Its processor time.
    pub fn cpu(&self) -> Duration {
        cpu(self.pid())
    }

    /// The last lines of its log.
    pub fn last_words(&self) -> String {
        tail(self.process.log(), 20)
    }

    fn pid(&self) -> u32 {
        self.process.pid().expect("the hub is not running")
    }
}

impl Drop for HubProcess {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.last_words());
        }
    }
}
