//! What bindings use of a FederatedResourceQuota.
