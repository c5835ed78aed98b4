//! What the hub shows each program in place of what the API server sent, and the views that callers share.

mod chain;
mod condition;
mod large;
mod live;
mod local_pods;
mod membership;
mod resume;
mod selectors;
mod settings;
mod sharing;
pub mod support;
