//! A lane's disk: ext4 in an image on a loop device. The image holds only what the kernel has written to the device.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bothy_tests::{eventually, temp_dir};
use nix::fcntl::posix_fallocate;
use nix::sys::stat::{major, minor};
use tempfile::TempDir;
use tokio::process::Command;

const SIZE: u64 = 48 << 20;

/// Runs a shell command, whose arguments are paths.
pub async fn try_shell(script: &str, paths: &[&Path]) -> anyhow::Result<()> {
    let output = Command::new("sh").args(["-c", script, "sh"]).args(paths).output().await?;
    anyhow::ensure!(
        output.status.success(),
        "{script}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}

pub async fn shell(script: &str, paths: &[&Path]) {
    try_shell(script, paths).await.unwrap();
}

/// It must be made in a mount namespace of this process's own, whose end unmounts it.
pub struct Disk {
    pub root: PathBuf,
    image: PathBuf,
    _dir: TempDir,
}

impl Disk {
    pub async fn new() -> Self {
        let dir = temp_dir();
        let disk =
            Self { root: dir.path().join("disk"), image: dir.path().join("image"), _dir: dir };
        fs::create_dir(&disk.root).unwrap();
        File::create(&disk.image).unwrap().set_len(SIZE).unwrap();
        let eager = "lazy_itable_init=0,lazy_journal_init=0";
        shell(&format!(r#"mkfs.ext4 -q -b 4096 -m 0 -N 1024 -E {eager} "$1""#), &[&disk.image])
            .await;
        disk.mount().await;
        disk
    }

    /// The agent's `--root-dir`.
    pub fn state(&self) -> PathBuf {
        self.root.join("state")
    }

    /// The space that the agent's files take.
    pub fn used(&self) -> u64 {
        let size = |file: &PathBuf| file.metadata().map_or(0, |file| file.blocks() * 512);
        files(&self.state()).iter().map(size).sum()
    }

    async fn mount(&self) {
        // The journal must not save the day by committing on its own.
        shell(r#"mount -o loop,commit=600 "$1" "$2""#, &[&self.image, &self.root]).await;
    }

    pub async fn sync(&self) {
        shell(r#"sync -f "$1""#, &[&self.root]).await;
    }

    /// Puts the device's present content in its place, without what the kernel has yet to write. The agent must be
    /// dead. Returns whether a write that was not synced just before has indeed been lost.
    pub async fn lose_power(&self) -> bool {
        let (canary, word) = (self.root.join("canary"), fastrand::u64(..).to_string());
        let written = fs::write(&canary, &word).is_ok();
        // A copy made while the kernel was writing is no state that the device ever had.
        let script = r#"set -e
            until cp --sparse=always "$1" "$1.cut" && cmp -s "$1" "$1.cut"; do test -w "$1.cut"; done
            umount "$2"
            mv "$1.cut" "$1""#;
        shell(script, &[&self.image, &self.root]).await;
        self.mount().await;
        let lost = written && fs::read_to_string(&canary).ok() != Some(word);
        // ext4 syncs a file that is overwritten by truncation, so the next one must be new.
        fs::remove_file(canary).ok();
        lost
    }

    /// Returns a function that blocks until the device takes a write, and is false if none comes within a second.
    pub fn next_write(&self) -> impl FnOnce() -> bool + use<> {
        let device = self.root.metadata().unwrap().dev();
        let file = format!("/sys/dev/block/{}:{}/stat", major(device), minor(device));
        let writes = move || {
            let figures = fs::read_to_string(&file).unwrap();
            figures.split_whitespace().nth(4).unwrap().to_owned()
        };
        move || {
            let (before, began) = (writes(), Instant::now());
            while writes() == before && began.elapsed() < Duration::from_secs(1) {
                std::thread::sleep(Duration::from_micros(500));
            }
            writes() != before
        }
    }

    /// Takes all the room but `spare` bytes.
    pub async fn fill(&self, spare: u64) {
        let filler = File::create(self.root.join("filler")).unwrap();
        let length = || filler.metadata().unwrap().len();
        for step in [4 << 20, 256 << 10, 4 << 10] {
            while posix_fallocate(&filler, length().cast_signed(), step).is_ok() {}
        }
        filler.set_len(length().saturating_sub(spare)).unwrap();
        self.sync().await;
    }

    pub async fn free(&self) {
        shell(r#"rm -f "$1/filler" && sync -f "$1""#, &[&self.root]).await;
    }

    /// Makes every write fail, also to open files, which a read-only mount does not allow.
    pub async fn protect(&self) {
        // It complains of the files that go while it runs.
        try_shell(r#"chattr -R +i "$1""#, &[&self.state()]).await.ok();
    }

    /// The agent must be dead.
    pub async fn mount_read_only(&self) {
        shell(r#"mount -o remount,ro "$1""#, &[&self.root]).await;
    }

    /// Undoes both, so that no power cut brings them back.
    pub async fn allow_writes(&self) {
        let script = r#"mount -o remount,rw "$1" && chattr -R -i "$2" && sync -f "$1""#;
        let state = self.state();
        eventually("a writable disk", async || try_shell(script, &[&self.root, &state]).await)
            .await;
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        std::process::Command::new("umount").arg("--lazy").arg(&self.root).status().ok();
    }
}

/// The files in and below a directory, sorted.
pub fn files(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    found.sort();
    found
}
