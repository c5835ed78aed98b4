//! What is on a node's disk before its first boot.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use nix::sys::resource::{Resource, getrlimit};
use serde_json::{Value, json};

use super::{Registry, Site, run, script};
use crate::{User, programs, scratch};

/// What runs on a node.
pub(super) const PROGRAMS: [&str; 7] =
    ["containerd", "containerd-shim-runc-v2", "ctr", "iptables", "kube-proxy", "kubelet", "runc"];

const THROUGH_THE_HUB: &str = "apiVersion: v1
kind: Config
clusters: [{name: hub, cluster: {server: 'http://127.0.0.1:10261'}}]
contexts: [{name: hub, context: {cluster: hub}}]
current-context: hub
";

pub(super) fn cni_plugins() -> Option<&'static str> {
    ["/usr/lib/cni", "/opt/cni/bin"].into_iter().find(|dir| Path::new(dir).join("bridge").exists())
}

/// What tells one node from another.
pub(super) struct Settings {
    pub name: String,
    /// The node is 10.200.0.N, and its pods are in 10.244.N.0/24.
    pub number: u8,
    pub with_agent: bool,
    pub kubelet_gates: Vec<String>,
    /// kubelet renews, reports and syncs no more often than by default.
    pub default_pace: bool,
    /// What runs under the agent's name.
    pub program: PathBuf,
}

/// Fills `var` and `kubernetes`, which the node mounts as `/var` and `/etc/kubernetes`.
pub(super) fn install(site: &Site, node: &Settings, home: &Path) {
    for dir in ["kubernetes/bin", "kubernetes/cni", "kubernetes/manifests", "var/lib", "var/log"] {
        fs::create_dir_all(home.join(dir)).unwrap();
    }
    symlink("/run", home.join("var/run")).unwrap();
    symlink(script("teardown"), home.join("teardown")).unwrap();

    let etc = home.join("kubernetes");
    for name in PROGRAMS {
        symlink(programs::find(name), etc.join("bin").join(name)).unwrap();
    }
    // A copy, so that a rebuild does not change the node in the middle of a test.
    fs::copy(&node.program, etc.join("bin/bothy-agent")).unwrap();
    write_images(&etc);
    let hosts = etc.join("registries").join(Registry::HOST);
    fs::create_dir_all(&hosts).unwrap();
    fs::write(
        hosts.join("hosts.toml"),
        format!("server = \"http://{0}\"\n[host.\"http://{0}\"]\n", Registry::HOST),
    )
    .unwrap();

    let upstream =
        |user: &User| fs::read_to_string(site.cluster.kubeconfig_at(user, &site.url())).unwrap();
    let client = |user| if node.with_agent { THROUGH_THE_HUB.into() } else { upstream(&user) };
    for (name, text) in [
        ("ca.crt", site.cluster.ca()),
        ("upstream.conf", upstream(&User::node(&node.name))),
        ("kubelet.conf", client(User::node(&node.name))),
        ("kube-proxy.conf", client(User::new("system:kube-proxy", &[]))),
        ("kubelet.yaml", kubelet(node).to_string()),
        ("containerd.toml", containerd()),
        ("cni/pods.conflist", pod_network(node.number).to_string()),
    ] {
        fs::write(etc.join(name), text).unwrap();
    }
}

/// Writes `images.tar`.
pub(super) fn write_images(dir: &Path) {
    let architecture = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    run(scratch::command(script("image")).arg(architecture).current_dir(dir));
}

fn kubelet(node: &Settings) -> Value {
    // Quicker than the defaults, to keep tests short.
    let (lease, status, sync) =
        if node.default_pace { (40, "10s", "1m") } else { (12, "3s", "3s") };
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "featureGates": Value::from_iter(node.kubelet_gates.iter().map(|gate| (gate, true))),
        "staticPodPath": "/etc/kubernetes/manifests",
        "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/ca.crt"}},
        // Nothing serves it, but without one kubelet complains about every pod.
        "clusterDNS": ["10.96.0.10"],
        "nodeLeaseDurationSeconds": lease,
        "nodeStatusUpdateFrequency": status,
        // Left out, it would follow the line above.
        "nodeStatusReportFrequency": if node.default_pace { "5m" } else { status },
        "syncFrequency": sync,
        // The defaults need CAP_SYS_RESOURCE.
        "oomScoreAdj": 0,
        "maxOpenFiles": getrlimit(Resource::RLIMIT_NOFILE).unwrap().1,
        // The disk and memory are the host's, and a collected image cannot be pulled again.
        "failSwapOn": false,
        "evictionHard": {"memory.available": "1Mi"},
        "imageGCHighThresholdPercent": 100,
        "volumePluginDir": "/var/lib/kubelet/flexvolume",
    })
}

fn containerd() -> String {
    format!(
        r#"version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
cni = {{bin_dir = "{}", conf_dir = "/etc/kubernetes/cni"}}
registry = {{config_path = "/etc/kubernetes/registries"}}
"#,
        cni_plugins().unwrap()
    )
}

fn pod_network(number: u8) -> Value {
    let subnet = format!("10.244.{number}.0/24");
    let ipam = json!({"type": "host-local", "subnet": subnet, "routes": [{"dst": "0.0.0.0/0"}]});
    json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [
        {"type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true, "ipam": ipam},
        {"type": "portmap", "capabilities": {"portMappings": true}},
    ]})
}
