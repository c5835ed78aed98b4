//! DaemonSets that upgrade by OpenYurt's strategies. `docs/daemonsets.md` is the manual.
//!
//! A node may neither read DaemonSets nor make pods, so the manager pulls, gates and rolls back.
//! A node asks through conditions on its pod, and is told through those and a [`Record`].

use serde::{Deserialize, Serialize};

/// On a DaemonSet: `OTA`, `AdvancedRollingUpdate` or `Auto`, in any case.
pub const STRATEGY: &str = "apps.openyurt.io/update-strategy";
/// On a DaemonSet: a number or a percentage.
pub const MAX_UNAVAILABLE: &str = "apps.openyurt.io/max-unavailable";
/// On a DaemonSet: whether a rolling update fetches a node's images before it replaces the pod.
pub const PRE_PULL: &str = "bothy.dev/pre-pull";
/// On a DaemonSet: how long a new pod has to turn Ready.
pub const HEALTH_TIMEOUT: &str = "bothy.dev/health-timeout";
/// The label that names a pod's revision.
pub const HASH: &str = "controller-revision-hash";

/// A pod's condition: True while the revision in its [`message`] is on offer.
pub const NEED_UPGRADE: &str = "PodNeedUpgrade";
/// A pod's condition: whether the node has the images of the revision in its [`message`]. False
/// with no reason asks for them.
pub const IMAGE_READY: &str = "PodImageReady";
/// Its reason while they are fetched.
pub const PULLING: &str = "WaitPullImage";
/// Its reason when that has failed. The message goes on with `: ` and the cause.
pub const PULL_FAILED: &str = "PullImageFail";
/// Its reason when it is True.
pub const PULLED: &str = "PullImageSuccess";

/// A pod's condition, True, by which a node that has a [`Record`] asks for what its reason says.
/// The manager takes it away once the record shows the outcome, or that the work has begun.
pub const REQUEST: &str = "bothy.dev/Request";
/// Its reason: pull and move to the revision in its [`message`], even if that has failed before.
pub const UPGRADE: &str = "Upgrade";
/// Its reason: leave the pod's revision for the one before.
pub const ROLLBACK: &str = "Rollback";

/// A pod's condition, True: a rolling update deletes it for the revision in its [`message`].
pub const REPLACED: &str = "bothy.dev/Replaced";

/// Begins the key of every [`Record`].
pub const RECORD_PREFIX: &str = "daemon.bothy.dev/";

const REVISION: &str = "controllerrevision: ";

/// The message of a condition that is about the revision `hash`.
pub fn message(hash: &str) -> String {
    format!("{REVISION}{hash}")
}

/// The revision that a condition's message is about, or nothing if it names none.
pub fn revision_in(message: &str) -> &str {
    message.strip_prefix(REVISION).and_then(|rest| rest.split(':').next()).unwrap_or_default()
}

/// Where one OTA DaemonSet stands on one node: an annotation on the Node, in JSON, that only the
/// manager writes. It is there before the first offer, so a node without one has another manager.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Record {
    /// The DaemonSet's.
    pub namespace: String,
    /// The DaemonSet's.
    pub name: String,
    /// The DaemonSet's.
    pub uid: String,
    /// What is going on.
    pub phase: Phase,
    /// The revision that the node is to run, which is the old one until the new one has passed its gate.
    pub current: String,
    /// The one before it, if there is one to roll back to.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub previous: String,
    /// The revision that the phase is about: the one that is tried, has failed or was left.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub attempted: String,
    /// Why it failed, for people. Empty in a rollback that was asked for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Whether the attempted revision's images were fetched beforehand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pulled: bool,
    /// How often this rollback has made the old pod.
    #[serde(skip_serializing_if = "is_zero")]
    pub tries: u8,
}

/// Where a node stands.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub enum Phase {
    /// An upgrade is confirmed, and waits for its images. The old pod is untouched.
    Pulling,
    /// The old pod is replaced, and the new one has yet to pass its gate.
    Upgrading,
    /// The current revision is being put back.
    RollingBack,
    /// That was asked for, and is done.
    RolledBack,
    /// The attempted revision failed, or could not be left.
    Failed,
    /// Nothing is under way. This also follows a success, and a later version's phase reads as this.
    #[default]
    #[serde(other)]
    Idle,
}

impl Record {
    /// The key of a DaemonSet's record.
    pub fn key(namespace: &str, name: &str) -> String {
        crate::static_set::key(RECORD_PREFIX, namespace, name)
    }

    /// An annotation as a record, unless it is none, is garbled or is under another's key.
    pub fn read(key: &str, value: &str) -> Option<Self> {
        let record: Self =
            key.starts_with(RECORD_PREFIX).then(|| serde_json::from_str(value).ok())??;
        (Self::key(&record.namespace, &record.name) == key).then_some(record)
    }
}

fn is_zero(number: &u8) -> bool {
    *number == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_names_its_revision_also_before_a_cause() {
        for (text, hash) in
            [(message("5d"), "5d"), (message("5d") + ": no: such", "5d"), ("5d".into(), "")]
        {
            assert_eq!(revision_in(&text), hash);
        }
    }

    #[test]
    fn a_record_is_read_only_under_its_own_key() {
        let text = r#"{"namespace":"a","name":"b","phase":"Later","current":"5d"}"#;
        let read = Record::read("daemon.bothy.dev/a.b", text).unwrap();
        assert_eq!((read.phase, &*read.current), (Phase::Idle, "5d"));
        assert_eq!(Record::read("daemon.bothy.dev/a.c", text), None);
        assert_eq!(Record::read("daemon.bothy.dev/a.b", "{"), None);
    }
}
