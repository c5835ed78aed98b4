//! Upgrades of static pods and DaemonSets.

mod daemons;
mod engine;
mod ota;
mod ota_routes;
mod ota_stock;
pub mod owner;
mod rolling;
