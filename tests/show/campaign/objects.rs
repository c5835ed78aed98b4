//! What a lane writes upstream. Each write has a payload of its own, so no two versions are alike.

use serde_json::{Value, json};

/// The annotation that holds the payload.
pub const PAYLOAD: &str = "payload";
/// The value of the label `group` that a client with a selector asks for.
pub const SELECTED: &str = "in";
/// How many objects of each kind a lane may have.
pub const SLOTS: usize = 12;
/// The objects in the slots below this are never deleted.
pub const PERMANENT: usize = 6;

pub fn payload(serial: u64, noise: &str) -> String {
    format!("write {serial} {noise}")
}

pub fn serial(payload: &str) -> Option<u64> {
    payload.strip_prefix("write ")?.split_once(' ')?.0.parse().ok()
}

pub fn slot_name(slot: usize) -> String {
    format!("object-{slot}")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Pod,
    ConfigMap,
    EndpointSlice,
    Widget,
    Work,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Pod, Self::ConfigMap, Self::EndpointSlice, Self::Widget, Self::Work];

    /// The path of a lane's collection.
    pub fn path(self, lane: &str) -> String {
        match self {
            Self::Pod => format!("/api/v1/namespaces/{lane}/pods"),
            Self::ConfigMap => format!("/api/v1/namespaces/{lane}/configmaps"),
            Self::EndpointSlice => {
                format!("/apis/discovery.k8s.io/v1/namespaces/{lane}/endpointslices")
            }
            Self::Widget => format!("/apis/campaign.example/v1/namespaces/{lane}/widgets"),
            Self::Work => {
                format!("/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-{lane}/works")
            }
        }
    }

    /// What the keys of that collection begin with in etcd.
    pub fn prefix(self, lane: &str) -> String {
        match self {
            Self::Pod => format!("/registry/pods/{lane}/"),
            Self::ConfigMap => format!("/registry/configmaps/{lane}/"),
            Self::EndpointSlice => format!("/registry/endpointslices/{lane}/"),
            Self::Widget => format!("/registry/campaign.example/widgets/{lane}/"),
            Self::Work => format!("/registry/work.karmada.io/works/karmada-es-{lane}/"),
        }
    }

    /// What a new object needs besides its metadata.
    pub fn blank(self, lane: &str) -> Value {
        match self {
            Self::Pod => json!({"spec": {"nodeName": lane, "containers": containers()}}),
            Self::ConfigMap => json!({"data": {"key": "value"}}),
            Self::EndpointSlice => {
                json!({"addressType": "IPv4", "endpoints": [{"addresses": ["10.1.0.1"]}]})
            }
            Self::Widget => json!({"apiVersion": "campaign.example/v1", "kind": "Widget"}),
            Self::Work => json!({"apiVersion": "work.karmada.io/v1alpha1", "kind": "Work"}),
        }
    }
}

fn containers() -> Value {
    json!([{"name": "main", "image": "main"}])
}

/// A Work's spec: a ConfigMap, and perhaps a Deployment.
pub fn workload(lane: &str, name: &str, payload: &str, with_deployment: bool) -> Value {
    let metadata = json!({"namespace": lane, "name": name, "annotations": {PAYLOAD: payload}});
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": containers()}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    let manifests = [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
    ];
    json!({"workload": {"manifests": manifests[..=usize::from(with_deployment)]}})
}

/// Where the member keeps the objects of a lane's Works: each kind's path, and its prefix in etcd.
pub fn delivered(lane: &str) -> [(String, String); 2] {
    let deployments = format!("/apis/apps/v1/namespaces/{lane}/deployments");
    [
        (Kind::ConfigMap.path(lane), Kind::ConfigMap.prefix(lane)),
        (deployments, format!("/registry/deployments/{lane}/")),
    ]
}
