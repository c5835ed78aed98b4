//! Puts items back into the lists, objects and events that the API server would have written.

use std::fmt::Write;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Encoding, Event, EventType, ListMeta, Result, json::quoted, protobuf};

const INITIAL_EVENTS_END: &str = "k8s.io/initial-events-end";
const CHUNK_BYTES: usize = 32 << 10;

/// What a list has besides its items and version. Views store it, so its fields are a format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    /// The encoding of the list and its items.
    pub encoding: Encoding,
    pub(crate) api_version: String,
    pub(crate) list_kind: String,
    pub(crate) kind: String,
    /// A custom resource, whose JSON has its keys in alphabetical order.
    pub(crate) custom: bool,
}

impl Shape {
    pub(crate) fn new(encoding: Encoding, api_version: String, list_kind: String) -> Self {
        let kind = list_kind.strip_suffix("List").unwrap_or(&list_kind).into();
        Self { encoding, api_version, list_kind, kind, custom: false }
    }

    /// Whether the items are metadata alone.
    pub fn is_metadata(&self) -> bool {
        self.kind == "PartialObjectMetadata"
    }

    /// How a JSON object of `kind` begins.
    fn opening(&self, kind: &str) -> String {
        format!(r#"{{"kind":{},"apiVersion":{},"#, quoted(kind), quoted(&self.api_version))
    }

    /// An object as it appears in a list, where those of built-in kinds do not name their type.
    pub fn item(&self, object: &Bytes) -> Result<Bytes> {
        Ok(match self.encoding {
            Encoding::Protobuf => Bytes::copy_from_slice(protobuf::unwrap(object)?),
            Encoding::Json if self.custom || self.is_metadata() => object.clone(),
            Encoding::Json => match object.strip_prefix(self.opening(&self.kind).as_bytes()) {
                Some(fields) => [b"{", fields].concat().into(),
                None => object.clone(),
            },
        })
    }

    /// An item as it stands alone.
    pub fn object(&self, item: &Bytes) -> Bytes {
        let typed = self.custom || item.starts_with(b"{\"kind\":");
        match (self.encoding, item.strip_prefix(b"{")) {
            (Encoding::Protobuf, _) => protobuf::wrap(&self.api_version, &self.kind, item).into(),
            (Encoding::Json, Some(fields)) if !typed => {
                [self.opening(&self.kind).as_bytes(), fields].concat().into()
            }
            (Encoding::Json, _) => item.clone(),
        }
    }

    /// The frame of an event about `item`.
    pub fn frame(&self, kind: EventType, item: &Bytes) -> Bytes {
        Event { kind, object: self.object(item) }.frame(self.encoding)
    }

    /// The frame of a bookmark, which may be the one that ends a streaming list's initial events.
    pub fn bookmark(&self, version: &str, ends_initial_events: bool) -> Bytes {
        let object = match self.encoding {
            Encoding::Json => {
                let mut meta = serde_json::json!({"resourceVersion": version});
                if ends_initial_events {
                    meta["annotations"] = serde_json::json!({INITIAL_EVENTS_END: "true"});
                }
                format!(r#"{}"metadata":{meta}}}"#, self.opening(&self.kind)).into()
            }
            Encoding::Protobuf => {
                let mut meta = protobuf::message(&[(6, version.as_bytes())]);
                if ends_initial_events {
                    let entry = [(1, INITIAL_EVENTS_END.as_bytes()), (2, b"true")];
                    protobuf::put(&mut meta, 12, &protobuf::message(&entry));
                }
                self.object(&protobuf::message(&[(1, &meta)]).into())
            }
        };
        Event { kind: EventType::Bookmark, object }.frame(self.encoding)
    }

    /// A list of `items`.
    pub fn list(&self, meta: &ListMeta, items: Vec<Bytes>) -> ListBody {
        let (start, items_len, end) = match self.encoding {
            Encoding::Json => {
                let (start, end) = self.json_ends(meta, items.is_empty());
                let len = items.iter().map(|item| item.len() + 1).sum::<usize>().saturating_sub(1);
                (start.into_bytes(), len, end.into_bytes())
            }
            Encoding::Protobuf => {
                let (version, next) = (meta.resource_version.as_bytes(), meta.next_page.as_bytes());
                let mut fields = protobuf::message(&[(1, b""), (2, version), (3, next)]);
                if let Some(count) = meta.remaining_item_count {
                    protobuf::put_number(&mut fields, 4, count);
                }
                let len: usize = items.iter().map(|item| protobuf::field_len(item.len())).sum();
                let whole = protobuf::field_len(fields.len()) + len;
                let mut start = protobuf::envelope_start(&self.api_version, &self.list_kind, whole);
                protobuf::put(&mut start, 1, &fields);
                (start, len, protobuf::ENVELOPE_END.to_vec())
            }
        };
        let remaining = start.len() + items_len + end.len();
        ListBody { encoding: self.encoding, remaining, start, items: items.into_iter(), end }
    }

    fn json_ends(&self, meta: &ListMeta, empty: bool) -> (String, String) {
        let version = format!(r#""resourceVersion":{}"#, quoted(&meta.resource_version));
        let mut paging = String::new();
        if self.custom || !meta.next_page.is_empty() {
            paging = format!(r#","continue":{}"#, quoted(&meta.next_page));
        }
        if let Some(count) = meta.remaining_item_count {
            let _ = write!(paging, r#","remainingItemCount":{count}"#);
        }
        if self.custom {
            let (paging, kind) = (paging.trim_start_matches(','), quoted(&self.list_kind));
            return (
                format!(r#"{{"apiVersion":{},"items":["#, quoted(&self.api_version)),
                format!("],\"kind\":{kind},\"metadata\":{{{paging},{version}}}}}\n"),
            );
        }
        let (open, close) = if empty && self.is_metadata() { ("null", "") } else { ("[", "]") };
        let opening = self.opening(&self.list_kind);
        (
            format!(r#"{opening}"metadata":{{{version}{paging}}},"items":{open}"#),
            format!("{close}}}\n"),
        )
    }
}

/// A list's bytes, made a chunk at a time.
pub struct ListBody {
    encoding: Encoding,
    remaining: usize,
    start: Vec<u8>,
    items: std::vec::IntoIter<Bytes>,
    end: Vec<u8>,
}

impl ListBody {
    /// How many bytes are still to come.
    pub fn remaining(&self) -> usize {
        self.remaining
    }
}

impl Iterator for ListBody {
    type Item = Bytes;

    fn next(&mut self) -> Option<Bytes> {
        let mut chunk = std::mem::take(&mut self.start);
        chunk.reserve(self.remaining.min(CHUNK_BYTES + CHUNK_BYTES / 4));
        while chunk.len() < CHUNK_BYTES {
            let Some(item) = self.items.next() else {
                chunk.append(&mut self.end);
                break;
            };
            match self.encoding {
                Encoding::Protobuf => protobuf::put(&mut chunk, 2, &item),
                Encoding::Json => {
                    chunk.extend_from_slice(&item);
                    chunk.extend((self.items.len() > 0).then_some(b','));
                }
            }
        }
        self.remaining -= chunk.len();
        (!chunk.is_empty()).then(|| chunk.into())
    }
}
