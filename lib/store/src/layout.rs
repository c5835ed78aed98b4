//! The store's directory: its lock, what is in it, and what is moved out of the way.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nix::{
    fcntl::posix_fallocate,
    sys::statvfs::{FsFlags, statvfs},
    unistd::{AccessFlags, access},
};

use crate::{
    database,
    error::{Context, Error, Result},
    sys,
};

pub(crate) const FORMAT: &str = "format";
const ASIDE: &str = "aside-";
const DAMAGED: &str = "damaged-";
const DAMAGED_KEPT: usize = 2;

/// Merely opening, sled writes up to a segment and a snapshot.
const ROOM_TO_OPEN: u32 = 1 << 20;
const PLENTY_OF_ROOM: u128 = 64 << 20;

pub(crate) struct Layout {
    pub dir: PathBuf,
    /// The directory itself is locked, which works on a full or read-only disk too.
    lock: Option<File>,
}

impl Layout {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, lock: None }
    }

    pub fn data(&self) -> PathBuf {
        self.dir.join("data")
    }

    /// Where the next `data` is built. It is complete once it has a format file.
    pub fn draft(&self) -> PathBuf {
        self.dir.join("data.new")
    }

    pub fn marker(&self) -> PathBuf {
        self.dir.join("generation")
    }

    /// The database to read: `data`, or a complete draft that was about to take its place.
    pub fn current(&self) -> Result<Option<PathBuf>> {
        let exists = |path: &Path| path.try_exists().context("read", path);
        if exists(&self.data())? {
            return Ok(Some(self.data()));
        }
        Ok(self.draft().join(FORMAT).exists().then(|| self.draft()))
    }

    /// Makes and locks the directory, anew if it was deleted or mounted over.
    pub fn claim(&mut self) -> Result<()> {
        let identity = |found: fs::Metadata| (found.dev(), found.ino());
        let held = self.lock.as_ref().and_then(|lock| lock.metadata().ok()).map(identity);
        if held.is_some() && held == self.dir.metadata().ok().map(identity) {
            return Ok(());
        }
        self.lock = None;
        sys::create_dir(&self.dir).context("create", &self.dir)?;
        let lock = File::open(&self.dir).context("open", &self.dir)?;
        if !database::lock(&lock).context("lock", &self.dir)? {
            return Err(Error::Locked(self.dir.clone()).into());
        }
        // This fails on a read-only disk, which must not keep the contents from being read.
        let _ = lock.set_permissions(Permissions::from_mode(0o700));
        self.lock = Some(lock);
        Ok(())
    }

    /// Fails on a full or read-only disk, which sled is best kept away from.
    pub fn check_writable(&self) -> Result<()> {
        let check = || -> io::Result<()> {
            access(&self.dir, AccessFlags::W_OK)?;
            let volume = statvfs(&self.dir)?;
            let free = u128::from(volume.blocks_available()) * volume.fragment_size() as u128;
            if free >= PLENTY_OF_ROOM && !volume.flags().contains(FsFlags::ST_RDONLY) {
                return Ok(());
            }
            // Reserves and quotas blur the figures, so near the limit only trying tells.
            let path = self.dir.join("probe");
            let probe = File::create(&path)?;
            fs::remove_file(&path)?;
            Ok(posix_fallocate(&probe, 0, ROOM_TO_OPEN as _)?)
        };
        check().context("write to", &self.dir)
    }

    /// Puts a complete draft in place if there is no `data`, and removes any other.
    pub fn settle_draft(&self) -> Result<()> {
        let draft = self.draft();
        if self.current()?.as_ref() == Some(&draft) {
            fs::rename(&draft, self.data()).context("rename", &draft)?;
            return sys::sync(&self.dir).context("sync", &self.dir);
        }
        sys::remove(&draft).context("remove", &draft)
    }

    /// Keeps `data` for good under another name.
    pub fn set_aside(&self, reason: &str) -> Result<PathBuf> {
        self.retire(ASIDE, reason).context("set aside", &self.data())
    }

    /// Keeps `data` for inspection, until later damage displaces it.
    pub fn quarantine(&self, reason: &str) -> Result<PathBuf> {
        let kept = self.retire(DAMAGED, reason).context("quarantine", &self.data())?;
        let numbers = self.numbers(DAMAGED).context("read", &self.dir)?;
        for number in numbers.iter().rev().skip(DAMAGED_KEPT) {
            let path = self.dir.join(format!("{DAMAGED}{number}"));
            sys::remove(&path).context("remove", &path)?;
        }
        Ok(kept)
    }

    fn retire(&self, prefix: &str, reason: &str) -> io::Result<PathBuf> {
        let number = self.numbers(prefix)?.last().map_or(1, |last| last.saturating_add(1));
        let kept = self.dir.join(format!("{prefix}{number}"));
        fs::rename(self.data(), &kept)?;
        // The rename has happened, and must be reported even if the disk takes nothing more.
        let _ = sys::sync(&self.dir);
        let _ = sys::write_file(&kept.join("reason"), format!("{reason}\n").as_bytes());
        Ok(kept)
    }

    fn numbers(&self, prefix: &str) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.dir)? {
            let name = entry?.file_name();
            numbers.extend(name.to_str().and_then(|n| n.strip_prefix(prefix)?.parse::<u64>().ok()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }
}
