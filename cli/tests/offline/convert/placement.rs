//! Which clusters get an object, and how many replicas each.

use bothy_policy::{
    Member,
    names::REPLICA_LIMITS,
    schedule::{Request, schedule_within},
};
use serde_json::{Value, json};

use super::*;

fn named(names: &str) -> Value {
    json!({"clusters": Vec::from_iter(names.chars().map(|name| json!({"name": name})))})
}

fn coast(coast: &str) -> Value {
    json!({"clusterSelector": {"matchLabels": {"coast": coast}}})
}

fn preference(total: u32, clusters: Value) -> Value {
    let spec = json!({"targetKind": "FederatedDeployment", "totalReplicas": total, "rebalance": true, "clusters": clusters});
    object("scheduling.kubefed.io/v1alpha1", "ReplicaSchedulingPreference", "web", spec)
}

fn config(spec: Value) -> Value {
    object("core.kubefed.io/v1beta1", "KubeFedConfig", "kubefed", spec)
}

#[test]
fn an_object_goes_where_both_it_and_its_namespace_are_placed() {
    let test = |operator: &str, values: Value| json!({"clusterSelector": {"matchExpressions": [{"key": "coast", "operator": operator, "values": values}]}});
    let placements = [
        (everywhere(), "abc"),
        (named("ac"), "ac"),
        (named("b"), "b"),
        (coast("east"), "ab"),
        (coast("west"), "c"),
        (test("NotIn", json!(["east"])), "c"),
        (
            json!({"clusters": [{"name": "c"}], "clusterSelector": {"matchLabels": {"coast": "east"}}}),
            "c",
        ),
        (json!({"clusters": [], "clusterSelector": {}}), ""),
        (json!({"clusters": null}), ""),
        (test("NotIn", json!([])), ""),
    ];
    for (outer, outer_clusters) in &placements {
        let own = |(index, (own, _)): (usize, &(Value, &str))| {
            federated("ConfigMap", &index.to_string(), json!({"placement": own}))
        };
        let input = placements.iter().enumerate().map(own).chain([namespace(outer.clone())]);
        let converted = convert(&Vec::from_iter(input));
        assert_eq!(initials(&converted.delivers("Namespace", "")), *outer_clusters);
        let delivered = converted.each_delivers("ConfigMap", "");
        for (index, (own, own_clusters)) in placements.iter().enumerate() {
            let both = own_clusters.chars().filter(|it| outer_clusters.contains(*it));
            assert_eq!(initials(&delivered[index]), String::from_iter(both), "{own} in {outer}");
        }
        let is_told = |line: &&str| {
            line.starts_with("FederatedConfigMap shop/") && line.contains("no propagation policy")
        };
        let told = converted.notes.lines().filter(is_told).count();
        assert_eq!(told + converted.all("PropagationPolicy").len(), placements.len());
    }
}

#[test]
fn a_missing_federated_namespace_selects_nothing_unless_told_otherwise() {
    let own = web(json!({"placement": named("ab")}));
    let alone = convert_with("", std::slice::from_ref(&own));
    alone.tells(
        "shop/web: metadata.namespace: no propagation policy: its FederatedNamespace is not",
    );
    assert_eq!((alone.clusters(), alone.delivers("Namespace", "")), (String::new(), json!({})));
    let assumed = convert_with("--assume-federated-namespaces", std::slice::from_ref(&own));
    assert_eq!((assumed.clusters().as_str(), assumed.all("Namespace").len()), ("ab", 0));

    let mut limited = config(json!({"scope": "Namespaced"}));
    assert_eq!(convert_with("", &[own.clone(), limited.clone()]).clusters(), "ab");
    limited["metadata"]["namespace"] = "other".into();
    assert_eq!(convert(&[own.clone(), limited]).clusters(), "");

    let mut misnamed = namespace(everywhere());
    misnamed["metadata"]["name"] = "other".into();
    assert_eq!(convert(&[own, misnamed]).clusters(), "");
}

#[test]
fn system_namespaces_lend_their_placement_and_are_not_sent() {
    for name in ["default", "kube-system"] {
        let (mut own, mut outer) = (web(json!({})), namespace(named("b")));
        own["metadata"]["namespace"] = name.into();
        outer["metadata"] = json!({"name": name, "namespace": name});
        let converted = convert(&[own, outer]);
        let affinity = &converted.one("PropagationPolicy")["spec"]["placement"]["clusterAffinity"];
        assert_eq!((affinity, converted.objects.len()), (&json!({"clusterNames": ["b"]}), 2));
        assert_eq!(converted.notes.contains("--skipped-propagating-namespaces"), name != "default");
    }
}

#[test]
fn the_config_decides_adoption_and_what_runs() {
    let with = |spec: Value| {
        let mut config = config(spec);
        config["metadata"]["namespace"] = "kube-federation-system".into();
        convert(&[web(json!({})), preference(3, json!({})), config])
    };
    let resolution =
        |spec| with(spec).one("PropagationPolicy")["spec"]["conflictResolution"].clone();
    assert_eq!(resolution(json!({})), "Overwrite");
    assert_eq!(resolution(json!({"syncController": {"adoptResources": "Disabled"}})), "Abort");
    let off =
        |name: &str| with(json!({"featureGates": [{"name": name, "configuration": "Disabled"}]}));
    assert_eq!(off("PushReconciler").clusters(), "");
    let replicas = off("SchedulerPreferences").delivers("Deployment", "/spec/replicas");
    assert_eq!(replicas, json!({"a": 2, "b": 2, "c": 2}));
}

/// The shares that the scheduler gives by the converted policy.
fn divided(converted: &Converted) -> Value {
    let (policy, replicas) =
        (converted.one("PropagationPolicy"), &converted.one("Deployment")["spec"]["replicas"]);
    let resource =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "web"});
    let spec = json!({"resource": resource, "replicas": replicas, "placement": policy["spec"]["placement"]});
    let (spec, status) = (serde_json::from_value(spec).unwrap(), Default::default());
    let request = Request { spec: &spec, status: &status, applied: None, keeps_empty: false };
    let members = FLEET.map(|(name, _)| Member {
        name: name.into(),
        apis: "\napps/v1 Deployment\n".into(),
        ..Member::default()
    });
    let limits = policy["metadata"]["annotations"][REPLICA_LIMITS].as_str();
    let outcome = schedule_within(request, limits, &members.each_ref(), &mut |_| {});
    outcome.clusters.into_iter().map(|it| (it.name, it.replicas)).collect()
}

#[test]
fn a_preference_divides_as_kubefed_does() {
    // What the preference wrote into the resource does not count.
    let patches = json!([{"path": "/spec/replicas", "value": 50}]);
    let own = web(
        json!({"placement": named("c"), "overrides": [{"clusterName": "a", "clusterOverrides": patches}]}),
    );
    for (total, clusters, shares) in [
        (6, json!(null), json!({"a": 2, "b": 2, "c": 2})),
        (10, json!({"a": {"weight": 2}, "b": {"weight": 3}}), json!({"a": 4, "b": 6})),
        (
            7,
            json!({"a": {"weight": 4}, "b": {"weight": 2}, "c": {"weight": 1}}),
            json!({"a": 4, "b": 2, "c": 1}),
        ),
        (
            4,
            json!({"a": {"weight": 4}, "b": {"weight": 2}, "c": {"weight": 1}}),
            json!({"a": 3, "b": 1}),
        ),
        (7, json!({"a": {"weight": 1}, "*": {"weight": 3}}), json!({"a": 1, "b": 3, "c": 3})),
        (4, json!({"a": {"weight": 0}, "*": {"weight": 1}}), json!({"b": 2, "c": 2})),
        (
            9,
            json!({"a": {"weight": 1}, "*": {"weight": 1, "maxReplicas": 2}}),
            json!({"a": 5, "b": 2, "c": 2}),
        ),
        (9, json!({"a": {"minReplicas": 2}, "b": {"weight": 1}}), json!({"a": 2, "b": 7})),
        (9, json!({"a": {"minReplicas": 2}, "b": {}}), json!({"a": 2})),
        (
            9,
            json!({"a": {"weight": 1, "minReplicas": 5, "maxReplicas": 3}, "b": {"weight": 1}}),
            json!({"a": 3, "b": 6}),
        ),
    ] {
        let converted = convert(&[own.clone(), preference(total, clusters.clone())]);
        assert_eq!(divided(&converted), shares, "{clusters}");
        assert!(converted.all("OverridePolicy").is_empty());
        converted.tells("shop/web: spec.clusters: a cluster whose share is 0 gets no object");
        assert!(!converted.notes.contains("spec.rebalance") && !converted.notes.contains("loses"));
    }
}

#[test]
fn a_preference_stays_within_selectors_and_the_namespace() {
    let shares = |own: Value, outer: Value, intersects: bool| {
        let mut preference = preference(6, json!({}));
        preference["spec"]["intersectWithClusterSelector"] = intersects.into();
        preference["spec"]["rebalance"] = false.into();
        let converted = convert(&[web(json!({"placement": own})), namespace(outer), preference]);
        (converted.delivers("Deployment", "/spec/replicas"), converted)
    };
    let (divided, converted) = shares(coast("west"), named("ab"), false);
    assert_eq!(divided, json!({"a": 3, "b": 3}));
    converted.tells("KubeFed loses such a cluster's share");
    converted.tells("ReplicaSchedulingPreference shop/web: spec.rebalance: ");
    let written =
        json!({"clusters": [{"name": "a"}], "clusterSelector": {"matchLabels": {"coast": "east"}}});
    assert_eq!(shares(written.clone(), everywhere(), true).0, json!({"a": 3, "b": 3}));
    let (undivided, converted) = shares(written, named("abc"), true);
    assert_eq!(undivided, json!({"a": 2}));
    converted.tells("spec.intersectWithClusterSelector: left out");
    assert_eq!(shares(everywhere(), named(""), false).0, json!({}));
    convert(&[preference(1, json!({}))]).tells("shop/web: spec.targetKind: left out: the resource");
}
