//! The requests that the hub makes for itself, with the credentials of the caller that they serve.

use std::{io, time::Duration};

use bothy_daemon::{describe, server::full};
use bothy_link::{AGENT, Credential, Link, Pace, ResponseBody, Timestamp};
use bothy_wire::{Encoding, ListMeta, ListSplitter, Meta, Shape, Status};
use bytes::Bytes;
use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use http::{
    Request, StatusCode,
    header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, USER_AGENT},
};
use http_body_util::{BodyExt, Limited};
use tokio::time::{sleep, timeout};

use crate::{
    answer::{Answer, content_type, inflated, is_gzip},
    request::{Proof, Representation},
};

/// The API server gives up on a request after a minute, so a longer silence is not its doing.
const SILENCE: Duration = Duration::from_secs(70);
/// An answer that makes no progress for this long is given from the cache, though the link is up.
pub(crate) const STALL: Duration = Duration::from_secs(10);
const MAX_STATUS_BYTES: usize = 64 << 10;

/// Why a request came to nothing.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// Upstream said no, and perhaps when to try again.
    #[error("the control plane answered {}: {}", .0.code, .0.message)]
    Refused(Status, Option<Duration>),
    /// With the time by upstream's clock, if it told.
    #[error("the control plane answered 401")]
    Unauthorized(Option<Timestamp>),
    #[error(transparent)]
    Link(#[from] bothy_link::Error),
    #[error("the control plane's answer broke off: {0}")]
    Broken(String),
    #[error("the control plane's answer cannot be used: {0}")]
    Unusable(#[from] bothy_wire::Error),
    #[error("the answer is larger than the cache")]
    TooLarge,
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status, _) => Some(status.code),
            Self::Unauthorized(_) => Some(401),
            _ => None,
        }
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused(_, retry_after) => *retry_after,
            _ => None,
        }
    }

    /// Whether upstream has ruled on the request itself, so that asking again is of no use.
    pub fn is_verdict(&self) -> bool {
        self.code().is_some_and(|code| code / 100 == 4 && ![401, 408, 410, 429].contains(&code))
    }

    /// Whether upstream cannot go on from the version that it was given.
    pub fn is_bad_version(&self) -> bool {
        matches!(self, Self::Refused(status, _) if status.code == 410 || status.is_from_the_future())
    }

    pub fn silence() -> Self {
        Self::Broken("it fell silent".into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Broken(describe(&error))
    }
}

/// A successful answer that is still arriving.
pub(crate) struct Incoming {
    pub encoding: Encoding,
    pub chunks: BoxStream<'static, io::Result<Bytes>>,
    /// How long a list or an object may pause.
    pub patience: Duration,
}

pub(crate) fn chunks(body: ResponseBody) -> impl Stream<Item = io::Result<Bytes>> {
    body.into_data_stream().map_err(io::Error::other)
}

/// Resolves when a client has waited long enough for a small answer of upstream's.
pub(crate) async fn impatience(link: &Link) {
    tokio::select! {
        () = link.unreachable() => {}
        () = sleep(STALL) => {}
    }
}

pub(crate) async fn get(
    link: &Link,
    proof: &Proof,
    uri: &str,
    accept: &str,
    pace: Pace,
) -> Result<Incoming, Failure> {
    send(link, proof, Request::get(uri).header(ACCEPT, accept), Bytes::new(), pace).await
}

pub(crate) async fn send(
    link: &Link,
    proof: &Proof,
    mut request: http::request::Builder,
    body: Bytes,
    pace: Pace,
) -> Result<Incoming, Failure> {
    // A compressed watch would cost a decompressor's memory for as long as it lasts.
    if pace == Pace::Prompt {
        request = request.header(ACCEPT_ENCODING, "gzip");
    }
    let (credential, request) = match proof {
        Proof::Node => (Credential::Own, request),
        Proof::Token(holder) => {
            (Credential::InRequest, request.header(AUTHORIZATION, &holder.token.header))
        }
    };
    let request = request.header(USER_AGENT, AGENT).body(full(body));
    let request =
        request.map_err(|e| Failure::Refused(Status::new(400, "", e.to_string()), None))?;
    // Boxed, so that a task that is only waiting keeps no room for it.
    let response = timeout(SILENCE, Box::pin(link.send(credential, request, pace))).await;
    let (head, body) = response.map_err(|_| Failure::silence())??.into_parts();
    let (content_type, gzip) = (content_type(&head.headers), is_gzip(&head.headers));
    if head.status == StatusCode::UNAUTHORIZED {
        return Err(Failure::Unauthorized(bothy_link::date(&head.headers)));
    }
    if !head.status.is_success() {
        let body = timeout(SILENCE, Limited::new(body, MAX_STATUS_BYTES).collect()).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default().to_bytes();
        let answer = Answer { status: head.status, content_type: content_type.into(), gzip, body };
        return Err(Failure::Refused(answer.failure(), bothy_link::retry_after(&head.headers)));
    }
    Incoming::new(content_type, inflated(chunks(body), gzip))
}

/// Posts JSON, and returns the answer.
pub(crate) async fn post(
    link: &Link,
    proof: &Proof,
    path: &str,
    body: &serde_json::Value,
) -> Result<Vec<u8>, Failure> {
    let json = Encoding::Json.media_type();
    let request = Request::post(path).header(ACCEPT, json).header(CONTENT_TYPE, json);
    send(link, proof, request, body.to_string().into(), Pace::Prompt).await?.object().await
}

/// Sends a strategic merge patch as the node.
pub(crate) async fn patch(
    link: &Link,
    path: &str,
    body: &serde_json::Value,
) -> Result<(), Failure> {
    let request = Request::patch(path)
        .header(ACCEPT, Representation::METADATA.header(false))
        .header(CONTENT_TYPE, "application/strategic-merge-patch+json");
    send(link, &Proof::Node, request, body.to_string().into(), Pace::Prompt)
        .await?
        .object()
        .await
        .map(drop)
}

/// The UID of the object at `uri`.
pub(crate) async fn uid(link: &Link, proof: &Proof, uri: &str) -> Result<String, Failure> {
    let accept = Representation::METADATA.header(false);
    let answer = get(link, proof, uri, &accept, Pace::Prompt).await?;
    Ok(Meta::of_object(answer.encoding, &answer.object().await?)?.uid.into_owned())
}

impl Incoming {
    pub fn new(
        content_type: &str,
        chunks: BoxStream<'static, io::Result<Bytes>>,
    ) -> Result<Self, Failure> {
        let unknown = || bothy_wire::Error::Malformed(format!("its type is {content_type:?}"));
        Ok(Self {
            encoding: Encoding::of(content_type).ok_or_else(unknown)?,
            chunks,
            patience: SILENCE,
        })
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let chunk =
            timeout(self.patience, self.chunks.next()).await.map_err(|_| Failure::silence())?;
        Ok(chunk.transpose()?)
    }

    /// Reads the answer as one object.
    pub async fn object(mut self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next().await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > bothy_wire::MAX_OBJECT_BYTES {
                return Err(bothy_wire::Error::TooLarge.into());
            }
        }
        Ok(bytes)
    }

    /// Reads the answer as a list, and hands each item to `take` as it arrives.
    pub async fn list(
        mut self,
        mut take: impl FnMut(&Meta, &Bytes) -> Result<(), Failure>,
    ) -> Result<(Shape, ListMeta), Failure> {
        let mut splitter = ListSplitter::new(self.encoding);
        while let Some(chunk) = self.next().await? {
            for item in splitter.push(&chunk)? {
                take(&Meta::of_item(self.encoding, &item)?, &item)?;
            }
            // An answer that is already in memory would otherwise keep every other client waiting.
            tokio::task::yield_now().await;
        }
        Ok(splitter.finish()?)
    }
}
