//! JSON and YAML inside strings.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{overridden, seeded};

/// `text` after `patches`, or the cause.
pub fn patched(format: &str, text: &str, patches: Value) -> Result<String, String> {
    let overriders = json!({"fieldOverrider": [{"fieldPath": "/data/a~1b", format: patches}]});
    match overridden(json!({"data": {"a/b": text}}), overriders) {
        Ok(object) => Ok(object["data"]["a/b"].as_str().unwrap().into()),
        Err(error) => Err(error.replace("fieldOverrider[0]: in \"/data/a~1b\": ", "")),
    }
}

fn add(path: &str, value: Value) -> Value {
    json!([{"subPath": path, "operator": "add", "value": value}])
}

/// With a key added and removed again.
fn rewritten(format: &str, text: &str) -> Result<String, String> {
    let patches = ["add", "remove"].map(|it| json!({"subPath": "/added", "operator": it}));
    patched(format, text, json!(patches))
}

#[test]
fn json_keeps_its_order_and_its_numbers() {
    let old = r#" { "z": [123456789012345678901234567890, 1.10, 1e400, -0],
        "\u0061" : {"s": "\"\\\u00e9: <&>", "n": 1}, "e": [{}, []] } "#;
    let new = r#"{"z":[123456789012345678901234567890,1.10,1e400,-0],"a":{"s":"\"\\\u00e9: \u003c\u0026\u003e","n":{"k":"v"}},"e":[{},[]]}"#;
    assert_eq!(patched("json", old, add("/a/n", json!({"k": "v"}))).unwrap(), new);
    assert_eq!(
        patched("json", r#"{"a":1,"a":2}"#, add("/a", json!(3))).unwrap(),
        r#"{"a":1,"a":3}"#
    );
    assert_eq!(patched("json", "", add("/a", json!(1))).unwrap(), "");
}

#[test]
fn yaml_that_no_patch_touches_keeps_its_meaning() {
    let long_key = format!("? {}\n: 1\n", "k".repeat(2000));
    for same in [
        "z: on\nquoted: \"on\"\non: 010\ns: \"010\"\ny: 1.10\n1: 0x1F\nt: 2001-01-01\nc: 1:30\n",
        "big: 123456789012345678901234567890\ninf: .inf\nnone:\ntilde: ~\nempty: \"\"\n",
        "a:\n- - 1\n  - b: 2\n    c: []\n-\n- {}\n",
        "script: |\n  one\n\n    two\nbare: |-\n  a\n  b\nodd: \" a\\n\\u0085\\t\"\n",
        "a: !Ref b\nc: !!binary aGk=\nd: !!str\ne: !If\n  - f\ng:\n- !T\n  h: 1\n",
        "é: 1\n---\n# kept\nb:   {c: 'on'}\n---\n",
        "a: 1\n...\n%YAML 1.2\n---\nb: 2\n",
        "%YAML 1.1\n---\na: yes\n",
        "\"<<\": a\n",
        &long_key,
    ] {
        assert_eq!(rewritten("yaml", same).as_deref(), Ok(same));
    }
    for (old, new) in [
        ("---\n# gone\na: {b: [1, 'x y'], c}\n", "a:\n  b:\n  - 1\n  - \"x y\"\n  c:\n"),
        ("a: >\r\n  b\r\n  c\r\nd: e\r\n\r\n  f\r\n", "a: |\n  b c\nd: \"e\\nf\"\n"),
        ("a: |\n  unended", "a: unended\n"),
        ("\u{feff}{--- a: 1}\n---\nb: 1", "\"--- a\": 1\n---\nb: 1"),
    ] {
        assert_eq!(rewritten("yaml", old).as_deref(), Ok(new));
    }
}

#[test]
fn a_patch_reaches_through_an_alias_or_a_merge_and_changes_one_place() {
    let old = "a: &a {x: 1, y: 1}\nb:\n  y: 2\n  <<: [*a, {x: 3, z: 3}]\nc: *a\n";
    let replace = |path| json!({"subPath": path, "operator": "replace", "value": "no"});
    let new = patched("yaml", old, json!([replace("/b/z"), replace("/c/x")])).unwrap();
    assert_eq!(
        new,
        "a:\n  x: 1\n  y: 1\nb:\n  y: 2\n  x: 1\n  z: \"no\"\nc:\n  x: \"no\"\n  y: 1\n"
    );
}

#[test]
fn bad_and_hostile_text_is_refused_without_being_quoted() {
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9));
    let bomb = format!("l0: &l0 hunter2\n{}", String::from_iter((1..30).map(level)));
    let link = |n: usize| format!("l{n}: &l{n} [*l{}]\n", n - 1);
    let chain = format!("l0: &l0 hunter2\n{}", String::from_iter((1..200).map(link)));
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let indented = format!("{}\"{}\"{}", "{a: ".repeat(99), "x\\n".repeat(20_000), "}".repeat(99));
    for (format, text, cause) in [
        ("json", "{\"a\": hunter2}", "it is not JSON: expected value at line 1 column 7"),
        ("json", "{} hunter2", "it is not JSON: trailing characters"),
        ("json", "\"hunter2\"", "json[0]: cannot add \"/added\": \"\" is neither a map nor a list"),
        ("json", &deep, "it would be nested more than 100 levels deep"),
        ("json", &" ".repeat(3 << 20), "the text would be longer than 2 MiB"),
        ("yaml", "a: 1\nb: *hunter2", "it is not YAML, from line 2, column 4"),
        ("yaml", "{a: 1} hunter2", "it is not YAML, from line 1"),
        ("yaml", "", "yaml[0]: cannot add"),
        ("yaml", "a: &a [*a]", "an alias stands inside its own anchor"),
        ("yaml", "[hunter2]: 1", "it has a key that is a map or a list"),
        ("yaml", "<<: hunter2", "<< needs maps"),
        ("yaml", "a: !hunter2%0A b", "only tags of the forms"),
        ("yaml", &"- ".repeat(100_000), "it would be nested more than 100 levels deep"),
        ("yaml", &deep, "it "),
        ("yaml", &chain, "it would be nested more than 100 levels deep"),
        ("yaml", &bomb, "the overrides of this Work go through more than 32 MiB"),
        ("yaml", &indented, "the text would be longer than 2 MiB"),
    ] {
        let error = rewritten(format, text).unwrap_err();
        assert!(error.starts_with(cause) && !error.contains("hunter2"), "{cause}: {error}");
    }
    assert_eq!(patched("json", "{}", json!([])), Err("give either json or yaml".into()));
}

fn tree() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![
            "[-?:,#&*!|>'\"%@`~<=.\\[\\]{} \n\t\r\\\\a1]{0,6}",
            "[ab \n#:-]{0,10}",
            "(on|No|null|~|1e3|0o7|1_0|\\.inf|---|<<|\u{85}|\u{2028}|\u{feff}|\u{7f}|\u{0}|é|😀){1,2}",
        ]
    };
    let leaf = prop_oneof![
        4 => text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(text(), inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_value_that_is_put_in_reads_back_and_survives_further_patches(value in tree()) {
        for format in ["json", "yaml"] {
            let text = patched(format, "{}", add("/a", value.clone())).unwrap();
            let read: Value = match format {
                "json" => serde_json::from_str(&text).unwrap(),
                _ => serde_saphyr::from_str(&text).unwrap(),
            };
            prop_assert_eq!(&read["a"], &value, "{}", text);
            prop_assert_eq!(rewritten(format, &text), Ok(text));
        }
    }
}
