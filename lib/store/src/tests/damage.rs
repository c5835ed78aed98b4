//! Whatever is done to the files, what loads is a whole version that was once committed.

use super::*;

const NAMES: [&str; 4] = ["pods", "nodes", "secrets", "services"];
const SIZE: u64 = 40;
const LAST: u64 = 3;

/// Commits versions up to `LAST`. With `snapshot`, sled's snapshot covers all of them.
async fn stock(root: &Path, snapshot: bool) {
    for number in 1..=LAST {
        let store = open(root).await;
        NAMES.iter().for_each(|name| put(&store, name, number, SIZE));
        store.close().await.unwrap();
    }
    if snapshot {
        open(root).await.close().await.unwrap();
    }
}

/// Opens a damaged store, checks what holds for any damage, and returns the versions that loaded.
async fn survivors(root: &Path, case: &str) -> (Vec<Option<u64>>, bool, u64) {
    let store = open(root).await;
    let mut versions = Vec::new();
    for name in NAMES {
        let version = loaded(&store, name, SIZE).await;
        assert_eq!(store.holds(name), version.is_some(), "{case}");
        assert!(version.is_none_or(|v| v == LAST || store.rolled_back()), "{case}: silently old");
        versions.push(version);
    }
    let (rolled_back, damage) = (store.rolled_back(), metric(&store, "damage_total"));
    assert!(damage > 0 || versions == [Some(LAST); 4], "{case}: uncounted loss");

    NAMES.iter().for_each(|name| put(&store, name, LAST + 1, SIZE));
    store.close().await.unwrap();
    let store = open(root).await;
    for name in NAMES {
        assert_eq!(loaded(&store, name, SIZE).await, Some(LAST + 1), "{case}: not refilled");
    }
    store.close().await.unwrap();
    (versions, rolled_back, damage)
}

/// The end of the last record in a log, after which sled pads.
fn written_len(log: &[u8]) -> usize {
    log.iter().rposition(|byte| *byte != log[log.len() - 1]).unwrap()
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[tokio::test]
async fn a_truncated_log_gives_older_versions_and_says_so() {
    for snapshot in [false, true] {
        let root = tempfile::tempdir().unwrap();
        stock(root.path(), snapshot).await;
        edit(&root.path().join("store/data/db"), |log| log.truncate(written_len(log) - 40_000));
        let (versions, rolled_back, damage) = survivors(root.path(), "truncated").await;
        assert!(versions.iter().all(Option::is_some), "{versions:?}");
        assert!(versions.contains(&Some(LAST - 1)), "{versions:?}");
        assert_eq!((rolled_back, damage), (true, 1));
    }
}

#[tokio::test]
async fn garbage_in_any_file_but_the_log_costs_no_collection() {
    let root = tempfile::tempdir().unwrap();
    stock(root.path(), true).await;
    let dir = root.path().join("store");
    let sound = files(&dir);
    assert_eq!(sound.len(), 5, "{:?}", sound.keys());
    for (path, bytes) in &sound {
        restore(&dir, &sound);
        fs::write(dir.join(path), noise(7, bytes.len())).unwrap();
        let case = path.to_str().unwrap();
        let (versions, rolled_back, damage) = survivors(root.path(), case).await;
        assert_eq!(versions, [(case != "data/db").then_some(LAST); 4], "{case}");
        assert_eq!(rolled_back, ["data/db", "generation"].contains(&case), "{case}");
        assert_eq!(damage, 1, "{case}");
    }
}

#[tokio::test]
async fn a_database_that_is_missing_or_not_a_database_is_replaced() {
    for path in ["store/data", "store/data/db"] {
        for stand_in in ["nothing", "file", "directory"] {
            let root = tempfile::tempdir().unwrap();
            stock(root.path(), false).await;
            let path = root.path().join(path);
            crate::sys::remove(&path).unwrap();
            match stand_in {
                "file" => fs::write(&path, "").unwrap(),
                "directory" => fs::create_dir(&path).unwrap(),
                _ => {}
            }
            let case = format!("{stand_in} at {}", path.display());
            assert_eq!(survivors(root.path(), &case).await, (vec![None; 4], true, 1), "{case}");
        }
    }
}

#[tokio::test]
async fn flipped_bits_never_yield_a_mixed_or_silently_old_version() {
    let root = tempfile::tempdir().unwrap();
    let dir = root.path().join("store");
    let mut noticed = 0;
    for snapshot in [false, true] {
        crate::sys::remove(&dir).unwrap();
        stock(root.path(), snapshot).await;
        let sound = files(&dir);
        for seed in 0..15 {
            let mut rng = fastrand::Rng::with_seed(seed);
            restore(&dir, &sound);
            edit(&dir.join("data/db"), |log| {
                let len = written_len(log);
                (0..rng.u8(1..5)).for_each(|_| log[rng.usize(..len)] ^= 1 << rng.u8(..8));
            });
            noticed += survivors(root.path(), &format!("seed {seed}")).await.2;
        }
    }
    assert!(noticed > 0);
}

#[tokio::test]
async fn damage_to_one_collection_is_found_unasked_and_spares_the_others() {
    let root = tempfile::tempdir().unwrap();
    stock(root.path(), false).await;
    let store = open(root.path()).await;
    store.replace("big", Bytes::new(), vec![("large".into(), noise(0, 600_000))]);
    store.close().await.unwrap();
    let piece = &pieces(root.path(), b"p")[75][..32];
    edit(&root.path().join("store/data/db"), |log| {
        let copies: Vec<_> = (0..log.len()).filter(|at| log[*at..].starts_with(piece)).collect();
        copies.into_iter().for_each(|at| log[at] ^= 1);
    });

    let store = open(root.path()).await;
    until("the damage is found", || !store.holds("big")).await;
    until("the loss is announced", || *store.losses().borrow() == 1).await;
    advance(&store, "big", 2, 300);
    assert_eq!(store.load("big").await, None);
    for name in NAMES {
        assert_eq!(loaded(&store, name, SIZE).await, Some(LAST));
    }
    assert_eq!(metric(&store, "damage_total"), 1);
    assert_eq!(kept(root.path(), "damaged-"), ["damaged-1"]);
}

#[tokio::test]
async fn a_directory_deleted_while_in_use_is_reported_lost_and_refilled() {
    let root = tempfile::tempdir().unwrap();
    stock(root.path(), false).await;
    let store = open(root.path()).await;
    fs::remove_dir_all(root.path().join("store")).unwrap();
    advance(&store, "pods", LAST + 1, SIZE);
    until("the loss is announced", || *store.losses().borrow() > 0).await;
    assert_eq!(store.list().await, []);
    put(&store, "pods", 9, SIZE);
    store.close().await.unwrap();
    assert_eq!(loaded(&open(root.path()).await, "pods", SIZE).await, Some(9));
}

#[tokio::test]
async fn a_database_restored_from_a_backup_stays_rolled_back_until_it_is_written() {
    let root = tempfile::tempdir().unwrap();
    stock(root.path(), false).await;
    let data = root.path().join("store/data");
    let backup = files(&data);
    let store = open(root.path()).await;
    store.remove("pods");
    store.close().await.unwrap();
    restore(&data, &backup);
    for _ in 0..2 {
        let store = open(root.path()).await;
        assert!(store.rolled_back());
        assert_eq!(loaded(&store, "pods", SIZE).await, Some(LAST));
        store.close().await.unwrap();
    }
    let store = open(root.path()).await;
    store.remove("pods");
    store.close().await.unwrap();
    assert!(!open(root.path()).await.rolled_back());
}

#[tokio::test]
async fn only_the_latest_quarantined_copies_are_kept_but_all_that_was_set_aside() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    store.set_aside("a test").await.unwrap();
    put(&store, "pods", 1, SIZE);
    store.close().await.unwrap();
    for _ in 0..4 {
        fs::write(root.path().join("store/data/conf"), noise(0, 60)).unwrap();
        open(root.path()).await.close().await.unwrap();
    }
    assert_eq!(kept(root.path(), "damaged-"), ["damaged-3", "damaged-4"]);
    assert_eq!(kept(root.path(), "aside-"), ["aside-1"]);
}

#[tokio::test]
async fn leftovers_of_an_interrupted_snapshot_or_rebuild_are_no_damage() {
    let root = tempfile::tempdir().unwrap();
    stock(root.path(), false).await;
    let dir = root.path().join("store");
    fs::write(dir.join("data/snap.7FFFFFFFFFFFFFFF.generating"), "half").unwrap();
    fs::rename(dir.join("data"), dir.join("data.new")).unwrap();
    assert_eq!(survivors(root.path(), "leftovers").await, (vec![Some(LAST); 4], false, 0));
}
