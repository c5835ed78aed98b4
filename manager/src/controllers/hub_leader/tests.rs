use std::sync::Arc;

use bothy_api::{heartbeat::TAINT, node_pool::Leader};
use serde_json::{Value, json};

use super::{
    Terms,
    election::{elect, pause},
    elector, objects,
};
use crate::cache::{Node, Pool};

/// Each is a letter, and then `-` if not Ready, `!` if cut off, `?` with no address, `*` if marked.
fn members(text: &str) -> Vec<Arc<Node>> {
    let member = |word: &str| {
        let kind = if word.contains('?') { "ExternalIP" } else { "InternalIP" };
        let node = json!({
            "metadata": {"name": word[..1], "labels": {"lead": word.contains('*').to_string()}},
            "spec": {"taints": Vec::from_iter(word.contains('!').then(|| json!({"key": TAINT, "effect": "NoSchedule"})))},
            "status": {
                "conditions": [{"type": "Ready", "status": if word.contains('-') { "Unknown" } else { "True" }}],
                "addresses": [
                    {"type": "InternalIP", "address": "a,b/10.0.0.1"},
                    {"type": kind, "address": leader(&word[..1]).address},
                ],
            },
        });
        Arc::new(serde_json::from_value(node).unwrap())
    };
    text.split_whitespace().map(member).collect()
}

fn leader(name: &str) -> Leader {
    Leader { node_name: name.into(), address: format!("10.0.0.{}", name.as_bytes()[0]) }
}

fn leaders(text: &str) -> Vec<Leader> {
    text.split_whitespace().map(leader).collect()
}

fn pool(spec: Value) -> Pool {
    let metadata = json!({"name": "quay", "uid": "1"});
    serde_json::from_value(json!({"apiVersion": "a/v1", "metadata": metadata, "spec": spec}))
        .unwrap()
}

fn electing(strategy: &str, replicas: i32) -> Pool {
    pool(json!({
        "enableLeaderElection": true, "leaderElectionStrategy": strategy,
        "leaderReplicas": replicas, "leaderNodeLabelSelector": {"lead": "true"},
    }))
}

#[test]
fn incumbents_stay_and_seats_go_to_the_first_that_may_lead() {
    for (case, strategy, replicas, nodes, before, after) in [
        ("the first by name", "", 1, "a b", "", "a"),
        ("none counts as one", "random", 0, "a b", "", "a"),
        ("and so does less", "random", -3, "a b", "", "a"),
        ("who may not lead", "random", 9, "a- b! c? d", "", "d"),
        ("an incumbent stays", "random", 1, "a b", "b", "b"),
        ("one more seat", "random", 2, "a b c", "c", "a c"),
        ("one less", "random", 1, "a b c", "c b", "b"),
        ("a leader fails", "random", 2, "a b- c", "b c", "a c"),
        ("is cut off", "random", 1, "a! b", "a", "b"),
        ("has left", "random", 1, "b", "a", "b"),
        ("all have left", "random", 1, "", "a", ""),
        ("by mark", "mark", 2, "a b* c", "a", "b"),
        ("the site is offline", "random", 2, "a- b- c!", "b c", "b c"),
        ("and one is taken out", "random", 2, "a- b-", "b c", "b"),
        ("and had no leader", "random", 1, "a- b-", "", ""),
        ("only the marked are down", "mark", 1, "a*- b", "a", ""),
        ("an unknown strategy", "oldest", 1, "a", "a", ""),
    ] {
        let pool = electing(strategy, replicas);
        let outcome = elect(&Terms::of(&pool.spec), &members(nodes), &leaders(before));
        assert_eq!(outcome.leaders, leaders(after), "{case}");
    }
    let moved = [Leader { address: "10.9.9.9".into(), ..leader("b") }];
    let (on, off) = (electing("", 1), pool(json!({})));
    assert_eq!(elect(&Terms::of(&on.spec), &members("a b"), &moved).leaders, leaders("b"));
    assert_eq!(elect(&Terms::of(&off.spec), &members("a- b-"), &moved).leaders, []);
}

#[test]
fn one_write_settles_any_pool_whatever_the_order_of_its_members() {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..300 {
        let mut pool = electing(["random", "mark"][random.usize(..2)], random.i32(1..4));
        for _ in 0..4 {
            let states = ["", "*", "*", "-", "*-", "!", "?"];
            let nodes =
                ["a", "b", "c", "d"].map(|name| format!("{name}{}", states[random.usize(..7)]));
            let (mut nodes, terms) = (members(&nodes.join(" ")), Terms::of(&pool.spec));
            let elected = elect(&terms, &nodes, &pool.status.leader_endpoints).leaders;
            assert!(elected.len() <= terms.seats);
            pool.status.leader_num = elected.len().try_into().ok();
            pool.status.leader_endpoints = elected;
            random.shuffle(&mut nodes);
            random.shuffle(&mut pool.status.leader_endpoints);
            let again = elect(&terms, &nodes, &pool.status.leader_endpoints);
            assert_eq!(json!(elector::status(&pool, &again, "now")), json!({}));
        }
    }
}

#[test]
fn the_config_map_has_what_is_valid_and_does_not_follow_readiness() {
    let shared = |group, resource| json!({"group": group, "version": "v1", "resource": resource});
    let listed =
        [shared("a.b", "c"), shared("", "services"), shared("", "x,/v1/secrets"), shared("", "")];
    let mut pool = pool(json!({"interConnectivity": true, "poolScopeMetadata": listed}));
    pool.status.leader_endpoints = leaders("b a");
    let objects = objects::wanted(&pool, &members("a b c?"));
    let data = json!({
        "leaders": "a/10.0.0.97,b/10.0.0.98", "members": "a/10.0.0.97,b/10.0.0.98",
        "pool-scoped-metadata": "/v1/services,a.b/v1/c,discovery.k8s.io/v1/endpointslices",
        "interconnectivity": "true", "enable-leader-election": "false",
    });
    assert_eq!(objects[2]["data"], data);
    assert_eq!(Terms::of(&pool.spec).faults.len(), 2);
    assert_eq!(objects::wanted(&pool, &members("a- b! c?")), objects);

    let many = (0..70).map(|n| json!({"group": "", "version": "v1", "resource": format!("r{n}")}));
    let crowded = self::pool(json!({"poolScopeMetadata": Value::from_iter(many)}));
    let terms = Terms::of(&crowded.spec);
    assert_eq!((terms.resources.len(), terms.faults.len()), (64, 8));
}

#[test]
fn mending_settles_an_object_and_keeps_what_others_added() {
    for name in ["quay".into(), "q".repeat(63)] {
        let [_, binding, map] = objects::wanted(&Pool { name, ..pool(json!({})) }, &[]);
        let owners = json!([{"kind": "NodePool", "uid": "old"}, {"kind": "Other"}]);
        let labels = json!({"a": "b", "openyurt.io/configmap-name": "wrong"});
        let metadata = json!({"labels": labels, "annotations": labels, "ownerReferences": owners});
        let theirs = json!({"metadata": metadata, "data": {"extra": ""}, "immutable": false});
        let mended = objects::mended(theirs, &map).unwrap();
        assert_eq!(objects::content(&mended), objects::content(&map));
        let metadata = &mended["metadata"];
        assert_eq!([&metadata["labels"]["a"], &metadata["annotations"]["a"]], ["b", "b"]);
        assert_eq!(metadata["ownerReferences"][0]["kind"], "Other");

        let bare = objects::mended(json!({"metadata": {}}), &map).unwrap();
        assert_eq!(objects::content(&bare), objects::content(&map));
        assert_eq!(objects::mended(json!({"immutable": true}), &map), None);
        assert_eq!(objects::mended(json!({"roleRef": {"name": "other"}}), &binding), None);
    }
}

#[test]
fn a_leader_that_has_just_been_missed_waits_for_the_rest_of_its_site() {
    let now = "2030-01-01T00:01:00Z".parse().unwrap();
    for (nodes, since, leads, seconds) in [
        ("a- b", "00:00:55", "a", Some(15)),
        ("a- b", "00:00:40", "a", None),
        ("a- b", "09:00:00", "a", None),
        ("a- b", "00:00:55", "b", None),
        ("a! b", "00:00:55", "a", None),
    ] {
        let mut members = members(nodes);
        Arc::make_mut(&mut members[0]).ready.as_mut().unwrap().since =
            Some(format!("2030-01-01T{since}Z"));
        assert_eq!(
            pause(&members, &leaders(leads), now).map(|it| it.as_secs()),
            seconds,
            "{nodes} {since}"
        );
    }
}
