//! What each cluster's copy is like.

use serde_json::{Value, json};

use super::*;

const CONTAINER: &str = "/spec/template/spec/containers/0";

/// Overrides for the cluster `b`.
fn in_b(patches: Value) -> Value {
    json!([{"clusterName": "b", "clusterOverrides": patches}])
}

#[test]
fn patches_have_kubefeds_effect_in_their_cluster_alone() {
    let at = |field: &str| format!("{CONTAINER}/{field}");
    for (patches, pointer, value) in [
        (json!([{"path": "/spec/replicas", "value": 0}]), "/spec/replicas", json!(0)),
        (json!([{"path": "/spec/paused", "value": true}]), "/spec/paused", json!(true)),
        (json!([{"path": "/spec/replicas"}]), "/spec/replicas", json!(null)),
        (json!([{"path": at("resources"), "op": "remove"}]), &at("resources"), json!(null)),
        (
            json!([{"path": at("args"), "op": "add", "value": []}, {"path": at("args/-"), "op": "add", "value": "x"}]),
            &at("args"),
            json!(["x"]),
        ),
        (
            json!([{"path": "/spec/template/spec/containers/-1", "value": {"name": "n", "image": "i"}}]),
            "/spec/template/spec/containers",
            json!([{"name": "n", "image": "i"}]),
        ),
        (
            json!([{"path": at("image"), "value": "host:5000/web"}]),
            &at("imagePullPolicy"),
            json!("Always"),
        ),
        (
            json!([{"path": "/metadata/labels", "value": {"x": "y"}}]),
            "/metadata/labels/app",
            json!(null),
        ),
        (
            json!([{"path": "/metadata/annotations", "op": "add", "value": {"a/b": "c"}}]),
            "/metadata/annotations/a~1b",
            json!("c"),
        ),
        (
            json!([{"path": "/metadata/annotations/a~1b", "op": "add", "value": "c"}]),
            "/metadata/annotations/a~1b",
            json!("c"),
        ),
        (
            json!([{"path": "/metadata", "value": {"name": "web", "namespace": "shop"}}]),
            "/metadata/labels/app",
            json!(null),
        ),
        (json!([{"path": "/apiVersion", "value": "apps/v2"}]), "/apiVersion", json!("apps/v2")),
    ] {
        let converted = convert(&[web(json!({"overrides": in_b(patches.clone())}))]);
        let copies = converted.delivers("Deployment", "");
        let found = |cluster: &str| copies[cluster].pointer(pointer).cloned().unwrap_or_default();
        assert_eq!(found("b"), value, "{patches}");
        assert!(found("a") != value && found("a") == found("c"), "{patches}");
        let claim = &copies["b"]["metadata"]["annotations"]["propagationpolicy.karmada.io/name"];
        assert_eq!(*claim, converted.one("PropagationPolicy")["metadata"]["name"], "{patches}");
    }
}

#[test]
fn an_override_stays_even_where_the_template_agrees() {
    let patches = json!([{"path": "/spec/replicas", "value": 2}]);
    let mut converted = convert(&[web(json!({"overrides": in_b(patches)}))]);
    converted.objects.last_mut().unwrap()["spec"]["replicas"] = 9.into();
    assert_eq!(converted.delivers("Deployment", "/spec/replicas"), json!({"a": 9, "b": 2, "c": 9}));
}

#[test]
fn what_cannot_be_applied_is_told_and_sent_nowhere() {
    let replicas = json!({"path": "/spec/replicas", "value": 1});
    for (overrides, clusters, note) in [
        (
            in_b(json!([replicas, {"op": "move", "from": "/a", "path": "/b"}])),
            "ac",
            r#"spec.overrides[0].clusterOverrides[1].op: "move" is not"#,
        ),
        (
            in_b(json!([{"path": "/spec/a/b", "value": "hunter2"}])),
            "ac",
            r#"clusterOverrides[0]: cannot add "/spec/a/b": "/spec/a" does not exist"#,
        ),
        (in_b(json!([{"path": "/spec/paused", "op": "remove"}])), "ac", "cannot remove"),
        (
            in_b(json!([{"path": "/metadata", "value": {"name": "x"}}])),
            "ac",
            "spec.overrides[0]: they make another object",
        ),
        (in_b(json!([{"path": "", "value": [1]}])), "ac", "another object"),
        (
            in_b(json!([{"path": "/apiVersion", "value": "extensions/v1beta1"}])),
            "ac",
            "changes the API group",
        ),
        (
            in_b(json!([{"path": "/metadata/finalizers", "value": ["x"]}])),
            "abc",
            "finalizers are not sent",
        ),
        (
            in_b(json!([{"path": "/metadata/ownerReferences", "value": [{}]}])),
            "abc",
            "/metadata/ownerReferences is left out",
        ),
        (in_b(json!([{"path": "/kind", "value": "Pod"}])), "", "those of b change /kind"),
        (in_b(json!([replicas, replicas])), "", "have /spec/replicas twice"),
        (json!([{"clusterName": "b"}, {"clusterName": "b"}]), "", "b is there twice"),
    ] {
        let converted = convert(&[web(json!({"overrides": overrides}))]);
        converted.tells(note);
        assert_eq!(converted.clusters(), clusters, "{overrides}");
        assert!(!converted.notes.contains("hunter2"));
    }
    let only_b = json!({"placement": {"clusters": [{"name": "b"}]}, "overrides": in_b(json!([{"path": "x"}]))});
    assert_eq!(convert(&[web(only_b)]).clusters(), "");
}

#[test]
fn a_template_that_needs_its_overrides_is_made_whole() {
    let image = |cluster: &str| json!({"clusterName": cluster, "clusterOverrides": [{"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "main", "image": cluster}}]});
    let mut own = web(json!({"overrides": [image("a"), image("c")]}));
    own["spec"]["template"]["spec"]["template"]["spec"]["containers"] = json!([]);
    own["spec"]["template"]["spec"]["replicas"] = 0.into();
    let converted = convert(&[own]);
    converted.tells(
        "spec.template: it lacks /spec/template/spec/containers, so the template is what a gets",
    );
    let only = |image: &str| json!([{"name": "main", "image": image}]);
    let containers = converted.delivers("Deployment", "/spec/template/spec/containers");
    assert_eq!(containers, json!({"a": only("a"), "c": only("c")}));
    assert_eq!(converted.delivers("Deployment", "/spec/replicas"), json!({"a": 0, "c": 0}));
}

#[test]
fn an_old_ingress_is_rewritten_with_its_overrides() {
    let backend = json!({"serviceName": "web", "servicePort": 80});
    let template = json!({"apiVersion": "extensions/v1beta1", "spec": {"backend": backend, "rules": [{"http": {"paths": [{"backend": backend}]}}]}});
    let overrides =
        in_b(json!([{"path": "/spec/rules/0/http/paths/0/backend/servicePort", "value": "tls"}]));
    let spec = json!({"template": template, "placement": everywhere(), "overrides": overrides});
    let converted = convert(&[federated("Ingress", "web", spec)]);
    converted.tells("spec.template.spec: it is an Ingress of the beta form");
    let (ingress, paths) =
        (converted.one("Ingress"), converted.delivers("Ingress", "/spec/rules/0/http/paths"));
    assert_eq!(ingress["apiVersion"], "networking.k8s.io/v1");
    assert_eq!(
        ingress["spec"]["defaultBackend"],
        json!({"service": {"name": "web", "port": {"number": 80}}})
    );
    let backend = json!({"service": {"name": "web", "port": {"name": "tls"}}});
    assert_eq!(paths["b"], json!([{"pathType": "ImplementationSpecific", "backend": backend}]));
}

#[test]
fn retained_replicas_yield_to_an_override() {
    let overrides = in_b(json!([{"path": "/spec/replicas", "value": 7}]));
    let converted = convert(&[web(json!({"retainReplicas": true, "overrides": overrides}))]);
    let label = "/metadata/labels/resourcetemplate.karmada.io~1retain-replicas";
    assert_eq!(
        converted.delivers("Deployment", label),
        json!({"a": "true", "b": null, "c": "true"})
    );
}

#[test]
fn orphaning_and_delete_options_are_carried_over() {
    let with = |options: &str| {
        let mut own = web(json!({}));
        own["metadata"]["annotations"] =
            json!({"kubefed.io/orphan": "true", "kubefed.io/deleteoption": options, "team": "x"});
        convert(&[own])
    };
    let converted = with(
        r#"{"gracePeriodSeconds": 0, "propagationPolicy": "Foreground", "preconditions": {"uid": "1"}}"#,
    );
    assert_eq!(converted.one("PropagationPolicy")["spec"]["preserveResourcesOnDeletion"], true);
    assert_eq!(
        converted.one("Deployment")["metadata"]["annotations"],
        json!({"bothy.dev/deletion-propagation": "Foreground", "bothy.dev/deletion-grace-period-seconds": "0"})
    );
    for note in [
        "deleteoption: preconditions is left out",
        "karmada-agent ignores",
        "orphan: preserve",
        "does not send them: team",
    ] {
        converted.tells(note);
    }
    for bad in ["", "[]", r#"{"propagationPolicy": "Soon"}"#, r#"{"gracePeriodSeconds": -1}"#] {
        let converted = with(bad);
        converted.tells("metadata.annotations.kubefed.io/deleteoption: left out");
        assert!(converted.one("Deployment")["metadata"]["annotations"].is_null());
    }
}

#[test]
fn rules_are_shared_and_split_to_fit_a_policy() {
    let entry = |n: u32| json!({"clusterName": format!("site-{n}"), "clusterOverrides": [{"path": "/spec/replicas", "value": n / 2}]});
    let converted = convert(&[web(json!({"overrides": Vec::from_iter((0..1030).map(entry))}))]);
    let policies = converted.all("OverridePolicy");
    let sizes = policies.iter().map(|it| it["spec"]["overrideRules"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(sizes), [512, 4]);
    let names = Value::from_iter(policies.iter().map(|it| it["metadata"]["name"].clone()));
    assert_eq!(converted.one("PropagationPolicy")["spec"]["dependentOverrides"], names);
    assert!(names[0].as_str() < names[1].as_str());
}
