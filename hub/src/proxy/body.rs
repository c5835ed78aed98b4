//! A request's body, within limits of size and time.

use std::{
    io,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bothy_daemon::server::{Body, full};
use bothy_wire::Status;
use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use tokio::time::{Instant, timeout_at};

use crate::{answer::streamed, request::Call};

/// The API server's own limit.
const MAX_BYTES: u64 = 3 << 20;
/// A larger body is passed on as it arrives, so that many clients cannot fill the memory.
const MAX_HELD_BYTES: usize = 64 << 10;
const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) enum Received {
    Whole(Bytes),
    /// With the place where a fault of the client's is noted, should one end the body.
    Arriving(Body, Arc<OnceLock<Status>>),
}

impl Received {
    pub fn empty() -> Self {
        Self::Whole(Bytes::new())
    }

    pub fn into_parts(self) -> (Body, Arc<OnceLock<Status>>) {
        match self {
            Self::Whole(bytes) => (full(bytes), Arc::default()),
            Self::Arriving(body, fault) => (body, fault),
        }
    }
}

struct Reader {
    body: Incoming,
    room: u64,
}

impl Reader {
    async fn next(&mut self, deadline: Instant) -> Result<Option<Bytes>, Status> {
        let late = |_| Status::new(408, "Timeout", format!("the body stalled for {TIMEOUT:?}"));
        let Some(frame) = timeout_at(deadline, self.body.frame()).await.map_err(late)? else {
            return Ok(None);
        };
        let frame = frame.map_err(|e| Status::new(400, "BadRequest", format!("bad body: {e}")))?;
        let chunk = frame.into_data().unwrap_or_default();
        self.room = self.room.checked_sub(chunk.len() as u64).ok_or_else(too_large)?;
        Ok(Some(chunk))
    }
}

fn too_large() -> Status {
    let message = format!("the request's body is larger than {} MiB", MAX_BYTES >> 20);
    Status::new(413, "RequestEntityTooLarge", message)
}

pub(super) async fn receive(call: &Call, body: Incoming) -> Result<Received, Status> {
    // What is proxied to a pod or a node is not the API server's to limit.
    let proxied = call.resource().is_some_and(|resource| resource.subresource == "proxy");
    let mut reader = Reader { body, room: if proxied { u64::MAX } else { MAX_BYTES } };
    if reader.body.size_hint().lower() > reader.room {
        return Err(too_large());
    }
    let (mut held, deadline) = (Vec::new(), Instant::now() + TIMEOUT);
    while !proxied && held.len() <= MAX_HELD_BYTES || reader.body.is_end_stream() {
        match reader.next(deadline).await? {
            Some(chunk) => held.extend_from_slice(&chunk),
            None => return Ok(Received::Whole(held.into())),
        }
    }
    let fault = Arc::new(OnceLock::new());
    let rest = stream::try_unfold((reader, fault.clone()), |(mut reader, fault)| async {
        match reader.next(Instant::now() + TIMEOUT).await {
            Ok(chunk) => Ok(chunk.map(|chunk| (chunk, (reader, fault)))),
            Err(status) => Err(io::Error::other(fault.get_or_init(|| status).message.clone())),
        }
    });
    Ok(Received::Arriving(streamed(stream::iter([Ok(held.into())]).chain(rest)), fault))
}
