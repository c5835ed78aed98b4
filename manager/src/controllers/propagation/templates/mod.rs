//! The objects of the kinds that policies select, or that are propagated already. No other kind is watched.

mod kind;
mod template;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Deref,
    sync::{Arc, Mutex},
};

use bothy_daemon::{lock, shutdown::vital};
use prometheus_client::metrics::gauge::Gauge;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

use super::{
    Caches,
    agenda::{Agenda, Depth, kind_of},
};
use crate::context::Context;
pub use kind::Resource;
pub use template::{DEFERRED, Template, digest_of_content};

/// An API version and a kind.
type Type = (String, String);

/// What is known of a kind.
#[derive(Clone)]
pub enum Sight {
    /// Nothing yet.
    Pending,
    Listed(Arc<Resource>),
    /// The API server does not serve it. Its objects may live on at another version.
    Absent,
    /// It cannot be listed, for this reason.
    Refused(String),
}

/// The watches. They end when this is dropped.
pub struct Templates {
    store: Arc<Store>,
    watches: Mutex<HashMap<Type, (usize, AbortOnDropHandle<()>)>>,
    count: Gauge,
}

pub struct Store {
    context: Context,
    caches: Caches,
    agenda: Arc<Agenda>,
    state: Mutex<State>,
    /// Turns at discovery, for new kinds and for those that were not found. Policies may name
    /// thousands, and everything else shares the rate limit with them.
    turns: [tokio::sync::Mutex<()>; 2],
}

#[derive(Default)]
struct State {
    /// By the key of their binding. One key has several if an object is watched at several versions,
    /// or if names collide.
    templates: BTreeMap<String, Vec<Arc<Template>>>,
    sights: HashMap<Type, Sight>,
    /// Keys whose pass waits for a listing.
    waiting: HashSet<String>,
    /// By key, the UIDs of propagated templates whose deletion a watch has told of.
    deleted: HashMap<String, Vec<String>>,
}

impl Templates {
    pub fn new(context: Context, caches: Caches, agenda: Arc<Agenda>, count: Gauge) -> Self {
        let store = Arc::new(Store {
            context,
            caches,
            agenda,
            state: Mutex::default(),
            turns: Default::default(),
        });
        Self { store, watches: Mutex::default(), count }
    }

    /// Watches a kind until it is released as often.
    pub fn hold(&self, api_version: &str, kind: &str) {
        let mut watches = lock(&self.watches);
        let watch = watches.entry((api_version.into(), kind.into())).or_insert_with_key(|type_| {
            lock(&self.state).sights.insert(type_.clone(), Sight::Pending);
            let follow = kind::follow(self.store.clone(), api_version.into(), kind.into());
            (0, AbortOnDropHandle::new(tokio::spawn(vital(follow))))
        });
        watch.0 += 1;
        self.count.set(watches.len() as i64);
    }

    pub fn release(&self, api_version: &str, kind: &str) {
        let (mut watches, type_) = (lock(&self.watches), (api_version.into(), kind.into()));
        let Some((holders, _)) = watches.get_mut(&type_) else { return };
        *holders -= 1;
        if *holders == 0 {
            watches.remove(&type_);
            self.count.set(watches.len() as i64);
            lock(&self.state).sights.remove(&type_);
            self.retain(api_version, kind, |_| false);
            self.wake(kind);
        }
    }
}

impl Drop for Templates {
    fn drop(&mut self) {
        self.count.set(0);
    }
}

impl Deref for Templates {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl Store {
    /// Those with this key. None while a kind of that name has yet to be listed: the key then comes again.
    pub fn get(&self, key: &str) -> Option<Vec<Arc<Template>>> {
        let mut state = lock(&self.state);
        let is_unknown = |((_, kind), sight): (&Type, &Sight)| {
            matches!(sight, Sight::Pending) && kind.eq_ignore_ascii_case(kind_of(key))
        };
        if state.sights.iter().any(is_unknown) {
            state.waiting.insert(key.into());
            return None;
        }
        Some(state.templates.get(key).cloned().unwrap_or_default())
    }

    /// None for a kind that is not watched.
    pub fn sight(&self, api_version: &str, kind: &str) -> Option<Sight> {
        lock(&self.state).sights.get(&(api_version.into(), kind.into())).cloned()
    }

    /// Asks for a pass over each template in `namespace`, or anywhere if that is empty, that is `meant`.
    pub fn revisit(&self, namespace: &str, depth: Depth, meant: impl Fn(&Template) -> bool) {
        let prefix = if namespace.is_empty() { String::new() } else { format!("{namespace}/") };
        let state = lock(&self.state);
        let within =
            state.templates.range(prefix.clone()..).take_while(|(key, _)| key.starts_with(&prefix));
        for (key, _) in within.filter(|(_, all)| all.iter().any(|it| meant(it))) {
            self.agenda.push(key, depth);
        }
    }

    /// Has the key come again when more is known of its kind.
    pub fn await_listing(&self, key: &str) {
        lock(&self.state).waiting.insert(key.into());
    }

    pub fn deletions(&self, key: &str) -> Vec<String> {
        lock(&self.state).deleted.get(key).cloned().unwrap_or_default()
    }

    /// Forgets the first `count` of them, which a pass has seen to.
    pub fn forget_deletions(&self, key: &str, count: usize) {
        let mut state = lock(&self.state);
        if let Some(uids) = state.deleted.remove(key).filter(|uids| uids.len() > count) {
            state.deleted.insert(key.into(), uids[count..].into());
        }
    }

    /// Keeps the whole of a template that was fetched, unless it has changed since.
    pub fn complete(&self, whole: &Arc<Template>) {
        let mut state = lock(&self.state);
        let mut all = state.templates.get_mut(&whole.key()).into_iter().flatten();
        if let Some(kept) =
            all.find(|it| it.subject == whole.subject && it.version == whole.version)
        {
            *kept = whole.clone();
        }
    }

    /// Returns its UID.
    fn put(&self, resource: &Arc<Resource>, object: Value) -> String {
        let new = Arc::new(Template::new(resource, object, |key| self.caches.is_propagated(key)));
        let key = new.key();
        let mut state = lock(&self.state);
        let all = state.templates.entry(key.clone()).or_insert_with(|| Vec::with_capacity(1));
        let old = all.iter().position(|it| is_same_place(it, &new)).map(|at| all.remove(at));
        all.push(new.clone());
        match old {
            Some(old) if old.asks_the_same(&new) && old.version == new.version => {}
            Some(old) if old.asks_the_same(&new) => self.agenda.push(&key, Depth::Status),
            _ => self.agenda.push(&key, Depth::Works),
        }
        new.uid.clone()
    }

    fn remove(&self, resource: &Arc<Resource>, object: Value) {
        let gone = Template::new(resource, object, |_| false);
        let (key, mut state) = (gone.key(), lock(&self.state));
        if let Some(all) = state.templates.get_mut(&key) {
            all.retain(|it| it.uid != gone.uid);
            if all.is_empty() {
                state.templates.remove(&key);
            }
        }
        if self.caches.is_propagated(&key) {
            state.deleted.entry(key.clone()).or_default().push(gone.uid);
        }
        self.agenda.push(&key, Depth::Works);
    }

    /// Forgets the templates of one kind that are not `kept`.
    fn retain(&self, api_version: &str, kind: &str, kept: impl Fn(&Template) -> bool) {
        lock(&self.state).templates.retain(|key, all| {
            let before = all.len();
            all.retain(|it| {
                it.subject.kind != kind || it.subject.api_version != api_version || kept(it)
            });
            if all.len() < before {
                self.agenda.push(key, Depth::Works);
            }
            !all.is_empty()
        });
    }

    fn see(&self, api_version: &str, kind: &str, sight: Sight) {
        let old = lock(&self.state).sights.insert((api_version.into(), kind.into()), sight.clone());
        match (old, &sight) {
            (Some(Sight::Absent), Sight::Absent) | (Some(Sight::Listed(_)), Sight::Listed(_)) => {
                return;
            }
            (Some(Sight::Refused(was)), Sight::Refused(why)) if was == *why => return,
            (_, Sight::Refused(error)) => warn!(api_version, kind, error, "cannot watch templates"),
            (_, Sight::Absent) => self.retain(api_version, kind, |_| false),
            _ => info!(api_version, kind, "watching templates"),
        }
        self.wake(kind);
        for record in self.caches.policies.all() {
            let (named, selectors) = (&record.policy.named, &record.policy.spec.resource_selectors);
            if selectors.iter().any(|it| it.kind == kind && it.api_version == api_version) {
                self.agenda.check_policy(named);
            }
        }
    }

    fn wake(&self, kind: &str) {
        let mut state = lock(&self.state);
        for key in state.waiting.extract_if(|key| kind.eq_ignore_ascii_case(kind_of(key))) {
            self.agenda.push(&key, Depth::Works);
        }
    }
}

fn is_same_place(a: &Template, b: &Template) -> bool {
    a.subject.api_version == b.subject.api_version && a.subject.name == b.subject.name
}
