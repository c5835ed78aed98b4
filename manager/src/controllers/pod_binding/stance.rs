//! What a Node means for its pods.

use bothy_api::autonomy::Autonomy;
use k8s_openapi::jiff::Timestamp;

use super::tolerations::TAINTS;
use crate::cache::Node;

/// With these, an administrator or a cloud says that a node is off.
const OFF: [&str; 2] =
    ["node.kubernetes.io/out-of-service", "node.cloudprovider.kubernetes.io/shutdown"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stance {
    pub autonomy: Option<Autonomy>,
    pub contact: Contact,
    /// Whether the clocks of its pods' evictions are running.
    pub is_tainted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contact {
    /// kubelet reports, be it well or ill, and so speaks for its pods.
    Heard,
    /// Since this second.
    Silent(i64),
    /// Known to be off, or deleted.
    Gone,
}

impl Stance {
    pub fn of(node: Option<&Node>) -> Self {
        let Some(node) = node else {
            return Self { autonomy: None, contact: Contact::Gone, is_tainted: false };
        };
        let contact = match node.ready.as_ref().filter(|ready| ready.status == "Unknown") {
            None => Contact::Heard,
            Some(_) if is_off(node) => Contact::Gone,
            Some(ready) => {
                let since = ready.since.as_ref().and_then(|time| time.parse().ok());
                Contact::Silent(since.map_or(0, Timestamp::as_second))
            }
        };
        let mut evicting = node.taints.iter().filter(|taint| taint.effect == "NoExecute");
        Self {
            autonomy: autonomy(node).unwrap_or_default(),
            contact,
            is_tainted: evicting.any(|taint| TAINTS.iter().any(|(key, _)| taint.key == *key)),
        }
    }

    /// The second at which a cut-off node's autonomy runs out.
    pub fn end(&self) -> Option<i64> {
        match (self.autonomy?, self.contact) {
            (Autonomy::Seconds(length), Contact::Silent(since)) => Some(since + length),
            _ => None,
        }
    }

    /// Whether the node is cut off, and taken to be running its pods.
    pub fn is_on_its_own(&self, now: i64) -> bool {
        self.autonomy.is_some()
            && matches!(self.contact, Contact::Silent(_))
            && self.end().is_none_or(|end| now < end)
    }

    /// Whether pods that were right `before` may be wrong now.
    pub fn unsettles(&self, before: &Self) -> bool {
        let lost = self.contact != before.contact && self.contact != Contact::Heard;
        self.autonomy != before.autonomy || lost && self.autonomy.is_some()
    }
}

pub fn is_off(node: &Node) -> bool {
    node.taints.iter().any(|taint| OFF.contains(&&*taint.key))
}

/// The edge label is not asked for: the annotation alone says what is wanted.
pub fn autonomy(node: &Node) -> Result<Option<Autonomy>, String> {
    Autonomy::of(|name| node.annotations.get(name))
}
