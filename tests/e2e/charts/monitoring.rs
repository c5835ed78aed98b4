//! Whether the alerts and the dashboard ask for what the programs export.

use std::{collections::BTreeSet, fs};

use anyhow::{Result, ensure};
use bothy_tests::repository;
use serde_json::Value;

/// Prometheus adds these to what it scrapes.
const TARGET_LABELS: [&str; 3] = ["cluster", "instance", "job"];
const OPERATORS: [&str; 3] = ["and", "or", "unless"];
const GROUPINGS: [&str; 4] = ["by", "ignoring", "on", "without"];

/// Checks every expression against these pages of `/metrics`, put together.
pub fn check(exported: &str) -> Result<()> {
    let read = |name| fs::read_to_string(repository().join("deploy/monitoring").join(name));
    let alerts: Value = serde_saphyr::from_str(&read("alerts.yaml")?)?;
    let dashboard: Value = serde_json::from_str(&read("dashboard.json")?)?;
    for (file, text) in [(alerts, "annotations"), (dashboard, "legendFormat")] {
        let queries = queries(&file);
        ensure!(queries.len() > 10, "the expressions were not found");
        for query in queries {
            check_one(query["expr"].as_str().unwrap(), &query[text].to_string(), exported)?;
        }
    }
    Ok(())
}

fn queries(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(fields) if fields.contains_key("expr") => vec![value],
        Value::Object(fields) => fields.values().flat_map(queries).collect(),
        Value::Array(items) => items.iter().flat_map(queries).collect(),
        _ => Vec::new(),
    }
}

/// `text` may name labels, as `{{label}}` or `{{ $labels.label }}`.
fn check_one(expression: &str, text: &str, exported: &str) -> Result<()> {
    let (selectors, mut wanted) = parse(expression);
    let mut known = BTreeSet::from(TARGET_LABELS);
    for (name, matchers) in selectors {
        let of_the_name = |line: &&str| line.split(['{', ' ']).next() == Some(name);
        let series: Vec<_> = exported.lines().filter(of_the_name).map(braced).collect();
        ensure!(!series.is_empty(), "nothing exports {name}, of {expression}");
        for matcher in matchers.into_iter().filter(|it| !TARGET_LABELS.contains(&word(it))) {
            let label = word(matcher);
            let holds = |pairs: &Vec<&str>| match &matcher[label.len()..] {
                "=\"\"" => pairs.iter().all(|pair| word(pair) != label),
                test if test.starts_with("=\"") => pairs.contains(&matcher),
                _ => pairs.iter().any(|pair| word(pair) == label),
            };
            ensure!(series.iter().any(holds), "no series of {name} has {matcher}");
        }
        known.extend(series.into_iter().flatten().map(word));
    }
    let named = text.split("{{").skip(1).map(|it| word(it.trim().trim_start_matches("$labels.")));
    wanted.extend(named.filter(|label| !label.is_empty()));
    let unknown: Vec<_> = wanted.into_iter().filter(|label| !known.contains(label)).collect();
    ensure!(unknown.is_empty(), "{expression} has no label {unknown:?}");
    Ok(())
}

type Selector<'a> = (&'a str, Vec<&'a str>);

/// The metrics of an expression with their matchers, and the labels that it groups by.
fn parse(mut rest: &str) -> (Vec<Selector<'_>>, Vec<&str>) {
    let (mut selectors, mut labels) = (Vec::new(), Vec::new());
    while let Some(first) = rest.chars().next() {
        let name = word(rest);
        let after = rest[name.len().max(1)..].trim_start();
        let past = |end| after.split_once(end).unwrap();
        rest = match after.chars().next() {
            _ if first == '[' => past(']').1,
            _ if !first.is_ascii_alphabetic() || OPERATORS.contains(&name) => after,
            Some('(') if GROUPINGS.contains(&name) => {
                labels.extend(past(')').0[1..].split(',').map(str::trim));
                past(')').1
            }
            Some('(') => after,
            _ if GROUPINGS.contains(&word(after)) => after,
            Some('{') => {
                selectors.push((name, braced(after)));
                past('}').1
            }
            _ => {
                selectors.push((name, Vec::new()));
                after
            }
        };
    }
    (selectors, labels)
}

fn word(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap()
}

fn braced(text: &str) -> Vec<&str> {
    let inside = text.split(['{', '}']).nth(1).unwrap_or_default();
    inside.split(',').map(str::trim).filter(|pair| !pair.is_empty()).collect()
}

#[test]
fn the_check_notices_a_wrong_name_label_or_value() {
    let exported = "# HELP b\na_total{kind=\"x\"} 1\nup 1\n";
    for (expression, text, sound) in [
        (r#"sum by (kind) (rate(a_total{kind="x", job="j"}[5m])) > 1 or up"#, "{{kind}}", true),
        (r#"absent(up{kind=""})"#, "{{ $labels.instance }} {{ $value }}", true),
        ("up unless (b > 0)", "", false),
        ("rate(a[1h])", "", false),
        (r#"a_total{kind="y"}"#, "", false),
        (r#"a_total{sort=~"x"}"#, "", false),
        ("max by (sort) (a_total)", "", false),
        ("up", "{{ $labels.kind }}", false),
    ] {
        assert_eq!(check_one(expression, text, exported).is_ok(), sound, "{expression}");
    }
}
