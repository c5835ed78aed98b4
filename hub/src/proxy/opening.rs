//! Finds the view that answers a list or a watch, and waits until it can.

use std::{sync::Arc, time::Duration};

use bothy_link::GRACE;
use bothy_wire::Status;
use tokio::time::{sleep, timeout};

use crate::{
    answer::{self, Response},
    cache::Cache,
    filter::{Lens, Mark, Reader},
    request::{Call, Proof, Version},
    share::{Right, Selection, Share},
    upstream::{self, STALL},
    view::{Lease, Phase, State, View, ViewKey, latest_version},
};

/// For this long after the start, the node is booting and a stored view gets only a short grace.
const BOOT: Duration = Duration::from_secs(60);
/// How long a watch waits for the version that it asks for to reach the view.
const IN_FLIGHT: Duration = Duration::from_millis(300);
const WITHHELD: &str =
    "the control plane is unreachable, and the cache was filled under another CA";

/// Why a view does not answer.
pub(super) enum Unready {
    /// There is no such view, and upstream must be asked.
    NoView,
    Throttled(Duration),
    /// It was never filled, and cannot be now for this reason.
    Absent(String),
}

impl Unready {
    pub fn response(&self) -> Response {
        match self {
            Self::NoView => answer::not_cached("the control plane does not allow a view of this"),
            Self::Absent(why) => answer::not_cached(why),
            Self::Throttled(pause) => {
                let status = Status::new(429, "TooManyRequests", "the control plane is overloaded");
                answer::retry(&status, pause.as_secs() + 1)
            }
        }
    }
}

/// A view that is ready, and how one client sees it.
pub(super) struct Opened {
    pub view: Lease,
    pub reader: Option<Reader>,
    /// The client's part, if the view is shared.
    pub selection: Option<Arc<Selection>>,
    pub right: Option<Right>,
    /// Whether the client is another hub.
    pub for_neighbour: bool,
}

impl Opened {
    /// The client's lens at present, and whether that is settled.
    pub fn lens(&self, cache: &Arc<Cache>) -> (Lens, bool) {
        let filtered = self.reader.as_ref().map(|reader| cache.lens(reader));
        let (mut lens, settled) = filtered.unwrap_or((Lens::default(), true));
        lens.selection = self.selection.clone();
        (lens, settled)
    }

    /// The mark for `lens`, and whether the version that `call` names is from before it.
    pub fn mark(
        &self,
        cache: &Cache,
        state: &mut State,
        lens: &Lens,
        call: Option<&Call>,
    ) -> (Mark, bool) {
        let Some(reader) = &self.reader else { return (Mark::default(), false) };
        let held = call.and_then(|call| match call.query.version {
            Version::Exact(version) | Version::NotOlderThan(version) => {
                Some((version, call.query.zeros))
            }
            Version::Latest | Version::Any => None,
        });
        let afresh = call.is_some() && held.is_none();
        let (mark, moved) = cache.mark(&self.view, state, &reader.component, lens.digest, afresh);
        let behind = held.is_some_and(|(version, zeros)| moved || !mark.is_seen(version, zeros));
        (mark, behind)
    }
}

/// Opens the caller's part of a shared view, or failing that a view of its own.
pub(super) async fn open(cache: &Arc<Cache>, call: &Call) -> Result<Opened, Unready> {
    match open_shared(cache, call).await {
        Err(Unready::NoView | Unready::Absent(_)) => {}
        opened => return opened,
    }
    let key = call.accept.best().and_then(|best| ViewKey::of(call, best));
    let (key, proof) = key.zip(call.caller.proof()).ok_or(Unready::NoView)?;
    let view = lease(cache, call, key, proof).await?;
    Ok(Opened {
        view,
        reader: cache.filters.reader(call),
        selection: None,
        right: None,
        for_neighbour: false,
    })
}

pub(super) async fn open_shared(cache: &Arc<Cache>, call: &Call) -> Result<Opened, Unready> {
    let share = if cache.may_share(call) { Box::pin(cache.share(call)).await } else { None };
    let Share { key, selection, right } = share.ok_or(Unready::NoView)?;
    let view = lease(cache, call, key.clone(), Proof::Node).await;
    if matches!(view, Err(Unready::NoView)) && cache.may_record() {
        cache.unshared.note(&key);
    }
    Ok(Opened {
        view: view?,
        reader: cache.filters.reader(call),
        selection: Some(selection),
        right,
        for_neighbour: false,
    })
}

async fn lease(
    cache: &Arc<Cache>,
    call: &Call,
    key: ViewKey,
    proof: Proof,
) -> Result<Lease, Unready> {
    let view = cache.lease(key, proof, call.query.version, call.is_essential());
    let view = view.ok_or(Unready::NoView)?;
    if call.query.version == Version::Latest && view.state().phase == Phase::Live {
        take_in_latest(cache, &view).await;
    }
    ready(cache, &view).await?;
    let legible =
        view.state().replica.as_ref().is_some_and(|r| call.accept.takes(r.shape.encoding));
    legible.then_some(view).ok_or(Unready::NoView)
}

/// Waits until the view is live, or it is clear that what is stored is the best there is.
pub(super) async fn ready(cache: &Cache, view: &View) -> Result<(), Unready> {
    let (mut changes, mut link) = (view.changes(), cache.link.state());
    let grace = if cache.started.elapsed() < BOOT { GRACE } else { STALL };
    let (mut patience, mut waited) = (std::pin::pin!(sleep(grace)), false);
    loop {
        let may_serve = cache.may_serve();
        {
            use bothy_link::State::{Doubtful, Down};
            let (state, link) = (view.state(), link.borrow_and_update());
            match (&state.phase, state.replica.is_some() && may_serve, &*link) {
                _ if view.ended.is_cancelled() => return Err(Unready::NoView),
                (Phase::Loading, ..) => {}
                (Phase::Live | Phase::Failing(_), true, _) | (_, true, Doubtful | Down(_)) => {
                    return Ok(());
                }
                (_, _, Down(_)) if !may_serve => return Err(Unready::Absent(WITHHELD.into())),
                (_, false, Down(why)) => {
                    return Err(Unready::Absent(bothy_link::Error::Down(why.clone()).to_string()));
                }
                (Phase::Throttled(pause), ..) => return Err(Unready::Throttled(*pause)),
                (Phase::Failing(why), ..) => return Err(Unready::Absent(why.clone())),
                (_, true, _) if waited => return Ok(()),
                // A feed that waits to hear which cluster this is has asked upstream nothing.
                (_, false, _) if waited && !cache.may_record() => return Err(Unready::NoView),
                _ => {}
            }
        }
        tokio::select! {
            _ = changes.changed() => {}
            _ = link.changed() => {}
            () = cache.online(), if !may_serve => {}
            () = view.ended.cancelled() => {}
            () = &mut patience, if !waited => waited = true,
        }
    }
}

/// Lets what was written before now reach a live view, for a client that asks for the latest state.
///
/// A quiet view never reaches upstream's version, but its events travel ahead of the answer that
/// names that version, or close behind it.
async fn take_in_latest(cache: &Cache, view: &View) {
    let latest = tokio::select! {
        latest = latest_version(&cache.link, view) => latest,
        () = upstream::impatience(&cache.link) => return,
    };
    match latest {
        Ok(latest) => {
            view.saw(latest);
            reaches(view, latest).await;
        }
        Err(failure) if failure.is_verdict() => cache.catalog.remove(&view.name),
        _ => {}
    }
}

pub(super) async fn reaches(view: &View, version: u64) -> bool {
    timeout(IN_FLIGHT, view.reached(version)).await.is_ok()
}
