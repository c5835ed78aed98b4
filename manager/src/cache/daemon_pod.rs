//! What is kept of a DaemonSet's pod, besides what all pods have.

use bothy_api::daemon_set::{
    IMAGE_READY, NEED_UPGRADE, PULL_FAILED, PULLING, REPLACED, REQUEST, message, revision_in,
};
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;

/// The scheduling gate that holds a rollback's pod until the pod that it replaces has stopped.
pub const ROLLBACK_GATE: &str = "bothy.dev/rollback";
/// Of what kubelet says: it goes into a Node's annotation.
const MAX_CAUSE: usize = 400;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Daemon {
    pub hash: String,
    /// That of the template from which it was made.
    pub generation: String,
    /// In Unix seconds, by the API server's clock.
    pub created: i64,
    pub is_gated: bool,
    /// kubelet's last word. Unlike Ready, the node controller leaves it alone.
    pub containers_are_ready: bool,
    /// Since when, by the node's clock.
    pub ready_since: i64,
    /// How often the container that ends most has ended.
    pub exits: u32,
    /// Whether kubelet is still preparing a container, which includes pulling its image.
    pub is_creating: bool,
    /// What kubelet or the scheduler holds against it. Empty if nothing.
    pub trouble: String,
    pub offer: Option<Condition>,
    pub image: Option<Condition>,
    pub request: Option<Condition>,
    /// The revision for which a rolling update deletes it. Empty if none does.
    pub successor: String,
}

/// Where a revision's images stand on a pod's node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Images<'a> {
    Asked,
    Pulling,
    Failed(&'a str),
    Pulled,
}

impl Daemon {
    pub(super) fn new(labels: Labels, created: Option<&str>, status: &Status) -> Self {
        let condition = |kind| status.conditions.iter().find(|one| one.kind == kind);
        let ready = condition("ContainersReady").or(condition("Ready"));
        let containers = || status.init_container_statuses.iter().chain(&status.container_statuses);
        let starts = containers().filter_map(|one| one.state.running.as_ref());
        let times = starts.map(|state| &state.started_at).chain(ready.map(|one| &one.since));
        let unscheduled = condition("PodScheduled").filter(|one| one.reason == "Unschedulable");
        let trouble = containers().find_map(Container::trouble);
        let trouble = trouble.or(unscheduled.map(|one| one.message.clone()));
        let is_busy = status.init_container_statuses.iter().any(|one| one.state.running.is_some());
        Self {
            hash: labels.hash,
            generation: labels.generation,
            created: created.and_then(seconds).unwrap_or_default(),
            is_gated: false,
            containers_are_ready: ready.is_some_and(Condition::holds),
            ready_since: times.flatten().filter_map(|time| seconds(time)).max().unwrap_or_default(),
            exits: containers().map(Container::exits).max().unwrap_or_default(),
            is_creating: trouble.is_none() && !is_busy && containers().any(Container::is_creating),
            trouble: clipped(trouble.as_ref().unwrap_or(&status.message)).into(),
            offer: condition(NEED_UPGRADE).cloned(),
            image: condition(IMAGE_READY).cloned(),
            request: condition(REQUEST).cloned(),
            successor: condition(REPLACED).map_or("", Condition::revision).into(),
        }
    }

    /// Nothing, unless `PodImageReady` is about the revision `hash`.
    pub fn images(&self, hash: &str) -> Option<Images<'_>> {
        let image = self.image.as_ref().filter(|image| image.revision() == hash)?;
        let cause = image.message.strip_prefix(&message(hash)).unwrap_or_default();
        Some(match &*image.reason {
            _ if image.holds() => Images::Pulled,
            PULLING => Images::Pulling,
            PULL_FAILED => Images::Failed(clipped(cause.trim_start_matches(": "))),
            _ => Images::Asked,
        })
    }
}

/// A time of the API in Unix seconds.
pub fn seconds(time: &str) -> Option<i64> {
    time.parse().ok().map(Timestamp::as_second)
}

pub fn clipped(cause: &str) -> &str {
    &cause[..cause.floor_char_boundary(MAX_CAUSE)]
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Labels {
    #[serde(rename = "controller-revision-hash")]
    hash: String,
    #[serde(rename = "pod-template-generation")]
    generation: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: String,
    pub message: String,
    pub conditions: Vec<Condition>,
    pub init_container_statuses: Vec<Container>,
    pub container_statuses: Vec<Container>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "lastTransitionTime")]
    pub since: Option<String>,
}

impl Condition {
    pub fn holds(&self) -> bool {
        self.status == "True"
    }

    pub fn revision(&self) -> &str {
        revision_in(&self.message)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    name: String,
    #[serde(rename = "imageID")]
    pub image_id: String,
    restart_count: u32,
    pub state: States,
    last_state: States,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct States {
    pub waiting: Option<State>,
    running: Option<State>,
    terminated: Option<State>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct State {
    pub reason: String,
    message: String,
    exit_code: i32,
    started_at: Option<String>,
}

impl Container {
    pub fn is_creating(&self) -> bool {
        let reason = self.state.waiting.as_ref().map(|state| &*state.reason);
        matches!(reason, Some("ContainerCreating" | "PodInitializing"))
    }

    /// Why it has ended and does not run, or else why it cannot start.
    pub fn trouble(&self) -> Option<String> {
        let name = &self.name;
        if let Some(State { exit_code, .. }) = self.last_exit() {
            return Some(format!("container {name} exited with code {exit_code}"));
        }
        let State { reason, message, .. } = self.state.waiting.as_ref()?;
        (!self.is_creating()).then(|| format!("container {name}: {reason}: {message}"))
    }

    fn last_exit(&self) -> Option<&State> {
        let failed = self.state.terminated.as_ref().filter(|state| state.exit_code != 0);
        failed.or(self.state.waiting.as_ref().and(self.last_state.terminated.as_ref()))
    }

    fn exits(&self) -> u32 {
        self.restart_count.saturating_add(self.last_exit().is_some().into())
    }
}

/// The part of a pod's `affinity` that says which nodes it needs.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<Required>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Required {
    node_selector_terms: Vec<Term>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Term {
    pub match_expressions: Vec<Requirement>,
    /// The only field is `metadata.name`.
    pub match_fields: Vec<Requirement>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Requirement {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

impl Affinity {
    /// The alternatives, if one is required.
    pub fn terms(&self) -> Option<&[Term]> {
        self.node_affinity.required.as_ref().map(|required| &*required.node_selector_terms)
    }

    /// The node that the DaemonSet controller made the pod for.
    pub(super) fn target(&self) -> Option<&str> {
        let mut fields = self.terms()?.iter().flat_map(|term| &term.match_fields);
        fields.find(|field| field.operator == "In")?.values.first().map(String::as_str)
    }
}
