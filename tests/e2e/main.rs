//! The end-to-end tests, in one binary so that they link once and can share clusters.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod callers;
mod campaign;
mod centre;
mod charts;
mod cluster;
mod crds;
mod credentials;
mod customizations;
mod demo;
mod enrol;
mod exports;
mod filters;
mod flags;
mod harness;
mod hub;
mod manager;
mod neighbours;
mod node;
mod packages;
mod setup;
mod status;
mod stores;
mod upgrades;
mod works;
