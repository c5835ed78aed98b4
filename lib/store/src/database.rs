//! One open sled database, made durable and kept from taking the process down.

use std::{
    cell::Cell,
    fs::{self, File, TryLockError},
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use sled::IVec;

use crate::{
    error::{Context, Error, Fault, Result},
    health::Health,
    sys,
};

/// Without synchronous attributes sled may reuse a segment whose successor is not yet durable,
/// so a long commit syncs as it goes. That also bounds the buffers in flight.
const SYNC_EVERY: usize = 128 << 10;

/// How long a lock's last holder gets to finish.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Database {
    /// `None` only while dropping.
    sled: Option<sled::Db>,
    dir: PathBuf,
    health: Arc<Health>,
    synchronous: bool,
    unsynced: Cell<usize>,
    touched: Cell<usize>,
}

impl Database {
    pub fn open(dir: &Path, health: &Arc<Health>) -> Result<Self> {
        health.progress();
        if dir.is_file() {
            return Err(Fault::damage("the database is not a directory"));
        }
        // It stays empty, but sled insists on it.
        let blobs = dir.join("blobs");
        if !blobs.is_dir() {
            sys::remove(&blobs).and_then(|()| sys::create_dir(&blobs)).context("create", &blobs)?;
        }
        remove_stale_snapshots(dir).context("tidy", dir)?;
        // sled's own threads hold the file for a moment after a database is dropped.
        if let Ok(file) = File::open(dir.join("db"))
            && !lock(&file).context("lock", dir)?
        {
            return Err(Error::Locked(dir.to_owned()).into());
        }
        let synchronous = make_synchronous(dir).is_ok();
        let config = sled::Config::new()
            .path(dir)
            .mode(sled::Mode::LowSpace)
            .cache_capacity(1 << 20)
            .flush_every_ms(None);
        Ok(Self {
            sled: Some(survive(|| Ok(config.open()?))?),
            dir: dir.to_owned(),
            health: health.clone(),
            synchronous,
            unsynced: Cell::new(0),
            touched: Cell::new(0),
        })
    }

    pub fn get_piece(&self, key: &[u8]) -> Result<Option<IVec>> {
        self.call(|sled| sled.get(key))
    }

    /// Visits what sled holds under `prefix`, in order.
    pub fn scan_pieces(
        &self,
        prefix: &[u8],
        mut visit: impl FnMut(IVec, IVec) -> Result<()>,
    ) -> Result<()> {
        let mut records = self.call(|sled| Ok(sled.scan_prefix(prefix)))?;
        let mut previous = IVec::default();
        while let Some((key, value)) = self.call(|_| records.next().transpose())? {
            // A damaged tree can lead in circles.
            if key <= previous {
                return Err(Fault::damage("records are out of order"));
            }
            previous = key.clone();
            self.touch(key.len() + value.len());
            visit(key, value)?;
        }
        Ok(())
    }

    /// Returns what was there before.
    pub fn insert_piece(&self, key: &[u8], value: &[u8]) -> Result<Option<IVec>> {
        let old = self.call(|sled| sled.insert(key, value))?;
        self.wrote(key.len() + value.len()).map(|()| old)
    }

    /// Returns what was there before.
    pub fn remove_piece(&self, key: &[u8]) -> Result<Option<IVec>> {
        let old = self.call(|sled| sled.remove(key))?;
        // Removals merge pages, which rewrites their neighbours.
        self.wrote(key.len() + old.as_ref().map_or(0, |value| value.len())).map(|()| old)
    }

    /// Makes everything written so far survive a power cut, which sled's flush alone does not.
    pub fn sync(&self) -> Result<()> {
        self.call(|sled| sled.flush())?;
        self.unsynced.set(0);
        if !self.synchronous {
            let log = self.dir.join("db");
            sys::sync(&log).and_then(|()| sys::sync(&self.dir)).context("sync", &self.dir)?;
        }
        Ok(())
    }

    /// Notes that sled has read about this much into its cache, which it does not bound.
    pub fn touch(&self, bytes: usize) {
        self.touched.set(self.touched.get().saturating_add(bytes));
    }

    /// The bytes touched since the last call.
    pub fn take_touched(&self) -> usize {
        self.touched.take()
    }

    fn wrote(&self, bytes: usize) -> Result<()> {
        self.touch(bytes);
        self.unsynced.set(self.unsynced.get() + bytes);
        if self.unsynced.get() > SYNC_EVERY { self.sync() } else { Ok(()) }
    }

    fn call<T>(&self, operation: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Result<T> {
        self.health.progress();
        let sled = self.sled.as_ref().ok_or(Error::Stopped)?;
        survive(|| Ok(operation(sled)?))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let sled = self.sled.take();
        // sled panics if its last sync fails. No commit depends on that one.
        let _ = catch_unwind(AssertUnwindSafe(|| drop(sled)));
    }
}

/// sled reports much damage by panicking.
fn survive<T>(operation: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(operation)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Fault::Damage(format!("sled panicked: {message:.200}")))
    })
}

/// Takes an exclusive lock, or returns false if its holder does not let go soon.
pub(crate) fn lock(file: &File) -> io::Result<bool> {
    let deadline = Instant::now() + LOCK_PATIENCE;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(true),
            Err(TryLockError::Error(e)) => return Err(e),
            Err(TryLockError::WouldBlock) if Instant::now() > deadline => return Ok(false),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
        }
    }
}

/// sled would take a half-written snapshot for its newest, and refuse to open.
fn remove_stale_snapshots(dir: &Path) -> io::Result<()> {
    for file in fs::read_dir(dir)? {
        let path = file?.path();
        if path.extension().is_some_and(|extension| extension == "generating") {
            sys::remove(&path)?;
        }
    }
    Ok(())
}

fn make_synchronous(dir: &Path) -> io::Result<()> {
    // Lets the tests cut the power on the fallback too.
    #[cfg(test)]
    if dir.iter().any(|part| part == "no-attributes") {
        return Err(io::ErrorKind::Unsupported.into());
    }
    sys::make_synchronous(dir)?;
    // Inheritance is up to the filesystem, so it is not relied on for the log.
    let log = dir.join("db");
    File::options().create(true).append(true).open(&log)?;
    sys::make_synchronous(&log)
}
