//! What is kept of the pods that are upgraded: mirror pods, and those of the controllers in `OWNERS`.

use bothy_api::static_set;
use serde::Deserialize;

use super::{
    Cached, Source, Version,
    daemon_pod::{Affinity, Daemon, Labels, ROLLBACK_GATE, Status},
};

/// A YurtStaticSet's own pods are yurt-manager's upgrade workers.
const OWNERS: [&str; 2] = ["DaemonSet", "YurtStaticSet"];

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub version: Version,
    /// Its node, or the one that a DaemonSet's pod has yet to be scheduled to.
    pub node: String,
    /// Its group: `DaemonSet/UID`, or else its YurtStaticSet's `NAMESPACE/NAME`, which need not exist.
    pub family: Option<String>,
    pub is_mirror: bool,
    pub is_terminating: bool,
    /// Whether it has succeeded or failed.
    pub is_finished: bool,
    pub has_failed: bool,
    pub is_ready: bool,
    /// Empty if it has none.
    pub static_hash: String,
    /// What `PodNeedUpgrade` says, if it is there.
    pub needs_upgrade: Option<bool>,
    /// Empty unless it is a DaemonSet's.
    pub daemon: Daemon,
}

impl Pod {
    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name)
    }
}

impl Cached for Pod {
    const SOURCE: Source = Source::BuiltIn("/api/v1/pods");

    fn group(&self) -> Option<&str> {
        self.family.as_deref()
    }

    fn is_wanted(&self) -> bool {
        self.family.is_some()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: String,
    resource_version: Version,
    creation_timestamp: Option<String>,
    deletion_timestamp: Option<String>,
    labels: Labels,
    annotations: Annotations,
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Annotations {
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<String>,
    #[serde(rename = "openyurt.io/static-pod-hash")]
    static_hash: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    kind: String,
    name: String,
    uid: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    affinity: Affinity,
    scheduling_gates: Vec<Gate>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Gate {
    name: String,
}

impl From<Whole> for Pod {
    fn from(Whole { metadata, spec, status }: Whole) -> Self {
        let condition = |kind| status.conditions.iter().find(|one| one.kind == kind);
        let holds = |kind| condition(kind).map(|one| one.status == "True");
        let is_mirror = metadata.annotations.mirror.is_some();
        let of_set = |set: &str| format!("{}/{set}", metadata.namespace);
        let mut owners = metadata.owner_references.iter();
        let family = match owners.find(|one| one.controller && OWNERS.contains(&&*one.kind)) {
            _ if is_mirror => static_set::set_of(&metadata.name, &spec.node_name).map(of_set),
            Some(owner) if owner.kind == "DaemonSet" => Some(format!("DaemonSet/{}", owner.uid)),
            owner => owner.map(|owner| of_set(&owner.name)),
        };
        let (mut node, mut daemon) = (spec.node_name, Daemon::default());
        if family.as_ref().is_some_and(|family| family.starts_with("DaemonSet/")) {
            daemon = Daemon::new(metadata.labels, metadata.creation_timestamp.as_deref(), &status);
            daemon.is_gated = spec.scheduling_gates.iter().any(|gate| gate.name == ROLLBACK_GATE);
            if node.is_empty() {
                node = spec.affinity.target().unwrap_or_default().into();
            }
        }
        Self {
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            node,
            family,
            is_mirror,
            is_terminating: metadata.deletion_timestamp.is_some(),
            is_finished: matches!(&*status.phase, "Succeeded" | "Failed"),
            has_failed: status.phase == "Failed",
            is_ready: holds("Ready") == Some(true),
            static_hash: metadata.annotations.static_hash,
            needs_upgrade: holds("PodNeedUpgrade"),
            daemon,
        }
    }
}
