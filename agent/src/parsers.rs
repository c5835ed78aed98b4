//! The modules of `main.rs` as a library for the fuzz targets. In any other build it is empty.
#![cfg(fuzzing)]
#![allow(unused, reason = "the targets call only the parsers; `main.rs` uses the rest")]

mod cluster;
mod customizations;
mod exports;
mod flags;
pub mod fuzz;
mod host;
mod member;
mod metrics;
mod mirror;
mod node;
mod readiness;
mod root_dir;
mod status;
mod supervisor;
mod systemd;
mod upgrades;
mod works;

const VERSION: &str = env!("CARGO_PKG_VERSION");
