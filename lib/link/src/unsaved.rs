//! What this process has failed to write, and so reads from memory in place of the files.
//!
//! Like the file system that it covers for, there is one for the whole process.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Mutex,
};

use bothy_daemon::lock;

static FILES: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());

/// What `path` should hold, if that has yet to be written.
pub fn get(path: &Path) -> Option<String> {
    lock(&FILES).get(&key(path)).cloned()
}

/// Puts `content` in the place of `path`, or with none goes back to the disk.
pub fn set(path: &Path, content: Option<String>) {
    match content {
        Some(content) => lock(&FILES).insert(key(path), content),
        None => lock(&FILES).remove(&key(path)),
    };
}

fn key(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
