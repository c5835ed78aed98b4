use std::borrow::Cow;

use serde_json::{Value, json};

use super::{merged, owner};
use crate::works::{
    entry::Receipt,
    manifest,
    replica::Header,
    retained::{Retained, is_met},
};

fn scripted(desired: &Value, change: Value) -> Retained<'_> {
    Retained { desired, object: Cow::Owned(merged(desired, &change)), revision: 1, opaque: true }
}

#[test]
fn a_script_retains_the_fields_that_it_changes() {
    let desired = json!({"size": 1, "colour": "red", "ports": [{"port": 80}]});
    let asked =
        scripted(&desired, json!({"size": 5, "tags": ["a"], "ports": [{"port": 80, "node": 1}]}));
    for (path, covered) in [
        ("f:size", true),
        ("f:colour", false),
        ("f:absent", false),
        (r#"f:tags v:"a""#, true),
        (r#"f:tags v:"b""#, false),
        (r#"f:ports k:{"port":80,"protocol":"TCP"} f:node"#, true),
        (r#"f:ports k:{"port":80,"protocol":"TCP"} f:port"#, false),
        (r#"f:ports k:{"port":81} f:node"#, false),
        ("f:metadata f:finalizers", true),
    ] {
        let steps: Vec<_> = path.split(' ').map(String::from).collect();
        assert_eq!(asked.covers(&steps), covered, "{path}");
    }
}

#[test]
fn losing_a_field_to_another_writer_is_drift_unless_the_script_retains_it() {
    let desired = json!({"size": 1, "colour": "red"});
    let live = |owners| json!({"metadata": {"managedFields": owners}});
    let whole = live(json!([owner("bothy", json!({"f:size": {}, "f:colour": {}}))]));
    let shared =
        live(json!([owner("bothy", json!({"f:colour": {}})), owner("hpa", json!({"f:size": {}}))]));
    let at_first = scripted(&desired, json!({})).digest_of_ours(&whole);
    assert_eq!(scripted(&desired, json!({"size": 5})).digest_of_ours(&shared), at_first);
    assert_ne!(scripted(&desired, json!({})).digest_of_ours(&shared), at_first);
}

#[test]
fn without_a_receipt_an_object_counts_as_applied_only_if_nothing_is_added_changed_or_dropped() {
    let object = json!({"size": 1, "args": ["a", "b"], "selector": {"a": "1", "b": "2"}});
    let ours = owner("bothy", json!({"f:size": {}, "f:args": {}, "f:selector": {}}));
    let live = merged(&object, &json!({"default": 1, "metadata": {"managedFields": [ours]}}));
    assert!(is_met(&object, &live));
    for change in [
        json!({"size": 2}),
        json!({"size": null}),
        json!({"args": ["a"]}),
        json!({"args": ["b", "a"]}),
        json!({"selector": {"b": null}}),
        json!({"emptyDir": {}}),
    ] {
        assert!(!is_met(&merged(&object, &change), &live), "{change}");
    }
}

#[test]
fn a_script_can_neither_name_another_object_nor_cut_its_ties() {
    let text = r#"{"apiVersion":"v1","kind":"K","metadata":{"name":"a","namespace":"b"}}"#;
    let desired = manifest::desired(text, true, "es", "work").unwrap();
    let restamp = |change| manifest::restamp(merged(&desired, &change), &desired);
    let cut = json!({"metadata": {"labels": null, "annotations": null, "uid": "1"}});
    assert_eq!(restamp(cut).unwrap(), desired);
    assert!(restamp(json!({"metadata": {"name": "c"}})).unwrap_err().contains("metadata.name"));
    assert!(restamp(json!([])).is_err());
}

#[test]
fn records_from_before_interpreters_are_read() {
    let receipt = r#"{"uid":"u","desired":1,"live":2,"owned":3,"adopted":null,"refusal":null}"#;
    assert_eq!(serde_json::from_str::<Receipt>(receipt).unwrap().interpreter, 0);
    let revision = json!({"controlPlane": "c", "epoch": 0, "resourceVersion": 7});
    let header = json!({"namespace": "es", "revision": revision, "cursor": "7"});
    assert_eq!(serde_json::from_value::<Header>(header).unwrap().cursor, "7");
}
