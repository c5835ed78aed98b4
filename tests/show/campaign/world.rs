//! What all lanes share: namespaces of this process's own, a control plane, a member, and the records of both.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;

use bothy_tests::{Cluster, Network, Packets, Storm, crd, eventually, repository, temp_dir};
use nix::sched::{CloneFlags, unshare};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::disk::shell;
use super::objects::Kind;
use super::record::Record;

const KINDS: [&str; 4] = [
    "works.work.karmada.io",
    "resourceinterpretercustomizations.config.karmada.io",
    "resourceinterpreterwebhookconfigurations.config.karmada.io",
    "nodepools.apps.openyurt.io",
];

/// A cluster and its history.
pub struct Upstream {
    pub record: Record,
    pub cluster: Cluster,
    /// Held by the lane that restarts or compacts it.
    pub turn: Mutex<()>,
}

pub struct World {
    pub lanes: Vec<String>,
    pub central: Upstream,
    pub member: Upstream,
    pub packets: Packets,
    tally: RefCell<BTreeMap<&'static str, u64>>,
    _network: Network,
}

impl World {
    /// Moves the calling thread, and all that it starts, to a new network and a new mount namespace.
    pub async fn enter(lanes: u32, watch_cache: bool) -> Self {
        let Some(network) = Network::or_skip() else {
            eprintln!("error: this needs root, for its disks and its network namespace");
            std::process::exit(2);
        };
        // The janitor starts with the first directory, and must stay outside to remove the mount points.
        let shares_memory = temp_dir().path().starts_with("/dev/shm");
        unshare(CloneFlags::CLONE_NEWNS).expect("making a mount namespace");
        shell("mount --make-rprivate /", &[]).await;
        if !shares_memory {
            // A killed agent leaves its temporary copies there.
            shell("mount -t tmpfs tmpfs /dev/shm", &[]).await;
        }
        let start = async || {
            let builder = Cluster::builder();
            let cluster = if watch_cache { builder } else { builder.without_watch_cache() };
            let cluster = cluster.start().await;
            Upstream { record: Record::begin(&cluster).await, cluster, turn: Mutex::default() }
        };
        let (central, member) = tokio::join!(start(), start());
        let lanes: Vec<_> = (1..=lanes).map(|number| format!("lane-{number}")).collect();
        install(&central.cluster, &lanes).await;
        for lane in &lanes {
            let namespace = json!({"metadata": {"name": lane}});
            member.cluster.admin().create("/api/v1/namespaces", namespace).await;
        }
        let packets = Packets::new(&network);
        Self { lanes, central, member, packets, tally: RefCell::default(), _network: network }
    }

    /// Adds to one of the figures that the report ends with.
    pub fn count(&self, what: &'static str, amount: u64) {
        *self.tally.borrow_mut().entry(what).or_default() += amount;
    }

    pub fn counted(&self, what: &str) -> u64 {
        self.tally.borrow().get(what).copied().unwrap_or_default()
    }

    pub fn print_tally(&self) {
        println!();
        self.tally.borrow().iter().for_each(|(what, count)| println!("{count:>9}  {what}"));
    }
}

async fn install(central: &Cluster, lanes: &[String]) {
    let file = |path: &str| fs::read_to_string(repository().join("deploy").join(path)).unwrap();
    // One member cannot register under several names.
    let cluster = (lanes.len() == 1).then_some("clusters.cluster.karmada.io");
    let kinds = KINDS.into_iter().chain(cluster).map(|kind| file(&format!("crds/{kind}.yaml")));
    let mut documents: Vec<_> = kinds.chain([file("rbac/node.yaml")]).collect();
    documents.push(crd("campaign.example/v1", "Widget").to_string());
    for lane in lanes {
        documents.push(file("rbac/member.yaml").replace("member1", lane));
        documents.extend(node(lane).iter().chain([&Storm::level(lane)]).map(Value::to_string));
    }
    let apply = ["apply", "--server-side", "--validate=false", "-f", "-"];
    central.kubectl().run_with_input(&apply, &documents.join("\n---\n")).await;
    for path in Kind::ALL.map(|kind| kind.path(&lanes[0])) {
        eventually(&path, async || central.admin().try_get(&path).await).await;
    }
}

/// A lane's Node, and its namespace, in which the node may also read ConfigMaps and Widgets.
fn node(lane: &str) -> [Value; 4] {
    let (rbac, metadata) =
        ("rbac.authorization.k8s.io/v1", json!({"namespace": lane, "name": lane}));
    let rule = json!({
        "apiGroups": ["", "campaign.example"],
        "resources": ["configmaps", "widgets"],
        "verbs": ["get", "list", "watch"],
    });
    [
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": lane}}),
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": lane}}),
        json!({"apiVersion": rbac, "kind": "Role", "metadata": metadata, "rules": [rule]}),
        json!({
            "apiVersion": rbac, "kind": "RoleBinding", "metadata": metadata,
            "roleRef": {"kind": "Role", "name": lane},
            "subjects": [{"kind": "User", "name": format!("system:node:{lane}")}],
        }),
    ]
}
