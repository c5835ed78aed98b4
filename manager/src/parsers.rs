//! The modules of `main.rs` as a library for the fuzz targets. In any other build it is empty.
#![cfg(fuzzing)]
#![allow(unused, reason = "the targets call only the parsers; `main.rs` uses the rest")]

mod cache;
mod client;
mod context;
mod controllers;
mod events;
mod flags;
pub mod fuzz;
mod leadership;
mod metrics;
mod ports;
mod queue;
mod reconcile;
mod services;
mod webhooks;

const NAME: &str = "bothy-manager";
const VERSION: &str = env!("CARGO_PKG_VERSION");
