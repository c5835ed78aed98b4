use serde_json::json;

use super::merged;
use crate::Retention;

#[test]
fn the_member_decides_the_retained_fields_of_each_kind() {
    let retaining = json!({"labels": {"resourcetemplate.karmada.io/retain-replicas": "true"}});
    let named = |names: &[&str]| Vec::from_iter(names.iter().map(|name| json!({"name": name})));
    let mounted = |image| json!([{"name": "a", "image": image, "volumeMounts": [1]}]);
    let token = "kubernetes.io/service-account-token";
    // The type, the manifest, the live object, and the change to the manifest.
    for (of, manifest, live, change) in [
        (
            "apps/v1 Deployment",
            json!({"spec": {"replicas": 2}}),
            json!({"spec": {"replicas": 5}}),
            Some(json!({})),
        ),
        (
            "apps/v1 Deployment",
            json!({"metadata": retaining}),
            json!({"spec": {"replicas": 0}}),
            None,
        ),
        (
            "apps/v1 StatefulSet",
            json!({"metadata": retaining, "spec": {"replicas": 2}}),
            json!({"spec": {"replicas": 5}}),
            None,
        ),
        ("other/v1 Kiosk", json!({"metadata": retaining}), json!({"spec": {"replicas": 5}}), None),
        (
            "v1 Service",
            json!({"metadata": retaining}),
            json!({"spec": {"clusterIP": "None"}}),
            None,
        ),
        (
            "v1 Service",
            json!({}),
            json!({"spec": {"clusterIP": "None", "healthCheckNodePort": 1}}),
            None,
        ),
        (
            "v1 Service",
            json!({"spec": {"clusterIP": "None"}}),
            json!({"spec": {"clusterIP": ""}}),
            Some(json!({})),
        ),
        ("v1 PersistentVolumeClaim", json!({}), json!({"spec": {"volumeName": "v"}}), None),
        ("v1 PersistentVolume", json!({}), json!({"spec": {"claimRef": {"name": "c"}}}), None),
        ("v1 Secret", json!({"type": token}), json!({"data": {"token": "x"}}), None),
        ("v1 Secret", json!({"type": "Opaque"}), json!({"data": {"token": "x"}}), Some(json!({}))),
        (
            "batch/v1 Job",
            json!({}),
            json!({"spec": {"selector": {"matchLabels": {"a": "b"}}}}),
            None,
        ),
        (
            "batch/v1 Job",
            json!({}),
            json!({"spec": {"template": {"metadata": {"labels": {"a": "b"}}}}}),
            None,
        ),
        (
            "v1 Pod",
            json!({}),
            json!({"spec": {"nodeName": "n", "serviceAccountName": "s", "volumes": [1]}}),
            None,
        ),
        (
            "v1 Pod",
            json!({"spec": {"containers": [{"name": "a", "image": "new"}]}}),
            json!({"spec": {"containers": mounted("old"), "initContainers": mounted("old")}}),
            Some(json!({"spec": {"containers": mounted("new")}})),
        ),
        (
            "v1 ServiceAccount",
            json!({"secrets": named(&["a", "b"])}),
            json!({"secrets": named(&["c", "a"])}),
            Some(json!({"secrets": named(&["a", "b", "c"])})),
        ),
        (
            "rbac.authorization.k8s.io/v1 ClusterRole",
            json!({"aggregationRule": {}}),
            json!({"rules": [1]}),
            None,
        ),
        (
            "v1 PersistentVolume",
            json!({"spec": 7}),
            json!({"spec": {"claimRef": {}}}),
            Some(json!({})),
        ),
    ] {
        let (version, kind) = of.split_once(' ').unwrap();
        let mut desired = merged(&manifest, &json!({"apiVersion": version, "kind": kind}));
        // `None` stands for all of the live object.
        let wanted = merged(&desired, change.as_ref().unwrap_or(&live));
        Retention::of(&desired).carry_over(&live, &mut desired);
        assert_eq!(desired, wanted);
    }
}

#[test]
fn edits_to_retained_fields_are_not_drift() {
    let pod = Retention::of(&json!({"apiVersion": "v1", "kind": "Pod"}));
    for (path, covered) in [
        ("f:metadata f:finalizers v:x", true),
        ("f:metadata f:labels f:x", false),
        ("f:spec f:template f:metadata f:annotations f:kubectl.kubernetes.io/restartedAt", true),
        ("f:spec f:template f:metadata f:annotations f:other", false),
        ("f:spec", false),
        ("f:spec f:volumes k:x f:name", true),
        ("f:spec f:containers k:x f:volumeMounts", true),
        ("f:spec f:containers k:x f:image", false),
    ] {
        let steps: Vec<_> = path.split(' ').map(String::from).collect();
        assert_eq!(pod.covers(&steps), covered, "{path}");
    }
    for (value, covered) in [("true", true), ("false", false)] {
        let labels = json!({"resourcetemplate.karmada.io/retain-replicas": value});
        let kiosk =
            json!({"apiVersion": "other/v1", "kind": "Kiosk", "metadata": {"labels": labels}});
        assert_eq!(Retention::of(&kiosk).covers(&["f:spec".into(), "f:replicas".into()]), covered);
    }
}
