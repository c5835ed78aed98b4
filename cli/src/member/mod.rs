//! The commands for the member.

use anyhow::Result;
use clap::Subcommand;

use crate::Report;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self) -> Result<Report> {
        match self {}
    }
}
