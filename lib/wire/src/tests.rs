//! Limits and odd input. The end-to-end tests check the splitters against a real API server.

use bytes::Bytes;

use crate::*;

const ITEM: &str = r#"{"metadata":{"name":"a \"}] \\","resourceVersion":"7"},"items":[{}]}"#;

fn list_of(items: &str) -> String {
    format!(
        r#"{{"kind":"PodList","apiVersion":"v1","metadata":{{"resourceVersion":"9"}},"items":[{items}]}}"#
    ) + "\n"
}

fn split(encoding: Encoding, bytes: &[u8], step: usize) -> Result<(Shape, ListMeta, Vec<Bytes>)> {
    let (mut splitter, mut items) = (ListSplitter::new(encoding), Vec::new());
    for chunk in bytes.chunks(step) {
        items.extend(splitter.push(chunk)?);
    }
    splitter.finish().map(|(shape, meta)| (shape, meta, items))
}

#[test]
fn brackets_in_strings_and_nested_items_do_not_split_a_list() {
    let list = list_of(&[ITEM, ITEM].join(","));
    let indented =
        list.replace(",\"", ",\n  \"").replace("},{", "} ,\r\n\t{").replace(":[", ": [ ");
    for (text, step) in [(&list, 1), (&list, 999), (&indented, 1), (&indented, 999)] {
        let (shape, meta, items) = split(Encoding::Json, text.as_bytes(), step).unwrap();
        assert_eq!(items, [ITEM, ITEM]);
        let body = shape.list(&meta, items);
        assert_eq!(body.remaining(), list.len());
        assert_eq!(body.flatten().collect::<Vec<u8>>(), list.as_bytes());
    }
}

#[test]
fn what_is_not_a_whole_list_is_an_error_and_never_an_empty_list() {
    let status = Status::new(500, "InternalError", "no");
    for encoding in [Encoding::Json, Encoding::Protobuf] {
        for bytes in [&status.encode(encoding)[..], b"", b"<html>", b"{}", b"[]"] {
            assert!(split(encoding, bytes, 3).is_err(), "{bytes:?}");
        }
    }
    for items in ["{},", ",{}", "{}{}", "1", "null"] {
        assert!(split(Encoding::Json, list_of(items).as_bytes(), 3).is_err(), "{items}");
    }
    assert!(split(Encoding::Json, (list_of("") + "x").as_bytes(), 3).is_err());
}

#[test]
fn limits_apply_before_the_rest_arrives() {
    let frames = |encoding, bytes: &[u8]| FrameSplitter::new(encoding).push(bytes);
    assert_eq!(frames(Encoding::Protobuf, &[0x7f, 0, 0, 0]), Err(Error::TooLarge));
    assert_eq!(frames(Encoding::Json, &b"{\"a\":".repeat(MAX_DEPTH + 1)), Err(Error::TooDeep));
    let endless = [b"{\"", &vec![b'a'; MAX_OBJECT_BYTES][..]].concat();
    assert_eq!(frames(Encoding::Json, &endless), Err(Error::TooLarge));
    let mut list = protobuf::envelope_start("v1", "PodList", 1 << 30);
    protobuf::put_header(&mut list, 2, MAX_OBJECT_BYTES + 1);
    assert_eq!(ListSplitter::new(Encoding::Protobuf).push(&list), Err(Error::TooLarge));
}

#[test]
fn the_deepest_object_that_the_api_server_takes_is_read_without_recursion() {
    let (open, close) = ("[".repeat(9_999), "]".repeat(9_999));
    let object = format!(r#"{{"metadata":{{"name":"deep"}},"spec":{open}{close}}}"#);
    let frame = Event { kind: EventType::Added, object: object.into() }.frame(Encoding::Json);
    let events = FrameSplitter::new(Encoding::Json).push(&frame).unwrap();
    assert_eq!(Meta::of_object(Encoding::Json, &events[0].object).unwrap().name, "deep");
}

#[test]
fn a_new_version_changes_nothing_else() {
    let changed = Meta::with_version(Encoding::Json, ITEM.as_bytes(), "1234").unwrap();
    assert_eq!(changed, ITEM.replace("\"7\"", "\"1234\""));
    let item = |version: &[u8]| {
        let meta = protobuf::message(&[(1, b"a"), (6, version), (99, b"newer than us")]);
        protobuf::message(&[(1, &meta), (2, b"spec")])
    };
    assert_eq!(Meta::with_version(Encoding::Protobuf, &item(b"7"), "1234").unwrap(), item(b"1234"));
}

#[test]
fn a_status_survives_a_watch_frame() {
    for encoding in [Encoding::Json, Encoding::Protobuf] {
        let status = Status::from_the_future(9, 7);
        let events = FrameSplitter::new(encoding).push(&status.frame(encoding)).unwrap();
        assert_eq!(events[0].kind, EventType::Error);
        assert_eq!(Status::decode(encoding, &events[0].object).unwrap(), status);
    }
}

#[test]
fn a_field_is_as_long_as_predicted() {
    for len in [0, 1, 127, 128, 16_383, 16_384, 1 << 21] {
        assert_eq!(protobuf::message(&[(2, &vec![0; len])]).len(), protobuf::field_len(len));
    }
}

#[test]
fn a_maps_entries_are_the_same_in_both_encodings() {
    let json = Message::new(Encoding::Json, r#"{"labels":{"a":"\"","b":""}}"#.into());
    let protobuf = Bytes::from_static(b"\x0a\x06\x0a\x01a\x12\x01\"\x0a\x05\x0a\x01b\x12\x00");
    for message in [json, Message::new(Encoding::Protobuf, protobuf)] {
        let entries = message.entries(&[Field("labels", 1)]);
        assert_eq!(entries, [("a".into(), "\"".into()), ("b".into(), "".into())]);
        assert_eq!(message.entries(&[Field("absent", 2)]), []);
    }
}
