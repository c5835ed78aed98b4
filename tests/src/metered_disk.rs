//! A disk that counts what is written to it.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use nix::sys::stat::{major, minor};
use tempfile::{NamedTempFile, TempDir};

use crate::site::run;
use crate::{scratch, temp_dir};

const SECTOR: u64 = 512;

/// ext4 on a block device of its own, which is kept in memory. Mounting it needs root.
pub struct MeteredDisk {
    /// Where it is mounted.
    pub path: PathBuf,
    _dir: TempDir,
}

impl MeteredDisk {
    /// Mounts an empty one, with room for a file in each 8 KiB.
    pub fn new(mebibytes: u64) -> Self {
        let dir = temp_dir();
        let path = dir.path().join("disk");
        fs::create_dir(&path).unwrap();
        fs::write(dir.path().join("teardown"), format!("umount --lazy '{}'\n", path.display()))
            .unwrap();
        // The device keeps the image once its name is gone, and frees it when it is unmounted.
        let image = NamedTempFile::new_in("/dev/shm").unwrap();
        image.as_file().set_len(mebibytes << 20).unwrap();
        // Lazy initialisation would be counted as writes.
        let eager = "lazy_itable_init=0,lazy_journal_init=0";
        let layout = ["-q", "-b", "4096", "-i", "8192", "-E", eager];
        run(scratch::command("mkfs.ext4").args(layout).arg(image.path()));
        run(scratch::command("mount").args(["-o", "loop"]).arg(image.path()).arg(&path));
        Self { path, _dir: dir }
    }

    /// The bytes that the device has been given, the journal's included, once nothing is left unsynced.
    pub fn written(&self) -> u64 {
        let top = File::open(&self.path).unwrap();
        nix::unistd::syncfs(&top).unwrap();
        let device = top.metadata().unwrap().dev();
        let figures = format!("/sys/dev/block/{}:{}/stat", major(device), minor(device));
        let figures = fs::read_to_string(figures).unwrap();
        figures.split_whitespace().nth(6).unwrap().parse::<u64>().unwrap() * SECTOR
    }
}

impl Drop for MeteredDisk {
    fn drop(&mut self) {
        scratch::command("umount").arg("--lazy").arg(&self.path).status().ok();
    }
}
