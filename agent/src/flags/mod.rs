//! From the command line and `--config` to settings. `docs/flags.md` is the reference.
//!
//! Every flag is a row in one of two tables: `own` for those that the agent acts on, and `peers`
//! for those that it warns of or refuses.

mod certificate;
mod cluster;
mod credentials;
mod filters;
mod flag;
mod given;
mod neighbours;
mod own;
mod pace;
mod peers;
mod ports;
mod settings;
#[cfg(test)]
mod tests;

pub use bothy_flags::Error;
use bothy_flags::values;
pub use credentials::{Credentials, Enrolment};
pub use settings::{Common, Listener, Member, Node, Settings, StaticPods};

/// Reads the command line, and the configuration file that it names.
pub fn read() -> Result<Settings, std::process::ExitCode> {
    bothy_flags::of_process(Settings::new)
}
