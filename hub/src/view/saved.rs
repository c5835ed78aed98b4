//! Views in the store.

use std::collections::BTreeMap;

use bothy_wire::Shape;
use serde::{Deserialize, Serialize};

use super::{Changes, Listing, Replica, State, View, ViewKey};
use crate::{
    cache::{About, Cache},
    filter::Mark,
};

/// Clients choose their names. Further ones on a view displace those that have no filter.
const MAX_MARKS: usize = 32;

/// All of a stored view but its items.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Saved {
    pub key: ViewKey,
    pub shape: Shape,
    pub cursor: u64,
    unchanged_since: u64,
    /// A digest of the CA that vouched for the server. Under another, the cursor may mean nothing.
    pub authority: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub marks: BTreeMap<String, Mark>,
}

impl Cache {
    fn about(&self, key: &ViewKey, replica: &Replica) -> About {
        About::View(Box::new(Saved {
            key: key.clone(),
            shape: replica.shape.clone(),
            cursor: replica.cursor,
            unchanged_since: replica.unchanged_since,
            authority: self.link.authority().to_string(),
            marks: replica.marks.clone(),
        }))
    }

    /// What is stored of a view, without reading its items.
    pub fn saved(&self, name: &str) -> Option<Box<Saved>> {
        match self.catalog.header(name)?.about {
            About::View(saved) => Some(saved),
            _ => None,
        }
    }

    pub async fn load(&self, name: &str) -> Option<Replica> {
        let (About::View(saved), items) = self.catalog.load(name).await? else { return None };
        let listing = Listing {
            shape: saved.shape,
            version: saved.cursor,
            items: items.into_iter().collect(),
        };
        let mut replica = Replica::new(listing, saved.unchanged_since);
        replica.marks = saved.marks;
        Some(replica)
    }

    /// Stores all of a replica. False if it does not fit.
    pub fn save(&self, key: &ViewKey, replica: &Replica, essential: bool) -> bool {
        let items = replica.items.iter().map(|(key, item)| (key.clone(), item.clone())).collect();
        self.catalog.put(&key.name(), self.about(key, replica), essential, items)
    }

    /// Stores `changes` with the cursor that they led to; or, with `None`, the whole view.
    pub(super) fn save_changes(&self, view: &View, state: &mut State, changes: Option<Changes>) {
        let kept = self.catalog.keeps && !view.ended.is_cancelled();
        let Some(replica) = state.replica.as_ref().filter(|_| kept) else { return };
        state.saved = replica.cursor;
        state.unfit = !match changes.filter(|_| self.catalog.holds(&view.name)) {
            Some(changes) => {
                let about = self.about(&view.key, replica);
                self.catalog.update(&view.name, about, replica.bytes, changes)
            }
            None => self.save(&view.key, replica, state.essential),
        };
    }

    /// The mark of a program whose lens has `digest`, and whether it has only now moved there.
    /// A program that has none, and does not start `afresh`, may hold anything, unless it has no
    /// filter now and a mark from before would have been stored.
    pub fn mark(
        &self,
        view: &View,
        state: &mut State,
        program: &str,
        digest: u64,
        afresh: bool,
    ) -> (Mark, bool) {
        let Some(replica) = &mut state.replica else { return Default::default() };
        let unknown = !afresh && (digest != 0 || !self.catalog.keeps);
        let unknown = unknown.then(|| Mark::first(!digest));
        let old = replica.marks.get(program).copied().or(unknown);
        let mark = match old {
            Some(old) if old.digest == digest => return (old, false),
            Some(old) => old.next(digest, replica.cursor, state.latest),
            None => Mark::first(digest),
        };
        if replica.marks.len() >= MAX_MARKS {
            replica.marks.retain(|_, mark| mark.digest != 0);
        }
        replica.marks.insert(program.into(), mark);
        if !view.ended.is_cancelled() {
            self.catalog.amend(&view.name, self.about(&view.key, replica));
        }
        (mark, old.is_some())
    }

    /// Stores a cursor that only bookmarks have moved, and a view that the store has lost.
    pub fn checkpoint(&self, view: &View) {
        let mut state = view.state();
        let moved = state.replica.as_ref().is_some_and(|replica| replica.cursor != state.saved);
        if moved || !self.catalog.holds(&view.name) {
            self.save_changes(view, &mut state, Some(Changes::new()));
        }
    }
}
