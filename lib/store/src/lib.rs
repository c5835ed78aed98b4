//! Durable, sealed collections on sled.
//!
//! A collection is a header and a set of entries, committed together. Callers never wait for
//! the disk: changes coalesce in memory and one thread writes them behind. Whatever is loaded
//! is a whole version that was once given. `docs/storage.md` describes the format and the faults.

mod change;
mod codec;
mod database;
mod disk;
mod error;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod health;
mod key;
mod layout;
mod ledger;
mod marker;
mod pieces;
mod records;
mod salvage;
mod scratch;
mod store;
mod sys;
#[cfg(test)]
mod tests;
mod worker;

use std::path::PathBuf;

use bytes::Bytes;

pub use error::Error;
pub use store::Store;

/// Where a store lives.
#[derive(Clone, Debug)]
pub struct Config {
    /// A directory of the store's own, made if missing.
    pub dir: PathBuf,
    /// The secret that seals the contents, made if missing. Stores may share one.
    pub key_file: PathBuf,
}

/// A collection without its entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// The collection's name.
    pub name: String,
    /// Its latest header.
    pub header: Bytes,
    /// The sum of the lengths of its keys and values.
    pub bytes: u64,
}

/// One whole version of a collection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Collection {
    /// Whatever the owner commits with the entries, such as a cursor.
    pub header: Bytes,
    /// Sorted by key.
    pub entries: Vec<(String, Bytes)>,
}

/// What reading all of a store from its disk has shown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Audit {
    /// How many collections were read whole.
    pub intact: usize,
    /// Those that were lost to damage.
    pub lost: Vec<String>,
    /// Whether there was damage, which has been dealt with as any other.
    pub damaged: bool,
    /// Why not all could be written or read.
    pub problem: Option<String>,
}
