//! The commands that ask the agent on this machine. They need no link and no kubeconfig.

mod cache;
mod decode;
mod doctor;
mod status;
mod wiring;

use anyhow::Result;
use clap::Subcommand;

use crate::Report;

#[derive(Subcommand)]
pub enum Command {
    /// Shows the link, certificates, cache, Works and upgrades, and whether an offline reboot is safe
    #[command(after_help = "The exit status is 0 if an offline reboot is safe, and otherwise 1.")]
    Status(status::Options),
    /// Checks the clock, DNS, TLS, credentials, rights, the disk and kubelet's wiring
    #[command(after_help = "The exit status is 1 if a check failed.")]
    Doctor(doctor::Options),
    /// Lists, shows and verifies what the agent has cached. Secrets are hidden
    Cache(cache::Options),
}

impl Command {
    pub async fn run(self) -> Result<Report> {
        match self {
            Self::Status(options) => options.run().await,
            Self::Doctor(options) => options.run().await,
            Self::Cache(options) => options.run().await,
        }
    }
}
