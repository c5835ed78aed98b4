//! Tables and properties of the decisions.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod failover;
mod matching;
mod overrides;
mod quota;
mod rollout;
mod schedule;
mod taints;
mod works;
