//! Tells when files may have changed, however that came about: written in place, renamed over,
//! created with their directory, or reached through a symlink that now leads elsewhere.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{sync::Notify, time::sleep};

use crate::lock;

/// Lets a writer finish, so that one replacement is mostly one change.
const SETTLE: Duration = Duration::from_millis(50);
/// Only where inotify cannot be used.
const POLL: Duration = Duration::from_secs(10);
/// Linux's limit for one path.
const MAX_LINKS: usize = 40;

/// One for the process, since each takes a thread and one of a user's few inotify instances.
static WATCHER: Mutex<Option<RecommendedWatcher>> = Mutex::new(None);
/// Locked apart from the watcher, whose calls wait for the thread that reads this.
static INTERESTS: Mutex<Vec<Interest>> = Mutex::new(Vec::new());

struct Interest {
    entries: BTreeSet<PathBuf>,
    wake: Arc<Notify>,
}

/// A set of files that is being watched.
#[derive(Default)]
pub struct Watch {
    wake: Arc<Notify>,
    polling: bool,
}

impl Watch {
    /// Watches `paths` in place of any before. Call it ahead of each reading of the files, since
    /// a change may have moved them.
    pub fn follow(&mut self, paths: &[PathBuf]) {
        let resolve = || paths.iter().flat_map(|path| entries(path)).collect::<BTreeSet<_>>();
        let found = resolve();
        let outcome = register(&self.wake, found.clone());
        if resolve() != found {
            self.wake.notify_one();
        } else if let Err(error) = &outcome
            && !self.polling
        {
            tracing::warn!(%error, "cannot watch files with inotify; reading them every {POLL:?}");
        }
        self.polling = outcome.is_err();
    }

    /// Resolves when a file may have changed since the last call. Dropping the future loses no change.
    pub async fn changed(&self) {
        tokio::select! {
            () = self.wake.notified() => {
                self.wake.notify_one();
                sleep(SETTLE).await;
                self.wake.notified().await;
            }
            () = sleep(POLL), if self.polling => {}
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = register(&self.wake, BTreeSet::new());
    }
}

/// The directory entries that decide what `path` holds: each symlink on the way, and the file
/// itself or the first thing that is missing.
fn entries(path: &Path) -> Vec<PathBuf> {
    let mut rest = std::path::absolute(path).unwrap_or_default();
    let (mut reached, mut entries) = (PathBuf::new(), Vec::new());
    while entries.len() < MAX_LINKS {
        let mut components = rest.components();
        let Some(next) = components.next() else { break };
        let after = components.as_path();
        match next {
            Component::ParentDir => drop(reached.pop()),
            Component::CurDir => {}
            name => reached.push(name),
        }
        rest = match fs::read_link(&reached) {
            Ok(target) => {
                entries.push(reached.clone());
                reached.pop();
                target.join(after)
            }
            Err(_) if reached.is_dir() => after.into(),
            Err(_) => break,
        };
    }
    entries.push(reached);
    entries
}

/// What inotify must watch. A file that is mounted on its own tells no directory of its changes.
fn targets(entries: &BTreeSet<PathBuf>) -> impl Iterator<Item = &Path> {
    let plain = |entry: &&Path| fs::symlink_metadata(entry).is_ok_and(|found| found.is_file());
    let entries = entries.iter().map(PathBuf::as_path);
    entries.clone().filter_map(Path::parent).chain(entries.filter(plain))
}

fn register(wake: &Arc<Notify>, entries: BTreeSet<PathBuf>) -> notify::Result<()> {
    let mut watcher = lock(&WATCHER);
    let own: BTreeSet<PathBuf> = targets(&entries).map(Path::to_owned).collect();
    let mut interests = lock(&INTERESTS);
    interests.retain(|interest| !Arc::ptr_eq(&interest.wake, wake));
    if !entries.is_empty() {
        interests.push(Interest { entries, wake: wake.clone() });
    }
    let all = interests.iter().flat_map(|interest| targets(&interest.entries));
    let needed: BTreeSet<PathBuf> = all.map(Path::to_owned).collect();
    drop(interests);

    let watcher = match &mut *watcher {
        Some(watcher) => watcher,
        None if own.is_empty() => return Ok(()),
        none => {
            // By default, whoever read a file would be told to read it again.
            let writes = Config::default().with_event_kinds(EventKindMask::CORE);
            none.insert(RecommendedWatcher::new(dispatch, writes)?)
        }
    };
    for watched in watcher.watched_paths()? {
        if !needed.contains(&watched.path) {
            // It fails for what has been deleted, whose watch has ended by itself.
            let _ = watcher.unwatch(&watched.path);
        }
    }
    // Those already watched too: the same name may be another directory by now.
    own.iter()
        .map(|path| watcher.watch(path, RecursiveMode::NonRecursive))
        .fold(Ok(()), Result::and)
}

fn dispatch(event: notify::Result<Event>) {
    let concerns = |entry: &PathBuf| match &event {
        Ok(event) if !event.need_rescan() => event.paths.iter().any(|path| entry.starts_with(path)),
        _ => true,
    };
    for interest in lock(&INTERESTS).iter().filter(|i| i.entries.iter().any(concerns)) {
        interest.wake.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Reads `path` as a user of [`Watch`] does, and fails unless it is told of the change.
    async fn sees(watch: &mut Watch, path: &Path, content: &str, change: impl FnOnce()) {
        watch.follow(&[path.into()]);
        while tokio::time::timeout(SETTLE * 2, watch.changed()).await.is_ok() {}
        change();
        let seen = async {
            loop {
                watch.changed().await;
                watch.follow(&[path.into()]);
                if fs::read_to_string(path).is_ok_and(|read| read == content) {
                    break;
                }
            }
        };
        tokio::time::timeout(Duration::from_secs(60), seen).await.expect(content);
    }

    #[tokio::test]
    async fn every_way_of_replacing_a_file_is_noticed() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        let write = |name: &str, content: &str| {
            fs::create_dir_all(at(name).parent().unwrap()).unwrap();
            fs::write(at(name), content).unwrap();
        };
        let rename = |from: &str, to: &str| fs::rename(at(from), at(to)).unwrap();
        let point = |name: &str, target: &str| {
            symlink(target, at("link")).unwrap();
            rename("link", name);
        };
        let (watch, file) = (&mut Watch::default(), &at("a/b/file"));

        sees(watch, file, "created", || write("a/b/file", "created")).await;
        sees(watch, file, "in place", || write("a/b/file", "in place")).await;
        write("next", "renamed");
        sees(watch, file, "renamed", || rename("next", "a/b/file")).await;
        write("c/file", "another directory");
        sees(watch, file, "another directory", || {
            rename("a/b", "old");
            rename("c", "a/b");
        })
        .await;
        sees(watch, file, "there too", || write("a/b/file", "there too")).await;

        // As kubelet lays out a Secret's volume.
        write("a/b/..1/file", "first");
        point("a/b/..data", "..1");
        sees(watch, file, "first", || point("a/b/file", "..data/file")).await;
        write("elsewhere/file", "second");
        sees(watch, file, "second", || point("a/b/..data", "../../elsewhere")).await;
        sees(watch, file, "behind links", || write("elsewhere/file", "behind links")).await;
    }

    #[tokio::test]
    async fn reading_a_file_is_no_change() {
        let root = tempfile::tempdir().unwrap();
        let [read, written] = ["read", "written"].map(|name| root.path().join(name));
        fs::write(&read, "").unwrap();
        let (mut reader, mut witness) = (Watch::default(), Watch::default());
        reader.follow(std::slice::from_ref(&read));
        fs::read(&read).unwrap();
        // Events come in order, so any for the reading has come by the end of this.
        sees(&mut witness, &written, "later", || fs::write(&written, "later").unwrap()).await;
        assert!(tokio::time::timeout(Duration::ZERO, reader.wake.notified()).await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_that_is_given_up_loses_no_change() {
        let watch = Watch::default();
        watch.wake.notify_one();
        let waited = async |limit| tokio::time::timeout(limit, watch.changed()).await.is_ok();
        assert_eq!(
            [waited(SETTLE / 2).await, waited(POLL).await, waited(POLL).await],
            [false, true, false]
        );
    }

    #[test]
    fn a_loop_of_symlinks_ends() {
        let root = tempfile::tempdir().unwrap();
        symlink("loop", root.path().join("loop")).unwrap();
        assert!(entries(&root.path().join("loop"))[0].ends_with("loop"));
    }
}
