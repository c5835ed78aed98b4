//! Keeps one view current: lists, watches, resumes, and catches up after an outage.

mod led;

use std::{collections::HashSet, sync::Arc, time::Duration};

use bothy_daemon::Backoff;
use bothy_link::Pace;
use bothy_wire::{Event, EventType, FrameSplitter, Meta, Status};
use futures::StreamExt;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::{
    Changes, Listing, Phase, Replica, State, View,
    fetch::{Fetcher, latest_version},
    replica::{item_key, version},
};
use crate::{
    cache::{Cache, answers_about},
    request::{Proof, Version},
    upstream::{self, Failure, Incoming},
};

/// While the link is up, this is as long as a slow disk may keep a client waiting.
const LOAD_TIMEOUT: Duration = Duration::from_secs(1);
/// Upstream does not mark the end of the events that were missed, so a pause stands for it.
const QUIET: Duration = Duration::from_millis(150);
/// A collection that never pauses is taken as caught up after this long.
const MAX_CATCH_UP: Duration = Duration::from_secs(5);
/// A replay is given up for a leap once it has sent this much that later events overwrote, and
/// about as much again as a list of the view's metadata would cost.
const MAX_REPEATED_BYTES: usize = 64 << 10;
const METADATA_BYTES_PER_ITEM: usize = 128;
/// For this long after a leader has failed, nothing is leapt over: the events that were missed are
/// few, and a hub on its own would have paid for them too.
const HANDOVER: Duration = Duration::from_secs(30);
const WATCH_SECONDS: std::ops::Range<u64> = 300..600;
/// A watch that outlasts its timeout by this much is deaf.
const OVERDUE: Duration = Duration::from_secs(30);
/// A watch that ends sooner than this does not earn a fresh backoff.
const STABLE: Duration = Duration::from_secs(5);
const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(30);

/// Why a view is no longer fed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Unused,
    /// It was taken out of the catalog.
    Removed,
    /// Upstream does not allow it.
    Refused,
    /// Upstream does not take the caller's token. What is stored waits for the next one.
    Unproven,
    /// It is too large, or its resource cannot be watched or ordered.
    Unfit,
}

/// What must happen before the next watch.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    /// A first list, at this version.
    List(Version),
    /// A fresh state, since upstream cannot go on from the cursor.
    Leap,
    /// Proof that the cursor is not from the future, where a watch would only be silent.
    Check,
    Nothing,
}

/// Measures what the events that were missed cost beyond the difference that they make.
#[derive(Default)]
struct Replay {
    /// The version at which it ends.
    until: u64,
    seen: HashSet<String>,
    repeated_bytes: usize,
}

struct Feed<'a> {
    cache: &'a Cache,
    view: &'a View,
    fetcher: Fetcher<'a>,
    need: Need,
    /// Upstream has answered 429 since a watch last opened.
    throttled: bool,
    /// When the present watch opened.
    watching: Option<Instant>,
    /// When a leader last stopped feeding the view.
    led_until: Option<Instant>,
    /// Whether the view is of this node's pods, whose tokens and views go when they do.
    node_pods: bool,
}

pub(super) async fn run(cache: &Arc<Cache>, view: &View, start: Version) -> End {
    let pods = cache.node_pods();
    let node_pods = pods.query_name() == view.key.query_name();
    // `/pods` is JSON, which cannot be made from the protobuf that kubelet asks for.
    let _companion =
        (node_pods && pods != view.key).then(|| cache.lease(pods, Proof::Node, Version::Any, true));

    let need = load(cache, view).await.unwrap_or(Need::List(start));
    let fetcher = Fetcher { link: &cache.link, view, limit: cache.catalog.limit, paged: false };
    let mut feed = Feed {
        cache,
        view,
        fetcher,
        need,
        throttled: false,
        watching: None,
        led_until: None,
        node_pods,
    };
    let mut backoff = Backoff::new(FIRST_DELAY, MAX_DELAY);
    let mut leaders = led::Leaders::new();
    loop {
        let outcome = if cache.could_be_led(&view.key) {
            Box::pin(feed.follow_either(&mut leaders)).await
        } else {
            cache.online().await;
            feed.follow().await
        };
        if let (Err(failure), Proof::Token(holder)) = (&outcome, view.proof())
            && failure.code() == Some(401)
        {
            Box::pin(cache.doubt(&holder)).await;
            return End::Unproven;
        }
        if feed.watching.take().is_some_and(|since| since.elapsed() >= STABLE) {
            backoff.reset();
        }
        let mut delay =
            backoff.next_delay_after(outcome.as_ref().err().and_then(Failure::retry_after));
        let phase = match outcome {
            Ok(()) if feed.need == Need::Nothing => {
                backoff.reset();
                continue;
            }
            Ok(()) => Phase::Syncing,
            Err(failure) => match feed.judge(&failure) {
                Some(end) => return end,
                None if failure.is_bad_version() => {
                    delay = delay.saturating_sub(FIRST_DELAY);
                    Phase::Syncing
                }
                None if failure.code() == Some(429) => Phase::Throttled(delay),
                None if !cache.link.is_up() => Phase::Syncing,
                None => Phase::Failing(failure.to_string()),
            },
        };
        view.change(|state| state.phase = phase);
        // The link has a backoff of its own, and its return is worth a try at once.
        if timeout(delay, cache.link.down()).await.is_ok() {
            cache.checkpoint(view);
            view.change(|state| state.phase = Phase::Syncing);
            backoff.reset();
            // What was not worth waiting for with the link up is now all there is.
            if view.cursor().is_none() {
                feed.need = load(cache, view).await.unwrap_or(feed.need);
            }
        }
    }
}

/// Fills the view from the store, and says what it needs next.
async fn load(cache: &Cache, view: &View) -> Option<Need> {
    let impatient = async {
        sleep(LOAD_TIMEOUT).await;
        cache.link.up().await;
    };
    let replica = tokio::select! {
        replica = cache.load(&view.name) => replica,
        () = impatient => None,
    };
    let cursor = replica.as_ref().map(|replica| replica.cursor);
    view.change(|state| {
        (state.replica, state.phase, state.saved) = (replica, Phase::Syncing, cursor.unwrap_or(0));
    });
    let same_authority = cache.saved(&view.name)?.authority == *cache.link.authority();
    cursor.map(|_| if same_authority { Need::Check } else { Need::Leap })
}

impl Feed<'_> {
    /// Decides what a failure means for the next attempt, or that there will be none.
    fn judge(&mut self, failure: &Failure) -> Option<End> {
        let (view, listing) =
            (self.view.key.uri(""), matches!(self.need, Need::List(_) | Need::Leap));
        let view = view.trim_end_matches(['?', '&']);
        tracing::debug!(view, %failure, "a view is not being fed");
        self.throttled |= failure.code() == Some(429);
        match failure {
            Failure::Refused(status, _) if status.code == 405 => return Some(End::Unfit),
            _ if failure.is_verdict() => return Some(End::Refused),
            Failure::TooLarge => {
                tracing::warn!(view, "not cached: it is larger than --cache-size-limit");
                return Some(End::Unfit);
            }
            Failure::Unusable(_) if self.view.cursor().is_none() => return Some(End::Unfit),
            Failure::Unusable(_) => {
                // Resuming would only meet the same frame again.
                tracing::warn!(view, %failure, "listing a view again");
                self.need = Need::Leap;
            }
            Failure::Broken(_) if listing => self.fetcher.paged = true,
            Failure::Refused(status, _) if status.code != 429 && listing => {
                self.need =
                    if self.need == Need::Leap { Need::Leap } else { Need::List(Version::Latest) };
            }
            _ if failure.is_bad_version() => self.need = Need::Leap,
            _ => {}
        }
        None
    }

    /// Brings the view up to date and follows one watch to its end.
    async fn follow(&mut self) -> Result<(), Failure> {
        let is_handover = self.led_until.is_some_and(|then| then.elapsed() < HANDOVER);
        let resumed = self.need == Need::Check && !is_handover;
        // Boxed, so that a feed that only waits for events does not keep room for these.
        let (watch, seconds, latest) = Box::pin(self.open()).await?;
        let opened = *self.watching.insert(Instant::now());
        let due = opened + Duration::from_secs(seconds);
        let (mut chunks, mut frames) = (watch.chunks, FrameSplitter::new(watch.encoding));
        let (key, mut live) = (&self.view.key, false);
        let mut replay = Replay { until: if resumed { latest } else { 0 }, ..Replay::default() };
        let items = self.view.state().replica.as_ref().map_or(0, |replica| replica.items.len());
        loop {
            if self.view.cursor() >= Some(replay.until) {
                replay = Replay::default();
            } else if replay.repeated_bytes > MAX_REPEATED_BYTES + items * METADATA_BYTES_PER_ITEM {
                let (view, form) = (key.collection.path(), key.representation.word());
                tracing::info!(view, form, "much was missed; fetching only the difference");
                self.need = Need::Leap;
                return Ok(());
            }
            if !live && (self.view.cursor() >= Some(latest) || opened.elapsed() > MAX_CATCH_UP) {
                live = self.go_live();
            }
            let deadline = if live { due + OVERDUE } else { Instant::now() + QUIET };
            match timeout_at(deadline, chunks.next()).await {
                Ok(Some(chunk)) => self.apply(frames.push(&chunk?)?, &mut replay)?,
                Ok(None) => break,
                Err(_) if live => return Err(Failure::silence()),
                Err(_) => live = self.go_live(),
            }
        }
        frames.finish().map_err(|error| Failure::Broken(error.to_string()))?;
        // A watch that ran its course shows that the server was not replaced meanwhile.
        if Instant::now() + STABLE.min((due - opened) / 2) >= due {
            self.need = Need::Nothing;
        }
        Ok(())
    }

    fn go_live(&self) -> bool {
        self.view.change(|state| state.phase = Phase::Live);
        true
    }

    /// Opens a watch. Returns it with its timeout, and the version that it must reach to be current.
    async fn open(&mut self) -> Result<(Incoming, u64, u64), Failure> {
        match self.need {
            Need::List(at) => self.adopt(self.fetcher.list(at).await?)?,
            Need::Leap => self.adopt(self.fetcher.latest().await?)?,
            Need::Check | Need::Nothing => {}
        }
        let (link, key) = (&self.cache.link, &self.view.key);
        let need = std::mem::replace(&mut self.need, Need::Check);
        let check = matches!(need, Need::Check | Need::List(Version::Exact(_)));
        let (cursor, proof) = (self.view.cursor().unwrap_or(0), self.view.proof());
        let seconds = match proof {
            Proof::Node => fastrand::u64(WATCH_SECONDS),
            // Upstream checks access only when a watch begins, so each new one is the check.
            Proof::Token(_) => {
                let longest = self.cache.settings.access_check_every.as_secs().max(1);
                fastrand::u64(longest - longest / 8..=longest)
            }
        };
        let uri = key.uri(&format!(
            "watch=true&allowWatchBookmarks=true&resourceVersion={cursor}&timeoutSeconds={seconds}"
        ));
        let accept = key.representation.header(false);
        let latest = async {
            match if check { latest_version(link, self.view).await? } else { cursor } {
                latest if latest >= cursor => Ok(latest),
                latest => Err(Failure::Refused(Status::from_the_future(cursor, latest), None)),
            }
        };
        let watch = upstream::get(link, &proof, &uri, &accept, Pace::Stream);
        // A server with one seat to spare would refuse one of the two for ever.
        let (latest, watch) = match self.throttled {
            true => (latest.await?, watch.await?),
            false => tokio::try_join!(latest, watch)?,
        };
        self.throttled = false;
        self.view.saw(latest);
        Ok((watch, seconds, latest))
    }

    /// Makes `listing` the view's state.
    fn adopt(&self, listing: Listing) -> Result<(), Failure> {
        self.view.change(|state| {
            let pods_before = self.pod_uids(state);
            let (old, version) = (state.replica.as_mut(), listing.version);
            // No event can tell a watcher of a state that is older than its own, or just as old.
            let follows = old.filter(|old| {
                old.shape.encoding == listing.shape.encoding
                    && (old.cursor < version || old.cursor == version && old.items == listing.items)
            });
            let changes = match follows {
                Some(replica) => Some(replica.leap(listing)?),
                None => {
                    if state.replica.replace(Replica::new(listing, version)).is_some() {
                        let view = self.view.key.collection.path();
                        tracing::warn!(view, "the control plane went back in time; clients relist");
                        (state.epoch, state.latest) = (state.epoch + 1, 0);
                    }
                    None
                }
            };
            for (key, _) in changes.iter().flatten().filter(|(_, item)| item.is_none()) {
                self.forget(key);
            }
            pods_before
                .difference(&self.pod_uids(state))
                .for_each(|uid| self.cache.forget_pod(uid));
            self.cache.save_changes(self.view, state, changes);
            Ok(())
        })
    }

    fn apply(&self, events: Vec<Event>, replay: &mut Replay) -> Result<(), Failure> {
        if events.is_empty() {
            return Ok(());
        }
        self.view.change(|state| {
            let mut changes = Changes::new();
            let applied = events.iter().try_for_each(|event| self.fold(state, event, &mut changes));
            for (key, item) in changes.iter().filter(|_| replay.until > 0) {
                if !replay.seen.insert(key.clone()) {
                    replay.repeated_bytes += item.as_ref().map_or(0, |item| item.len());
                }
            }
            if !changes.is_empty() {
                self.cache.save_changes(self.view, state, Some(changes));
            }
            applied
        })
    }

    fn fold(&self, state: &mut State, event: &Event, changes: &mut Changes) -> Result<(), Failure> {
        let Some(replica) = &mut state.replica else { return Ok(()) };
        if event.kind == EventType::Error {
            let status = Status::decode(replica.shape.encoding, &event.object)?;
            return Err(Failure::Refused(status, None));
        }
        let item = replica.shape.item(&event.object)?;
        let meta = Meta::of_item(replica.shape.encoding, &item)?;
        let version = version(&meta.resource_version)?;
        if event.kind == EventType::Bookmark {
            replica.cursor = replica.cursor.max(version);
            return Ok(());
        }
        if version < replica.cursor {
            return Err(Failure::Refused(Status::from_the_future(replica.cursor, version), None));
        }
        let key = item_key(&meta.namespace, &meta.name);
        if event.kind == EventType::Deleted {
            self.forget(&key);
            if self.node_pods && !meta.uid.is_empty() {
                self.cache.forget_pod(&meta.uid);
            }
        }
        let kept = replica.apply(event.kind, &key, item.clone(), version);
        changes.push((key, kept));
        Ok(())
    }

    /// Drops what was recorded about an object that is gone.
    fn forget(&self, key: &str) {
        let (view, catalog) = (&self.view.key, &self.cache.catalog);
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        let path = view.collection.object(namespace, name).path();
        catalog.remove_all(&answers_about(&view.identity, &path));
    }

    /// Empty unless the view is of this node's pods.
    fn pod_uids(&self, state: &State) -> HashSet<String> {
        let Some(pods) = state.replica.as_ref().filter(|_| self.node_pods) else {
            return HashSet::new();
        };
        let metas = pods.items.values().flat_map(|pod| Meta::of_item(pods.shape.encoding, pod));
        metas.map(|meta| meta.uid.into_owned()).filter(|uid| !uid.is_empty()).collect()
    }
}
