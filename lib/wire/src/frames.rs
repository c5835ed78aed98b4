//! Splits a watch into its events, and writes them.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Encoding, Error, MAX_OBJECT_BYTES, Result, json::Gatherer, malformed, protobuf};

/// What an event says of its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventType {
    /// It is new to the watch.
    Added,
    /// It changed.
    Modified,
    /// It is gone, or no longer selected.
    Deleted,
    /// Nothing but how far the watch has come.
    Bookmark,
    /// The object is a Status, and the watch is over.
    Error,
}

impl EventType {
    fn name(self) -> &'static str {
        match self {
            Self::Added => "ADDED",
            Self::Modified => "MODIFIED",
            Self::Deleted => "DELETED",
            Self::Bookmark => "BOOKMARK",
            Self::Error => "ERROR",
        }
    }

    fn named(name: &str) -> Result<Self> {
        let all = [Self::Added, Self::Modified, Self::Deleted, Self::Bookmark, Self::Error];
        all.into_iter().find(|t| t.name() == name).map_or_else(|| malformed("unknown event"), Ok)
    }
}

/// One event of a watch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// What happened.
    pub kind: EventType,
    /// To which object, in the form that stands alone.
    pub object: Bytes,
}

impl Event {
    /// The event as the API server would write it.
    pub fn frame(&self, encoding: Encoding) -> Bytes {
        let name = self.kind.name().as_bytes();
        match encoding {
            Encoding::Json => {
                [b"{\"type\":\"", name, b"\",\"object\":", &self.object, b"}\n"].concat().into()
            }
            Encoding::Protobuf => {
                let extension = protobuf::field_len(self.object.len());
                let len = protobuf::field_len(name.len()) + protobuf::field_len(extension);
                let mut frame = Vec::with_capacity(4 + len);
                frame.extend_from_slice(&(len as u32).to_be_bytes());
                protobuf::put(&mut frame, 1, name);
                protobuf::put_header(&mut frame, 2, extension);
                protobuf::put(&mut frame, 1, &self.object);
                frame.into()
            }
        }
    }

    fn from_json(frame: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Frame<'a> {
            r#type: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        let frame: Frame = serde_json::from_slice(frame)?;
        let object = Bytes::copy_from_slice(frame.object.get().as_bytes());
        Ok(Self { kind: EventType::named(frame.r#type)?, object })
    }

    fn from_protobuf(frame: &[u8]) -> Result<Self> {
        let object = Bytes::copy_from_slice(protobuf::bytes(protobuf::bytes(frame, 2)?, 1)?);
        Ok(Self { kind: EventType::named(protobuf::string(frame, 1)?)?, object })
    }
}

/// Takes a watch's bytes in chunks of any size, and holds no memory between frames. After an error
/// it is of no further use.
pub struct FrameSplitter {
    encoding: Encoding,
    json: Gatherer,
    pending: Vec<u8>,
}

impl FrameSplitter {
    /// A splitter for one watch.
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, json: Gatherer::default(), pending: Vec::new() }
    }

    /// The events that `chunk` completes.
    pub fn push(&mut self, mut chunk: &[u8]) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        if self.encoding == Encoding::Json {
            while let Some(frame) = self.json.object(&mut chunk)? {
                events.push(Event::from_json(&frame)?);
            }
            return Ok(events);
        }
        self.pending.extend_from_slice(chunk);
        let mut rest = self.pending.as_slice();
        while let Some((len, after)) = rest.split_first_chunk() {
            let len = u32::from_be_bytes(*len) as usize;
            if len > MAX_OBJECT_BYTES {
                return Err(Error::TooLarge);
            }
            let Some((frame, after)) = after.split_at_checked(len) else { break };
            events.push(Event::from_protobuf(frame)?);
            rest = after;
        }
        if !events.is_empty() {
            self.pending = rest.to_vec();
        }
        Ok(events)
    }

    /// Fails if the bytes ended inside a frame.
    pub fn finish(self) -> Result<()> {
        let whole = self.pending.is_empty() && self.json.bytes.is_empty();
        whole.then_some(()).ok_or(Error::Truncated)
    }
}
