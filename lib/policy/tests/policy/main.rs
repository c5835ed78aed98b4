//! Tables and properties of the decisions.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod matching;
mod overrides;
mod quota;
mod schedule;
mod taints;
mod works;
