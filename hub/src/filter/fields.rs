//! The fields that several filters read, with their numbers in Kubernetes' protobuf definitions.

use bothy_wire::{Field, Message};

pub const METADATA: Field = Field("metadata", 1);
pub const NAME: &[Field] = &[METADATA, Field("name", 1)];
pub const NAMESPACE: &[Field] = &[METADATA, Field("namespace", 3)];
pub const UID: &[Field] = &[METADATA, Field("uid", 5)];
pub const VERSION: &[Field] = &[METADATA, Field("resourceVersion", 6)];
pub const LABELS: &[Field] = &[METADATA, Field("labels", 11)];
pub const ANNOTATIONS: &[Field] = &[METADATA, Field("annotations", 12)];
pub const SPEC: Field = Field("spec", 2);

pub const CONFIG_MAP_DATA: &[Field] = &[Field("data", 2)];

pub const SERVICE_TYPE: &[Field] = &[SPEC, Field("type", 4)];
pub const SERVICE_CLUSTER_IP: &[Field] = &[SPEC, Field("clusterIP", 3)];

/// Of EndpointSlices.
pub mod slice {
    use std::{borrow::Cow, net::IpAddr};

    use bothy_wire::{Field, Message};

    pub const ENDPOINTS: &[Field] = &[Field("endpoints", 2)];
    pub const ADDRESSES: &[Field] = &[Field("addresses", 1)];
    pub const CONDITIONS: Field = Field("conditions", 2);
    pub const READY: &[Field] = &[CONDITIONS, Field("ready", 1)];

    pub fn takes(slice: &Message, address: IpAddr) -> bool {
        slice.text(&[Field("addressType", 4)]) == if address.is_ipv4() { "IPv4" } else { "IPv6" }
    }

    /// The node of an endpoint. Only v1beta1 may name it among its topology labels.
    pub fn node(endpoint: &Message) -> Option<Cow<'_, str>> {
        let named = Some(endpoint.text(&[Field("nodeName", 6)])).filter(|name| !name.is_empty());
        named.or_else(|| endpoint.entry(&[Field("topology", 5)], "kubernetes.io/hostname"))
    }

    /// The `namespace/name` of the slice's Service.
    pub fn service(slice: &Message) -> String {
        let name = slice.entry(super::LABELS, "kubernetes.io/service-name").unwrap_or_default();
        [&slice.text(super::NAMESPACE), "/", &name].concat()
    }
}

/// Of the older Endpoints.
pub mod subset {
    use bothy_wire::Field;

    pub const SUBSETS: &[Field] = &[Field("subsets", 2)];
    pub const READY: &[Field] = &[Field("addresses", 1)];
    pub const NODE: &[Field] = &[Field("nodeName", 4)];
    pub const UNREADY: &[Field] = &[Field("notReadyAddresses", 2)];
}

/// An object's `namespace/name`.
pub fn key(object: &Message) -> String {
    [&object.text(NAMESPACE), "/", &object.text(NAME)].concat()
}

pub fn is_named(object: &Message, namespace: &str, name: &str) -> bool {
    object.text(NAME) == name && object.text(NAMESPACE) == namespace
}
