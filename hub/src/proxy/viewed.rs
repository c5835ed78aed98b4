//! Lists and watches that a view answers, online and offline alike.

use std::sync::Arc;

use bothy_wire::ListMeta;
use http_body_util::BodyExt;

use super::{
    body::Received,
    filtered::Done,
    opening::{Opened, Unready, open, open_shared, reaches, ready},
    read, relay, stored, watch,
};
use crate::{
    answer::{self, Response},
    cache::Cache,
    filter::Mark,
    metrics::Uncached,
    request::{Call, Caller, Proof, Query, Verb, Version},
    share::Selection,
    view::{Lease, ViewKey},
};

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
    let filtered = || cache.filters.reader(call).is_some_and(|r| cache.lens(&r).0.has_filters());
    let opened = match call.query.version {
        _ if !call.query.page.is_empty() => Err(Unready::NoView),
        Version::Any => open(cache, call).await,
        Version::NotOlderThan(_) if call.query.limit.is_none() => open(cache, call).await,
        Version::Exact(_) if cache.link.is_up() => Err(Unready::NoView),
        // Only a view knows whether the watch that follows has missed a change of the filters.
        Version::Latest | Version::NotOlderThan(_) if filtered() => open(cache, call).await,
        _ => open_shared(cache, call).await,
    };
    match opened {
        Ok(opened) if let Some(list) = list_opened(cache, call, &opened).await => list,
        Err(unready @ Unready::Throttled(_)) => unready.response(),
        _ => read::answer(cache, call).await,
    }
}

/// `None` if the view is behind the version that is asked for, and upstream should be asked.
async fn list_opened(cache: &Arc<Cache>, call: &Call, opened: &Opened) -> Option<Response> {
    if let Version::NotOlderThan(least) = call.query.version
        && opened.view.cursor() < Some(least)
        && !(opened.selection.is_some() && reaches(&opened.view, least).await)
    {
        return None;
    }
    let (lens, mut state) = (opened.lens(cache).0, opened.view.state());
    let (mark, behind) = opened.mark(cache, &mut state, &lens, Some(call));
    let replica = state.replica.as_ref()?;
    if lens.is_clear() && mark == Mark::default() && !behind {
        return stored::list(replica, &call.query);
    }
    let version = match call.query.version {
        Version::Exact(version) => {
            Some(version).filter(|v| (replica.unchanged_since..=replica.cursor).contains(v))?
        }
        _ => replica.cursor,
    };
    let meta = ListMeta { resource_version: mark.text(version), ..ListMeta::default() };
    // Unpaged, as the API allows: a lens may change between pages.
    let items = lens.items(replica, behind.then_some(mark));
    Some(Done::mark(answer::list(replica.shape.encoding, replica.shape.list(&meta, items))))
}

pub(super) async fn watch(cache: &Arc<Cache>, call: &Call) -> Response {
    let relay = || relay::stream(&cache.link, call, Received::empty());
    let opened = match open(cache, call).await {
        Ok(opened) => opened,
        Err(Unready::NoView) => {
            let relayed = relay().await;
            // A node may read a Secret only once the API server has seen its pod. A refusal just
            // before that must not leave the Secret uncached for as long as this watch lasts.
            if relayed.status().is_success()
                && let Ok(opened) = open(cache, call).await
            {
                opened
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
        Version::NotOlderThan(least)
            if !reaches(&opened.view, least).await && cache.link.is_up() =>
        {
            // The view stays fed meanwhile, for this client's next watch.
            let hold = move |frame| {
                let _fed = &opened.view;
                frame
            };
            relay().await.map(|body| body.map_frame(hold).boxed_unsync())
        }
        _ => Done::mark(watch::respond(cache, opened, call)),
    }
}

/// A list or watch for another hub. It is unfiltered, and never relayed.
pub(crate) async fn for_neighbour(
    cache: &Arc<Cache>,
    call: &Call,
    view: Lease,
    selection: Selection,
) -> Response {
    let selection = Some(selection.into());
    let opened = Opened { view, reader: None, selection, right: None, for_neighbour: true };
    if call.verb == Verb::Watch {
        return watch::respond(cache, opened, call);
    }
    let list = list_opened(cache, call, &opened).await;
    list.unwrap_or_else(|| answer::failure(&answer::expired("this hub lacks that version")))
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
