//! A disk that can be filled.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::temp_dir;

/// A file system of 16 MiB. Mounting it needs root.
pub struct Volume {
    /// Where it is mounted.
    pub path: PathBuf,
    _dir: TempDir,
}

impl Volume {
    /// Mounts an empty one.
    #[expect(clippy::new_without_default, reason = "mounting is no default")]
    pub fn new() -> Self {
        let dir = temp_dir();
        let volume = Self { path: dir.path().join("volume"), _dir: dir };
        fs::create_dir(&volume.path).unwrap();
        let teardown = format!("umount --lazy '{}'\n", volume.path.display());
        fs::write(volume.path.with_file_name("teardown"), teardown).unwrap();
        volume.mount("size=16m");
        volume
    }

    /// Mounts it with these options: `remount,ro` for example.
    pub fn mount(&self, options: &str) {
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", options, "tmpfs"]).arg(&self.path);
        assert!(mount.status().unwrap().success());
    }

    /// Takes all the room that is left.
    pub fn fill(&self) {
        fs::write(self.path.join("ballast"), vec![1; 16 << 20]).unwrap_err();
    }

    /// Undoes [`fill`](Self::fill).
    pub fn free(&self) {
        fs::remove_file(self.path.join("ballast")).unwrap();
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.path).status().ok();
    }
}
