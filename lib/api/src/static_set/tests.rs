use serde_json::{Value, json};

use super::*;

fn set() -> Value {
    let metadata = json!({"name": "other", "creationTimestamp": null, "labels": {"a": "b"}});
    let spec = json!({"containers": [{"name": "web", "image": "web:1"}], "newer": 1});
    json!({
        "metadata": {"namespace": "shop", "name": "till", "generation": 1},
        "spec": {"staticPodManifest": "till", "template": {"metadata": metadata, "spec": spec}},
    })
}

#[test]
fn a_manifest_has_the_sets_name_the_hash_and_the_whole_spec() {
    let metadata = json!({
        "name": "till", "namespace": "shop", "labels": {"a": "b"}, "annotations": {HASH: "h"},
    });
    let spec = &set()["spec"]["template"]["spec"];
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    assert_eq!(render(&set(), "h"), Ok(pod));
    for (field, value, complaint) in [
        ("/spec/template", json!("text"), "containers"),
        ("/spec/template/spec/containers", json!([]), "containers"),
        ("/spec/template/metadata", json!(1), "metadata is"),
        ("/spec/template/metadata", json!({"annotations": []}), "annotations is"),
    ] {
        let mut set = set();
        *set.pointer_mut(field).unwrap() = value;
        assert!(render(&set, "h").unwrap_err().contains(complaint), "{set}");
    }
}

#[test]
fn the_digest_follows_the_template_and_the_file_alone() {
    let after = |edit: fn(&mut Value)| {
        let mut set = set();
        edit(&mut set);
        digest(&set)
    };
    // Another value would restart every pod of every set.
    let first = "f3015a23c4b4a8fe";
    assert_eq!(digest(&set()), first);
    assert_eq!(after(|set| set["spec"]["upgradeStrategy"] = json!({"type": OTA})), first);
    assert_ne!(after(|set| set["spec"]["staticPodManifest"] = "other".into()), first);
    assert_ne!(after(|set| set["spec"]["template"]["spec"]["newer"] = "1".into()), first);
}

#[test]
fn only_bare_file_names_pass() {
    for name in ["a", "yurt-hub", "a_b.c", &"a".repeat(250)] {
        assert!(is_bare_name(name), "{name}");
    }
    for name in ["", ".", "..", ".a", "../a", "/a", "a/b", "a b", "a\n", "é", &"a".repeat(251)] {
        assert!(!is_bare_name(name), "{name}");
    }
}

#[test]
fn orders_are_found_under_their_own_keys_however_long_the_name() {
    let order =
        |name: &str| Order { namespace: "shop".into(), name: name.into(), ..<_>::default() };
    let long = |end: &str| order(&("a".repeat(200) + end));
    assert_eq!(order("till").key(), "order.bothy.dev/shop.till");
    assert_eq!(long("1").key().len(), ORDER_PREFIX.len() + 63);
    assert_ne!(long("1").key(), long("2").key());
    let annotations = [
        (long("1").key(), json!(long("1")).to_string()),
        (order("garbled").key(), "{".into()),
        (order("misplaced").key(), json!(order("till")).to_string()),
        (order("new").key(), r#"{"namespace":"shop","name":"new","action":"Later"}"#.into()),
    ];
    let found = orders(annotations.iter().map(|(key, value)| (&**key, &**value)));
    assert_eq!(found, [long("1"), order("new")]);
}

#[test]
fn a_failure_stands_until_the_release_or_the_retry_changes() {
    let (attempted, retry) = ("new".into(), "1".into());
    let report = Report { phase: Phase::Failed, attempted, retry, ..<_>::default() };
    for (hash, retry, stands) in
        [("new", "1", true), ("new", "", true), ("new", "2", false), ("newer", "1", false)]
    {
        assert_eq!(report.has_failed(hash, retry), stands, "{hash} {retry}");
    }
}
