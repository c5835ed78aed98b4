//! What a workload's seal remembers: its replicas, and whether OpenYurt 1.3 made it.

use serde_json::{Value, json};

use super::{
    super::{
        draft::Draft,
        objects::{Kind, Workload},
        plan::is_settled,
        seal::Seal,
    },
    Goal, Recipe, Set, goal, older, pool, render, tweaked,
};

/// What is stored after a write for `goal`, if admission lets no fewer than `least` replicas pass.
fn written(set: &Set, goal: &Goal, live: &Value, least: i64) -> Value {
    let draft = Draft { set, goal, live, keeps_pods: false, revision: "r" };
    let admit = |mut object: Value| {
        object["spec"]["replicas"] = object["spec"]["replicas"].as_i64().max(Some(least)).into();
        object
    };
    admit(draft.object(Some(&Seal::new(goal, "r", &admit(draft.object(None))))))
}

fn topology(replicas: Option<i64>) -> Set {
    let term = json!({"matchExpressions": [{"key": "quay", "operator": "Exists"}]});
    let quay = json!({"name": "quay", "replicas": replicas, "nodeSelectorTerm": term});
    older("YurtAppSet", json!({"topology": {"pools": [quay]}}))
}

fn newer(replicas: Option<i64>) -> Set {
    tweaked(json!([{"pools": ["quay"], "tweaks": {"replicas": replicas}}]))
}

#[test]
fn replicas_that_the_set_no_longer_names_go_back_to_the_default_once() {
    for (form, named, default) in [(newer as fn(_) -> _, 0, 1), (newer, 5, 1), (topology, 5, 0)] {
        let write = |replicas, live: &Value| {
            let set = form(replicas);
            written(&set, &goal(&set, "quay").unwrap(), live, 0)
        };
        let mut live = write(None, &write(Some(named), &Value::Null));
        assert_eq!(live["spec"]["replicas"], default);
        live["spec"]["replicas"] = 7.into();
        assert_eq!(write(None, &live)["spec"]["replicas"], 7);
    }
}

#[test]
fn replicas_that_admission_has_changed_are_no_drift() {
    let set = newer(Some(1));
    let goal = goal(&set, "quay").unwrap();
    let mut live = written(&set, &goal, &Value::Null, 2);
    for (replicas, expected) in [(2, true), (3, false)] {
        live["spec"]["replicas"] = replicas.into();
        assert_eq!(is_settled(&set, &goal, &Workload::new(Kind::Deployment, &live)), expected);
    }
}

#[test]
fn only_what_1_3_made_gets_its_defaults_whatever_becomes_of_the_labels() {
    let later = json!({"apps.openyurt.io/ref-yurtappset": "till"});
    for (prefix, labels, policy) in [
        ("till-", json!({}), json!("Always")),
        ("till-", later, json!(null)),
        ("", json!({}), json!(null)),
    ] {
        let (set, mut live) =
            (topology(None), json!({"metadata": {"generateName": prefix, "labels": labels}}));
        for _ in 0..2 {
            let is_from_1_3 = Workload::new(Kind::Deployment, &live).is_from_1_3;
            let goal = render(&Recipe::new(&set).unwrap(), &pool("quay"), is_from_1_3).unwrap();
            assert_eq!(goal.pods()["spec"]["containers"][0]["imagePullPolicy"], policy);
            live = written(&set, &goal, &live, 0);
            (live["metadata"]["generateName"], live["metadata"]["labels"]) =
                (prefix.into(), json!({}));
        }
    }
}

#[test]
fn what_1_3_made_keeps_its_ports_its_init_containers_policy_and_its_lack_of_pods() {
    for (image, policy) in [
        ("a:1", "IfNotPresent"),
        ("a@sha256:0", "IfNotPresent"),
        ("a:latest", "Always"),
        ("host:5000/a", "Always"),
    ] {
        let mut set = topology(None);
        let spec = &mut set.spec["workloadTemplate"]["deploymentTemplate"]["spec"];
        spec["replicas"] = 2.into();
        spec["template"]["spec"]["hostNetwork"] = true.into();
        spec["template"]["spec"]["initContainers"] =
            json!([{"image": image, "ports": [{"containerPort": 80}]}]);
        let theirs = render(&Recipe::new(&set).unwrap(), &pool("quay"), true).unwrap();
        let ports = json!([{"containerPort": 80, "hostPort": 80}]);
        let expected = json!([{"image": image, "imagePullPolicy": policy, "ports": ports}]);
        assert_eq!(theirs.pods()["spec"]["initContainers"], expected);
        assert_eq!([theirs.replicas(), goal(&set, "quay").unwrap().replicas()], [None, Some(2)]);
        assert_eq!(
            theirs.ignored,
            ["quay has no replicas, and as in OpenYurt 1.3 does not get the template's"]
        );
    }
}
