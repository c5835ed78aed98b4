//! What Bothy knows of each kind: built-in rules, Lua scripts and webhooks.

mod builtin;
pub mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod lines;
mod lua;
mod object;
mod operations;
mod sources;
#[cfg(test)]
mod tests;
mod webhook;

pub use bothy_api::interpreter::Operation;
pub use builtin::retain::{Retention, carry_over_common};
pub use lua::check_script;
pub use object::{items, set as set_field, text};
pub use operations::Replicas;
pub use sources::{Interpreter, Sources};

/// Why an object could not be interpreted. The text names the script or webhook at fault.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The outcome of an operation.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Scripts and webhooks choose their own messages, and those end up in conditions and logs.
    fn new(message: impl ToString) -> Self {
        Self(one_line(&message.to_string()))
    }

    fn within(self, context: impl std::fmt::Display) -> Self {
        Self(format!("{context}: {self}"))
    }
}

fn one_line(text: &str) -> String {
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let line: String = characters.by_ref().take(500).collect();
    if characters.next().is_some() { line + "..." } else { line }
}
