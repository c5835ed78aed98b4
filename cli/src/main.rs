//! The operator's command.

mod admin;
mod centre;
mod connect;
mod convert;
mod interpret;
mod invocation;
mod member;
mod node;
mod objects;
mod output;
mod progress;
mod site;
mod upgrade;
mod workloads;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser};
use clap_complete::Shell;

use crate::output::{harmless_lines, note, print};

/// The operator's command for Bothy.
#[derive(Parser)]
#[command(name = "bothy", version)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    #[command(flatten)]
    Centre(centre::Command),
    #[command(flatten)]
    Node(node::Command),
    #[command(flatten)]
    Member(member::Command),
    #[command(flatten)]
    Workloads(workloads::Command),
    #[command(flatten)]
    Site(site::Command),
    /// Lists, pre-pulls, confirms and rolls back the upgrades of the node that it runs on
    #[command(after_help = upgrade::EXIT_CODES)]
    Upgrade(upgrade::Options),
    /// Checks interpreter customizations, or runs one operation on an object. Needs no cluster
    Interpret(interpret::Options),
    /// Turns another system's resources into plain objects and policies. Needs no cluster
    #[command(subcommand)]
    Convert(convert::Command),
    /// Prints the script with which a shell completes this command's words
    #[command(after_help = "For bash, put this in ~/.bashrc: source <(bothy completion bash)")]
    Completion { shell: Shell },
}

/// What a command has to say.
struct Report {
    text: String,
    passed: bool,
}

fn main() -> ExitCode {
    let mut arguments = std::env::args_os();
    let name = invocation::name(&arguments.next().unwrap_or_default());
    let parser = Command::command().bin_name(name).no_binary_name(true);
    let matches = parser.get_matches_from(invocation::in_order(arguments.collect()));
    match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Completion { shell } => conclude(Ok(completion(shell))),
        Command::Centre(command) => conclude(block_on(command.run())),
        Command::Node(command) => conclude(block_on(command.run())),
        Command::Member(command) => conclude(block_on(command.run())),
        Command::Workloads(command) => conclude(block_on(command.run())),
        Command::Site(command) => conclude(block_on(command.run())),
        Command::Upgrade(options) => options.run(),
        Command::Interpret(options) => conclude(options.run()),
        Command::Convert(command) => conclude(command.run()),
    }
}

fn completion(shell: Shell) -> Report {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "bothy", &mut script);
    Report { text: String::from_utf8_lossy(&script).into(), passed: true }
}

fn block_on(command: impl Future<Output = Result<Report>>) -> Result<Report> {
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is small")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context("cannot start the runtime")?;
    let outcome = runtime.block_on(command);
    // A name lookup on a dead link must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

fn conclude(report: Result<Report>) -> ExitCode {
    let passed = report.and_then(|report| Ok(print(&report.text).map(|()| report.passed)?));
    match passed {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => note(&harmless_lines(&format!("error: {error:#}"))),
    }
    ExitCode::FAILURE
}
