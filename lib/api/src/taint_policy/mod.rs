//! `policy.karmada.io/v1alpha1`: ClusterTaintPolicy.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    node_pool::schema::WORD,
    policy::{
        ClusterAffinity,
        schema::{define, each, selectors},
    },
};

/// Which taints the members get and lose, and when.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "policy.karmada.io",
    version = "v1alpha1",
    kind = "ClusterTaintPolicy",
    doc = "Taints member clusters by their conditions."
)]
#[serde(rename_all = "camelCase")]
pub struct TaintPolicySpec {
    /// The members. Without it, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_clusters: Option<ClusterAffinity>,
    /// The taints are added when all of these hold. Without any, never.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub add_on_conditions: Vec<MatchCondition>,
    /// They are then removed when all of these hold. Without any, never.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remove_on_conditions: Vec<MatchCondition>,
    /// The taints. They outlive the policy.
    pub taints: Vec<PolicyTaint>,
}

/// A test of one condition of a member. It fails if the member lacks that.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MatchCondition {
    /// The condition, such as Ready.
    pub condition_type: String,
    /// Whether its status must be among the values, or must not.
    pub operator: String,
    /// The values.
    pub status_values: Vec<String>,
}

/// A taint, which is known by its key and effect.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct PolicyTaint {
    /// Its key.
    pub key: String,
    /// Its effect.
    pub effect: String,
    /// Its value.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
}

/// It takes only the taints that a Cluster does.
pub(crate) fn definitions() -> serde_json::Result<Vec<CustomResourceDefinition>> {
    let conditions = each(json!({
        "conditionType": {"minLength": 1},
        "operator": {"enum": ["In", "NotIn"]},
        "statusValues": {"items": {"enum": ["True", "False", "Unknown"]}},
    }));
    let fields = json!({
        "targetClusters": selectors::cluster_affinity(),
        "addOnConditions": conditions,
        "removeOnConditions": conditions,
        "taints": {
            "minItems": 1,
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["key", "effect"],
            "items": {"properties": {
                "key": selectors::label_key(),
                "value": {"maxLength": 63, "pattern": format!("^({WORD})?$")},
                "effect": {"enum": ["NoSchedule", "NoExecute"]},
            }},
        },
    });
    Ok(vec![define(ClusterTaintPolicy::crd(), json!({"spec": {"properties": fields}}), &[])?])
}
