//! What decisions need of a Cluster.

use bothy_api::cluster::{Cluster, ResourceModel, ResourceSummary};
use k8s_openapi::api::core::v1::Taint;

use crate::select::Labels;

/// A member cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Member {
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: Labels,
    /// Who hosts it; may be empty.
    pub provider: String,
    /// Its region; may be empty.
    pub region: String,
    /// Its zones.
    pub zones: Vec<String>,
    /// Its taints.
    pub taints: Vec<Taint>,
    /// Whether its Cluster is being deleted.
    pub is_leaving: bool,
    /// Its capacity, and what pods ask of it.
    pub summary: Option<ResourceSummary>,
    /// The grades by which the summary counts nodes.
    pub models: Vec<ResourceModel>,
    /// `APIVERSION KIND` between newlines: one string, since every member has a hundred or more.
    pub apis: String,
}

impl Member {
    /// Whether it has reported this kind.
    pub fn serves(&self, api_version: &str, kind: &str) -> bool {
        self.apis.contains(&format!("\n{api_version} {kind}\n"))
    }
}

impl From<Cluster> for Member {
    fn from(cluster: Cluster) -> Self {
        let Cluster { metadata, spec, status } = cluster;
        let status = status.unwrap_or_default();
        let mut apis = String::from("\n");
        for api in &status.api_enablements {
            for resource in &api.resources {
                apis.extend([&api.group_version, " ", &resource.kind, "\n"]);
            }
        }
        apis.shrink_to_fit();
        let mut zones = spec.zones;
        zones.extend(spec.zone.filter(|zone| !zone.is_empty() && !zones.contains(zone)));
        Self {
            name: metadata.name.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            provider: spec.provider.unwrap_or_default(),
            region: spec.region.unwrap_or_default(),
            zones,
            taints: spec.taints,
            is_leaving: metadata.deletion_timestamp.is_some(),
            summary: status.resource_summary,
            models: spec.resource_models,
            apis,
        }
    }
}
