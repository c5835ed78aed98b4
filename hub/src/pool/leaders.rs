//! A follower's choice of who feeds a view.

use std::time::Duration;

use bothy_daemon::Backoff;
use http::{Request, header::ACCEPT};
use tokio::time::{Instant, timeout};
use tracing::warn;

use super::{Fault, Neighbour, contact, exchange, serve::NEWEST};
use crate::{
    cache::Cache,
    upstream::Incoming,
    view::{Replica, View, ViewKey},
};

/// How long a view waits for the stored roster, so as not to cross the link for want of it.
const LOADING: Duration = Duration::from_millis(500);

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
                let Err(fault) = Box::pin(self.ask_leader(leader, view, &probe)).await else {
                    probes.logged = None;
                    return;
                };
                if place == 0 && probes.logged.replace(fault.clone()).as_ref() != Some(&fault) {
                    let (view, form) = (key.collection.path(), key.representation.word());
                    warn!(view, form, leader, "cannot follow a neighbour: {fault}");
                }
            }
        }
    }

    /// A list or watch of the view from `leader`, with the version that the leader has reached.
    pub async fn ask_leader(
        &self,
        leader: &str,
        view: &View,
        options: &str,
    ) -> Result<(Incoming, u64), Fault> {
        let neighbour = Neighbour::dial(self, leader).await;
        let neighbour = neighbour.inspect_err(|fault| exchange::doubt(self, leader, fault))?;
        let is_watch = options.starts_with("watch=");
        let accept = view.key.representation.header(!is_watch);
        let newest = view.state().replica.as_ref().filter(|_| is_watch).map_or(0, Replica::newest);
        neighbour
            .read(Request::get(view.key.uri(options)).header(ACCEPT, accept).header(NEWEST, newest))
            .await
    }
}
