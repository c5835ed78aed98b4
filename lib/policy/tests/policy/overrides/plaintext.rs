//! JSON Patch operations, on an object and inside its strings.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{field::patched, overridden, seeded};

fn patch(object: Value, operator: &str, path: &str, value: &Value) -> Result<Value, String> {
    overridden(object, json!({"plaintext": [{"path": path, "operator": operator, "value": value}]}))
}

#[test]
fn lists_take_a_dash_and_negative_indexes() {
    for (operator, index, wanted) in [
        ("add", "-", Some(json!([1, 2, 9]))),
        ("add", "2", Some(json!([1, 2, 9]))),
        ("add", "-1", Some(json!([1, 2, 9]))),
        ("add", "-3", Some(json!([9, 1, 2]))),
        ("add", "01", Some(json!([1, 9, 2]))),
        ("add", "3", None),
        ("add", "-4", None),
        ("add", "x", None),
        ("replace", "-1", Some(json!([1, 9]))),
        ("replace", "-", None),
        ("replace", "2", None),
        ("remove", "-2", Some(json!([2]))),
        ("remove", "-3", None),
        ("remove", "-", None),
        ("remove", "-9223372036854775808", None),
    ] {
        let found = patch(json!({"a": [1, 2]}), operator, &format!("/a/{index}"), &json!(9));
        let error =
            format!("plaintext[0]: cannot {operator} \"/a/{index}\": no such place in a list of 2");
        assert_eq!(found, wanted.map(|list| json!({"a": list})).ok_or(error));
    }
    assert_eq!(patch(json!([{}, {}]), "add", "/-1/a", &json!(9)), Ok(json!([{}, {"a": 9}])));
}

#[test]
fn maps_need_their_parents_and_only_add_makes_a_key() {
    let old = json!({"a/b": {"~1": 1}, "n": null});
    for (operator, path, wanted) in [
        ("add", "/a~1b/~01", Ok(json!({"a/b": {"~1": null}, "n": null}))),
        ("remove", "/n", Ok(json!({"a/b": {"~1": 1}}))),
        ("add", "/x/y/z", Err("\"/x\" does not exist")),
        ("add", "/n/y", Err("\"/n\" is neither a map nor a list")),
        ("replace", "/x", Err("it does not exist")),
        ("remove", "/x", Err("it does not exist")),
        ("add", "n", Err("a path must start with /")),
        ("remove", "", Err("the whole can only be replaced, by a map or a list")),
    ] {
        // Without a value, which then is null.
        let found =
            overridden(old.clone(), json!({"plaintext": [{"path": path, "operator": operator}]}));
        assert_eq!(
            found,
            wanted.map_err(|it| format!("plaintext[0]: cannot {operator} {path:?}: {it}"))
        );
    }
    assert_eq!(patch(old, "replace", "", &json!({"b": 1})), Ok(json!({"b": 1})));
}

#[test]
fn patches_cannot_nest_an_object_beyond_what_an_agent_takes() {
    let half = (1..50).fold(json!({}), |inner, _| json!({"a": inner}));
    let full = patch(half.clone(), "add", &"/a".repeat(50), &half).unwrap();
    assert!(patch(full.clone(), "add", &"/a".repeat(100), &json!(1)).is_ok());
    let error = patch(full, "add", &"/a".repeat(100), &json!({})).unwrap_err();
    assert!(error.ends_with("nested more than 100 levels deep"), "{error}");
}

#[test]
fn an_error_is_one_short_line_whatever_the_path() {
    let error = patch(json!({}), "remove", &"/\né".repeat(10_000), &json!(1)).unwrap_err();
    assert!(error.len() < 600 && !error.contains('\n'), "{error}");
}

fn tree() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![Just(json!(null)), Just(json!(1)), Just(json!("on"))];
    let map = |inner| prop::collection::btree_map("[ab0]", inner, 0..4).prop_map(Value::from_iter);
    let inner = leaf.prop_recursive(2, 12, 3, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), map(inner)]
    });
    map(inner.boxed())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn a_patch_does_what_another_implementation_does_in_objects_json_and_yaml(
        old in tree(),
        operator in prop::sample::select(&["add", "remove", "replace"]),
        path in "/[ab](/[ab01-]){0,2}",
        value in tree(),
    ) {
        let step = json!({"op": operator, "path": path, "value": value});
        let mut new = old.clone();
        let outcome = json_patch::patch(&mut new, &[serde_json::from_value(step).unwrap()]);
        let wanted = outcome.ok().map(|()| new);
        prop_assert_eq!(&patch(old.clone(), operator, &path, &value).ok(), &wanted);
        for format in ["json", "yaml"] {
            let patches = json!([{"subPath": path, "operator": operator, "value": value}]);
            let text = patched(format, &old.to_string(), patches).ok();
            prop_assert_eq!(&text.map(|text| serde_saphyr::from_str(&text).unwrap()), &wanted);
        }
    }
}
