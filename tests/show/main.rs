//! The demo, the benchmark, the fault campaign and the soak. The scripts of their names in `tests/` set them up.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod bench;
mod campaign;
mod demo;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "tests", disable_help_subcommand = true)]
enum Command {
    /// Goes from a policy to two members and through an outage, narrating and checking each step.
    Demo,
    /// Measures release builds, or BOTHY_AGENT and BOTHY_MANAGER, against their budgets and their peers.
    Bench(Box<bench::Options>),
    /// Inflicts seeded faults on agents under churn, and checks them after each. Needs root.
    Campaign(campaign::Options),
    /// Keeps one agent under churn, and checks that what it uses levels off. Needs root.
    Soak(campaign::soak::Options),
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    match Command::parse() {
        Command::Demo => demo::run().await,
        Command::Bench(options) => bench::run(&options).await,
        Command::Campaign(options) => campaign::run(&options).await,
        Command::Soak(options) => campaign::soak::run(&options).await,
    }
}
