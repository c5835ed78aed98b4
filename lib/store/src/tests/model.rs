//! Seeded sequences of operations, held against a map.

use super::*;
use crate::Summary;

type Model = BTreeMap<String, (Bytes, BTreeMap<String, Bytes>)>;

fn key(rng: &mut fastrand::Rng) -> String {
    match rng.u8(..40) {
        0 => String::new(),
        1 => "längé/".repeat(700),
        n => format!("key-{n}"),
    }
}

/// Few enough to repeat, so that unchanged values are common.
fn value(rng: &mut fastrand::Rng) -> Bytes {
    noise(rng.u64(..2), [0, 20, 900, 9000][rng.usize(..4)])
}

async fn assert_same(store: &Store, model: &Model, seed: u64) {
    let summarise = |(name, (header, entries)): (&String, &(Bytes, BTreeMap<String, Bytes>))| {
        let bytes = entries.iter().map(|(key, value)| (key.len() + value.len()) as u64).sum();
        Summary { name: name.clone(), header: header.clone(), bytes }
    };
    assert_eq!(store.list().await, model.iter().map(summarise).collect::<Vec<_>>(), "seed {seed}");
    for (name, (header, entries)) in model.clone() {
        let expected = Collection { header, entries: entries.into_iter().collect() };
        assert!(store.load(&name).await == Some(expected), "seed {seed}");
    }
}

#[tokio::test]
async fn any_sequence_of_operations_and_reopenings_matches_a_map() {
    let names = ["", "a", "ab", &"long/".repeat(900)];
    for seed in 0..6 {
        let root = tempfile::tempdir().unwrap();
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut store = open(root.path()).await;
        let mut model = Model::new();
        for _ in 0..150 {
            let (name, header) = (names[rng.usize(..names.len())], value(rng));
            match rng.u8(..20) {
                0..3 => {
                    let entries: Vec<_> =
                        (0..rng.u8(..50)).map(|_| (key(rng), value(rng))).collect();
                    store.replace(name, header.clone(), entries.clone());
                    model.insert(name.into(), (header, entries.into_iter().collect()));
                }
                3..11 => {
                    let changes: Vec<_> = (0..rng.u8(..12))
                        .map(|_| (key(rng), rng.bool().then(|| value(rng))))
                        .collect();
                    store.update(name, header.clone(), changes.clone());
                    if let Some((held_header, entries)) = model.get_mut(name) {
                        *held_header = header;
                        for (key, value) in changes {
                            match value {
                                Some(value) => entries.insert(key, value),
                                None => entries.remove(&key),
                            };
                        }
                    }
                }
                11 => {
                    store.remove(name);
                    model.remove(name);
                    assert_eq!(store.load(name).await, None);
                }
                12..16 => store.flush().await.unwrap(),
                16..19 => assert_same(&store, &model, seed).await,
                _ => {
                    assert_eq!(*store.losses().borrow(), 0, "seed {seed}");
                    store.close().await.unwrap();
                    store = open(root.path()).await;
                    assert!(!store.rolled_back(), "seed {seed}");
                }
            }
            assert_eq!(store.holds(name), model.contains_key(name), "seed {seed}");
        }
        assert_same(&store, &model, seed).await;
        assert_undamaged(&store, root.path());
        store.close().await.unwrap();
    }
}
