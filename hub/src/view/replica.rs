//! A complete copy of one collection, and the recent events that led to it. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Bound,
    sync::OnceLock,
    time::Duration,
};

use bothy_wire::{Encoding, Error, EventType, Message, Meta, Shape};
use bytes::Bytes;
use tokio::time::Instant;

use crate::filter::{Mark, fields::slice};

/// Events are kept this long for clients that are between a list and its watch, or reading slowly.
const RECENT: Duration = Duration::from_secs(10);
const MAX_RECENT_BYTES: usize = 8 << 20;
/// Older ones are kept while they are few.
const MAX_OLD_BYTES: usize = 128 << 10;

/// Items by `namespace/name`, which is the order of the API server's lists.
pub(crate) type Items = BTreeMap<String, Bytes>;

/// The items that were set or deleted, as the store takes them.
pub(crate) type Changes = Vec<(String, Option<Bytes>)>;

pub(crate) fn item_key(namespace: &str, name: &str) -> String {
    [namespace, "/", name].concat()
}

/// A resourceVersion as a number. Without one, a collection cannot be kept in a view.
pub(crate) fn version(text: &str) -> Result<u64, Error> {
    let version = text.parse().ok().filter(|version| *version > 0);
    version.ok_or_else(|| Error::Malformed("a resourceVersion is not a number".into()))
}

/// All of a collection at one version.
pub(crate) struct Listing {
    pub shape: Shape,
    pub version: u64,
    pub items: Items,
}

pub(crate) struct Replica {
    pub shape: Shape,
    pub items: Items,
    /// The version of upstream that the items are the state of.
    pub cursor: u64,
    /// The items were the same at every version from this one to the cursor.
    pub unchanged_since: u64,
    /// The size of the keys and items.
    pub bytes: u64,
    /// When the output for each program last changed.
    pub marks: BTreeMap<String, Mark>,
    /// The keys of the slices whose names do not begin with their Service's, once they are needed.
    strays: OnceLock<BTreeSet<String>>,
    log: VecDeque<Entry>,
    log_bytes: usize,
    /// How many entries have left the log.
    dropped: u64,
    /// The log holds everything after this version.
    floor: u64,
}

/// An event, with the item as it was before: a client's lens may show one and not the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    pub kind: EventType,
    pub item: Bytes,
    pub before: Option<Bytes>,
}

struct Entry {
    /// `None` only marks a leap in which nothing seems to have changed.
    event: Option<Change>,
    version: u64,
    /// For an event made up by comparing two states: the version of the earlier one.
    leap_from: Option<u64>,
    at: Instant,
}

impl Entry {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.event.as_ref().map_or(0, |event| event.item.len())
    }
}

/// How far a watcher has come.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    next_entry: u64,
    /// The version that it began from, which may be ahead of the cursor.
    pub began: u64,
    /// The version that it is known to have been told of.
    pub told: u64,
}

/// A watcher has missed events for good, and must list again.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Expired;

impl Replica {
    pub fn new(Listing { shape, version, items }: Listing, unchanged_since: u64) -> Self {
        Self {
            bytes: items.iter().map(|(key, item)| (key.len() + item.len()) as u64).sum(),
            shape,
            items,
            cursor: version,
            unchanged_since,
            marks: BTreeMap::new(),
            strays: OnceLock::new(),
            log: VecDeque::new(),
            log_bytes: 0,
            dropped: 0,
            floor: unchanged_since,
        }
    }

    /// Folds in an event that upstream sent.
    pub fn apply(
        &mut self,
        kind: EventType,
        key: &str,
        item: Bytes,
        version: u64,
    ) -> Option<Bytes> {
        self.trim();
        let kept = (kind != EventType::Deleted).then(|| item.clone());
        let before = self.set(key, kept.clone());
        self.push(Some(Change { kind, item, before }), version, None);
        kept
    }

    /// Moves to a later state, and makes up the events that take a watcher there.
    ///
    /// client-go resumes from the version of the last event that it saw. Deletions come first and
    /// bear the old cursor, so a client that is cut off among them is given all of the leap again.
    pub fn leap(&mut self, listing: Listing) -> Result<Changes, Error> {
        let (encoding, from) = (self.shape.encoding, self.cursor);
        let (mut deleted, mut changed, mut changes) = (Vec::new(), Vec::new(), Changes::new());
        for (key, old) in &self.items {
            let new = listing.items.get(key);
            if new.map_or(Ok(true), |new| is_replaced(encoding, old, new))? {
                deleted.push((key.clone(), Meta::with_version(encoding, old, &from.to_string())?));
            }
        }
        for (key, new) in listing.items {
            if self.items.get(&key) != Some(&new) {
                changed.push((
                    version(&Meta::of_item(encoding, &new)?.resource_version)?,
                    key,
                    new,
                ));
            }
        }
        changed.sort();

        self.trim();
        if listing.version > from {
            self.push(None, listing.version, Some(from));
        }
        for (key, item) in deleted {
            let before = self.set(&key, None);
            self.push(
                Some(Change { kind: EventType::Deleted, item, before }),
                listing.version,
                Some(from),
            );
            changes.push((key, None));
        }
        for (_, key, item) in changed {
            let before = self.set(&key, Some(item.clone()));
            let kind = if before.is_some() { EventType::Modified } else { EventType::Added };
            self.push(
                Some(Change { kind, item: item.clone(), before }),
                listing.version,
                Some(from),
            );
            changes.push((key, Some(item)));
        }
        self.shape = listing.shape;
        Ok(changes)
    }

    /// The position of a watcher that has the state at `version`.
    pub fn position(&self, version: u64) -> Result<Position, Expired> {
        let next = self.log.partition_point(|entry| entry.version <= version);
        if version < self.floor || self.log.get(next).is_some_and(|entry| splits(entry, version)) {
            return Err(Expired);
        }
        Ok(Position { next_entry: self.dropped + next as u64, began: version, told: version })
    }

    /// The position of one who has the present state.
    pub fn end(&self) -> Position {
        let next_entry = self.dropped + self.log.len() as u64;
        Position { next_entry, began: 0, told: self.cursor }
    }

    /// The events after `position`, which moves past them.
    pub fn read(&self, position: &mut Position) -> Result<Vec<Change>, Expired> {
        let start = position.next_entry.checked_sub(self.dropped).ok_or(Expired)?;
        let mut events = Vec::new();
        for entry in self.log.iter().skip(start as usize) {
            if splits(entry, position.began) {
                return Err(Expired);
            }
            if entry.version > position.began {
                events.extend(entry.event.clone());
                if entry.leap_from.is_none() {
                    position.told = entry.version;
                }
            }
        }
        position.next_entry = self.dropped + self.log.len() as u64;
        Ok(events)
    }

    /// The version of the item that was written last. Unlike the cursor, no bookmark moves it.
    pub fn newest(&self) -> u64 {
        let metas = self.items.values().flat_map(|item| Meta::of_item(self.shape.encoding, item));
        metas.flat_map(|meta| version(&meta.resource_version)).max().unwrap_or(0)
    }

    /// Whether events after `position` were made up. A replica that took them for upstream's would
    /// pass through states that upstream never had.
    pub fn leapt_after(&self, position: &Position) -> bool {
        let mut unread =
            self.log.iter().skip(position.next_entry.saturating_sub(self.dropped) as usize);
        unread.any(|entry| entry.leap_from.is_some() && entry.version > position.began)
    }

    /// The EndpointSlices or Endpoints of these Services, among a few others, without a look at the rest.
    pub fn of_services(&self, services: BTreeSet<&str>) -> Vec<(&String, &Bytes)> {
        let strays = self.strays.get_or_init(|| {
            let all = self.items.iter().filter(|(key, it)| is_stray(self.shape.encoding, key, it));
            all.map(|(key, _)| key.clone()).collect()
        });
        let named = services.into_iter().flat_map(|service| {
            let from = self.items.range::<str, _>((Bound::Included(service), Bound::Unbounded));
            from.take_while(move |(key, _)| key.starts_with(service))
        });
        let strays = strays.iter().filter_map(|key| self.items.get_key_value(key));
        let mut found: Vec<_> = named.chain(strays).collect();
        found.sort_unstable_by_key(|(key, _)| *key);
        found.dedup_by_key(|(key, _)| *key);
        found
    }

    /// Forgets the events that are too old or too many.
    pub fn trim(&mut self) {
        while let Some(entry) = self.log.pop_front_if(|entry| {
            let recent = entry.at.elapsed() < RECENT;
            self.log_bytes > if recent { MAX_RECENT_BYTES } else { MAX_OLD_BYTES }
        }) {
            self.log_bytes -= entry.bytes();
            self.dropped += 1;
            self.floor = entry.version;
        }
        self.log.shrink_to(self.log.len() * 4);
    }

    /// Returns the item that was there.
    fn set(&mut self, key: &str, item: Option<Bytes>) -> Option<Bytes> {
        let size = |item: &Option<Bytes>| item.as_ref().map_or(0, |i| (key.len() + i.len()) as u64);
        self.bytes += size(&item);
        if let Some(strays) = self.strays.get_mut() {
            match item.as_ref().is_some_and(|item| is_stray(self.shape.encoding, key, item)) {
                true => strays.insert(key.into()),
                false => strays.remove(key),
            };
        }
        let before = match item {
            Some(item) => self.items.insert(key.into(), item),
            None => self.items.remove(key),
        };
        self.bytes -= size(&before);
        before
    }

    fn push(&mut self, event: Option<Change>, version: u64, leap_from: Option<u64>) {
        let entry = Entry { event, version, leap_from, at: Instant::now() };
        self.log_bytes += entry.bytes();
        self.log.push_back(entry);
        (self.cursor, self.unchanged_since) = (version, version);
    }
}

/// Whether `version` lies inside a leap. A client there may hold an object that came and went
/// unseen by us.
fn splits(entry: &Entry, version: u64) -> bool {
    entry.leap_from.is_some_and(|from| from < version && version < entry.version)
}

fn is_stray(encoding: Encoding, key: &str, item: &Bytes) -> bool {
    !key.starts_with(&slice::service(&Message::new(encoding, item.clone())))
}

fn is_replaced(encoding: Encoding, old: &[u8], new: &[u8]) -> Result<bool, Error> {
    Ok(old != new && Meta::of_item(encoding, old)?.uid != Meta::of_item(encoding, new)?.uid)
}

#[cfg(test)]
#[path = "replica_tests.rs"]
mod tests;
