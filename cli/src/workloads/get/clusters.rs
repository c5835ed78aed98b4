//! `bothy get clusters`

use anyhow::Result;
use bothy_api::cluster::READY;
use bothy_policy::select::{Labels, strings};
use serde::Serialize;
use serde_json::Value;

use super::contact::{Contact, Leases};
use crate::{
    connect::Api,
    objects::{condition, is_leaving, items, name, text},
    output::table,
    workloads::{flags::CLUSTERS, taint::spell},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub name: String,
    version: String,
    mode: String,
    ready: String,
    ready_nodes: Option<i64>,
    nodes: Option<i64>,
    taints: Vec<String>,
    provider: String,
    region: String,
    zones: Vec<String>,
    labels: Labels,
    notes: Vec<String>,
    #[serde(flatten)]
    contact: Contact,
}

pub async fn list(api: &Api, is_wanted: impl Fn(&Value) -> bool) -> Result<Vec<Row>> {
    let (leases, mut rows) = (Leases::read(api).await?, Vec::new());
    api.scan(CLUSTERS, |it| rows.extend(is_wanted(&it).then(|| row(&it, &leases)))).await?;
    Ok(rows)
}

fn row(cluster: &Value, leases: &Leases) -> Row {
    let (spec, status) = (&cluster["spec"], &cluster["status"]);
    let (ready, why) = condition(cluster, READY);
    let notes = [(is_leaving(cluster), "being deleted"), (ready != "True" && !why.is_empty(), why)];
    let nodes = |field| {
        status["nodeSummary"]
            .as_object()
            .map(|_| status["nodeSummary"][field].as_i64().unwrap_or(0))
    };
    Row {
        name: name(cluster).into(),
        version: text(&status["kubernetesVersion"]).into(),
        mode: text(&spec["syncMode"]).into(),
        ready: ready.into(),
        ready_nodes: nodes("readyNum"),
        nodes: nodes("totalNum"),
        taints: items(&spec["taints"]).iter().map(spell).collect(),
        provider: text(&spec["provider"]).into(),
        region: text(&spec["region"]).into(),
        zones: items(&spec["zones"]).iter().map(|zone| text(zone).into()).collect(),
        labels: strings(&cluster["metadata"]["labels"]),
        notes: notes.into_iter().filter(|(holds, _)| *holds).map(|(_, it)| it.into()).collect(),
        contact: leases.contact(cluster),
    }
}

pub fn show(rows: &[Row], wide: bool) -> String {
    #[rustfmt::skip]
    let heading = [
        "NAME", "VERSION", "MODE", "READY", "NODES", "STATUS-AGE", "TAINTS",
        "PROVIDER", "REGION", "ZONES", "LABELS", "NOTES",
    ];
    let cells = |row: &Row| {
        let labels = Vec::from_iter(row.labels.iter().map(|(key, value)| format!("{key}={value}")));
        let nodes = row.ready_nodes.zip(row.nodes).map(|(ready, all)| format!("{ready}/{all}"));
        [
            row.name.clone(),
            row.version.clone(),
            row.mode.clone(),
            row.ready.clone(),
            nodes.unwrap_or_default(),
            row.contact.cell(),
            row.taints.join(","),
            row.provider.clone(),
            row.region.clone(),
            row.zones.join(","),
            labels.join(","),
            row.notes.join("; "),
        ]
    };
    let all = [heading.map(String::from)].into_iter().chain(rows.iter().map(cells));
    table(&Vec::from_iter(all.map(|row| row[..if wide { heading.len() } else { 7 }].to_vec())))
}
