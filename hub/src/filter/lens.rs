//! What one client sees of a view's items, and the events that keep it seeing that. No I/O.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use bothy_wire::{Encoding, EventType, Message};
use bytes::Bytes;

use super::{
    Input, Inputs, Mark,
    chain::{Filter, Kind, Rule, Verdict},
    fields,
};
use crate::{
    share::Selection,
    view::{Change, Replica},
};

pub(crate) type Event = (EventType, Bytes);

#[derive(Clone, Default)]
pub(crate) struct Lens {
    /// The client's part of a shared view.
    pub selection: Option<Arc<Selection>>,
    rules: Vec<Rule>,
    inputs: Arc<Inputs>,
    /// Tells apart the lenses whose filters may give different results. 0 with no filter.
    pub digest: u64,
    /// The same, leaving out what Services say.
    digest_but_services: u64,
}

impl Lens {
    pub fn new(kind: Kind, filters: &[&Filter], inputs: Arc<Inputs>) -> Self {
        let mut sum = DefaultHasher::new();
        for filter in filters {
            filter.name.hash(&mut sum);
            let others = filter.reads.iter().filter(|part| **part != Input::Services);
            others.for_each(|part| inputs.digests[*part as usize].hash(&mut sum));
        }
        let digest_but_services = sum.finish();
        if filters.iter().any(|filter| filter.reads.contains(&Input::Services)) {
            inputs.digests[Input::Services as usize].hash(&mut sum);
        }
        Self {
            selection: None,
            rules: filters.iter().filter_map(|filter| filter.rule(kind)).collect(),
            digest: if filters.is_empty() { 0 } else { sum.finish() },
            digest_but_services,
            inputs,
        }
    }

    pub fn has_filters(&self) -> bool {
        !self.rules.is_empty()
    }

    /// Whether every item passes as it is.
    pub fn is_clear(&self) -> bool {
        !self.has_filters() && self.selection.is_none()
    }

    pub fn filter(&self, mut message: Message) -> Option<Message> {
        let selected = self.selection.as_ref().is_none_or(|selection| selection.has(&message));
        let passes = |rule: &Rule| rule(&mut message, &self.inputs) == Verdict::Show;
        (selected && self.rules.iter().all(passes)).then_some(message)
    }

    pub fn show(&self, encoding: Encoding, item: &Bytes) -> Option<Bytes> {
        self.filter(Message::new(encoding, item.clone())).map(Message::into_bytes)
    }

    /// All that the client sees. If it may hold them as another lens showed them, `stale` stamps them.
    pub fn items(&self, replica: &Replica, stale: Option<Mark>) -> Vec<Bytes> {
        let encoding = replica.shape.encoding;
        let shown = replica.items.values().filter_map(|item| self.show(encoding, item));
        let mut items = Vec::with_capacity(replica.items.len());
        match stale {
            Some(mark) => items.extend(shown.map(|item| mark.stamp_if_older(encoding, item))),
            None => items.extend(shown),
        }
        items.shrink_to_fit();
        items
    }

    /// What the client is told of a change upstream.
    pub fn event(&self, encoding: Encoding, change: Change) -> Option<Event> {
        if self.is_clear() {
            return Some((change.kind, change.item));
        }
        let before = change.before.and_then(|before| self.show(encoding, &before));
        let after = self.show(encoding, &change.item);
        match (before, after) {
            (Some(_), Some(after)) if change.kind == EventType::Deleted => {
                Some((change.kind, after))
            }
            (None, _) if change.kind == EventType::Deleted => None,
            (Some(_), Some(after)) => Some((EventType::Modified, after)),
            (None, after) => Some((EventType::Added, after?)),
            // As upstream does for a selector: the last state that matched, at the new version.
            (Some(before), None) => {
                let new = Message::new(encoding, change.item);
                let version = new.text(fields::VERSION);
                Some((EventType::Deleted, super::mark::with_version(encoding, before, &version)))
            }
        }
    }

    /// The events that take a client from this lens to `next`, before it hears of `pending`.
    pub fn difference(
        &self,
        next: &Self,
        replica: &Replica,
        pending: &[Change],
        mark: Mark,
    ) -> Vec<Event> {
        let encoding = replica.shape.encoding;
        let key = |change: &Change| fields::key(&Message::new(encoding, change.item.clone()));
        let undone: BTreeMap<_, _> = pending.iter().rev().map(|c| (key(c), &c.before)).collect();
        let suspects = match self.digest_but_services == next.digest_but_services {
            true => replica.of_services(self.inputs.services.unlike(&next.inputs.services)),
            false => replica.items.iter().collect(),
        };
        let untouched = suspects.into_iter().filter(|(key, _)| !undone.contains_key(*key));
        let held = untouched.map(|(_, item)| item).chain(undone.values().copied().flatten());
        let events =
            held.filter_map(|item| match (self.show(encoding, item), next.show(encoding, item)) {
                (old, new) if old == new => None,
                (Some(_), Some(new)) => Some((EventType::Modified, new)),
                (None, new) => Some((EventType::Added, new?)),
                (old, None) => Some((EventType::Deleted, old?)),
            });
        events.map(|(kind, item)| (kind, mark.stamp(encoding, item))).collect()
    }
}
