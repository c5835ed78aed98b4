//! Checks of the parsers, for the fuzz targets and as tests. See `docs/fuzzing.md`.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used)]

#[path = "../../tests/fuzz/check.rs"]
mod check;
#[path = "../../tests/fuzz/flags.rs"]
mod flags;

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_link::Certificate;
use x509_parser::prelude::{FromDer, X509Certificate, X509CertificationRequest, X509Name};

use self::check::{Check, assert_one_line, text};
use crate::{
    controllers::{
        csr_approver::request::Request, daemon_pods::set::Limit,
        load_balancer_set::selector::Selector,
    },
    flags::Settings,
};

pub const SETTINGS: &[Check] = &[
    (command_line, &[
        b"--controllers=*,-nodepool\n--rest-config-qps=5\n--metrics-addr=[::1]:80\n--leader-elect-lease-duration=1m\0v: 2\nworking-namespace: a\n",
    ]),
    (limit, &[b"10%", b"3"]),
    (selector, &[b"a in (b,),!c,d.io/e>6,f!="]),
];

pub const RECORDS: &[Check] = &[
    (certificate, &[include_bytes!("../../tests/fuzz/seeds/certificate.der")]),
    (request, &[include_bytes!("../../tests/fuzz/seeds/request.der")]),
];

fn command_line(input: &[u8]) {
    flags::check(input, |given| Settings::new(given).map(|settings| settings.warnings));
}

/// A rolling update can always take a step, and a percentage never comes to more than all.
fn limit(input: &[u8]) {
    let Ok(limit) = Limit::parse(&text(input)) else { return };
    assert!(limit.of(7) > 0 && (matches!(limit, Limit::Count(_)) || limit.of(7) <= 7));
}

/// One more term only narrows a selector.
fn selector(input: &[u8]) {
    let (selector, labels) = (text(input), [("a", "b"), ("f", "1")]);
    match Selector::parse(&selector) {
        Ok(_) if selector.trim_ascii().is_empty() => {}
        Ok(_) => {
            assert_eq!(selects(&format!("{selector},a"), &labels), selects(&selector, &labels));
            assert_eq!(selects(&format!("!a,{selector}"), &labels), Some(false));
        }
        Err(why) => assert_one_line(&why),
    }
}

/// What the manager makes of a label selector, if it is one.
pub fn selects(selector: &str, labels: &[(&str, &str)]) -> Option<bool> {
    let labels = labels.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
    Some(Selector::parse(selector).ok()?.matches(&labels))
}

fn organizations(name: &X509Name) -> Vec<String> {
    name.iter_organization().map(|attribute| text(attribute.as_slice())).collect()
}

/// Where x509-parser reads a certificate too, both find the same.
fn certificate(input: &[u8]) {
    let Some(ours) = Certificate::from_der(input) else { return };
    let Ok((_, theirs)) = X509Certificate::from_der(input) else { return };
    // x509-parser leaves out whatever follows the key within its sequence.
    assert!(ours.public_key_info.starts_with(theirs.public_key().raw));
    assert!(ours.organizations.starts_with(&organizations(theirs.subject())));
    if ours.not_after < bothy_link::Timestamp::MAX {
        assert_eq!(ours.not_after.as_second(), theirs.validity().not_after.timestamp());
    }
}

/// A request hides no group from the approver, and has a flaw if x509-parser cannot read it.
fn request(input: &[u8]) {
    let [begin, end] = ["BEGIN", "END"].map(|word| format!("-----{word} CERTIFICATE REQUEST-----"));
    let pem = format!("{begin}\n{}\n{end}\n", BASE64_STANDARD.encode(input));
    let Some(ours) = Request::read(&BASE64_STANDARD.encode(pem)) else { return };
    let Ok((_, theirs)) = X509CertificationRequest::from_der(input) else {
        return assert!(ours.flaw.is_some());
    };
    let theirs = organizations(&theirs.certification_request_info.subject);
    assert!(ours.organizations.starts_with(&theirs));
}

#[test]
fn the_seeds_pass() {
    check::replay(&[SETTINGS, RECORDS]);
}
