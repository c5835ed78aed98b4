//! Passes requests upstream, and their answers back.

use std::io;

use bothy_daemon::server::Body;
use bothy_link::{Credential, Link, Pace};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{
    HeaderMap, HeaderName, HeaderValue, Request, StatusCode,
    header::{self, ACCEPT_ENCODING, CONNECTION, CONTENT_ENCODING, CONTENT_LENGTH, UPGRADE},
};
use http_body_util::BodyExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::{
    sync::{Notify, Semaphore, SemaphorePermit},
    time::timeout,
};

use super::body::Received;
use crate::{
    answer::{self, Answer, Response, content_type, inflated, is_gzip, streamed},
    request::{Call, Verb},
    upstream::{Failure, STALL, chunks},
};

/// A larger answer is passed on as it arrives, and not cached.
const MAX_HELD_BYTES: usize = 16 << 20;
/// So is one of more than this, while those that clients have yet to read use up [`ROOM`].
const ALWAYS_HELD_BYTES: usize = 128 << 10;
static ROOM: Semaphore = Semaphore::const_new(2 * MAX_HELD_BYTES);

/// Removes what concerns only one hop.
fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let named = headers.get_all(CONNECTION).iter().filter_map(|value| value.to_str().ok());
    let named =
        named.flat_map(|names| names.split(',')).filter_map(|name| name.trim().parse().ok());
    let mut hop: Vec<HeaderName> = named.collect();
    // A caller is told by these, so they must reach upstream whatever the client says.
    hop.retain(|name| name != header::AUTHORIZATION && !name.as_str().starts_with("impersonate-"));
    hop.extend([CONNECTION, UPGRADE, header::TE, header::TRANSFER_ENCODING, header::EXPECT]);
    // `X-Remote-*` is how a front proxy asserts a user, which the hub does not do.
    let others = ["keep-alive", "proxy-", "x-remote-"];
    hop.extend(
        headers.keys().filter(|n| others.iter().any(|o| n.as_str().starts_with(o))).cloned(),
    );
    hop.iter().for_each(|name| drop(headers.remove(name)));
    headers
}

fn request(call: &Call, body: Body) -> Request<Body> {
    let mut request = Request::new(body);
    *request.method_mut() = call.head.method.clone();
    *request.uri_mut() = call.head.uri.clone();
    *request.headers_mut() = end_to_end(call.head.headers.clone());
    request
}

fn response<B>(upstream: http::Response<B>) -> Response
where
    B: hyper::body::Body<Data = Bytes, Error = hyper::Error> + Send + 'static,
{
    let (head, body) = upstream.into_parts();
    let mut response = Response::new(body.map_err(io::Error::other).boxed_unsync());
    (*response.status_mut(), *response.headers_mut()) = (head.status, end_to_end(head.headers));
    response
}

/// The answer when upstream gave none. A write is never reported as done, and clients repeat it.
pub(super) fn unreached(call: &Call, why: impl std::fmt::Display) -> Response {
    match call.verb {
        Verb::Write => answer::retry(&answer::unavailable(why), 1),
        Verb::Get | Verb::List | Verb::Watch => answer::not_cached(why),
        Verb::Stream | Verb::Upgrade => answer::failure(&answer::unavailable(why)),
    }
}

/// Passes bytes both ways as they come.
pub(super) async fn stream(link: &Link, call: &Call, body: Received) -> Response {
    let (body, fault) = body.into_parts();
    let pace =
        if matches!(call.verb, Verb::Watch | Verb::Stream) { Pace::Stream } else { Pace::Prompt };
    let sent = link.send(call.caller.credential(), request(call, body), pace).await;
    match (sent, fault.get()) {
        (_, Some(fault)) => answer::failure(fault),
        (Ok(upstream), None) => response(upstream),
        (Err(error), None) => unreached(call, error),
    }
}

/// Joins the client to upstream for SPDY or WebSocket, until either leaves or the link goes down.
pub(super) async fn upgrade(link: &Link, call: &mut Call, body: Received) -> Response {
    let ask = |to: &mut HeaderMap, from: &HeaderMap| {
        to.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        to.extend(from.get_all(UPGRADE).iter().map(|protocol| (UPGRADE, protocol.clone())));
    };
    let mut request = request(call, body.into_parts().0);
    ask(request.headers_mut(), &call.head.headers);
    let mut upstream = match link.upgrade(call.caller.credential(), request).await {
        Ok(upstream) => upstream,
        Err(error) => return unreached(call, error),
    };
    let client = call.head.extensions.remove::<OnUpgrade>();
    let Some(client) = client.filter(|_| upstream.status() == StatusCode::SWITCHING_PROTOCOLS)
    else {
        return response(upstream);
    };
    let (server, link) = (hyper::upgrade::on(&mut upstream), link.clone());
    tokio::spawn(async move {
        let Ok((client, server)) = tokio::try_join!(client, server) else { return };
        let (mut client, mut server) = (TokioIo::new(client), TokioIo::new(server));
        tokio::select! {
            _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
            () = link.down() => {}
        }
    });
    let agreed = upstream.headers().clone();
    let mut response = response(upstream);
    ask(response.headers_mut(), &agreed);
    response
}

/// What came of a request whose answer the cache wants to see.
pub(super) enum Outcome<T> {
    /// Upstream's answer, and its other headers.
    Answered(Answer, HeaderMap),
    /// An answer too large to hold, or a refusal of the request's body.
    Passed(Response),
    /// What `fallback` gave, since upstream failed or kept silent.
    Fallback(T),
    Failed(Failure),
}

/// Asks upstream, and takes `fallback` if upstream fails or the link falls silent. If that gives
/// nothing, upstream is waited for, since a slow link is better than none.
pub(super) async fn exchange<T, F>(
    link: &Link,
    call: &Call,
    body: Received,
    fallback: impl Fn() -> F,
) -> Outcome<T>
where
    F: Future<Output = Option<T>>,
{
    let ((body, fault), progress) = (body.into_parts(), Notify::new());
    let impatient = async {
        let stalled = async { while timeout(STALL, progress.notified()).await.is_ok() {} };
        tokio::select! {
            () = link.unreachable() => {}
            () = stalled => {}
        }
        fallback().await
    };
    let outcome = tokio::select! {
        biased;
        Some(stored) = impatient => return Outcome::Fallback(stored),
        outcome = fetch(link, call, body, &progress) => outcome.unwrap_or_else(Outcome::Failed),
    };
    if let Some(fault) = fault.get() {
        return Outcome::Passed(answer::failure(fault));
    }
    let failed = match &outcome {
        Outcome::Answered(answer, _) => {
            // A 401 is the caller's own only if the credentials are.
            answer.status == StatusCode::UNAUTHORIZED && call.caller.credential() == Credential::Own
                || answer.status.is_server_error() && !answer.failure().is_from_the_future()
        }
        Outcome::Failed(_) => true,
        Outcome::Passed(_) | Outcome::Fallback(_) => false,
    };
    match failed {
        true => fallback().await.map_or(outcome, Outcome::Fallback),
        false => outcome,
    }
}

/// The body of an answer, which takes up room until its last reader is done.
#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    room: Vec<SemaphorePermit<'static>>,
}

impl Held {
    /// False if no more should be added.
    fn add(&mut self, chunk: &[u8]) -> bool {
        self.bytes.extend_from_slice(chunk);
        self.bytes.len() <= ALWAYS_HELD_BYTES
            || self.bytes.len() <= MAX_HELD_BYTES
                && ROOM
                    .try_acquire_many(chunk.len() as u32)
                    .map(|room| self.room.push(room))
                    .is_ok()
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

async fn fetch<T>(
    link: &Link,
    call: &Call,
    body: Body,
    progress: &Notify,
) -> Result<Outcome<T>, Failure> {
    let mut request = request(call, body);
    // The link may be metered, and only a whole answer can be recorded.
    request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
    for conditional in [header::IF_NONE_MATCH, header::IF_MODIFIED_SINCE, header::RANGE] {
        request.headers_mut().remove(conditional);
    }
    let (head, body) =
        link.send(call.caller.credential(), request, Pace::Prompt).await?.into_parts();
    let (status, mut headers) = (head.status, end_to_end(head.headers));
    let (content_type, gzip) = (content_type(&headers).to_owned(), is_gzip(&headers));
    for framing in [CONTENT_LENGTH, CONTENT_ENCODING] {
        headers.remove(framing);
    }
    let (mut chunks, mut held) = (chunks(body).boxed(), Held::default());
    while let Some(chunk) = chunks.next().await {
        progress.notify_one();
        if !held.add(&chunk?) {
            let all = inflated(stream::iter([Ok(Bytes::from_owner(held))]).chain(chunks), gzip);
            let mut response = answer::typed(status, &content_type, streamed(all));
            response.headers_mut().extend(headers);
            return Ok(Outcome::Passed(response));
        }
    }
    Ok(Outcome::Answered(
        Answer { status, content_type, gzip, body: Bytes::from_owner(held) },
        headers,
    ))
}

impl Outcome<Response> {
    pub fn response(self, call: &Call) -> Response {
        match self {
            Self::Answered(answer, headers) => {
                let mut response = answer.response(call.accept.gzip);
                response.headers_mut().extend(headers);
                response
            }
            Self::Passed(response) => response,
            Self::Fallback(mut response) => {
                response.headers_mut().insert("bothy-source", HeaderValue::from_static("cache"));
                response
            }
            Self::Failed(failure) => unreached(call, failure),
        }
    }
}
