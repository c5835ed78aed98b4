//! Checks of the parsers, for the fuzz targets and as tests. See `docs/fuzzing.md`.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used)]

#[path = "../../tests/fuzz/check.rs"]
mod check;

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Request};
use serde_json::Value;

use self::check::{Check, assert_one_line, halves, text};
use crate::{
    MAX_MESSAGE, Release,
    cri::grpc,
    journal::{self, Journal},
    logins, pod,
    probe::{Action, Probe},
};

pub const WIRE: &[Check] = &[(grpc_answer, &[b"\0\0\0\0\x02\x08\x01", b"no%20such%0Aimage"])];

pub const DOCUMENTS: &[Check] = &[
    (manifest, &[
        b"apiVersion: v1\nkind: Pod\nmetadata: {name: web, annotations: {bothy.dev/release: a}}\nspec:\n  volumes: [{name: v, image: {reference: 'b:1'}}]\n  containers:\n  - name: web\n    image: r.io:5000/web\n    volumeMounts: [{name: v}]\n    ports: [{name: http, containerPort: 0120}]\n    readinessProbe: {httpGet: {path: '/a b?c', port: http, httpHeaders: [{name: a, value: b}]}}\n",
        br#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"},"spec":{"initContainers":[{"name":"a","image":"a@sha256:0","imagePullPolicy":"Always","env":[{"name":"A","value":"b"}],"startupProbe":{"exec":{"command":["$(A) $$ $(B"]},"periodSeconds":1}}]}}"#,
    ]),
    (probe_path, &[b"/healthz?a=%20&b"]),
    (registry_logins, &[b"r.io:5000/a/b\0{\"auths\":{\"https://*.io:5000/v2/a\":{\"auth\":\"YTpi\"},\"index.docker.io\":{\"username\":\"a\"}}}"]),
];

pub const RECORDS: &[Check] = &[(journal, &[
    br#"{"set":{"namespace":"n","name":"web"},"manifest":"web","mode":420,"guard":true,"current":{"hash":"a","text":"{}"},"target":{"version":{"hash":"b","text":""},"phase":"Verifying","starts":1},"failures":[],"repairs":1}"#,
])];

/// A body is taken only if it is exactly one frame, and a failure's text fits in a line.
fn grpc_answer(input: &[u8]) {
    let framed =
        |message: &[u8]| [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat();
    if let Ok(message) = grpc::unframe(&Bytes::copy_from_slice(input)) {
        assert_eq!(framed(&message.into_bytes()), input);
    }
    assert_eq!(grpc::unframe(&framed(input).into()).unwrap().into_bytes(), input);
    let Ok(value) = HeaderValue::from_bytes(input) else { return };
    let mut headers = HeaderMap::new();
    headers.insert("grpc-status", HeaderValue::from_static("5"));
    headers.insert("grpc-message", value);
    let message = grpc::status(&headers).unwrap_err().message;
    assert_one_line(&message);
    assert!(message.chars().count() <= MAX_MESSAGE);
}

/// The form of a manifest that pulls nothing is the same pod, and does pull nothing.
fn manifest(input: &[u8]) {
    let text = text(input);
    let parsed = match pod::parse(&text) {
        Ok(parsed) => parsed,
        Err(why) => return assert_one_line(&why),
    };
    let (set, hash) = (pod::name(&parsed), pod::hash(&parsed));
    let names =
        |pod: &Value| Vec::from_iter(pod::images(&pod["spec"]).into_iter().map(|it| it.name));
    if let Some(offline) = pod::without_pulls(&text) {
        let offline = pod::parse(&offline).unwrap();
        assert_eq!((&pod::name(&offline), &pod::hash(&offline)), (&set, &hash));
        assert_eq!(names(&offline), names(&parsed));
        assert!(
            !pod::containers(&offline["spec"])
                .any(|(it, _)| pod::always_pulls(&offline["spec"], it))
        );
    }
    let release = Release { set, hash, text, retry: String::new() };
    let _ = crate::check::release(&release, Duration::from_secs(60));
    for (container, _) in pod::containers(&parsed["spec"]) {
        let _ = ["startupProbe", "readinessProbe"].map(|field| Probe::read(container, field));
    }
}

/// A probe can send whatever path a manifest gives it.
fn probe_path(input: &[u8]) {
    let container = serde_json::json!({"probe": {"httpGet": {"port": 80, "path": text(input)}}});
    let probe = Probe::read(&container, "probe").unwrap().unwrap();
    let Action::Http { path, .. } = probe.action else { panic!("{probe:?}") };
    assert!(Request::get(&path).body(()).is_ok(), "{path:?}");
}

/// The input is an image and Docker's configuration. No login goes to a registry that it does not name.
fn registry_logins(input: &[u8]) {
    let (image, configuration) = halves(input);
    logins::for_image(configuration, &text(image));
    if !logins::for_image(configuration, "elsewhere.example/a").is_empty() {
        let plain = serde_json::from_slice::<Value>(configuration).unwrap().to_string();
        assert!(plain.contains("elsewhere.example") || plain.contains('*'));
    }
}

/// The input is a journal's body. It counts only under its sum, and names no file outside the directory.
fn journal(input: &[u8]) {
    let body = text(input);
    let sum = journal::sum(&body);
    assert_eq!(Journal::decode(&format!("{sum}\n{body} ")), None);
    let Some(journal) = Journal::decode(&format!("{sum}\n{body}")) else { return };
    assert!(!journal.manifest.contains('/') && !journal.status().manifest.starts_with('.'));
    assert_eq!(Journal::decode(&journal.encode().unwrap()), Some(journal));
}

#[test]
fn the_seeds_pass() {
    check::replay(&[WIRE, DOCUMENTS, RECORDS]);
}
