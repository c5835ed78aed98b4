//! What is kept of a PoolService.

use std::collections::BTreeMap;

use bothy_api::{
    pool_service::{MANAGED_BY, MANAGER, PoolServiceSpec, SERVICE_NAME},
    pools::POOL_NAME,
};
use k8s_openapi::{
    api::core::v1::LoadBalancerIngress, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use serde::Deserialize;

use crate::{
    cache::{Cached, Source},
    services::Meta,
};

pub const API: &str = "/apis/network.openyurt.io/v1alpha1";

/// One pool's share of a Service. Its group is that Service's key, if it is ours to manage.
#[derive(Debug, Deserialize, PartialEq)]
#[serde(from = "Whole")]
pub struct Share {
    pub metadata: Meta,
    pub owners: Vec<OwnerReference>,
    pub class: Option<String>,
    pub status: Status,
    service: Option<String>,
}

/// Without the conditions, which the Service does not get.
#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub load_balancer: Balancer,
    pub aggregate_to_labels: BTreeMap<String, String>,
    pub aggregate_to_annotations: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Balancer {
    pub ingress: Vec<LoadBalancerIngress>,
}

impl Share {
    pub fn is_managed(&self) -> bool {
        self.metadata.label(MANAGED_BY) == Some(MANAGER)
    }

    pub fn path(&self) -> String {
        self.metadata.path(API, "poolservices")
    }
}

impl Cached for Share {
    const SOURCE: Source = Source::Custom("poolservices.network.openyurt.io");

    fn group(&self) -> Option<&str> {
        self.service.as_deref().filter(|_| self.is_managed())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Whole {
    metadata: Owned,
    spec: PoolServiceSpec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Owned {
    owner_references: Vec<OwnerReference>,
    #[serde(flatten)]
    rest: Meta,
}

impl From<Whole> for Share {
    fn from(Whole { metadata, spec, status }: Whole) -> Self {
        let Owned { owner_references: owners, rest: metadata } = metadata;
        // Labels that do not spell its name have been edited.
        let labelled = metadata.label(SERVICE_NAME).zip(metadata.label(POOL_NAME));
        let labelled =
            labelled.filter(|(service, pool)| format!("{service}-{pool}") == metadata.name);
        let owner = owners.iter().find(|one| one.kind == "Service" && one.controller == Some(true));
        let service = labelled.map(|(service, _)| service).or(owner.map(|owner| &*owner.name));
        let service = service.map(|name| format!("{}/{name}", metadata.namespace));
        Self { metadata, owners, class: spec.load_balancer_class, status, service }
    }
}
