//! The responses that the hub makes itself. Every failure becomes a Kubernetes Status here.

use std::io::{self, Write};

use bothy_daemon::server::{Body, full, respond};
use bothy_wire::{Encoding, ListBody, Status};
use bytes::Bytes;
use flate2::write::GzDecoder;
use futures::{Stream, StreamExt, stream};
use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER},
};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use serde_json::json;

use crate::request::{Resource, Token};

pub(crate) type Response = http::Response<Body>;

/// Inflating this much at a time bounds what one step can produce.
const INFLATE_STEP: usize = 8 << 10;

pub(crate) fn failure(status: &Status) -> Response {
    let code = StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    typed(code, Encoding::Json.media_type(), full(status.encode(Encoding::Json)))
}

/// A failure that clients should try again after `seconds`.
pub(crate) fn retry(status: &Status, seconds: u64) -> Response {
    let mut response = failure(status);
    response.headers_mut().insert(RETRY_AFTER, seconds.max(1).into());
    response
}

pub(crate) fn unavailable(why: impl std::fmt::Display) -> Status {
    Status::new(503, "ServiceUnavailable", why.to_string())
}

/// For a read that neither upstream nor the cache can answer. It has no `Retry-After`, on which
/// client-go would block for ten tries.
pub(crate) fn not_cached(why: impl std::fmt::Display) -> Response {
    failure(&unavailable(format_args!("{why}; and the answer is not cached")))
}

pub(crate) fn expired(why: &str) -> Status {
    Status::new(410, "Expired", why)
}

pub(crate) fn typed(status: StatusCode, content_type: &str, body: Body) -> Response {
    let unknown = HeaderValue::from_static("application/octet-stream");
    respond(status, content_type.parse().unwrap_or(unknown), body)
}

pub(crate) fn streamed(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    StreamBody::new(chunks.map(|chunk| chunk.map(Frame::data))).boxed_unsync()
}

/// A list. It is not compressed, since it only crosses loopback.
pub(crate) fn list(encoding: Encoding, body: ListBody) -> Response {
    let len = body.remaining();
    let body = streamed(stream::iter(body.map(Ok)));
    let mut response = typed(StatusCode::OK, encoding.media_type(), body);
    response.headers_mut().insert(CONTENT_LENGTH, len.into());
    response
}

pub(crate) fn content_type(headers: &HeaderMap) -> &str {
    headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub(crate) fn is_gzip(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_ENCODING).is_some_and(|value| value == "gzip")
}

/// The chunks of a body, inflated if it is `gzip`. A body that is cut short ends in an error.
pub(crate) fn inflated(
    chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    gzip: bool,
) -> stream::BoxStream<'static, io::Result<Bytes>> {
    if !gzip {
        return chunks.boxed();
    }
    let start = Some((chunks.boxed(), Bytes::new(), GzDecoder::new(Vec::new())));
    stream::try_unfold(start, |state| async {
        let Some((mut chunks, mut pending, mut decoder)) = state else { return Ok(None) };
        if pending.is_empty() {
            match chunks.next().await {
                Some(chunk) => pending = chunk?,
                None => return Ok(Some((decoder.finish()?.into(), None))),
            }
        }
        decoder.write_all(&pending.split_to(pending.len().min(INFLATE_STEP)))?;
        let plain = Bytes::from(std::mem::take(decoder.get_mut()));
        Ok(Some((plain, Some((chunks, pending, decoder)))))
    })
    .boxed()
}

/// A whole answer of upstream's, as it was sent.
#[derive(Clone)]
pub(crate) struct Answer {
    pub status: StatusCode,
    pub content_type: String,
    pub gzip: bool,
    pub body: Bytes,
}

impl Answer {
    /// The 404 that the API server gives for a missing object.
    pub fn not_found(object: &Resource) -> Self {
        let (name, mut resource) = (&object.name, object.plural.clone());
        let mut details = json!({"name": name, "kind": resource});
        if let Some((group, _)) =
            object.api.strip_prefix("/apis/").and_then(|api| api.split_once('/'))
        {
            resource = format!("{resource}.{group}");
            details["group"] = group.into();
        }
        let status = json!({
            "kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": 404,
            "message": format!("{resource} {name:?} not found"), "reason": "NotFound", "details": details,
        });
        let (content_type, body) = (Encoding::Json.media_type().into(), status.to_string().into());
        Self { status: StatusCode::NOT_FOUND, content_type, gzip: false, body }
    }

    pub fn chunks(&self) -> stream::BoxStream<'static, io::Result<Bytes>> {
        inflated(stream::iter([Ok(self.body.clone())]), self.gzip)
    }

    /// The failure that the answer reports.
    pub fn failure(&self) -> Status {
        let decoded = Encoding::of(&self.content_type).map(|e| Status::decode(e, &self.body));
        let status = decoded.and_then(Result::ok).unwrap_or_default();
        Status { code: self.status.as_u16(), ..status }
    }

    /// The token in the answer to a TokenRequest.
    pub fn issued_token(&self) -> Option<Token> {
        Token::new(&bothy_wire::issued_token(Encoding::of(&self.content_type)?, &self.body).ok()?)
    }

    /// The answer for a client that does or does not take gzip.
    pub fn response(self, takes_gzip: bool) -> Response {
        if self.gzip && !takes_gzip {
            return typed(self.status, &self.content_type, streamed(self.chunks()));
        }
        let mut response = typed(self.status, &self.content_type, full(self.body));
        if self.gzip {
            response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        response
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;

    use super::*;

    #[tokio::test]
    async fn gzip_inflates_whole_in_any_chunks_and_fails_when_cut_short() {
        let plain: Vec<u8> = (0..200_000u32).flat_map(|n| (n % 5000).to_be_bytes()).collect();
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(&plain).unwrap();
        let gzip = encoder.finish().unwrap();
        let inflate = async |gzip: &[u8], step| {
            let chunks: Vec<_> = gzip.chunks(step).map(|c| Ok(Bytes::copy_from_slice(c))).collect();
            inflated(stream::iter(chunks), true).try_collect::<Vec<_>>().await.map(|c| c.concat())
        };
        for step in [7, usize::MAX] {
            assert_eq!(inflate(&gzip, step).await.unwrap(), plain);
            assert!(inflate(&gzip[..gzip.len() - 1], step).await.is_err());
        }
    }
}
