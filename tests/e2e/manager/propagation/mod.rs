//! From templates and policies to Works, and back to a status.

mod dependencies;
mod faults;
mod interpreters;
mod members;
mod namespaces;
mod policies;
mod support;
mod works;
