//! Heartbeats that a cut-off node sends by way of a neighbour, its *voucher*.
//!
//! The node signs the present state of its own Lease, which holds a challenge of the manager's. The
//! voucher puts that on the one Lease that it may write, its own. To accept a heartbeat is to change
//! the signed state, so each counts once, and no clock but the manager's matters.

use serde::{Deserialize, Serialize};

/// The namespace of nodes' Leases.
pub const NAMESPACE: &str = "kube-node-lease";
/// On a Lease, as a label with the value `true`: the manager has business with it.
pub const WATCHED: &str = "bothy.dev/heartbeats";
/// On a voucher's Lease: how the annotations begin that each hold a [`Beat`] as JSON.
pub const BEAT_PREFIX: &str = "heartbeat.bothy.dev/";
/// On a node's Lease: text that only the manager could have foreseen.
pub const CHALLENGE: &str = "bothy.dev/heartbeat-challenge";
/// On a node's Lease: `true` while the manager renews it.
pub const DELEGATED: &str = "openyurt.io/delegate-heartbeat";
/// On a Node: the taint that it has meanwhile.
pub const TAINT: &str = "node.openyurt.io/unschedulable";
/// The most that a [`Beat`] may take as JSON.
pub const MAX_BEAT_BYTES: usize = 16 << 10;

/// What a node signs of its Lease.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub struct LeaseState {
    /// The Lease's UID.
    pub uid: String,
    /// Its resourceVersion.
    pub version: String,
    /// Its [`CHALLENGE`], or nothing.
    pub challenge: String,
}

/// A node's word that its kubelet is alive.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Serialize)]
pub struct Beat {
    /// The node.
    pub node: String,
    /// Its Lease, as the voucher has read it.
    pub lease: LeaseState,
    /// Its client certificate and any intermediate ones, each as DER in standard Base64.
    pub certificates: Vec<String>,
    /// TLS's number for the scheme of the signature.
    pub scheme: u16,
    /// That of the [`message`](Self::message), in standard Base64.
    pub signature: String,
}

impl Beat {
    /// What is signed. It begins as nothing does that the same key signs for TLS or in a CSR.
    pub fn message(&self, voucher: &str) -> Vec<u8> {
        let LeaseState { uid, version, challenge } = &self.lease;
        let parts = serde_json::json!([self.node, voucher, uid, version, challenge]);
        format!("bothy.dev heartbeat 1 {parts}").into()
    }
}
