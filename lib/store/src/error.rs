//! What callers are told, and how faults are told apart inside.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

/// Why the store could not do what was asked.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Another process holds the directory.
    #[error("the store in {0} is in use by another process")]
    Locked(PathBuf),
    /// A later release wrote the store.
    #[error(
        "the store in {dir} has format {found}, which this release cannot read: \
         upgrade, or move the directory away"
    )]
    NewerFormat {
        /// The store's directory.
        dir: PathBuf,
        /// Its format version.
        found: u32,
    },
    /// The key file exists but is of no use.
    #[error("cannot use the key file {path}: {reason}")]
    KeyFile {
        /// The key file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The disk is full, read-only or failing. The store keeps trying.
    #[error("{0}")]
    Disk(String),
    /// The disk has stopped answering.
    #[error("the store's disk is not answering")]
    Stalled,
    /// The store was closed, or its thread could not start.
    #[error("the store is not running")]
    Stopped,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// What is stored is not what was written.
    #[error("{0}")]
    Damage(String),
    /// What is stored may be fine, but is out of reach for now.
    #[error(transparent)]
    Unavailable(#[from] Error),
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub fn damage(what: &str) -> Self {
        Self::Damage(what.to_owned())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Damage(what) => Self::Disk(format!("the store is damaged: {what}")),
            Fault::Unavailable(error) => error,
        }
    }
}

impl From<sled::Error> for Fault {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) if !means_damage(&error) => {
                Error::Disk(format!("cannot use the database: {error}")).into()
            }
            other => Self::Damage(format!("sled: {other}")),
        }
    }
}

/// Whether an error speaks of a file's contents (short, missing, on a bad sector) rather than of
/// the state of the volume or the process.
pub(crate) fn means_damage(error: &io::Error) -> bool {
    error.raw_os_error() == Some(nix::libc::EIO)
        || matches!(
            error.kind(),
            ErrorKind::UnexpectedEof
                | ErrorKind::InvalidData
                | ErrorKind::InvalidInput
                | ErrorKind::NotFound
                | ErrorKind::AlreadyExists
                | ErrorKind::IsADirectory
                | ErrorKind::NotADirectory
        )
}

/// Names the step and the file in an I/O error.
pub(crate) trait Context<T> {
    fn context(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn context(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|e| Error::Disk(format!("cannot {verb} {}: {e}", path.display())).into())
    }
}
