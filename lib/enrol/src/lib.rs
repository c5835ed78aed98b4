//! Obtains and renews certificates, for either role.
//!
//! A [`Renewal`] keeps one certificate current. Its [`Holder`] says what to ask for and where the
//! result is kept. It asks over the link while that works, and otherwise with a [`Bootstrap`].

mod api;
mod attempt;
mod authority;
mod bootstrap;
mod certificate;
mod clock;
mod csr;
mod der;
mod discovery;
pub mod files;
mod holder;
mod key;
mod metrics;
mod monitor;
mod plan;
mod renewal;
mod report;
mod request;
mod schedule;
#[cfg(test)]
mod tests;
mod token;

pub use api::Api;
pub use authority::{Authority, Cluster, Pin};
pub use bootstrap::{Bootstrap, Trust};
pub use certificate::{Certificate, Names, Subject, show as show_time};
pub use der::sha256_hex;
pub use holder::{Held, Holder, Issued};
pub use key::Pair;
pub use metrics::Metrics;
pub use monitor::{Condition, Monitor};
pub use renewal::Renewal;
pub use request::{Purpose, Request};
pub use schedule::Policy;
pub use token::Token;

/// Why no certificate was obtained, by how soon another try makes sense. No text quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The control plane did not answer.
    #[error("{0}")]
    Unreachable(String),
    /// The credentials that asked lack the right.
    #[error("{0}")]
    Forbidden(String),
    /// The request was denied, or is spent in another way. The next one has a new key.
    #[error("{0}")]
    Denied(String),
    /// Only another bootstrap credential can help.
    #[error("{0}")]
    Final(String),
    /// Anything else.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// The same error, with `context` before its text.
    pub fn within(mut self, context: impl std::fmt::Display) -> Self {
        let (Self::Unreachable(text)
        | Self::Forbidden(text)
        | Self::Denied(text)
        | Self::Final(text)
        | Self::Failed(text)) = &mut self;
        *text = format!("{context}: {text}");
        self
    }
}

impl From<bothy_link::Error> for Error {
    fn from(error: bothy_link::Error) -> Self {
        match error {
            bothy_link::Error::Config(text) => Self::Failed(text),
            error => Self::Unreachable(error.to_string()),
        }
    }
}
