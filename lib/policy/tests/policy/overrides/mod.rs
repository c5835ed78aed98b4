//! Which override policies apply, in what order, and what their errors say.

mod containers;
mod field;
mod plaintext;

use bothy_policy::{
    Member,
    overrides::{OverridePolicy, apply, selecting},
    select::Subject,
};
use serde_json::{Value, json};

fn policy(namespace: &str, name: &str, spec: Value) -> OverridePolicy {
    let spec = serde_json::from_value(spec).unwrap();
    OverridePolicy { namespace: namespace.into(), name: name.into(), spec, fault: None }
}

/// `object` after one rule, or the error from the overrider's name on.
fn overridden(mut object: Value, overriders: Value) -> Result<Value, String> {
    let policy = policy("", "p", json!({"overriders": overriders}));
    match apply(&[&policy], &Member::default(), &mut object) {
        Ok(_) => Ok(object),
        Err(error) => Err(error.message.replace("ClusterOverridePolicy p: overriders.", "")),
    }
}

/// Overriders that append `mark` to the list `/marks`.
fn marking(mark: &str) -> Value {
    json!({"plaintext": [{"path": "/marks/-", "operator": "add", "value": mark}]})
}

fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}

#[test]
fn cluster_policies_come_first_then_the_closer_selector_then_the_later_name() {
    let selector = |more: Value| {
        let mut selector = json!({"apiVersion": "v1", "kind": "Pod"});
        selector.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        json!({"resourceSelectors": [selector]})
    };
    let labelled = selector(json!({"labelSelector": {"matchLabels": {"app": "web"}}}));
    let policies = [
        policy("shop", "a-name", selector(json!({"name": "web"}))),
        policy("shop", "b-labels", labelled),
        policy("shop", "e-kind", selector(json!({}))),
        policy("shop", "d-all", json!({})),
        policy("shop", "c-kind", selector(json!({}))),
        policy("", "y-name", selector(json!({"name": "web"}))),
        policy("", "z-all", json!({})),
        policy("", "elsewhere", selector(json!({"namespace": "other"}))),
        policy("shop", "another", selector(json!({"name": "db"}))),
        policy("other", "foreign-all", json!({})),
        policy("other", "reaching", selector(json!({"namespace": "shop"}))),
    ];
    let names = |namespace: &str| {
        let metadata = json!({"namespace": namespace, "name": "web", "labels": {"app": "web"}});
        let subject =
            Subject::of(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata}));
        Vec::from_iter(selecting(&policies, &subject).into_iter().map(|it| it.name.as_str()))
    };
    let all = ["z-all", "y-name", "c-kind", "d-all", "e-kind", "b-labels", "a-name"];
    assert_eq!(names("shop"), all);
    assert_eq!(names(""), ["z-all", "y-name"]);
}

#[test]
fn rules_apply_in_order_to_their_members_in_either_form() {
    let rules = json!({"overrideRules": [
        {"overriders": marking("all")},
        {"targetCluster": {"clusterNames": ["a"]}, "overriders": marking("named")},
        {"targetCluster": {"exclude": ["a"]}, "overriders": marking("others")},
        {"targetCluster": {}, "overriders": marking("empty")},
    ]});
    let older = json!({"targetCluster": {"clusterNames": ["b"]}, "overriders": marking("older")});
    let (rules, older) = (policy("", "rules", rules), policy("shop", "older", older));
    for (name, marks, last) in [
        ("a", json!(["all", "named", "empty"]), "rules"),
        ("b", json!(["all", "others", "empty", "older"]), "older"),
    ] {
        let (member, mut object) =
            (Member { name: name.into(), ..Default::default() }, json!({"marks": []}));
        let applied = apply(&[&rules, &older], &member, &mut object).unwrap();
        assert_eq!(object["marks"], marks);
        let values = applied.iter().map(|it| it.overriders.plaintext[0].value.clone());
        assert_eq!(Value::from_iter(values), marks);
        assert_eq!(applied.last().unwrap().policy.name, last);
    }
}

#[test]
fn within_a_rule_each_overrider_sees_the_work_of_those_before() {
    let pod = json!({"kind": "Pod", "spec": {"containers": [{"name": "c", "image": "a"}]}});
    let add = |value: Value| json!([{"containerName": "c", "operator": "add", "value": value}]);
    let replace = |path: &str| json!({"path": path, "operator": "replace", "value": "last"});
    let container = ["image", "command/0", "args/0"].map(|it| format!("/spec/containers/0/{it}"));
    let paths = container.iter().map(String::as_str).chain(["/metadata/labels/l"]);
    let changed = overridden(
        pod,
        json!({
            "plaintext": Vec::from_iter(paths.map(replace)),
            "fieldOverrider": [{
                "fieldPath": "/metadata/annotations/a",
                "json": [{"subPath": "/b", "operator": "add", "value": 1}],
            }],
            "annotationsOverrider": [{"operator": "add", "value": {"a": "{}"}}],
            "labelsOverrider": [{"operator": "add", "value": {"l": "first"}}],
            "argsOverrider": add(json!(["first"])),
            "commandOverrider": add(json!(["first"])),
            "imageOverrider": [{"component": "Tag", "operator": "add", "value": "first"}],
        }),
    );
    let container = json!({"name": "c", "image": "last", "command": ["last"], "args": ["last"]});
    let metadata = json!({"labels": {"l": "last"}, "annotations": {"a": r#"{"b":1}"#}});
    let wanted = json!({"kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}});
    assert_eq!(changed, Ok(wanted));
}

#[test]
fn only_add_makes_a_label_or_an_annotation() {
    let given = json!({"a.io/b": "new", "absent": "new"});
    for map in ["labels", "annotations"] {
        let after = |metadata: Value, operator: &str| {
            let overriders =
                json!({format!("{map}Overrider"): [{"operator": operator, "value": given}]});
            overridden(json!({"metadata": metadata}), overriders).map(|it| it["metadata"].clone())
        };
        for (operator, wanted) in [
            ("add", json!({"a.io/b": "new", "absent": "new", "kept": "old"})),
            ("replace", json!({"a.io/b": "new", "kept": "old"})),
            ("remove", json!({"kept": "old"})),
        ] {
            let old = json!({map: {"a.io/b": "old", "kept": "old"}});
            assert_eq!(after(old, operator), Ok(json!({map: wanted})));
            let from_none = if operator == "add" { json!({map: given}) } else { json!({}) };
            assert_eq!(after(json!({}), operator), Ok(from_none));
        }
        let error = format!("{map}Overrider[0]: metadata.{map} is not a map");
        assert_eq!(after(json!({map: []}), "add"), Err(error));
    }
}

#[test]
fn an_error_names_the_policy_the_rule_the_overrider_and_the_cause() {
    let patches = json!([
        {"path": "/data/a", "operator": "add", "value": "hunter2"},
        {"path": "/data/b/c", "operator": "replace", "value": "hunter2"},
    ]);
    let rules = json!([{"overriders": {}}, {"overriders": {"plaintext": patches}}]);
    let policy = policy("shop", "keys", json!({"overrideRules": rules}));
    let error = apply(&[&policy], &Member::default(), &mut json!({"data": {}})).unwrap_err();
    assert_eq!(error.policy, ("shop".into(), "keys".into()));
    assert_eq!(
        error.message,
        "OverridePolicy shop/keys: overrideRules[1].overriders.plaintext[1]: \
         cannot replace \"/data/b/c\": \"/data/b\" does not exist"
    );
}
