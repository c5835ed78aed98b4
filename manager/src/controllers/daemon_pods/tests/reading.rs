use serde_json::Value;

use super::{
    super::{
        placement::Placement,
        restore,
        set::{Limit, Strategy},
    },
    *,
};

#[test]
fn annotations_give_a_strategy_or_a_fault() {
    let rolling = |limit| Some(Strategy::Rolling { limit, pre_pulls: false });
    let (usual, ota) = (rolling(Limit::Percent(10)), Some(Strategy::Ota));
    let max = "apps.openyurt.io/max-unavailable";
    for (name, kind, (key, value), strategy, fault) in [
        ("ota", "OnDelete", ("a", ""), ota, ""),
        ("Auto", "OnDelete", ("a", ""), usual, ""),
        ("advancedrollingupdate", "OnDelete", (max, "3"), rolling(Limit::Count(3)), ""),
        ("Auto", "OnDelete", (max, "50%"), rolling(Limit::Percent(50)), ""),
        ("Auto", "OnDelete", (max, "0"), usual, ""),
        ("Auto", "OnDelete", (max, "0%"), usual, ""),
        ("Auto", "OnDelete", (max, "101%"), None, "up to 100%"),
        ("Auto", "OnDelete", (max, "-1"), None, "max-unavailable is \"-1\""),
        ("Auto", "OnDelete", ("bothy.dev/pre-pull", "please"), None, "pre-pull is"),
        ("OTA", "RollingUpdate", ("a", ""), None, "OnDelete"),
        ("Slow", "OnDelete", ("a", ""), None, "expected OTA"),
        ("OTA", "OnDelete", ("bothy.dev/health-timeout", "-5s"), ota, "The default applies"),
    ] {
        let annotations = json!({"apps.openyurt.io/update-strategy": name, key: value});
        let spec = json!({"updateStrategy": {"type": kind}});
        let set: DaemonSet =
            from_value(json!({"metadata": {"annotations": annotations}, "spec": spec})).unwrap();
        assert_eq!((set.strategy, set.faults.is_empty()), (strategy, fault.is_empty()), "{set:?}");
        assert!(set.faults.concat().contains(fault), "{set:?}");
    }
}

#[test]
fn a_node_fits_as_kubernetes_would_have_it() {
    let needs = |terms: Value| {
        let required = json!({"nodeSelectorTerms": terms});
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
    };
    let term = |key, operator, value| json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
    let tolerates = |toleration: Value| json!({"tolerations": [toleration]});
    let named =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n"]}]});
    let (barred, network) = (Fit::Barred("gpu".into()), "node.kubernetes.io/network-unavailable");
    for (spec, taint, fit) in [
        (json!({"nodeSelector": {"size": "4"}}), "", Fit::Wanted),
        (json!({"nodeSelector": {"size": "5"}}), "", Fit::Unwanted),
        (json!({"nodeName": "other"}), "", Fit::Unwanted),
        (needs(json!([term("size", "Gt", "4"), term("a", "Exists", ""), {}])), "", Fit::Unwanted),
        (needs(json!([term("size", "In", "5"), term("size", "Lt", "10")])), "", Fit::Wanted),
        (needs(json!([term("a", "NotIn", "b")])), "", Fit::Wanted),
        (needs(json!([term("size", "DoesNotExist", "")])), "", Fit::Unwanted),
        (needs(json!([named])), "gpu:PreferNoSchedule", Fit::Wanted),
        (json!({}), "gpu:NoSchedule", barred.clone()),
        (json!({}), "gpu:NoExecute", Fit::Unwanted),
        (tolerates(json!({"key": "gpu", "value": "x"})), "gpu:NoSchedule", barred),
        (tolerates(json!({"key": "gpu"})), "gpu:NoSchedule", Fit::Wanted),
        (tolerates(json!({"operator": "Exists"})), "gpu:NoExecute", Fit::Wanted),
        (json!({}), "node.kubernetes.io/unschedulable:NoSchedule", Fit::Wanted),
        (json!({}), "node.kubernetes.io/unreachable:NoExecute", Fit::Wanted),
        (json!({}), "node.kubernetes.io/unreachable:NoSchedule", Fit::Later),
        (json!({}), &format!("{network}:NoSchedule"), Fit::Barred(network.into())),
        (json!({"hostNetwork": true}), &format!("{network}:NoSchedule"), Fit::Wanted),
    ] {
        let taints =
            taint.split_once(':').map(|(key, effect)| json!({"key": key, "effect": effect}));
        let metadata = json!({"name": "n", "labels": {"size": "4"}});
        let node = json!({"metadata": metadata, "spec": {"taints": Vec::from_iter(taints)}});
        let placement: Placement = from_value(spec.clone()).unwrap();
        assert_eq!(placement.fit(&from_value(node).unwrap()), fit, "{spec} {taint}");
    }
}

#[test]
fn a_containers_state_tells_of_exits_and_trouble() {
    let waits = |reason| json!({"waiting": {"reason": reason, "message": "why"}});
    let (exited, none) = (json!({"terminated": {"exitCode": 3}}), json!({}));
    let code = "container a exited with code 3";
    for (state, last, restarts, expected) in [
        (waits("ContainerCreating"), &none, 0, (0, true, "")),
        (waits("ErrImagePull"), &none, 0, (0, false, "container a: ErrImagePull: why")),
        (exited.clone(), &none, 0, (1, false, code)),
        (waits("CrashLoopBackOff"), &exited, 2, (3, false, code)),
        (json!({"running": {}}), &exited, 2, (2, false, "")),
    ] {
        let one = json!({"name": "a", "state": state, "lastState": last, "restartCount": restarts});
        let metadata = json!({"ownerReferences": [{"kind": "DaemonSet", "controller": true}]});
        let pod = json!({"metadata": metadata, "status": {"containerStatuses": [one]}});
        let found = from_value::<Pod>(pod).unwrap().daemon;
        assert_eq!((found.exits, found.is_creating, &*found.trouble), expected);
    }
}

#[test]
fn a_rollbacks_pod_is_the_sets_is_gated_and_is_bound_for_its_node() {
    let brief = json!({"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": 1});
    let spec = json!({"nodeName": "n", "tolerations": [brief], "affinity": {"podAffinity": {}}, "later": 1});
    let template = json!({"$patch": "replace", "metadata": {"labels": {"a": "b"}}, "spec": spec});
    let made = restore::pod(&daemon_set(), &template, "old", "n");
    assert_eq!(made["metadata"]["labels"], json!({"a": "b", "controller-revision-hash": "old"}));
    let spec = &made["spec"];
    assert!(spec["later"] == 1 && spec["affinity"]["podAffinity"].is_object(), "{made}");
    assert!(spec["nodeName"].is_null() && !spec.to_string().contains("Seconds"), "{made}");
    let lean = json!({"affinity": spec["affinity"], "schedulingGates": spec["schedulingGates"]});
    let read: Pod = from_value(json!({"metadata": made["metadata"], "spec": lean})).unwrap();
    assert_eq!((&*read.node, read.daemon.is_gated), ("n", true));
    assert_eq!(read.family, Some(daemon_set().family()));
}
