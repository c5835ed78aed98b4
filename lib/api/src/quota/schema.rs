//! The CRD, with its rules.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::FederatedResourceQuota;
use crate::{
    node_pool::schema::every_key,
    policy::schema::{define, each, object, rule},
};

/// The API server accepts a rule only if it can bound its cost.
const MAX_RESOURCES: usize = 32;
const MAX_ASSIGNMENTS: usize = 1000;
/// With more, adding them up would run out of the budget of one rule.
const IS_SMALL: &str = "size(self.overall) * size(self.staticAssignments) <= 16000";

/// What a ResourceQuota takes without a domain.
const STANDARD: &str = r"^((requests\.|limits\.)?(cpu|memory|ephemeral-storage)|requests\.storage|(requests\.)?hugepages-\w+|pods|services(\.nodeports|\.loadbalancers)?|secrets|configmaps|persistentvolumeclaims|replicationcontrollers|resourcequotas)$";
const QUALIFIED: &str = r"^[a-z\d]+((-+|\.)[a-z\d]+)*/[^\W_]([\w.-]{0,61}[^\W_])?$";

pub(crate) fn definitions() -> serde_json::Result<Vec<CustomResourceDefinition>> {
    let mut overall = resources();
    overall["x-kubernetes-validations"] = json!([every_key(
        &format!("k.matches(r'{STANDARD}') || k.matches(r'{QUALIFIED}')"),
        "is not a resource of a quota, such as cpu, limits.memory, pods or DOMAIN/NAME",
    )]);
    let member = json!({"maxLength": 48, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"});
    let mut assignments = each(json!({"clusterName": member, "hard": resources()}));
    assignments["maxItems"] = MAX_ASSIGNMENTS.into();
    assignments["x-kubernetes-list-type"] = "map".into();
    assignments["x-kubernetes-list-map-keys"] = json!(["clusterName"]);
    let spec = json!({"overall": overall, "staticAssignments": assignments});
    let size = rule(
        &format!("!has(self.staticAssignments) || {IS_SMALL}"),
        "the resources times the assignments may be 16000 at most",
    );
    let fields = json!({
        // It becomes a label's value.
        "metadata": {"type": "object", "properties": {"name": {"type": "string", "maxLength": 63}}},
        "spec": object(spec, &[size, keys_are_in_overall(), sums_are_within_overall()]),
    });
    let columns = [
        ("OVERALL", "string", ".status.overall"),
        ("OVERALL_USED", "string", ".status.overallUsed"),
    ];
    Ok(vec![define(FederatedResourceQuota::crd(), fields, &columns)?])
}

fn resources() -> Value {
    let pattern = r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$";
    json!({
        "maxProperties": MAX_RESOURCES,
        "additionalProperties": {"pattern": pattern, "maxLength": 32, "minimum": 0},
    })
}

fn keys_are_in_overall() -> Value {
    let holds = "a.hard.all(k, k in self.overall)";
    let culprit = format!("self.staticAssignments.filter(a, !{holds})[0]");
    json!({
        "rule": format!("!has(self.staticAssignments) || self.staticAssignments.all(a, {holds})"),
        "message": "an assignment has a resource that overall lacks",
        "messageExpression":
            format!("'the assignment of %s has a resource that overall lacks'.format([{culprit}.clusterName])"),
    })
}

/// CEL cannot add up a list of quantities, so this is in floating point, and the manager checks the
/// last digits.
fn sums_are_within_overall() -> Value {
    // Kubernetes 1.30 disregards the maxLength of an int-or-string, and finds a rule that parses the
    // field itself too dear.
    let numbers = ".map(q, type(q) == int ? double(q) : quantity(q).asApproximateFloat())";
    let parts = format!("self.staticAssignments.map(a, k in a.hard, a.hard[k]){numbers}");
    let holds = format!("{parts}.sum() <= [self.overall[k]]{numbers}[0] * 1.000000000001");
    json!({
        "rule": format!("!has(self.staticAssignments) || !({IS_SMALL}) || self.overall.all(k, {holds})"),
        "message": "the assignments add up to more than overall",
        "messageExpression": format!(
            "'the assignments of %s add up to more than overall'.format([self.overall.filter(k, !({holds}))[0]])"
        ),
    })
}
