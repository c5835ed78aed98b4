//! The state that a release has left on disk must serve every later one. `tests/stores` has samples.

mod reading;
mod sample;
mod writing;

use std::{env, fs};

use bothy_tests::{repository, temp_dir};

#[tokio::test]
async fn every_committed_store_is_served_offline() {
    let samples = Vec::from_iter(fs::read_dir(repository().join("tests/stores")).unwrap());
    assert!(!samples.is_empty());
    for sample in samples {
        reading::check(&sample.unwrap().path()).await;
    }
}

/// With `BOTHY_WRITE_STORE=NAME`, the sample is kept as `tests/stores/NAME`.
#[tokio::test]
async fn a_new_store_is_served_offline() {
    let (dir, keep) = (temp_dir(), env::var("BOTHY_WRITE_STORE").ok());
    let kept = keep.as_ref().map(|name| repository().join("tests/stores").join(name));
    assert!(!kept.as_ref().is_some_and(|kept| kept.exists()), "a sample is never rewritten");
    writing::write(&format!("stored-{}", keep.as_deref().unwrap_or("now")), dir.path()).await;
    reading::check(dir.path()).await;
    if let Some(kept) = kept {
        sample::copy(dir.path(), &kept);
    }
}
