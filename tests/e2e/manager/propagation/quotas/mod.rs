//! FederatedResourceQuotas.
