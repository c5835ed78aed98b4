//! Answers gets and lists from what is stored. What is unknown gets no answer here, never a guess.

use std::{cmp::Reverse, ops::Bound};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bothy_daemon::server::full;
use bothy_wire::{ListMeta, Message, Status};
use http::StatusCode;

use crate::{
    answer::{self, Answer, Response},
    cache::{About, Cache, Slot, Verdict},
    request::{Call, Query, Representation, Resource, Verb, Version},
    share::Selection,
    view::{Replica, ViewKey, item_key},
};

/// How the hub's own continue tokens begin. The API server's are base64, which has no dot.
pub(super) const OWN_PAGE: &str = "bothy.";

/// Something stored that may hold the answer.
enum Source {
    Recorded,
    /// A view, with the query that the caller was allowed.
    View(Box<ViewKey>),
    /// A shared view, likewise.
    Part(Box<ViewKey>),
}

pub(super) async fn answer(cache: &Cache, call: &Call) -> Option<Response> {
    if !cache.may_serve() {
        return None;
    }
    for (name, source) in sources(cache, call) {
        let response = match (source, call.resource()) {
            (Source::View(key), Some(resource)) => {
                let read = |replica: &Replica| match call.verb {
                    Verb::List => list(replica, &call.query),
                    _ => get(replica, &key, resource),
                };
                cache.read(&name, read).await.flatten()
            }
            (Source::Part(key), Some(object)) => {
                let read = |replica: &Replica| {
                    let item = replica.items.get(&item_key(&object.namespace, &object.name));
                    let item = item.map(|item| Message::new(replica.shape.encoding, item.clone()));
                    let selection = Selection::of(&key)?;
                    item.is_none_or(|item| selection.has(&item))
                        .then(|| get(replica, &key, object))?
                };
                cache.read(&name, read).await.flatten()
            }
            _ => cache.catalog.recall(&name, call).await,
        };
        if response.is_some() {
            cache.catalog.touch(&name, call.is_essential());
            return response;
        }
    }
    // On this a client starts its list again, which the cache may be able to answer.
    let stranded = !call.query.page.is_empty();
    stranded.then(|| answer::failure(&answer::expired("the list cannot be continued; start again")))
}

/// Whether something is stored that may hold the answer.
pub(super) fn exists(cache: &Cache, call: &Call) -> bool {
    sources(cache, call).iter().any(|(name, _)| cache.catalog.holds(name))
}

/// Where the answer may be: in the form that the client likes best, and then the freshest first.
fn sources(cache: &Cache, call: &Call) -> Vec<(String, Source)> {
    let mut found = Vec::new();
    let unviewable = call.accept.best().is_none().then_some(None);
    let forms = unviewable.into_iter().chain(call.accept.candidates().into_iter().map(Some));
    for (rank, form) in forms.enumerate() {
        let recorded = Slot::of_read(call, form).map(|slot| (slot.name, Source::Recorded));
        let views = form.map(|form| views(cache, call, form)).unwrap_or_default();
        for (name, source) in recorded.into_iter().chain(views) {
            let Some(header) = cache.catalog.header(&name) else { continue };
            if !matches!(&header.about, About::View(v) if !call.accept.takes(v.shape.encoding)) {
                found.push(((rank, Reverse(header.tick)), name, source));
            }
        }
    }
    // A 403 or 404 outranks all that is older, in whichever form it was given.
    let slot = Slot::of_read(call, None);
    let denials = slot.map(|slot| cache.catalog.answers(slot.in_any_form(), Verdict::Denied));
    if let Some((denied, name)) = denials.into_iter().flatten().max() {
        found.retain(|((_, Reverse(tick)), ..)| *tick >= denied);
        found.push(((usize::MAX, Reverse(denied)), name, Source::Recorded));
    }
    found.sort_by_key(|(order, ..)| *order);
    found.into_iter().map(|(_, name, source)| (name, source)).collect()
}

fn views(cache: &Cache, call: &Call, form: Representation) -> Vec<(String, Source)> {
    let source = |key: ViewKey| (key.name(), Source::View(key.into()));
    match (call.verb, call.resource().zip(call.caller.identity())) {
        (Verb::List, _) => ViewKey::of(call, form).into_iter().map(source).collect(),
        (_, Some((object, identity))) if object.subresource != "scale" => {
            let own = cache.catalog.find(&ViewKey::family(identity, object), |_, header| {
                match &header.about {
                    About::View(v) if v.key.representation == form && v.key.may_hold(object) => {
                        Some(source(v.key.clone()))
                    }
                    _ => None,
                }
            });
            let part =
                |key: ViewKey| (cache.shared_view(object, form).name(), Source::Part(key.into()));
            own.into_iter().chain(cache.granted(identity, object).into_iter().map(part)).collect()
        }
        _ => Vec::new(),
    }
}

fn get(replica: &Replica, key: &ViewKey, object: &Resource) -> Option<Response> {
    match replica.items.get(&item_key(&object.namespace, &object.name)) {
        Some(item) => {
            let mut body = Vec::from(replica.shape.object(item));
            body.extend((replica.shape.encoding == bothy_wire::Encoding::Json).then_some(b'\n'));
            Some(answer::typed(StatusCode::OK, replica.shape.encoding.media_type(), full(body)))
        }
        None => key.would_hold(object).then(|| Answer::not_found(object).response(false)),
    }
}

/// The page that `query` asks for, if the replica is in a state to give it.
pub(super) fn list(replica: &Replica, query: &Query) -> Option<Response> {
    let (version, after) = match (query.page.as_str(), query.version) {
        ("", Version::NotOlderThan(version)) if version > replica.cursor => {
            return Some(answer::failure(&Status::from_the_future(version, replica.cursor)));
        }
        ("", Version::Exact(version)) => (version, None),
        ("", _) => (replica.cursor, None),
        (page, _) => {
            let (version, after) = page.strip_prefix(OWN_PAGE)?.split_once('.')?;
            let after = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(after).ok()?).ok()?;
            (version.parse().ok()?, Some(after))
        }
    };
    if !(replica.unchanged_since..=replica.cursor).contains(&version) {
        return None;
    }
    // The API server's watch cache does not page either.
    let limit = query.limit.filter(|_| query.version != Version::Any).unwrap_or(usize::MAX);
    let from = after.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
    let mut rest = replica.items.range::<str, _>((from, Bound::Unbounded));
    let (mut items, mut last) = (Vec::new(), "");
    for (key, item) in rest.by_ref().take(limit) {
        items.push(item.clone());
        last = key;
    }
    let mut meta = ListMeta { resource_version: version.to_string(), ..ListMeta::default() };
    if let remaining @ 1.. = rest.count() {
        meta.next_page = format!("{OWN_PAGE}{version}.{}", BASE64_URL_SAFE_NO_PAD.encode(last));
        let unfiltered = query.labels.is_empty() && query.fields.is_empty();
        meta.remaining_item_count = unfiltered.then_some(remaining as u64);
    }
    Some(answer::list(replica.shape.encoding, replica.shape.list(&meta, items)))
}
