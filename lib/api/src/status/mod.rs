//! What the agent says of itself, and where. `docs/status.md` is the manual.

pub mod cache;
mod outline;

use serde::{Deserialize, Serialize};

use crate::ota::Upgrade;
pub use outline::{Mood, Section, size};

/// Answers with a [`Status`].
pub const STATUS: &str = "/v1/status";
/// The same as a web page.
pub const PAGE: &str = "/status";
/// Answers with a list of [`Check`]s.
pub const DOCTOR: &str = "/v1/doctor";
/// A POST has the node renew its certificates now.
pub const RENEW: &str = "/v1/renew";

/// The state of one agent. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The agent's release.
    pub version: String,
    /// The present by the agent's clock, in the form of RFC 3339 like all times here.
    pub time: String,
    /// How long the agent has run.
    pub uptime_seconds: u64,
    /// The node role, if it is on.
    pub node: Option<Node>,
    /// The member role, if it is on.
    pub member: Option<Member>,
}

/// The node role.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    /// The Node's name.
    pub name: String,
    /// The plain port, as `IP:PORT`.
    pub proxy: String,
    /// Whether its pods and Services would be back after a reboot with the link down.
    pub reboot: Reboot,
    /// The link to the control plane.
    pub link: Link,
    /// `client`, and `serving` unless the TLS port is off.
    pub certificates: Vec<Certificate>,
    /// None on a cloud node.
    pub cache: Option<Cache>,
    /// The pods that are upgraded over the air.
    pub upgrades: Vec<Upgrade>,
    /// Why those are not known.
    pub upgrades_problem: Option<String>,
}

/// The member role.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Member {
    /// The Cluster's name.
    pub name: String,
    /// Whether repairs would go on after a restart with the link down.
    pub reboot: Reboot,
    /// The link to the control plane.
    pub link: Link,
    /// `member`.
    pub certificates: Vec<Certificate>,
    /// Whether this replica leads, or whom it stands by for.
    pub election: String,
    /// Why that is not known.
    pub election_problem: Option<String>,
    /// Why the control plane does not take this member under its name.
    pub conflict: Option<String>,
    /// None unless this replica leads.
    pub works: Option<Works>,
}

/// The answer to "would this survive an offline reboot?".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reboot {
    /// Whether nothing is missing.
    pub survives: bool,
    /// What would keep something from coming back, each as a sentence.
    pub missing: Vec<String>,
    /// What may matter in an outage, and does not decide the answer.
    pub cautions: Vec<String>,
}

impl Reboot {
    /// The answer that follows from what is missing.
    pub fn new(missing: Vec<String>, cautions: Vec<String>) -> Self {
        Self { survives: missing.is_empty(), missing, cautions }
    }
}

/// A link to a control plane.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Link {
    /// `up`, `connecting`, `silent` or `down`.
    pub state: String,
    /// Why it is down.
    pub cause: Option<String>,
    /// The API servers' URLs.
    pub servers: Vec<String>,
    /// Times that it has gone down since the start.
    pub outages: u64,
    /// Since the start, TLS included.
    pub sent_bytes: u64,
    /// Likewise.
    pub received_bytes: u64,
}

/// One of the agent's certificates.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Certificate {
    /// `client`, `serving` or `member`.
    pub name: String,
    /// Whom it names. None without a certificate, as are the times.
    pub subject: Option<String>,
    /// The end of its validity.
    pub expires: Option<String>,
    /// When the agent will renew it. None if someone else must.
    pub renews: Option<String>,
    /// How many the agent has obtained since the start.
    pub renewals: u64,
    /// What is wrong with it, or with its renewal.
    pub problem: Option<String>,
}

/// The hub's cache.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cache {
    /// Stored views.
    pub views: usize,
    /// What counts against the limit.
    pub bytes: u64,
    /// `--cache-size-limit`.
    pub limit_bytes: u64,
    /// Writes of Events that wait for the link.
    pub queued_events: usize,
    /// Whether changes cannot be written to disk.
    pub behind: bool,
}

/// A member's Works.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Works {
    /// How many are stored.
    pub total: usize,
    /// How many of those are applied.
    pub applied: usize,
    /// Whether a watch keeps them current.
    pub synced: bool,
    /// How old they may be.
    pub age_seconds: u64,
    /// Those that are not applied, by name, and at most [`MAX_LINES`].
    pub others: Vec<Work>,
}

/// A Work that is not applied.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// Its name.
    pub name: String,
    /// `pending`, `failed`, `waiting`, `suspended`, `held` or `deleting`.
    pub state: String,
    /// The reason.
    pub detail: String,
}

/// The most Works, and the most missing things, that a status names.
pub const MAX_LINES: usize = 100;

/// One finding of `bothy doctor`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// `node`, `member`, or empty for what they share.
    pub role: String,
    /// Such as `clock` or `dns`.
    pub name: String,
    /// How it went.
    pub result: Outcome,
    /// What was found.
    pub detail: String,
    /// What to do about it. Empty if all is well.
    pub remedy: String,
}

/// How a check went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// All is well.
    Ok,
    /// It could not be made, or does not apply.
    Skipped,
    /// It works for now.
    Warning,
    /// It does not work.
    Failed,
}

impl Check {
    /// A check of no role in particular.
    pub fn new(name: &str, result: Outcome, detail: impl Into<String>, remedy: &str) -> Self {
        let (name, detail, remedy) = (name.into(), detail.into(), remedy.into());
        Self { role: String::new(), name, result, detail, remedy }
    }

    /// One that passed.
    pub fn ok(name: &str, detail: impl Into<String>) -> Self {
        Self::new(name, Outcome::Ok, detail, "")
    }

    /// One that was not made.
    pub fn skipped(name: &str, why: impl Into<String>) -> Self {
        Self::new(name, Outcome::Skipped, why, "")
    }

    /// One that found a risk.
    pub fn warning(name: &str, detail: impl Into<String>, remedy: &str) -> Self {
        Self::new(name, Outcome::Warning, detail, remedy)
    }

    /// One that found a fault.
    pub fn failed(name: &str, detail: impl Into<String>, remedy: &str) -> Self {
        Self::new(name, Outcome::Failed, detail, remedy)
    }
}
