//! Answers: whole, in pieces, or as watch events.

use std::fmt;
use std::io::Read;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::{HeaderMap, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;

use crate::in_time;

/// A whole answer, as it was sent.
pub struct Reply {
    /// The status code.
    pub status: u16,
    /// The headers.
    pub headers: HeaderMap,
    /// The body, still compressed if it came so.
    pub body: Bytes,
}

impl Reply {
    /// A header's value, or the empty string.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body)
            .unwrap_or_else(|error| panic!("not JSON ({error}): {self:?}"))
    }

    /// The body, decompressed if `Content-Encoding` says that it is gzip.
    pub fn decoded(&self) -> Bytes {
        if self.header("content-encoding") != "gzip" {
            return self.body.clone();
        }
        let mut plain = Vec::new();
        flate2::read::MultiGzDecoder::new(&self.body[..])
            .read_to_end(&mut plain)
            .expect("the body is not gzip");
        plain.into()
    }

    /// Itself if the status is 2xx, or else an error that quotes it.
    pub fn success(self) -> Result<Self> {
        ensure!((200..300).contains(&self.status), "{self:?}");
        Ok(self)
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {}",
            self.status,
            String::from_utf8_lossy(&self.body[..self.body.len().min(2000)])
        )
    }
}

/// An answer whose body is still coming. Dropping it closes the connection.
pub struct Stream {
    /// The status code.
    pub status: u16,
    /// The headers.
    pub headers: HeaderMap,
    body: Incoming,
}

impl Stream {
    pub(crate) fn new(response: Response<Incoming>) -> Self {
        let (head, body) = response.into_parts();
        Self { status: head.status.as_u16(), headers: head.headers, body }
    }

    /// The next piece: `None` at a clean end, an error at a broken one. Safe to cancel.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        in_time("more of a response", self.next_chunk()).await
    }

    /// [`chunk`](Self::chunk), however long it takes.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        let frame = self.body.frame().await.transpose()?;
        Ok(frame.and_then(|frame| frame.into_data().ok()))
    }

    /// Reads the rest.
    pub async fn finish(self) -> Result<Reply> {
        let body = in_time("the end of a response", self.body.collect()).await?.to_bytes();
        Ok(Reply { status: self.status, headers: self.headers, body })
    }
}

/// The events of a JSON watch.
pub struct Watch {
    stream: Stream,
    buffer: Vec<u8>,
}

impl Watch {
    /// Reads an open answer as events, one on each line.
    pub fn new(stream: Stream) -> Self {
        Self { stream, buffer: Vec::new() }
    }

    /// The next event, with `type` and `object`: `None` at a clean end, an error at a broken one. Safe to cancel.
    pub async fn try_next(&mut self) -> Result<Option<Value>> {
        loop {
            if let Some(end) = self.buffer.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.buffer.drain(..=end).collect();
                return Ok(Some(serde_json::from_slice(&line)?));
            }
            let Some(chunk) = self.stream.chunk().await? else {
                ensure!(self.buffer.is_empty(), "the watch ended in the middle of an event");
                return Ok(None);
            };
            self.buffer.extend(chunk);
        }
    }

    /// The next event, which must come. Safe to cancel.
    pub async fn next(&mut self) -> Value {
        self.try_next().await.expect("the watch broke").expect("the watch ended")
    }

    /// Skips to the first event that is wanted.
    pub async fn until(&mut self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        in_time(what, async {
            loop {
                let event = self.next().await;
                if wanted(&event) {
                    return event;
                }
                assert_ne!(event["type"], "ERROR", "while waiting for {what}: {event}");
            }
        })
        .await
    }
}
