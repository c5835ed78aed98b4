//! What each form makes of a template.

use serde_json::{Value, json};

use super::{goal, older, template, tweaked};

const POOL: &str = "apps.openyurt.io/pool-name";

#[test]
fn a_workload_is_tied_to_its_set_and_its_pool() {
    let made = goal(&tweaked(json!([])), "quay").unwrap();
    let metadata = json!({
        "labels": {"team": "shop", POOL: "quay", "apps.openyurt.io/ref-yurtappset": "till"},
        "annotations": {"apps.openyurt.io/ref-nodepool": "quay"},
    });
    let labels = json!({"app": "till", POOL: "quay"});
    assert_eq!(made.object["metadata"], metadata);
    assert_eq!(made.object["spec"]["selector"], json!({"matchLabels": labels}));
    assert_eq!(made.pods()["metadata"]["labels"], labels);
    assert_eq!(made.pods()["spec"]["nodeSelector"], json!({"apps.openyurt.io/nodepool": "quay"}));
    assert_eq!((made.replicas(), made.ignored.len()), (None, 0));

    let mut stateful = tweaked(json!([]));
    stateful.spec["workload"]["workloadTemplate"] = json!({"statefulSetTemplate": template()});
    assert_eq!(goal(&stateful, "quay").unwrap().pods()["metadata"]["labels"]["team"], "shop");
}

#[test]
fn replicas_and_images_come_before_all_patches() {
    let image = |name, image| json!({"name": name, "targetImage": image});
    let patch = json!({"operation": "replace", "path": "/spec/replicas", "value": 7});
    let images = [image("till", "till:2"), image("setup", "setup:2"), image("tlil", "x")];
    let set = tweaked(json!([
        {"pools": ["quay"], "tweaks": {"patches": [patch]}},
        {"nodepoolSelector": {}, "tweaks": {"replicas": 2}},
        {"nodepoolSelector": {"matchLabels": {"site": "moor"}}, "tweaks": {"replicas": 3, "containerImages": images}},
        {"tweaks": {"replicas": 9}},
    ]));
    let [quay, moor, fen] = ["quay", "moor", "fen"].map(|pool| goal(&set, pool).unwrap());
    assert_eq!([&quay, &moor, &fen].map(|it| it.replicas()), [Some(7), Some(3), Some(2)]);
    let images =
        ["containers", "initContainers"].map(|list| &moor.pods()["spec"][list][0]["image"]);
    assert_eq!(images, ["till:2", "setup:2"]);
    assert_eq!(
        moor.ignored,
        [
            "workloadTweaks[3] has neither pools nor nodepoolSelector",
            r#"workloadTweaks[2]: the template has no container "tlil""#
        ]
    );
}

#[test]
fn a_topology_narrows_every_term_and_adds_tolerations() {
    let test = |key| json!({"key": key, "operator": "Exists"});
    let field = json!({"key": "metadata.name", "operator": "NotIn", "values": ["a"]});
    let term = json!({"matchExpressions": [test("quay")], "matchFields": [field]});
    let quay = json!({"name": "quay", "replicas": 2, "nodeSelectorTerm": term, "tolerations": [test("salt")]});
    let mut set = older("YurtAppSet", json!({"topology": {"pools": [quay, {"name": "moor"}]}}));
    assert_eq!(
        goal(&set, "moor").unwrap().ignored,
        ["moor has no nodeSelectorTerm, so its pods fit no node"]
    );

    let affinity = |terms: [Value; 2]| json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}});
    set.spec["workloadTemplate"]["deploymentTemplate"]["spec"]["template"]["spec"]["affinity"] =
        affinity(["a", "b"].map(|key| json!({"matchExpressions": [test(key)]})));
    let made = goal(&set, "quay").unwrap();
    let terms = ["a", "b"]
        .map(|key| json!({"matchExpressions": [test(key), test("quay")], "matchFields": [field]}));
    assert_eq!(made.pods()["spec"]["affinity"], affinity(terms));
    assert_eq!(made.pods()["spec"]["tolerations"], json!([test("salt")]));
    assert_eq!(
        made.object["metadata"]["labels"],
        json!({"app": "till", "team": "shop", POOL: "quay"})
    );
    assert_eq!(
        (made.replicas(), &made.object["spec"]["revisionHistoryLimit"]),
        (Some(2), &json!(10))
    );
}

#[test]
fn a_daemon_takes_its_pools_nodes_and_taints_and_says_what_gave_way() {
    let mut set = older("YurtAppDaemon", json!({"nodepoolSelector": {}}));
    let template = &mut set.spec["workloadTemplate"]["deploymentTemplate"];
    template["metadata"]["name"] = "mine".into();
    template["spec"]["selector"] = json!({"matchLabels": {"other": "one"}});
    template["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "ssd"});
    let made = goal(&set, "quay").unwrap();
    let pod = &made.pods()["spec"];
    assert_eq!(pod["nodeSelector"], json!({"apps.openyurt.io/nodepool": "quay"}));
    assert_eq!(
        pod["tolerations"],
        json!([{"key": "site", "operator": "Exists", "effect": "NoSchedule"}])
    );
    let ignored = [
        "the template's selector gives way to spec.selector",
        "the template's nodeSelector gives way to the pool",
        "a workload's metadata.name cannot be set",
    ];
    assert_eq!(made.ignored, ignored);
}

#[test]
fn what_openyurts_crds_let_through_is_named() {
    let template = "/workload/workloadTemplate/deploymentTemplate";
    let odd = |operator| json!({"matchExpressions": [{"key": "a", "operator": operator}]});
    for (at, value, cause) in [
        ("/workload/workloadTemplate", json!({}), "give either deploymentTemplate or"),
        ("/nodepoolSelector", odd("Inn"), "needs In or NotIn with values"),
        ("/nodepoolSelector", odd("In"), "needs In or NotIn with values"),
        (&format!("{template}/spec"), json!("text"), "the template needs spec.selector"),
        (&format!("{template}/spec/template"), json!([]), "labels is not a map"),
        (&format!("{template}/metadata"), json!(1), "metadata.labels is not a map"),
        ("", json!({"workloadTemplate": {"deploymentTemplate": {"spec": {}}}}), "cannot be empty"),
    ] {
        let mut set = tweaked(json!([]));
        *set.spec.pointer_mut(at).unwrap() = value;
        let error = goal(&set, "quay").unwrap_err();
        assert!(error.contains(cause), "{at}: {error}");
    }
    let twins = older("YurtAppSet", json!({"topology": {"pools": [{"name": "a"}, {"name": "a"}]}}));
    assert_eq!(goal(&twins, "a").unwrap_err(), r#"spec.topology has the pool "a" twice"#);
}
