//! Feeds a view from a leader of the pool, for as long as one is current.

use std::time::Duration;

use bothy_wire::FrameSplitter;
use futures::StreamExt;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, info};

use super::{Feed, Need, Replay, STABLE, WATCH_SECONDS};
use crate::{
    cache::Cache,
    pool::{Fault, PULSE, Probes},
    upstream::Failure,
    view::{Gathered, Phase, View},
};

const SILENCE: Duration = PULSE.saturating_mul(3);
/// Between two watches of one leader, so that one that ends them at once causes no spin.
const PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Leaders {
    probes: Probes,
    /// Whether they are to be tried before the control plane.
    due: bool,
}

impl Default for Leaders {
    fn default() -> Self {
        Self { probes: Probes::default(), due: true }
    }
}

impl Feed<'_> {
    /// Follows leaders while any serves. Then follows one watch of the control plane's, unless a
    /// leader is back before that has ended.
    pub(super) async fn follow_either(&mut self, leaders: &mut Leaders) -> Result<(), Failure> {
        let (cache, view) = (self.cache, self.view);
        cache.roster_loaded().await;
        loop {
            if std::mem::take(&mut leaders.due) {
                for leader in cache.leaders(&view.key) {
                    let began = Instant::now();
                    Box::pin(self.follow_leader(&leader)).await;
                    if began.elapsed() > STABLE.max(SILENCE) {
                        leaders.probes.backoff.reset();
                    }
                }
            }
            let direct = async {
                cache.online().await;
                self.follow().await
            };
            let leader = async {
                live_or_cut_off(cache, view).await;
                cache.leader_answers(view, &mut leaders.probes).await;
            };
            tokio::select! {
                outcome = direct => {
                    leaders.due = outcome.is_err();
                    return outcome;
                }
                () = leader => leaders.due = true,
            }
            view.change(|state| state.phase = Phase::Syncing);
        }
    }

    async fn follow_leader(&mut self, leader: &str) {
        let (cache, view) = (self.cache, self.view);
        let follow = async {
            let mut relist = matches!(self.need, Need::List(_) | Need::Leap);
            loop {
                relist = match self.watch_leader(leader, relist).await {
                    Ok(()) => false,
                    Err(Fault::Refused(410, _)) if !relist || view.state().led => true,
                    Err(fault) => return fault.to_string(),
                };
                if relist {
                    view.change(|state| (state.phase, state.led) = (Phase::Syncing, false));
                }
                sleep(PAUSE).await;
            }
        };
        let why = tokio::select! {
            biased;
            () = cache.until_leaders(&view.key, |all| !all.iter().any(|it| it == leader)) => {
                "it no longer leads".into()
            }
            why = follow => why,
        };
        let was_led = view.change(|state| {
            state.phase = Phase::Syncing;
            std::mem::take(&mut state.led)
        });
        let path = view.key.collection.path();
        if was_led {
            self.led_until = Some(Instant::now());
            cache.checkpoint(view);
            info!(view = path, leader, "no longer following a neighbour: {why}");
        } else {
            debug!(view = path, leader, "cannot follow a neighbour: {why}");
        }
    }

    /// Follows one watch to its end, after a list if `relist`.
    async fn watch_leader(&mut self, leader: &str, relist: bool) -> Result<(), Fault> {
        let (cache, view) = (self.cache, self.view);
        if relist {
            self.list_leader(leader).await?;
        }
        // Whatever comes of this, upstream must vouch for the cursor before it is watched again.
        self.need = Need::Check;
        let (cursor, seconds) = (view.cursor().unwrap_or(0), fastrand::u64(WATCH_SECONDS));
        let options = format!(
            "watch=true&allowWatchBookmarks=true&resourceVersion={cursor}&timeoutSeconds={seconds}"
        );
        let (mut watch, latest) = cache.ask_leader(leader, &view.key, &options).await?;
        let mut frames = FrameSplitter::new(watch.encoding);
        view.saw(latest);
        loop {
            if !view.state().led && view.cursor() >= Some(latest) {
                view.change(|state| (state.phase, state.led) = (Phase::Live, true));
                info!(view = view.key.collection.path(), leader, "following a neighbour");
            }
            let chunk =
                timeout(SILENCE, watch.chunks.next()).await.map_err(|_| Fault::silence())?;
            let Some(chunk) = chunk.transpose().map_err(Failure::from)? else { return Ok(()) };
            self.apply(frames.push(&chunk).map_err(Failure::from)?, &mut Replay::default())?;
        }
    }

    async fn list_leader(&self, leader: &str) -> Result<(), Fault> {
        let (cache, view) = (self.cache, self.view);
        let (mut list, _) = cache.ask_leader(leader, &view.key, "resourceVersion=0").await?;
        list.patience = SILENCE;
        let mut gathered = Gathered::default();
        let (shape, meta) =
            list.list(|meta, item| self.fetcher.gather(&mut gathered, meta, item)).await?;
        let listing = gathered.finish(shape, &meta)?;
        // Only the control plane can say that time went back.
        let held = view.state().replica.as_ref().map(|it| (it.cursor, it.shape.encoding));
        match held {
            Some((cursor, encoding))
                if listing.version < cursor || listing.shape.encoding != encoding =>
            {
                Err(Fault::Broken(format!(
                    "it is at version {}, and this hub at {cursor}",
                    listing.version
                )))
            }
            Some((cursor, _)) if listing.version == cursor => Ok(()),
            _ => Ok(self.adopt(listing)?),
        }
    }
}

/// A leader that answers and is then of no use must not break off a slow list again and again.
async fn live_or_cut_off(cache: &Cache, view: &View) {
    let mut changes = view.changes();
    let live =
        async { while view.state().phase != Phase::Live && changes.changed().await.is_ok() {} };
    tokio::select! {
        () = live => {}
        () = cache.link.unreachable() => {}
    }
}
