//! `apps.openyurt.io/v1alpha1` NodeBucket: some of a pool's members, in an object that changes only
//! when they do.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Some members of the pool that the label openyurt.io/pool-name names.
#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "apps.openyurt.io",
    version = "v1alpha1",
    kind = "NodeBucket",
    root = "StandIn",
    doc = "A kind whose `spec` has the schema that a NodeBucket has at its root.",
    shortname = "nb",
    category = "yurt",
    printcolumn = r#"{"name":"Num-Nodes","type":"integer","jsonPath":".numNodes"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    /// How many there are.
    pub num_nodes: i32,
    /// The members.
    pub nodes: Vec<Member>,
}

/// A node.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Member {
    /// Its name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

/// The definition of this kind.
pub fn definition() -> CustomResourceDefinition {
    crate::crds::spec_at_root(StandIn::crd())
}
