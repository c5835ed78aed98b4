//! The views that are in memory, and who is using them.

use std::{
    collections::HashMap,
    ops::Deref,
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_daemon::{lock, shutdown::vital};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Phase, Replica, View, ViewKey, feed};
use crate::{
    cache::{Cache, MAX_ENTRIES, Verdict, answers_to},
    request::{Proof, Version},
};

/// How long a view outlives its last user, which is about to watch what it listed or watch again.
const LINGER: Duration = Duration::from_secs(10);
/// How long a query that no view could hold is relayed before a view is tried again.
const UNFIT_FOR: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Views(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    open: HashMap<String, Arc<View>>,
    unfit: HashMap<String, Instant>,
    opened: watch::Sender<()>,
}

/// Keeps a view in memory and fed.
pub(crate) struct Lease(Arc<View>);

impl Views {
    pub fn get(&self, name: &str) -> Option<Arc<View>> {
        lock(&self.0).open.get(name).filter(|view| !view.ended.is_cancelled()).cloned()
    }

    pub fn all(&self) -> Vec<Arc<View>> {
        lock(&self.0).open.values().cloned().collect()
    }

    /// Hears of every view that is opened from now on.
    pub fn openings(&self) -> watch::Receiver<()> {
        lock(&self.0).opened.subscribe()
    }

    /// Lets go of what has aged.
    pub fn trim(&self) {
        let mut registry = lock(&self.0);
        registry.unfit.retain(|_, since| since.elapsed() < UNFIT_FOR);
        registry.open.shrink_to_fit();
        for view in registry.open.values() {
            view.state().replica.iter_mut().for_each(Replica::trim);
        }
    }
}

impl Cache {
    /// Opens a view, which starts from `start` if it is new. `None` if there is no room for it.
    pub fn lease(
        self: &Arc<Self>,
        key: ViewKey,
        proof: Proof,
        start: Version,
        essential: bool,
    ) -> Option<Lease> {
        let (name, mut registry) = (key.name(), lock(&self.views.0));
        let view = match registry.open.get(&name) {
            Some(view) => view.clone(),
            None if registry.open.len() >= MAX_ENTRIES && !essential => return None,
            None if registry.unfit.contains_key(&name) && !self.catalog.holds(&name) => {
                return None;
            }
            None => {
                let view = Arc::new(View {
                    key,
                    name: name.clone(),
                    proof: Mutex::new(proof.clone()),
                    state: Mutex::default(),
                    changed: watch::Sender::new(()),
                    users: watch::Sender::new(0),
                    ended: CancellationToken::new(),
                });
                self.catalog.set_watched(&name, Some(view.ended.clone()));
                registry.open.insert(name, view.clone());
                registry.opened.send_replace(());
                self.tasks.spawn(vital(self.clone().keep(view.clone(), start)));
                view
            }
        };
        *lock(&view.proof) = proof;
        view.users.send_modify(|users| *users += 1);
        view.state().essential |= essential;
        self.catalog.touch(&view.name, essential);
        Some(Lease(view))
    }

    /// Reads a view as it stands, from memory or from the store, without feeding it.
    pub async fn read<T>(&self, name: &str, read: impl FnOnce(&Replica) -> T) -> Option<T> {
        if let Some(view) = self.views.get(name)
            && let Some(replica) = &view.state().replica
        {
            return Some(read(replica));
        }
        self.load(name).await.as_ref().map(read)
    }

    /// Feeds a view for as long as it is used.
    async fn keep(self: Arc<Self>, view: Arc<View>, start: Version) {
        let end = tokio::select! {
            end = feed::run(&self, &view, start) => end,
            () = view.ended.cancelled() => feed::End::Removed,
            () = view.unused() => feed::End::Unused,
            () = self.shutdown.cancelled() => feed::End::Unused,
        };
        match end {
            feed::End::Unused | feed::End::Unproven => self.checkpoint(&view),
            feed::End::Removed => {}
            // The node may be one that lists but may not watch, whose other copies are still good.
            feed::End::Refused if matches!(view.proof(), Proof::Token(_)) => {
                self.catalog.remove_all(&view.key.query_name());
                self.catalog.remove_answers(&answers_to(&view.key), Verdict::Found);
            }
            feed::End::Refused | feed::End::Unfit => self.catalog.remove(&view.name),
        }
        let unfit = end == feed::End::Unfit || view.state().unfit;
        let mut registry = lock(&self.views.0);
        if unfit && registry.unfit.len() < MAX_ENTRIES {
            registry.unfit.insert(view.name.clone(), Instant::now());
        }
        registry.open.remove(&view.name);
        self.catalog.set_watched(&view.name, None);
        view.ended.cancel();
        // A stuck client may hold on to the view for a while yet.
        view.change(|state| (state.replica, state.phase) = (None, Phase::Syncing));
    }
}

impl View {
    async fn unused(&self) {
        let mut users = self.users.subscribe();
        loop {
            // The sender lives in `self`, so neither wait can fail.
            let _ = users.wait_for(|users| *users == 0).await;
            if timeout(LINGER, users.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Deref for Lease {
    type Target = View;

    fn deref(&self) -> &View {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.users.send_modify(|users| *users -= 1);
    }
}
