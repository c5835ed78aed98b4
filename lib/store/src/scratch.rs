//! Temporary directories, off the store's disk if possible. They only ever hold sealed data.

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use crate::{
    error::{Context, Result},
    key::Key,
    sys,
};

/// Removed when dropped.
pub(crate) struct Scratch(pub PathBuf);

/// Where one store may keep one scratch directory, best first.
pub(crate) struct Places([PathBuf; 4]);

impl Places {
    /// For the copy that stands in for a database on a full or read-only disk.
    pub fn for_copy(key: &Key, dir: &Path) -> Self {
        Self::new(key, dir, "copy")
    }

    /// For the copy that a salvage experiments on.
    pub fn for_rescue(key: &Key, dir: &Path) -> Self {
        Self::new(key, dir, "rescue")
    }

    fn new(key: &Key, dir: &Path, role: &str) -> Self {
        let name = format!("{}-{role}", key.scratch_name(dir));
        let parents = [Path::new("/dev/shm"), Path::new("/run"), &std::env::temp_dir(), dir];
        Self(parents.map(|parent| parent.join(&name)))
    }

    /// Runs `fill` in each place until it succeeds in one.
    pub fn fill(&self, fill: impl Fn(&Path) -> Result<()>) -> Result<Scratch> {
        let attempt = |path: &PathBuf| {
            let scratch = Scratch(path.clone());
            sys::remove(path)
                .and_then(|()| DirBuilder::new().mode(0o700).create(path))
                .context("create", path)?;
            fill(path).map(|()| scratch)
        };
        let [first, rest @ ..] = &self.0;
        attempt(first).or_else(|fault| rest.iter().find_map(|path| attempt(path).ok()).ok_or(fault))
    }

    /// Removes what a killed process left.
    pub fn clear(self) {
        drop(self.0.map(Scratch));
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = sys::remove(&self.0);
    }
}
