//! Writes of Events, which wait in a queue when upstream cannot take them.

use bothy_daemon::server::full;
use bothy_wire::{Encoding, Meta, Status};
use bytes::Bytes;
use http::{Method, StatusCode};
use serde_json::{Map, Value, json};

use super::{body::Received, relay, write::encoding};
use crate::{
    answer::{self, Response, content_type},
    cache::{Cache, Queued},
    request::{Call, Resource},
};

const MERGE_PATCHES: [&str; 2] =
    ["application/strategic-merge-patch+json", "application/merge-patch+json"];

pub(super) async fn answer(
    cache: &Cache,
    call: &Call,
    resource: &Resource,
    body: Bytes,
) -> Response {
    let queue = || async {
        let (write, response) = match queueable(call, resource, &body)? {
            Ok(queueable) => queueable,
            Err(status) => return Some(answer::failure(&status)),
        };
        let full =
            || relay::unreached(call, "the control plane is unreachable, and no more Events fit");
        Some(if cache.events.push(write, body.clone()) { response } else { full() })
    };
    if !resource.name.is_empty()
        && cache.events.awaits(&resource.path())
        && let Some(response) = queue().await
    {
        return response;
    }
    relay::exchange(&cache.link, call, Received::Whole(body.clone()), queue).await.response(call)
}

/// A write as the queue keeps it, with the answer that its client gets. `None` if it must not wait.
fn queueable(
    call: &Call,
    event: &Resource,
    body: &Bytes,
) -> Option<Result<(Queued, Response), Status>> {
    let bad =
        |error: bothy_wire::Error| Status::new(400, "BadRequest", format!("bad Event: {error}"));
    let write = |content_type: &str, subject| Queued {
        method: call.head.method.to_string(),
        path: event.path(),
        content_type: content_type.into(),
        subject,
    };
    let stated = content_type(&call.head.headers);
    match (&call.head.method, event.name.is_empty()) {
        _ if event.namespace.is_empty() => None,
        (&Method::POST, true) | (&Method::PUT, false) => {
            let encoding = encoding(call)?;
            Some(Meta::of_object(encoding, body).map_err(bad).map(|meta| {
                let named =
                    (!meta.name.is_empty()).then(|| event.object(&event.namespace, &meta.name));
                let status =
                    if event.name.is_empty() { StatusCode::CREATED } else { StatusCode::OK };
                (
                    write(
                        encoding.media_type(),
                        named.map(|named| named.path()).unwrap_or_default(),
                    ),
                    answer::typed(status, encoding.media_type(), full(body.clone())),
                )
            }))
        }
        (&Method::PATCH, false) if MERGE_PATCHES.contains(&stated) => {
            let patch =
                serde_json::from_slice::<Map<String, Value>>(body).map_err(|e| bad(e.into()));
            Some(patch.map(|patch| (write(stated, fields_set(&patch)), patched(event, patch))))
        }
        _ => None,
    }
}

/// The fields that a patch sets. A later patch of the same fields makes it needless.
fn fields_set(patch: &Map<String, Value>) -> String {
    let field = |(name, value): (&String, &Value)| match value {
        Value::Object(inner) => format!("{name:?}({})", fields_set(inner)),
        _ => format!("{name:?}"),
    };
    patch.iter().map(field).collect()
}

/// As much of the patched Event as is known here.
fn patched(event: &Resource, mut patch: Map<String, Value>) -> Response {
    let version = event.api.trim_start_matches("/apis/").trim_start_matches("/api/");
    patch.insert("apiVersion".into(), version.into());
    patch.insert("kind".into(), "Event".into());
    patch.insert("metadata".into(), json!({"name": event.name, "namespace": event.namespace}));
    answer::typed(StatusCode::OK, Encoding::Json.media_type(), full(Value::from(patch).to_string()))
}
