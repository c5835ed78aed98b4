//! Lists and watches that a view answers, online and offline alike.

use std::{sync::Arc, time::Duration};

use bothy_link::GRACE;
use bothy_wire::Status;
use http_body_util::BodyExt;
use tokio::time::{sleep, timeout};

use super::{body::Received, read, relay, stored, watch};
use crate::{
    answer::{self, Response},
    cache::Cache,
    metrics::Uncached,
    request::{Call, Caller, Proof, Query, Version},
    upstream::{self, STALL},
    view::{Lease, Phase, View, ViewKey, latest_version},
};

/// For this long after the start, the node is booting and a stored view gets only a short grace.
const BOOT: Duration = Duration::from_secs(60);
/// How long a watch waits for the version that it asks for to reach the view.
const IN_FLIGHT: Duration = Duration::from_millis(300);
const WITHHELD: &str =
    "the control plane is unreachable, and the cache was filled under another CA";

/// Why a view does not answer.
enum Unready {
    /// There is no such view, and upstream must be asked.
    NoView,
    Throttled(Duration),
    /// It was never filled, and cannot be now for this reason.
    Absent(String),
}

impl Unready {
    fn response(&self) -> Response {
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

pub(super) async fn list(cache: &Arc<Cache>, call: &Call) -> Response {
    if call.query.page.starts_with(stored::OWN_PAGE) {
        // No right is checked for a page, so a token's holder starts again while upstream can.
        if cache.link.is_up() && matches!(call.caller, Caller::Token(_)) {
            return answer::failure(&answer::expired("the link is back: list again"));
        }
        let page = stored::answer(cache, call).await;
        return page.unwrap_or_else(|| Unready::NoView.response());
    }
    // A client that pages its lists would get that same version from upstream, again and again.
    if let Version::Exact(version) = call.query.version
        && let Some(key) = call.accept.best().and_then(|best| ViewKey::of(call, best))
        && let Some(view) = cache.views.get(&key.name())
        && view.state().expired.take_if(|expired| *expired == version).is_some()
    {
        return answer::failure(&answer::expired("too old resource version: list the latest"));
    }
    let least = match call.query.version {
        _ if !call.query.page.is_empty() => None,
        Version::Any => Some(0),
        Version::NotOlderThan(version) if call.query.limit.is_none() => Some(version),
        _ => None,
    };
    if let Some(least) = least {
        match open(cache, call).await {
            Ok(view) => {
                let state = view.state();
                let fresh = state.replica.as_ref().filter(|replica| replica.cursor >= least);
                if let Some(list) = fresh.and_then(|replica| stored::list(replica, &call.query)) {
                    return list;
                }
            }
            Err(unready @ Unready::Throttled(_)) => return unready.response(),
            Err(Unready::NoView | Unready::Absent(_)) => {}
        }
    }
    read::answer(cache, call).await
}

pub(super) async fn watch(cache: &Arc<Cache>, call: &Call) -> Response {
    let relay = || relay::stream(&cache.link, call, Received::empty());
    let view = match open(cache, call).await {
        Ok(view) => view,
        Err(Unready::NoView) => {
            let relayed = relay().await;
            // A node may read a Secret only once the API server has seen its pod. A refusal just
            // before that must not leave the Secret uncached for as long as this watch lasts.
            if relayed.status().is_success()
                && let Ok(view) = open(cache, call).await
            {
                view
            } else {
                cache.metrics.uncached(call, Uncached::NoView);
                return relayed;
            }
        }
        Err(unready) => {
            cache.metrics.uncached(call, Uncached::Miss);
            return unready.response();
        }
    };
    match call.query.version {
        Version::NotOlderThan(least) if !reaches(&view, least).await && cache.link.is_up() => {
            // The view stays fed meanwhile, for this client's next watch.
            let hold = move |frame| {
                let _fed = &view;
                frame
            };
            relay().await.map(|body| body.map_frame(hold).boxed_unsync())
        }
        _ => watch::respond(cache, view, call),
    }
}

/// All of a view, for the hub's own routes.
pub(crate) async fn list_from_view(cache: &Arc<Cache>, key: ViewKey) -> Response {
    let list = async {
        let view = cache.lease(key, Proof::Node, Version::Any, true).ok_or(Unready::NoView)?;
        ready(cache, &view).await?;
        let state = view.state();
        state
            .replica
            .as_ref()
            .and_then(|r| stored::list(r, &Query::default()))
            .ok_or(Unready::NoView)
    };
    list.await.unwrap_or_else(|unready| unready.response())
}

async fn open(cache: &Arc<Cache>, call: &Call) -> Result<Lease, Unready> {
    let key = call.accept.best().and_then(|best| ViewKey::of(call, best));
    let view = key
        .zip(call.caller.proof())
        .and_then(|(key, proof)| cache.lease(key, proof, call.query.version, call.is_essential()));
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
async fn ready(cache: &Cache, view: &View) -> Result<(), Unready> {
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

async fn reaches(view: &View, version: u64) -> bool {
    let mut changes = view.changes();
    let reached = || view.state().replica.as_ref().is_some_and(|replica| replica.cursor >= version);
    timeout(IN_FLIGHT, async { while !reached() && changes.changed().await.is_ok() {} })
        .await
        .is_ok()
}
