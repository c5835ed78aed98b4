//! The commands for the centre.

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
