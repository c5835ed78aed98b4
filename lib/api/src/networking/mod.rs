//! Services and Ingresses across clusters: `multicluster.x-k8s.io/v1alpha1` and `networking.karmada.io/v1alpha1`.

mod schema;

use k8s_openapi::api::{
    core::v1::SessionAffinityConfig,
    networking::v1::{IngressLoadBalancerStatus, IngressSpec},
};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use schema::definitions;

/// Labels the Services and Ingresses that the manager derives.
pub const DERIVED: &str = "bothy.dev/derived";
/// Labels the Work of a Service whose EndpointSlices the member is to report, with no ServiceExport.
pub const EXPORT: &str = "bothy.dev/export";
/// Begins the name of a derived Service.
pub const DERIVED_PREFIX: &str = "derived-";

/// The name of the Service that has the endpoints of `service` in all members. Where `derived-NAME`
/// is no Service's name, a digest stands in for what is cut.
pub fn derived_name(service: &str) -> String {
    const LONGEST: usize = 63;
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let whole = format!("{DERIVED_PREFIX}{service}");
    if whole.len() <= LONGEST && whole.chars().all(is_plain) && !whole.ends_with('-') {
        return whole;
    }
    let fnv = |sum: u64, byte: u8| (sum ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
    let digest = service.bytes().fold(0xcbf2_9ce4_8422_2325, fnv);
    let kept = whole.chars().map(|c| if is_plain(c) { c } else { '-' }).take(LONGEST - 17);
    format!("{}-{digest:016x}", String::from_iter(kept))
}

/// How the Service is reached.
#[derive(Clone, Debug, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "multicluster.x-k8s.io",
    version = "v1alpha1",
    kind = "ServiceImport",
    doc = "Asks for the Service derived-NAME, with the endpoints of every member that exports NAME.",
    namespaced,
    shortname = "svcim",
    status = "ServiceImportStatus"
)]
#[serde(rename_all = "camelCase")]
pub struct ServiceImportSpec {
    /// Only ClusterSetIP gets a derived Service.
    #[serde(rename = "type")]
    pub type_: ImportType,
    /// The ports of the derived Service. Their names are those of the exported Service's.
    pub ports: Vec<ImportedPort>,
    /// Has no effect: each member gives the derived Service an address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ips: Vec<String>,
    /// None or ClientIP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_affinity: Option<String>,
    /// How long ClientIP holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_affinity_config: Option<SessionAffinityConfig>,
}

/// Whether an imported Service has an address.
#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq, Serialize)]
pub enum ImportType {
    /// It has.
    ClusterSetIP,
    /// It has none.
    Headless,
}

/// A port of a derived Service.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImportedPort {
    /// Its name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// Its number.
    pub port: i32,
    /// TCP, UDP or SCTP. The default is TCP.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub protocol: String,
    /// What is spoken over that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app_protocol: Option<String>,
}

/// What other implementations report.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ServiceImportStatus {
    /// The clusters that export the Service.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<Exporter>,
}

/// A cluster that exports a Service.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct Exporter {
    /// Its name.
    pub cluster: String,
}

/// That of an Ingress. A backend names a Service of the members.
#[derive(Clone, Debug, Default, CustomResource, Deserialize, JsonSchema, PartialEq, Serialize)]
#[kube(
    group = "networking.karmada.io",
    version = "v1alpha1",
    kind = "MultiClusterIngress",
    plural = "multiclusteringresses",
    doc = "An Ingress whose backends are in every member that runs them.",
    namespaced,
    shortname = "mci",
    category = "karmada-io",
    status = "MultiClusterIngressStatus"
)]
pub struct MultiClusterIngressSpec {
    /// The rules.
    #[serde(flatten)]
    pub ingress: IngressSpec,
}

/// Where it is served, and from which members.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MultiClusterIngressStatus {
    /// The addresses of the rendered Ingress.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_balancer: Option<IngressLoadBalancerStatus>,
    /// The members that some backend gets no traffic in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub traffic_block_clusters: Vec<String>,
    /// The members of each backend.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub service_locations: Vec<ServiceLocation>,
}

/// The members that have a Service.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub struct ServiceLocation {
    /// The Service.
    pub name: String,
    /// The members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<String>,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::derived_name;

    #[test]
    fn every_name_has_a_derived_one_of_its_own_that_a_service_may_have() {
        assert_eq!(derived_name("web"), "derived-web");
        assert_eq!(derived_name(&"a".repeat(55)), format!("derived-{}", "a".repeat(55)));
        let long = [56, 57, 253].map(|length| "a".repeat(length));
        let names = ["", "a.b", "a-b", "a/b", "A-b", "é", "a-", &long[0], &long[1], &long[2]];
        let derived = BTreeSet::from(names.map(derived_name));
        assert_eq!(derived.len(), names.len());
        assert!(derived.iter().all(|name| bothy_flags::values::is_label(name)), "{derived:?}");
    }
}
