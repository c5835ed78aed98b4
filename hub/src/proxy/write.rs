//! Writes. All go upstream; only Events and TokenRequests have an answer when that fails.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bothy_wire::{Encoding, Message, Meta, TokenRequest};
use bytes::Bytes;
use http::{Method, StatusCode, header::RETRY_AFTER};
use httpdate::fmt_http_date;

use super::{
    body::Received,
    events,
    relay::{self, Outcome},
};
use crate::{
    answer::{Answer, Response, content_type},
    cache::{About, Cache, Slot, Verdict, answers_about},
    request::{Call, Caller, Query, Resource},
    upstream::Incoming,
    view::ViewKey,
};

/// How often kubelet repeats the statuses that it could not write.
const STATUS_ROUND: Duration = Duration::from_secs(10);

pub(super) async fn answer(cache: &Cache, call: &Call, body: Received) -> Response {
    let (Some(resource), Some(identity)) = (call.resource(), call.caller.identity()) else {
        return relay::stream(&cache.link, call, body).await;
    };
    if call.query.others.contains("&dryRun=") {
        return relay::stream(&cache.link, call, body).await;
    }
    if let Received::Whole(body) = &body {
        if resource.is_token()
            && call.head.method == Method::POST
            && let Some(Ok(request)) = encoding(call).map(|e| TokenRequest::decode(e, body))
        {
            let slot = Slot::of_token(identity, resource, &request);
            let response = token(cache, call, slot, body.clone()).await;
            // The ServiceAccount is gone, which the 401 for an expired token would never show.
            if response.status() == StatusCode::NOT_FOUND && matches!(call.caller, Caller::Node(_))
            {
                cache.forget_reads_of(&request.bound[2]);
            }
            return response;
        }
        // The queue is uploaded under the node's identity, so no other caller may add to it.
        if resource.is_event()
            && resource.subresource.is_empty()
            && matches!(call.caller, Caller::Node(_))
        {
            return events::answer(cache, call, resource, body.clone()).await;
        }
    }
    if !["", "status"].contains(&resource.subresource.as_str()) {
        return relay::stream(&cache.link, call, body).await;
    }
    let authority = cache.link.authority();
    let status = pod_status(call, resource, &body).map(|body| cache.status_write(resource, &body));
    let unreached = || async {
        status.iter().for_each(|status| cache.note_unwritten(status));
        None
    };
    let outcome = relay::exchange(&cache.link, call, body, unreached).await;
    if let Outcome::Answered(answer, _) = &outcome
        && answer.status.is_success()
        && cache.may_record_from(&authority).await
    {
        amend(cache, call, identity, resource, answer);
        if let Some(status) = &status
            && let Ok(pod) = Incoming::new(&answer.content_type, answer.chunks())
            && let (encoding, Ok(pod)) = (pod.encoding, pod.object().await)
        {
            cache.note_written(status, &Message::of_object(encoding, &pod.into()));
        }
    }
    let failed = matches!(outcome, Outcome::Failed(_));
    let mut response = outcome.response(call);
    // kubelet writes one pod's status at a time. Given seconds, it would spend ten on each, and be
    // minutes behind on a full node. It does not wait for a date, and tries again in its next round.
    if failed
        && status.is_some()
        && let Ok(date) = fmt_http_date(SystemTime::now().max(UNIX_EPOCH) + STATUS_ROUND).parse()
    {
        response.headers_mut().insert(RETRY_AFTER, date);
    }
    response
}

/// The body of the node's write of a pod's status: a patch, or the whole pod.
fn pod_status(call: &Call, resource: &Resource, body: &Received) -> Option<Message> {
    let (Received::Whole(body), Caller::Node(_)) = (body, &call.caller) else { return None };
    let is_status =
        [&*resource.api, &resource.plural, &resource.subresource] == ["/api/v1", "pods", "status"];
    let encoding = match call.head.method {
        Method::PATCH if content_type(&call.head.headers).contains("merge-patch+json") => {
            Encoding::Json
        }
        Method::PUT => encoding(call)?,
        _ => return None,
    };
    is_status.then(|| Message::of_object(encoding, body))
}

/// Corrects what is stored about an object that has just been written.
///
/// kubelet gets its CSINode, finds none and creates it. Told the same 404 offline, it would try to
/// create it again, and exit after some minutes of failing to.
fn amend(cache: &Cache, call: &Call, identity: &str, target: &Resource, answer: &Answer) {
    let catalog = &cache.catalog;
    let meta = Encoding::of(&answer.content_type).filter(|_| !answer.gzip);
    let meta = meta.and_then(|encoding| Meta::of_object(encoding, &answer.body).ok());
    let name = meta.map(|meta| meta.name).filter(|name| !name.is_empty());
    let object = target.object(&target.namespace, name.as_deref().unwrap_or(&target.name));
    let about = answers_about(identity, &object.path());
    // The right to write an object is not the right to read it.
    let unreadable = || matches!(call.caller, Caller::Token(_)) && catalog.forbids(&about);
    if object.name.is_empty() || unreadable() {
        return;
    }
    let deleted = call.head.method == Method::DELETE;
    let was_found = deleted && catalog.remove_answers(&about, Verdict::Found);
    let was_denied = catalog.remove_answers(&about, Verdict::Denied);
    let Some(form) = call.accept.best() else { return };
    let slot = Slot::of(identity, &object, &Query::default(), form.word());
    // A Lease is renewed every few seconds, and is of no use offline.
    let outdated = catalog.holds(&slot.name) && object.plural != "leases";
    let unfed_views = || {
        let views = catalog.find(&ViewKey::family(identity, &object), |name, header| {
            let About::View(view) = &header.about else { return None };
            (view.key.may_hold(&object) && (deleted || view.key.would_hold(&object)))
                .then(|| name.to_owned())
        });
        views.iter().any(|name| cache.views.get(name).is_none())
    };
    let came_or_went = deleted || answer.status == StatusCode::CREATED;
    if was_found || was_denied || outdated || came_or_went && unfed_views() {
        // An object that may linger comes back from its deletion; one that is gone leaves a Status.
        let got = match deleted && name.is_none() {
            true => Answer::not_found(&object),
            false => Answer { status: StatusCode::OK, ..answer.clone() },
        };
        catalog.record(slot, &got, call.is_essential());
    }
}

/// The API server takes a body of no stated type for JSON.
pub(super) fn encoding(call: &Call) -> Option<Encoding> {
    match content_type(&call.head.headers) {
        "" => Some(Encoding::Json),
        stated => Encoding::of(stated),
    }
}

/// The node's token is replaced only by a newer one: kubelet mounts an expired token, but not a missing one.
async fn token(cache: &Cache, call: &Call, slot: Slot, body: Bytes) -> Response {
    let authority = cache.link.authority();
    let last = || async {
        if cache.may_serve() { cache.catalog.recall(&slot.name, call).await } else { None }
    };
    let outcome = relay::exchange(&cache.link, call, Received::Whole(body), last).await;
    if let Outcome::Answered(answer, _) = &outcome
        && cache.may_record_from(&authority).await
    {
        if answer.status.is_success() {
            cache.catalog.record(slot, answer, call.is_essential());
        } else if matches!((answer.status.as_u16(), &call.caller), (403 | 404, Caller::Token(_))) {
            cache.catalog.remove(&slot.name);
        }
    }
    outcome.response(call)
}
