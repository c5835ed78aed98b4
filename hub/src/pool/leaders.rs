//! A follower's choice of who feeds a view.

use std::time::Duration;

use bothy_daemon::Backoff;
use tokio::time::{Instant, sleep, timeout};
use tracing::warn;

use super::{Fault, Neighbour, contact};
use crate::{
    cache::Cache,
    upstream::Incoming,
    view::{View, ViewKey},
};

/// How long a view waits for the stored roster, so as not to cross the link for want of it.
const LOADING: Duration = Duration::from_millis(500);
/// How long a leader may say that it is catching up. A first list over a slow link takes a while.
const FILLING: Duration = Duration::from_secs(60);

/// How one view asks leaders that were of no use whether they are back.
pub(crate) struct Probes {
    pub backoff: Backoff,
    logged: Option<Fault>,
}

impl Default for Probes {
    fn default() -> Self {
        Self {
            backoff: Backoff::new(Duration::from_secs(1), Duration::from_secs(20)),
            logged: None,
        }
    }
}

impl Cache {
    /// Whether a view is one that a pool could share, now or later.
    pub fn could_be_led(&self, key: &ViewKey) -> bool {
        self.pool.settings.get().is_some()
            && *key == self.shared_view(&key.collection, key.representation)
    }

    pub async fn roster_loaded(&self) {
        let mut loading = self.pool.loading.subscribe();
        let _ = timeout(LOADING, loading.wait_for(|loading| !loading)).await;
    }

    /// The neighbours that may feed such a view, in the order in which they are asked.
    pub fn leaders(&self, key: &ViewKey) -> Vec<String> {
        let shared = self.pool.shares(&key.collection) && self.may_record();
        let Some(roster) = self.pool.roster().filter(|_| shared) else { return Vec::new() };
        let online = self
            .is_cut_off()
            .then(|| contact::online(&self.pool.contacts.borrow(), Instant::now()));
        let sources = roster.sources(&self.settings.node_name, online.as_deref());
        sources.into_iter().map(String::from).collect()
    }

    /// Resolves once those are as `wanted`.
    pub async fn until_leaders(&self, key: &ViewKey, wanted: impl Fn(&[String]) -> bool) {
        let (mut roster, mut link) = (self.pool.roster.subscribe(), self.link.state());
        let mut contacts = self.pool.contacts.subscribe();
        while !wanted(&self.leaders(key)) {
            tokio::select! {
                _ = roster.changed() => {}
                _ = link.changed() => {}
                _ = contacts.changed(), if self.is_cut_off() => {}
                () = self.online(), if !self.may_record() => {}
            }
        }
    }

    /// Resolves once one of them would serve the view.
    pub async fn leader_answers(&self, view: &View, probes: &mut Probes) {
        let key = &view.key;
        let mut asked = self.leaders(key);
        loop {
            let changed = self.until_leaders(key, |now| now != asked);
            match asked.is_empty() {
                true => changed.await,
                false => drop(timeout(probes.backoff.next_delay(), changed).await),
            }
            asked = self.leaders(key);
            for (place, leader) in asked.iter().enumerate() {
                let probe = format!("watch=true&resourceVersion={}", view.cursor().unwrap_or(0));
                let Err(fault) = Box::pin(self.ask_leader(leader, key, &probe)).await else {
                    probes.logged = None;
                    return;
                };
                if place == 0 && probes.logged.replace(fault.clone()).as_ref() != Some(&fault) {
                    let view = key.collection.path();
                    warn!(view, leader, "cannot follow the pool's leader: {fault}");
                }
            }
        }
    }

    /// A list or watch of the view from `leader`, with the version that the leader has reached.
    pub async fn ask_leader(
        &self,
        leader: &str,
        key: &ViewKey,
        options: &str,
    ) -> Result<(Incoming, u64), Fault> {
        let (uri, began) = (key.uri(options), Instant::now());
        let accept = key.representation.header(!options.starts_with("watch="));
        loop {
            match Neighbour::dial(self, leader).await?.read(&uri, &accept).await {
                Err(Fault::Refused(429, _)) if self.waits_for_leader(key, began) => {
                    sleep(Duration::from_millis(100)).await;
                }
                answer => return answer,
            }
        }
    }

    /// Only a view that has yet to be filled waits: it would cross the same link no sooner.
    fn waits_for_leader(&self, key: &ViewKey, began: Instant) -> bool {
        let is_empty = self.views.get(&key.name()).is_some_and(|view| view.cursor().is_none());
        is_empty && began.elapsed() < FILLING
    }
}
