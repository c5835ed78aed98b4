//! From the command line and `--config` to settings. `docs/flags.md` is the reference.
//!
//! Every flag is a row in one of two tables: `own` for those that the agent acts on, and `peers`
//! for those that it warns of or refuses.

mod cluster;
mod command_line;
mod config_file;
mod flag;
mod given;
mod help;
mod own;
mod pace;
mod peers;
mod settings;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsString;

pub use settings::{Common, Listener, Member, Node, Settings};

/// What the user asked for.
#[derive(Debug)]
pub enum Command {
    /// Print this and exit.
    Print(String),
    Run(Box<Settings>),
}

/// What is wrong with the flags, on one line.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// Reads `arguments`, which exclude the program's name, and the configuration file that they name.
pub fn parse(arguments: impl IntoIterator<Item = OsString>) -> Result<Command, Error> {
    let mut given = command_line::read(arguments)?;
    if given.is_true("help") {
        return Ok(Command::Print(help::text()));
    }
    if given.is_true("version") {
        return Ok(Command::Print(format!("bothy-agent {}\n", crate::VERSION)));
    }
    if let Some(path) = given.path("config") {
        config_file::read(&path, &mut given)?;
    }
    Ok(Command::Run(Box::new(Settings::new(&given)?)))
}
