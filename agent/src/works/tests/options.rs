use serde_json::{Value, json};

use crate::works::options::{Options, Strategy, unknown};

fn annotated(pairs: &[(&str, Value)]) -> Value {
    let annotations = pairs.iter().map(|(key, value)| (format!("bothy.dev/{key}"), value.clone()));
    json!({"metadata": {"annotations": Value::from_iter(annotations)}})
}

#[test]
fn annotations_choose_and_their_absence_is_apply_and_background() {
    let plain = Options::of(&json!({})).unwrap();
    assert_eq!((plain.strategy, plain.recreate), (Strategy::Apply, false));
    assert_eq!(json!(plain.deletion), json!({"propagationPolicy": "Background"}));
    let object = annotated(&[
        ("update-strategy", json!("replace")),
        ("recreate-on-immutable-change", json!("true")),
        ("deletion-propagation", json!("Orphan")),
        ("deletion-grace-period-seconds", json!("0")),
        ("update-stratgy", json!("replace")),
    ]);
    let chosen = Options::of(&object).unwrap();
    assert_eq!((chosen.strategy, chosen.recreate), (Strategy::Replace, true));
    let deletion = json!({"propagationPolicy": "Orphan", "gracePeriodSeconds": 0});
    assert_eq!(json!(chosen.deletion), deletion);
    assert_eq!(Vec::from_iter(unknown(&object)), ["bothy.dev/update-stratgy"]);
}

#[test]
fn a_bad_value_is_named_with_what_is_expected() {
    let create_only = ("update-strategy", json!("create-only"));
    for (pairs, says) in [
        (vec![("update-strategy", json!("merge"))], "server-side-apply, replace, create-only"),
        (vec![("recreate-on-immutable-change", json!(true))], "a string"),
        (vec![("deletion-propagation", json!(""))], "background, foreground, orphan"),
        (vec![("deletion-grace-period-seconds", json!("-1"))], "seconds"),
        (vec![("deletion-grace-period-seconds", json!("30s"))], "\"30s\""),
        (vec![("recreate-on-immutable-change", json!("true")), create_only], "create-only"),
    ] {
        let error = Options::of(&annotated(&pairs)).unwrap_err();
        assert!(error.contains(pairs[0].0) && error.contains(says), "{error}");
    }
}
