use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_api::{
    heartbeat::{BEAT_PREFIX, Beat, CHALLENGE, DELEGATED, MAX_BEAT_BYTES, TAINT, WATCHED},
    node_pool::keys::APPLIED,
    pools::NODE_POOL,
};
use bothy_link::passport::{Passport, provider};
use k8s_openapi::jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, date_time_ymd,
};
use rustls::{pki_types::PrivateKeyDer, sign::CertifiedKey};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    lease::{Beats, Lease},
    marks,
    verdict::{self, Freshness, Refusal::*},
};
use crate::cache::{Node, Pool};

fn at(seconds: i64) -> Timestamp {
    // In June 2030.
    Timestamp::new(1_907_000_000 + seconds, 123_456_789).unwrap()
}

fn read<T: DeserializeOwned>(object: &Value) -> T {
    serde_json::from_value(object.clone()).unwrap()
}

fn patched(object: &Value, patch: &Value) -> Value {
    let mut object = object.clone();
    json_patch::merge(&mut object, patch);
    object
}

fn node(name: &str, pool: &str, taints: Value) -> Value {
    let metadata = json!({"name": name, "resourceVersion": "1", "labels": {NODE_POOL: pool}});
    json!({"metadata": metadata, "spec": {"taints": taints}})
}

fn lease(renewed: &str) -> Value {
    json!({"metadata": {"uid": "u", "resourceVersion": "7"}, "spec": {"renewTime": renewed}})
}

fn authority() -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A heartbeat of `a` for the voucher `b`, from the holder of such a certificate.
fn signed(issuer: &CertifiedIssuer<KeyPair>, name: &str, group: &str, until: i32) -> Beat {
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.distinguished_name.push(DnType::OrganizationName, group);
    params.distinguished_name.push(DnType::CommonName, format!("system:node:{name}"));
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
    params.not_after = date_time_ymd(until, 1, 1);
    let der = params.signed_by(&key, issuer).unwrap().der().clone();
    let certificates = vec![BASE64_STANDARD.encode(&der)];
    let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
    let key = CertifiedKey::from_der(vec![der], key, &provider()).unwrap().into();
    let beat = Beat { node: "a".into(), certificates, ..Beat::default() };
    let (scheme, signature) =
        Passport { key, authorities: vec![] }.sign(&beat.message("b")).unwrap();
    Beat { scheme, signature: BASE64_STANDARD.encode(signature), ..beat }
}

#[test]
fn only_a_small_and_whole_heartbeat_is_read() {
    let with = |field: &str, value| patched(&json!(Beat::default()), &json!({field: value}));
    assert!(verdict::read(&with("newer", json!(1)).to_string()).is_ok());
    for text in [
        String::new(),
        "{}".into(),
        "[".repeat(10_000),
        with("scheme", json!(65_536)).to_string(),
        with("certificates", json!(vec![""; 6])).to_string(),
        with("node", json!("a".repeat(MAX_BEAT_BYTES))).to_string(),
    ] {
        assert_eq!(verdict::read(&text), Err(Unreadable), "{text:.80}");
    }
}

#[test]
fn a_node_vouches_only_for_another_of_its_pool_that_is_in_service() {
    let pool: Pool = read(&json!({"metadata": {"name": "north"}}));
    let taint = |key: &str| json!([{"key": key, "effect": "NoExecute"}]);
    let plain = |name, pool| Some(node(name, pool, json!([])));
    for (node, vouchers_pool, pool, expected) in [
        (plain("a", "north"), "north", Some(&pool), Ok(())),
        (
            Some(node("a", "north", taint("node.kubernetes.io/unreachable"))),
            "north",
            Some(&pool),
            Ok(()),
        ),
        (
            Some(node("a", "north", taint("node.kubernetes.io/out-of-service"))),
            "north",
            Some(&pool),
            Err(Off),
        ),
        (plain("a", "north"), "north", None, Err(Stranger)),
        (plain("a", "south"), "north", Some(&pool), Err(Stranger)),
        (plain("a", "north"), "south", Some(&pool), Err(Stranger)),
        (plain("a", ""), "", None, Err(Stranger)),
        (plain("b", "north"), "north", Some(&pool), Err(Stranger)),
        (None, "north", Some(&pool), Err(Stranger)),
    ] {
        let voucher = read(&plain("b", vouchers_pool).unwrap());
        let outcome = verdict::admit(node.as_ref().map(read::<Node>).as_ref(), &voucher, pool);
        assert_eq!(outcome, expected, "{node:?} by a node of {vouchers_pool}");
    }
}

#[test]
fn a_heartbeat_needs_its_nodes_own_signature_of_every_part() {
    let (issuer, nodes) = (authority(), "system:nodes");
    let good = signed(&issuer, "a", nodes, 2031);
    let edited = |patch: Value| read::<Beat>(&patched(&json!(good), &patch));
    for (row, (beat, voucher, expected)) in [
        (good.clone(), "b", Ok(())),
        (good.clone(), "c", Err(Forged)),
        (signed(&issuer, "b", nodes, 2031), "b", Err(Forged)),
        (signed(&issuer, "a", "system:masters", 2031), "b", Err(Forged)),
        (signed(&issuer, "a", nodes, 2030), "b", Err(Untrusted)),
        (signed(&authority(), "a", nodes, 2031), "b", Err(Untrusted)),
        (
            edited(json!({"signature": signed(&issuer, "b", nodes, 2031).signature})),
            "b",
            Err(Forged),
        ),
        (edited(json!({"lease": {"uid": "u"}})), "b", Err(Forged)),
        (edited(json!({"lease": {"version": "8"}})), "b", Err(Forged)),
        (edited(json!({"lease": {"challenge": "1-a"}})), "b", Err(Forged)),
        (edited(json!({"scheme": 0})), "b", Err(Forged)),
        (edited(json!({"certificates": []})), "b", Err(Untrusted)),
        (edited(json!({"certificates": ["AAAA"]})), "b", Err(Untrusted)),
        (edited(json!({"signature": "?"})), "b", Err(Unreadable)),
    ]
    .into_iter()
    .enumerate()
    {
        let outcome = verdict::authenticate(&beat, voucher, &[issuer.der().to_vec()], at(0));
        assert_eq!(outcome, expected, "row {row}");
    }
    assert_eq!(verdict::authenticate(&good, "b", &[], at(0)), Err(Untrusted));
}

#[test]
fn a_heartbeat_renews_only_the_state_that_it_signs_and_only_soon_after_the_challenge() {
    let issued = |seconds| verdict::challenge(at(seconds)).unwrap();
    assert_ne!(issued(0), issued(0));
    for (challenge, since, expected) in [
        (issued(0), json!({}), Freshness::Fresh),
        (issued(-39), json!({}), Freshness::Fresh),
        (issued(5), json!({}), Freshness::Fresh),
        (issued(-40), json!({}), Freshness::Expired),
        (issued(3600), json!({}), Freshness::Expired),
        (format!("{}-a", i64::MAX), json!({}), Freshness::Expired),
        (String::new(), json!({}), Freshness::First),
        ("soon-a".into(), json!({}), Freshness::First),
        (issued(0), json!({"resourceVersion": "8"}), Freshness::Outdated),
        (issued(0), json!({"uid": "v"}), Freshness::Outdated),
        (issued(0), json!({"annotations": {CHALLENGE: issued(0)}}), Freshness::Outdated),
        (String::new(), json!({"resourceVersion": "8"}), Freshness::Outdated),
    ] {
        let seen =
            patched(&lease(""), &json!({"metadata": {"annotations": {CHALLENGE: challenge}}}));
        let beat = Beat { lease: read::<Lease>(&seen).state(), ..Beat::default() };
        let present = read(&patched(&seen, &json!({"metadata": since})));
        assert_eq!(verdict::freshness(&beat, &present, at(0)), expected, "{challenge} {since}");
    }
}

#[test]
fn kubelets_renewal_is_told_from_the_managers_whatever_its_clock_says() {
    for (kubelets, ours, steps_back) in [
        ("2020-01-01T00:00:00.000000Z", "2030-06-06T18:13:20.123456Z", true),
        ("2040-01-01T00:00:00.000000Z", "2040-01-01T00:00:00.000001Z", false),
        ("9999-12-31T23:59:59.999999Z", "2030-06-06T18:13:20.123456Z", false),
    ] {
        let step =
            |object: &Value, patch: &dyn Fn(Lease) -> Value| patched(object, &patch(read(object)));
        let is_silent = |object: &Value| read::<Lease>(object).tidying(&Beats::new()).is_none();
        let asked = step(&lease(kubelets), &|lease| lease.challenging("1-a"));
        assert!(is_silent(&asked) && !read::<Lease>(&asked).is_delegated());
        assert_eq!(asked["spec"]["renewTime"], kubelets);

        let renewed = step(&asked, &|lease| lease.renewing("b", "2-b", at(0)));
        assert_eq!(renewed["spec"]["renewTime"], ours);
        for object in [&renewed, &step(&renewed, &|lease| lease.challenging("3-c"))] {
            assert!(is_silent(object) && read::<Lease>(object).is_delegated());
        }

        let back =
            patched(&renewed, &json!({"spec": {"renewTime": kubelets.replace(":00.", ":10.")}}));
        assert_eq!(read::<Lease>(&back).has_stepped_back(), steps_back);
        let asked_again = step(&back, &|lease| lease.challenging("3-c"));
        assert!(asked_again["metadata"]["annotations"][DELEGATED].is_null());
        let tidy = step(&back, &|lease| lease.tidying(&Beats::new()).unwrap());
        assert_eq!(
            [&tidy["metadata"]["annotations"], &tidy["metadata"]["labels"]],
            [&json!({}); 2]
        );
    }
}

#[test]
fn tidying_keeps_a_newer_heartbeat_and_the_label_for_it() {
    let (a, b) = (format!("{BEAT_PREFIX}a"), format!("{BEAT_PREFIX}b"));
    let done = Beats::from([(a.clone(), "1".into()), (b.clone(), "1".into())]);
    for (before, after, label) in [
        (json!({&a: "1", &b: "1", "other": "1"}), json!({"other": "1"}), json!(null)),
        (json!({&a: "1", &b: "2"}), json!({&b: "2"}), json!("true")),
        (json!({}), json!({}), json!(null)),
    ] {
        let metadata = json!({"labels": {WATCHED: "true"}, "annotations": before});
        let object = patched(&lease(""), &json!({"metadata": metadata}));
        let patch = read::<Lease>(&object).tidying(&done).unwrap();
        assert_eq!(patch["metadata"]["resourceVersion"], "7");
        let metadata = &patched(&object, &patch)["metadata"];
        assert_eq!((&metadata["annotations"], &metadata["labels"][WATCHED]), (&after, &label));
    }
}

#[test]
fn only_the_managers_own_taint_is_lifted() {
    let other = json!({"key": TAINT, "effect": "NoExecute"});
    let users = json!({"key": TAINT, "value": "true", "effect": "NoSchedule"});
    assert_eq!(marks::tainting(&read(&node("a", "", json!([users]))), at(0)), None);
    assert_eq!(marks::lifting(&read(&node("a", "", json!([users])))), None);

    let plain = node("a", "", json!([other]));
    let tainted = patched(&plain, &marks::tainting(&read(&plain), at(0)).unwrap());
    assert_eq!(marks::tainting(&read(&tainted), at(9)), None);
    let pools = |record: Value| json!({"metadata": {"annotations": {APPLIED: record.to_string()}}});
    for (meanwhile, left) in [
        (json!({}), Some(json!([other]))),
        (json!({"spec": {"taints": [users]}}), Some(json!([users]))),
        (pools(json!({"taints": [other]})), Some(json!([other]))),
        (pools(json!(7)), Some(json!([other]))),
        (pools(json!({"taints": [users]})), None),
    ] {
        let node = patched(&tainted, &meanwhile);
        let lifted = marks::lifting(&read(&node)).map(|patch| patched(&node, &patch));
        assert_eq!(
            lifted.as_ref().map(|node| &node["spec"]["taints"]),
            left.as_ref(),
            "{meanwhile}"
        );
        assert!(lifted.is_none_or(|node| !marks::is_marked(&read(&node))));
    }
}

#[test]
fn only_a_node_that_is_unknown_and_in_service_is_made_ready() {
    let off = json!([{"key": "node.cloudprovider.kubernetes.io/shutdown", "effect": "NoSchedule"}]);
    for (status, taints, expected) in [
        ("Unknown", json!([]), true),
        ("Unknown", off, false),
        ("False", json!([]), false),
        ("True", json!([]), false),
    ] {
        let mut node = node("a", "", taints);
        node["status"] = json!({"conditions": [{"type": "Ready", "status": status}]});
        let after = patched(&node, &marks::reviving(&read(&node), at(0)).unwrap_or(json!({})));
        assert_eq!((after != node, marks::is_revived(&read(&after))), (expected, expected));
    }
}
