//! Which policy has a template, as policies come, change and go.

use serde_json::{Value, json};

use super::support::*;

const CLAIM: &str = "/metadata/annotations/propagationpolicy.karmada.io~1name";
const WIDE_CLAIM: &str = "/metadata/annotations/clusterpropagationpolicy.karmada.io~1name";

fn named(name: &str) -> Value {
    json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": name}])
}

#[tokio::test]
async fn a_claim_sticks_until_it_is_preempted_or_its_policy_lets_go() {
    let fleet = Fleet::new(&["a", "b", "c"]).await;
    let (api, namespace, binding) = (&fleet.api, &fleet.namespace, "map-configmap");
    let selector = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace});
    let spec = json!({"priority": 9, "resourceSelectors": [selector], "placement": {"clusterAffinity": fleet.only(&["a"])}});
    let wide = fleet.policy("ClusterPropagationPolicy", namespace, spec).await;
    let template = fleet.apply(config_map("map", "1")).await;
    let at_a = fleet.delivered(binding, &["a"]).await;

    // A better policy gets new templates, and leaves this one.
    let second = fleet.send("second", CONFIG_MAP, &["b"], json!({})).await;
    fleet.seen(&second).await;
    fleet.apply(config_map("later", "1")).await;
    fleet.delivered("later-configmap", &["b"]).await;
    fleet.has(&template, WIDE_CLAIM, json!(namespace)).await;

    let third = fleet
        .send(
            "third",
            CONFIG_MAP,
            &["c"],
            json!({"resourceSelectors": named("map"), "preemption": "Always"}),
        )
        .await;
    let at_c = fleet.delivered(binding, &["c"]).await;
    fleet.clean_up(&at_a[0]).await;
    assert!(fleet.has(&template, CLAIM, json!("third")).await.pointer(WIDE_CLAIM).is_none());
    fleet.told(&template, "PreemptPolicySucceed", "third").await;

    // With its selector edited it lets go, and the best of the rest follows.
    api.patch(&third, json!({"spec": {"resourceSelectors": named("other")}})).await;
    fleet.has(&template, CLAIM, json!("second")).await;
    let at_b = fleet.delivered(binding, &["b"]).await;
    fleet.clean_up(&at_c[0]).await;

    // With no policy left, the Work stays as it is.
    api.delete(&wide).await;
    api.delete(&second).await;
    fleet.has(&template, "/metadata/annotations", Value::Null).await;
    fleet.has(&fleet.binding_path(binding), CLAIM, Value::Null).await;
    fleet.apply(config_map("map", "2")).await;
    fleet.apply(config_map("other", "1")).await;
    fleet.delivered("other-configmap", &["c"]).await;
    let kept = fleet.delivered(binding, &["b"]).await.remove(0);
    assert_eq!(
        (&kept["metadata"]["uid"], &manifest(&kept)["data"]["text"]),
        (&at_b[0]["metadata"]["uid"], &json!("1"))
    );

    // Deleting such a binding is the way to take the object out of the members.
    api.delete(&fleet.binding_path("later-configmap")).await;
    fleet.delivered("later-configmap", &[]).await;
    fleet.send("fourth", CONFIG_MAP, &["b"], json!({"resourceSelectors": named("map")})).await;
    fleet.manifests_have(binding, "/data/text", json!({"b": "2"})).await;
}

#[tokio::test]
async fn a_lazy_policy_waits_for_the_template_to_change() {
    let fleet = Fleet::new(&["a", "b"]).await;
    let lazy = json!({"activationPreference": "Lazy"});
    let older = fleet.apply(config_map("older", "1")).await;
    fleet.send("lazy", CONFIG_MAP, &["a"], lazy.clone()).await;
    fleet.apply(config_map("newer", "1")).await;
    fleet.delivered("newer-configmap", &["a"]).await;
    fleet.has(&older, CLAIM, json!("lazy")).await;

    fleet.send("lazy", CONFIG_MAP, &["b"], lazy).await;
    fleet.apply(config_map("newest", "1")).await;
    fleet.delivered("newest-configmap", &["b"]).await;
    assert_eq!(fleet.works("newer-configmap").await[0].0, "a");
    assert_eq!(fleet.api.status(&fleet.binding_path("older-configmap")).await, 404);
    for name in ["older", "newer"] {
        fleet.apply(config_map(name, "2")).await;
        let work = fleet.delivered(&format!("{name}-configmap"), &["b"]).await.remove(0);
        assert!(!work.to_string().contains("deferred"));
    }
}

#[tokio::test]
async fn what_has_no_effect_is_told_on_the_policy_and_a_kind_may_come_late() {
    let fleet = Fleet::new(&["a"]).await;
    let version = format!("{}.example.com/v1", fleet.namespace);
    let kinds = [(&*version, "Widget"), ("v1", "Event"), ("v1", "Node"), ("../../metrics", "X")];
    let selectors = kinds.map(|(version, kind)| json!({"apiVersion": version, "kind": kind}));
    let more = json!({"resourceSelectors": selectors, "failover": {"cluster": {}}});
    let policy = fleet.send("odd", CONFIG_MAP, &[], more).await;
    fleet.told(&policy, "UnsupportedField", "spec.failover").await;
    for why in [
        "Widget selects nothing: the control plane does not serve",
        "Events",
        "has no namespace",
        "X selects nothing",
    ] {
        fleet.told(&policy, "SelectsNothing", why).await;
    }

    let definition = fleet.apply(bothy_tests::crd(&version, "Widget")).await;
    let widgets = fleet.path(&version, "Widget", "");
    bothy_tests::eventually("the kind", async || fleet.api.status(&widgets).await == 200).await;
    fleet.apply(json!({"apiVersion": version, "kind": "Widget", "metadata": {"name": "w"}, "spec": {"none": null, "big": 9007199254740993_u64}})).await;
    assert!(fleet.condition("w-widget", "Scheduled", "NoClusterFit").await.contains("Widget"));
    fleet.serve("a", &version, "Widget").await;
    fleet.manifests_have("w-widget", "/spec/big", json!({"a": 9007199254740993_u64})).await;
    fleet.api.delete(&definition).await;
    fleet.gone(&fleet.binding_path("w-widget")).await;
    fleet.delivered("w-widget", &[]).await;
}

#[tokio::test]
async fn a_template_is_sent_at_the_version_that_its_policy_names() {
    let fleet = Fleet::new(&["a"]).await;
    let kind = "HorizontalPodAutoscaler";
    fleet.serve("a", "autoscaling/v2", kind).await;
    let spec = json!({"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}});
    fleet.apply(json!({"apiVersion": "autoscaling/v2", "kind": kind, "metadata": {"name": "web"}, "spec": spec})).await;
    let mut uids = Vec::new();
    for version in ["autoscaling/v1", "autoscaling/v2"] {
        fleet.send("scalers", (version, kind), &[], json!({})).await;
        fleet
            .manifests_have("web-horizontalpodautoscaler", "/apiVersion", json!({"a": version}))
            .await;
        uids.push(fleet.works("web-horizontalpodautoscaler").await[0].1["metadata"]["uid"].clone());
    }
    assert_eq!(uids[0], uids[1]);
}
