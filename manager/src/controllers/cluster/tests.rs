use serde_json::{Value, json};

use super::{member::Member, rights, spec};

/// A Cluster that has the finalizer.
fn cluster(ready: Option<&str>, spec: Value) -> Value {
    let conditions = Vec::from_iter(ready.map(|status| json!({"type": "Ready", "status": status})));
    json!({
        "metadata": {"name": "a", "finalizers": ["karmada.io/cluster-controller"]},
        "spec": spec,
        "status": {"conditions": conditions},
    })
}

fn member(cluster: &Value) -> Member {
    serde_json::from_value(cluster.clone()).unwrap()
}

/// The spec after the patch, which must be the last.
fn settled(mut cluster: Value, with_models: bool) -> Value {
    let patch = |cluster: &Value, now: &str| {
        let member = member(cluster);
        spec::patch(&member, spec::tidied(&member, with_models), &json!(now))
    };
    if let Some(patch) = patch(&cluster, "now") {
        json_patch::merge(&mut cluster, &patch);
    }
    assert_eq!(patch(&cluster, "later"), None);
    cluster["spec"].take()
}

#[test]
fn the_taints_follow_ready_and_leave_the_others_alone() {
    let taint = |key: &str, effect, time: &str| json!({"key": format!("cluster.karmada.io/{key}"), "effect": effect, "timeAdded": time});
    let [old, other] = ["NoSchedule", "NoExecute"].map(|it| taint("not-ready", it, "then"));
    for (ready, after) in [
        (None, json!([old, other])),
        (Some("False"), json!([old, other])),
        (Some("Unknown"), json!([other, taint("unreachable", "NoSchedule", "now")])),
        (Some("True"), json!([other])),
    ] {
        let spec = settled(cluster(ready, json!({"taints": [old, other]})), true);
        assert_eq!(spec["taints"], after, "{ready:?}");
    }
    let undated =
        json!([{"key": "a", "effect": "NoExecute"}, {"key": "a", "effect": "NoSchedule"}]);
    let taints = &settled(cluster(Some("True"), json!({"taints": undated})), true)["taints"];
    assert_eq!((&taints[0]["timeAdded"], &taints[1]), (&json!("now"), &undated[1]));
}

#[test]
fn a_zone_joins_the_zones() {
    for (before, zones) in [
        (json!({"zone": "a"}), json!(["a"])),
        (json!({"zone": "a", "zones": ["b"]}), json!(["b", "a"])),
        (json!({"zone": "a", "zones": ["a"]}), json!(["a"])),
    ] {
        assert_eq!(settled(cluster(Some("True"), before), true), json!({"zones": zones}));
    }
}

#[test]
fn only_a_newcomer_gets_default_models_and_given_ones_are_put_in_order() {
    let mut newcomer = cluster(Some("True"), json!({}));
    assert_eq!(settled(newcomer.clone(), true), json!({}));
    newcomer["metadata"]["finalizers"] = json!([]);
    assert_eq!(settled(newcomer.clone(), false), json!({}));
    let (models, most) = (&settled(newcomer, true)["resourceModels"], i64::MAX.to_string());
    let grade = |grade: u8, [a, b, c, d]: [&str; 4]| {
        let ranges = [("cpu", a, b), ("memory", c, d)];
        let ranges = ranges.map(|(name, min, max)| json!({"name": name, "min": min, "max": max}));
        json!({"grade": grade, "ranges": ranges})
    };
    assert_eq!(models[0], grade(0, ["0", "1", "0", "4Gi"]));
    assert_eq!(models[8], grade(8, ["128", &most, "1Ti", &most]));

    let given = [grade(7, ["2", "4", "1Gi", "2Gi"]), grade(3, ["1", "2", "0", "1Gi"])];
    let after = [grade(3, ["0", "2", "0", "1Gi"]), grade(7, ["2", &most, "1Gi", &most])];
    let spec = settled(cluster(Some("True"), json!({"resourceModels": given})), true);
    assert_eq!(spec["resourceModels"], json!(after));
    assert!(!spec::has_empty_range(&after));
    assert!(spec::has_empty_range(&[grade(0, ["0", "1", "1Gi", "1024Mi"])]));
}

#[test]
fn a_status_that_makes_no_sense_hides_no_cluster() {
    let mut odd = cluster(Some("Perhaps"), json!({"resourceModels": [{"ranges": [{"min": "?"}]}]}));
    odd["status"]["resourceSummary"] = json!({"allocatable": {"cpu": "many"}});
    odd["status"]["nodeSummary"] = json!({"totalNum": u64::MAX});
    assert_eq!(spec::health_taint(&member(&odd)), Some("cluster.karmada.io/not-ready"));
}

#[test]
fn every_right_in_the_file_is_known_for_its_members_by_its_name() {
    let objects = rights::objects("123").unwrap();
    let rights = Vec::from_iter(objects.iter().filter(|one| one["kind"] != "Namespace"));
    assert!(!rights.is_empty());
    for right in rights {
        assert_eq!(rights::holder(right["metadata"]["name"].as_str().unwrap()), Some("123"));
    }
    for name in ["system:karmada:agent", "system:karmada:a:agent:b", "bothy:manager:templates"] {
        assert_eq!(rights::holder(name), None);
    }
}
