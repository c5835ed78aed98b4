use serde_json::json;

use super::{merged, pulled};
use crate::works::{
    digest::fingerprint,
    manifest::{Target, desired},
};

#[test]
fn a_manifest_that_cannot_be_sent_says_why() {
    let good =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "namespace": "b"}});
    let deep = |levels| (0..levels).fold(json!(1), |inner, _| json!([inner]));
    for (patch, complaint) in [
        (json!({"apiVersion": null}), "apiVersion is missing"),
        (json!({"apiVersion": "a/b/c"}), "not an apiVersion"),
        (json!({"apiVersion": "../v1"}), "not an apiVersion"),
        (json!({"apiVersion": "v1?x"}), "not an apiVersion"),
        (json!({"kind": ""}), "kind is missing"),
        (json!({"kind": 7}), "expected a string"),
        (json!({"metadata": null}), "metadata.name is missing"),
        (json!({"metadata": ["b", "a"]}), "metadata is not an object"),
        (json!({"metadata": {"name": ".."}}), "not a valid name"),
        (json!({"metadata": {"namespace": "a/b"}}), "not a valid name"),
        (json!({"metadata": {"namespace": ""}}), "metadata.namespace is missing"),
        (json!({"metadata": {"labels": "x"}}), "metadata.labels is not an object"),
        (json!({"stringData": {"a": 1}}), "stringData.a is not a string"),
        (json!({"stringData": {"a": ""}, "data": []}), "data is not an object"),
        (json!({"x": deep(100)}), "nested more than 100"),
        (json!({"x": deep(200)}), "nested more than 100"),
    ] {
        let text = merged(&good, &patch).to_string();
        let error = Target::of_manifest(&text).and_then(|_| desired(&text, true, "es", "w"));
        let error = error.unwrap_err();
        assert!(error.contains(complaint), "{error:?} for {complaint:?}");
    }
}

#[test]
fn a_manifest_is_stamped_and_loses_what_another_cluster_set() {
    let manifest = json!({
        "apiVersion": "v1", "kind": "Secret", "data": {"a": "", "b": ""}, "stringData": {"b": "hi"},
        "metadata": {"name": "n", "namespace": "x", "uid": "1", "resourceVersion": "2", "labels": null},
    });
    let wanted = json!({
        "apiVersion": "v1", "kind": "Secret", "data": {"a": "", "b": "aGk="},
        "metadata": {
            "name": "n",
            "labels": {"karmada.io/managed": "true"},
            "annotations": {"work.karmada.io/namespace": "es", "work.karmada.io/name": "w"},
        },
    });
    assert_eq!(desired(&manifest.to_string(), false, "es", "w"), Ok(wanted));
}

#[test]
fn a_fingerprint_follows_content_and_not_status() {
    let object = json!({"kind": "A", "metadata": {"uid": "1"}, "spec": {"a": "bc"}});
    for (patch, same) in [
        (json!({"kind": null, "status": {"ready": 1}}), true),
        (json!({"metadata": {"resourceVersion": "9", "managedFields": []}}), true),
        (json!({"metadata": {"uid": "2"}}), false),
        (json!({"metadata": {"labels": {"a": ""}}}), false),
        (json!({"metadata": {"deletionTimestamp": "now"}}), false),
        (json!({"spec": {"a": null, "ab": "c"}}), false),
        (json!({"spec": null, "data": {"a": "bc"}}), false),
    ] {
        assert_eq!(fingerprint(&merged(&object, &patch)) == fingerprint(&object), same, "{patch}");
    }
}

#[test]
fn fields_of_a_later_crd_are_named() {
    let spec =
        json!({"suspendDispatching": true, "new": 1, "workload": {"manifests": [], "more": {}}});
    let work = pulled(&json!({"metadata": {}, "spec": spec}));
    assert_eq!(work.unknown_fields(), ["spec.new", "spec.workload.more"]);
}
