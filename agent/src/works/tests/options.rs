use serde_json::{Value, json};

use crate::works::options::{Deletion, Options, Strategy, delete_options, unknown};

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

#[test]
fn delete_options_are_read_strictly_and_may_not_contradict_the_other_annotations() {
    let read = |text: &str, other: Option<(&str, &str)>| {
        let mut pairs = vec![("delete-options", json!(text))];
        pairs.extend(other.map(|(key, value)| (key, json!(value))));
        let object = annotated(&pairs);
        assert_eq!(unknown(&object).count(), 0);
        let deletion = Deletion::of(&object);
        assert_eq!(Deletion::of(&delete_options(&object.to_string()).unwrap()), deletion);
        deletion.map(|deletion| json!(deletion).to_string())
    };
    let (orphan, grace) = (r#"{"propagationPolicy":"Orphan"}"#, r#"{"gracePeriodSeconds":5}"#);
    let both = json!({"propagationPolicy": "Orphan", "gracePeriodSeconds": 5}).to_string();
    let orphaning = Some(("deletion-propagation", "Orphan"));
    for (text, other, wanted) in [
        ("{}", None, r#"{"propagationPolicy":"Background"}"#),
        (r#"{"propagationPolicy": "Orphan", "gracePeriodSeconds": null}"#, None, orphan),
        (&both, None, &both),
        (&both, orphaning, &both),
        (grace, orphaning, &both),
    ] {
        assert_eq!(read(text, other).as_deref(), Ok(wanted), "{text}");
    }
    for other in [("deletion-propagation", "Background"), ("deletion-grace-period-seconds", "6")] {
        assert!(read(&both, Some(other)).unwrap_err().contains(&format!("{} disagree", other.0)));
    }
    for text in [
        "",
        "null",
        "Orphan",
        r#"{"propagationPolicy": "Orpan"}"#,
        r#"{"propagation": "Orphan"}"#,
        r#"{"preconditions": {"uid": "1"}}"#,
        r#"{"gracePeriodSeconds": -1}"#,
        r#"{"gracePeriodSeconds": "5"}"#,
        r#"{"gracePeriodSeconds": 4294967296}"#,
        &"[".repeat(10_000),
    ] {
        assert!(read(text, None).unwrap_err().contains("bothy.dev/delete-options is"), "{text}");
    }
    assert_eq!(delete_options(r#"{"data": {"bothy.dev/delete-options": "{}"}}"#), None);
}
