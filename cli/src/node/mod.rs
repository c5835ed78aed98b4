//! `bothy join`, `reset` and `renew`: the commands that change the node that they run on.

mod change;
mod config;
mod credentials;
mod flags;
mod hub;
mod install;
mod join;
mod kubelet;
mod obstacles;
mod plan;
mod record;
mod redirect;
mod renew;
mod reset;
mod step;
mod systemctl;
#[cfg(test)]
mod tests;
mod unit;

use anyhow::Result;
use clap::Subcommand;

use crate::{
    Report,
    output::{harmless_lines, note},
};

#[derive(Subcommand)]
pub enum Command {
    /// Puts this node's kubelet behind the agent
    Join(Box<flags::Join>),
    /// Puts this node back as it was before `bothy join`
    Reset(reset::Options),
    /// Renews what this node's agent holds
    #[command(subcommand)]
    Renew(renew::Command),
}

impl Command {
    pub async fn run(self) -> Result<Report> {
        let text = match self {
            Self::Join(options) => join::run(&options).await?,
            Self::Reset(options) => options.run().await?,
            Self::Renew(renew::Command::Certificate(options)) => options.run().await?,
        };
        Ok(Report { text: harmless_lines(&text), passed: true })
    }
}

fn say(line: &str) {
    note(&harmless_lines(line));
}

fn warn(line: &str) {
    say(&format!("warning: {line}"));
}
