//! What a node says of its ability to run without the control plane.

/// On a Node: `true` keeps its pods bound to it for ever.
pub const AUTONOMY: &str = "node.beta.openyurt.io/autonomy";
/// On a Node: the same.
pub const BINDING: &str = "apps.openyurt.io/binding";
/// On a Node: for how long its pods stay bound, as a Go duration. Zero or less is for ever.
pub const DURATION: &str = "node.openyurt.io/autonomy-duration";
/// On a Node: `true` if it is at the edge.
pub const EDGE_WORKER: &str = "openyurt.io/is-edge-worker";

/// The type of the Node condition that says whether the hub's cache could carry a reboot.
pub const CONDITION: &str = "Autonomy";
/// How that condition's message begins when it is ours, which tells our hub from YurtHub.
pub const SIGNATURE: &str = "bothy-agent: ";
