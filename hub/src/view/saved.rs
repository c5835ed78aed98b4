//! Views in the store.

use bothy_wire::Shape;
use serde::{Deserialize, Serialize};

use super::{Changes, Listing, Replica, State, View, ViewKey};
use crate::cache::{About, Cache};

/// All of a stored view but its items.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Saved {
    pub key: ViewKey,
    pub shape: Shape,
    pub cursor: u64,
    unchanged_since: u64,
    /// A digest of the CA that vouched for the server. Under another, the cursor may mean nothing.
    pub authority: String,
}

impl Cache {
    fn about(&self, key: &ViewKey, replica: &Replica) -> About {
        About::View(Box::new(Saved {
            key: key.clone(),
            shape: replica.shape.clone(),
            cursor: replica.cursor,
            unchanged_since: replica.unchanged_since,
            authority: self.link.authority().to_string(),
        }))
    }

    /// What is stored of a view, without reading its items.
    pub fn saved(&self, name: &str) -> Option<Box<Saved>> {
        match self.catalog.header(name)?.about {
            About::View(saved) => Some(saved),
            About::Answer(_) | About::Caller(_) => None,
        }
    }

    pub async fn load(&self, name: &str) -> Option<Replica> {
        let (About::View(saved), items) = self.catalog.load(name).await? else { return None };
        let listing = Listing {
            shape: saved.shape,
            version: saved.cursor,
            items: items.into_iter().collect(),
        };
        Some(Replica::new(listing, saved.unchanged_since))
    }

    /// Stores all of a replica. False if it does not fit.
    pub fn save(&self, key: &ViewKey, replica: &Replica, essential: bool) -> bool {
        let items = replica.items.iter().map(|(key, item)| (key.clone(), item.clone())).collect();
        self.catalog.put(&key.name(), self.about(key, replica), essential, items)
    }

    /// Stores `changes` with the cursor that they led to; or, with `None`, the whole view.
    pub(super) fn save_changes(&self, view: &View, state: &mut State, changes: Option<Changes>) {
        let Some(replica) = state.replica.as_ref().filter(|_| !view.ended.is_cancelled()) else {
            return;
        };
        state.saved = replica.cursor;
        state.unfit = !match changes.filter(|_| self.catalog.holds(&view.name)) {
            Some(changes) => {
                let about = self.about(&view.key, replica);
                self.catalog.update(&view.name, about, replica.bytes, changes)
            }
            None => self.save(&view.key, replica, state.essential),
        };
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
