use std::sync::Arc;

use bothy_api::{
    node_pool::{
        Taint,
        keys::{APPLIED, UNDO},
    },
    pools::HOST_NETWORK,
};
use serde_json::{Value, json};

use super::{
    attributes::{self, Attributes, converge},
    review::Review,
    status,
};
use crate::cache::{Node, Pool};

/// `a=1 b=2`, as labels, as annotations and as taints.
fn given(text: &str) -> Attributes {
    let pairs = text.split_whitespace().filter_map(|pair| pair.split_once('='));
    let pairs = pairs.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let taint = |(key, value)| Taint { key, value, effect: "NoSchedule".into(), time_added: None };
    let taints = pairs.clone().map(taint).collect();
    Attributes { labels: pairs.clone().collect(), annotations: pairs.collect(), taints }
}

/// The node after someone has left it with just these, and its records.
fn edited(mut node: Node, text: &str) -> Node {
    let Attributes { labels, annotations, taints } = given(text);
    node.annotations.retain(|key, _| key == APPLIED || key == UNDO);
    node.annotations.extend(annotations);
    Node { labels, taints, ..node }
}

fn pool(object: Value) -> Pool {
    Pool { name: "north".into(), ..serde_json::from_value(object).unwrap() }
}

#[test]
fn a_pool_takes_back_what_it_gave_and_nothing_else() {
    // `node` is an edit by hand, `pool` is what the node's pool now gives, and `has` is a check.
    // `refused` is a pool whose attributes the API server does not take.
    for story in [
        "node x=0, pool a=1, has x=0 a=1, pool, has x=0",
        "pool a=1 b=1, pool b=2 c=2, has b=2 c=2",
        "pool a=1 b=1, node a=9 x=0, pool a=1 b=1, has a=1 x=0 b=1, pool, has x=0",
        "node a=1, pool a=1, pool, has a=1",
        "node a=0, pool a=1, has a=1, pool a=2, has a=2, pool, has a=0",
        "node a=0, pool a=1, node a=9, pool a=1, pool, has a=0",
        "pool a=1 b=1, node a=9 b=1, pool, has a=9",
        "node a=0, pool a=1, node, pool, has",
        "node a=0, pool a=1 b=1 c=1, refused a=2 b=1 d=2, has a=0 b=1, pool, has a=0",
    ] {
        let mut node = Node::default();
        for step in story.split(", ") {
            match step.split_once(' ').unwrap_or((step, "")) {
                ("node", text) => node = edited(node, text),
                ("pool", text) => node = converge(&node, Some(&given(text)), false),
                ("refused", text) => node = attributes::withdraw(&node, Some(&given(text)), true),
                (_, text) => assert_eq!(node, edited(node.clone(), text), "{story}"),
            }
        }
    }
}

#[test]
fn after_any_moves_one_write_settles_a_node_and_leaving_restores_it() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut some = || {
        let pairs = ["a", "b", "c", "d"].map(|key| (key, random.u8(..5)));
        let pairs = pairs.iter().filter(|(_, value)| *value < 3);
        (String::from_iter(pairs.map(|(key, value)| format!("{key}={value} "))), random.bool())
    };
    for _ in 0..300 {
        let original = edited(Node::default(), &some().0);
        let mut node = original.clone();
        for (text, host_network) in [some(), some(), some()] {
            let wanted = given(&text);
            node = converge(&node, Some(&wanted), host_network);
            assert!(wanted.taints.iter().all(|taint| node.taints.contains(taint)));
            assert!(wanted.labels.iter().all(|(key, value)| node.labels[key] == *value));
            assert_eq!(node.labels.contains_key(HOST_NETWORK), host_network);
            assert_eq!(converge(&node, Some(&wanted), host_network), node);
        }
        assert_eq!(converge(&node, Some(&Attributes::default()), false), original);
    }
}

#[test]
fn the_host_network_label_gives_way_to_the_nodes_own_unless_that_was_true() {
    for (own, after) in [(None, None), (Some("false"), Some("false")), (Some("true"), None)] {
        let mut node = Node::default();
        node.labels.extend(own.map(|own| (HOST_NETWORK.into(), own.into())));
        assert_eq!(converge(&node, None, false), node);
        let member = converge(&node, None, true);
        assert_eq!(member.label(HOST_NETWORK), Some("true"));
        assert_eq!(converge(&member, None, true), member);
        let left = converge(&member, None, false);
        assert_eq!((left.label(HOST_NETWORK), left.annotations.len()), (after, 0));
    }
}

#[test]
fn yurt_managers_record_is_adopted_and_a_false_one_moves_no_node() {
    let node = |record: &str| -> Node {
        let labels = json!({"a": "1", "apps.openyurt.io/nodepool": "north", HOST_NETWORK: "true"});
        let taint = json!({"key": "t", "effect": "NoExecute", "timeAdded": "2026-01-01T00:00:00Z"});
        let metadata = json!({"labels": labels, "annotations": {APPLIED: record}});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"taints": [taint]}})).unwrap()
    };
    let patch = |node: &Node, wanted| attributes::patch(node, &converge(node, wanted, false));
    let theirs = r#"{"labels":{"a":"1"},"taints":[{"key":"t","effect":"NoExecute"}]}"#;
    let (same, none) = (serde_json::from_str(theirs).unwrap(), Attributes::default());
    assert_eq!(patch(&node(theirs), Some(&same)), None);
    assert_eq!(patch(&node(theirs), None), None);
    assert_eq!(patch(&node("{}"), Some(&none)), None);
    let metadata = json!({"labels": {"a": null}, "annotations": {APPLIED: null}});
    let withdrawal = json!({"metadata": metadata, "spec": {"taints": []}});
    assert_eq!(patch(&node(theirs), Some(&none)), Some(withdrawal));

    let only_the_record = json!({"metadata": {"labels": {}, "annotations": {APPLIED: null}}});
    for (record, faults) in [(r#"{"labels":{"apps.openyurt.io/nodepool":"north"}}"#, 0), ("{", 1)] {
        assert_eq!(patch(&node(record), Some(&none)).as_ref(), Some(&only_the_record));
        assert_eq!(attributes::unreadable(&node(record)).count(), faults);
    }
}

#[test]
fn what_is_not_acted_on_is_named() {
    let taint = |key, effect| json!({"key": key, "effect": effect});
    let shared = |resource| json!([{"group": "", "version": "v1", "resource": resource}]);
    let long = "x".repeat(64);
    for (spec, complaint) in [
        (json!({}), ""),
        (json!({"labels": {"a.b/C_d": "", "e": "F.g"}, "annotations": {"A.b/c": "any text"}}), ""),
        (json!({"taints": [taint("a", "NoSchedule"), taint("a", "NoExecute")]}), ""),
        (json!({"selector": {"matchLabels": {"apps.openyurt.io/nodepool": "north"}}}), ""),
        (json!({"enableLeaderElection": true, "interConnectivity": true, "leaderReplicas": 2}), ""),
        (json!({"poolScopeMetadata": shared("pods")}), ""),
        (json!({"type": "edge"}), "InvalidFields Not acted on: type \"edge\" is neither"),
        (json!({"type": "Cloud", "hostNetwork": true}), "cannot have hostNetwork"),
        (json!({"labels": {"apps.openyurt.io/desired-nodepool": "b"}}), "is set by the manager"),
        (json!({"labels": {"A.b/c": "d"}}), "invalid key"),
        (json!({"labels": {"a/b/c": "d"}}), "invalid key"),
        (json!({"labels": {"": "d"}}), "invalid key"),
        (json!({"labels": {"a": "b-"}}), "invalid value"),
        (json!({"labels": {"a": long}}), "invalid value"),
        (json!({"annotations": {APPLIED: "{}"}}), "is set by the manager"),
        (json!({"annotations": {"node.alpha.kubernetes.io/ttl": "9"}}), "by Kubernetes"),
        (json!({"annotations": {"a": "\"".repeat(60 << 10)}}), "over 120 KiB"),
        (json!({"annotations": {"a b": ""}}), "annotation \"a b\" has an invalid key"),
        (json!({"taints": [taint("a", "Never")]}), "unknown effect"),
        (json!({"taints": [taint("node.kubernetes.io/not-ready", "NoExecute")]}), "by Kubernetes"),
        (json!({"taints": vec![taint("", "NoExecute"); 11]}), "; and 3 more"),
        (json!({"selector": {"matchLabels": {"a": "b"}}}), "UnsupportedFields Not acted on: sel"),
        (json!({"enableLeaderElection": true, "leaderNodeLabelSelector": {"a": "b"}}), "not mark"),
        (json!({"leaderElectionStrategy": "oldest"}), "is neither random nor mark"),
        (json!({"poolScopeMetadata": shared("a,/v1/secrets")}), "poolScopeMetadata"),
    ] {
        let review = Review::of(&pool(json!({"spec": spec})), true);
        let said =
            String::from_iter(review.complaints().map(|(why, text)| format!("{why} {text}")));
        assert!(
            said.contains(complaint) && said.is_empty() == complaint.is_empty(),
            "{spec}: {said}"
        );
        assert!(said.is_empty() || (review.attributes == given("") && !review.host_network));
    }
    let twice = pool(json!({"spec": {"taints": vec![taint("a", "NoExecute"); 2]}}));
    let review = Review::of(&twice, false);
    let reasons = Vec::from_iter(review.complaints().map(|(reason, _)| reason));
    assert_eq!(reasons, ["InvalidFields", "UnsupportedFields"]);
    assert_eq!(review.attributes.taints.len(), 1);
    let notes = json!({"a": "x".repeat(70 << 10), "b": "x".repeat(60 << 10), "c": ""});
    let review = Review::of(&pool(json!({"spec": {"annotations": notes}})), true);
    assert_eq!(Vec::from_iter(review.attributes.annotations.keys()), ["b", "c"]);
    for (length, reason) in [(63, None), (64, Some("InvalidFields"))] {
        let review = Review::of(&Pool { name: "x".repeat(length), ..Pool::default() }, true);
        assert_eq!(review.complaints().next().map(|(reason, _)| reason), reason);
    }
    let annotated = pool(json!({"metadata": {"annotations": {HOST_NETWORK: "True"}}}));
    assert!(Review::of(&annotated, true).host_network);
}

#[test]
fn only_what_is_wrong_in_a_status_is_written() {
    let member = |name, ready| {
        let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
        Arc::new(
            serde_json::from_value(json!({"metadata": {"name": name}, "status": status})).unwrap(),
        )
    };
    let members = [member("a", "True"), member("b", "Unknown")];
    let zeros = json!({"readyNodeNum": 0, "unreadyNodeNum": 0});
    let right = json!({"nodes": ["a", "b"], "readyNodeNum": 1, "unreadyNodeNum": 1});
    for (old, members, patch) in [
        (&json!({}), &members[..0], &zeros),
        (&zeros, &members[..0], &json!({})),
        (&zeros, &members[..], &right),
        (&right, &members[..], &json!({})),
        (&right, &members[..1], &json!({"nodes": ["a"], "unreadyNodeNum": 0})),
    ] {
        assert_eq!(json!(status::counts(&pool(json!({"status": old})), members)), *patch);
    }

    let mut pool = pool(json!({"status": {"conditions": [{"type": "Theirs"}]}}));
    let mut look = |kind: &str, now: &str| {
        pool.spec.kind = kind.into();
        pool.status.conditions = status::conditions(&pool, &Review::of(&pool, true), now)?;
        let [theirs, ours] = &pool.status.conditions[..] else { panic!("{pool:?}") };
        assert_eq!(theirs.kind, "Theirs");
        Some(format!("{} since {}", ours.status, ours.last_transition_time.as_ref()?))
    };
    assert_eq!(look("", "1").unwrap(), "True since 1");
    assert_eq!(look("", "2"), None);
    assert_eq!(look("Fog", "3").unwrap(), "False since 3");
    assert_eq!(look("Mist", "4").unwrap(), "False since 3");
}

#[test]
fn the_finalizer_comes_and_goes_beside_others() {
    let (alone, both) = (json!(["a/b"]), json!(["a/b", "bothy.dev/has-members"]));
    for (finalizers, is_deleted, hold, after) in [
        (&alone, false, true, Some(&both)),
        (&alone, true, true, None),
        (&alone, false, false, None),
        (&both, true, true, None),
        (&both, true, false, Some(&alone)),
    ] {
        let pool = Pool { is_deleted, ..pool(json!({"metadata": {"finalizers": finalizers}})) };
        let patch = status::metadata(&pool, &Review::of(&pool, true), hold);
        assert_eq!(patch.get("finalizers"), after);
        assert_eq!(patch["labels"]["nodepool.openyurt.io/type"], "edge");
    }
}
