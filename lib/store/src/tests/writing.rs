//! When the store writes, and when it does not.

use super::*;
use crate::ledger::MAX_PENDING_DELETIONS;

#[tokio::test]
async fn changes_are_committed_without_a_flush_and_when_the_last_handle_is_dropped() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    put(&store, "pods", 1, 10);
    until("the change is committed", || metric(&store, "unsaved") == 0).await;
    assert_eq!(metric(&store, "commits_total"), 1);
    assert_eq!(metric(&store, "bytes"), store.list().await[0].bytes);
    advance(&store, "pods", 2, 10);
    drop(store);
    let dir = fs::File::open(root.path().join("store")).unwrap();
    until("the directory is released", || dir.try_lock().is_ok()).await;
    dir.unlock().unwrap();
    assert_eq!(loaded(&open(root.path()).await, "pods", 10).await, Some(2));
}

#[tokio::test]
async fn what_has_not_changed_is_not_written() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    put(&store, "pods", 1, 200);
    store.flush().await.unwrap();
    let before = files(root.path());
    put(&store, "pods", 1, 200);
    store.flush().await.unwrap();
    advance(&store, "pods", 1, 200);
    store.remove("unknown");
    store.flush().await.unwrap();
    assert!(files(root.path()) == before);
    assert_eq!(metric(&store, "commits_total"), 1);

    let mut pods = version("pods", 1, 200);
    pods.entries[0].1 = noise(0, 600);
    store.replace("pods", pods.header, pods.entries);
    store.flush().await.unwrap();
    let log = Path::new("store/data/db");
    let after = files(root.path());
    let rewritten = (0..after[log].len()).filter(|i| before[log].get(*i) != after[log].get(*i));
    assert!((600..30_000).contains(&rewritten.count()));
}

#[tokio::test]
async fn superseded_and_removed_entries_leave_no_records() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    put(&store, "pods", 1, 50);
    for number in 2..5 {
        let long = noise(number, 20_000);
        store.replace("gone", long.clone(), vec![("long".into(), long)]);
        store.flush().await.unwrap();
        advance(&store, "pods", number, 50);
    }
    store.remove("gone");
    store.close().await.unwrap();
    let records = pieces(root.path(), b"");
    let head_and_state = 2;
    assert_eq!(records.len(), version("pods", 4, 50).entries.len() + head_and_state);
}

#[tokio::test]
async fn values_of_every_size_come_back_and_stay_within_the_log() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    // Around each of the first two cuts, every length occurs.
    let sizes = (3930..3980).chain(7930..7980).chain([3 << 20]);
    let entries: Vec<_> = sizes.map(|len| (format!("{len:08}"), noise(0, len))).collect();
    store.replace("sizes", noise(1, 200_000), entries.clone());
    store.close().await.unwrap();
    let store = open(root.path()).await;
    assert!(store.load("sizes").await == Some(Collection { header: noise(1, 200_000), entries }));
    assert_undamaged(&store, root.path());
}

#[tokio::test]
async fn thousands_of_collections_share_commits_and_all_load() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    // Together they are enough for the database to be closed and reopened between loads.
    let names: Vec<_> = (0..4096).map(|i| format!("view-{i:04}")).collect();
    names.iter().for_each(|name| put(&store, name, 1, 3));
    store.flush().await.unwrap();
    assert!(metric(&store, "commits_total") < 100);
    store.close().await.unwrap();
    let store = open(root.path()).await;
    assert!(store.list().await.iter().map(|summary| &summary.name).eq(&names));
    for name in &names {
        assert_eq!(loaded(&store, name, 3).await, Some(1));
    }
    assert_undamaged(&store, root.path());
}

#[tokio::test]
async fn endless_deletions_do_not_pile_up_but_ask_for_a_replacement() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    put(&store, "events", 1, 3);
    store.flush().await.unwrap();
    let deletions = (0..=MAX_PENDING_DELETIONS).map(|i| (i.to_string(), None)).collect();
    store.update("events", Bytes::new(), deletions);
    assert!(!store.holds("events") && *store.losses().borrow() == 1);
    put(&store, "events", 2, 3);
    store.flush().await.unwrap();
    assert_eq!(loaded(&store, "events", 3).await, Some(2));
}

#[tokio::test]
async fn abandoned_requests_do_no_harm() {
    let root = tempfile::tempdir().unwrap();
    let store = open(root.path()).await;
    put(&store, "pods", 1, 50);
    for number in 2..20 {
        advance(&store, "pods", number, 50);
        tokio::select! {
            biased;
            _ = store.flush() => {}
            _ = store.load("pods") => {}
            () = std::future::ready(()) => {}
        }
        assert_eq!(loaded(&store, "pods", 50).await, Some(number));
    }
}
