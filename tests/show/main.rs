//! The demo and the benchmark. `tests/demo` and `tests/bench` set them up.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod bench;
mod demo;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "tests", disable_help_subcommand = true)]
enum Command {
    /// Takes an agent through an outage, narrating and checking each step.
    Demo,
    /// Measures a release build of the agent, or BOTHY_AGENT, against its budgets and its peers.
    Bench(bench::Options),
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    match Command::parse() {
        Command::Demo => demo::run().await,
        Command::Bench(options) => bench::run(&options).await,
    }
}
