//! The commands for the control plane: `init`, `deinit` and `token`.

pub mod cluster_info;
mod deinit;
mod init;
mod manifests;
mod record;
pub mod rights;
mod stakes;
mod token;

use anyhow::Result;
use clap::Subcommand;

use crate::Report;

#[derive(Subcommand)]
pub enum Command {
    /// Installs or upgrades the CRDs, the rights and the manager on a control plane
    Init(Box<init::Options>),
    /// Removes what init made
    Deinit(deinit::Options),
    /// Manages the bootstrap tokens with which nodes join and members register
    #[command(subcommand)]
    Token(token::Command),
}

impl Command {
    pub async fn run(self) -> Result<Report> {
        match self {
            Self::Init(options) => options.run().await,
            Self::Deinit(options) => options.run().await,
            Self::Token(command) => command.run().await,
        }
    }
}
