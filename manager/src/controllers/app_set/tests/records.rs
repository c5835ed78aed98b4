//! Plans, history and status.

use std::collections::BTreeSet;

use bothy_rest::Verb;
use serde_json::{Value, json};

use super::{
    super::{
        history::{Revision, earlier_goal, essence, revise},
        objects::{Kind, Workload},
        plan::Plan,
        recipe::Recipe,
        status::{Account, Action},
    },
    goal, older, pool, tweaked,
};

/// An empty `owner` makes an orphan of the set `till`.
fn workload(kind: Kind, name: &str, pool: &str, owner: &str) -> Workload {
    let owners =
        Vec::from_iter((!owner.is_empty()).then(|| json!({"uid": owner, "controller": true})));
    let labels =
        json!({"apps.openyurt.io/pool-name": pool, "apps.openyurt.io/ref-yurtappset": "till"});
    Workload::new(
        kind,
        &json!({"metadata": {"name": name, "labels": labels, "ownerReferences": owners}}),
    )
}

#[test]
fn each_pool_keeps_one_workload_and_only_the_sets_own_are_deleted() {
    let set = tweaked(json!([]));
    let deployment = |name, pool, owner| workload(Kind::Deployment, name, pool, owner);
    let workloads = [
        deployment("orphan-beside-own", "quay", ""),
        deployment("twin-b", "quay", "1"),
        deployment("twin-a", "quay", "1"),
        workload(Kind::StatefulSet, "succeeded", "quay", "1"),
        deployment("orphan", "moor", ""),
        deployment("anothers", "fen", "2"),
        workload(Kind::StatefulSet, "not-yet-succeeded", "fen", "1"),
        deployment("unselected", "gone", "1"),
        deployment("unselected-orphan", "gone", ""),
    ];
    let plan = Plan::new(
        &set,
        &Recipe::new(&set).unwrap(),
        &["fen", "moor", "quay"].map(pool),
        &workloads,
    );
    let kept = plan.places.iter().map(|place| place.workload.as_ref().map(|it| &*it.metadata.name));
    assert_eq!(Vec::from_iter(kept), [None, Some("orphan"), Some("twin-a")]);
    let surplus = Vec::from_iter(plan.surplus.iter().map(|it| &*it.metadata.name));
    assert_eq!(surplus, ["unselected", "twin-b", "succeeded"]);
}

#[test]
fn history_is_bounded_reuses_names_and_keeps_what_is_in_use() {
    let mut stored = Vec::<Value>::new();
    let mut first = None;
    for (replicas, numbers) in
        [(1, &[1][..]), (1, &[1]), (2, &[1, 2]), (3, &[1, 2, 3]), (4, &[1, 3, 4]), (1, &[4, 5])]
    {
        let mut set = tweaked(json!([{"tweaks": {"replicas": replicas}}]));
        set.spec["revisionHistoryLimit"] = 2.into();
        let all: Vec<Revision> = serde_json::from_value(json!(stored)).unwrap();
        let in_use = BTreeSet::from_iter(first.as_deref());
        let (name, writes) = revise(&set, &Recipe::new(&set).unwrap(), &all, &in_use);
        for (verb, path, body) in writes {
            match verb {
                Verb::Create => stored.push(body),
                _ => stored.retain(|it| !path.ends_with(it["metadata"]["name"].as_str().unwrap())),
            }
        }
        assert_eq!(*first.get_or_insert(name.clone()) == name, replicas == 1);
        assert_eq!(
            Vec::from_iter(stored.iter().map(|it| it["revision"].as_i64().unwrap())),
            numbers
        );
    }
}

#[test]
fn only_what_go_adds_makes_no_new_revision() {
    for (other, is_same) in [
        (json!({"metadata": {"creationTimestamp": null}, "strategy": {}, "pools": []}), true),
        (json!({"nodepoolSelector": {}}), false),
        (json!({"securityContext": {}}), false),
        (json!({"value": {"resources": {}}}), false),
        (json!({"value": []}), false),
    ] {
        assert_eq!(essence(&json!([other])) == json!([{}]), is_same, "{other}");
    }
    let name = |mut tweak: Value, all: &[Revision]| {
        tweak["tweaks"] = json!({"replicas": 2});
        let set = tweaked(json!([tweak]));
        revise(&set, &Recipe::new(&set).unwrap(), all, &BTreeSet::new()).0
    };
    let first = name(json!({}), &[]);
    assert_ne!(name(json!({"nodepoolSelector": {}}), &[]), first);
    let orphan = serde_json::from_value(json!({"metadata": {"name": first}})).unwrap();
    assert_ne!(name(json!({}), &[orphan]), first);
}

#[test]
fn yurt_managers_pods_stand_only_if_nothing_has_changed_for_their_pool() {
    let judge = |then: &super::Set, now: &super::Set, name: &str, mut live: Value| {
        let revision = json!([{"metadata": {"name": "r"}, "data": {"spec": then.spec}}]);
        let all: Vec<Revision> = serde_json::from_value(revision).unwrap();
        live["metadata"]["labels"]["apps.openyurt.io/controller-revision-hash"] = "r".into();
        let goal = super::render(&Recipe::new(now).unwrap(), &pool(name), true).unwrap();
        assert_eq!(earlier_goal(now, &pool(name), &goal, &live, &[]), None);
        earlier_goal(now, &pool(name), &goal, &live, &all)
            .is_some_and(|it| it.pods() == goal.pods())
    };
    let image = json!([{"name": "till", "targetImage": "till:2"}]);
    let now = tweaked(json!([
        {"pools": ["quay"], "tweaks": {"containerImages": image}},
        {"pools": ["moor"], "tweaks": {"replicas": 3}},
    ]));
    assert_eq!(
        ["quay", "moor"].map(|it| judge(&tweaked(json!([])), &now, it, json!({}))),
        [false, true]
    );

    let patch = json!({"spec": {"template": {"spec": {"hostname": "a"}}}});
    let set =
        older("YurtAppSet", json!({"topology": {"pools": [{"name": "quay", "patch": patch}]}}));
    let noted =
        |text: String| json!({"metadata": {"annotations": {"apps.openyurt.io/patch": text}}});
    assert_eq!(
        [patch.to_string(), "".into()].map(|it| judge(&set, &set, "quay", noted(it))),
        [true, false]
    );

    let daemon = older("YurtAppDaemon", json!({"nodepoolSelector": {}}));
    let tolerant = goal(&daemon, "quay").unwrap().object;
    assert_eq!([tolerant, json!({})].map(|it| judge(&daemon, &daemon, "quay", it)), [true, false]);
}

#[test]
fn a_status_is_written_once_and_a_failure_goes_when_it_is_over() {
    let mut set = older("YurtAppDaemon", json!({"nodepoolSelector": {}}));
    set.status = json!({"conditions": [{"type": "Theirs", "status": "True"}]});
    let recipe = Recipe::new(&set).unwrap();
    let plan = Plan::new(&set, &recipe, &[pool("quay")], &[]);
    let many = Vec::from_iter((0..5000).map(|_| (Action::Create, "x".repeat(5000))));
    for (faults, time, expected) in [
        (
            &many[..],
            "1",
            "Theirs=True@ Accepted=True@1 WorkLoadProvisioned=False@1 WorkLoadUpdated=True@1 WorkLoadFailure=True@1",
        ),
        (
            &[],
            "2",
            "Theirs=True@ Accepted=True@1 WorkLoadProvisioned=True@2 WorkLoadUpdated=True@1",
        ),
    ] {
        let patch = |set: &super::Set| {
            Account { set, recipe: Ok(&recipe), plan: &plan, faults, revision: Some("r") }
                .patch(&json!(time))
        };
        let first = patch(&set).unwrap();
        json_patch::merge(&mut set.status, &first);
        assert!(patch(&set).is_none() && first.to_string().len() < 16_000);
        let text = bothy_interpreter::text;
        let conditions = set.status["conditions"].as_array().unwrap().iter().map(|it| {
            format!(
                "{}={}@{}",
                text(&it["type"]),
                text(&it["status"]),
                text(&it["lastTransitionTime"])
            )
        });
        assert_eq!(Vec::from_iter(conditions).join(" "), expected);
    }
}
