//! Locks, formats, keys and setting aside.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::marker::Format;

async fn stock(root: &Path) {
    let store = open(root).await;
    put(&store, "pods", 1, 10);
    store.close().await.unwrap();
}

async fn refusal(root: &Path) -> Error {
    Store::open(config(root)).await.err().unwrap()
}

#[tokio::test]
async fn a_directory_in_use_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let _holder = open(root.path()).await;
    assert!(matches!(refusal(root.path()).await, Error::Locked(_)));
}

#[tokio::test]
async fn a_newer_format_is_refused_and_left_untouched() {
    let root = tempfile::tempdir().unwrap();
    stock(root.path()).await;
    let newer = Format { version: 2, key: "and other words".into() };
    newer.write(&root.path().join("store/data/format")).unwrap();
    let before = files(root.path());
    assert!(matches!(refusal(root.path()).await, Error::NewerFormat { found: 2, .. }));
    assert!(files(root.path()) == before);
}

#[tokio::test]
async fn a_malformed_key_file_is_refused_by_name() {
    let root = tempfile::tempdir().unwrap();
    let key = root.path().join("key");
    for len in [0, 31, 4097] {
        fs::write(&key, noise(0, len)).unwrap();
        let message = refusal(root.path()).await.to_string();
        assert!(message.contains(key.to_str().unwrap()) && message.contains("32 to 4096"));
    }
    fs::remove_file(&key).unwrap();
    fs::create_dir(&key).unwrap();
    assert!(matches!(refusal(root.path()).await, Error::KeyFile { .. }));
}

#[tokio::test]
async fn a_missing_or_different_key_sets_the_data_aside_from_where_it_can_be_brought_back() {
    for other_key in [None, Some(noise(0, 32))] {
        let root = tempfile::tempdir().unwrap();
        let (root, key) = (root.path(), root.path().join("key"));
        stock(root).await;
        fs::rename(&key, root.join("old-key")).unwrap();
        other_key.inspect(|other| fs::write(&key, other).unwrap());
        let store = open(root).await;
        assert_eq!(store.list().await, []);
        assert!(store.rolled_back());
        assert_eq!(metric(&store, "damage_total"), 0);
        store.close().await.unwrap();
        let aside = root.join("store/aside-1");
        assert!(fs::read_to_string(aside.join("reason")).unwrap().contains("another key"));

        fs::rename(root.join("old-key"), key).unwrap();
        fs::remove_dir_all(root.join("store/data")).unwrap();
        fs::remove_file(root.join("store/generation")).unwrap();
        fs::rename(aside, root.join("store/data")).unwrap();
        assert_eq!(loaded(&open(root).await, "pods", 10).await, Some(1));
    }
}

#[tokio::test]
async fn stores_that_race_to_create_one_key_file_agree_on_it() {
    for _ in 0..5 {
        let root = tempfile::tempdir().unwrap();
        let at = |name| Config { dir: root.path().join(name), key_file: root.path().join("a/key") };
        let (hub, works) = tokio::join!(Store::open(at("hub")), Store::open(at("works")));
        for (name, store) in [("hub", hub.unwrap()), ("works", works.unwrap())] {
            put(&store, name, 1, 3);
            store.close().await.unwrap();
            assert_eq!(loaded(&Store::open(at(name)).await.unwrap(), name, 3).await, Some(1));
        }
        assert_eq!(files(&root.path().join("a")).len(), 1);
    }
}

#[tokio::test]
async fn nothing_is_stored_in_the_clear_or_within_reach_of_other_users() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    // Noise does not compress, so compression alone would leave it recognisable.
    let secret = crate::key::hex(&noise(1, 8));
    let value = Bytes::from([&noise(2, 500)[..], secret.as_bytes(), &noise(3, 500)].concat());
    store.replace(&secret, value.clone(), vec![(secret.clone(), value)]);
    store.close().await.unwrap();
    for (path, bytes) in files(root.path()) {
        assert!(!bytes.windows(secret.len()).any(|window| window == secret.as_bytes()), "{path:?}");
    }
    let mode = |path| root.path().join(path).metadata().unwrap().permissions().mode() & 0o777;
    let modes = ["key", "store", "store/data", "store/data/blobs"].map(mode);
    assert_eq!(modes, [0o600, 0o700, 0o700, 0o700]);
}

#[tokio::test]
async fn setting_aside_keeps_even_uncommitted_changes_and_goes_on_empty() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    put(&store, "pods", 1, 10);
    let aside = store.set_aside("another cluster").await.unwrap();
    assert!(!store.holds("pods") && *store.losses().borrow() == 1);
    assert_ne!(store.set_aside("yet another").await.unwrap(), aside);
    put(&store, "nodes", 1, 10);
    store.close().await.unwrap();

    let store = open(root.path()).await;
    assert_eq!(store.list().await.iter().map(|s| &s.name).collect::<Vec<_>>(), ["nodes"]);
    assert_undamaged(&store, root.path());
    assert_eq!(fs::read_to_string(aside.join("reason")).unwrap(), "another cluster\n");
    let elsewhere = Config { dir: root.path().join("elsewhere"), ..config(root.path()) };
    restore(&elsewhere.dir.join("data"), &files(&aside));
    assert_eq!(loaded(&Store::open(elsewhere).await.unwrap(), "pods", 10).await, Some(1));
}
