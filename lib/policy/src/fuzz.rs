//! Checks of the parsers, for the fuzz targets and as tests. See `docs/fuzzing.md`.
#![allow(missing_docs, clippy::panic, clippy::unwrap_used)]

#[path = "../../../tests/fuzz/check.rs"]
mod check;

use serde_json::{Value, json};

use self::check::{Check, assert_one_line, text};
use crate::{
    Member,
    failover::{check_path, preserved_state},
    overrides::{OverridePolicy, apply},
    rollout::Plan,
    schedule::{Reason, Request, limits_fault, schedule_within},
};

pub const DOCUMENTS: &[Check] = &[
    (json_field, &[br#"{"a": [1.0, -2e3, "\"\\<", {}], "b\u00e9": {"c": null}, "a": true}"#]),
    (yaml_field, &[
        b"a: &a {b: [on, 010, '', ~], ? c}\nd:\n  <<: *a\n  e: !Ref |\n    f\n\n    g\nh:\n- - !!str\n  - \"\\t\"\n---\ni: 1 # j\n",
        b"%YAML 1.1\n---\n!t {a: >-\n  b\n}",
    ]),
    (replica_limits, &[
        br#"[{"targetCluster": {"clusterNames": ["a"]}, "min": 1, "max": 2}, {"max": 9223372036854775807}]"#,
        b"- &a {targetCluster: {labelSelector: {matchExpressions: [{key: k, operator: Exists}]}}}\n- <<: *a\n- min: 3\n",
    ]),
    (rollout, &[b"{waves: [{clusterNames: [a]}, {labelSelector: {matchLabels: {b: c}}}], maxConcurrent: 2, timeout: 1m}"]),
    (state_path, &[br#"{.a[?(@.b=="c")]['b']}"#, br"{$.a[-1].d\.e}"]),
    (image, &[b"[::1]:5000/a__b/c-d:v1.0@sha256:0123456789abcdef0123456789abcdef"]),
];

/// `input` after these overriders, for which it lies at `/text`.
fn overridden(input: &str, overriders: Value) -> Option<String> {
    let spec = serde_json::from_value(json!({"overriders": overriders})).unwrap();
    let policy = OverridePolicy { spec, ..Default::default() };
    let mut object = json!({"text": input});
    let outcome = apply(&[&policy], &Member::default(), &mut object);
    outcome.inspect_err(|error| assert_one_line(&error.message)).ok()?;
    object["text"].as_str().map(String::from)
}

/// With a key added and removed again.
fn rewritten(input: &str, format: &str) -> Option<String> {
    let patches = ["add", "remove"].map(|it| json!({"subPath": "/fuzzed", "operator": it}));
    overridden(input, json!({"fieldOverrider": [{"fieldPath": "/text", format: patches}]}))
}

/// serde_json reads the same before and after.
fn json_field(input: &[u8]) {
    let input = text(input);
    if let Some(output) = rewritten(&input, "json")
        && let Ok(Value::Object(mut before)) = serde_json::from_str(&input)
    {
        before.remove("fuzzed");
        assert_eq!(serde_json::from_str::<Value>(&output).unwrap(), Value::Object(before));
    }
}

/// What was written can be read, and is written the same again.
fn yaml_field(input: &[u8]) {
    if let Some(output) = rewritten(&text(input), "yaml").filter(|output| output.len() < 10_000) {
        let again = rewritten(&output, "yaml").unwrap();
        assert_eq!(rewritten(&again, "yaml"), Some(again));
    }
}

/// Appending nothing changes nothing, but for a digest beside a tag.
fn image(input: &[u8]) {
    let input = text(input);
    let overrider = json!({"predicate": {"path": "/text"}, "component": "Tag", "operator": "add"});
    if let Some(output) = overridden(&input, json!({"imageOverrider": [overrider]})) {
        assert!(output == input || input.starts_with(&(output + "@")));
    }
}

/// The scheduler refuses just what has a fault, and otherwise makes up no replica.
fn replica_limits(input: &[u8]) {
    let input = text(input);
    let resource = json!({"apiVersion": "v1", "kind": "K", "name": "n"});
    let spec = json!({"resource": resource, "replicas": 7, "placement": {"replicaScheduling": {}}});
    let (spec, status) = (serde_json::from_value(spec).unwrap(), Default::default());
    let request = Request { spec: &spec, status: &status, applied: None, keeps_empty: false };
    let member =
        |name: &str| Member { name: name.into(), apis: "\nv1 K\n".into(), ..Member::default() };
    let outcome =
        schedule_within(request, Some(&input), &[&member("a"), &member("b")], &mut |_| {});
    let fault = limits_fault(&input, spec.placement.as_ref().unwrap());
    assert_eq!(
        fault.as_ref(),
        (outcome.reason == Reason::SchedulerError).then_some(&outcome.message)
    );
    assert_one_line(&outcome.message);
    assert!(outcome.clusters.iter().all(|it| it.replicas > 0));
    assert!(outcome.clusters.iter().map(|it| it.replicas).sum::<i32>() <= 7);
}

/// A plan that is read lets some member through, and a fault fits in a condition.
fn rollout(input: &[u8]) {
    match Plan::parse(&text(input)) {
        Ok(plan) => assert!(plan.max_concurrent > 0 && plan.wave_of(&Member::default()) > 0),
        Err(why) => assert!(why.len() < 1024, "{why}"),
    }
}

/// Only a path that passes the check finds anything.
fn state_path(input: &[u8]) {
    let path = text(input);
    let rule = serde_json::from_value(json!({"aliasLabelName": "l", "jsonPath": path})).unwrap();
    let found = preserved_state(&[rule], &json!({"a": [{"b": "c", "d.e": 1}]}));
    assert!(found.is_err() || check_path(&path).is_ok());
}

#[test]
fn the_seeds_pass() {
    check::replay(&[DOCUMENTS]);
}
