//! Override policies on the way to Works. What each overrider does is tested in `lib/policy`.

use serde_json::{Value, json};

use super::support::*;

const TEXT: &str = "/data/text";

fn patch(operator: &str, path: &str, value: Value) -> Value {
    json!({"plaintext": [{"operator": operator, "path": path, "value": value}]})
}

/// A spec with one rule.
fn rule(target: Value, overriders: Value) -> Value {
    json!({"overrideRules": [{"targetCluster": target, "overriders": overriders}]})
}

#[tokio::test]
async fn works_follow_override_policies_and_the_labels_of_their_clusters() {
    const BINDING: &str = "web-deployment";
    const IMAGE: &str = "/spec/template/spec/containers/0/image";
    let fleet = Fleet::new(&["a", "b"]).await;
    let image = |component: &str, value: &str| json!({"imageOverrider": [{"component": component, "operator": "add", "value": value}]});
    let template = fleet.apply(deployment("web", 1)).await;
    fleet.send("all", DEPLOYMENT, &[], json!({})).await;
    fleet.manifests_have(BINDING, IMAGE, json!({"a": "web:1", "b": "web:1"})).await;

    let at_a = json!({"labelSelector": {"matchLabels": {"site": "a"}}});
    let own = fleet.policy("OverridePolicy", "own", rule(at_a.clone(), image("Tag", "-own"))).await;
    // In the deprecated form.
    let older = json!({"targetCluster": fleet.only(&[]), "overriders": image("Tag", "-wide")});
    let wide = fleet.policy("ClusterOverridePolicy", &fleet.namespace, older).await;
    fleet.manifests_have(BINDING, IMAGE, json!({"a": "web:1-wide-own", "b": "web:1-wide"})).await;
    let works = fleet.delivered(BINDING, &["a", "b"]).await;
    let record = |work: &Value, key: &str| {
        let text = work["metadata"]["annotations"][format!("policy.karmada.io/{key}")].as_str()?;
        serde_json::from_str::<Value>(text).ok()
    };
    let applied =
        |name, value| Some(json!([{"policyName": name, "overriders": image("Tag", value)}]));
    assert_eq!(record(&works[0], "applied-overrides"), applied("own", "-own"));
    assert_eq!(record(&works[1], "applied-overrides"), None);
    assert_eq!(record(&works[1], "applied-cluster-overrides"), applied(&fleet.namespace, "-wide"));
    fleet.told(&template, "ApplyOverridePolicySucceed", "own").await;

    fleet.api.delete(&wide).await;
    fleet.manifests_have(BINDING, IMAGE, json!({"a": "web:1-own", "b": "web:1"})).await;
    fleet.policy("OverridePolicy", "own", rule(at_a, image("Registry", "r.io"))).await;
    fleet.manifests_have(BINDING, IMAGE, json!({"a": "r.io/web:1", "b": "web:1"})).await;
    for (member, site) in [("a", "b"), ("b", "a")] {
        let labels = json!({"metadata": {"labels": {"site": site}}});
        fleet.api.patch(&fleet.member_path(member), labels).await;
    }
    fleet.manifests_have(BINDING, IMAGE, json!({"a": "web:1", "b": "r.io/web:1"})).await;

    let pods = json!([{"apiVersion": "v1", "kind": "Pod"}]);
    fleet.api.patch(&own, json!({"spec": {"resourceSelectors": pods}})).await;
    fleet.manifests_have(BINDING, IMAGE, json!({"a": "web:1", "b": "web:1"})).await;
    for work in fleet.delivered(BINDING, &["a", "b"]).await {
        assert_eq!(record(&work, "applied-overrides"), None);
        assert_eq!(record(&work, "applied-cluster-overrides"), None);
    }
    assert_eq!(fleet.api.get(&template).await.pointer(IMAGE).unwrap(), "web:1");
}

#[tokio::test]
async fn a_bad_patch_blocks_only_its_own_work_and_is_reported_there_until_it_is_mended() {
    const BINDING: &str = "notes-configmap";
    const CONDITION: &str = "/status/conditions/0";
    let fleet = Fleet::new(&["a", "b", "c"]).await;
    let template = fleet.apply(config_map("notes", "first")).await;
    fleet.send("some", CONFIG_MAP, &["a", "b"], json!({})).await;
    let existing = work_path(&fleet.delivered(BINDING, &["a", "b"]).await[1]);

    let broken = rule(fleet.only(&["b", "c"]), patch("replace", "/data/typo", json!("hunter2")));
    let policy = fleet.policy("OverridePolicy", "edit", broken).await;
    let message = json!(format!(
        "OverridePolicy {}/edit: overrideRules[0].overriders.plaintext[0]: \
         cannot replace \"/data/typo\": it does not exist",
        fleet.namespace
    ));
    fleet.has(&existing, &format!("{CONDITION}/message"), message.clone()).await;
    fleet.send("some", CONFIG_MAP, &[], json!({})).await;
    fleet.apply(config_map("notes", "second")).await;
    fleet.manifests_have(BINDING, TEXT, json!({"a": "second", "b": "first", "c": null})).await;
    let works = fleet.delivered(BINDING, &["a", "b", "c"]).await;
    assert_eq!(works[0].pointer(CONDITION), None);
    for (work, is_suspended) in works[1..].iter().zip([false, true]) {
        let work =
            fleet.has(&work_path(work), &format!("{CONDITION}/message"), message.clone()).await;
        let condition = work.pointer(CONDITION).unwrap();
        assert_eq!([&condition["type"], &condition["status"]], ["Rendered", "False"]);
        assert_eq!(work["spec"]["suspendDispatching"], is_suspended);
    }
    for path in [&template, &policy, &existing] {
        fleet.told(path, "ApplyOverridePolicyFailed", "/data/typo").await;
    }

    let mended = rule(fleet.only(&["b", "c"]), patch("replace", TEXT, json!("mended")));
    fleet.policy("OverridePolicy", "edit", mended).await;
    fleet.manifests_have(BINDING, TEXT, json!({"a": "second", "b": "mended", "c": "mended"})).await;
    for work in &works {
        let work = fleet.has(&work_path(work), CONDITION, Value::Null).await;
        assert_eq!(work["spec"]["suspendDispatching"], false);
    }
}

#[tokio::test]
async fn nothing_is_sent_before_its_dependent_overrides_exist() {
    const BINDING: &str = "notes-configmap";
    let fleet = Fleet::new(&["a"]).await;
    let template = fleet.apply(config_map("notes", "port: 80\nmode: 010\n")).await;
    fleet.send("all", CONFIG_MAP, &[], json!({"dependentOverrides": ["port"]})).await;
    fleet.told(&template, "ApplyPolicyFailed", "override policy port").await;
    assert_eq!(fleet.works(BINDING).await, []);

    let port = json!([{"subPath": "/port", "operator": "replace", "value": 8080}]);
    let inside = json!({"fieldOverrider": [{"fieldPath": TEXT, "yaml": port}]});
    fleet.policy("OverridePolicy", "port", rule(json!({}), inside)).await;
    let work = &fleet.delivered(BINDING, &["a"]).await[0];
    assert_eq!(manifest(work)["data"]["text"], "port: 8080\nmode: 010\n");
    assert_eq!(work["metadata"]["generation"], 1, "it never went out without the override");
}
