//! How collections are laid out in the database, and how they change atomically.
//!
//! sled's batches take a lock shared by the whole process and pin all that they touch in memory,
//! so none is used. Instead each record carries the generation that wrote it, and counts only
//! once its collection's head has reached that generation. A commit writes new records, then the
//! head, then removes what they supersede. sled recovers a prefix of its log, so wherever that
//! sequence is cut, the old version or the new one is whole.

use std::{collections::BTreeMap, sync::Arc};

use bytes::{Buf, BufMut, Bytes};
use sled::IVec;

use crate::{
    change::Write,
    codec::{Codec, tag},
    database::Database,
    error::{Fault, Result},
    key::{Id, Key},
};

const STATE: &[u8] = b"s";
const HEAD: u8 = b'h';
const ENTRY: u8 = b'r';
/// The length of an entry's place without its generation.
const ENTRY_PREFIX: usize = 1 + 2 * size_of::<Id>();
/// About how many records sled reads to reach one.
const PAGE_RECORDS: usize = 8;

pub(crate) type Heads = BTreeMap<Arc<str>, Head>;

/// The first record of every commit.
#[derive(Clone, Copy, Default)]
pub(crate) struct State {
    pub generation: u64,
    /// The contents were salvaged, and are not what was last committed.
    pub rolled_back: bool,
}

/// Describes the committed version of a collection.
#[derive(Clone, Default)]
pub(crate) struct Head {
    pub header: Bytes,
    pub generation: u64,
    pub bytes: u64,
    count: u64,
    digest: u128,
    /// Of the sealed head itself.
    pub tag: u128,
}

/// A place in the database, and the sealed value there. An empty value marks a deletion.
type Record = (IVec, IVec);

pub(crate) struct Records<'a> {
    db: &'a Database,
    codec: Codec<'a>,
    /// To be written ahead of the next change.
    opening: Option<State>,
}

impl<'a> Records<'a> {
    pub fn new(db: &'a Database, key: &'a Key) -> Self {
        Self { db, codec: Codec::new(key), opening: None }
    }

    pub fn state(&mut self) -> Result<State> {
        let missing = || Fault::damage("the database has lost its generation");
        let sealed = self.db.get(STATE)?.ok_or_else(missing)?;
        let (generation, flags) =
            self.codec.open(STATE, &sealed)?.1.split_first_chunk().ok_or_else(missing)?;
        Ok(State { generation: u64::from_be_bytes(*generation), rolled_back: flags == [1] })
    }

    /// Adds the heads whose ids start with `prefix`, as far as they can be read.
    pub fn heads(&mut self, prefix: &[u8], heads: &mut Heads) -> Result<()> {
        self.db.scan(&[&[HEAD], prefix].concat(), |place, sealed| {
            let (name, mut value) = self.codec.open(&place, &sealed)?;
            if value.len() < 40 {
                return Err(Fault::damage("a head is malformed"));
            }
            let head = Head {
                generation: value.get_u64(),
                count: value.get_u64(),
                bytes: value.get_u64(),
                digest: value.get_u128(),
                header: Bytes::copy_from_slice(value),
                tag: tag(&sealed),
            };
            heads.insert(name.into(), head);
            Ok(())
        })
    }

    pub fn verify(&mut self, name: &str, head: &Head) -> Result<()> {
        self.live(name, head)?
            .iter()
            .try_for_each(|(place, sealed)| self.codec.verify(place, sealed))
    }

    pub fn load(&mut self, name: &str, head: &Head) -> Result<Vec<(String, Bytes)>> {
        // Reading everything first keeps the long-lived values from being strewn among sled's
        // pages, which could then never go back to the kernel.
        let live = self.live(name, head)?;
        let mut entries = Vec::with_capacity(live.len());
        for (place, sealed) in &live {
            let (key, value) = self.codec.open(place, sealed)?;
            entries.push((key.to_owned(), Bytes::copy_from_slice(value)));
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// The size of what a collection holds under `keys`.
    pub fn bytes_under(&mut self, name: &str, head: &Head, keys: &[String]) -> Result<u64> {
        let collection = self.codec.key.collection_id(name);
        let mut bytes = 0;
        for key in keys {
            let prefix = entry_prefix(&collection, &self.codec.key.entry_id(&collection, key));
            for (place, sealed) in self.current(&prefix, head.generation)? {
                bytes += (key.len() + self.codec.open(&place, &sealed)?.1.len()) as u64;
            }
        }
        Ok(bytes)
    }

    /// Starts a commit. Nothing is written unless something changes, or `force` is called.
    pub fn begin(&mut self, state: State) {
        self.opening = Some(state);
    }

    pub fn has_written(&self) -> bool {
        self.opening.is_none()
    }

    pub fn force(&mut self) -> Result<()> {
        let Some(state) = self.opening.take() else { return Ok(()) };
        let value = [&state.generation.to_be_bytes()[..], &[state.rolled_back.into()]].concat();
        self.db.insert(STATE, &self.codec.seal(STATE, "", &value)?)
    }

    /// Applies `write`, and returns the head that then holds.
    pub fn write(
        &mut self,
        name: &str,
        old: Option<&Head>,
        write: &Write,
        generation: u64,
    ) -> Result<Head> {
        let collection = self.codec.key.collection_id(name);
        // In the database's order, so that each page is visited once.
        let mut wanted: BTreeMap<Vec<u8>, _> = (write.entries.iter())
            .map(|(key, value)| {
                let entry = self.codec.key.entry_id(&collection, key);
                (entry_prefix(&collection, &entry), (key.as_str(), value.as_deref()))
            })
            .collect();
        let (mut head, stored) = match old {
            Some(old) if write.whole => (old.clone(), self.live(name, old)?),
            Some(old) => (old.clone(), self.current_among(wanted.keys(), old.generation)?),
            None if write.whole => (Head::default(), Vec::new()),
            None => return Err(Fault::damage("a collection has lost its head")),
        };

        let mut superseded = Vec::new();
        let mut deletions = Vec::new();
        for (place, sealed) in stored {
            let prefix = &place[..ENTRY_PREFIX];
            let (key, value) = self.codec.open(&place, &sealed)?;
            match wanted.get(prefix).and_then(|(_, new)| *new) {
                Some(new) if new == value => {
                    wanted.remove(prefix);
                    continue;
                }
                Some(_) => {}
                None => deletions.push(entry_place(prefix, generation)),
            }
            head.count = head.count.wrapping_sub(1);
            head.bytes = head.bytes.saturating_sub((key.len() + value.len()) as u64);
            head.digest ^= tag(&sealed);
            superseded.push(place);
        }
        wanted.retain(|_, (_, value)| value.is_some());
        let same_entries = wanted.is_empty() && superseded.is_empty();
        if same_entries && old.is_some_and(|old| old.header == write.header) {
            return Ok(head);
        }

        self.force()?;
        for (prefix, (key, value)) in wanted {
            let (place, value) = (entry_place(&prefix, generation), value.unwrap_or_default());
            let sealed = self.codec.seal(&place, key, value)?;
            self.db.insert(&place, &sealed)?;
            head.count = head.count.wrapping_add(1);
            head.bytes += (key.len() + value.len()) as u64;
            head.digest ^= tag(&sealed);
        }
        deletions.iter().try_for_each(|place| self.db.insert(place, &[]))?;
        head.header = write.header.clone();
        head.generation = generation;
        head.tag = self.put_head(name, &head)?;
        // A deletion goes after the record that it hides, or that one could come back.
        superseded.iter().try_for_each(|place| self.db.remove(place))?;
        deletions.iter().try_for_each(|place| self.db.remove(place))?;
        Ok(head)
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        let collection = self.codec.key.collection_id(name);
        self.force()?;
        self.db.remove(&head_place(&collection))?;
        self.db.scan(&entry_prefix(&collection, &[]), |place, _| self.db.remove(&place))
    }

    /// Removes what an interrupted commit left behind, which the next would otherwise adopt.
    pub fn sweep(&mut self, heads: &Heads) -> Result<()> {
        self.force()?;
        let reached: BTreeMap<Id, u64> = (heads.iter())
            .map(|(name, head)| (self.codec.key.collection_id(name), head.generation))
            .collect();
        let mut last_kept: Option<IVec> = None;
        self.db.scan(&[ENTRY], |place, sealed| {
            let generation = generation_of(&place)?;
            if reached.get(&place[1..=size_of::<Id>()]).is_none_or(|head| generation > *head) {
                return self.db.remove(&place);
            }
            if let Some(older) = last_kept.take().filter(|older| same_entry(older, &place)) {
                self.db.remove(&older)?;
            }
            if sealed.is_empty() {
                return self.db.remove(&place);
            }
            last_kept = Some(place);
            Ok(())
        })?;
        self.db.sweep_pieces()
    }

    /// Every record of a collection, its head last, proved intact and still sealed.
    pub fn export(&mut self, name: &str, head: &Head) -> Result<Vec<Record>> {
        let mut records = self.live(name, head)?;
        let place = head_place(&self.codec.key.collection_id(name));
        let sealed = self.db.get(&place)?.filter(|sealed| tag(sealed) == head.tag);
        records.push((place.into(), sealed.unwrap_or_default()));
        records.iter().try_for_each(|(place, sealed)| self.codec.verify(place, sealed))?;
        Ok(records)
    }

    fn put_head(&mut self, name: &str, head: &Head) -> Result<u128> {
        let place = head_place(&self.codec.key.collection_id(name));
        let mut value = Vec::new();
        value.put_u64(head.generation);
        value.put_u64(head.count);
        value.put_u64(head.bytes);
        value.put_u128(head.digest);
        value.put_slice(&head.header);
        let sealed = self.codec.seal(&place, name, &value)?;
        self.db.insert(&place, &sealed)?;
        Ok(tag(&sealed))
    }

    /// A collection's entries, checked against the count and digest in its head.
    fn live(&self, name: &str, head: &Head) -> Result<Vec<Record>> {
        let prefix = entry_prefix(&self.codec.key.collection_id(name), &[]);
        let live = self.current(&prefix, head.generation)?;
        let digest = live.iter().fold(0, |digest, (_, sealed)| digest ^ tag(sealed));
        if (live.len() as u64, digest) != (head.count, head.digest) {
            return Err(Fault::damage("a collection does not match its count and digest"));
        }
        Ok(live)
    }

    fn current_among<'p>(
        &self,
        prefixes: impl Iterator<Item = &'p Vec<u8>>,
        generation: u64,
    ) -> Result<Vec<Record>> {
        let mut found = Vec::new();
        for prefix in prefixes {
            found.append(&mut self.current(prefix, generation)?);
        }
        self.db.touch(PAGE_RECORDS * found.iter().map(|(_, sealed)| sealed.len()).sum::<usize>());
        Ok(found)
    }

    /// The entries under `prefix` as they stood at `generation`.
    fn current(&self, prefix: &[u8], generation: u64) -> Result<Vec<Record>> {
        let mut found: Vec<Record> = Vec::new();
        self.db.scan(prefix, |place, sealed| {
            if generation_of(&place)? <= generation {
                found.pop_if(|(older, _)| same_entry(older, &place));
                if !sealed.is_empty() {
                    found.push((place, sealed));
                }
            }
            Ok(())
        })?;
        Ok(found)
    }
}

fn head_place(collection: &Id) -> Vec<u8> {
    [&[HEAD], &collection[..]].concat()
}

fn entry_prefix(collection: &Id, entry: &[u8]) -> Vec<u8> {
    [&[ENTRY], &collection[..], entry].concat()
}

fn entry_place(prefix: &[u8], generation: u64) -> Vec<u8> {
    [prefix, &generation.to_be_bytes()].concat()
}

fn generation_of(place: &[u8]) -> Result<u64> {
    let generation = place.get(ENTRY_PREFIX..).and_then(|rest| rest.try_into().ok());
    generation.map(u64::from_be_bytes).ok_or_else(|| Fault::damage("a record is misplaced"))
}

fn same_entry(a: &[u8], b: &[u8]) -> bool {
    a.get(..ENTRY_PREFIX) == b.get(..ENTRY_PREFIX)
}
