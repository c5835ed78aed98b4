//! JSON patches, and the errors of strategic ones. An e2e test compares the latter with kubectl's.

use serde_json::{Value, json};

use super::{super::strategic, Goal, Outcome, goal, tweaked};

const TILL: &str = "/spec/template/spec/containers/0";

fn patched(operation: &str, path: &str, value: &Value) -> Outcome<Goal> {
    let patch = json!({"operation": operation, "path": path, "value": value});
    goal(&tweaked(json!([{"pools": ["quay"], "tweaks": {"patches": [patch]}}])), "quay")
}

#[test]
fn json_patches_work_as_yurt_managers_users_expect() {
    let named = json!({"{{nodepool-name}}/x": ["{{nodepool-name}}-{{nodepool-name}}"]});
    for (operation, path, value, field, expected) in [
        ("add", "/args/-", json!("c"), "args", json!(["a", "b", "c"])),
        ("add", "/args/0", json!("c"), "args", json!(["c", "a", "b"])),
        ("replace", "/args/-1", json!("c"), "args", json!(["a", "c"])),
        ("remove", "/args/0", json!(null), "args", json!(["b"])),
        ("remove", "/args", json!(null), "args", json!(null)),
        ("replace", "/workingDir", json!("/srv"), "workingDir", json!("/srv")),
        ("add", "/resources/a~1b~0", json!(1), "resources", json!({"a/b~": 1})),
        ("add", "/x", named, "x", json!({"quay/x": ["quay-quay"]})),
    ] {
        let made = patched(operation, &format!("{TILL}{path}"), &value).unwrap();
        assert_eq!(made.object.pointer(TILL).unwrap()[field], expected, "{operation} {path}");
    }
}

#[test]
fn no_patch_unties_a_workload_from_its_pool() {
    let plain = goal(&tweaked(json!([])), "quay").unwrap();
    for path in ["/metadata/labels", "/spec/selector/matchLabels", "/spec/template/metadata/labels"]
    {
        let path = format!("{path}/apps.openyurt.io~1pool-name");
        assert_eq!(patched("replace", &path, &json!("moor")).unwrap(), plain);
    }
    let made = patched("add", "/spec/template/spec/nodeSelector", &json!({"disk": "ssd"})).unwrap();
    let both = json!({"disk": "ssd", "apps.openyurt.io/nodepool": "quay"});
    assert_eq!(made.pods()["spec"]["nodeSelector"], both);
    assert_eq!(patched("remove", "/spec/template/spec/nodeSelector", &Value::Null).unwrap(), plain);
    let made = patched("add", "/spec/template/metadata/labels", &json!({"a": "b"})).unwrap();
    assert_eq!(["app", "a"].map(|key| &made.pods()["metadata"]["labels"][key]), ["till", "b"]);
}

#[test]
fn a_patch_of_what_cannot_be_set_is_reported() {
    for (operation, name) in
        [("replace", "kind"), ("remove", "kind"), ("add", "apiVersion"), ("add", "status")]
    {
        let made = patched(operation, &format!("/{name}"), &json!("Job")).unwrap();
        assert_eq!(made.ignored, [format!("a workload's {name} cannot be set")]);
    }
}

#[test]
fn a_patch_that_cannot_apply_names_its_place_and_the_cause() {
    for (operation, path, cause) in [
        ("add", "", "a path starts with /"),
        ("add", "spec/replicas", "a path starts with /"),
        ("add", &"/a".repeat(33), "a path has at most 32 steps"),
        ("add", "/spec/nothing/here", r#""/spec/nothing" does not exist"#),
        ("remove", "/spec/paused", "it does not exist"),
        ("replace", &format!("{TILL}/args/2"), "no such place in a list of 2"),
        ("remove", &format!("{TILL}/args/-"), "no such place in a list of 2"),
    ] {
        let expected = format!("workloadTweaks[0]: cannot {operation} {path:?}: {cause}");
        assert_eq!(patched(operation, path, &json!(1)).unwrap_err(), expected);
    }
    for (patch, cause) in [
        (json!({"env": [{"value": "a"}]}), "an item of a list has no name"),
        (json!({"$patch": "melt"}), r#"$patch is replace or delete, and not "melt""#),
        (json!({"$other": 1}), "the directive $other is not known"),
        (
            json!({"env": vec![json!({"name": "a"}); 1001]}),
            "a list that is merged has at most 1000 items",
        ),
    ] {
        assert_eq!(strategic::merge(&mut json!({}), &patch).unwrap_err(), cause);
    }
}
