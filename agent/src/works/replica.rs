//! The local copy of the Works, and how news from either cluster changes it. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    claims::{Claimant, Index},
    conditions::Verdict,
    digest,
    entry::{Entry, Presence, Receipt},
    manifest::Target,
    revision::{Revision, number},
    status::Reflection,
    work::Pulled,
};

/// Committed together with the entries.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Header {
    pub namespace: String,
    /// The last change to what is asked of the member.
    pub revision: Revision,
    /// Where a watch resumes. Empty before the first listing.
    pub cursor: String,
    /// When the cursor last moved, in seconds since the epoch.
    #[serde(default)]
    pub heard: i64,
}

/// A complete listing.
#[derive(Default)]
pub struct Listing {
    pub cursor: String,
    pub uids: HashSet<String>,
    /// At least the Works that differ from ours.
    pub works: Vec<Pulled>,
    /// The last state of absent Works whose deletion is in the control plane's history.
    pub deleted: Vec<Pulled>,
    /// The control plane has gone back in time.
    pub rewound: bool,
}

/// What a pass did to the member.
#[derive(Debug, Default)]
pub struct Ledger {
    /// By key. `None` for an object that went to another Work.
    pub receipts: Vec<(String, Option<Receipt>)>,
    /// Keys of objects that are deleted, released or were never ours.
    pub removed: Vec<String>,
    /// Objects left in place for another Work, with their UIDs.
    pub bequests: Vec<(Claimant, String)>,
    /// `None` if the objects were not looked at.
    pub reflections: Option<Arc<[Reflection]>>,
}

/// What follows from the changes so far, by UID.
#[derive(Default)]
pub struct Effects {
    pub store: BTreeSet<String>,
    pub apply: BTreeSet<String>,
    pub report: BTreeSet<String>,
}

#[derive(Default)]
pub struct Replica {
    pub header: Header,
    entries: BTreeMap<String, Entry>,
    claims: Index,
    /// The name and UID of each entry.
    names: BTreeSet<(String, String)>,
    held: BTreeSet<String>,
    /// The entries that have a `last_seen`.
    presumed: BTreeSet<String>,
    /// How many changes to what is asked this process has seen.
    pub changes: u64,
    pub effects: Effects,
}

/// A listing that lacks most Works, or comes from the past, is more likely an accident than a wish.
pub fn looks_accidental(known: usize, missing: usize, rewound: bool) -> bool {
    rewound || missing * 2 > known
}

impl Replica {
    /// Starts over from stored entries, or from none.
    pub fn reset(&mut self, header: Header, entries: Vec<Entry>) {
        *self = Self { header, changes: self.changes, ..Self::default() };
        for mut entry in entries {
            entry.read_spec();
            self.insert(entry);
        }
    }

    pub fn entries(&self) -> &BTreeMap<String, Entry> {
        &self.entries
    }

    pub fn listed(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values().filter(|entry| entry.presence == Presence::Listed)
    }

    /// The Work of this name, and its forerunners that await clean-up.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Entry> {
        let from = self.names.range((name.to_owned(), String::new())..);
        from.take_while(move |(found, _)| found == name)
            .filter_map(|(_, uid)| self.entries.get(uid))
    }

    /// The Works that want an object of this kind, once for each such object.
    pub fn wanting(&self, group: &str, kind: &str) -> impl Iterator<Item = &Entry> {
        self.claims.of_kind(group, kind).filter_map(|uid| self.entries.get(uid))
    }

    pub fn held(&self) -> impl ExactSizeIterator<Item = &String> {
        self.held.iter()
    }

    /// Names this very set of held Works, so that an old answer cannot settle a new hold.
    pub fn hold_token(&self) -> String {
        let uids = self.held.iter().map(String::as_str).collect();
        format!("{:08x}", digest::of([&uids]) >> 32)
    }

    /// How far the replica has come.
    pub fn position(&self) -> Revision {
        Revision { resource_version: number(&self.header.cursor), ..self.header.revision.clone() }
    }

    /// The Works that want an object.
    pub fn claimants(&self, target: &Target, namespaced: bool) -> Vec<Claimant> {
        let claims = self.claims.find(target, namespaced).into_iter();
        let claimants = claims.filter_map(|(uid, namespace)| {
            let entry = self.entries.get(uid)?;
            let key = Target { namespace: namespace.into(), ..target.clone() }.key();
            let created = entry.work.metadata.creation_timestamp.as_ref();
            Some(Claimant {
                uid: uid.into(),
                name: entry.work.name().into(),
                created: created.map_or(0, |time| time.0.as_second()),
                suspended: entry.suspended,
                has_receipt: entry.receipts.contains_key(&key),
                key,
            })
        });
        claimants.collect()
    }

    /// A watch reported a new or changed Work.
    pub fn saw(&mut self, work: Pulled) {
        self.header.cursor = work.version().into();
        self.put(work);
    }

    /// A watch reported a deletion, which unlike an absence is no accident.
    pub fn saw_deleted(&mut self, name: &str, version: String) {
        self.header.cursor = version;
        let listed = self.named(name).find(|entry| entry.presence == Presence::Listed);
        if let Some(uid) = listed.map(|entry| entry.work.uid().to_owned()) {
            self.set_presence(&uid, Presence::Gone);
        }
    }

    fn bury(&mut self, work: Pulled) {
        let uid = work.uid().to_owned();
        let cleaned = self.entries.get(&uid).is_some_and(|entry| entry.cleaned);
        if !cleaned {
            self.put(work);
        }
        self.set_presence(&uid, Presence::Gone);
    }

    pub fn saw_listing(&mut self, listing: Listing) {
        let before = self.position();
        self.header.cursor = listing.cursor;
        if listing.rewound {
            self.header.revision.epoch = self.header.revision.epoch.saturating_add(1);
            self.header.revision = self.position();
        }
        let known = self.listed().filter(|entry| entry.is_wanted()).count();
        listing.works.into_iter().for_each(|work| self.put(work));
        listing.deleted.into_iter().for_each(|work| self.bury(work));

        let (present, absent): (Vec<_>, Vec<_>) =
            self.listed().partition(|entry| listing.uids.contains(entry.work.uid()));
        let names: HashSet<_> = present.iter().map(|entry| entry.work.name()).collect();
        // A Work that was being deleted, or has a successor of its name, is not missed.
        let missed = |entry: &Entry| entry.is_wanted() && !names.contains(entry.work.name());
        let missing = absent.iter().filter(|entry| missed(entry)).count();
        let hold = looks_accidental(known, missing, listing.rewound);
        let fates: Vec<_> = absent.iter().map(|e| (e.work.uid().to_owned(), missed(e))).collect();
        for (uid, missed) in fates {
            self.set_presence(&uid, if missed && hold { Presence::Held } else { Presence::Gone });
            if let Some(entry) = self.entries.get_mut(&uid).filter(|_| missed && !hold) {
                entry.last_seen = Some(before.clone());
                self.presumed.insert(uid);
            }
        }
    }

    pub fn presumes_deletions(&self) -> bool {
        !self.presumed.is_empty()
    }

    /// Holds the Works that were missed by a replica behind the member's record: their stored
    /// spec may not be the last that was applied. The other presumed deletions go ahead.
    pub fn review_presumed(&mut self, recorded: Option<&Revision>) {
        for uid in std::mem::take(&mut self.presumed) {
            let seen = self.entries.get_mut(&uid).and_then(|entry| entry.last_seen.take());
            if seen.zip(recorded).is_some_and(|(seen, recorded)| seen.is_behind(recorded)) {
                self.set_presence(&uid, Presence::Held);
            }
            self.effects.store.insert(uid);
        }
    }

    /// Called after a listing that began when the member's record was already `recorded`.
    pub fn overtake(&mut self, recorded: &Revision) {
        if self.position().is_behind(recorded) {
            self.header.revision.epoch = self.position().epoch_after(recorded);
            self.count_change();
        }
    }

    /// Has the chosen Works compared with the member again.
    pub fn recheck(&mut self, chosen: impl Fn(&Entry) -> bool) {
        let entries = self.entries.iter().filter(|(_, entry)| entry.is_wanted() && chosen(entry));
        self.effects.apply.extend(entries.map(|(uid, _)| uid.clone()));
    }

    /// Holds back failures of interpretation until they have been tried again, since a webhook
    /// may have been out of reach for the same reason as the control plane.
    pub fn doubt_faults(&mut self) {
        let faulty = |entry: &&mut Entry| entry.is_wanted() && entry.faults().next().is_some();
        for entry in self.entries.values_mut().filter(faulty) {
            entry.verdict = None;
            self.effects.apply.insert(entry.work.uid().into());
        }
    }

    /// Ends the hold on deletions.
    pub fn settle_hold(&mut self, fate: Presence) {
        for uid in self.held.clone() {
            self.set_presence(&uid, fate);
        }
    }

    /// Takes in a pass over the entry as it was at `change`.
    pub fn passed(&mut self, uid: &str, change: u64, ledger: Ledger, verdict: Verdict) {
        for (heir, object) in ledger.bequests {
            if let Some(entry) = self.entries.get_mut(&heir.uid) {
                let receipt = Receipt { uid: object, ..Receipt::default() };
                entry.receipts.entry(heir.key).or_insert(receipt.into());
                self.effects.store.insert(heir.uid.clone());
                self.effects.apply.insert(heir.uid);
            }
        }
        let Some(entry) = self.entries.get_mut(uid) else { return };
        let mut altered = !ledger.receipts.is_empty() || !ledger.removed.is_empty();
        for (key, receipt) in ledger.receipts {
            match receipt {
                Some(receipt) => entry.receipts.insert(key, receipt.into()),
                None => entry.receipts.remove(&key),
            };
        }
        for key in ledger.removed {
            entry.dropped.retain(|target| target.key() != key);
            entry.receipts.remove(&key);
        }
        if entry.change == change {
            altered |= verdict == Verdict::Cleaned && !entry.cleaned;
            entry.cleaned |= verdict == Verdict::Cleaned;
            entry.verdict = Some(verdict);
            entry.reflections = ledger.reflections;
            self.effects.report.insert(uid.into());
        }
        if entry.cleaned && entry.presence != Presence::Listed {
            self.take(uid);
        }
        if altered {
            self.effects.store.insert(uid.into());
        }
    }

    fn put(&mut self, work: Pulled) {
        let uid = work.uid().to_owned();
        self.effects.store.insert(uid.clone());
        self.effects.report.insert(uid.clone());
        if let Some(entry) = self.entries.get_mut(&uid)
            && entry.presence == Presence::Listed
            && entry.work.asks_the_same(&work)
        {
            entry.work = Arc::new(work);
            return;
        }
        let namesake = |other: &&String| {
            self.entries.get(*other).is_some_and(|entry| entry.work.name() == work.name())
        };
        let replaced: Vec<_> = self.held.iter().filter(namesake).cloned().collect();
        let mut entry = match self.take(&uid) {
            Some(mut entry) => {
                entry.work = Arc::new(work);
                entry.read_spec();
                entry.last_seen = None;
                Entry { presence: Presence::Listed, cleaned: false, verdict: None, ..entry }
            }
            None => Entry::new(work),
        };
        entry.change = self.count_change();
        self.insert(entry);
        for other in replaced.iter().filter(|other| **other != uid) {
            self.set_presence(other, Presence::Gone);
        }
    }

    fn set_presence(&mut self, uid: &str, presence: Presence) {
        let Some(entry) = self.take(uid) else { return };
        self.effects.store.insert(uid.into());
        if !entry.cleaned {
            let change = self.count_change();
            self.insert(Entry { presence, change, verdict: None, ..entry });
        }
    }

    fn count_change(&mut self) -> u64 {
        self.header.revision = self.position();
        self.changes += 1;
        self.changes
    }

    fn insert(&mut self, entry: Entry) {
        let uid = entry.work.uid().to_owned();
        if entry.is_wanted() {
            entry.targets.iter().for_each(|target| self.claims.add(target, &uid));
        }
        if entry.presence == Presence::Held {
            self.held.insert(uid.clone());
        }
        if entry.last_seen.is_some() {
            self.presumed.insert(uid.clone());
        }
        self.names.insert((entry.work.name().into(), uid.clone()));
        self.effects.apply.insert(uid.clone());
        self.entries.insert(uid, entry);
    }

    fn take(&mut self, uid: &str) -> Option<Entry> {
        let entry = self.entries.remove(uid)?;
        self.names.remove(&(entry.work.name().into(), uid.into()));
        self.held.remove(uid);
        self.presumed.remove(uid);
        for target in &entry.targets {
            self.claims.remove(target, uid);
            let rivals = self.claims.find(target, true).into_iter();
            self.effects.apply.extend(rivals.map(|(rival, _)| rival.to_owned()));
        }
        Some(entry)
    }
}
