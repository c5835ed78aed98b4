//! The rules for Kubernetes' own kinds.

pub mod health;
pub mod retain;
pub mod status;
