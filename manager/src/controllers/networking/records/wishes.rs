//! ServiceImports and MultiClusterIngresses.

use std::collections::BTreeSet;

use bothy_interpreter::{items, text};
use bothy_policy::select::{Labels, strings};
use serde::Deserialize;
use serde_json::Value;

use super::{super::ingress::services, Id, Port, tidy};
use crate::cache::{Cached, Source};

pub const IMPORTS: &str = "serviceimports.multicluster.x-k8s.io";
pub const INGRESSES: &str = "multiclusteringresses.networking.karmada.io";

#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Import {
    pub id: Id,
    pub is_headless: bool,
    pub has_ips: bool,
    pub ports: Vec<Port>,
    /// The seconds for which a client keeps its endpoint.
    pub affinity: Option<i64>,
}

impl From<Value> for Import {
    fn from(import: Value) -> Self {
        let spec = &import["spec"];
        Self {
            id: Id::of(&import),
            is_headless: spec["type"] == "Headless",
            has_ips: !items(&spec["ips"]).is_empty(),
            ports: Port::all(spec),
            affinity: super::made::affinity(spec),
        }
    }
}

impl Cached for Import {
    const SOURCE: Source = Source::Custom(IMPORTS);

    fn is_wanted(&self) -> bool {
        !self.id.is_deleted
    }
}

/// Its group is its namespace.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct MultiIngress {
    pub id: Id,
    pub labels: Labels,
    pub annotations: Labels,
    pub spec: Value,
    /// The Services that it names.
    pub backends: BTreeSet<String>,
    pub status: Value,
}

impl From<Value> for MultiIngress {
    fn from(mut object: Value) -> Self {
        let mut spec = tidy(object["spec"].take());
        Self {
            id: Id::of(&object),
            labels: strings(&object["metadata"]["labels"]),
            annotations: strings(&object["metadata"]["annotations"]),
            backends: services(&mut spec).iter().map(|it| text(&it["name"]).into()).collect(),
            spec,
            status: object["status"].take(),
        }
    }
}

impl Cached for MultiIngress {
    const SOURCE: Source = Source::Custom(INGRESSES);

    fn group(&self) -> Option<&str> {
        Some(&self.id.namespace)
    }

    fn is_wanted(&self) -> bool {
        !self.id.is_deleted
    }
}
