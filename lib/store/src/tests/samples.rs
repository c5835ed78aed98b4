//! The stores in `tests/stores`, which agents wrote. The end-to-end tests check what they mean.

use super::*;
use crate::marker::{FORMAT_VERSION, Format, Found};

#[tokio::test]
async fn every_committed_store_loads_whole_and_one_is_of_this_version() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stores");
    let mut versions = Vec::new();
    for sample in fs::read_dir(samples).unwrap() {
        let (state, root) = (sample.unwrap().path().join("state"), tempfile::tempdir().unwrap());
        for role in ["hub", "works"] {
            let root = root.path().join(role);
            restore(&root.join("store"), &files(&state.join(role)));
            fs::copy(state.join("cache.key"), root.join("key")).unwrap();
            if let Found::Intact(format) = Format::read(&root.join("store/data/format")).unwrap() {
                versions.push(format.version);
            }
            let store = open(&root).await;
            let all = store.list().await;
            assert!(!all.is_empty() && !store.rolled_back(), "{state:?} {role}");
            for summary in all {
                let entries = store.load(&summary.name).await.unwrap().entries;
                let bytes = entries.iter().map(|(key, value)| (key.len() + value.len()) as u64);
                assert_eq!(bytes.sum::<u64>(), summary.bytes, "{}", summary.name);
            }
            assert_undamaged(&store, &root);
        }
    }
    assert!(versions.contains(&FORMAT_VERSION), "add a sample, as docs/storage.md describes");
}
