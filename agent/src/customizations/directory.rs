//! Follows the customizations in `--interpreter-dir`.

use std::{
    collections::BTreeSet,
    fs, io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use bothy_api::interpreter::ResourceInterpreterCustomization;
use bothy_interpreter::files::read_directory;
use tokio::{sync::watch, task::spawn_blocking, time::sleep};
use tracing::{info, warn};

const POLL: Duration = Duration::from_secs(2);
/// How long a directory must stay the same before it is read: until then it may hold half a file.
const CALM: Duration = Duration::from_millis(300);
/// More than a directory may hold and still be read.
const MOST_ENTRIES: usize = 20_000;

pub type Contents = Vec<ResourceInterpreterCustomization>;

/// Each file's name, inode, size and time of change. Links are followed, because a mounted
/// ConfigMap changes by swapping one.
type Stamps = Vec<(PathBuf, Option<(u64, u64, i64, i64)>)>;

pub struct Directory {
    path: PathBuf,
    /// From before the contents were read.
    stamps: Stamps,
    /// A file could not be read at the start.
    pub opened_broken: bool,
}

impl Directory {
    pub fn open(path: &Path) -> Result<(Self, Contents)> {
        let stamps = stamps(path)?;
        let (contents, opened_broken) = read(path, &[])?;
        Ok((Self { path: path.into(), stamps, opened_broken }, contents))
    }

    pub async fn follow(mut self, contents: watch::Sender<Contents>) {
        let (mut previous, mut failing) = (self.stamps.clone(), false);
        loop {
            sleep(if failing || previous == self.stamps { POLL } else { CALM }).await;
            match self.poll(&mut previous, &contents).await {
                Ok(()) => failing = false,
                Err(error) if !std::mem::replace(&mut failing, true) => {
                    warn!(%error, "cannot read --interpreter-dir; keeping what it last held");
                }
                Err(_) => {}
            }
        }
    }

    async fn poll(&mut self, previous: &mut Stamps, out: &watch::Sender<Contents>) -> Result<()> {
        let path = self.path.clone();
        let now = spawn_blocking(move || stamps(&path)).await??;
        if std::mem::replace(previous, now.clone()) == now && now != self.stamps {
            let (path, before) = (self.path.clone(), out.borrow().clone());
            out.send_replace(spawn_blocking(move || read(&path, &before)).await??.0);
            self.stamps = now;
        }
        Ok(())
    }
}

/// The contents, and whether a file is broken.
fn read(path: &Path, before: &[ResourceInterpreterCustomization]) -> Result<(Contents, bool)> {
    let directory = read_directory(path)?;
    let mut contents = directory.customizations;
    for problem in &directory.problems {
        warn!("--interpreter-dir: {problem}");
    }
    let broken = !directory.problems.is_empty();
    if broken {
        keep_lost(&mut contents, before);
    }
    info!(customizations = contents.len(), "read --interpreter-dir");
    Ok((contents, broken))
}

/// A slip of the pen must not take a Retain script away, and the member's values with it.
pub fn keep_lost(contents: &mut Contents, before: &[ResourceInterpreterCustomization]) {
    let mut lost = before.to_vec();
    lost.retain(|old| contents.iter().all(|new| new.metadata.name != old.metadata.name));
    contents.extend(lost);
}

fn stamps(root: &Path) -> io::Result<Stamps> {
    let (mut stamps, mut visited) = (Stamps::new(), BTreeSet::new());
    let mut pending = vec![root.to_owned()];
    while let Some(directory) = pending.pop() {
        let entries = match fs::read_dir(&directory) {
            Err(_) if directory != root => continue,
            entries => entries?,
        };
        let visible = entries.flatten().filter(|e| !e.file_name().as_bytes().starts_with(b"."));
        for path in visible.take(MOST_ENTRIES - stamps.len()).map(|entry| entry.path()) {
            let found = fs::metadata(&path).ok();
            if found.as_ref().is_some_and(|m| m.is_dir() && visited.insert((m.dev(), m.ino()))) {
                pending.push(path.clone());
            }
            stamps.push((path, found.map(|m| (m.ino(), m.size(), m.ctime(), m.ctime_nsec()))));
        }
    }
    stamps.sort_unstable();
    Ok(stamps)
}
