//! What the controllers of Services have in common.

mod fleet;
mod ledger;
mod objects;
mod reporter;
pub mod syntax;

pub use fleet::Fleet;
pub use ledger::{Fault, Pace};
pub use objects::{Endpoint, Endpoints, Meta, Service, Slice};
pub use reporter::Reporter;
