//! From templates and policies to Works, and back to a status.

mod cli;
mod dependencies;
mod failover;
mod faults;
mod interpreters;
mod kubefed;
mod members;
mod namespaces;
mod networking;
mod overrides;
mod policies;
mod quotas;
mod rollouts;
mod scheduling;
mod schemas;
mod status;
mod support;
mod taint_policies;
mod works;
