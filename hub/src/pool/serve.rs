//! A leader's side of sharing: lists and watches from views that are current, and nothing else.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_daemon::lock;
use bothy_wire::{Encoding, Status};
use futures::{StreamExt, stream};
use http::{HeaderMap, StatusCode, request::Parts};
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::port::Visitor;
use crate::{
    answer::{self, Response},
    cache::Cache,
    metrics::Counted,
    proxy,
    request::{Call, Caller, Proof, Resource, Verb, Version},
    share::Selection,
    upstream,
    view::{Lease, Phase, View, ViewKey, latest_version},
};

/// The header with the version that the view had when it answered.
pub(super) const VERSION: &str = "bothy-version";
/// The header with the version of the follower's newest item. A view that lacks it is stale.
pub(super) const NEWEST: &str = "bothy-newest";
/// A follower's watch gets a bookmark at least this often, so that silence means failure.
pub(crate) const PULSE: Duration = Duration::from_secs(2);
/// How long a request waits for a leader to become current, as when it takes over from another.
const TAKE_OVER: Duration = Duration::from_secs(3);
/// How long a YurtHub is left with a watch that has no events, before it asks again.
const SILENT_WATCH: Duration = Duration::from_secs(5);
const REVIEWS: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

/// Upstream's recent verdicts, by the question.
#[derive(Default)]
pub(super) struct Rights(Mutex<HashMap<String, (bool, Instant)>>);

pub(super) async fn answer(
    cache: &Arc<Cache>,
    visitor: &Visitor,
    head: Parts,
) -> Result<Response, Status> {
    let call = Call::new(head, Caller::Node(cache.identity.clone()))?;
    match serve(cache, visitor, &call).await {
        // YurtHub serves the list from its cache only once it has a watch to go with it.
        Err(refusal) if refusal.code == 503 && call.verb == Verb::Watch && !visitor.is_hub => {
            let encoding =
                if call.accept.takes(Encoding::Json) { Encoding::Json } else { Encoding::Protobuf };
            let silence = stream::pending().take_until(sleep(SILENT_WATCH));
            Ok(answer::typed(StatusCode::OK, encoding.stream_type(), answer::streamed(silence)))
        }
        answer => answer,
    }
}

async fn serve(cache: &Arc<Cache>, visitor: &Visitor, call: &Call) -> Result<Response, Status> {
    let read = call.resource().filter(|_| matches!(call.verb, Verb::List | Verb::Watch));
    let Some(resource) = read.filter(|read| cache.pool.shares(read)) else {
        let only = "this port only lists and watches the pool's poolScopeMetadata";
        return Err(Status::new(403, "Forbidden", only));
    };
    let asked = call.accept.best().and_then(|best| ViewKey::of(call, best));
    let selection = asked.as_ref().filter(|_| call.query.page.is_empty()).and_then(Selection::of);
    let Some((asked, selection)) = asked.zip(selection) else {
        let why = "this port does not serve that representation, selector or parameter";
        return Err(Status::new(400, "BadRequest", why));
    };
    let key = cache.shared_view(resource, asked.representation);
    let seat = Seat {
        cache: cache.clone(),
        node: visitor.node.clone(),
        resource: key.collection.clone(),
        passes_on: visitor.is_hub,
    };
    // Any other hub helps out with what it reads anyway.
    let leads =
        cache.pool.roster().is_some_and(|it| it.leaders.contains_key(&cache.settings.node_name));
    let open = cache.views.get(&key.name());
    if cache.is_cut_off() || !leads && !open.is_some_and(|view| seat.holds(&view)) {
        return Err(stale());
    }
    let opened = async {
        check_right(cache, visitor, resource, call.verb_name()).await?;
        let view = cache.lease(key.clone(), Proof::Node, Version::Any, false).ok_or_else(stale)?;
        seat.until(&view, true).await;
        if let Version::Exact(version) = call.query.version {
            check_version(cache, &view, version).await?;
        }
        view.reached(number(&call.head.headers, NEWEST)).await;
        Ok::<Lease, Status>(view)
    };
    let opened = tokio::select! {
        biased;
        () = cache.link.unreachable() => return Err(stale()),
        opened = timeout(TAKE_OVER, opened) => opened,
    };
    let Ok(view) = opened else {
        let view = cache.views.get(&key.name());
        let is_filling =
            view.is_none_or(|it| matches!(it.state().phase, Phase::Loading | Phase::Syncing));
        let filling = Status::new(429, "TooManyRequests", "this hub is catching up");
        return if is_filling { Ok(answer::retry(&filling, 1)) } else { Err(stale()) };
    };
    let view = view?;
    let watched = cache.views.get(&view.name).filter(|view| seat.holds(view)).ok_or_else(stale)?;
    let version = view.cursor().unwrap_or(0);
    let mut response = proxy::for_neighbour(cache, call, view, selection).await;
    response.headers_mut().insert(VERSION, version.into());
    if call.verb == Verb::List {
        return Ok(response);
    }
    let counted = Counted::new(&cache.metrics.pool.followers);
    let lost = async move {
        let _counted = counted;
        seat.until(&watched, false).await;
    };
    Ok(response.map(|body| answer::streamed(body.into_data_stream().take_until(lost))))
}

/// A follower that is ahead shows that this hub may be cut off, or that etcd was restored.
async fn check_version(cache: &Cache, view: &View, version: u64) -> Result<(), Status> {
    let cursor = view.cursor().unwrap_or(0);
    if version <= cursor.max(view.state().latest) {
        return Ok(());
    }
    let latest = latest_version(&cache.link, view).await.map_err(answer::unavailable)?;
    view.saw(latest);
    let why = || answer::expired("the control plane has not reached that version");
    (version <= latest).then_some(()).ok_or_else(why)
}

/// 0 if it is missing.
pub(super) fn number(headers: &HeaderMap, name: &str) -> u64 {
    headers.get(name).and_then(|it| it.to_str().ok()?.parse().ok()).unwrap_or(0)
}

fn stale() -> Status {
    answer::unavailable("this hub is not following the control plane")
}

/// A follower's claim on a view.
struct Seat {
    cache: Arc<Cache>,
    node: String,
    resource: Resource,
    passes_on: bool,
}

impl Seat {
    /// A hub gets only what comes straight from the control plane, so no circle can pass for live.
    fn holds(&self, view: &View) -> bool {
        let (state, pool) = (view.state(), &self.cache.pool);
        state.phase == Phase::Live
            && !(state.led && self.passes_on)
            && self.cache.link.is_up()
            && pool.has_member(&self.node)
            && pool.shares(&self.resource)
    }

    /// Waits until it `holds` or does not, or the view has ended.
    async fn until(&self, view: &View, holds: bool) {
        let (mut changes, mut link) = (view.changes(), self.cache.link.state());
        let mut roster = self.cache.pool.roster.subscribe();
        while self.holds(view) != holds {
            tokio::select! {
                () = view.ended.cancelled() => return,
                _ = changes.changed() => {}
                _ = link.changed() => {}
                _ = roster.changed() => {}
            }
        }
    }
}

/// A leader lends no identity: a follower gets what upstream would have given it.
async fn check_right(
    cache: &Cache,
    visitor: &Visitor,
    resource: &Resource,
    verb: &str,
) -> Result<(), Status> {
    let mut api = resource.api.rsplit('/').take_while(|part| !["api", "apis"].contains(part));
    let (version, group) = (api.next().unwrap_or_default(), api.next().unwrap_or_default());
    let mut groups = visitor.certificate.organizations.clone();
    groups.push("system:authenticated".into());
    let review = json!({"spec": {
        "user": visitor.certificate.common_name,
        "groups": groups,
        "resourceAttributes": {"group": group, "version": version, "resource": resource.plural, "verb": verb},
    }});
    let (question, rights) = (review.to_string(), &cache.pool.rights.0);
    lock(rights).retain(|_, (_, since)| since.elapsed() < cache.settings.access_check_every);
    let known = lock(rights).get(&question).map(|(allowed, _)| *allowed);
    let allowed = match known {
        Some(allowed) => allowed,
        None => {
            let answer = upstream::post(&cache.link, &Proof::Node, REVIEWS, &review).await;
            let answer = serde_json::from_slice(&answer.map_err(answer::unavailable)?);
            let allowed = answer.is_ok_and(|it: Value| it["status"]["allowed"] == true);
            lock(rights).insert(question, (allowed, Instant::now()));
            allowed
        }
    };
    let why = || format!("the node {} may not {verb} all {}", visitor.node, resource.plural);
    allowed.then_some(()).ok_or_else(|| Status::new(403, "Forbidden", why()))
}
