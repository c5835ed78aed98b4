//! The filters, in the order in which they run. A new one needs its file and its place in the list.

mod discard_cloud_service;
mod forward_kube_svc_traffic;
mod in_cluster_config;
pub(super) mod local_endpoints;
mod master_service;
mod node_port_isolation;
mod service_env_updater;
mod service_topology;

use bothy_wire::Message;

use super::{Input, Inputs};
use crate::request::Resource;

pub(crate) const CHAIN: &[Filter] = &[
    node_port_isolation::FILTER,
    discard_cloud_service::FILTER,
    master_service::FILTER,
    service_topology::FILTER,
    local_endpoints::FILTER,
    forward_kube_svc_traffic::FILTER,
    in_cluster_config::FILTER,
    service_env_updater::FILTER,
];

pub(crate) struct Filter {
    /// Its name in flags, and its key in `yurt-hub-cfg`.
    pub name: &'static str,
    /// The programs that it always applies to.
    pub components: &'static [&'static str],
    /// Whether a cloud node does without it.
    pub edge_only: bool,
    /// What its output depends on, besides the object. Watchers get the difference when that changes.
    pub reads: &'static [Input],
    pub rules: &'static [(Kind, Rule)],
}

/// Edits an object, and says whether the client sees it.
pub(crate) type Rule = fn(&mut Message, &Inputs) -> Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Show,
    Hide,
}

/// The resources that filters know the fields of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    ConfigMap,
    Endpoints,
    EndpointSlice,
    Pod,
    Service,
}

impl Kind {
    pub fn of(resource: &Resource) -> Option<Self> {
        Some(match (resource.api.as_str(), resource.plural.as_str()) {
            _ if !["", "status"].contains(&resource.subresource.as_str()) => return None,
            ("/api/v1", "configmaps") => Self::ConfigMap,
            ("/api/v1", "endpoints") => Self::Endpoints,
            ("/api/v1", "pods") => Self::Pod,
            ("/api/v1", "services") => Self::Service,
            ("/apis/discovery.k8s.io/v1" | "/apis/discovery.k8s.io/v1beta1", "endpointslices") => {
                Self::EndpointSlice
            }
            _ => return None,
        })
    }
}

impl Filter {
    /// Such a filter stays off until pods can reach the hub.
    pub fn redirects_pods(&self) -> bool {
        self.reads.contains(&Input::Hub)
    }

    pub fn rule(&self, kind: Kind) -> Option<Rule> {
        self.rules.iter().find(|(known, _)| *known == kind).map(|(_, rule)| *rule)
    }
}
