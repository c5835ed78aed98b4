//! Reads and edits an item by the paths of its fields, alike in protobuf and JSON.
//!
//! An edit changes no byte outside the field that it names, but for protobuf's lengths. What is
//! absent, malformed or of another type reads as empty. The API server repeats only the fields
//! that are lists, so the search for any other ends at the first.

use std::borrow::Cow;

use bytes::Bytes;

use crate::{Encoding, json::quoted, protobuf, spans};

/// A field's name in JSON, and its number in protobuf.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a>(pub &'a str, pub u64);

type Path<'a> = &'a [Field<'a>];

/// An item, or a struct inside one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    encoding: Encoding,
    bytes: Bytes,
}

/// What a field can be set to.
#[derive(Clone, Debug)]
pub enum Value<'a> {
    /// A string.
    Text(&'a str),
    /// An integer that is not negative.
    Number(u64),
    /// A boolean.
    Flag(bool),
    /// A struct.
    Message(Message),
}

impl Message {
    /// The message that an item is.
    pub fn new(encoding: Encoding, bytes: Bytes) -> Self {
        Self { encoding, bytes }
    }

    /// The message in an object that stands alone.
    pub fn of_object(encoding: Encoding, object: &Bytes) -> Self {
        match encoding {
            Encoding::Json => Self::new(encoding, object.clone()),
            Encoding::Protobuf => {
                Self::new(encoding, object.slice_ref(protobuf::unwrap(object).unwrap_or_default()))
            }
        }
    }

    /// `object` with this message in place of its own.
    pub fn into_object(self, object: &Bytes) -> Bytes {
        match object.strip_prefix(protobuf::MAGIC).filter(|_| self.encoding == Encoding::Protobuf) {
            Some(envelope) => {
                let mut envelope = Self::new(self.encoding, object.slice_ref(envelope));
                envelope.set(&[Field("raw", 2)], Value::Message(self));
                [protobuf::MAGIC, &envelope.bytes].concat().into()
            }
            None => self.bytes,
        }
    }

    /// The item.
    pub fn into_bytes(self) -> Bytes {
        self.bytes
    }

    /// A struct with no fields, in the same encoding.
    pub fn blank(&self) -> Self {
        let bytes = if self.encoding == Encoding::Json { &b"{}"[..] } else { b"" };
        Self::new(self.encoding, Bytes::from_static(bytes))
    }

    /// The struct at `path`.
    pub fn get(&self, path: Path) -> Self {
        self.one(path).and_then(|bytes| self.inner(bytes)).unwrap_or_else(|| self.blank())
    }

    /// The structs of a repeated field.
    pub fn each(&self, path: Path) -> Vec<Self> {
        self.all(path).filter_map(|bytes| self.inner(bytes)).collect()
    }

    /// A string.
    pub fn text(&self, path: Path) -> Cow<'_, str> {
        self.one(path).and_then(|bytes| self.decode(bytes)).unwrap_or_default()
    }

    /// The strings of a repeated field.
    pub fn texts(&self, path: Path) -> Vec<Cow<'_, str>> {
        self.all(path).filter_map(|bytes| self.decode(bytes)).collect()
    }

    /// A boolean, if it is set.
    pub fn flag(&self, path: Path) -> Option<bool> {
        let (field, parents) = path.split_last()?;
        match self.encoding {
            Encoding::Json => serde_json::from_slice(self.one(path)?).ok(),
            Encoding::Protobuf => Some(protobuf::number(self.one(parents)?, field.1).ok()?? != 0),
        }
    }

    /// An integer, if it is set. In protobuf a negative one reads as its two's complement.
    pub fn number(&self, path: Path) -> Option<u64> {
        let (field, parents) = path.split_last()?;
        match self.encoding {
            Encoding::Json => serde_json::from_slice(self.one(path)?).ok(),
            Encoding::Protobuf => protobuf::number(self.one(parents)?, field.1).ok()?,
        }
    }

    /// An entry of a map of strings, such as a label.
    pub fn entry(&self, path: Path, key: &str) -> Option<Cow<'_, str>> {
        self.decode(match self.encoding {
            Encoding::Json => self.child(self.one(path)?, Field(key, 0))?,
            Encoding::Protobuf => {
                let part = |entry, number| protobuf::payloads(entry, number).next();
                let has_key = |entry: &_| part(*entry, 1).unwrap_or_default() == key.as_bytes();
                part(self.all(path).find(has_key)?, 2).unwrap_or_default()
            }
        })
    }

    /// The entries of a map of strings.
    pub fn entries(&self, path: Path) -> Vec<(Cow<'_, str>, Cow<'_, str>)> {
        let texts = |(key, value)| Some((self.decode(key)?, self.decode(value)?));
        match self.encoding {
            Encoding::Json => {
                spans::members(self.one(path).unwrap_or_default()).filter_map(texts).collect()
            }
            Encoding::Protobuf => {
                let part = |entry, number| protobuf::bytes(entry, number).ok();
                let pair = |entry| texts((part(entry, 1)?, part(entry, 2)?));
                self.all(path).filter_map(pair).collect()
            }
        }
    }

    /// Each field's number, its value if that is an integer, and its bytes. None in JSON.
    pub fn protobuf_fields(&self) -> Vec<(u64, u64, Bytes)> {
        let fields = protobuf::fields(&self.bytes).flatten();
        let fields = fields.take_while(|_| self.encoding == Encoding::Protobuf);
        let parts = |it: protobuf::Field| {
            (it.number, it.varint.unwrap_or_default(), self.bytes.slice_ref(it.payload))
        };
        fields.map(parts).collect()
    }

    /// The keys of a map, whose values need not be text.
    pub fn keys(&self, path: Path) -> Vec<Cow<'_, str>> {
        let keys: Vec<_> = match self.encoding {
            Encoding::Json => {
                spans::members(self.one(path).unwrap_or_default()).map(|(key, _)| key).collect()
            }
            Encoding::Protobuf => {
                self.all(path).filter_map(|entry| protobuf::bytes(entry, 1).ok()).collect()
            }
        };
        keys.into_iter().filter_map(|key| self.decode(key)).collect()
    }

    /// Sets a field, and makes the structs on the way to it.
    pub fn set(&mut self, path: Path, value: Value) {
        self.put(path, &[value], false);
    }

    /// Sets a repeated field.
    pub fn set_all(&mut self, path: Path, values: &[Value]) {
        if !values.is_empty() || self.all(path).next().is_some() {
            self.put(path, values, true);
        }
    }

    /// Changes an entry that a map of strings has.
    pub fn replace_entry(&mut self, path: Path, key: &str, text: &str) {
        if self.entry(path, key).is_none_or(|old| old == text) {
            return;
        }
        match self.encoding {
            Encoding::Json => self.set(&[path, &[Field(key, 0)]].concat(), Value::Text(text)),
            Encoding::Protobuf => self.edit_each(path, |entry| {
                if entry.text(&[Field("key", 1)]) == key {
                    entry.set(&[Field("value", 2)], Value::Text(text));
                }
            }),
        }
    }

    /// Edits the structs of a repeated field.
    pub fn edit_each(&mut self, path: Path, mut edit: impl FnMut(&mut Self)) {
        self.retain(path, |element| {
            edit(element);
            true
        });
    }

    /// Edits the structs of a repeated field, and keeps those for which `keep` is true.
    pub fn retain(&mut self, path: Path, mut keep: impl FnMut(&mut Self) -> bool) {
        let (mut kept, mut changed) = (Vec::new(), false);
        for before in self.all(path) {
            let Some(mut element) = self.inner(before) else { continue };
            if keep(&mut element) {
                changed |= element.bytes != before;
                kept.push(Value::Message(element));
            } else {
                changed = true;
            }
        }
        if changed {
            self.put(path, &kept, true);
        }
    }

    fn inner(&self, bytes: &[u8]) -> Option<Self> {
        let is_struct = self.encoding == Encoding::Protobuf || bytes.starts_with(b"{");
        is_struct.then(|| Self::new(self.encoding, self.bytes.slice_ref(bytes)))
    }

    fn decode<'a>(&self, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
        match self.encoding {
            Encoding::Json => spans::text(bytes),
            Encoding::Protobuf => str::from_utf8(bytes).ok().map(Cow::Borrowed),
        }
    }

    fn child<'a>(&self, parent: &'a [u8], Field(name, number): Field) -> Option<&'a [u8]> {
        match self.encoding {
            Encoding::Json => spans::member(parent, name).map(|span| &parent[span]),
            Encoding::Protobuf => protobuf::payloads(parent, number).next(),
        }
    }

    fn one(&self, path: Path) -> Option<&[u8]> {
        path.iter().try_fold(&self.bytes[..], |parent, field| self.child(parent, *field))
    }

    fn all<'a>(&'a self, path: Path) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (mut json, mut protobuf) = (None, None);
        match (self.encoding, path) {
            (_, []) => {}
            (Encoding::Json, _) => json = self.one(path).map(spans::elements),
            (Encoding::Protobuf, [parents @ .., Field(_, number)]) => {
                protobuf = self.one(parents).map(|parent| protobuf::payloads(parent, *number));
            }
        }
        std::iter::from_fn(move || match &mut protobuf {
            Some(payloads) => payloads.next(),
            None => json.as_mut()?.next(),
        })
    }

    fn put(&mut self, path: Path, values: &[Value], repeated: bool) {
        let edited = match (path, self.encoding) {
            ([], _) => None,
            ([Field(name, _)], Encoding::Json) => {
                let joined = values.iter().map(Value::json).collect::<Vec<_>>().join(&b',');
                let value = if repeated { [b"[", &joined[..], b"]"].concat() } else { joined };
                spans::with_member(&self.bytes, name, &value)
            }
            ([Field(_, number)], Encoding::Protobuf) => {
                let mut fields = Vec::new();
                values.iter().for_each(|value| value.put(&mut fields, *number));
                protobuf::splice(&self.bytes, *number, &fields).ok()
            }
            ([first, rest @ ..], _) => {
                let mut inner = self.get(&[*first]);
                inner.put(rest, values, repeated);
                return self.set(&[*first], Value::Message(inner));
            }
        };
        if let Some(edited) = edited {
            self.bytes = edited.into();
        }
    }
}

impl Value<'_> {
    fn json(&self) -> Vec<u8> {
        match self {
            Self::Text(text) => quoted(text).into(),
            Self::Number(number) => number.to_string().into(),
            Self::Flag(flag) => flag.to_string().into(),
            Self::Message(message) => message.bytes.to_vec(),
        }
    }

    fn put(&self, out: &mut Vec<u8>, field: u64) {
        match self {
            Self::Text(text) => protobuf::put(out, field, text.as_bytes()),
            Self::Number(number) => protobuf::put_number(out, field, *number),
            Self::Flag(flag) => protobuf::put_number(out, field, (*flag).into()),
            Self::Message(message) => protobuf::put(out, field, &message.bytes),
        }
    }
}
