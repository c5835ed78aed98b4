//! `network.openyurt.io/v1alpha1`: one pool's share of a LoadBalancer Service.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::LoadBalancerStatus,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// On a Service: a label selector for the NodePools that get a load balancer each.
pub const SELECTOR: &str = "service.openyurt.io/nodepool-labelselector";
/// On a PoolService: its Service.
pub const SERVICE_NAME: &str = "openyurt.io/service-name";
/// On a PoolService: [`MANAGER`], if it is the manager's to change.
pub const MANAGED_BY: &str = "poolservice.openyurt.io/managed-by";
/// The value of [`MANAGED_BY`].
pub const MANAGER: &str = "load-balancer-set-controller";
/// Keeps a Service until its PoolServices are gone.
pub const FINALIZER: &str = "poolservice.openyurt.io/resources";
/// Begins the keys of the labels and annotations that a Service gets from its PoolServices.
pub const AGGREGATED: &str = "aggregated.";

/// Which implementation is to provide the load balancer.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "network.openyurt.io",
    version = "v1alpha1",
    kind = "PoolService",
    doc = "Asks for a load balancer for one Service in one node pool.",
    namespaced,
    status = "PoolServiceStatus",
    shortname = "ps",
    category = "yurt",
    printcolumn = r#"{"name":"Class","type":"string","jsonPath":".spec.loadBalancerClass"}"#,
    printcolumn = r#"{"name":"Address","type":"string","jsonPath":".status.loadBalancer.ingress[*].ip"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PoolServiceSpec {
    /// The same as the Service's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_balancer_class: Option<String>,
}

/// What that implementation reports.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolServiceStatus {
    /// The addresses in this pool. The Service's status lists those of all pools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_balancer: Option<LoadBalancerStatus>,
    /// Labels for the Service, which gets each key behind "aggregated.".
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub aggregate_to_labels: BTreeMap<String, String>,
    /// Annotations for the Service, likewise. Values that differ between pools are joined by commas.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub aggregate_to_annotations: BTreeMap<String, String>,
    /// The implementation's own conditions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// The definition, in which a PoolService may lack its spec.
pub fn definition() -> CustomResourceDefinition {
    let mut crd = PoolService::crd();
    let schemas = crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for root in schemas.filter_map(|schema| schema.open_api_v3_schema.as_mut()) {
        root.required = None;
    }
    crd
}
