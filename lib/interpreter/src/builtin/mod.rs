//! The rules for Kubernetes' own kinds.

pub mod aggregate;
pub mod dependencies;
pub mod health;
pub mod replicas;
pub mod retain;
pub mod status;
