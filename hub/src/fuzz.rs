//! Checks of the parsers, for the fuzz targets and as tests. See `docs/fuzzing.md`.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used)]

#[path = "../../tests/fuzz/check.rs"]
pub(crate) mod check;

use std::net::IpAddr;

use bothy_wire::{Encoding, Field, Message, Value};
use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, HeaderValue, Request,
    header::{ACCEPT, HOST},
    uri::Authority,
};

use self::check::{Check, halves, text};
use crate::{
    cache::{Slot, events},
    filter::{self, fields::LABELS},
    pool::{report::Report, roster::Roster},
    ports::{browser, netlink, owner},
    request::{Accept, Call, Caller, Query, Resource, Target, Token},
    share::Selection,
    view::ViewKey,
};

pub const WIRE: &[Check] = &[(filter::fuzz::chain, filter::fuzz::OBJECTS)];

pub const REQUESTS: &[Check] = &[
    (request, &[
        b"GET /api/v1/namespaces/a/pods?watch=1&resourceVersion=007&labelSelector=a%3Db&timeoutSeconds=9\naccept: application/vnd.kubernetes.protobuf;q=0.5, */*\naccept-encoding: gzip\nuser-agent: kubelet/v1",
        b"GET /apis/a.io/v1/kilns?limit=5&continue=x&resourceVersion=7&resourceVersionMatch=Exact&fieldSelector=metadata.name%3Da\naccept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        b"POST /api/v1/namespaces/a/serviceaccounts/b%20c/token?x=1\nauthorization: Bearer a.b\nupgrade: h2c\nimpersonate-user: a",
    ]),
    (headers, &[
        b"host: localhost:10261\norigin: http://localhost:10261\nsec-fetch-site: none",
        b"host: [::1]:80\nretry-after: 7\ndate: Sat, 26 Dec 2026 21:00:00 GMT",
        b"host: 127.0.0.1",
    ]),
    (token, &[br#"{"sub":"system:serviceaccount:n:a","aud":["api"],"exp":4e9,"kubernetes.io":{"namespace":"n","serviceaccount":{"uid":"s"},"pod":{"name":"web","uid":"p"}}}"#]),
    (neighbour, &[
        br#"{"online":true,"digest":7,"pods":{"noted":{"n/web":{"uid":"u","addresses":["10.0.0.1","::1"],"written":5}},"complete_at":9}}"#,
        br#"{"data":{"enable-leader-election":"true","leaders":"a/10.0.0.1","members":"b/::2,","pool-scoped-metadata":"/v1/services"}}"#,
    ]),
    (selectors, &[b"a in (1, 2),!x.io/b\0metadata.name==web,spec.type!=NodePort"]),
];

pub const RECORDS: &[Check] = &[
    (queued_event, &[b"7\0{\"method\":\"POST\",\"path\":\"/e\",\"content_type\":\"a\",\"subject\":\"\"}\nbody\n"]),
    (kernel, &[
        b"0: 0100007F:2815 0100007F:9C40 01 00000000:00000000 00:00000000 00000000 1000 0 4242",
        b"0: 00000000000000000000000001000000:2815 0000000000000000FFFF00000100007F:0001 04 0 0 0 0 0 1",
        b"\x05\0\x01\0a\0\0\0\x08\0\x02\0abcd",
    ]),
];

const NODE: &str = "node:edge";

fn header_lines(lines: &[u8]) -> HeaderMap {
    let header = |line: &[u8]| {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        let value = HeaderValue::from_bytes(value[1..].trim_ascii()).ok()?;
        Some((HeaderName::from_bytes(name).ok()?, value))
    };
    lines.split(|byte| *byte == b'\n').filter_map(header).collect()
}

fn call(method: &str, uri: &str, headers: HeaderMap) -> Option<Call> {
    let mut head = Request::builder().method(method).uri(uri).body(()).ok()?.into_parts().0;
    head.headers = headers;
    Call::new(head, Caller::Node(NODE.into())).ok()
}

/// What the hub asks upstream means what its client asked, and a client's text stays within its
/// own words of a stored name.
fn request(input: &[u8]) {
    let whole = text(input);
    let Some((method, uri)) = whole.lines().next().and_then(|line| line.split_once(' ')) else {
        return;
    };
    let Some(asked) = call(method, uri, header_lines(input)) else { return };
    assert!(asked.client.0.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"'));
    let others = Query::of(&asked.query.others, false).unwrap().others;
    assert_eq!(others, asked.query.others);
    match &asked.target {
        Target::Resource(it) => {
            assert_eq!(
                Target::of(&it.path()),
                Target::Resource(it.object(&it.namespace, &it.name))
            );
        }
        Target::Discovery(path) => assert_eq!(Target::of(path), asked.target),
        Target::Other => {}
    }
    if let Some(slot) = Slot::of_read(&asked, asked.accept.best()) {
        assert_eq!(slot.name.split(' ').count(), 6, "{}", slot.name);
    }
    for form in asked.accept.candidates() {
        let accept = HeaderMap::from_iter([(ACCEPT, form.header(true).parse().unwrap())]);
        assert_eq!(Accept::of(&accept).best(), Some(form));
        let key = ViewKey::of(&asked, form).filter(|key| key.collection.name.is_empty());
        let Some(key) = key else { continue };
        assert_eq!(key.name().split(' ').count(), 7, "{}", key.name());
        assert_eq!(ViewKey::of(&call("GET", &key.uri(""), accept).unwrap(), form), Some(key));
    }
}

/// A host that passes the check for browsers needs no DNS, as the `http` crate reads it.
fn headers(input: &[u8]) {
    let headers = header_lines(input);
    let _ = bothy_link::date(&headers);
    assert!(bothy_link::retry_after(&headers).is_none_or(|pause| pause.as_secs() <= 3600));
    if browser::check(&headers).is_ok() {
        for host in headers.get_all(HOST) {
            let Ok(host) = Authority::try_from(host.as_bytes()) else { continue };
            let name = host.host().trim_matches(['[', ']']);
            assert!(name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok());
        }
    }
}

/// The input is a token, and also a token's claims. No claim spills out of an identity's one word.
fn token(input: &[u8]) {
    use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
    for text in [text(input), format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(input))] {
        let Some(token) = Token::new(&text) else { continue };
        assert_eq!(token.text(), text);
        let _ = token.has_expired();
        let pod = token.pod_identity();
        assert!(pod.is_none_or(|pod| pod.split([':', ' ']).count() == 3));
        assert!(token.identity(Default::default()).bytes().all(|byte| byte.is_ascii_graphic()));
    }
}

/// The input is a label selector and a field selector. They select alike in both encodings.
fn selectors(input: &[u8]) {
    let (labels, fields) = halves(input);
    let Some(selection) = selection(&text(labels), &text(fields)) else { return };
    let [json, protobuf] = [Encoding::Json, Encoding::Protobuf]
        .map(|encoding| selection.has(&service(encoding, &[("a", "1"), ("b", "")])));
    assert_eq!(json, protobuf);
    assert!(!json || selection.name.is_none_or(|name| name == "web"));
}

/// What the hub makes of a label selector, unless it leaves that to upstream.
pub fn selects(selector: &str, labels: &[(&str, &str)]) -> Option<bool> {
    Some(selection(selector, "")?.has(&service(Encoding::Json, labels)))
}

fn selection(labels: &str, fields: &str) -> Option<Selection> {
    let all = ViewKey::all(NODE, Resource::core("services", "", ""));
    Selection::of(&ViewKey { labels: labels.into(), fields: fields.into(), ..all })
}

fn service(encoding: Encoding, labels: &[(&str, &str)]) -> Message {
    let blank = Message::new(encoding, Bytes::new()).blank();
    let (mut service, mut entries) = (blank.clone(), Vec::new());
    service.set(filter::fields::NAME, Value::Text("web"));
    for (key, value) in labels {
        if encoding == Encoding::Json {
            service.set(&[LABELS, &[Field(key, 0)]].concat(), Value::Text(value));
        } else {
            let mut entry = blank.clone();
            entry.set(&[Field("key", 1)], Value::Text(key));
            entry.set(&[Field("value", 2)], Value::Text(value));
            entries.push(Value::Message(entry));
        }
    }
    service.set_all(LABELS, &entries);
    service
}

/// A neighbour's report, and the pool's ConfigMap.
fn neighbour(input: &[u8]) {
    if let Ok(report) = serde_json::from_slice(input).map(Report::vetted) {
        let again: Report = serde_json::from_slice(&serde_json::to_vec(&report).unwrap()).unwrap();
        assert_eq!(again.vetted(), report);
    }
    let map = Message::new(Encoding::Json, Bytes::copy_from_slice(input));
    let roster = Roster::of(&map, true).unwrap();
    assert!(roster.sources("a", None).iter().all(|node| roster.address(node).is_some()));
    assert!(!roster.neighbours("a").contains_key("a"));
}

fn queued_event(input: &[u8]) {
    let (id, value) = halves(input);
    let Some((id, write)) = events::decode(&(text(id), Bytes::copy_from_slice(value))) else {
        return;
    };
    assert_eq!(events::decode(&(id.to_string(), events::encode(&write))), Some((id, write)));
}

/// A line of `/proc/net/tcp`, and netlink's attributes.
fn kernel(input: &[u8]) {
    let _ = (owner::parse(&text(input)), netlink::find(input, 2));
    let attributes = [netlink::attribute(1, input), netlink::attribute(2, input)].concat();
    assert_eq!(netlink::find(&attributes, 2), Some(input));
}

#[test]
fn the_seeds_pass() {
    check::replay(&[WIRE, REQUESTS, RECORDS]);
}
