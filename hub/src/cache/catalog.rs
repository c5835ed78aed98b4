//! What the store holds for the hub, kept within the budget.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound,
    sync::Mutex,
};

use bothy_daemon::lock;
use bothy_store::{Collection, Store};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{
    answers::{Recorded, Verdict},
    budget::{Claim, MAX_ENTRIES, make_room},
};
use crate::{
    access::Known,
    metrics::Metrics,
    share::Grant,
    view::{Changes, Saved},
};

const MIN_SHARED_BYTES: usize = 256 << 10;

/// What a stored collection is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum About {
    View(Box<Saved>),
    Answer(Recorded),
    Caller(Known),
    Right(Box<Grant>),
}

/// A stored collection's header.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Header {
    /// Orders writes, across restarts too. An edge node's clock cannot be trusted to.
    pub tick: u64,
    pub essential: bool,
    pub about: About,
}

struct Entry {
    header: Header,
    bytes: u64,
    used: u64,
    /// Changes whenever what is stored does.
    written: u64,
}

pub(crate) struct Catalog {
    pub store: Store,
    /// False on a cloud node, where all that is put is dropped.
    pub keeps: bool,
    pub limit: u64,
    metrics: Metrics,
    index: Mutex<Index>,
    /// Large collections that were just loaded, with their ticks. Their readers share one copy.
    loaded: tokio::sync::Mutex<HashMap<String, (u64, Collection)>>,
}

#[derive(Default)]
struct Index {
    entries: BTreeMap<String, Entry>,
    /// The views in memory, each with the token that ends it.
    watched: HashMap<String, CancellationToken>,
    bytes: u64,
    tick: u64,
    /// The store is of another cluster: nothing in it may be read, or removed.
    disowned: bool,
}

impl Index {
    fn next_tick(&mut self) -> u64 {
        self.tick += 1;
        self.tick
    }

    fn set(&mut self, name: &str, entry: Option<Entry>) {
        self.bytes += entry.as_ref().map_or(0, |entry| entry.bytes);
        let old = match entry {
            Some(entry) => self.entries.insert(name.into(), entry),
            None => self.entries.remove(name),
        };
        self.bytes -= old.map_or(0, |old| old.bytes);
    }

    fn claim(&self, name: &str, entry: &Entry) -> Claim {
        let (essential, used) = match &entry.header.about {
            // Each pod that leaves may leave a 403 or 404 behind, and no pod starts on one.
            About::Answer(answer)
                if answer.verdict() == Verdict::Denied && answer.subject.is_some() =>
            {
                (false, 0)
            }
            // Without it, all else that its holder has read is out of reach.
            About::Caller(_) | About::Right(_) => (entry.header.essential, u64::MAX),
            _ => (entry.header.essential, entry.used),
        };
        Claim { bytes: entry.bytes, essential, watched: self.watched.contains_key(name), used }
    }

    fn starting_with(&self, prefix: &str) -> impl Iterator<Item = (&String, &Entry)> {
        let from = self.entries.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.take_while(move |(name, _)| name.starts_with(prefix))
    }
}

impl Catalog {
    pub fn new(store: Option<Store>, limit: u64, metrics: Metrics) -> Self {
        let (keeps, store) = (store.is_some(), store.unwrap_or_else(Store::closed));
        Self { store, keeps, limit, metrics, index: Mutex::default(), loaded: Default::default() }
    }

    /// Learns what the store holds, and forgets what it has lost.
    pub async fn reread(&self) {
        let summaries = self.store.list().await;
        let mut index = lock(&self.index);
        let lost: Vec<_> = index.entries.keys().filter(|n| !self.store.holds(n)).cloned().collect();
        lost.iter().for_each(|name| index.set(name, None));
        for summary in summaries {
            if !index.disowned
                && !index.entries.contains_key(&summary.name)
                && self.store.holds(&summary.name)
                && let Ok(header) = serde_json::from_slice::<Header>(&summary.header)
            {
                index.tick = index.tick.max(header.tick);
                let entry =
                    Entry { bytes: summary.bytes, used: header.tick, written: header.tick, header };
                index.set(&summary.name, Some(entry));
            }
        }
    }

    /// Forgets all that the store holds and ends every view; or, with false, trusts it again.
    pub fn disown(&self, disowned: bool) {
        let mut index = lock(&self.index);
        (index.entries, index.bytes, index.disowned) = (BTreeMap::new(), 0, disowned);
        index.watched.values().for_each(CancellationToken::cancel);
    }

    /// How many views are stored, and the size of everything.
    pub fn totals(&self) -> (usize, u64) {
        let index = lock(&self.index);
        (index.starting_with("view ").count(), index.bytes)
    }

    pub fn size(&self, name: &str) -> u64 {
        lock(&self.index).entries.get(name).map_or(0, |entry| entry.bytes)
    }

    pub fn header(&self, name: &str) -> Option<Header> {
        lock(&self.index).entries.get(name).map(|entry| entry.header.clone())
    }

    /// What `pick` makes of each entry whose name starts with `prefix`.
    pub fn find<T>(&self, prefix: &str, pick: impl Fn(&str, &Header) -> Option<T>) -> Vec<T> {
        let index = lock(&self.index);
        index.starting_with(prefix).filter_map(|(name, entry)| pick(name, &entry.header)).collect()
    }

    /// Notes that a client has read `name`.
    pub fn touch(&self, name: &str, essential: bool) {
        let mut index = lock(&self.index);
        let tick = index.next_tick();
        let Some(entry) = index.entries.get_mut(name) else { return };
        entry.used = tick;
        if essential && !std::mem::replace(&mut entry.header.essential, true) {
            self.store.update(name, encode(&entry.header), Vec::new());
        }
    }

    pub async fn load(&self, name: &str) -> Option<(About, Vec<(String, Bytes)>)> {
        self.header(name)?;
        let mut loaded = self.loaded.lock().await;
        let tick = lock(&self.index).entries.get(name)?.written;
        let collection = match loaded.get(name) {
            Some((same, collection)) if *same == tick => collection.clone(),
            _ => self.store.load(name).await?,
        };
        if collection.entries.iter().map(|(_, value)| value.len()).sum::<usize>()
            >= MIN_SHARED_BYTES
        {
            loaded.insert(name.into(), (tick, collection.clone()));
        }
        let header: Header = serde_json::from_slice(&collection.header).ok()?;
        // It may have been removed for good reason while it was read.
        self.header(name).map(|_| (header.about, collection.entries))
    }

    /// Lets go of what was loaded.
    pub fn trim(&self) {
        if let Ok(mut loaded) = self.loaded.try_lock() {
            loaded.clear();
        }
    }

    /// Stores a whole collection. False if it does not fit, and then no older one is kept either.
    pub fn put(
        &self,
        name: &str,
        about: About,
        essential: bool,
        all: Vec<(String, Bytes)>,
    ) -> bool {
        if !self.keeps {
            return true;
        }
        let bytes = all.iter().map(|(key, value)| (key.len() + value.len()) as u64).sum();
        let header = self.admit(name, about, essential, bytes);
        header.map(|header| self.store.replace(name, header, all)).is_some()
    }

    /// Changes a stored collection, which then takes `bytes`. False if it no longer fits.
    pub fn update(&self, name: &str, about: About, bytes: u64, changes: Changes) -> bool {
        let header = self.admit(name, about, false, bytes);
        header.map(|header| self.store.update(name, header, changes)).is_some()
    }

    /// Changes a header, but not its place among the fresh and the stale.
    pub fn amend(&self, name: &str, about: About) {
        let mut index = lock(&self.index);
        let tick = index.next_tick();
        if let Some(entry) = index.entries.get_mut(name).filter(|_| self.store.holds(name)) {
            (entry.header.about, entry.written) = (about, tick);
            self.store.update(name, encode(&entry.header), Vec::new());
        }
    }

    pub fn holds(&self, name: &str) -> bool {
        lock(&self.index).entries.contains_key(name) && self.store.holds(name)
    }

    /// Removes an entry, and ends the view of that name.
    pub fn remove(&self, name: &str) {
        self.discard(&mut lock(&self.index), name);
    }

    pub fn remove_all(&self, prefix: &str) {
        let mut index = lock(&self.index);
        let names: Vec<_> = index.starting_with(prefix).map(|(name, _)| name.clone()).collect();
        names.iter().for_each(|name| self.discard(&mut index, name));
    }

    /// Marks a view as in memory, with the token that its removal cancels, or as no longer so.
    pub fn set_watched(&self, name: &str, ended: Option<CancellationToken>) {
        let watched = &mut lock(&self.index).watched;
        match ended {
            Some(ended) => watched.insert(name.into(), ended),
            None => watched.remove(name),
        };
    }

    fn discard(&self, index: &mut Index, name: &str) {
        if index.entries.contains_key(name) {
            index.set(name, None);
            self.store.remove(name);
        }
        index.watched.get(name).inspect(|ended| ended.cancel());
    }

    fn admit(&self, name: &str, about: About, essential: bool, bytes: u64) -> Option<Bytes> {
        let mut index = lock(&self.index);
        let tick = index.next_tick();
        let essential = essential || index.entries.get(name).is_some_and(|e| e.header.essential);
        let entry =
            Entry { header: Header { tick, essential, about }, bytes, used: tick, written: tick };
        let (header, claim) = (encode(&entry.header), index.claim(name, &entry));
        index.set(name, Some(entry));
        if index.bytes <= self.limit && index.entries.len() <= MAX_ENTRIES {
            return Some(header);
        }
        let others = index.entries.iter().filter(|(other, _)| *other != name);
        let others = others.map(|(other, entry)| (other, index.claim(other, entry))).collect();
        let victims: Option<Vec<String>> =
            make_room(claim, others, self.limit).map(|names| names.into_iter().cloned().collect());
        for victim in victims.as_deref().unwrap_or(&[name.into()]) {
            tracing::debug!(name = victim, "evicting from the cache, which is full");
            self.metrics.evictions.inc();
            self.discard(&mut index, victim);
        }
        victims.map(|_| header)
    }
}

fn encode(header: &Header) -> Bytes {
    // A struct of strings and numbers always serialises.
    serde_json::to_vec(header).unwrap_or_default().into()
}
