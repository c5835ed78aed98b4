//! Objects, lists and watch events of either encoding, in a shape that can be compared.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{Api, JSON, PROTOBUF, Reply, Stream, protobuf};

/// Adds to a path's query.
pub fn with(path: &str, query: &str) -> String {
    format!("{path}{}{query}", if path.contains('?') { '&' } else { '?' })
}

/// What kubelet accepts. Custom resources come as JSON all the same.
pub const PREFER_PROTOBUF: &str = "application/vnd.kubernetes.protobuf, application/json";
/// What to accept for each encoding.
pub const ENCODINGS: [&str; 2] = [JSON, PREFER_PROTOBUF];

/// What a client accepts for lists, and for single objects and watches.
pub struct Form {
    /// For lists.
    pub list: &'static str,
    /// For single objects and watches.
    pub object: &'static str,
}

/// Metadata alone, in JSON.
pub const METADATA_JSON: Form = Form {
    list: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
    object: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
};

/// The last is what client-go's metadata client sends.
pub const FORMS: [Form; 4] = [
    Form { list: JSON, object: JSON },
    Form { list: PREFER_PROTOBUF, object: PREFER_PROTOBUF },
    METADATA_JSON,
    Form {
        list: "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,\
            application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
        object: "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,\
            application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
    },
];

#[derive(Clone, PartialEq)]
enum Content {
    /// Less `apiVersion` and `kind`, which a list's items may lack.
    Json(Value),
    Protobuf(Vec<u8>),
}

/// An object in either encoding.
#[derive(Clone, PartialEq)]
pub struct Object {
    /// `apiVersion/kind`, if the object names them itself.
    pub kind: Option<String>,
    /// Its name, without a namespace.
    pub name: String,
    /// Its resourceVersion.
    pub version: String,
    content: Content,
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn kind_of(value: &Value) -> Option<String> {
    Some(format!("{}/{}", value["apiVersion"].as_str()?, value["kind"].as_str()?))
}

fn json_values(value: &Value, path: &[(&str, usize)]) -> Vec<String> {
    match (value, path) {
        (Value::Array(items), _) => items.iter().flat_map(|item| json_values(item, path)).collect(),
        (Value::Object(fields), [(name, _), rest @ ..]) => {
            let named = fields.iter().filter(|(key, _)| key == name || *name == "*");
            named.flat_map(|(_, value)| json_values(value, rest)).collect()
        }
        (Value::Bool(flag), []) => vec![u8::from(*flag).to_string()],
        (Value::Number(number), []) => vec![number.to_string()],
        _ => vec![string(value)],
    }
}

impl Object {
    fn from_json(mut value: Value) -> Self {
        let (kind, metadata) = (kind_of(&value), &value["metadata"]);
        let (name, version) = (string(&metadata["name"]), string(&metadata["resourceVersion"]));
        value.as_object_mut().unwrap().retain(|key, _| key != "apiVersion" && key != "kind");
        Self { kind, name, version, content: Content::Json(value) }
    }

    fn from_message(kind: Option<String>, message: &[u8]) -> Self {
        let (name, version) = (protobuf::text(message, &[1, 1]), protobuf::text(message, &[1, 6]));
        Self { kind, name, version, content: Content::Protobuf(message.into()) }
    }

    fn from_envelope(body: &[u8]) -> Self {
        let (kind, message) = protobuf::open(body);
        Self::from_message(Some(kind), message)
    }

    /// A whole body, or what etcd holds, which lacks the version.
    pub fn decode(value: &[u8]) -> Self {
        match value.first() {
            Some(b'{') => Self::from_json(serde_json::from_slice(value).unwrap()),
            _ => Self::from_envelope(value),
        }
    }

    /// A digest of all but its kind and version.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        match &self.content {
            Content::Json(value) => {
                let mut value = value.clone();
                value["metadata"]["resourceVersion"] = Value::Null;
                value.sort_all_objects();
                value.to_string().hash(&mut hasher);
            }
            Content::Protobuf(message) => {
                protobuf::other_fields(message, 1).hash(&mut hasher);
                protobuf::other_fields(protobuf::field(message, &[1]), 6).hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    /// Without its kind, so that it is the same from a list as from a watch.
    pub fn bare(self) -> Self {
        Self { kind: None, ..self }
    }

    /// Every value at a path of JSON names and protobuf numbers, through lists too. `*` is any name.
    /// Flags come as 0 or 1, and empty texts are left out.
    pub fn values(&self, path: &[(&str, usize)]) -> Vec<String> {
        let mut values = match &self.content {
            Content::Json(value) => json_values(value, path),
            Content::Protobuf(message) => protobuf::values(message, path),
        };
        values.retain(|value| !value.is_empty());
        values
    }

    fn annotated(&self, key: &str) -> bool {
        match &self.content {
            Content::Json(value) => value["metadata"]["annotations"][key] == "true",
            Content::Protobuf(message) => protobuf::repeated(protobuf::field(message, &[1]), 12)
                .into_iter()
                .any(|pair| pair == protobuf::message(&[(1, key.as_bytes()), (2, b"true")])),
        }
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = match &self.content {
            Content::Json(value) => format!("{} B of JSON", value.to_string().len()),
            Content::Protobuf(message) => format!("{} B of protobuf", message.len()),
        };
        write!(
            f,
            "{}@{} ({}, {size})",
            self.name,
            self.version,
            self.kind.as_deref().unwrap_or("-")
        )
    }
}

/// Two are equal whatever their versions, which move with every write to a shared cluster.
#[derive(Debug)]
pub struct List {
    /// As the header gave it.
    pub content_type: String,
    /// `apiVersion/kind`.
    pub kind: String,
    /// Its resourceVersion.
    pub version: String,
    /// The continue token.
    pub next: String,
    /// In the order in which they came.
    pub items: Vec<Object>,
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        (&self.content_type, &self.kind, self.next.is_empty(), &self.items)
            == (&other.content_type, &other.kind, other.next.is_empty(), &other.items)
    }
}

impl List {
    /// Decodes an answer, which must be 200.
    pub fn of(reply: &Reply) -> Self {
        assert_eq!(reply.status, 200, "{reply:?}");
        let (content_type, body) = (reply.header("content-type").to_owned(), reply.decoded());
        if content_type.starts_with(PROTOBUF) {
            let (kind, list) = protobuf::open(&body);
            let items = protobuf::repeated(list, 2).into_iter();
            let items = items.map(|item| Object::from_message(None, item)).collect();
            let (version, next) = (protobuf::text(list, &[1, 2]), protobuf::text(list, &[1, 3]));
            return Self { content_type, kind, version, next, items };
        }
        let mut list: Value = serde_json::from_slice(&body).unwrap();
        // An empty metadata list has null for its items.
        let items = list.get_mut("items").expect("a list has items").as_array_mut();
        let items = items.map(std::mem::take).unwrap_or_default();
        Self {
            content_type,
            kind: kind_of(&list).expect("a list has a kind"),
            version: string(&list["metadata"]["resourceVersion"]),
            next: string(&list["metadata"]["continue"]),
            items: items.into_iter().map(Object::from_json).collect(),
        }
    }

    /// The items' names.
    pub fn names(&self) -> Vec<&str> {
        self.items.iter().map(|item| item.name.as_str()).collect()
    }

    /// The path of the page that follows this one.
    pub fn next_page(&self, path: &str) -> String {
        let escaped: String = self.next.bytes().map(|byte| format!("%{byte:02X}")).collect();
        with(path, &format!("continue={escaped}"))
    }
}

/// One page, or why none came.
pub async fn try_list(api: &Api, path: &str, accept: &str) -> Result<List> {
    Ok(List::of(&api.request("GET", path).header("accept", accept).try_send().await?.success()?))
}

/// One page, which must come.
pub async fn list(api: &Api, path: &str, accept: &str) -> List {
    let list = try_list(api, path, accept).await;
    list.unwrap_or_else(|error| panic!("listing {path} as {accept}: {error:#}"))
}

/// A single object.
pub async fn read(api: &Api, path: &str, accept: &str) -> Object {
    let reply = api.request("GET", path).header("accept", accept).send().await;
    assert_eq!(reply.status, 200, "getting {path} as {accept}: {reply:?}");
    if reply.header("content-type").starts_with(PROTOBUF) {
        Object::from_envelope(&reply.body)
    } else {
        Object::from_json(reply.json())
    }
}

/// What a watch tells.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// `ADDED`, `MODIFIED`, `DELETED`, `BOOKMARK` or `ERROR`.
    pub change: String,
    /// For a bookmark only a version, and for an error a Status.
    pub object: Object,
}

impl Event {
    /// As in `ADDED a`.
    pub fn summary(&self) -> String {
        format!("{} {}", self.change, self.object.name)
    }

    /// Whether this is the bookmark after a streaming list's items.
    pub fn ends_initial_events(&self) -> bool {
        self.change == "BOOKMARK" && self.object.annotated("k8s.io/initial-events-end")
    }

    /// Whether this is the 410 that makes a client list again.
    pub fn is_expiry(&self) -> bool {
        self.change == "ERROR"
            && match &self.object.content {
                Content::Json(status) => status["code"] == 410,
                // The code is the last field: number 6, with 410 as a varint.
                Content::Protobuf(status) => status.ends_with(&[0x30, 0x9a, 0x03]),
            }
    }
}

/// A watch in either encoding.
pub struct Events {
    /// As the header gave it.
    pub content_type: String,
    stream: Stream,
    buffer: Vec<u8>,
    /// How much of the buffer is known to hold no end of line.
    searched: usize,
}

impl Events {
    /// A watch that must be accepted.
    pub async fn open(api: &Api, path: &str, accept: &str) -> Self {
        let opened = Self::try_open(api, path, accept).await.unwrap();
        opened.unwrap_or_else(|refusal| panic!("watching {path} as {accept}: {refusal:?}"))
    }

    /// The watch, or the answer that refused it.
    pub async fn try_open(api: &Api, path: &str, accept: &str) -> Result<Result<Self, Reply>> {
        let request = api.request("GET", &with(path, "watch=true")).header("accept", accept);
        let stream = request.try_stream().await?;
        if stream.status != 200 {
            return Ok(Err(stream.finish().await?));
        }
        let content_type = stream.headers["content-type"].to_str()?.into();
        Ok(Ok(Self { content_type, stream, buffer: Vec::new(), searched: 0 }))
    }

    /// Lists from the cache and watches from there, as an informer does.
    pub async fn after_list(api: &Api, path: &str, accept: &str) -> Self {
        let version = list(api, &with(path, "resourceVersion=0"), accept).await.version;
        Self::open(api, &with(path, &format!("resourceVersion={version}")), accept).await
    }

    /// `None` at a clean end, an error at a broken one. Safe to cancel.
    pub async fn try_next(&mut self) -> Result<Option<Event>> {
        loop {
            let protobuf = self.content_type.starts_with(PROTOBUF);
            if let Some(event) = if protobuf { self.take_frame() } else { self.take_line() } {
                return Ok(Some(event));
            }
            let Some(chunk) = self.stream.chunk().await? else {
                ensure!(self.buffer.is_empty(), "the watch ended in the middle of an event");
                return Ok(None);
            };
            self.buffer.extend_from_slice(&chunk);
        }
    }

    /// The next event, which must come.
    pub async fn next(&mut self) -> Event {
        self.try_next().await.expect("the watch broke").expect("the watch ended")
    }

    /// So many events, none of them an error.
    pub async fn take(&mut self, count: usize) -> Vec<Event> {
        let mut events = Vec::new();
        while events.len() < count {
            let event = self.next().await;
            assert_ne!(event.change, "ERROR", "after {events:?}; a 410: {}", event.is_expiry());
            events.push(event);
        }
        events
    }

    /// The next events must be these, in any order.
    pub async fn expect(&mut self, summaries: &[&str]) {
        let mut seen: Vec<_> =
            self.take(summaries.len()).await.iter().map(Event::summary).collect();
        let mut wanted = summaries.to_vec();
        seen.sort();
        wanted.sort_unstable();
        assert_eq!(seen, wanted);
    }

    fn take_line(&mut self) -> Option<Event> {
        let from = std::mem::replace(&mut self.searched, self.buffer.len());
        let end = from + self.buffer[from..].iter().position(|&byte| byte == b'\n')?;
        let mut event: Value = serde_json::from_slice(&self.buffer[..end]).unwrap();
        self.buffer.drain(..=end);
        self.searched = 0;
        let object = Object::from_json(event["object"].take());
        Some(Event { change: string(&event["type"]), object })
    }

    fn take_frame(&mut self) -> Option<Event> {
        let end = 4 + u32::from_be_bytes(*self.buffer.first_chunk()?) as usize;
        let frame = self.buffer.get(4..end)?;
        let object = Object::from_envelope(protobuf::field(frame, &[2, 1]));
        let event = Event { change: protobuf::text(frame, &[1]), object };
        self.buffer.drain(..end);
        Some(event)
    }
}
