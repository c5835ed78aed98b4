//! Splits a list into its items as it arrives, so that it is never held twice.

use bytes::Bytes;
use serde::Deserialize;

use crate::{
    Encoding, Error, MAX_OBJECT_BYTES, Result, Shape,
    json::{Gatherer, Pause},
    malformed,
    protobuf::{self, MAGIC},
};

/// A list's own metadata.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    /// The version of the collection.
    pub resource_version: String,
    /// The token for the next page, or nothing.
    #[serde(rename = "continue")]
    pub next_page: String,
    /// How many items are on later pages.
    pub remaining_item_count: Option<u64>,
}

/// Takes a list's bytes in chunks of any size. After an error it is of no further use.
pub struct ListSplitter(Splitter);

enum Splitter {
    Json(JsonList),
    Protobuf(ProtobufList),
}

impl ListSplitter {
    /// A splitter for one list.
    pub fn new(encoding: Encoding) -> Self {
        Self(match encoding {
            Encoding::Json => Splitter::Json(JsonList::default()),
            Encoding::Protobuf => Splitter::Protobuf(ProtobufList::default()),
        })
    }

    /// The items that `chunk` completes, each in an allocation of its own size.
    pub fn push(&mut self, chunk: &[u8]) -> Result<Vec<Bytes>> {
        match &mut self.0 {
            Splitter::Json(list) => list.push(chunk),
            Splitter::Protobuf(list) => list.push(chunk),
        }
    }

    /// All but the items, if the bytes were a whole list.
    pub fn finish(self) -> Result<(Shape, ListMeta)> {
        match self.0 {
            Splitter::Json(list) => list.finish(),
            Splitter::Protobuf(list) => list.finish(),
        }
    }
}

#[derive(Default)]
struct JsonList {
    place: Place,
    /// The list without its items.
    shell: Gatherer,
    item: Gatherer,
    item_kind: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Shell,
    BeforeItems,
    Item,
    AfterItem,
    End,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Typed {
    api_version: String,
    kind: String,
}

impl JsonList {
    fn push(&mut self, mut rest: &[u8]) -> Result<Vec<Bytes>> {
        let mut items = Vec::new();
        loop {
            if !matches!(self.place, Place::Shell | Place::Item) {
                rest = rest.trim_ascii_start();
            }
            let Some(next) = rest.first() else { return Ok(items) };
            self.place = match (self.place, next) {
                (Place::Shell, _) => match self.shell.gather(&mut rest)? {
                    Pause::Array if self.at_items() => Place::BeforeItems,
                    Pause::Whole => Place::End,
                    _ => Place::Shell,
                },
                (Place::BeforeItems | Place::AfterItem, b']') => Place::Shell,
                (Place::BeforeItems | Place::Item, _) => match self.item.object(&mut rest)? {
                    Some(item) => {
                        if self.item_kind.is_none() {
                            self.item_kind = Some(serde_json::from_slice::<Typed>(&item)?.kind);
                        }
                        items.push(Bytes::copy_from_slice(&item));
                        Place::AfterItem
                    }
                    None => Place::Item,
                },
                (Place::AfterItem, b',') => {
                    rest = &rest[1..];
                    Place::Item
                }
                (Place::AfterItem | Place::End, _) => return malformed("stray bytes in a list"),
            };
        }
    }

    fn at_items(&self) -> bool {
        let before = self.shell.bytes.strip_suffix(b"\"items\":[");
        matches!(before.and_then(<[u8]>::last), Some(b',' | b'{'))
    }

    fn finish(self) -> Result<(Shape, ListMeta)> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Shell {
            api_version: String,
            kind: String,
            metadata: ListMeta,
            /// Must be there, if only as null, or a Status would pass for an empty list.
            #[serde(rename = "items", deserialize_with = "Option::deserialize")]
            _items: Option<[(); 0]>,
        }
        if self.place != Place::End {
            return Err(Error::Truncated);
        }
        let shell: Shell = serde_json::from_slice(&self.shell.bytes)?;
        let mut shape = Shape::new(Encoding::Json, shell.api_version, shell.kind);
        shape.custom = self.shell.bytes.starts_with(b"{\"apiVersion\"");
        shape.kind = self.item_kind.filter(|kind| !kind.is_empty()).unwrap_or(shape.kind);
        Ok((shape, shell.metadata))
    }
}

#[derive(Default)]
struct ProtobufList {
    pending: Vec<u8>,
    begun: bool,
    /// How much of the message inside the envelope is still to come.
    inside: usize,
    typed: Option<Typed>,
    meta: Option<ListMeta>,
}

impl ProtobufList {
    fn push(&mut self, chunk: &[u8]) -> Result<Vec<Bytes>> {
        let (mut pending, mut items, mut used) = (std::mem::take(&mut self.pending), Vec::new(), 0);
        pending.extend_from_slice(chunk);
        while let Some(len) = self.step(&pending[used..], &mut items)? {
            used += len;
        }
        pending.drain(..used);
        self.pending = pending;
        Ok(items)
    }

    /// Reads one field, if all of it is there, and returns its length.
    fn step(&mut self, bytes: &[u8], items: &mut Vec<Bytes>) -> Result<Option<usize>> {
        if !self.begun {
            let Some(magic) = bytes.get(..MAGIC.len()) else { return Ok(None) };
            protobuf::unwrap(magic)?;
            self.begun = true;
            return Ok(Some(magic.len()));
        }
        let header = match protobuf::header(bytes) {
            Err(Error::Truncated) => return Ok(None),
            header => header?,
        };
        if self.inside == 0 && header.number == 2 {
            self.inside = header.payload_len;
            return Ok(Some(header.len));
        }
        if header.payload_len > MAX_OBJECT_BYTES {
            return Err(Error::TooLarge);
        }
        let len = header.len + header.payload_len;
        if (1..len).contains(&self.inside) {
            return malformed("an item overruns its list");
        }
        let Some(payload) = bytes.get(header.len..len) else { return Ok(None) };
        let text = |number| protobuf::string(payload, number).map(String::from);
        match (self.inside, header.number) {
            (0, 1) => self.typed = Some(Typed { api_version: text(1)?, kind: text(2)? }),
            (_, 1) => {
                self.meta = Some(ListMeta {
                    resource_version: text(2)?,
                    next_page: text(3)?,
                    remaining_item_count: protobuf::number(payload, 4)?,
                });
            }
            (_, 2) => items.push(Bytes::copy_from_slice(payload)),
            _ => {}
        }
        self.inside = self.inside.saturating_sub(len);
        Ok(Some(len))
    }

    fn finish(self) -> Result<(Shape, ListMeta)> {
        match (self.typed, self.meta) {
            (Some(Typed { api_version, kind }), Some(meta))
                if self.inside == 0 && self.pending.is_empty() =>
            {
                if !kind.ends_with("List") {
                    return malformed("not a list");
                }
                Ok((Shape::new(Encoding::Protobuf, api_version, kind), meta))
            }
            _ => Err(Error::Truncated),
        }
    }
}
