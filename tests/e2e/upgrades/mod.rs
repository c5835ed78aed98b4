//! Upgrades of static pods and DaemonSets.

mod daemons;
mod ota;
mod ota_routes;
mod ota_stock;
mod owner;
mod rolling;
