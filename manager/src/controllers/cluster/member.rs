//! What is kept of a Cluster.
//!
//! A member writes its own status, and an older CRD checked little. So those parts are read
//! leniently: a Cluster that could not be read could not be removed.

use bothy_api::cluster::{FINALIZER, READY};
use bothy_policy::select::Labels;
use serde::Deserialize;
use serde_json::Value;

use super::{metrics::Readings, spec};
use crate::{
    cache::{Cached, Source, Version},
    events::Subject,
};

#[derive(Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Member {
    pub name: String,
    pub uid: String,
    pub version: Version,
    pub generation: i64,
    pub labels: Labels,
    pub finalizers: Vec<String>,
    pub is_deleted: bool,
    pub pulls: bool,
    pub provider: String,
    pub region: String,
    pub zone: String,
    pub zones: Vec<String>,
    pub taints: Vec<Value>,
    pub has_models: bool,
    pub has_empty_range: bool,
    /// Its resource models in their standard form, unless they have that.
    pub better_models: Option<Vec<Value>>,
    /// The names of the Secrets that it refers to.
    pub secrets: Vec<String>,
    pub conditions: Vec<Value>,
    pub readings: Readings,
}

impl Cached for Member {
    const SOURCE: Source = Source::Custom("clusters.cluster.karmada.io");
}

impl Member {
    /// The status of its condition Ready.
    pub fn ready(&self) -> Option<&str> {
        self.conditions.iter().find(|one| one["type"] == READY)?["status"].as_str()
    }

    pub fn is_held(&self) -> bool {
        self.finalizers.iter().any(|one| one == FINALIZER)
    }

    /// As much of it as an affinity looks at.
    pub fn for_affinities(&self) -> bothy_policy::Member {
        let zone = Some(&self.zone).filter(|zone| !zone.is_empty());
        bothy_policy::Member {
            name: self.name.clone(),
            labels: self.labels.clone(),
            provider: self.provider.clone(),
            region: self.region.clone(),
            zones: self.zones.iter().chain(zone).cloned().collect(),
            ..Default::default()
        }
    }

    pub fn subject(&self) -> Subject<'_> {
        Subject {
            api_version: "cluster.karmada.io/v1alpha1",
            kind: "Cluster",
            namespace: None,
            name: &self.name,
            uid: &self.uid,
            generation: Some(self.generation),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: Version,
    generation: i64,
    labels: Labels,
    finalizers: Vec<String>,
    deletion_timestamp: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    sync_mode: String,
    provider: String,
    region: String,
    zone: String,
    zones: Vec<String>,
    taints: Vec<Value>,
    resource_models: Vec<Value>,
    secret_ref: Value,
    impersonator_secret_ref: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Value>,
    node_summary: Value,
    resource_summary: Value,
}

impl From<Whole> for Member {
    fn from(Whole { metadata, spec, status }: Whole) -> Self {
        let secrets = [spec.secret_ref, spec.impersonator_secret_ref];
        let models = spec::standard_models(&spec.resource_models);
        Self {
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            generation: metadata.generation,
            labels: metadata.labels,
            finalizers: metadata.finalizers,
            is_deleted: metadata.deletion_timestamp.is_some(),
            pulls: spec.sync_mode == "Pull",
            provider: spec.provider,
            region: spec.region,
            zone: spec.zone,
            zones: spec.zones,
            taints: spec.taints,
            has_models: !models.is_empty(),
            has_empty_range: spec::has_empty_range(&models),
            better_models: (models != spec.resource_models).then_some(models),
            secrets: secrets.iter().filter_map(|one| Some(one["name"].as_str()?.into())).collect(),
            readings: Readings::of(
                &status.conditions,
                &status.node_summary,
                &status.resource_summary,
            ),
            conditions: status.conditions,
        }
    }
}
