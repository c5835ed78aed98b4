//! `kube-public/cluster-info`, from which newcomers learn the cluster's CA.

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_enrol::{Authority, Cluster};
use bothy_link::Server;
use serde_json::{Value, json};

use crate::{
    connect::{self, Api},
    objects::{Id, documents, text},
};

pub fn id() -> Id {
    Id::new("v1", "ConfigMap", "kube-public", "cluster-info")
}

/// What it publishes.
pub struct Published {
    pub server: Option<Server>,
    pub authority: Authority,
}

impl Published {
    /// None unless it holds a CA.
    pub fn read(map: &Value) -> Option<Self> {
        // Karmada's has a cluster without a name, which kube would refuse.
        let file = documents(text(&map["data"]["kubeconfig"])).ok()?.pop()?;
        let cluster = &file["clusters"][0]["cluster"];
        let pem = BASE64_STANDARD.decode(text(&cluster["certificate-authority-data"])).ok()?;
        let server = text(&cluster["server"]).parse().ok();
        Some(Self { server, authority: Authority::from_pem(&pem)? })
    }
}

/// The ConfigMap for this cluster, unless its address or its CA cannot be told.
pub async fn compose(api: &Api, endpoint: Option<&str>) -> Result<Option<Value>> {
    let mut authority = Some(Cluster::of(&api.config).authority).filter(|ca| !ca.is_empty());
    if authority.is_none() {
        let root = api.get("/api/v1/namespaces/kube-public/configmaps/kube-root-ca.crt").await?;
        authority =
            root.and_then(|map| Authority::from_pem(text(&map["data"]["ca.crt"]).as_bytes()));
    }
    let server =
        endpoint.map(String::from).or(connect::server(&api.config).map(|it| it.to_string()));
    let (Some(authority), Some(server)) = (authority, server) else { return Ok(None) };
    let data = BASE64_STANDARD.encode(authority.to_pem());
    let cluster =
        json!({"name": "", "cluster": {"server": server, "certificate-authority-data": data}});
    let kubeconfig = json!({"apiVersion": "v1", "kind": "Config", "clusters": [cluster]});
    Ok(Some(with(&format!("{kubeconfig:#}\n"))))
}

pub fn with(kubeconfig: &str) -> Value {
    let mut map = id().object();
    map["data"] = json!({"kubeconfig": kubeconfig});
    map
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_cluster_needs_no_name() {
        let pem = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        let data = BASE64_STANDARD.encode(pem);
        let text = format!("clusters:\n- cluster:\n    certificate-authority-data: {data}\n");
        assert!(Published::read(&with(&text)).is_some() && Published::read(&with("[")).is_none());
    }
}
