//! The commands for member clusters: `register` and `unregister`.

mod credentials;
mod installation;
mod register;
mod unregister;

use anyhow::Result;
use clap::Subcommand;

use crate::Report;

#[derive(Subcommand)]
pub enum Command {
    /// Registers a cluster with a control plane, Bothy's or Karmada's, and deploys the agent in it
    Register(Box<register::Options>),
    /// Removes a member from its control plane, and the agent from the member
    Unregister(Box<unregister::Options>),
}

impl Command {
    pub async fn run(self) -> Result<Report> {
        match self {
            Self::Register(options) => options.run().await,
            Self::Unregister(options) => options.run().await,
        }
    }
}
