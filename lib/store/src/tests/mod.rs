//! The store, used as its owners use it, on real files.

mod model;

use std::path::Path;

use bytes::Bytes;

use crate::{Config, Store};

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
