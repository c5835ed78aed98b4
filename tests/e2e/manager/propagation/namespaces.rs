//! Namespaces, which go everywhere with no policy.

use serde_json::json;

use super::support::*;

#[tokio::test]
async fn a_namespace_goes_to_every_member_until_it_is_deleted() {
    let fleet = Fleet::new(&["a"]).await;
    let (api, name) = (&fleet.api, format!("{}-shop", fleet.namespace));
    let binding = format!("{name}-namespace");
    let selectors = json!([{"apiVersion": "v1", "kind": "Namespace", "name": name}]);
    let overriders = json!({"labelsOverrider": [{"operator": "add", "value": {"tier": "edge"}}]});
    let rule = json!({"targetCluster": fleet.only(&["b"]), "overriders": overriders});
    fleet
        .policy(
            "ClusterOverridePolicy",
            &name,
            json!({"resourceSelectors": selectors, "overrideRules": [rule]}),
        )
        .await;
    let path = fleet
        .apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}))
        .await;
    fleet.delivered(&binding, &["a"]).await;
    fleet.join("b").await;
    fleet.manifests_have(&binding, "/metadata/labels/tier", json!({"a": null, "b": "edge"})).await;
    let works = fleet.delivered(&binding, &["a", "b"]).await;
    for exempt in ["default", "kube-system", "karmada-cluster", &fleet.namespace] {
        assert!(fleet.works(&format!("{exempt}-namespace")).await.is_empty(), "{exempt}");
    }

    // A policy decides how it arrives. A member that the policy drops must not lose all that is in it.
    let resolution = "/metadata/annotations/work.karmada.io~1conflict-resolution";
    for (member, wanted) in
        [("a", json!({"a": "overwrite", "b": null})), ("b", json!({"a": null, "b": "overwrite"}))]
    {
        let spec = json!({"resourceSelectors": selectors, "conflictResolution": "Overwrite", "placement": {"clusterAffinity": fleet.only(&[member])}});
        fleet.policy("ClusterPropagationPolicy", &name, spec).await;
        fleet.manifests_have(&binding, resolution, wanted).await;
    }
    let skip = json!({"namespace.karmada.io/skip-auto-propagation": "true", "seen": "yes"});
    api.patch(&path, json!({"metadata": {"labels": skip}})).await;
    fleet.manifests_have(&binding, "/metadata/labels/seen", json!({"a": null, "b": "yes"})).await;
    let uid = |work: &serde_json::Value| work["metadata"]["uid"].clone();
    assert!(fleet.delivered(&binding, &["a", "b"]).await.iter().map(uid).eq(works.iter().map(uid)));

    // Nothing here finishes the deletion, and the Works go all the same.
    api.delete(&path).await;
    fleet.delivered(&binding, &[]).await;
}
