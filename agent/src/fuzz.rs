//! Checks of the parsers, for the fuzz targets and as tests. See `docs/fuzzing.md`.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used)]

#[path = "../../tests/fuzz/check.rs"]
mod check;
#[path = "../../tests/fuzz/flags.rs"]
mod flags;

use bothy_api::{
    autonomy::{Autonomy, DURATION},
    daemon_set::{self, Record},
    ota::Action,
    pools,
    quantity::Quantity,
    static_set,
};
use bothy_enrol::{Bootstrap, Pin, Token, Trust};
use bothy_flags::values;
use bothy_link::Server;

use self::check::{Check, assert_one_line, halves, text};
use crate::{flags::Settings, member::document::Document, node, works::fuzz as works};

pub const REQUESTS: &[Check] = &[
    (upgrade_route, &[b"/openyurt.io/v1/namespaces/a/pods/web-1.b/imagepull"]),
    (
        join_token,
        &[br#"{"jointoken":"abcdef.0123456789abcdef"}"#, b"\xef\xbb\xbfabcdef.0123456789abcdef\n"],
    ),
];

pub const SETTINGS: &[Check] = &[
    (command_line, &[
        b"--node-name=edge\n--server-addr\nhttps://a:6443/p,https://[::1]\n--join-token=abcdef.0123456789abcdef\n--discovery-token-unsafe-skip-ca-verification\n-v2\n--cache-size-limit=1.5Gi",
        b"--cluster-name=site\n--karmada-kubeconfig=a\n--controllers=*,-execution\n--kube-api-qps=1e3\n--resync-period=1h30m\n--cluster-lease-renew-interval-fraction=0.25\n--metrics-bind-address=:80",
        b"--node-name=edge\0node-kubeconfig: a\nworking_mode: cloud\nenable-dummy-if: off\nallowed-users: [0, 1]\njoin-token: abcdef.0123456789abcdef\n",
    ]),
    (number, &[b"-0x_1f", b"017", b"1h30.5m1\xc2\xb5s", b"1.5Gi", b"+12e-3", b"100m"]),
    (address, &[b"[::ffff:1.2.3.4]:80", b"localhost:1", b" https://a.io:6443/b/ "]),
    (annotation, &[
        b"order.bothy.dev/n.web\0{\"namespace\":\"n\",\"name\":\"web\",\"manifest\":\"web\",\"action\":\"Stage\"}",
        b"daemon.bothy.dev/n.a\0{\"namespace\":\"n\",\"name\":\"a\",\"phase\":\"Failed\",\"tries\":1}",
        b"a\0-a, b,*",
    ]),
];

pub const DOCUMENTS: &[Check] = &[
    (works::work, works::WORKS),
    (works::manifest, works::MANIFESTS),
    (kubeconfig, &[b"current-context: a\ncontexts: [{name: a, context: {cluster: b, user: c}}]\nclusters: [{name: b, cluster: {server: d}}]\nusers: [{name: c, user: {client-certificate-data: YQ==, client-key-data: YQ==}}]"]),
];

/// The names in a route are safe to put in a path.
fn upgrade_route(input: &[u8]) {
    let path = text(input);
    let Some((action, namespace, pod)) = Action::of(&path) else { return };
    assert_eq!(action.path(namespace, pod), path);
    assert_eq!([namespace, pod].map(bothy_daemon::escape), [namespace, pod]);
}

/// A token is read as it was written, and never shown.
fn join_token(input: &[u8]) {
    let text = text(input);
    if let Ok(token) = text.parse::<Token>() {
        assert!(text.contains(&token.expose()) && !values::quoted(&text).contains(&token.expose()));
    }
    match node::token::parse(input, &Trust::default()) {
        Ok(Bootstrap::Token(token, _)) => assert_eq!(token.expose().parse(), Ok(token)),
        Ok(other) => panic!("{other:?}"),
        Err(why) => assert!(!why.contains("0123456789abcdef"), "{why}"),
    }
}

fn command_line(input: &[u8]) {
    flags::check(input, |given| Settings::new(given).map(|settings| settings.warnings));
}

/// A number is read as it is written again. The two readers of quantities agree.
fn number(input: &[u8]) {
    let text = text(input);
    if let Ok(whole) = values::integer(&text) {
        let (sign, size) = (if whole < 0 { "-" } else { "" }, whole.unsigned_abs());
        for written in [format!("{size}"), format!("0{size:o}"), format!("{size:#x}")] {
            assert_eq!(values::integer(&format!("{sign}{written}")), Ok(whole));
        }
    }
    if let Ok(length) = values::nanoseconds(&text) {
        assert_eq!(values::nanoseconds(&format!("{length}ns")), Ok(length));
    }
    let Ok(quantity) = text.parse::<Quantity>() else { return };
    assert_eq!(quantity.to_string().parse::<Quantity>().unwrap(), quantity);
    if let Ok(bytes) = values::bytes(&text) {
        // One rounds towards zero, and the other away from it.
        assert!(bytes.abs_diff(quantity.units()) <= 1, "{bytes} {quantity}");
    }
}

fn address(input: &[u8]) {
    let text = text(input);
    if let Ok(Some(address)) = values::listener(&text) {
        assert_eq!(values::listener(&address.to_string()), Ok(Some(address)));
    }
    if let Ok(server) = text.parse::<Server>() {
        assert_eq!(server.to_string().parse::<Server>().unwrap(), server);
    }
    if let Ok(pin) = format!("sha256:{text:0<64}").parse::<Pin>() {
        assert_eq!(pin.to_string().parse(), Ok(pin));
    }
}

/// The input is a key and a value. What is read from an annotation is written the same.
fn annotation(input: &[u8]) {
    let (key, value) = halves(input);
    let (key, value) = (text(key), text(value));
    for order in static_set::orders([(&*key, &*value)]) {
        let written = serde_json::to_string(&order).unwrap();
        assert_eq!(static_set::orders([(&*key, &*written)]), [order]);
    }
    if let Some(record) = Record::read(&key, &value) {
        assert_eq!(Record::read(&key, &serde_json::to_string(&record).unwrap()), Some(record));
    }
    assert!(value.contains(daemon_set::revision_in(&value)));
    assert!(!pools::listens(&value, &key) || value.contains(&key) || value.contains('*'));
    match Autonomy::of(|name| (name == DURATION).then_some(&value)) {
        Ok(autonomy) => assert!(!matches!(autonomy, None | Some(Autonomy::Seconds(..=0)))),
        Err(why) => assert_one_line(&why),
    }
}

/// A kubeconfig is still one when its certificate has been replaced.
fn kubeconfig(input: &[u8]) {
    let Ok(document) = Document::parse(input, None) else { return };
    let _ = document.proof();
    let renewed = document.clone().renewed(&document, false);
    let again = Document::parse(renewed.as_bytes(), None);
    assert!(
        again.is_ok_and(|again| again.proof().is_ok() == document.proof().is_ok()),
        "{renewed}"
    );
}

#[test]
fn the_seeds_pass() {
    check::replay(&[REQUESTS, SETTINGS, DOCUMENTS]);
}
