//! Clusters, bindings and Works. Members write some of this, so all is read leniently.

use std::collections::BTreeSet;

use bothy_api::{binding::Reference, cluster::READY, names::execution_namespace};
use bothy_interpreter::{items, text};
use bothy_policy::names::key;
use k8s_openapi::api::core::v1::{Taint, Toleration};
use serde::Deserialize;
use serde_json::Value;

use super::{super::slices::Content, IMPORTER, Id, Kind, MANAGED_BY, SOURCE};
use crate::cache::{Cached, Source};

const WORKS: Source = Source::Custom("works.work.karmada.io");
const REPORTED_NAMESPACE: &str = "endpointslice.karmada.io/namespace";
const REPORTED_NAME: &str = "endpointslice.karmada.io/name";
/// Keeps a report until its imported slice is gone.
pub const EXPORT_FINALIZER: &str = "karmada.io/endpointslice-controller";

/// A Cluster.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Site {
    /// Not Ready, being deleted, or closed to traffic by a remedy.
    pub is_down: bool,
    /// Those with the effect NoExecute.
    pub taints: Vec<Taint>,
}

impl From<Value> for Site {
    fn from(cluster: Value) -> Self {
        let status = &cluster["status"];
        let ready = items(&status["conditions"]).iter().find(|it| it["type"] == READY);
        let taints = items(&cluster["spec"]["taints"]).iter();
        let taints = taints.filter(|it| it["effect"] == "NoExecute").map(|it| Taint {
            key: text(&it["key"]).into(),
            value: it["value"].as_str().map(String::from),
            effect: "NoExecute".into(),
            time_added: None,
        });
        Self {
            is_down: ready.is_none_or(|it| it["status"] != "True")
                || cluster["metadata"]["deletionTimestamp"].is_string()
                || items(&status["remedyActions"]).iter().any(|it| it == "TrafficControl"),
            taints: taints.collect(),
        }
    }
}

impl Cached for Site {
    const SOURCE: Source = Source::Custom("clusters.cluster.karmada.io");
}

/// The binding of a Service, a ServiceExport or a workload. Those of workloads are grouped by namespace.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Bound {
    pub key: String,
    pub resource: Reference,
    pub is_workload: bool,
    /// All that have the object or are to get it.
    pub members: BTreeSet<String>,
    /// Those of them that it is leaving.
    pub evicted: BTreeSet<String>,
    /// None if it only goes where it is needed.
    pub tolerations: Option<Vec<Toleration>>,
    /// How many Works its status tells of. A new one may need a label.
    works: usize,
}

impl From<Value> for Bound {
    fn from(binding: Value) -> Self {
        let spec = &binding["spec"];
        let resource = Reference::deserialize(&spec["resource"]).unwrap_or_default();
        let tasks = items(&spec["gracefulEvictionTasks"]).iter();
        let evicted = BTreeSet::from_iter(tasks.map(|it| text(&it["fromCluster"]).to_owned()));
        let targets = items(&spec["requiredBy"]).iter().chain([spec]);
        let targets = targets.flat_map(|it| items(&it["clusters"]));
        let tolerations = Vec::deserialize(&spec["placement"]["clusterTolerations"]);
        Self {
            key: Id::of(&binding).key(),
            is_workload: spec["replicas"].is_number() || resource.kind == "DaemonSet",
            members: targets.map(|it| text(&it["name"]).into()).chain(evicted.clone()).collect(),
            tolerations: spec["placement"].is_object().then(|| tolerations.unwrap_or_default()),
            works: items(&binding["status"]["aggregatedStatus"]).len(),
            evicted,
            resource,
        }
    }
}

impl Cached for Bound {
    const SOURCE: Source = Source::Custom("resourcebindings.work.karmada.io");

    fn group(&self) -> Option<&str> {
        self.is_workload.then_some(&self.resource.namespace)
    }

    fn is_wanted(&self) -> bool {
        let Reference { api_version, kind, .. } = &self.resource;
        match kind.as_str() {
            "Service" if api_version == "v1" => true,
            "ServiceExport" if api_version.starts_with("multicluster.x-k8s.io/") => true,
            _ => self.is_workload,
        }
    }
}

/// The member whose Work this is. Empty outside the execution namespaces.
fn member(work: &Id) -> String {
    work.namespace.strip_prefix(&execution_namespace("")).unwrap_or_default().into()
}

/// A Work in which a member reports a slice.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Report {
    pub id: Id,
    pub member: String,
    /// The key of the Service that the member says it is of.
    pub source: String,
    pub finalizers: Vec<String>,
    /// The slice's name, and what is taken from it. None once the Work is deleted, or if it has no such.
    pub slice: Option<(String, Content)>,
}

impl From<Value> for Report {
    fn from(work: Value) -> Self {
        let (id, metadata) = (Id::of(&work), &work["metadata"]);
        let label = |key: &str| text(&metadata["labels"][key]);
        let slice = &work["spec"]["workload"]["manifests"][0];
        let is_usable = !id.is_deleted
            && slice["kind"] == Kind::SLICE.name
            && matches!(text(&slice["addressType"]), "IPv4" | "IPv6")
            && slice["metadata"]["labels"][MANAGED_BY] != IMPORTER;
        let namespace = Some(label(REPORTED_NAMESPACE)).filter(|it| !it.is_empty());
        let namespace = namespace.unwrap_or(text(&slice["metadata"]["namespace"]));
        Self {
            member: member(&id),
            source: key(namespace, label(REPORTED_NAME)),
            finalizers: items(&metadata["finalizers"]).iter().map(|it| text(it).into()).collect(),
            slice: is_usable.then(|| (text(&slice["metadata"]["name"]).into(), Content::of(slice))),
            id,
        }
    }
}

impl Cached for Report {
    const SOURCE: Source = WORKS;
    const LABELS: &str = REPORTED_NAME;

    fn group(&self) -> Option<&str> {
        Some(&self.source)
    }
}

/// The Work of a Service that is labelled for export.
#[derive(Deserialize, PartialEq)]
#[serde(from = "Value")]
pub struct Mark {
    pub id: Id,
    pub member: String,
    pub source: String,
}

impl From<Value> for Mark {
    fn from(work: Value) -> Self {
        let id = Id::of(&work);
        Self {
            member: member(&id),
            source: text(&work["metadata"]["annotations"][SOURCE]).into(),
            id,
        }
    }
}

impl Cached for Mark {
    const SOURCE: Source = WORKS;
    const LABELS: &str = bothy_api::networking::EXPORT;

    fn group(&self) -> Option<&str> {
        Some(&self.source)
    }
}
