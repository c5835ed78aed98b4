//! One client's watch of a view. It gets every later event or a 410, and outlasts outages.

use std::{sync::Arc, time::Duration, vec};

use bothy_wire::{EventType, Shape, Status};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::StatusCode;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};

use super::opening::Opened;
use crate::{
    answer::{self, Response},
    cache::Cache,
    filter::{Event, Inputs, Lens, Mark},
    metrics::Counted,
    pool::PULSE,
    request::{Call, Caller, Version},
    view::{Expired, Lease, Phase, Position, latest_version},
};

const CHUNK_BYTES: usize = 32 << 10;
const RECHECK_SECONDS: std::ops::Range<u64> = 2..6;

struct Watcher {
    cache: Arc<Cache>,
    opened: Opened,
    changes: watch::Receiver<()>,
    inputs: watch::Receiver<Arc<Inputs>>,
    /// What the client's state was made with.
    lens: Lens,
    mark: Mark,
    shape: Shape,
    epoch: u64,
    /// Absent once the watch is over.
    position: Option<Position>,
    bookmarks: bool,
    deadline: Instant,
    /// When a neighbour is next due a bookmark.
    pulse: Instant,
    /// What is to be sent next: events, then a bookmark or an error.
    events: vec::IntoIter<Event>,
    after_events: Option<Bytes>,
    _counted: Counted,
}

pub(super) fn respond(cache: &Arc<Cache>, mut opened: Opened, call: &Call) -> Response {
    let (query, inputs, lens) =
        (&call.query, cache.filters.inputs.subscribe(), opened.lens(cache).0);
    let (changes, mut state) = (opened.view.changes(), opened.view.state());
    let (mark, behind) = opened.mark(cache, &mut state, &lens, Some(call));
    let Some(replica) = &state.replica else { return answer::not_cached("the view has ended") };
    let (from, initial) = match query.version {
        Version::NotOlderThan(least) if least > replica.cursor => {
            return answer::failure(&Status::from_the_future(least, replica.cursor));
        }
        Version::Exact(version) => (version, false),
        _ => (replica.cursor, query.initial_events != Some(false)),
    };
    let (shape, epoch, mut position) = (
        replica.shape.clone(),
        state.epoch,
        replica.position(from).ok().filter(|_| initial || !behind),
    );
    let items = if initial { lens.items(replica, behind.then_some(mark)) } else { Vec::new() };
    let events: Vec<_> = items.into_iter().map(|item| (EventType::Added, item)).collect();
    let after_events = match &mut position {
        None => {
            state.expired = Some(from);
            Some(too_old(&shape))
        }
        Some(_) if query.initial_events == Some(true) && query.bookmarks => {
            Some(shape.bookmark(&mark.text(from), true))
        }
        Some(position) => {
            // The last of the initial events may bear a version that cannot be resumed from.
            position.told = if initial { 0 } else { from };
            None
        }
    };
    drop(state);

    let unbounded = cache.settings.min_request_timeout.mul_f64(1.0 + fastrand::f64());
    let stream_type = shape.encoding.stream_type();
    let right = opened.right.take();
    let watcher = Watcher {
        cache: cache.clone(),
        bookmarks: query.bookmarks,
        deadline: Instant::now() + query.timeout.unwrap_or(unbounded),
        pulse: Instant::now() + PULSE,
        events: events.into_iter(),
        _counted: Counted::new(&cache.metrics.watchers),
        opened,
        changes,
        inputs,
        lens,
        mark,
        shape,
        epoch,
        position,
        after_events,
    };
    let chunks = stream::unfold(watcher, |mut watcher| async {
        watcher.next().await.map(|chunk| (Ok(chunk), watcher))
    });
    let body = match &call.caller {
        _ if let Some(right) = right => {
            let cache = cache.clone();
            answer::streamed(chunks.take_until(async move { cache.withdraws(&right).await }))
        }
        // Another token of the same user may be what feeds the view.
        Caller::Token(holder) if !holder.is_pod() => {
            let (cache, holder) = (cache.clone(), holder.clone());
            answer::streamed(chunks.take_until(async move { cache.disowns(&holder).await }))
        }
        _ => answer::streamed(chunks),
    };
    answer::typed(StatusCode::OK, stream_type, body)
}

fn too_old(shape: &Shape) -> Bytes {
    answer::expired("too old resource version: list again").frame(shape.encoding)
}

impl Watcher {
    async fn next(&mut self) -> Option<Bytes> {
        loop {
            if let Some(chunk) = self.chunk() {
                return Some(chunk);
            }
            let position = self.position.filter(|_| Instant::now() < self.deadline)?;
            let Ok(unproven) = self.catch_up(position) else {
                self.expire();
                continue;
            };
            if self.events.len() > 0 || self.after_events.is_some() {
                continue;
            }
            let (cache, view) = (&self.cache, &self.opened.view);
            let next = async {
                match unproven {
                    true => Box::pin(prove(cache, view, position.began)).await,
                    false => self.changes.changed().await.map_err(|_| Expired),
                }
            };
            let wake = if self.opened.for_neighbour {
                self.pulse.min(self.deadline)
            } else {
                self.deadline
            };
            let next = tokio::select! {
                next = next => next,
                Ok(()) = self.inputs.changed(), if self.opened.reader.is_some() => Ok(()),
                () = sleep_until(wake) => {
                    self.pulse = Instant::now() + PULSE;
                    self.position.iter_mut().for_each(|position| position.told = 0);
                    Ok(())
                }
                () = view.ended.cancelled() => return None,
            };
            if next.is_err() {
                self.expire();
            }
        }
    }

    fn expire(&mut self) {
        (self.position, self.after_events) = (None, Some(too_old(&self.shape)));
    }

    /// Takes what the view has after `position`. True if the client claims a version that upstream
    /// is not known to have reached, and that can be checked now.
    fn catch_up(&mut self, mut position: Position) -> Result<bool, Expired> {
        self.inputs.mark_unchanged();
        let ((lens, settled), mut state) =
            (self.opened.lens(&self.cache), self.opened.view.state());
        let refocus = settled && lens.digest != self.lens.digest;
        if refocus {
            self.mark = self.opened.mark(&self.cache, &mut state, &lens, None).0;
        }
        let Some(replica) = &state.replica else { return Ok(false) };
        if state.epoch != self.epoch || self.opened.for_neighbour && replica.leapt_after(&position)
        {
            return Err(Expired);
        }
        let (changes, mut events) = (replica.read(&mut position)?, Vec::new());
        if refocus {
            events = self.lens.difference(&lens, replica, &changes, self.mark);
            // A client that was ahead of the view now holds the view's state of these objects.
            (position.began, position.told) = (position.began.min(replica.cursor), 0);
            self.lens = lens;
        }
        for change in changes {
            let event = self.lens.event(self.shape.encoding, change);
            // The last version that the client has seen is then not one to resume from.
            if event.is_none() || self.mark.covers(replica.cursor) {
                position.told = 0;
            }
            events.extend(event);
        }
        self.events = events.into_iter();
        if self.bookmarks && replica.cursor > position.told {
            position.told = replica.cursor;
            self.after_events = Some(self.shape.bookmark(&self.mark.text(replica.cursor), false));
        }
        self.position = Some(position);
        let can_ask = state.phase == Phase::Live && self.cache.link.is_up();
        Ok(can_ask && position.began > replica.cursor.max(state.latest))
    }

    fn chunk(&mut self) -> Option<Bytes> {
        let Some((kind, item)) = self.events.next() else { return self.after_events.take() };
        let mut chunk = Vec::from(self.shape.frame(kind, &item));
        while chunk.len() < CHUNK_BYTES
            && let Some((kind, item)) = self.events.next()
        {
            chunk.extend_from_slice(&self.shape.frame(kind, &item));
        }
        Some(chunk.into())
    }
}

/// Fails if `version` is from the future, as after a restore of etcd. The watch would be deaf.
async fn prove(cache: &Cache, view: &Lease, version: u64) -> Result<(), Expired> {
    match latest_version(&cache.link, view).await {
        Ok(latest) if latest < version => return Err(Expired),
        Ok(latest) => view.saw(latest),
        Err(failure) => {
            let pause = Duration::from_secs(fastrand::u64(RECHECK_SECONDS));
            sleep(pause + failure.retry_after().unwrap_or_default()).await;
        }
    }
    Ok(())
}
