//! What Bothy knows of each kind.

mod builtin;
mod object;
#[cfg(test)]
mod tests;

pub use bothy_api::interpreter::Operation;
pub use builtin::retain::{Retention, carry_over_common};
use serde_json::Value;

/// Why an object could not be interpreted. The text names the script or webhook at fault.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// The outcome of an operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Answers questions about objects. The default knows the built-in rules only.
#[derive(Debug, Default)]
pub struct Interpreter {}

impl Interpreter {
    /// A digest of the scripts and webhooks that interpret a kind: 0 if there are none.
    pub fn revision(&self, _api_version: &str, _kind: &str) -> u64 {
        0
    }

    /// Whether a script or a webhook takes the place of the built-in rule.
    pub fn customizes(&self, _api_version: &str, _kind: &str, _operation: Operation) -> bool {
        false
    }

    /// `desired`, with the values that the member decides taken from `observed`.
    pub async fn retain(&self, desired: &Value, observed: &Value) -> Result<Value> {
        let mut retained = desired.clone();
        Retention::of(desired).carry_over(observed, &mut retained);
        Ok(retained)
    }

    /// The part of the status that is reported, if any.
    pub async fn reflect_status(&self, object: &Value) -> Result<Option<Value>> {
        Ok(builtin::status::reflect(object))
    }

    /// Whether the object works.
    pub async fn health(&self, object: &Value) -> Result<bool> {
        Ok(builtin::health::of(object))
    }
}
