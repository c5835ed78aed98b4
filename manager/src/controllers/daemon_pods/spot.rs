//! What the decisions are given, and what they give.

use std::{sync::Arc, time::Duration};

use bothy_api::daemon_set::Record;
use serde_json::Value;

use super::{placement::Fit, set::DaemonSet};
use crate::cache::{Node, Pod};

/// A DaemonSet, and the revision that its template is.
pub struct Goal<'a> {
    pub set: &'a DaemonSet,
    pub hash: &'a str,
    /// Whether anything answers a request for images.
    pub can_pull: bool,
}

impl Goal<'_> {
    /// By Kubernetes' rule: a new release of it may give one template another hash.
    pub fn is_met_by(&self, pod: &Pod) -> bool {
        let generation = &self.set.template_generation;
        pod.daemon.hash == self.hash
            || !generation.is_empty() && pod.daemon.generation == *generation
    }
}

/// One node, and what a DaemonSet has on it.
#[derive(Clone, Debug)]
pub struct Spot {
    pub node: Arc<Node>,
    pub fit: Fit,
    pub pods: Vec<Arc<Pod>>,
    pub record: Option<Record>,
    /// Whether its one pod has been Ready for long enough. Looked up only where that matters.
    pub is_steady: bool,
}

impl Spot {
    /// The pods that neither have ended nor are about to.
    pub fn live(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().map(|pod| &**pod).filter(|pod| !pod.is_terminating && !pod.is_finished)
    }

    /// The live pod, unless there is none or several.
    pub fn pod(&self) -> Option<&Pod> {
        self.live().next().filter(|_| self.live().count() == 1)
    }

    /// Whether kubelet reports, if only that the node is not ready.
    pub fn is_heard(&self) -> bool {
        !self.node.is_vouched_for()
            && self.node.ready.as_ref().is_some_and(|ready| ready.status != "Unknown")
    }
}

/// One write, on one node's behalf.
#[derive(Clone, Debug, PartialEq)]
pub enum Step<'a> {
    /// Sets the node's record, or takes it away.
    Record(Option<Record>),
    /// Changes a pod's conditions by these items of a strategic merge patch.
    Note(&'a Pod, Vec<Value>),
    Delete(&'a Pod),
    /// Deletes it, having noted on it that this revision is the reason.
    Replace(&'a Pod, String),
    /// Sets this record, and puts a pod of its current revision in place of the node's others.
    Restore(Record),
    /// Lets such a pod be scheduled.
    Ungate(&'a Pod),
}

/// What a node may be waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wait {
    /// A new pod's images.
    Images,
    /// The new pod to turn Ready.
    NewPod,
    /// The pod of a rollback's so-manieth try to appear.
    Restored(u8),
    /// That pod to turn Ready.
    OldPod,
}

/// Tells how long each decision for a node in a row has asked about the same [`Wait`].
pub type Clock<'a> = &'a dyn Fn(&Spot, Wait) -> Duration;
