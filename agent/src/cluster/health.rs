//! From the results of health checks to the condition Ready.

use std::time::Duration;

use tokio::time::Instant;

/// How long checks must agree before Ready follows them.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds {
    pub success: Duration,
    pub failure: Duration,
}

/// The result of one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Ready,
    NotReady,
    Unreachable,
    /// The member rejects the agent's credentials.
    Rejected,
    /// The member answers, but no replica is known to act in it.
    Leaderless,
}

impl Health {
    /// The reason and the message. They quote no error, whose wording could change with each check.
    pub fn explain(self) -> (&'static str, &'static str) {
        match self {
            Self::Ready => ("ClusterReady", "the member's API server is ready"),
            Self::NotReady => ("ClusterNotReady", "the member's API server says it is not ready"),
            Self::Unreachable => ("ClusterNotReachable", "the member's API server does not answer"),
            Self::Rejected => {
                ("StatusCollectionFailed", "the member rejects the agent's credentials")
            }
            Self::Leaderless => {
                ("StatusCollectionFailed", "the agent cannot hold its Lease in the member")
            }
        }
    }
}

/// The checks in a row that all passed, or all failed for whatever cause.
#[derive(Clone, Copy, Debug)]
pub struct Streak {
    latest: Health,
    since: Instant,
    length: Duration,
    /// Whether no check has said otherwise.
    unbroken: bool,
}

impl Streak {
    pub fn after(before: Option<Self>, latest: Health, now: Instant) -> Self {
        match before {
            Some(before) if (before.latest == Health::Ready) == (latest == Health::Ready) => {
                Self { latest, length: now - before.since, ..before }
            }
            _ => Self { latest, since: now, length: Duration::ZERO, unbroken: before.is_none() },
        }
    }

    /// What to report, given the status of the published condition. None leaves that as it is.
    pub fn verdict(&self, published: Option<&str>, thresholds: Thresholds) -> Option<Health> {
        let wait = match (published, self.latest == Health::Ready) {
            (Some("True"), false) => thresholds.failure,
            (Some("False"), true) => thresholds.success,
            // Unknown speaks of the link, so what the member did meanwhile counts.
            (Some("Unknown"), true) if !self.unbroken => thresholds.success,
            _ => Duration::ZERO,
        };
        (self.length >= wait).then_some(self.latest)
    }
}
