//! The operator's command.

mod interpret;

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
}

/// What a command has to say.
struct Report {
    text: String,
    passed: bool,
}

fn main() -> ExitCode {
    let Command::Interpret(options) = Command::parse();
    let passed =
        options.run().and_then(|report| match io::stdout().write_all(report.text.as_bytes()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(report.passed),
        });
    match passed {
        Ok(true) => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => note(&format!("error: {error:#}")),
    }
    ExitCode::FAILURE
}

/// Writes a line to standard error, unless that is closed.
fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}
