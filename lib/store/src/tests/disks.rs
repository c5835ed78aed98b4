//! Full, read-only and stuck disks, none of which is damage.

use super::{
    volume::{Volume, can_mount, run},
    *,
};

const SIZE: u64 = 100;
/// Too large for what a nearly full volume has to spare.
const LARGE: u64 = 3000;

async fn stock(root: &Path) -> Store {
    let store = open(root).await;
    put(&store, "pods", 1, SIZE);
    put(&store, "services", 1, SIZE);
    store.flush().await.unwrap();
    store
}

/// Gives changes that the disk refuses, and sees that the store carries on from memory.
async fn fall_behind(store: &Store, pods: u64) {
    put(store, "pods", 2, pods);
    advance(store, "services", 2, SIZE);
    assert!(matches!(store.flush().await, Err(Error::Disk(_))));
    assert!(store.behind());
    assert_eq!((metric(store, "behind"), metric(store, "unsaved")), (1, 1));
    assert!(metric(store, "commit_failures_total") > 0);
    advance(store, "services", 3, SIZE);
    assert_eq!(loaded(store, "pods", pods).await, Some(2));
    assert_eq!(loaded(store, "services", SIZE).await, Some(3));
}

async fn catch_up(store: Store, root: &Path, pods: u64) {
    until("the store catches up by itself", || !store.behind()).await;
    assert_undamaged(&store, root);
    assert_eq!(*store.losses().borrow(), 0);
    store.close().await.unwrap();
    let store = open(root).await;
    assert_eq!(loaded(&store, "pods", pods).await, Some(2));
    assert_eq!(loaded(&store, "services", SIZE).await, Some(3));
    assert_undamaged(&store, root);
    store.close().await.unwrap();
}

#[tokio::test]
async fn on_a_full_disk_the_old_version_survives_a_restart_and_the_store_catches_up() {
    if !can_mount() {
        return;
    }
    for (volume, spare) in [(Volume::tmpfs(), 0), (Volume::ext4(), 1200 << 10)] {
        let store = stock(&volume.root).await;
        volume.fill(spare);
        fall_behind(&store, LARGE).await;
        assert_undamaged(&store, &volume.root);
        assert!(store.close().await.is_err());

        let store = open(&volume.root).await;
        assert_eq!(loaded(&store, "pods", SIZE).await, Some(1));
        assert!(loaded(&store, "services", SIZE).await.is_some());
        fall_behind(&store, LARGE).await;
        volume.free();
        catch_up(store, &volume.root, LARGE).await;
    }
}

#[tokio::test]
async fn wherever_a_large_value_runs_out_of_space_nothing_hangs_or_is_lost() {
    if !can_mount() {
        return;
    }
    let mut rng = fastrand::Rng::with_seed(3);
    for volume in [Volume::tmpfs, Volume::ext4].repeat(2).into_iter().map(|make| make()) {
        let store = stock(&volume.root).await;
        volume.fill(rng.u64(1 << 20..2 << 20));
        let entries = vec![("value".to_owned(), noise(0, 3 << 20))];
        store.replace("bulky", Bytes::new(), entries.clone());
        assert!(matches!(store.flush().await, Err(Error::Disk(_))));
        assert_eq!(loaded(&store, "pods", SIZE).await, Some(1));
        volume.free();
        store.flush().await.unwrap();
        assert!(store.load("bulky").await.unwrap().entries == entries);
        assert_undamaged(&store, &volume.root);
        store.close().await.unwrap();
    }
}

#[tokio::test]
async fn a_store_on_a_read_only_disk_is_read_and_catches_up() {
    if !can_mount() {
        return;
    }
    let volume = Volume::tmpfs();
    stock(&volume.root).await.close().await.unwrap();
    volume.remount("ro").await;
    let store = open(&volume.root).await;
    assert_eq!(loaded(&store, "pods", SIZE).await, Some(1));
    assert!(store.set_aside("a test").await.is_err());
    fall_behind(&store, SIZE).await;
    volume.remount("rw").await;
    catch_up(store, &volume.root, SIZE).await;
}

#[tokio::test]
async fn a_disk_that_starts_refusing_writes_under_an_open_store_loses_nothing() {
    if !can_mount() {
        return;
    }
    let volume = Volume::ext4();
    let store = stock(&volume.root).await;
    run("chattr", &["-R", "+i"], &volume.root.join("store"));
    fall_behind(&store, SIZE).await;
    run("chattr", &["-R", "-i"], &volume.root.join("store"));
    catch_up(store, &volume.root, SIZE).await;
}

#[tokio::test]
async fn a_first_start_on_a_read_only_disk_works_from_memory_until_it_can_write() {
    if !can_mount() {
        return;
    }
    let volume = Volume::tmpfs();
    volume.remount("ro").await;
    let store = open(&volume.root).await;
    put(&store, "pods", 1, SIZE);
    assert!(store.flush().await.is_err());
    assert_eq!(loaded(&store, "pods", SIZE).await, Some(1));
    volume.remount("rw").await;
    until("the store catches up by itself", || !store.behind()).await;
    assert_eq!(metric(&store, "commits_total"), 1);
    assert_undamaged(&store, &volume.root);
    store.close().await.unwrap();
}

#[tokio::test]
async fn damage_on_a_read_only_disk_is_read_around_and_repaired_later() {
    if !can_mount() {
        return;
    }
    let volume = Volume::tmpfs();
    stock(&volume.root).await.close().await.unwrap();
    fs::write(volume.root.join("store/data/snap.FFFF"), noise(0, 300)).unwrap();
    volume.remount("ro").await;
    let store = open(&volume.root).await;
    assert_eq!(loaded(&store, "pods", SIZE).await, Some(1));
    volume.remount("rw").await;
    advance(&store, "pods", 2, SIZE);
    store.flush().await.unwrap();
    assert_eq!(loaded(&store, "pods", SIZE).await, Some(2));
    assert_eq!(metric(&store, "damage_total"), 1);
    assert_eq!(kept(&volume.root, "damaged-"), ["damaged-1"]);
    store.close().await.unwrap();
}

#[tokio::test]
async fn a_stuck_disk_holds_up_no_caller_for_ever() {
    struct Thaw<'a>(&'a Path);
    impl Drop for Thaw<'_> {
        fn drop(&mut self) {
            run("fsfreeze", &["--unfreeze"], self.0);
        }
    }
    if !can_mount() {
        return;
    }
    let volume = Volume::ext4();
    let store = stock(&volume.root).await;
    run("fsfreeze", &["--freeze"], &volume.root);
    let thaw = Thaw(&volume.root);
    put(&store, "pods", 2, SIZE);
    assert!(matches!(store.flush().await, Err(Error::Stalled)));
    assert!(store.behind());
    assert_eq!(store.list().await.len(), 2);
    assert!(store.load("services").await.is_none() && store.holds("services"));
    advance(&store, "services", 3, SIZE);
    drop(thaw);
    catch_up(store, &volume.root, SIZE).await;
}
