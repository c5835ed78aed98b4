//! Answers the decision's questions from the API server.
//!
//! Only the CSRs are watched. The rest is read when a CSR needs it, so no approval rests on a cache.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context as _, Result};
use bothy_rest::{Detail, escape, found};
use http::Uri;
use kube::config::Kubeconfig;
use serde::Deserialize;
use serde_json::Value;
use tokio::{
    net::lookup_host,
    sync::Mutex,
    time::{Instant, timeout},
};
use tracing::debug;

use super::{
    decision::{Facts, Question},
    serving::ip,
};
use crate::context::Context;

const SERVICE: &str = "/api/v1/namespaces/default/services/kubernetes";
const SLICES: &str = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices\
                      ?labelSelector=kubernetes.io%2Fservice-name%3Dkubernetes";
const CLUSTER_INFO: &str = "/api/v1/namespaces/kube-public/configmaps/cluster-info";
const CONTROL_PLANE_LABELS: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
/// For this long a listing of all nodes is good enough to go on refusing by.
const LISTING_LIFE: Duration = Duration::from_secs(30);

/// Node names, each with one of its addresses.
type Addresses = Vec<(String, IpAddr)>;

#[derive(Deserialize)]
struct Node {
    metadata: Name,
    #[serde(default)]
    status: NodeStatus,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

#[derive(Default, Deserialize)]
struct NodeStatus {
    #[serde(default)]
    addresses: Vec<Address>,
}

#[derive(Deserialize)]
struct Address {
    address: String,
}

pub struct Inquirer {
    context: Context,
    listing: Mutex<Option<(Instant, Addresses)>>,
}

impl Inquirer {
    pub fn new(context: Context) -> Self {
        Self { context, listing: Mutex::default() }
    }

    pub async fn answer(&self, question: Question, facts: &mut Facts) -> Result<()> {
        let api = &self.context.api;
        match question {
            Question::Registered { member } => {
                let path = format!("/apis/cluster.karmada.io/v1alpha1/clusters/{member}");
                // Without the CRD there are no members. An agent sets the ID when it registers,
                // but may only report on a Cluster that an administrator has made without one.
                let cluster: Value = found(api.get(&path).await)?.unwrap_or_default();
                let signs = [&cluster["spec"]["id"], &cluster["status"]["kubernetesVersion"]];
                facts.registered =
                    Some(signs.iter().any(|it| it.as_str().is_some_and(|it| !it.is_empty())));
            }
            Question::Service => {
                let service: Value = api.get(SERVICE).await?;
                facts.service = Some(ips(&service["spec"]["clusterIPs"]).collect());
            }
            Question::ControlPlane => {
                let addresses = self.control_plane().await;
                facts.control_plane = Some(addresses.context("cannot find the control plane")?);
            }
            Question::Own { node } => {
                let path = format!("/api/v1/nodes/{}", escape(&node));
                let node: Option<Node> = found(api.get(&path).await)?;
                let addresses = node.into_iter().flat_map(|node| node.status.addresses);
                facts.own = Some(addresses.map(|one| one.address).collect());
            }
            Question::Rival { node, addresses } => {
                facts.rival = Some(self.rival(&node, &addresses).await?);
            }
        }
        Ok(())
    }

    async fn control_plane(&self) -> Result<Vec<IpAddr>> {
        let api = &self.context.api;
        let slices: Value = api.get(SLICES).await?;
        let endpoints = each(&slices["items"]).flat_map(|slice| each(&slice["endpoints"]));
        let mut addresses: Vec<_> = endpoints.flat_map(|one| ips(&one["addresses"])).collect();
        for label in CONTROL_PLANE_LABELS {
            let nodes = self.nodes(&format!("labelSelector={}&", escape(label))).await?;
            addresses.extend(nodes.into_iter().map(|(_, address)| address));
        }
        let info: Value = found(api.get(CLUSTER_INFO).await)?.unwrap_or_default();
        let published =
            Kubeconfig::from_yaml(info["data"]["kubeconfig"].as_str().unwrap_or_default());
        let clusters = published.context("kube-public/cluster-info is unreadable")?.clusters;
        let mut servers: Vec<Uri> =
            clusters.into_iter().filter_map(|named| named.cluster?.server?.parse().ok()).collect();
        servers.push(self.context.server.clone());
        for host in servers.iter().filter_map(Uri::host) {
            addresses.extend(resolve(host).await);
        }
        Ok(addresses)
    }

    async fn rival(&self, node: &str, wanted: &[IpAddr]) -> Result<Option<(String, IpAddr)>> {
        for &address in wanted {
            // Since Kubernetes 1.33, each cluster IP has an object of its name.
            let path = format!("/apis/networking.k8s.io/v1/ipaddresses/{address}");
            if let Some::<Value>(taken) = found(self.context.api.get(&path).await)? {
                let name = taken["spec"]["parentRef"]["name"].as_str().unwrap_or_default();
                return Ok(Some((format!("Service {name}"), address)));
            }
        }
        let find = |all: &Addresses| {
            let mut others = all.iter().filter(|(name, _)| name != node);
            let (name, address) = others.find(|(_, address)| wanted.contains(address))?;
            Some((format!("node {name}"), *address))
        };
        let mut listing = self.listing.lock().await;
        // Refused CSRs pile up and are all looked at again. They must not cost a listing each.
        let recent = listing.as_ref().filter(|(at, _)| at.elapsed() < LISTING_LIFE);
        if let Some(rival) = recent.and_then(|(_, all)| find(all)) {
            return Ok(Some(rival));
        }
        let all = self.nodes("").await?;
        Ok(find(&listing.insert((Instant::now(), all)).1))
    }

    async fn nodes(&self, query: &str) -> Result<Addresses> {
        let mut all = Addresses::new();
        let path = format!("/api/v1/nodes?{query}");
        let listed = self.context.api.list(&path, Detail::Whole, |item| {
            let Node { metadata, status } = serde_json::from_str(item.get())?;
            let addresses = status.addresses.iter().filter_map(|one| ip(&one.address));
            all.extend(addresses.map(|address| (metadata.name.clone(), address)));
            Ok(())
        });
        listed.await?;
        Ok(all)
    }
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn ips(list: &Value) -> impl Iterator<Item = IpAddr> {
    each(list).filter_map(|text| ip(text.as_str()?))
}

/// The name that sites use need not resolve at the centre, so a failure stops nothing.
async fn resolve(host: &str) -> Vec<IpAddr> {
    if let Some(address) = ip(host) {
        return vec![address];
    }
    match timeout(LOOKUP_TIMEOUT, lookup_host((host, 0))).await {
        Ok(Ok(found)) => found.map(|address| address.ip().to_canonical()).collect(),
        _ => {
            debug!(host, "cannot resolve a name of the control plane");
            Vec::new()
        }
    }
}
