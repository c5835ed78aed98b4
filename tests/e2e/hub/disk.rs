//! The cache through kills, damage and disks that take no more.

use std::fs;
use std::path::{Path, PathBuf};

use bothy_tests::{JSON, Volume, eventually, needs_root, unique};

use super::support::*;

/// Returns once all that the hub has seen is on disk. The first commit may have been under way.
async fn committed(site: &Site<'_>) {
    for _ in 0..2 {
        let commits = site.metric("bothy_store_commits_total").await;
        site.hub.get(&site.path(&format!("secrets?labelSelector={}", unique("tick")))).await;
        site.metric_reaches("bothy_store_commits_total", |now| now > commits).await;
    }
}

#[tokio::test]
async fn a_kill_among_writes_leaves_a_state_that_upstream_once_had() {
    let site = Site::start().await;
    site.maps.fill("item", 10, 10).await;
    let mut written = 0;
    for _ in 0..3 {
        site.go_online().await;
        let mut watch = Events::after_list(&site.hub, &site.maps.path, JSON).await;
        let mut write = async || {
            written += 1;
            site.maps.put(&format!("item-{:04}", written % 10), &noise(written, 5_000)).await;
        };
        write().await;
        let durable: u64 = watch.next().await.object.version.parse().unwrap();
        tokio::select! {
            () = committed(&site) => site.agent.kill(),
            _ = async { loop { write().await } } => {}
        }
        site.link.refuse();
        site.agent.restart().await;
        let stored = list(&site.hub, &site.maps.cached(), JSON).await;
        assert!(stored.version.parse::<u64>().unwrap() >= durable);
        let then = format!("resourceVersion={}&resourceVersionMatch=Exact", stored.version);
        assert_eq!(stored, list(&site.upstream, &site.maps.query(&then), JSON).await);
    }
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Edits the database's log, which is given less the zeros at its end.
fn edit_log(store: &Path, edit: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(store.join("data/db")).unwrap();
    bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).unwrap() + 1);
    edit(&mut bytes);
    fs::write(store.join("data/db"), bytes).unwrap();
}

/// Stores two views one after the other, damages the store, and says which are then served.
async fn survivors(damage: impl FnOnce(&Path)) -> [bool; 2] {
    let site = Site::start().await;
    let path = |group| site.maps.query(&format!("resourceVersion=0&labelSelector=group%3D{group}"));
    let mut views = Vec::new();
    for (group, count) in [("older", 2), ("newer", 20)] {
        site.maps.fill(group, count, 1_000).await;
        views.push((path(group), list(&site.hub, &path(group), JSON).await));
        if group == "older" {
            committed(&site).await;
        }
    }
    site.stop().await;
    site.link.refuse();
    damage(&site.agent.root_dir().join("hub"));
    site.agent.restart().await;

    let mut served = [false; 2];
    for ((path, wanted), served) in views.iter().zip(&mut served) {
        let reply = site.get(path).await;
        *served = reply.status == 200;
        if *served {
            assert_eq!(List::of(&reply), *wanted);
        } else {
            assert_unavailable(&reply, "a lost view");
        }
    }
    site.metric_reaches("bothy_store_damage_total", |count| count >= 1.0).await;
    site.agent.logs("damaged").await;

    site.go_online().await;
    for round in 0..2 {
        for (path, wanted) in &views {
            assert_eq!(list(&site.hub, path, JSON).await, *wanted, "round {round}");
        }
        site.reboot_offline().await;
    }
    served
}

#[tokio::test]
async fn a_store_that_is_cut_short_loses_only_its_newest_view() {
    let cut = |store: &Path| edit_log(store, |log| log.truncate(log.len() - 8_000));
    assert_eq!(survivors(cut).await, [true, false]);
}

#[tokio::test]
async fn garbage_in_one_view_spares_the_other() {
    let scribble = |store: &Path| {
        edit_log(store, |log| {
            let at = log.len() - 8_000;
            log[at..at + 100].fill(0x5a);
        });
    };
    assert_eq!(survivors(scribble).await, [true, false]);
}

#[tokio::test]
async fn a_store_that_will_not_open_is_replaced_and_refilled() {
    let ruin = |store: &Path| {
        for file in files(store) {
            fs::write(file, noise(0, 10_000)).unwrap();
        }
    };
    assert_eq!(survivors(ruin).await, [false, false]);
}

#[tokio::test]
async fn secrets_are_not_stored_in_the_clear() {
    let site = Site::start().await;
    let text = noise(7, 64);
    let secret = serde_json::json!({"metadata": {"name": "a"}, "stringData": {"value": text}});
    site.upstream.create(&site.path("secrets"), secret).await;
    let online = list(&site.hub, &site.path("secrets"), PREFER_PROTOBUF).await;
    site.reboot_offline().await;
    assert_eq!(list(&site.hub, &site.path("secrets"), PREFER_PROTOBUF).await, online);
    site.stop().await;
    for file in files(site.agent.root_dir()) {
        let bytes = fs::read(&file).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains(&text), "{}", file.display());
    }
}

/// A hub on a volume of its own, and a list that it has relayed. `None` if the test must skip.
async fn on_a_small_disk() -> Option<(Volume, Site<'static>, List)> {
    if needs_root("to mount a small disk") {
        return None;
    }
    let volume = Volume::new();
    let site = Site::with(|agent| agent.root_dir(&volume.path.join("state"))).await;
    site.maps.fill("item", 10, 10).await;
    let old = list(&site.hub, &site.maps.path, JSON).await;
    Some((volume, site, old))
}

/// Kills the agent and starts it offline, where it must have this list.
async fn assert_stored(site: &Site<'_>, wanted: List) {
    site.link.refuse();
    site.agent.restart().await;
    assert_eq!(list(&site.hub, &site.maps.path, JSON).await, wanted);
}

/// Replaces the whole collection on a disk that takes nothing, and returns the new list.
async fn outrun_the_disk(site: &Site<'_>, size: usize) -> List {
    site.maps.fill("item", 10, size).await;
    let wanted = list(&site.upstream, &site.maps.path, JSON).await;
    assert_eq!(list(&site.hub, &site.maps.path, JSON).await, wanted);
    eventually("the view", async || list(&site.hub, &site.maps.cached(), JSON).await == wanted)
        .await;
    site.metric_reaches("bothy_store_behind", |behind| behind == 1.0).await;
    wanted
}

async fn assert_catches_up(site: &Site<'_>, wanted: List) {
    site.metric_reaches("bothy_store_behind", |behind| behind == 0.0).await;
    assert_stored(site, wanted).await;
}

#[tokio::test]
async fn a_full_disk_keeps_the_last_list_and_catches_up_when_there_is_room() {
    let Some((volume, site, old)) = on_a_small_disk().await else { return };
    committed(&site).await;
    volume.fill();
    outrun_the_disk(&site, 50_000).await;
    assert_stored(&site, old).await;

    site.go_online().await;
    let new = outrun_the_disk(&site, 60_000).await;
    volume.free();
    assert_catches_up(&site, new).await;
}

#[tokio::test]
async fn a_read_only_disk_is_read_and_catches_up_when_it_is_writable() {
    let Some((volume, site, old)) = on_a_small_disk().await else { return };
    site.stop().await;
    volume.mount("remount,ro");
    assert_stored(&site, old).await;

    site.go_online().await;
    let new = outrun_the_disk(&site, 20).await;
    volume.mount("remount,rw");
    assert_catches_up(&site, new).await;
}
