//! Reads a view of the node's own for as long as the hub runs, whatever upstream makes of that.

use std::{sync::Arc, time::Duration};

use bothy_daemon::Backoff;
use bothy_wire::Encoding;
use tokio::time::sleep;

use crate::{
    cache::Cache,
    request::{Proof, Version},
    view::{Change, Lease, Phase, Position, Replica, ViewKey},
};

const FIRST_RETRY: Duration = Duration::from_millis(500);
/// What is forbidden, or has no CRD, is asked for again at most this far apart.
const MAX_RETRY: Duration = Duration::from_secs(60);

type Take<'a> = &'a (dyn Fn(Option<&Replica>) + Sync);
type Amend<'a> = &'a (dyn Fn(Encoding, Vec<Change>) + Sync);

pub(crate) struct Source<'a> {
    /// The first of these that can be had is read.
    views: Vec<ViewKey>,
    /// What holds if none can, for the log.
    otherwise: &'static str,
    /// Is shown each state, or `None` while there is none.
    take: Take<'a>,
    /// If set, is shown what has changed since a state that was taken, in place of the next.
    pub amend: Option<Amend<'a>>,
}

impl<'a> Source<'a> {
    pub fn new(views: Vec<ViewKey>, otherwise: &'static str, take: Take<'a>) -> Self {
        Self { views, otherwise, take, amend: None }
    }

    pub async fn follow(self, cache: &Arc<Cache>) {
        let (mut backoff, mut warned) = (Backoff::new(FIRST_RETRY, MAX_RETRY), false);
        loop {
            // What is stored comes first, since it may be all there is.
            let (stored, new): (Vec<_>, Vec<_>) =
                self.views.iter().partition(|key| cache.saved(&key.name()).is_some());
            let mut had = false;
            for key in stored.into_iter().chain(new) {
                if let Some(view) = cache.lease(key.clone(), Proof::Node, Version::Any, true) {
                    had = self.read(cache, &view).await;
                }
                if had {
                    backoff.reset();
                    break;
                }
            }
            if !had {
                (self.take)(None);
            }
            if let Some(key) = self.views.first().filter(|_| !had && !warned) {
                let (path, otherwise) = (key.uri(""), self.otherwise);
                let path = path.trim_end_matches(['?', '&']);
                tracing::warn!(
                    path,
                    "the node may not read this, or it is not served, so {otherwise}"
                );
            }
            warned = !had;
            sleep(backoff.next_delay()).await;
        }
    }

    /// Reads a view until it ends. False if it never had a state.
    async fn read(&self, cache: &Cache, view: &Lease) -> bool {
        let (mut changes, mut link) = (view.changes(), cache.link.state());
        let mut shown: Option<(u64, Position)> = None;
        loop {
            let cut_off = link.borrow_and_update().is_unreachable();
            let may_serve = cache.may_serve();
            {
                let state = view.state();
                match state.replica.as_ref().filter(|_| may_serve) {
                    Some(replica) => {
                        let before = shown.filter(|(epoch, _)| *epoch == state.epoch);
                        let news = before.and_then(|(_, mut since)| replica.read(&mut since).ok());
                        match (news, self.amend) {
                            (Some(news), _) if news.is_empty() => {}
                            (Some(news), Some(amend)) => amend(replica.shape.encoding, news),
                            _ => (self.take)(Some(replica)),
                        }
                        shown = Some((state.epoch, replica.end()));
                    }
                    None if state.phase == Phase::Loading || shown.is_some() => {}
                    // A version of a CRD fails like this when its conversion webhook is gone.
                    None if matches!(state.phase, Phase::Failing(_)) && self.views.len() > 1 => {
                        return false;
                    }
                    None if cut_off || state.phase != Phase::Syncing => (self.take)(None),
                    None => {}
                }
            }
            tokio::select! {
                biased;
                () = view.ended.cancelled() => return shown.is_some(),
                _ = changes.changed() => {}
                _ = link.changed() => {}
                () = cache.online(), if !may_serve => {}
            }
        }
    }
}
