//! Checks of the parsers, for the fuzz targets and as tests. See `docs/fuzzing.md`.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used)]

#[path = "../../../tests/fuzz/check.rs"]
mod check;

use bytes::Bytes;
use serde_json::{Value as Json, json};

use self::check::Check;
use crate::*;

pub const WIRE: &[Check] = &[
    (list, &[
        br#"{"kind":"PodList","apiVersion":"v1","metadata":{"resourceVersion":"9","continue":"x","remainingItemCount":2},"items":[{"metadata":{"name":"a \"}] \\"},"items":[{}]}, {"a":[1.5,null]}]}"#,
        br#"{"apiVersion":"a.io/v1","items":[{"kind":"Kiln"}],"kind":"Kilns","metadata":{"continue":""}}"#,
        br#"{"kind":"PartialObjectMetadataList","apiVersion":"v1","metadata":{},"items":null}"#,
        b"k8s\0\x0a\x0d\x0a\x02v1\x12\x07PodList\x12\x17\x0a\x0a\x0a\0\x12\x019\x1a\x01x\x20\x02\x12\x05\x0a\x03\x0a\x01a\x12\x02\x0a\0\x1a\0\x22\0",
    ]),
    (watch, &[
        b"{\"type\":\"ADDED\",\"object\":{\"a\":[\"\\\"}\"]}}\n{ \"object\": {}, \"type\": \"BOOKMARK\" }\n",
        b"\0\0\0\x0f\x0a\x05ADDED\x12\x06\x0a\x04k8s\0\0\0\0\x0b\x0a\x05ERROR\x12\x02\x0a\0",
    ]),
    (object, OBJECTS),
    (json_edits, &[br#"{"a":{"b":"c\n","n":7,"f":true},"\"":[{"x":1},"y",{}],"labels":{"k":"v","":""}}"#]),
    (protobuf_edits, &[b"\x0a\x08\x0a\x01a\x10\x07\x1a\x01b\x12\0\x12\x02\x08\x01\x1d1234\x2112345678"]),
];

const OBJECTS: &[&[u8]] = &[
    br#"{"metadata":{"name":"a","namespace":"\u00e9","uid":"u","resourceVersion":"7"},"spec":{}}"#,
    br#"{"kind":"Status","code":504,"reason":"Timeout","message":"Too large resource version"}"#,
    br#"{"spec":{"audiences":["b","a"],"boundObjectRef":{"kind":"Pod","name":"a","uid":"u"}},"status":{"token":"t"}}"#,
    b"k8s\0\x12\x1f\x0a\x06\x0a\x01a\x32\x017\x12\x08\x0a\x01b\x1a\x03\x22\x01u\x1a\x03\x0a\x01t\x22\x03Why\x30\xf8\x03",
];
const ENCODINGS: [Encoding; 2] = [Encoding::Json, Encoding::Protobuf];

/// Sizes of chunks. The first takes the input whole.
fn steps(input: &[u8]) -> [usize; 3] {
    [usize::MAX, 1, 2 + input.len() % 13]
}

fn parse(json: &[u8]) -> Option<Json> {
    serde_json::from_slice(json).ok()
}

fn split(encoding: Encoding, bytes: &[u8], step: usize) -> Option<(Shape, ListMeta, Vec<Bytes>)> {
    let (mut splitter, mut items) = (ListSplitter::new(encoding), Vec::new());
    for chunk in bytes.chunks(step) {
        items.extend(splitter.push(chunk).ok()?);
    }
    splitter.finish().ok().map(|(shape, meta)| (shape, meta, items))
}

/// A list splits alike in any chunks, into the items that serde_json finds, and can be joined again.
fn list(input: &[u8]) {
    for encoding in ENCODINGS {
        let [whole, others @ ..] = steps(input).map(|step| split(encoding, input, step));
        others.iter().for_each(|chunked| assert_eq!(*chunked, whole));
        let Some((shape, meta, items)) = &whole else { continue };
        if let Some(list) = parse(input).filter(|_| encoding == Encoding::Json) {
            let expected = list["items"].as_array().cloned().unwrap_or_default();
            assert_eq!(Vec::from_iter(items.iter().map(|item| parse(item).unwrap())), expected);
        }
        let body = shape.list(meta, items.clone());
        let (promised, joined) = (body.remaining(), Vec::from_iter(body).concat());
        assert_eq!(joined.len(), promised);
        assert_eq!(split(encoding, &joined, usize::MAX), whole);
    }
}

fn events(encoding: Encoding, bytes: &[u8], step: usize) -> Option<Vec<Event>> {
    let (mut splitter, mut events) = (FrameSplitter::new(encoding), Vec::new());
    for chunk in bytes.chunks(step) {
        events.extend(splitter.push(chunk).ok()?);
    }
    splitter.finish().ok().map(|()| events)
}

/// The same for a watch. Any JSON at all survives as an event's object.
fn watch(input: &[u8]) {
    for encoding in ENCODINGS {
        let [whole, others @ ..] = steps(input).map(|step| events(encoding, input, step));
        others.iter().for_each(|chunked| assert_eq!(*chunked, whole));
        let Some(found) = &whole else { continue };
        let joined = Vec::from_iter(found.iter().map(|event| event.frame(encoding))).concat();
        assert_eq!(events(encoding, &joined, usize::MAX), whole);
    }
    if let Some(object) = parse(input) {
        let event = Event { kind: EventType::Added, object: Bytes::copy_from_slice(input) };
        let found = events(Encoding::Json, &event.frame(Encoding::Json), 7).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|event| parse(&event.object))), [Some(object)]);
    }
}

/// Metadata is what serde_json finds, and outlasts a new version and a change of form.
fn object(input: &[u8]) {
    for encoding in ENCODINGS {
        let _ = (TokenRequest::decode(encoding, input), issued_token(encoding, input));
        if let Ok(status) = Status::decode(encoding, input) {
            assert_eq!(Status::decode(encoding, &status.encode(encoding)), Ok(status));
        }
        let Ok(meta) = Meta::of_object(encoding, input) else { continue };
        let shape = Shape::new(encoding, "v1".into(), "PodList".into());
        let item = shape.item(&Bytes::copy_from_slice(input)).unwrap();
        assert_eq!(Meta::of_object(encoding, &shape.object(&item)).unwrap(), meta);
        let json =
            parse(input).filter(|it| encoding == Encoding::Json && it["metadata"].is_object());
        if let Some(json) = &json {
            assert_eq!(meta.name, json["metadata"]["name"].as_str().unwrap_or_default());
        }
        if !meta.resource_version.is_empty() && (json.is_some() || encoding == Encoding::Protobuf) {
            let changed = Meta::with_version(encoding, &item, "12\"").unwrap();
            let expected = Meta { resource_version: "12\"".into(), ..meta };
            assert_eq!(Meta::of_item(encoding, &changed).unwrap(), expected);
        }
    }
}

/// Reading and setting a field give what they give on serde_json's tree.
fn json_edits(input: &[u8]) {
    let mut damaged = Message::new(Encoding::Json, Bytes::copy_from_slice(input));
    let path = [Field("a", 1), Field("b", 1)];
    let _ = (damaged.text(&path), damaged.each(&path[..1]), damaged.entries(&path[..1]));
    damaged.set(&path, Value::Flag(true));

    // Written anew, since the API server repeats no name.
    let Some(tree) = parse(input).filter(Json::is_object) else { return };
    let text = if input.len().is_multiple_of(2) { format!("{tree}") } else { format!("{tree:#}") };
    let (tree, message) =
        (parse(text.as_bytes()).unwrap(), Message::new(Encoding::Json, text.into()));
    for outer in names(&tree) {
        for inner in names(&tree[outer]) {
            let path = [Field(outer, 0), Field(inner, 0)];
            assert_reads(&message, &path, &tree[outer][inner]);
            let (mut edited, mut expected) = (message.clone(), tree.clone());
            edited.set_all(&path, &[Value::Text("\"\\"), Value::Number(7)]);
            if !expected[outer].is_object() {
                expected[outer] = json!({});
            }
            expected[outer][inner] = json!(["\"\\", 7]);
            assert_eq!(parse(&edited.into_bytes()), Some(expected));
        }
        assert_reads(&message, &[Field(outer, 0)], &tree[outer]);
    }
}

fn names(tree: &Json) -> impl Iterator<Item = &str> {
    let keys = tree.as_object().into_iter().flat_map(|map| map.keys());
    keys.take(3).map(String::as_str).chain(["absent"])
}

fn assert_reads(message: &Message, path: &[Field], expected: &Json) {
    assert_eq!(message.text(path), expected.as_str().unwrap_or_default());
    assert_eq!((message.number(path), message.flag(path)), (expected.as_u64(), expected.as_bool()));
    let elements = || expected.as_array().into_iter().flatten();
    assert_eq!(message.texts(path), Vec::from_iter(elements().filter_map(Json::as_str)));
    let structs = message.each(path).into_iter().map(|it| parse(&it.into_bytes()).unwrap());
    assert!(structs.eq(elements().filter(|it| it.is_object()).cloned()));
    let entries = expected.as_object().into_iter().flatten();
    let entries = entries.filter_map(|(key, value)| Some((key.into(), value.as_str()?.into())));
    assert_eq!(message.entries(path), Vec::from_iter(entries));
}

/// What is set can be read, and no other field changes. A malformed message stays as it is.
fn protobuf_edits(input: &[u8]) {
    let others = |bytes: &[u8], number| -> Option<Vec<Vec<u8>>> {
        let all: Vec<_> = protobuf::fields(bytes).collect::<Result<_>>().ok()?;
        Some(all.iter().filter(|it| it.number != number).map(|it| it.whole.into()).collect())
    };
    let message = Message::new(Encoding::Protobuf, Bytes::copy_from_slice(input));
    for path in [[1, 1], [1, 2], [2, 1], [3, 900]].map(|path| path.map(|number| Field("", number)))
    {
        let _ = (message.number(&path), message.entries(&path), message.entry(&path[..1], "a"));
        let mut edited = message.clone();
        edited.set(&path, Value::Text("new"));
        let Some(outside) = others(input, path[0].1) else {
            assert_eq!(edited, message);
            continue;
        };
        let beside = |it: &Message| others(&it.get(&path[..1]).into_bytes(), path[1].1);
        assert_eq!(beside(&edited), beside(&message));
        assert!(beside(&message).is_none() || edited.texts(&path) == ["new"]);
        assert_eq!(others(&edited.into_bytes(), path[0].1), Some(outside));
    }
}

#[test]
fn the_seeds_pass() {
    check::replay(&[WIRE]);
}
