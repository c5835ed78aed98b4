//! The store, used as its owners use it, on real files.

mod crashes;
mod damage;
mod disks;
mod model;
mod opening;
mod samples;
mod volume;
mod writing;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use bytes::Bytes;
use prometheus_client::{encoding::text::encode, registry::Registry};

use crate::{Collection, Config, Error, Store, database::Database};

fn config(root: &Path) -> Config {
    Config { dir: root.join("store"), key_file: root.join("key") }
}

async fn open(root: &Path) -> Store {
    Store::open(config(root)).await.unwrap()
}

fn noise(seed: u64, len: usize) -> Bytes {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes.into()
}

/// Version `number` of a collection with about `size` entries. From one version to the next some
/// entries stay, some change, and some come or go.
fn version(name: &str, number: u64, size: u64) -> Collection {
    let entry = |i: u64| {
        let seed = name
            .bytes()
            .fold((number + i) / 3 * 100_000 + i, |s, b| s.rotate_left(7) ^ u64::from(b));
        (format!("{name}/{i:05}"), noise(seed, 600))
    };
    let entries = (0..size).filter(|i| !(i + number).is_multiple_of(7)).map(entry).collect();
    Collection { header: number.to_string().into(), entries }
}

fn put(store: &Store, name: &str, number: u64, size: u64) {
    let Collection { header, entries } = version(name, number, size);
    store.replace(name, header, entries);
}

/// Takes a collection from the version before to version `number` by an update.
fn advance(store: &Store, name: &str, number: u64, size: u64) {
    let Collection { header, entries } = version(name, number, size);
    let deletions = (0..size).map(|i| (format!("{name}/{i:05}"), None));
    let values = entries.into_iter().map(|(key, value)| (key, Some(value)));
    store.update(name, header, deletions.chain(values).collect());
}

/// The number of the version that loads, which must be whole.
async fn loaded(store: &Store, name: &str, size: u64) -> Option<u64> {
    let collection = store.load(name).await?;
    let number = str::from_utf8(&collection.header).unwrap().parse().unwrap();
    assert!(collection == version(name, number, size), "{name} is not wholly version {number}");
    Some(number)
}

fn metric(store: &Store, name: &str) -> u64 {
    let mut registry = Registry::default();
    store.register_metrics(&mut registry);
    let mut text = String::new();
    encode(&mut text, &registry).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    value.unwrap().parse().unwrap()
}

async fn until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Every file under `dir`, by its path from there.
fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            found.extend(files(&entry.path()).into_iter().map(|(p, bytes)| (name.join(p), bytes)));
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}

/// Makes `dir` hold just these files.
fn restore(dir: &Path, files: &BTreeMap<PathBuf, Vec<u8>>) {
    crate::sys::remove(dir).unwrap();
    for (path, bytes) in files {
        fs::create_dir_all(dir.join(path).parent().unwrap()).unwrap();
        fs::write(dir.join(path), bytes).unwrap();
    }
}

/// The names in the store's directory that start with `prefix`.
fn kept(root: &Path, prefix: &str) -> Vec<String> {
    let entries = fs::read_dir(root.join("store")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| name.starts_with(prefix)).collect();
    names.sort();
    names
}

/// What sled holds under `prefix` in a closed store.
fn pieces(root: &Path, prefix: &[u8]) -> Vec<Vec<u8>> {
    let db = Database::open(&root.join("store/data"), &Default::default()).unwrap();
    let mut found = Vec::new();
    db.scan_pieces(prefix, |_, piece| {
        found.push(piece.to_vec());
        Ok(())
    })
    .unwrap();
    found
}

fn assert_undamaged(store: &Store, root: &Path) {
    assert!(files(&root.join("store/data/blobs")).is_empty(), "a page has outgrown the log");
    assert_eq!(metric(store, "damage_total"), 0);
    assert!(!store.rolled_back());
    assert_eq!(kept(root, "damaged-"), [""; 0]);
}
