//! Registration, status and leader election, with the rights of `deploy/rbac`.

mod election;
pub mod fleet;
mod registration;
mod status;
mod stock;
