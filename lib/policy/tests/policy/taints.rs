//! What ClusterTaintPolicies make of a member's taints.
