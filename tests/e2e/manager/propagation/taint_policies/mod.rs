//! ClusterTaintPolicies.
