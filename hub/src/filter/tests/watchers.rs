use std::collections::BTreeMap;

use bothy_wire::{Encoding, EventType, ListSplitter, Message};
use bytes::Bytes;
use fastrand::Rng;

use super::{samples::Samples, tree::text};
use crate::{
    filter::{
        Event, Lens, Mark,
        chain::{CHAIN, Kind},
        fields::{VERSION, key},
        mark::with_version,
    },
    view::{Listing, Replica},
};

const JSON: Encoding = Encoding::Json;

/// An informer's store.
#[derive(Default)]
struct Client(BTreeMap<String, Bytes>);

impl Client {
    fn take(&mut self, (kind, item): Event) {
        let message = Message::new(JSON, item.clone());
        let old = match kind {
            EventType::Deleted => self.0.remove(&key(&message)),
            _ => self.0.insert(key(&message), item),
        };
        assert_eq!(old.is_none(), kind == EventType::Added, "{kind:?}");
        if let Some(old) = old.filter(|_| kind == EventType::Modified) {
            assert_ne!(Message::new(JSON, old).text(VERSION), message.text(VERSION), "a resync");
        }
    }
}

fn unversioned(items: impl IntoIterator<Item = Bytes>) -> Vec<Bytes> {
    items.into_iter().map(|item| with_version(JSON, item, "1")).collect()
}

fn change(replica: &mut Replica, samples: &mut Samples, kind: Kind) {
    let (mut object, version) = (samples.object(kind), replica.cursor + 1);
    object.child("metadata", 1).set("resourceVersion", 6, text(&version.to_string()));
    if kind == Kind::EndpointSlice && samples.0.bool() {
        let name = samples.pick(&["web-1", "kubernetes-1", "stray"]);
        object.child("metadata", 1).set("name", 1, text(name));
    }
    let item = object.encode(JSON);
    let key = key(&Message::new(JSON, item.clone()));
    let event = match replica.items.contains_key(&key) {
        false => EventType::Added,
        true => samples.pick(&[EventType::Modified, EventType::Modified, EventType::Deleted]),
    };
    replica.apply(event, &key, item, version);
}

#[test]
fn a_watcher_ends_with_what_a_list_would_give_however_objects_and_inputs_change() {
    let mut list = ListSplitter::new(JSON);
    list.push(br#"{"kind":"AList","apiVersion":"v1","metadata":{},"items":[]}"#).unwrap();
    let shape = list.finish().unwrap().0;
    let kinds = [Kind::Service, Kind::EndpointSlice, Kind::EndpointSlice, Kind::Endpoints];
    for (seed, kind) in (0..80).zip(kinds.into_iter().cycle()) {
        let mut samples = Samples(Rng::with_seed(seed));
        let listing = Listing { shape: shape.clone(), version: 100, items: BTreeMap::new() };
        let mut replica = Replica::new(listing, 100);
        let (mut client, mut position) = (Client::default(), replica.end());
        let (mut lens, mut mark) = (Lens::default(), Mark::default());
        let (mut filters, mut inputs) = (Vec::new(), samples.inputs());
        for _ in 0..12 {
            (0..samples.0.usize(..3)).for_each(|_| change(&mut replica, &mut samples, kind));
            let changes = replica.read(&mut position).unwrap();
            if samples.0.bool() {
                if filters.is_empty() || samples.0.bool() {
                    filters = CHAIN.iter().filter(|_| samples.0.u8(..4) > 0).collect();
                    inputs = samples.inputs();
                }
                samples.change_services(&mut inputs);
                let next = Lens::new(kind, &filters, inputs.clone().into());
                mark = mark.next(next.digest, replica.cursor, 0);
                let difference = lens.difference(&next, &replica, &changes, mark);
                difference.into_iter().for_each(|event| client.take(event));
                lens = next;
            }
            changes
                .into_iter()
                .filter_map(|it| lens.event(JSON, it))
                .for_each(|it| client.take(it));
            let listed = unversioned(lens.items(&replica, None));
            assert_eq!(unversioned(client.0.values().cloned()), listed, "seed {seed}");
        }
    }
}

#[test]
fn only_a_version_given_after_the_last_change_can_be_resumed_from() {
    for seed in 0..100 {
        let (mut rng, mut cursor, mut mark) = (Rng::with_seed(seed), 100, Mark::first(0));
        let mut given = Vec::new();
        for _ in 0..40 {
            cursor += rng.u64(..4) / 2;
            if rng.bool() {
                mark = mark.next(mark.digest + 1, cursor, cursor + rng.u64(..3));
            }
            given.push((mark.text(cursor), mark.digest));
            for (text, digest) in &given {
                let zeros = text.len() - text.trim_start_matches('0').len();
                let seen = mark.is_seen(text.parse().unwrap(), zeros);
                assert_eq!(seen, *digest == mark.digest, "{text} at {mark:?}, seed {seed}");
            }
        }
    }
}
