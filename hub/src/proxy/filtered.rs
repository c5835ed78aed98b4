//! Filters the answers that no view gave: those that were relayed, or read from the store.

use std::{io, sync::Arc};

use bothy_daemon::server::full;
use bothy_wire::{
    Encoding, Event, EventType, FrameSplitter, ListSplitter, MAX_OBJECT_BYTES, Message,
};
use bytes::Bytes;
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http_body_util::BodyExt;

use crate::{
    answer::{self, Answer, Response, content_type, inflated, is_gzip, streamed},
    cache::Cache,
    filter::{Lens, Reader},
    request::{Call, Verb},
};

/// A list is held whole, since in protobuf it begins with its length.
const MAX_LIST_BYTES: usize = 256 << 20;

type Chunks = BoxStream<'static, io::Result<Bytes>>;

/// On an answer that has been through its lens.
#[derive(Clone)]
pub(super) struct Done;

impl Done {
    pub fn mark(mut response: Response) -> Response {
        response.extensions_mut().insert(Self);
        response
    }
}

pub(super) async fn apply(
    cache: &Arc<Cache>,
    call: &Call,
    reader: Reader,
    response: Response,
) -> Response {
    let lens = cache.lens(&reader).0;
    let due = (lens.has_filters() || call.verb == Verb::Watch && cache.filters.may_apply(&reader))
        && response.status().is_success()
        && response.extensions().get::<Done>().is_none();
    let Some(encoding) = Encoding::of(content_type(response.headers())).filter(|_| due) else {
        return response;
    };
    let (mut head, body) = response.into_parts();
    let chunks = inflated(body.into_data_stream(), is_gzip(&head.headers));
    for framing in [CONTENT_LENGTH, CONTENT_ENCODING] {
        head.headers.remove(framing);
    }
    let body = match call.verb {
        Verb::Watch => Ok(streamed(watch(cache.clone(), reader, lens, encoding, chunks))),
        Verb::List => {
            list(&lens, encoding, chunks).await.map(|list| streamed(stream::iter(list.map(Ok))))
        }
        _ => match (object(chunks).await, call.resource()) {
            (Ok(object), resource) => match lens.filter(Message::of_object(encoding, &object)) {
                Some(shown) => Ok(full(shown.into_object(&object))),
                None if let Some(hidden) = resource.filter(|_| call.verb == Verb::Get) => {
                    return Answer::not_found(hidden).response(false);
                }
                // A write has happened, whatever its writer is to see.
                None => Ok(full(object)),
            },
            (Err(error), _) => Err(error),
        },
    };
    match body {
        Ok(body) => Response::from_parts(head, body),
        Err(error) => {
            answer::failure(&answer::unavailable(format_args!("cannot filter the answer: {error}")))
        }
    }
}

async fn object(mut chunks: Chunks) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_OBJECT_BYTES {
            return Err(io::Error::other(bothy_wire::Error::TooLarge));
        }
    }
    Ok(bytes.into())
}

async fn list(
    lens: &Lens,
    encoding: Encoding,
    mut chunks: Chunks,
) -> io::Result<bothy_wire::ListBody> {
    let (mut splitter, mut shown, mut bytes) = (ListSplitter::new(encoding), Vec::new(), 0);
    while let Some(chunk) = chunks.try_next().await? {
        bytes += chunk.len();
        if bytes > MAX_LIST_BYTES {
            return Err(io::Error::other(format!("it is over {} MiB", MAX_LIST_BYTES >> 20)));
        }
        let items = splitter.push(&chunk).map_err(io::Error::other)?;
        shown.extend(items.iter().filter_map(|item| lens.show(encoding, item)));
    }
    let (shape, mut meta) = splitter.finish().map_err(io::Error::other)?;
    meta.remaining_item_count = None;
    Ok(shape.list(&meta, shown))
}

/// With no view to take a difference from, a change of the lens ends the watch with 410.
fn watch(
    cache: Arc<Cache>,
    reader: Reader,
    lens: Lens,
    encoding: Encoding,
    chunks: Chunks,
) -> Chunks {
    let (digest, mut frames) = (lens.digest, FrameSplitter::new(encoding));
    let events = chunks.map(move |chunk| {
        let events = frames.push(&chunk?).map_err(io::Error::other)?;
        let shown = events.into_iter().filter_map(|event| show(&lens, encoding, event));
        Ok(shown.flat_map(|event| event.frame(encoding)).collect::<Bytes>())
    });
    let changed = async move {
        let mut inputs = cache.filters.inputs.subscribe();
        while cache.lens(&reader).0.digest == digest && inputs.changed().await.is_ok() {}
    };
    let events = events.take_until(Box::pin(changed));
    let all = stream::unfold(Some(events), move |events| async move {
        let mut events = events?;
        match events.next().await {
            Some(frames) => Some((frames, Some(events))),
            None => {
                events.take_result()?;
                Some((
                    Ok(answer::expired("a filter has changed: list again").frame(encoding)),
                    None,
                ))
            }
        }
    });
    all.boxed()
}

fn show(lens: &Lens, encoding: Encoding, event: Event) -> Option<Event> {
    if matches!(event.kind, EventType::Bookmark | EventType::Error) {
        return Some(event);
    }
    match lens.filter(Message::of_object(encoding, &event.object)) {
        Some(shown) => Some(Event { object: shown.into_object(&event.object), ..event }),
        None if event.kind == EventType::Added => None,
        // The client may have seen it before. If not, it ignores this.
        None => Some(Event { kind: EventType::Deleted, ..event }),
    }
}
