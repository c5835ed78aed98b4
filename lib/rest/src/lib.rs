//! Requests with deadlines, whose objects stay text until someone needs them.
//!
//! kube's typed lists and watches fail as a whole on one object that they cannot parse.

pub mod lease;
mod limiter;

use std::{sync::LazyLock, time::Duration};

use bothy_daemon::describe;
use bothy_wire::{Encoding, Meta};
use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::{
    Method, Request,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, RETRY_AFTER},
};
use kube::core::Status;
use prometheus_client::metrics::{counter::Counter, family::Family};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use tokio::time::{sleep, timeout};

pub use bothy_daemon::escape;
pub use limiter::Limiter;

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const TERSE_METADATA: &str =
    "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";

/// Above the API server's own limit of a minute, so that its explanation arrives first.
const DEADLINE: Duration = Duration::from_secs(70);
/// A page of large Works takes long on a slow link, whose death is noticed by other means.
const PAGE_DEADLINE: Duration = Duration::from_secs(1800);
const PAGE: usize = 250;

/// The requests of every client, by method and status. Any success counts as 200.
pub static REQUESTS: LazyLock<Family<[(&str, String); 2], Counter>> =
    LazyLock::new(Family::default);

/// Why a request failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The HTTP status, or 0 if no answer came.
    pub code: u16,
    /// The server's explanation, or ours.
    pub message: String,
    /// The pause that the server asked for.
    pub retry_after: Option<Duration>,
}

/// What a request returns.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error that no server sent.
    pub fn other(message: impl ToString) -> Self {
        Self { code: 0, message: message.to_string(), retry_after: None }
    }
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        let seconds = status.details.map_or(0, |details| details.retry_after_seconds);
        Self { code: status.code, message: status.message, retry_after: pause(seconds) }
    }
}

fn pause(seconds: u32) -> Option<Duration> {
    (seconds > 0).then(|| Duration::from_secs(seconds.min(300).into()))
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => (*status).into(),
            kube::Error::Service(cause) => Self::other(describe(&*cause)),
            other => Self::other(describe(&other)),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::other(format!("unreadable JSON: {error}"))
    }
}

/// Turns "not found" into `None`.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error { code: 404, .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// How much of each object an answer is to hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// All of it.
    Whole,
    /// Its `metadata`.
    Metadata,
}

/// A way to write.
#[derive(Clone, Copy)]
pub enum Verb {
    /// POST.
    Create,
    /// PUT.
    Replace,
    /// A JSON merge patch.
    Merge,
    /// A strategic merge patch, which edits a built-in kind's lists item by item.
    Strategic,
    /// Server-side apply.
    Apply,
    /// DELETE.
    Delete,
}

impl Verb {
    fn request(self, path: &str) -> http::request::Builder {
        let (method, content) = match self {
            Self::Create => (Method::POST, JSON),
            Self::Replace => (Method::PUT, JSON),
            Self::Merge => (Method::PATCH, "application/merge-patch+json"),
            Self::Strategic => (Method::PATCH, "application/strategic-merge-patch+json"),
            Self::Apply => (Method::PATCH, "application/apply-patch+yaml"),
            Self::Delete => (Method::DELETE, JSON),
        };
        Request::builder().method(method).uri(path).header(CONTENT_TYPE, content)
    }
}

/// Which object a write has left, and at which version.
pub struct Written {
    /// Its UID.
    pub uid: String,
    /// Its resourceVersion.
    pub version: String,
}

/// A part of a listing.
#[derive(Deserialize)]
pub struct Page {
    /// Where the listing stands.
    pub metadata: PageMeta,
    /// Null in an empty list of metadata.
    pub items: Option<Vec<Box<RawValue>>>,
}

/// The metadata of a [`Page`].
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageMeta {
    /// The version of the whole listing.
    pub resource_version: String,
    /// The token for the next page; empty after the last.
    #[serde(default, rename = "continue")]
    pub next: String,
    /// How many objects follow, if the server says.
    pub remaining_item_count: Option<usize>,
}

/// The type of a watch's event.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub enum Change {
    /// The object came.
    Added,
    /// It changed.
    Modified,
    /// It went.
    Deleted,
    /// Only the version moved.
    Bookmark,
    /// The watch failed.
    Error,
}

/// An event of a watch.
#[derive(Deserialize)]
pub struct Event {
    /// What happened.
    #[serde(rename = "type")]
    pub change: Change,
    /// To what.
    pub object: Box<RawValue>,
}

/// A client of one cluster.
#[derive(Clone)]
pub struct Rest(kube::Client, Limiter);

impl Rest {
    /// A client with no rate limit.
    pub fn new(client: kube::Client) -> Self {
        Self(client, Limiter::default())
    }

    /// Makes every request wait its turn. The wait does not count against its deadline.
    pub fn limited(self, limiter: &Limiter) -> Self {
        Self(self.0, limiter.clone())
    }

    /// Reads what is at `path`.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.exchange(Request::get(path).header(ACCEPT, JSON), Vec::new(), DEADLINE).await
    }

    /// Sends `body` to `path`.
    pub async fn write<T: DeserializeOwned>(
        &self,
        verb: Verb,
        path: &str,
        body: &impl Serialize,
        answer: Detail,
    ) -> Result<T> {
        let accept = if answer == Detail::Whole { JSON } else { METADATA };
        self.exchange(
            verb.request(path).header(ACCEPT, accept),
            serde_json::to_vec(body)?,
            DEADLINE,
        )
        .await
    }

    /// Like `write`, with the smallest answer there is: metadata in protobuf.
    pub async fn write_tersely(
        &self,
        verb: Verb,
        path: &str,
        body: &impl Serialize,
    ) -> Result<Written> {
        let request = verb.request(path).header(ACCEPT, TERSE_METADATA);
        let request = request.body(serde_json::to_vec(body)?.into()).map_err(Error::other)?;
        self.1.wait().await;
        counted(request.method().clone(), DEADLINE, async {
            let (head, body) = self.0.send(request).await?.into_parts();
            written(&head, &body.collect_bytes().await?)
        })
        .await
    }

    /// Creates an object in `collection`, and before it its namespace if that is missing.
    pub async fn create(&self, collection: &str, object: &Value) -> Result<Value> {
        let attempt = || self.write(Verb::Create, collection, object, Detail::Metadata);
        match (attempt().await, object["metadata"]["namespace"].as_str()) {
            (Err(Error { code: 404, .. }), Some(name)) => {
                let labels = json!({"karmada.io/system": "true"});
                let namespace = json!({"metadata": {"name": name, "labels": labels}});
                let made = self.write::<Value>(
                    Verb::Create,
                    "/api/v1/namespaces",
                    &namespace,
                    Detail::Metadata,
                );
                match made.await {
                    Ok(_) | Err(Error { code: 409, .. }) => attempt().await,
                    Err(error) => {
                        let message =
                            format!("cannot create the missing namespace {name}: {error}");
                        Err(Error { message, ..error })
                    }
                }
            }
            (result, _) => result,
        }
    }

    /// Reads one page of a listing.
    pub async fn page(&self, path: &str, detail: Detail) -> Result<Page> {
        let accept = if detail == Detail::Whole { JSON } else { METADATA_LIST };
        self.exchange(Request::get(path).header(ACCEPT, accept), Vec::new(), PAGE_DEADLINE).await
    }

    /// Shows `each` every object of a consistent listing, and returns its resourceVersion.
    /// `path` ends in `?` or `&`.
    pub async fn list(
        &self,
        path: &str,
        detail: Detail,
        mut each: impl FnMut(&RawValue) -> Result<()>,
    ) -> Result<String> {
        // Only answers above 128 KiB are compressed, and metadata takes many objects to get there.
        let limit = if detail == Detail::Whole { PAGE } else { PAGE * 10 };
        let mut query = format!("{path}limit={limit}");
        loop {
            let Page { metadata, items } = self.page(&query, detail).await?;
            items.iter().flatten().try_for_each(|item| each(item))?;
            if metadata.next.is_empty() {
                return Ok(metadata.resource_version);
            }
            query = format!("{path}limit={limit}&continue={}", escape(&metadata.next));
        }
    }

    /// The events after `cursor`, for about `span`. `path` ends in `?` or `&`.
    pub async fn watch(
        &self,
        path: &str,
        cursor: &str,
        span: Duration,
    ) -> Result<impl Stream<Item = Result<Event>> + use<>> {
        self.events(path.into(), JSON, cursor, span).await
    }

    /// Like `watch`, in the smallest form there is: an object is a table of one row, with
    /// only its resourceVersion and the cells that kubectl shows.
    pub async fn watch_versions(
        &self,
        path: &str,
        cursor: &str,
        span: Duration,
    ) -> Result<impl Stream<Item = Result<Event>> + use<>> {
        self.events(format!("{path}includeObject=None&"), TABLE, cursor, span).await
    }

    async fn events(
        &self,
        path: String,
        accept: &'static str,
        cursor: &str,
        span: Duration,
    ) -> Result<impl Stream<Item = Result<Event>> + use<>> {
        let (cursor, seconds) = (escape(cursor), span.as_secs());
        let request = Request::get(format!(
            "{path}watch=true&allowWatchBookmarks=true&resourceVersion={cursor}&timeoutSeconds={seconds}"
        ));
        // A compressed watch has one gzip member for each event, and the decoder stops after one.
        let request = request.header(ACCEPT, accept).header(ACCEPT_ENCODING, "identity");
        let request = request.body(Vec::new()).map_err(Error::other)?;
        self.1.wait().await;
        let body = counted(Method::GET, DEADLINE, self.0.request_stream(request)).await?;
        Ok(body.lines().take_until(sleep(span + DEADLINE)).map(|line| {
            let line = line.map_err(|error| Error::other(describe(&error)))?;
            let event: Event = serde_json::from_str(&line)?;
            match event.change {
                Change::Error => Err(serde_json::from_str::<Status>(event.object.get())?.into()),
                _ => Ok(event),
            }
        }))
    }

    async fn exchange<T: DeserializeOwned>(
        &self,
        request: http::request::Builder,
        body: Vec<u8>,
        deadline: Duration,
    ) -> Result<T> {
        let request = request.body(body).map_err(Error::other)?;
        self.1.wait().await;
        let text =
            counted(request.method().clone(), deadline, self.0.request_text(request)).await?;
        Ok(serde_json::from_str(&text)?)
    }
}

fn written(head: &http::response::Parts, body: &[u8]) -> Result<Written> {
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let encoding = header(CONTENT_TYPE).and_then(Encoding::of).unwrap_or(Encoding::Json);
    if head.status.is_success() {
        let meta = Meta::of_object(encoding, body).map_err(Error::other)?;
        return Ok(Written { uid: meta.uid.into(), version: meta.resource_version.into() });
    }
    // A proxy's refusal is no Status.
    let message = bothy_wire::Status::decode(encoding, body)
        .map_or_else(|_| String::from_utf8_lossy(body).trim().into(), |status| status.message);
    let retry_after = header(RETRY_AFTER).and_then(|seconds| pause(seconds.parse().ok()?));
    Err(Error { code: head.status.as_u16(), message, retry_after })
}

async fn counted<T, E: Into<Error>>(
    method: Method,
    deadline: Duration,
    request: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let answer = timeout(deadline, request).await.map_err(silence);
    let answer = answer.and_then(|answer| answer.map_err(Into::into));
    let code = match answer.as_ref().map_or_else(|error| error.code, |_| 200) {
        0 => "<error>".into(),
        code => code.to_string(),
    };
    REQUESTS.get_or_create(&[("code", code), ("method", method.to_string())]).inc();
    answer
}

fn silence(_: tokio::time::error::Elapsed) -> Error {
    Error::other("the API server did not answer in time")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terse_refusal_keeps_its_code_cause_and_pause_whoever_sent_it() {
        let status = bothy_wire::Status::new(429, "TooManyRequests", "slow down");
        let forms = [Encoding::Protobuf, Encoding::Json];
        let forms = forms.map(|encoding| (encoding.media_type(), status.encode(encoding)));
        for (media_type, body) in forms.into_iter().chain([("text/plain", "slow down\n".into())]) {
            let head = http::Response::builder().status(429).header(CONTENT_TYPE, media_type);
            let (head, ()) = head.header(RETRY_AFTER, "7").body(()).unwrap().into_parts();
            let Error { code, message, retry_after } = written(&head, &body).err().unwrap();
            assert_eq!((code, &*message, retry_after), (429, "slow down", pause(7)));
        }
    }
}
