//! Files that hold secrets: private, and whole after a power cut.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use bothy_daemon::Backoff;
use bothy_link::unsaved;
use tokio::{sync::Mutex, task::spawn_blocking, time::sleep};
use tracing::{info, warn};

use crate::Error;

const MAX_BYTES: u64 = 1 << 20;

/// So that a late retry does not overwrite newer content.
static TURN: Mutex<()> = Mutex::const_new(());

/// As [`write()`], but what the disk does not take is read from memory until it does.
pub async fn keep(path: &Path, content: String) {
    let _turn = TURN.lock().await;
    let (retried, outcome) = (unsaved::get(path).is_some(), write(path, content.as_str()).await);
    unsaved::set(path, outcome.is_err().then_some(content));
    if let Err(error) = outcome {
        warn!(%error, "keeping a file in memory until it can be written; a restart would lose it");
        if !retried {
            tokio::spawn(retry(path.into()));
        }
    }
}

async fn retry(path: PathBuf) {
    let mut pauses = Backoff::new(Duration::from_secs(1), Duration::from_secs(15));
    loop {
        sleep(pauses.next_delay()).await;
        let _turn = TURN.lock().await;
        let Some(content) = unsaved::get(&path) else { return };
        if write(&path, content).await.is_ok() {
            unsaved::set(&path, None);
            return info!("{path:?} has now been written");
        }
    }
}

/// The content of a regular file, or none if nothing is at `path`.
pub async fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match unsaved::get(path) {
        Some(content) => Ok(Some(content.into())),
        None => read_disk(path).await,
    }
}

async fn read_disk(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    off_thread("read", path, |path| match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(found) if !found.is_file() || found.len() > MAX_BYTES => {
            Err(io::Error::other("expected a file of at most 1 MiB"))
        }
        _ => {
            let mut content = Vec::new();
            File::open(path)?.take(MAX_BYTES).read_to_end(&mut content).map(|_| Some(content))
        }
    })
    .await
}

/// Replaces the file at `path` with one of mode 0600, unless it has this content already.
pub async fn write(path: &Path, content: impl Into<Vec<u8>>) -> Result<(), Error> {
    let content = content.into();
    if read_disk(path).await.is_ok_and(|found| found.as_ref() == Some(&content)) {
        return Ok(());
    }
    off_thread("write", path, move |path| replace(&std::path::absolute(path)?, &content)).await
}

/// Removes the file at `path`, if there is one.
pub async fn remove(path: &Path) -> Result<(), Error> {
    off_thread("remove", path, |path| match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    })
    .await
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let dir = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    let draft = path.with_added_extension("new");
    // One that a crash left may have any mode.
    let _ = fs::remove_file(&draft);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let written = file.write_all(content).and_then(|()| file.sync_all());
    written
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))?;
    for parent in dir.ancestors().skip(1).take(missing) {
        // Best effort: a parent may be writable without being readable.
        let _ = File::open(parent).and_then(|parent| parent.sync_all());
    }
    File::open(dir)?.sync_all()
}

/// A slow disk must not hold up the thread that serves.
async fn off_thread<T: Send + 'static>(
    verb: &str,
    path: &Path,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, Error> {
    let owned = path.to_owned();
    let outcome = spawn_blocking(move || work(&owned)).await.unwrap_or_else(|e| Err(e.into()));
    outcome.map_err(|error| Error::Failed(format!("cannot {verb} {path:?}: {error}")))
}
