//! What a cache holds, and how it changes.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::sync::{mpsc::UnboundedSender, watch};

use super::{Cached, Cursor, Served};

/// An object before and after.
type Change<T> = (Option<Arc<T>>, Option<Arc<T>>);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// The objects may be few or stale.
    Listing,
    Complete,
    /// The API server does not have the kind.
    Missing,
    /// It had the kind, until its CRD was deleted.
    Removed,
}

pub struct State<T> {
    pub phase: Phase,
    pub served: Arc<Served>,
    pub cursor: Cursor,
    pub objects: BTreeMap<String, Arc<T>>,
    groups: HashMap<String, BTreeSet<String>>,
    followers: Vec<UnboundedSender<Change<T>>>,
}

impl<T> Default for State<T> {
    fn default() -> Self {
        Self {
            phase: Phase::Listing,
            served: Arc::default(),
            cursor: Cursor::default(),
            objects: BTreeMap::new(),
            groups: HashMap::new(),
            followers: Vec::new(),
        }
    }
}

impl<T: Cached> State<T> {
    pub fn group(&self, group: &str) -> Vec<Arc<T>> {
        let keys = self.groups.get(group).into_iter().flatten();
        keys.filter_map(|key| self.objects.get(key).cloned()).collect()
    }

    pub fn subscribe(&mut self, follower: UnboundedSender<Change<T>>) {
        if self.objects.values().all(|object| follower.send((None, Some(object.clone()))).is_ok()) {
            self.followers.push(follower);
        }
    }

    /// Stores or removes an object. True if that is a change.
    pub fn set(&mut self, key: &str, new: Option<T>) -> bool {
        let new = new.filter(T::is_wanted).map(Arc::new);
        let old = match &new {
            Some(new) => self.objects.insert(key.into(), new.clone()),
            None => self.objects.remove(key),
        };
        if old == new {
            return false;
        }
        if let Some(group) = old.as_deref().and_then(T::group)
            && let Some(keys) = self.groups.get_mut(group)
            && keys.remove(key)
            && keys.is_empty()
        {
            self.groups.remove(group);
        }
        if let Some(group) = new.as_deref().and_then(T::group) {
            self.groups.entry(group.into()).or_default().insert(key.into());
        }
        self.followers.retain(|follower| follower.send((old.clone(), new.clone())).is_ok());
        true
    }

    /// Ends a listing that had these keys.
    pub fn settle(&mut self, listed: &HashSet<String>, phase: Phase) {
        let gone = self.objects.keys().filter(|key| !listed.contains(*key));
        for key in Vec::from_iter(gone.cloned()) {
            self.set(&key, None);
        }
        self.phase = phase;
    }
}

pub async fn until<T>(state: &watch::Sender<State<T>>, reached: impl FnMut(&State<T>) -> bool) {
    // The sender is borrowed, so the wait cannot fail.
    let _ = state.subscribe().wait_for(reached).await;
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::sync::mpsc::unbounded_channel;

    use super::*;
    use crate::cache::Node;

    fn node(name: &str, pool: &str, version: &str) -> Option<Node> {
        let labels = json!({"apps.openyurt.io/nodepool": pool});
        let metadata = json!({"name": name, "resourceVersion": version, "labels": labels});
        serde_json::from_value(json!({"metadata": metadata})).unwrap()
    }

    #[test]
    fn followers_and_groups_see_every_change_and_a_new_version_is_none() {
        let (mut state, (follower, mut heard)) = (State::default(), unbounded_channel());
        state.set("a", node("a", "north", "1"));
        state.subscribe(follower);
        assert!(state.set("b", node("b", "north", "2")));
        assert!(!state.set("b", node("b", "north", "3")));
        assert_eq!(json!(state.objects["b"].version), "3");
        assert_eq!(state.group("north").len(), 2);
        assert!(state.set("a", node("a", "south", "4")));
        state.settle(&["a".into()].into(), Phase::Complete);
        assert_eq!(Vec::from_iter(state.groups.keys()), ["south"]);

        let pool =
            |node: Option<Arc<Node>>| node.map_or("".into(), |n| n.pool().unwrap().to_owned());
        let heard = std::iter::from_fn(|| heard.try_recv().ok());
        let heard = Vec::from_iter(heard.map(|(old, new)| format!("{}>{}", pool(old), pool(new))));
        assert_eq!(heard, [">north", ">north", "north>south", "north>"]);
    }
}
