//! Reads that go upstream while the link is up, and whose answers are kept for when it is not.

use http::StatusCode;

use super::{
    body::Received,
    relay::{self, Outcome},
    stored,
};
use crate::{
    answer::{Answer, Response},
    cache::{Cache, Slot, Verdict},
    metrics::Uncached,
    request::{Call, Representation, Verb, Version},
    upstream::Failure,
    view::ViewKey,
};

pub(super) async fn answer(cache: &Cache, call: &Call) -> Response {
    let view = call.accept.best().filter(|_| call.verb == Verb::List);
    let view = view.and_then(|best| ViewKey::of(call, best));
    let cursor = view.as_ref().and_then(|key| cache.saved(&key.name())).map_or(0, |s| s.cursor);
    let authority = cache.link.authority();
    let fallback = || stored::answer(cache, call);
    let outcome = relay::exchange(&cache.link, call, Received::empty(), fallback).await;
    let uncached = match &outcome {
        Outcome::Answered(answer, _) if cache.may_record_from(&authority).await => {
            keep(cache, call, view.as_ref(), cursor, answer).await.err()
        }
        Outcome::Answered(..) | Outcome::Fallback(_) => None,
        Outcome::Passed(_) => Some(Uncached::TooLarge),
        Outcome::Failed(_) => Some(Uncached::Miss),
    };
    if let Some(reason) = uncached {
        cache.metrics.uncached(call, reason);
    }
    outcome.response(call)
}

async fn keep(
    cache: &Cache,
    call: &Call,
    view: Option<&ViewKey>,
    cursor_before: u64,
    answer: &Answer,
) -> Result<(), Uncached> {
    let Some(slot) = Slot::of_read(call, call.accept.best()) else { return Ok(()) };
    // What upstream now denies must not be readable offline in any other form either.
    if [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].contains(&answer.status) {
        cache.catalog.remove_answers(slot.in_any_form(), Verdict::Found);
        if let Some(any) =
            ViewKey::of(call, Representation::JSON).filter(|_| call.verb == Verb::List)
        {
            cache.catalog.remove_all(&any.query_name());
        }
    } else if answer.status.is_success() {
        cache.catalog.remove_answers(slot.in_any_form(), Verdict::Denied);
    }
    match (answer.status, view) {
        // A look at the past says nothing of the present.
        (StatusCode::OK, Some(_)) if matches!(call.query.version, Version::Exact(_)) => {
            return Ok(());
        }
        (StatusCode::OK, Some(key)) => {
            match cache.take_page(call, key, cursor_before, answer).await {
                Ok(()) => {
                    cache.catalog.remove(&slot.name);
                    return Ok(());
                }
                Err(Failure::TooLarge) => return Err(Uncached::TooLarge),
                // Such as a list of metrics, which has no version.
                Err(_) => {}
            }
        }
        (StatusCode::OK | StatusCode::NOT_FOUND, _) => {}
        // It outranks the views that hold the object from before.
        (StatusCode::FORBIDDEN, _) if call.verb == Verb::Get => {}
        _ => return Ok(()),
    }
    let recorded = cache.catalog.record(slot, answer, call.is_essential());
    recorded.then_some(()).ok_or(Uncached::TooLarge)
}
