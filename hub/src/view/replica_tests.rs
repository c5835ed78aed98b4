use bothy_wire::ListSplitter;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn item(name: u8, uid: u64, version: u64) -> Bytes {
    format!(r#"{{"metadata":{{"name":"{name}","uid":"{uid}","resourceVersion":"{version}"}}}}"#)
        .into()
}

fn plain(changes: Vec<Change>) -> Vec<(EventType, Bytes)> {
    changes.into_iter().map(|change| (change.kind, change.item)).collect()
}

fn listing(version: u64, items: &Items) -> Listing {
    let mut splitter = ListSplitter::new(Encoding::Json);
    splitter.push(br#"{"kind":"PodList","apiVersion":"v1","metadata":{},"items":[]}"#).unwrap();
    Listing { shape: splitter.finish().unwrap().0, version, items: items.clone() }
}

/// Folds events in as a reflector does, and returns the version that it would resume from.
fn fold(items: &mut Items, events: &[(EventType, Bytes)]) -> Option<u64> {
    let each = events.iter().map(|(kind, item)| {
        let meta = Meta::of_item(Encoding::Json, item).unwrap();
        match kind {
            EventType::Deleted => items.remove(&item_key("", &meta.name)),
            _ => items.insert(item_key("", &meta.name), item.clone()),
        };
        version(&meta.resource_version).unwrap()
    });
    each.collect::<Vec<_>>().pop()
}

#[derive(Clone, Debug)]
enum Step {
    /// Writes an object upstream, or with false deletes it.
    Write(u8, bool),
    /// The replica hears of what it has missed, event by event or in one leap.
    Resume,
    Leap,
    /// The client lists upstream itself, and is then ahead of the replica.
    ClientLists,
    /// The client is cut off after this many events, and watches anew.
    ClientReads(usize),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        5 => (0..4u8, prop::bool::weighted(0.7)).prop_map(|(name, keep)| Step::Write(name, keep)),
        1 => Just(Step::Resume),
        1 => Just(Step::Leap),
        1 => Just(Step::ClientLists),
        2 => (0..4usize).prop_map(Step::ClientReads),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..ProptestConfig::default() })]

    #[test]
    fn a_client_that_resumes_anywhere_ends_with_upstreams_state_or_is_told_to_list(
        steps in prop::collection::vec(step(), 0..40),
    ) {
        let (mut upstream, mut now, mut missed) = (Items::new(), 1, Vec::new());
        let mut replica = Replica::new(listing(now, &upstream), now);
        let (mut client, mut client_at) = (Items::new(), now);
        for step in steps.into_iter().chain([Step::Resume, Step::ClientReads(usize::MAX)]) {
            match step {
                Step::Write(name, keep) => {
                    now += 1;
                    let key = item_key("", &name.to_string());
                    let old = upstream.get(&key).map(|old| Meta::of_item(Encoding::Json, old).unwrap());
                    let uid = old.map(|old| old.uid.parse().unwrap());
                    let kind = match (uid, keep) {
                        (None, false) => continue,
                        (None, true) => EventType::Added,
                        (Some(_), true) => EventType::Modified,
                        (Some(_), false) => EventType::Deleted,
                    };
                    let item = item(name, uid.unwrap_or(now), now);
                    fold(&mut upstream, &[(kind, item.clone())]);
                    missed.push((kind, key, item, now));
                }
                Step::Resume => {
                    for (kind, key, item, version) in missed.drain(..) {
                        replica.apply(kind, &key, item, version);
                    }
                }
                Step::Leap => {
                    missed.clear();
                    replica.leap(listing(now, &upstream)).unwrap();
                }
                Step::ClientLists => (client, client_at) = (upstream.clone(), now),
                Step::ClientReads(count) => {
                    match replica.position(client_at).and_then(|mut at| replica.read(&mut at)) {
                        Ok(events) => {
                            let events = plain(events);
                            let read = &events[..count.min(events.len())];
                            client_at = fold(&mut client, read).unwrap_or(client_at);
                        }
                        Err(Expired) => (client, client_at) = (replica.items.clone(), replica.cursor),
                    }
                }
            }
        }
        prop_assert_eq!(&replica.items, &upstream);
        prop_assert_eq!(replica.bytes, Replica::new(listing(now, &upstream), now).bytes);
        prop_assert_eq!(client, upstream);
    }
}

#[test]
fn a_leap_tells_an_open_watch_only_the_difference() {
    let items = |all: &[(u8, u64, u64)]| -> Items {
        all.iter().map(|&(n, uid, v)| (item_key("", &n.to_string()), item(n, uid, v))).collect()
    };
    let before = items(&[(0, 1, 1), (1, 2, 2), (2, 3, 3), (3, 4, 4)]);
    let mut replica = Replica::new(listing(5, &before), 5);
    let (mut open, mut ahead) = (replica.position(5).unwrap(), replica.position(7).unwrap());
    replica.leap(listing(9, &items(&[(0, 1, 1), (2, 3, 8), (3, 7, 7)]))).unwrap();
    let difference = [
        (EventType::Deleted, item(1, 2, 5)),
        (EventType::Deleted, item(3, 4, 5)),
        (EventType::Added, item(3, 7, 7)),
        (EventType::Modified, item(2, 3, 8)),
    ];
    assert_eq!(plain(replica.read(&mut open).unwrap()), difference);
    assert_eq!(replica.read(&mut ahead), Err(Expired));
}

#[tokio::test(start_paused = true)]
async fn a_watcher_that_falls_behind_the_log_is_told_so() {
    let mut replica = Replica::new(listing(1, &Items::new()), 1);
    let mut behind = replica.position(1).unwrap();
    replica.apply(EventType::Added, "/big", vec![0; MAX_OLD_BYTES].into(), 2);
    replica.trim();
    assert_eq!(replica.read(&mut behind.clone()).unwrap().len(), 1);
    tokio::time::advance(RECENT).await;
    replica.trim();
    assert_eq!(replica.read(&mut behind), Err(Expired));
    assert!(replica.position(1).is_err() && replica.position(2).is_ok());
}
