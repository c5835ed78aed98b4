//! The flags of `bothy join`, which are yurtadm's, and those that it shares with `bothy renew`.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use bothy_enrol::{Pin, Token, files};
use bothy_flags::{common, values};
use bothy_link::Server;
use clap::{ArgAction, Args, ValueEnum};

use super::warn;
use crate::{
    objects::flags::{dry_run, endpoint, object_name},
    progress::duration,
};

#[derive(Args)]
pub struct Join {
    /// The API servers, as HOST:PORT[,HOST:PORT...]. The default is the one that kubelet uses
    #[arg(value_name = "ENDPOINT", value_delimiter = ',', value_parser = endpoint)]
    pub servers: Vec<Server>,
    #[command(flatten)]
    pub token: TokenFlags,
    /// The Node's name. The default is the one that kubelet has, or would take
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub node_name: Option<String>,
    /// An edge node keeps a cache for outages, and a cloud node does not
    #[arg(long, value_name = "TYPE", default_value = "edge")]
    pub node_type: NodeType,
    /// The node's pool
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub nodepool_name: Option<String>,
    /// Labels for a node that is new to the cluster
    #[arg(long, value_name = "KEY=VALUE,...", value_delimiter = ',', value_parser = label)]
    pub node_labels: Vec<String>,
    /// More groups for the agent's client certificate
    #[arg(long, value_name = "GROUP,...", requires = "secret")]
    pub organizations: Option<String>,
    /// How long the agent's certificates are to last, such as 720h. The signer may give less
    #[arg(long, value_name = "DURATION", value_parser = lifetime)]
    pub certificate_lifetime: Option<String>,
    /// The container runtime, for the agent's upgrades. The default is kubelet's
    #[arg(long, value_name = "SOCKET")]
    pub cri_socket: Option<String>,
    /// The namespace of the ConfigMap yurt-hub-cfg, if not kube-system
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub namespace: Option<String>,
    /// The address of the agent's admin port, if not 127.0.0.1
    #[arg(long, value_name = "IP")]
    pub yurthub_server_addr: Option<IpAddr>,
    /// How long to wait for the agent, and then for kubelet, before all is undone
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    pub timeout: Duration,
    #[command(flatten)]
    pub dry_run: DryRun,
    #[command(flatten)]
    pub yurtadm: Yurtadm,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum NodeType {
    Edge,
    Cloud,
}

#[derive(Args)]
pub struct DryRun {
    /// Make the checks, show what would be done, and change nothing
    #[arg(long = "dry-run", value_name = "client", value_parser = dry_run, action = ArgAction::Set)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(default_value = "false", hide_default_value = true)]
    pub is_on: bool,
}

#[derive(Args)]
pub struct TokenFlags {
    /// A bootstrap token, from `bothy token create`
    // Text, since clap would quote a value that it finds wrong.
    #[arg(long, group = "secret")]
    token: Option<String>,
    /// A file with the token, which keeps it out of the process list
    #[arg(long, value_name = "FILE", group = "secret")]
    token_file: Option<PathBuf>,
    /// The public keys that the cluster's CA may have. The default is the CA that the node trusts
    #[arg(long = "discovery-token-ca-cert-hash", value_name = "sha256:HEX,...")]
    #[arg(value_delimiter = ',', requires = "secret")]
    pub pins: Vec<Pin>,
    /// Without a hash, believe any cluster that knows the token
    #[arg(long = "discovery-token-unsafe-skip-ca-verification", value_name = "BOOL")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = values::boolean, requires = "secret")]
    pub any_authority: Option<bool>,
}

impl TokenFlags {
    pub fn is_given(&self) -> bool {
        self.token.is_some() || self.token_file.is_some()
    }

    pub async fn read(&self) -> Result<Option<Token>> {
        let (flag, text) = match (&self.token, &self.token_file) {
            (Some(text), _) => ("--token", text.clone()),
            (_, Some(path)) => {
                let content = files::read(path).await.context("--token-file")?;
                let content = content.with_context(|| format!("--token-file: no file {path:?}"))?;
                ("--token-file", String::from_utf8_lossy(&content).into())
            }
            _ => return Ok(None),
        };
        text.parse().map(Some).map_err(|why| anyhow!("{flag}: {why}"))
    }
}

/// Those of yurtadm's flags that have no counterpart here.
#[derive(Args)]
pub struct Yurtadm {
    #[arg(long, hide = true)]
    config: Option<String>,
    #[arg(long, hide = true)]
    host_control_plane_addr: Option<String>,
    #[arg(long, hide = true)]
    static_pods: Option<String>,
    #[arg(long, hide = true)]
    pause_image: Option<String>,
    #[arg(long, hide = true)]
    yurthub_image: Option<String>,
    #[arg(long, hide = true)]
    yurthub_binary_url: Option<String>,
    #[arg(long, hide = true)]
    kubernetes_resource_server: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "")]
    reuse_cni_bin: Option<String>,
    #[arg(long, hide = true)]
    ignore_preflight_errors: Vec<String>,
}

impl Yurtadm {
    pub fn check(&self) -> Result<()> {
        const INSTALLED: &str = "the agent is the one that is installed";
        const NO_DOWNLOAD: &str = "join downloads nothing";
        let refused = [
            ("config", &self.config, "run `kubeadm join --config`, and then `bothy join`"),
            (
                "host-control-plane-addr",
                &self.host_control_plane_addr,
                "keep YurtHub for its local mode",
            ),
            (
                "static-pods",
                &self.static_pods,
                "put the first manifests in kubelet's directory yourself",
            ),
        ];
        if let Some((name, _, instead)) = refused.iter().find(|(_, value, _)| value.is_some()) {
            bail!("--{name} is not supported: {instead}");
        }
        let checks = self.ignore_preflight_errors.first().cloned();
        for (name, value, why) in [
            ("pause-image", &self.pause_image, "set it in the container runtime"),
            ("yurthub-image", &self.yurthub_image, INSTALLED),
            ("yurthub-binary-url", &self.yurthub_binary_url, INSTALLED),
            ("kubernetes-resource-server", &self.kubernetes_resource_server, NO_DOWNLOAD),
            ("reuse-cni-bin", &self.reuse_cni_bin, NO_DOWNLOAD),
            ("ignore-preflight-errors", &checks, "join runs none of kubeadm's checks"),
        ] {
            if value.is_some() {
                warn(&format!("--{name} has no effect: {why}"));
            }
        }
        Ok(())
    }
}

fn lifetime(text: &str) -> Result<String, String> {
    common::certificate_lifetime(text).map(|_| text.into())
}

/// kubelet would exit on a label that is malformed, or that a node may not give itself.
pub fn label(text: &str) -> Result<String, String> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    let (domain, name) = key.split_once('/').map_or((None, key), |(a, b)| (Some(a), b));
    let is_word = |word: &str| {
        word.len() <= 63
            && word.trim_matches(['-', '_', '.']) == word
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if name.is_empty() || !is_word(name) || !is_word(value) {
        return Err(
            "a name or a value is at most 63 letters and digits, with - _ . between them".into()
        );
    }
    let domain = format!(".{}", domain.map(object_name).transpose()?.unwrap_or_default());
    let under = |parents: [&str; 2]| parents.iter().any(|parent| domain.ends_with(parent));
    let allowed = under([".kubelet.kubernetes.io", ".node.kubernetes.io"])
        || matches!(key, "topology.kubernetes.io/region" | "topology.kubernetes.io/zone");
    if under([".kubernetes.io", ".k8s.io"]) && !allowed {
        return Err(
            "a node may not give itself this label: set it with `kubectl label node`".into()
        );
    }
    Ok(text.into())
}
