//! What the `fuzz` modules of all crates share. `docs/fuzzing.md` is the manual.
#![allow(dead_code, reason = "each crate uses a part")]

use std::{
    env, fs,
    path::{Path, PathBuf},
    process, thread,
};

/// A function that panics if a parser mishandles its input, and the inputs to start from.
pub type Check = (fn(&[u8]), &'static [&'static [u8]]);

/// Runs each check on its seeds, and on every start of them.
pub fn replay(groups: &[&[Check]]) {
    for (check, seeds) in groups.concat() {
        for seed in seeds {
            (0..=seed.len()).for_each(|end| check(&seed[..end]));
        }
    }
}

pub fn text(input: &[u8]) -> String {
    String::from_utf8_lossy(input).into()
}

/// What stands before and after the first zero byte.
pub fn halves(input: &[u8]) -> (&[u8], &[u8]) {
    let mut halves = input.splitn(2, |byte| *byte == 0);
    (halves.next().unwrap_or_default(), halves.next().unwrap_or_default())
}

#[track_caller]
pub fn assert_one_line(message: &str) {
    assert!(!message.contains(['\n', '\r']), "{message:?}");
}

/// A path that is this thread's alone.
pub fn scratch(name: &str) -> PathBuf {
    let thread = format!("{:?}", thread::current().id()).replace(['(', ')'], "");
    env::temp_dir().join(format!("bothy-fuzz-{}-{thread}-{name}", process::id()))
}

pub fn in_file<T>(content: &[u8], read: impl FnOnce(&Path) -> T) -> T {
    let path = scratch("file");
    fs::write(&path, content).unwrap();
    let found = read(&path);
    fs::remove_file(path).unwrap();
    found
}
