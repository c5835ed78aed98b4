//! Names, pruning, and what goes into a Work.

use bothy_interpreter::Interpreter;
use bothy_policy::{
    Member,
    names::{self, Named},
    overrides::OverridePolicy,
    prune::{forget_managers, prune},
    work::{Bound, Renderer, is_behind},
};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

#[test]
fn the_names_are_karmadas() {
    assert_eq!(names::work("Deployment", "default", "nginx"), "nginx-687f7fb96f");
    assert_eq!(names::work("Deployment", "demo", "web"), "web-85cf589867");
    assert_eq!(names::work("Namespace", "", "demo"), "demo-6654f4c4f6");
    assert_eq!(names::work("ClusterRole", "", "a:B"), names::work("ClusterRole", "", "a.b"));
    assert_eq!(names::binding("ClusterRole", "system:Viewer"), "system.viewer-clusterrole");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_name_gives_valid_ones(name in prop::collection::vec(prop::sample::select(&["a", "Z", ":", ".", "-", "_", " ", "é", "İ", "0123456789012345678901234567890123456789"][..]), 1..60)) {
        let name = name.concat();
        for made in [names::binding("Role", &name), names::work("Role", "shop", &name)] {
            let is_part = |part: &str| {
                !part.is_empty() && part.trim_matches('-') == part && part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
            };
            prop_assert!(made.len() <= 253 && made.split('.').all(is_part), "{made}");
        }
        prop_assert!(names::binding("Role", &name).ends_with("-role"));
    }
}

#[test]
fn what_holds_only_at_the_centre_is_pruned() {
    let table = "
        v1 ConfigMap
        {metadata: {name: a, uid: u, finalizers: [f], ownerReferences: [1], generation: 1}, status: {a: 1}, data: {uid: x}}
        {metadata: {name: a}, data: {uid: x}}

        apps/v1 Deployment
        {metadata: {annotations: {deployment.kubernetes.io/revision: '1', own: x}}}
        {metadata: {annotations: {own: x}}}

        batch/v1 Job
        {spec: {ttlSecondsAfterFinished: 1, selector: {a: b}, template: {metadata: {labels: {job-name: a, own: x}}}}}
        {spec: {template: {metadata: {labels: {own: x}}}}}

        batch/v1 Job
        {spec: {manualSelector: true, selector: {a: b}, template: {metadata: {labels: {job-name: a}}}}}
        {spec: {manualSelector: true, selector: {a: b}, template: {metadata: {labels: {job-name: a}}}}}

        v1 Service
        {spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], ports: [{nodePort: 30000}]}}
        {spec: {ports: [{nodePort: 30000}]}}

        v1 Service
        {spec: {clusterIP: None}}
        {spec: {clusterIP: None}}

        example.com/v1 Service
        {spec: {clusterIP: 10.0.0.1}}
        {spec: {clusterIP: 10.0.0.1}}

        v1 ServiceAccount
        {metadata: {name: a}, secrets: [{name: a-token-1}, {name: a-token-2}, {name: own}, {}]}
        {metadata: {name: a}, secrets: [{name: own}, {}]}

        v1 Secret
        {type: kubernetes.io/service-account-token, data: {token: x}, metadata: {annotations: {kubernetes.io/service-account.uid: u}}}
        {type: kubernetes.io/service-account-token, metadata: {annotations: {}}}

        v1 PersistentVolumeClaim
        {metadata: {annotations: {pv.kubernetes.io/bound-by-controller: 'yes', volume.kubernetes.io/selected-node: a}}, spec: {volumeName: v}}
        {metadata: {annotations: {}}, spec: {}}

        v1 PersistentVolumeClaim
        {spec: {volumeName: v}}
        {spec: {volumeName: v}}

        v1 Pod
        {metadata: {managedFields: [{}]}, spec: {nodeName: a, volumes: [{name: kube-api-access-x}], containers: [{volumeMounts: [{name: kube-api-access-x}, {name: own}]}]}}
        {metadata: {}, spec: {volumes: [], containers: [{volumeMounts: [{name: own}]}]}}

        v1 Pod
        {metadata: {managedFields: [{fieldsV1: {'f:spec': {'f:nodeName': {}}}}]}, spec: {nodeName: a}}
        {metadata: {}, spec: {nodeName: a}}";
    for row in table.split("\n\n") {
        let [of, given, wanted] = row.trim().lines().map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let [mut object, wanted] = [given, wanted].map(|text| {
            let mut object: Value = serde_saphyr::from_str(text).unwrap();
            let (api_version, kind) = of.split_once(' ').unwrap();
            json_patch::merge(&mut object, &json!({"apiVersion": api_version, "kind": kind}));
            object
        });
        forget_managers(&mut object);
        prune(&mut object);
        assert_eq!(object, wanted, "{of}");
    }
}

/// The Work for the member `a`, which has 1 of 3 replicas, after a policy in `namespace` has set `path`.
async fn overridden(namespace: &str, path: &str, value: Value) -> Result<Value, String> {
    let metadata = json!({"namespace": "demo", "name": "web", "uid": "u", "generation": 2, "labels": {"app": "web"}});
    let template = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"replicas": 3}});
    let resource = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec =
        json!({"resource": resource, "replicas": 3, "clusters": [{"name": "a", "replicas": 1}]});
    let (spec, named) = (
        serde_json::from_value(spec).unwrap(),
        Named { namespace: "demo".into(), name: "web-deployment".into() },
    );
    let rule =
        json!({"overriders": {"plaintext": [{"path": path, "operator": "add", "value": value}]}});
    let rules = serde_json::from_value(json!({"overrideRules": [rule]})).unwrap();
    let (policy, interpreter) = (
        OverridePolicy { namespace: namespace.into(), name: "p".into(), spec: rules, fault: None },
        Interpreter::default(),
    );
    let renderer = Renderer::new(
        &template,
        Some(Bound { named: &named, id: "b", spec: &spec }),
        [&policy],
        &interpreter,
    );
    let rendered = renderer.render(&Member { name: "a".into(), ..Member::default() }, "w").await;
    rendered.map(|it| it.work).map_err(|error| error.to_string())
}

#[tokio::test]
async fn a_work_is_sized_overridden_and_stamped() {
    let work = overridden("demo", "/metadata/annotations", json!({"own": "x"})).await.unwrap();
    assert_eq!(work["metadata"]["namespace"], "karmada-es-a");
    assert!(
        work["metadata"]["annotations"]["policy.karmada.io/applied-overrides"]
            .as_str()
            .unwrap()
            .contains("\"policyName\":\"p\"")
    );
    let manifest = &work["spec"]["workload"]["manifests"][0];
    assert_eq!(manifest["spec"], json!({"replicas": 1}));
    let labels = json!({"app": "web", "karmada.io/managed": "true", "resourcebinding.karmada.io/permanent-id": "b", "work.karmada.io/permanent-id": "w"});
    assert_eq!(manifest["metadata"]["labels"], labels);
    let annotations = &manifest["metadata"]["annotations"];
    for (key, wanted) in [
        ("own", "x"),
        ("work.karmada.io/name", "web-85cf589867"),
        ("work.karmada.io/conflict-resolution", "abort"),
        ("resourcetemplate.karmada.io/generation", "2"),
        ("resourcetemplate.karmada.io/uid", "u"),
    ] {
        assert_eq!(annotations[key], wanted, "{key}");
    }
    let keys = Vec::from_iter(annotations.as_object().unwrap().keys().cloned());
    assert_eq!(annotations["resourcetemplate.karmada.io/managed-annotations"], keys.join(","));
}

#[tokio::test]
async fn an_override_cannot_make_another_object_or_leave_its_namespace() {
    for (namespace, path, value, cause) in [
        ("demo", "/metadata/namespace", json!("kube-system"), Some("only a ClusterOverridePolicy")),
        ("demo", "/apiVersion", json!("example.com/v1"), Some("only a ClusterOverridePolicy")),
        ("demo", "/apiVersion", json!("apps/v2"), None),
        ("", "/metadata/namespace", json!("other"), None),
        ("", "/kind", json!("Pod"), Some("its kind")),
        ("", "/metadata", json!(7), Some("its metadata")),
        ("", "/metadata/labels", json!(["a"]), Some("its metadata")),
    ] {
        let error = overridden(namespace, path, value).await.err();
        assert!(
            error.as_deref().map(|it| it.contains(cause.unwrap_or("nothing")))
                == cause.map(|_| true),
            "{path}: {error:?}"
        );
    }
}

#[tokio::test]
async fn rules_too_long_for_an_annotation_are_only_named() {
    let work = overridden("demo", "/spec/text", "x".repeat(300_000).into()).await.unwrap();
    let record = &work["metadata"]["annotations"]["policy.karmada.io/applied-overrides"];
    assert_eq!(record, r#"[{"overriders":{},"policyName":"p"}]"#);
}

#[test]
fn a_report_is_behind_by_the_works_generation_or_else_by_the_templates() {
    for (answered, seen, wanted) in [
        (json!(3), json!(1), false),
        (json!(2), json!(5), true),
        (json!(null), json!(4), true),
        (json!(null), json!(5), false),
        (json!(null), json!(null), false),
    ] {
        let manifest =
            json!({"metadata": {"annotations": {"resourcetemplate.karmada.io/generation": "5"}}});
        let status = json!({
            "conditions": [{"type": "Applied", "observedGeneration": answered}],
            "manifestStatuses": [{"status": {"resourceTemplateGeneration": seen}}],
        });
        let work = json!({"metadata": {"generation": 3}, "spec": {"workload": {"manifests": [manifest]}}, "status": status});
        assert_eq!(is_behind(&work), wanted, "{work}");
    }
}
