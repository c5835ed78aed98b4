//! The few requests that enrolment makes, as plain JSON.

use std::time::Duration;

use bothy_daemon::{describe, server::full};
use bothy_link::{AGENT, Credential, Link, Pace, ResponseBody, Settings, State};
use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use http::{
    Method, Request, Response, StatusCode,
    header::{CONTENT_TYPE, USER_AGENT},
};
use http_body_util::{BodyExt, Limited};
use serde_json::Value;
use tokio::time::timeout;
use tokio_util::sync::DropGuard;

use crate::Error;

const TIMEOUT: Duration = Duration::from_secs(60);
/// Etcd holds no larger object.
const MAX_BYTES: usize = 3 << 20;

/// A way to the API server.
pub struct Api {
    link: Link,
    /// Ends a link that was started for this alone.
    _errand: Option<DropGuard>,
}

pub(crate) struct Reply {
    pub status: StatusCode,
    /// The server's clock, in Unix seconds.
    pub date: Option<i64>,
    pub body: Value,
}

impl Reply {
    /// The body of a success.
    pub fn ok(self) -> Result<Value, Error> {
        let message = self.body["message"].as_str().unwrap_or_default();
        let message: String = message.chars().filter(|c| !c.is_control()).take(500).collect();
        let text = format!("the API server answers {}: {message}", self.status);
        match self.status {
            status if status.is_success() => Ok(self.body),
            StatusCode::UNAUTHORIZED => Err(Error::Failed(
                "the API server rejects the credentials (401): they are wrong or expired".into(),
            )),
            StatusCode::FORBIDDEN => Err(Error::Forbidden(text)),
            _ => Err(Error::Failed(text)),
        }
    }
}

impl From<Link> for Api {
    fn from(link: Link) -> Self {
        Self { link, _errand: None }
    }
}

impl Api {
    /// Connects with `config` to the first of `settings`' servers that works.
    pub async fn connect(config: &kube::Config, settings: &Settings) -> Result<Self, Error> {
        let (link, errand) = Link::errand(config, settings.clone())?;
        let mut states = link.state();
        let settled = states.wait_for(|state| matches!(state, State::Up | State::Down(_))).await;
        match settled.map(|state| state.clone()) {
            // Each such try costs a handshake, and the next will hardly fare better.
            Ok(State::Down(cause)) if link.is_refused() => Err(Error::Failed(cause.to_string())),
            Ok(State::Down(cause)) => Err(bothy_link::Error::Down(cause).into()),
            _ => Ok(Self { link, _errand: Some(errand) }),
        }
    }

    /// The object at `path`.
    pub async fn object(&self, path: &str) -> Result<Value, Error> {
        self.call(path, None).await?.ok().map_err(|error| error.within(path))
    }

    /// A GET, or with a `body` a POST.
    pub(crate) fn call<'a>(
        &'a self,
        path: &'a str,
        body: Option<Value>,
    ) -> BoxFuture<'a, Result<Reply, Error>> {
        in_time(async move { read(self.send(path, body, Pace::Prompt).await?).await }).boxed()
    }

    /// Starts the watch at `path`.
    pub(crate) async fn watch(&self, path: &str) -> Result<Events, Error> {
        in_time(async {
            let response = self.send(path, None, Pace::Stream).await?;
            if response.status().is_success() {
                return Ok(Events { body: response.into_body(), buffer: Vec::new() });
            }
            read(response).await?.ok().and(Err(Error::Failed("the watch was refused".into())))
        })
        .await
    }

    async fn send(
        &self,
        path: &str,
        body: Option<Value>,
        pace: Pace,
    ) -> Result<Response<ResponseBody>, Error> {
        let request = Request::builder().uri(path).header(USER_AGENT, AGENT);
        let request = match body {
            None => request.body(full(Bytes::new())),
            Some(body) => request
                .method(Method::POST)
                .header(CONTENT_TYPE, "application/json")
                .body(full(body.to_string())),
        };
        let request = request.map_err(|error| Error::Failed(error.to_string()))?;
        Ok(self.link.send(Credential::Own, request, pace).await?)
    }
}

async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| Error::Unreachable(format!("the API server gave no answer in {TIMEOUT:?}"));
    timeout(TIMEOUT, work).await.map_err(late)?
}

async fn read(response: Response<ResponseBody>) -> Result<Reply, Error> {
    let (head, body) = response.into_parts();
    let date = bothy_link::date(&head.headers).map(|date| date.as_second());
    let body = Limited::new(body, MAX_BYTES).collect().await;
    let body = body.map_err(|error| Error::Unreachable(describe(&*error)))?.to_bytes();
    Ok(Reply { status: head.status, date, body: serde_json::from_slice(&body).unwrap_or_default() })
}

/// The events of a watch.
pub(crate) struct Events {
    body: ResponseBody,
    buffer: Vec<u8>,
}

impl Events {
    /// None once the watch has ended, for whatever reason.
    pub async fn next(&mut self) -> Option<Value> {
        while self.buffer.len() <= MAX_BYTES {
            if let Some(end) = self.buffer.iter().position(|&byte| byte == b'\n') {
                let rest = self.buffer.split_off(end + 1);
                return serde_json::from_slice(&std::mem::replace(&mut self.buffer, rest)).ok();
            }
            let frame = self.body.frame().await?.ok()?;
            self.buffer.extend_from_slice(frame.data_ref()?);
        }
        None
    }
}
