//! From templates and policies to Works, and back to a status.

mod cli;
mod dependencies;
mod faults;
mod interpreters;
mod members;
mod namespaces;
mod overrides;
mod policies;
mod scheduling;
mod schemas;
mod status;
mod support;
mod works;
