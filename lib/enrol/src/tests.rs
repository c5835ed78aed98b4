//! The pure decisions. Whole enrolments are tested end to end.

use std::{os::unix::fs::PermissionsExt, time::Duration};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use proptest::{prelude::*, test_runner::RngSeed};
use rcgen::{CertificateParams, DnType, KeyPair, PublicKeyData};
use serde_json::json;
use x509_parser::prelude::{FromDer, X509CertificationRequest};

use crate::{
    clock::Reading,
    csr::{PendingKey, judge},
    key::Key,
    plan::{Need, Offer, Reach, Retry, Way, is_vital, way},
    report::{Facts, problem},
    *,
};

const TOKEN: &str = "abcdef.0123456789abcdef";
const DAY: i64 = 86_400;
/// The first of January 2030.
const T: i64 = 1_893_456_000;

fn request(organizations: &[&str]) -> Request {
    let organizations = organizations.iter().map(|name| name.to_string()).collect();
    Request {
        prefix: "edge".into(),
        subject: Subject { common_name: "system:node:edge".into(), organizations },
        names: Names {
            dns: ["kubernetes".into()].into(),
            ips: ["10.0.0.1", "::1"].map(|ip| ip.parse().unwrap()).into(),
        },
        signer: Request::SERVING_SIGNER,
        purpose: Purpose::Server,
        lifetime: Some(Duration::from_secs(5)),
    }
}

fn dated(not_before: i64, not_after: i64, jitter: u16) -> Certificate {
    let (subject, names) = Default::default();
    Certificate { subject, names, not_before, not_after, public_key: jitter.to_be_bytes().into() }
}

fn policy(threshold: f64) -> Policy {
    Policy { threshold, pause: Duration::ZERO }
}

#[test]
fn another_parser_reads_and_verifies_a_request() {
    let (key, long) = (Key::generate().unwrap(), "g".repeat(300));
    let object = request(&["a", "b", &long]).object("name", &key).unwrap();
    assert_eq!(object["spec"]["expirationSeconds"], 600);
    let pem = BASE64_STANDARD.decode(object["spec"]["request"].as_str().unwrap()).unwrap();
    let der = x509_parser::pem::parse_x509_pem(&pem).unwrap().1.contents;
    let csr = X509CertificationRequest::from_der(&der).unwrap().1;
    csr.verify_signature().unwrap();
    let subject = csr.certification_request_info.subject.to_string();
    assert_eq!(subject, format!("O=a, O=b, O={long}, CN=system:node:edge"));
    let names = format!("{:?}", csr.requested_extensions().unwrap().collect::<Vec<_>>());
    assert!(names.contains("\"kubernetes\"") && names.contains("[10, 0, 0, 1]"), "{names}");
}

#[test]
fn a_request_keeps_its_name_until_its_key_content_or_requester_changes() {
    let [key, other] = [(); 2].map(|()| Key::generate().unwrap());
    let name = request(&["a"]).name(&key, "me");
    assert_eq!(name, request(&["a"]).name(&Key::from_pem(key.pem.as_bytes()).unwrap(), "me"));
    assert_ne!(name, request(&["a"]).name(&other, "me"));
    assert_ne!(name, request(&["b"]).name(&key, "me"));
    assert_ne!(name, request(&["a"]).name(&key, "you"));
}

#[test]
fn only_the_certificate_that_was_asked_for_is_taken() {
    #[expect(deprecated, reason = "it is the provider that the agent uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let [key, other] = [(); 2].map(|()| Key::generate().unwrap());
    let issue = |key: &Key, group: &str, names: &[&str]| {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        let mut params = CertificateParams::new(names).unwrap();
        params.distinguished_name.push(DnType::CommonName, "system:node:edge");
        params.distinguished_name.push(DnType::OrganizationName, group);
        params.not_before = rcgen::date_time_ymd(2030, 1, 1);
        params.not_after = rcgen::date_time_ymd(2030, 1, 11);
        let pem = params.self_signed(&KeyPair::from_pem(&key.pem).unwrap()).unwrap().pem();
        json!({"certificate": BASE64_STANDARD.encode(pem)})
    };
    let all = ["kubernetes", "10.0.0.1", "::1"];
    let condition = |kind| json!({"conditions": [{"type": kind, "reason": "Why"}]});
    for (status, now, expected) in [
        (issue(&key, "a", &all), T, "issued"),
        (issue(&other, "a", &all), T, "not the certificate's"),
        (issue(&key, "system:masters", &all), T, "names O=system:masters"),
        (issue(&key, "a", &all[..2]), T, "lacks"),
        (issue(&key, "a", &all), T + 10 * DAY, "expired at 2030-01-11"),
        (issue(&key, "a", &all), T - DAY, "starts at 2030-01-01"),
        (json!({"certificate": "bm9uc2Vuc2U="}), T, "no certificate"),
        (condition("Denied"), T, "was denied (Why)"),
        (condition("Failed"), T, "failed (Why)"),
        (condition("Approved"), T, "has not signed"),
        (json!(null), T, "is not approved"),
    ] {
        let outcome = match judge(&json!({"status": status}), &request(&["a"]), &key, now) {
            Ok(Ok(_)) => "issued".into(),
            Ok(Err(waiting)) => waiting,
            Err(error) => error.to_string(),
        };
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[test]
fn renewal_is_due_by_the_life_that_follows_the_backdating() {
    for (not_before, not_after, obtained, threshold, earliest, latest) in [
        (-300, 1000 * DAY, None, 0.25, 625 * DAY, 750 * DAY),
        (-300, 32, None, 0.25, 20, 24),
        // From a signer that does not backdate.
        (0, 160, None, 0.25, 100, 120),
        // From one that backdates by a day.
        (-DAY, 160, Some(0), 0.25, 100, 120),
        (-300, 100, None, 1.0, 10, 10),
        (50, 0, None, 0.25, 0, 0),
    ] {
        let due = |jitter| policy(threshold).due(&dated(not_before, not_after, jitter), obtained);
        assert_eq!((due(u16::MAX), due(0)), (earliest, latest), "{not_before} to {not_after}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_new_certificate_is_due_neither_at_once_nor_too_late(
        backdated in 0..DAY, life in 20..400 * DAY, threshold in 0.01..=1.0, jitter: u16,
    ) {
        let due = policy(threshold).due(&dated(T - backdated, T + life, jitter), Some(T));
        prop_assert!(T < due && due < T + life);
    }
}

#[test]
fn a_bootstrap_credential_is_used_only_when_the_links_own_cannot_be() {
    use {Reach::*, Way::*};
    for (need, reach, offer, forbidden, expected) in [
        (Need::None, Up, Offer::Old, true, None),
        (Need::None, Silent, Offer::Old, false, None),
        (Need::Renewal, Up, Offer::Old, false, Some(Link)),
        (Need::Renewal, Silent, Offer::Old, false, None),
        (Need::Renewal, Up, Offer::Old, true, Some(Bootstrap)),
        (Need::Renewal, Up, Offer::None, true, Some(Link)),
        (Need::Enrolment, Up, Offer::Old, false, Some(Link)),
        (Need::Enrolment, Silent, Offer::Old, false, Some(Bootstrap)),
        (Need::Enrolment, Refused, Offer::None, false, None),
        (Need::None, Refused, Offer::Old, false, Some(Bootstrap)),
        (Need::None, Up, Offer::Fresh, false, Some(NewAuthority)),
        (Need::Renewal, Silent, Offer::Fresh, false, Some(NewAuthority)),
        (Need::Renewal, Up, Offer::Fresh, false, Some(Link)),
        (Need::Enrolment, Up, Offer::Fresh, false, Some(Link)),
        (Need::None, Refused, Offer::Failed, false, Some(Bootstrap)),
        (Need::Groups, Up, Offer::Old, false, Some(Bootstrap)),
        (Need::Groups, Up, Offer::Fresh, false, Some(Bootstrap)),
        (Need::Groups, Up, Offer::Failed, false, Some(MoreGroups)),
        (Need::Groups, Up, Offer::None, false, Some(MoreGroups)),
        (Need::Groups, Silent, Offer::Old, false, None),
    ] {
        assert_eq!(way(need, reach, offer, forbidden), expected, "{need:?} {reach:?} {offer:?}");
    }
}

#[test]
fn only_the_failure_of_a_vital_try_delays_a_due_renewal() {
    for (need, reach, delays) in [
        (Need::None, Reach::Up, false),
        (Need::Groups, Reach::Up, false),
        (Need::Renewal, Reach::Up, true),
        (Need::None, Reach::Refused, true),
    ] {
        let mut retry = Retry::new();
        retry.after_failure(&Error::Denied(String::new()), is_vital(need, reach));
        retry.at += Duration::from_hours(1);
        assert!(!retry.allows(false));
        assert_eq!(retry.allows(true), !delays, "{need:?} {reach:?}");
    }
}

#[test]
fn an_expiry_is_told_from_a_wrong_clock() {
    let held = dated(T, T + 10 * DAY, 0);
    let (late, expired) = (T + 20 * DAY, "the pass expired at 2030-01-11T00:00:00Z");
    for (local, skew, failure, expected) in [
        (T, None, None, String::new()),
        (T, Some(200), None, String::new()),
        (late, Some(0), None, format!("{expired}; ask")),
        (
            late,
            None,
            None,
            format!("{expired}, unless this machine's clock, which says 2030-01-21, is wrong; ask"),
        ),
        (
            late,
            Some(-19 * DAY),
            None,
            "this machine's clock is 19 days ahead of the API server's".into(),
        ),
        (
            T,
            Some(20 * DAY),
            None,
            format!("this machine's clock is 20 days behind the API server's; {expired}"),
        ),
        (0, Some(T), None, "this machine's clock is 60 years behind the API server's".into()),
        (
            0,
            None,
            None,
            "the pass is not valid until 2030-01-01T00:00:00Z: \
             check this machine's clock, which says 1970-01-01"
                .into(),
        ),
        (
            T,
            None,
            Some("why"),
            "the pass expires at 2030-01-11T00:00:00Z, and has no successor yet; why".into(),
        ),
    ] {
        let (certificate, clock) = (Some(&held), Reading { local, skew });
        let facts =
            Facts { what: "pass", remedy: "ask", certificate, clock, refused: false, failure };
        assert_eq!(problem(&facts).map(|found| found.text).unwrap_or_default(), expected);
    }
}

#[test]
fn tokens_and_pins_have_one_form_and_a_token_never_prints() {
    for bad in ["", "abcdef", "ABCDEF.0123456789abcdef", "abcde.0123456789abcdef0", "é.é"] {
        assert!(bad.parse::<Token>().is_err(), "{bad}");
    }
    let offer = Bootstrap::Token(format!("{TOKEN}\r\n").parse().unwrap(), Trust::default());
    assert!(!format!("{offer} {offer:?}").contains("0123"));
    let hex = "aB".repeat(32);
    assert!(format!("sha256:{hex}").parse::<Pin>().is_ok());
    for bad in [hex.clone(), format!("sha1:{hex}"), format!("sha256:{hex}0"), "sha256:".into()] {
        assert!(bad.parse::<Pin>().is_err(), "{bad}");
    }
}

#[test]
fn cluster_info_counts_only_as_the_token_signed_it() {
    let ca = rcgen::generate_simple_self_signed([]).unwrap();
    let data = BASE64_STANDARD.encode(ca.cert.pem());
    let text =
        format!("clusters:\n- name: ''\n  cluster:\n    certificate-authority-data: {data}\n");
    let sign = |secret: &str, text: &str| {
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, secret.as_bytes());
        let message = format!("e30.{}", BASE64_URL_SAFE_NO_PAD.encode(text));
        format!(
            "e30..{}",
            BASE64_URL_SAFE_NO_PAD.encode(ring::hmac::sign(&key, message.as_bytes()))
        )
    };
    let read = |text: &str, jws: &str| {
        let info = json!({"data": {"kubeconfig": text, "jws-kubeconfig-abcdef": jws}});
        discovery::signed_authority(&info, &TOKEN.parse().unwrap())
    };
    let pin = der::sha256_hex(&ca.signing_key.subject_public_key_info());
    assert_eq!(
        read(&text, &sign(&TOKEN[7..], &text)).unwrap().to_string(),
        format!("sha256:{pin}")
    );
    let nameless = text.replace("name: ''\n  ", "");
    assert!(read(&nameless, &sign(&TOKEN[7..], &nameless)).is_ok(), "as Karmada writes it");
    for jws in [sign("another", &text), sign(&TOKEN[7..], "another"), "e30..".into(), "".into()] {
        assert!(read(&text, &jws).unwrap_err().to_string().contains("not signed"));
    }
    assert!(read("[", &sign(&TOKEN[7..], "[")).unwrap_err().to_string().contains("no CA"));
}

#[tokio::test]
async fn a_pending_key_is_private_and_resumed_unless_it_is_damaged_or_in_use() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("pki/next.key");
    let start = async |held| PendingKey::new(path.clone()).get(held).await.unwrap().public();
    let first = start(None).await;
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
    assert_eq!(start(None).await, first);
    let in_use = Certificate { public_key: first.clone(), ..dated(0, 0, 0) };
    let second = start(Some(&in_use)).await;
    assert_ne!(second, first);
    std::fs::write(&path, "nonsense").unwrap();
    assert_ne!(start(None).await, second);
}
