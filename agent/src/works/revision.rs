//! Points in a control plane's history, by which a stale store is recognised.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Revision {
    /// The UID of the control plane's `kube-system`.
    pub control_plane: String,
    /// Rises when resourceVersions start over: after a restore, or with another control plane.
    pub epoch: u64,
    pub resource_version: u64,
}

impl Revision {
    /// Whether `other` may hold changes that this does not.
    pub fn is_behind(&self, other: &Self) -> bool {
        if self.control_plane != other.control_plane {
            return self.epoch <= other.epoch;
        }
        (self.epoch, self.resource_version) < (other.epoch, other.resource_version)
    }

    /// The epoch for a listing that began after `recorded` was read, and so cannot be older.
    pub fn epoch_after(&self, recorded: &Self) -> u64 {
        let caught_up = Self { epoch: self.epoch.max(recorded.epoch), ..self.clone() };
        caught_up.epoch.saturating_add(caught_up.is_behind(recorded).into())
    }
}

/// A resourceVersion as a number. Every API server that stores in etcd or kine gives numbers.
pub fn number(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}
