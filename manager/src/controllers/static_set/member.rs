//! Where one node stands with a set's release.

use bothy_api::static_set::{Action, Order, Phase, Report};

/// What is known of a node that has the set's pod or its order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    pub node: String,
    /// Whether the Node is Ready.
    pub is_online: bool,
    /// Whether it asks to be left alone.
    pub is_leaving: bool,
    pub order: Option<Order>,
    /// Whether an order to apply has been sent that `order` may not show yet.
    pub is_promised: bool,
    pub report: Option<Report>,
    pub pod: Option<Mirror>,
    pub worker: Option<Worker>,
    /// Whether all this has been as it is for the settle time.
    pub is_settled: bool,
}

/// A mirror pod.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mirror {
    /// Empty if it has none.
    pub hash: String,
    /// Whether it has the release's hash or, lacking any, the template's fields.
    pub is_current: bool,
    pub is_ready: bool,
}

/// An upgrade worker that yurt-manager has left on the node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Worker {
    Running,
    /// With this release.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// It is no member, or no longer.
    Outside,
    /// The release has failed there.
    Failed,
    /// Its manifest is being changed.
    Upgrading,
    /// It has the release, whose pod is not Ready.
    Unready,
    /// It has not been Ready since it began an upgrade, or soon after. The release may be the cause.
    Lost,
    /// It has the release.
    Done,
    /// It lacks the release, as do those below.
    Offline,
    NoAgent,
    Refused,
    /// It can be upgraded.
    Waiting,
}

impl Standing {
    /// Whether it counts against the limit, whatever its order.
    pub fn is_down(self) -> bool {
        matches!(self, Self::Upgrading | Self::Unready | Self::Lost)
    }
}

impl Member {
    /// `hash` and `retry` are the set's.
    pub fn standing(&self, hash: &str, retry: &str) -> Standing {
        let report = self.managed();
        // The mirror pod is gone for a moment in every upgrade.
        if self.is_leaving || self.pod.is_none() && report.is_none() {
            return Standing::Outside;
        }
        let has_release = self.has_release(hash);
        if report.is_some_and(|report| report.has_failed(hash, retry) && report.hash != hash)
            || self.worker == Some(Worker::Failed) && !has_release
        {
            return Standing::Failed;
        }
        let upgrading = report.filter(|report| report.phase == Phase::Upgrading);
        match (self.is_online, upgrading) {
            (true, Some(_)) => Standing::Upgrading,
            (true, _) if self.worker == Some(Worker::Running) => Standing::Upgrading,
            // A node that an earlier release has silenced must not hold up the corrected one.
            (false, Some(report)) if report.attempted != hash && self.is_settled => {
                Standing::Offline
            }
            (false, Some(_)) => Standing::Lost,
            (false, _) if has_release && self.is_on_probation(hash) => Standing::Lost,
            (true, _) if has_release && !self.is_serving() => Standing::Unready,
            _ if has_release => Standing::Done,
            (false, _) => Standing::Offline,
            _ if self.report.is_none() => Standing::NoAgent,
            _ if report.is_none() => Standing::Refused,
            _ => Standing::Waiting,
        }
    }

    /// The report of an agent that manages the manifest.
    fn managed(&self) -> Option<&Report> {
        self.report.as_ref().filter(|report| report.phase != Phase::Refused)
    }

    /// Whether the manifest is the release's. The agent knows before the mirror pod does.
    pub fn has_release(&self, hash: &str) -> bool {
        let pod = self.pod.as_ref().filter(|pod| pod.is_current);
        match self.managed() {
            Some(report) if !hash.is_empty() && report.hash == hash => true,
            Some(_) => pod.is_some_and(|pod| pod.hash.is_empty()),
            None => pod.is_some(),
        }
    }

    /// Whether the pod of the manifest that is in place is Ready.
    pub fn is_serving(&self) -> bool {
        self.pod.as_ref().is_some_and(|pod| {
            let is_of =
                |report: &Report| pod.hash == report.hash || pod.hash.is_empty() && pod.is_current;
            pod.is_ready && self.managed().is_none_or(is_of)
        })
    }

    /// Whether it could claim an order at any moment.
    pub fn may_apply(&self) -> bool {
        self.is_promised || self.order.as_ref().is_some_and(|order| order.action == Action::Apply)
    }

    /// Whether it was told to apply this release, and has not been well for long since.
    pub fn is_on_probation(&self, hash: &str) -> bool {
        let is_of = |order: &Order| order.action != Action::Stage && order.hash == hash;
        !hash.is_empty() && self.order.as_ref().is_some_and(is_of)
    }

    /// Whether it has an order to apply, and its agent has not said that it is at it.
    pub fn owes_answer(&self) -> bool {
        let is_busy = |report: &Report| matches!(report.phase, Phase::Pulling | Phase::Upgrading);
        self.may_apply() && !self.report.as_ref().is_some_and(is_busy)
    }
}
