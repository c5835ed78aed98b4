//! A writer in another process is killed, with and without the power failing too.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use super::{
    volume::{Volume, can_mount},
    *,
};

const WRITER_ROOT: &str = "BOTHY_STORE_WRITER_ROOT";
const COLLECTIONS: [(&str, u64); 2] = [("small", 5), ("large", 250)];

/// Its header and its entry are each stored in many pieces.
fn bulky(number: u64) -> Collection {
    let entries = vec![
        ("number".into(), number.to_string().into()),
        ("value".into(), noise(number, 150_000)),
    ];
    Collection { header: noise(number, 10_000), entries }
}

/// In the child process, writes version after version, and reports each that is durable.
async fn act_as_writer_if_asked() {
    let Some(root) = std::env::var_os(WRITER_ROOT) else { return };
    let store = open(Path::new(&root)).await;
    let first = loaded(&store, "small", 5).await.unwrap_or(0) + 1;
    for number in first.. {
        for (name, size) in COLLECTIONS {
            let by_update = number > first && number % 2 == 0;
            (if by_update { advance } else { put })(&store, name, number, size);
        }
        let Collection { header, entries } = bulky(number);
        store.replace("bulky", header, entries);
        match number % 2 {
            0 => store.remove("fleeting"),
            _ => put(&store, "fleeting", number, 30),
        }
        store.flush().await.unwrap();
        println!("\ndurable {number}");
    }
}

/// Runs the calling test as the writer, kills it part of the way through a commit, and returns
/// the last version that it reported.
fn write_and_kill(root: &Path, rng: &mut fastrand::Rng) -> u64 {
    let mut writer = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env(WRITER_ROOT, root)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut reports = BufReader::new(writer.stdout.take().unwrap())
        .lines()
        .filter_map(|line| line.unwrap().strip_prefix("durable ")?.parse().ok());
    reports.next().unwrap();
    let started = Instant::now();
    let reported = reports.next().unwrap();
    std::thread::sleep(started.elapsed().mul_f64(rng.f64()));
    writer.kill().unwrap();
    writer.wait().unwrap();
    reports.last().unwrap_or(reported)
}

async fn assert_recovers(root: &Path, durable: u64) {
    let store = open(root).await;
    for _ in 0..2 {
        for (name, size) in COLLECTIONS {
            assert!(loaded(&store, name, size).await >= Some(durable), "{name} went back");
        }
        assert_eq!(loaded(&store, "fleeting", 30).await.is_some(), store.holds("fleeting"));
        let found = store.load("bulky").await.unwrap();
        let number = str::from_utf8(&found.entries[0].1).unwrap().parse().unwrap();
        assert!(number >= durable && found == bulky(number));
        // A new head must not adopt the records of the commit that was cut short.
        for summary in store.list().await {
            store.update(&summary.name, [b"0", &summary.header[..]].concat().into(), Vec::new());
            store.flush().await.unwrap();
            store.update(&summary.name, summary.header, Vec::new());
        }
        store.flush().await.unwrap();
    }
    assert_undamaged(&store, root);
    store.close().await.unwrap();
    assert_eq!(pieces(root, b"p").len(), 37 + 2, "pieces were left behind");
}

#[tokio::test]
async fn a_killed_writer_leaves_whole_versions_and_all_that_it_flushed() {
    act_as_writer_if_asked().await;
    let root = tempfile::tempdir().unwrap();
    let rng = &mut fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        assert_recovers(root.path(), write_and_kill(root.path(), rng)).await;
    }
}

#[tokio::test]
async fn a_power_cut_leaves_whole_versions_and_all_that_was_flushed() {
    act_as_writer_if_asked().await;
    if !can_mount() {
        return;
    }
    let rng = &mut fastrand::Rng::with_seed(2);
    for place in ["attributes", "no-attributes"] {
        let mut volume = Volume::ext4();
        for _ in 0..6 {
            let durable = write_and_kill(&volume.root.join(place), rng);
            volume = volume.after_power_cut();
            assert_recovers(&volume.root.join(place), durable).await;
        }
    }
}
