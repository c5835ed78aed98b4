//! How the manager and a node's agent talk about a set: two annotations on the Node, each JSON.
//!
//! 1. The manager gives every member an [`Order`]. While there is one, the agent guards the manifest,
//!    and keeps a [`Report`] beside it, which it writes again if it is missing or differs. When the
//!    order goes, the agent lets go of the manifest and removes the report.
//! 2. A node that has no report is taken to have no agent, and never gets [`Action::Apply`].
//! 3. For a release that it lacks, the agent gets the set by name. It renders it with the order's
//!    hash if its [`digest`](super::digest) is the order's. If not, another order is on its way.
//! 4. On `Apply` it reports [`Phase::Pulling`] at once, and pulls. Then it *claims* the order: it
//!    writes [`Phase::Upgrading`], with the `resourceVersion` of a Node that has this order as the
//!    precondition. Only once that write has succeeded does it touch the manifest.
//! 5. The manager withdraws an order under the same precondition, so just one of the two wins, and
//!    an order that a node remembers through an outage does nothing.
//! 6. The report stays `Upgrading`, whatever becomes of the order, until the new pod has passed its
//!    gate or the old manifest is back. So long, the node counts against `maxUnavailable`.
//! 7. If `Apply` goes unanswered for long, the manager withdraws it and removes the report.

use serde::{Deserialize, Serialize};

use super::release::Fnv;

/// Begins the key of every order.
pub const ORDER_PREFIX: &str = "order.bothy.dev/";
/// Begins the key of every report.
pub const REPORT_PREFIX: &str = "report.bothy.dev/";

/// What the manager wants of one node for one set.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Order {
    /// The set's.
    pub namespace: String,
    /// The set's.
    pub name: String,
    /// The set's `staticPodManifest`. The file is this with `.yaml`.
    pub manifest: String,
    /// What to do.
    pub action: Action,
    /// The release. With [`Action::Keep`] it is only the manager's note that the node is on
    /// probation, and the digest is empty.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
    /// The digest of the set from which that release is rendered.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    /// The set's [`RETRY`](super::RETRY). See [`Report::has_failed`].
    #[serde(skip_serializing_if = "String::is_empty")]
    pub retry: String,
}

/// What an order asks, besides guarding the manifest.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub enum Action {
    /// Have the release ready for the node's owner to confirm, unless it is in place.
    Stage,
    /// Upgrade to the release.
    Apply,
    /// Begin nothing, and offer nothing. An action from a later version reads as this.
    #[default]
    #[serde(other)]
    Keep,
}

/// What a node's agent says of one set.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Report {
    /// What is going on.
    pub phase: Phase,
    /// The release in place, which is the old one until the new one has passed its gate. Empty if
    /// the manifest has no hash.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
    /// The release that the phase is about.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub attempted: String,
    /// The `retry` of the order under which that attempt began.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub retry: String,
    /// Why it failed, is refused or is held up, for people.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// Where a node stands.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub enum Phase {
    /// Nothing is under way. This also follows a success.
    #[default]
    Idle,
    /// The agent has the release, and waits.
    Staged,
    /// It is getting the release or its images. The old pod is untouched.
    Pulling,
    /// The release is not in place, and will not be tried again. This halts the set.
    Failed,
    /// The agent cannot manage this manifest at all, as when there is no such file. The node is
    /// passed over.
    Refused,
    /// The pod may be down. A phase from a later version reads as this.
    #[serde(other)]
    Upgrading,
}

impl Order {
    /// The key of its annotation.
    pub fn key(&self) -> String {
        key(ORDER_PREFIX, &self.namespace, &self.name)
    }
}

impl Report {
    /// Whether the release `hash` has failed here, and no operator has since said to try again.
    /// Taking the retry annotation away does not say so.
    pub fn has_failed(&self, hash: &str, retry: &str) -> bool {
        self.phase == Phase::Failed
            && self.attempted == hash
            && (retry.is_empty() || self.retry == retry)
    }
}

/// The key of the annotation that holds a set's report.
pub fn report_key(namespace: &str, name: &str) -> String {
    key(REPORT_PREFIX, namespace, name)
}

/// The orders among a Node's annotations, but for any that is garbled or under another's key.
pub fn orders<'a>(annotations: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<Order> {
    let ours = annotations.into_iter().filter(|(key, _)| key.starts_with(ORDER_PREFIX));
    let read = |(key, value)| serde_json::from_str(value).ok().filter(|o: &Order| o.key() == key);
    ours.filter_map(read).collect()
}

pub(crate) fn key(prefix: &str, namespace: &str, name: &str) -> String {
    const MAX_NAME: usize = 63;
    let whole = format!("{namespace}.{name}");
    if whole.len() <= MAX_NAME {
        return format!("{prefix}{whole}");
    }
    let mut digest = Fnv::default();
    digest.text(&whole);
    let end = digest.hex();
    let start: String = whole.chars().take(MAX_NAME - 1 - end.len()).collect();
    format!("{prefix}{start}_{end}")
}
