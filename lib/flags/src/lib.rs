//! Command lines and configuration files, read as Go programs read theirs.
//!
//! Every flag of a [`Program`] is a row in one of two tables: [`Own`] for those that it acts on,
//! and [`Peers`] for those that it warns of or refuses.

mod command_line;
pub mod common;
mod config_file;
mod flag;
mod given;
mod help;
#[cfg(test)]
mod tests;
pub mod values;

use std::{
    ffi::OsString,
    io::{Write, stderr, stdout},
    process::ExitCode,
};

pub use flag::{Flag, Harmless, Kind, Own, Peers, Program, Treatment, flag};
pub use given::{Entry, Given, invalid};
pub use help::help;

const BAD_FLAGS: u8 = 2;

/// What the user asked for.
#[derive(Debug)]
pub enum Command<S> {
    /// Print this and exit.
    Print(String),
    /// Run with these settings.
    Run(Box<S>),
}

/// What is wrong with the flags, on one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// Reads `arguments`, which exclude the program's name, and the configuration file that they name.
pub fn parse<P: Program, S>(
    arguments: impl IntoIterator<Item = OsString>,
    settings: impl FnOnce(&Given<P>) -> Result<S, Error>,
) -> Result<Command<S>, Error> {
    let mut given = command_line::read(arguments)?;
    if given.is_true("help") {
        return Ok(Command::Print(help::<P>()));
    }
    if given.is_true("version") {
        return Ok(Command::Print(format!("{} {}\n", P::NAME, env!("CARGO_PKG_VERSION"))));
    }
    if let Some(path) = given.path("config") {
        config_file::read(&path, &mut given)?;
    }
    Ok(Command::Run(Box::new(settings(&given)?)))
}

/// The settings on this process's command line. Otherwise prints the help, the version or the
/// error, and gives the status to exit with.
pub fn of_process<P: Program, S>(
    settings: impl FnOnce(&Given<P>) -> Result<S, Error>,
) -> Result<S, ExitCode> {
    // Not `println!`, which panics when the reader has gone.
    match parse(std::env::args_os().skip(1), settings) {
        Ok(Command::Run(settings)) => Ok(*settings),
        Ok(Command::Print(text)) => {
            let _ = stdout().write_all(text.as_bytes());
            Err(ExitCode::SUCCESS)
        }
        Err(error) => {
            let _ = writeln!(stderr(), "{}: {error}", P::NAME);
            Err(ExitCode::from(BAD_FLAGS))
        }
    }
}
