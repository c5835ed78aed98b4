//! The operator's command.

mod interpret;
mod upgrade;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;

/// The operator's command for Bothy.
#[derive(Parser)]
#[command(name = "bothy", version)]
enum Command {
    /// Checks interpreter customizations, or runs one operation on an object. Needs no cluster.
    Interpret(interpret::Options),
    /// Lists, pre-pulls, confirms and rolls back the upgrades of the node that it runs on.
    #[command(after_help = upgrade::EXIT_CODES)]
    Upgrade(upgrade::Options),
}

/// What a command has to say.
struct Report {
    text: String,
    passed: bool,
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Interpret(options) => conclude(options.run()),
        Command::Upgrade(options) => options.run(),
    }
}

fn conclude(report: anyhow::Result<Report>) -> ExitCode {
    let passed = report.and_then(|report| Ok(print(&report.text).map(|()| report.passed)?));
    match passed {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => note(&format!("error: {error:#}")),
    }
    ExitCode::FAILURE
}

/// Writes to standard output, whose reader may have left.
fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Writes a line to standard error, unless that is closed.
fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
