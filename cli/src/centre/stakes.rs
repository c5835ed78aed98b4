//! What users would lose by a removal.

use anyhow::Result;
use bothy_api::autonomy::{AUTONOMY, BINDING, CONDITION, DURATION, EDGE_WORKER};
use serde_json::Value;

use super::rights;
use crate::{
    connect::Api,
    objects::{Id, condition, items, name, some, text},
};

/// The collection of a CRD's objects, in all namespaces.
pub fn kind_of(definition: &Value) -> Id {
    let spec = &definition["spec"];
    let served = items(&spec["versions"]).iter().filter(|version| version["served"] == true);
    let version = served.max_by_key(|version| version["storage"] == true).unwrap_or(&Value::Null);
    let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
    Id::new(&api_version, text(&spec["names"]["kind"]), "", "")
}

/// The metadata of a CRD's objects.
pub async fn objects_of(api: &Api, definition: &Value) -> Result<Vec<Value>> {
    let (api_version, plural) =
        (kind_of(definition).api_version, text(&definition["spec"]["names"]["plural"]));
    api.list_metadata(&format!("/apis/{api_version}/{plural}")).await
}

/// A line for each of these CRDs that has objects.
pub async fn data(api: &Api, definitions: &[&Value], stops_manager: bool) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for definition in definitions {
        let objects = objects_of(api, definition).await?;
        let sequel = match text(&definition["spec"]["names"]["kind"]) {
            "Work" => ". Agents delete what a deleted Work has delivered",
            "YurtAppSet" | "YurtAppDaemon" => {
                ". Kubernetes deletes their Deployments and StatefulSets with them"
            }
            "Cluster" | "ResourceBinding" | "ClusterResourceBinding" if !stops_manager => {
                ". A manager that goes on running may delete their Works, and so the workloads"
            }
            _ => "",
        };
        if !objects.is_empty() {
            let names = some(objects.iter().map(name));
            lines.push(format!("{} has objects: {names}{sequel}", name(definition)));
        }
    }
    Ok(lines)
}

/// A line for each sort of node or member that relies on the manager or on the rights.
pub async fn fleet(api: &Api) -> Result<Vec<String>> {
    let nodes = api.list("/api/v1/nodes").await?;
    let is_joined = |node: &&Value| {
        node["metadata"]["labels"][EDGE_WORKER] == "true"
            || !condition(node, CONDITION).0.is_empty()
    };
    let is_autonomous = |node: &&Value| {
        let value = |key| text(&node["metadata"]["annotations"][key]);
        value(AUTONOMY) == "true" || value(BINDING) == "true" || !value(DURATION).is_empty()
    };
    // Karmada approves its members' certificates itself.
    let clusters = match rights::is_karmada(api).await? {
        true => Vec::new(),
        false => api.list_metadata(rights::CLUSTERS).await?,
    };
    let lines = [
        (
            some(nodes.iter().filter(is_joined).map(name)),
            "nodes would lose rights and get no more certificates. Run bothy reset on each",
            ". One that keeps the label of an edge worker takes --force",
        ),
        (
            some(nodes.iter().filter(is_autonomous).map(name)),
            "nodes would never have their pods evicted. Remove their autonomy annotations",
            "",
        ),
        (
            some(clusters.iter().map(name)),
            "members would get no more certificates. Run bothy unregister for each",
            "",
        ),
    ];
    let lines = lines.into_iter().filter(|(names, ..)| !names.is_empty());
    Ok(lines.map(|(names, loss, sequel)| format!("these {loss}: {names}{sequel}")).collect())
}
