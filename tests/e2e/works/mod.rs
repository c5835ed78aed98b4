//! The member role, between two real clusters and with the rights of `deploy/rbac`.

mod apply;
mod deletion;
mod drift;
mod interpreted;
mod options;
mod outage;
mod ownership;
pub mod site;
mod status;
