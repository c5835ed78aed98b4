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
/// Between two tries, so that a leader that ends them at once causes no spin.
const PAUSE: Duration = Duration::from_millis(200);
/// How long after its own link is up a hub waits for a leader's. They reconnect up to 8 s apart.
const RECONNECT: Duration = Duration::from_secs(10);
/// How long a leader may say that it is catching up, over the link that the follower would use too.
const CATCH_UP: Duration = Duration::from_secs(60);

pub(super) struct Leaders {
    probes: Probes,
    /// Whether they are to be tried before the control plane.
    due: bool,
}

impl Leaders {
    pub fn new() -> Self {
        Self { probes: Probes::default(), due: true }
    }
}

/// Whether a leader is likely to serve soon. Without this, each hub would catch up on an outage by itself.
fn is_coming(fault: &Fault, online_for: Duration, asked_for: Duration, is_empty: bool) -> bool {
    match fault {
        Fault::Refused(429, _) => asked_for < CATCH_UP,
        // With nothing stored, clients are waiting.
        Fault::Refused(503, _) | Fault::Closed => !is_empty && online_for < RECONNECT,
        _ => false,
    }
}

impl Feed<'_> {
    /// Follows leaders while any serves. Then follows one watch of the control plane's, unless a
    /// leader is back before that has ended.
    pub(super) async fn follow_either(&mut self, leaders: &mut Leaders) -> Result<(), Failure> {
        let (cache, view) = (self.cache, self.view);
        cache.roster_loaded().await;
        loop {
            if leaders.due {
                Box::pin(self.follow_leaders(leaders)).await;
            }
            let was_online = cache.link.is_up() && cache.may_record();
            // The leader may only have noticed an outage first. Nothing is lost by giving up a resume.
            let may_wait =
                was_online && self.need == Need::Check && !cache.leaders(&view.key).is_empty();
            let outage = async {
                cache.link.unreachable().await;
                view.state().phase != Phase::Live
            };
            let direct = async {
                cache.online().await;
                if was_online { Some(self.follow().await) } else { None }
            };
            let leader = async {
                live_or_cut_off(cache, view).await;
                cache.leader_answers(view, &mut leaders.probes).await;
            };
            tokio::select! {
                outcome = direct => if let Some(outcome) = outcome {
                    leaders.due = outcome.is_err();
                    return outcome;
                },
                true = outage, if may_wait => {}
                () = leader => view.change(|state| state.phase = Phase::Syncing),
            }
            leaders.due = true;
        }
    }

    /// Returns once none serves, or is about to.
    async fn follow_leaders(&mut self, leaders: &mut Leaders) {
        let (cache, view) = (self.cache, self.view);
        let (mut since, mut failed) = (Instant::now(), None);
        loop {
            let (mut again, skipped) = (false, failed.take());
            let all = cache.leaders(&view.key);
            for leader in all.iter().filter(|leader| Some(*leader) != skipped.as_ref()) {
                let began = Instant::now();
                let (was_led, fault) = self.follow_leader(leader).await;
                if was_led {
                    if began.elapsed() > STABLE {
                        leaders.probes.backoff.reset();
                    }
                    // There may have been an election meanwhile.
                    (again, since) = (true, Instant::now());
                    failed = (!matches!(fault, Fault::Refused(..))).then(|| leader.clone());
                    break;
                }
                let (online_for, is_empty) = (cache.link.back_for(), view.cursor().is_none());
                again |=
                    !cache.is_cut_off() && is_coming(&fault, online_for, since.elapsed(), is_empty);
            }
            if !again {
                return;
            }
            sleep(PAUSE).await;
        }
    }

    /// Says whether the leader has fed the view, and why it does not any more.
    async fn follow_leader(&mut self, leader: &str) -> (bool, Fault) {
        let (cache, view) = (self.cache, self.view);
        let follow = async {
            let mut relist = matches!(self.need, Need::List(_) | Need::Leap);
            loop {
                relist = match self.watch_leader(leader, relist).await {
                    Ok(()) => false,
                    Err(Fault::Refused(410, _)) if !relist || view.state().led => true,
                    Err(fault) => return fault,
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
                Fault::Deposed
            }
            why = follow => why,
        };
        let was_led = view.change(|state| {
            state.phase = Phase::Syncing;
            std::mem::take(&mut state.led)
        });
        let (path, form) = (view.key.collection.path(), view.key.representation.word());
        if was_led {
            self.led_until = Some(Instant::now());
            cache.checkpoint(view);
            info!(view = path, form, leader, "no longer following a neighbour: {why}");
        } else {
            debug!(view = path, form, leader, "cannot follow a neighbour: {why}");
        }
        (was_led, why)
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
        let (mut watch, latest) = cache.ask_leader(leader, view, &options).await?;
        let mut frames = FrameSplitter::new(watch.encoding);
        view.saw(latest);
        loop {
            if !view.state().led && view.cursor() >= Some(latest) {
                view.change(|state| (state.phase, state.led) = (Phase::Live, true));
                let (path, form) = (view.key.collection.path(), view.key.representation.word());
                info!(view = path, form, leader, "following a neighbour");
            }
            let chunk =
                timeout(SILENCE, watch.chunks.next()).await.map_err(|_| Fault::silence())?;
            let Some(chunk) =
                chunk.transpose().map_err(|_| Fault::Broken("it broke off".into()))?
            else {
                return Ok(());
            };
            self.apply(frames.push(&chunk).map_err(Failure::from)?, &mut Replay::default())?;
        }
    }

    async fn list_leader(&self, leader: &str) -> Result<(), Fault> {
        let (cache, view) = (self.cache, self.view);
        let (mut list, _) = cache.ask_leader(leader, view, "resourceVersion=0").await?;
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
    tokio::select! {
        () = view.until(|state| state.phase == Phase::Live) => {}
        () = cache.link.unreachable() => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_follower_waits_only_for_a_leader_that_is_there_and_only_for_a_while() {
        let refused = |code| Fault::Refused(code, String::new());
        for (fault, online_for, asked_for, is_empty, waits) in [
            (refused(429), 999, 59, true, true),
            (refused(429), 0, 60, false, false),
            (refused(503), 9, 9, false, true),
            (refused(503), 10, 0, false, false),
            (Fault::Closed, 0, 0, false, true),
            (Fault::Closed, 0, 0, true, false),
            (refused(403), 0, 0, false, false),
            (Fault::Unreachable(String::new()), 0, 0, false, false),
        ] {
            let [online_for, asked_for] = [online_for, asked_for].map(Duration::from_secs);
            assert_eq!(
                is_coming(&fault, online_for, asked_for, is_empty),
                waits,
                "{fault} {online_for:?}"
            );
        }
    }
}
