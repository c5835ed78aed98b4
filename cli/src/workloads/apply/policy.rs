//! The policy that sends one object to members.

use bothy_policy::names;
use serde_json::json;

use crate::{
    objects::Id,
    workloads::{files::Manifest, kinds::Kind},
};

/// With no `clusters`, it is for all.
pub fn of(manifest: &Manifest, clusters: &[String]) -> Manifest {
    let Id { api_version, kind, namespace, name } = Id::of(&manifest.object);
    let own = names::scoped(["PropagationPolicy", "ClusterPropagationPolicy"], &namespace);
    let own = Kind::guess("policy.karmada.io/v1alpha1", own);
    let called = names::policy(&api_version, &kind, &namespace, &name);
    let mut object = Id::new(&own.api_version, &own.kind, &namespace, &called).object();
    let mut selector = json!({"apiVersion": api_version, "kind": kind, "name": name});
    if !namespace.is_empty() {
        selector["namespace"] = namespace.into();
    }
    let affinity = if clusters.is_empty() { json!({}) } else { json!({"clusterNames": clusters}) };
    object["spec"] =
        json!({"resourceSelectors": [selector], "placement": {"clusterAffinity": affinity}});
    let place = format!("the policy for {}", manifest.place);
    Manifest { object, kind: own, place, is_defined_here: false }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn policies_have_karmadactls_names() {
        for (id, policy) in [
            (
                ["apps/v1", "Deployment", "default", "nginx"],
                "PropagationPolicy default/nginx-6d7f8d5f5b",
            ),
            (["v1", "Service", "default", "nginx"], "PropagationPolicy default/nginx-76579ccd86"),
            (
                ["rbac.authorization.k8s.io/v1", "ClusterRole", "", "Edge:view"],
                "ClusterPropagationPolicy edge.view-54499c54c",
            ),
        ] {
            let object = Id::new(id[0], id[1], id[2], id[3]).object();
            let (kind, place) = (Kind::guess(id[0], id[1]), String::new());
            let made = of(&Manifest { object, kind, place, is_defined_here: false }, &[]);
            assert_eq!(Id::of(&made.object).to_string(), policy);
        }
    }
}
