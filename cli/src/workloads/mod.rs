//! The commands that send objects to members, steer them, and show where they are.

mod apply;
mod explain;
pub mod files;
pub mod flags;
mod get;
pub mod kinds;
pub mod labels;
mod taint;
mod trial;

use anyhow::Result;
use clap::Subcommand;

use crate::Report;

#[derive(Subcommand)]
pub enum Command {
    /// Applies objects to the control plane, and can add a policy that sends each to members
    Apply(apply::Options),
    /// Lists a kind across the members, from what they last reported
    Get(get::Options),
    /// Shows which policy takes an object, where it goes and why, and what each member gets
    Explain(explain::Options),
    /// Keeps new workloads away from members
    Cordon(taint::Cordon),
    /// Lets new workloads go to members again
    Uncordon(taint::Cordon),
    /// Adds and removes the taints of members
    Taint(taint::Options),
}

impl Command {
    pub async fn run(self) -> Result<Report> {
        match self {
            Self::Apply(options) => options.run().await,
            Self::Get(options) => options.run().await,
            Self::Explain(options) => options.run().await,
            Self::Cordon(options) => options.run(true).await,
            Self::Uncordon(options) => options.run(false).await,
            Self::Taint(options) => options.run().await,
        }
    }
}
