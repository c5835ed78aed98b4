//! Chooses the agent's credentials, and tries them before anything is changed.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, bail, ensure};
use bothy_enrol::{Api, Authority, Bootstrap, Cluster, Token, Trust};
use bothy_link::{Server, Settings, kubeconfig};

use super::{
    config,
    flags::Join,
    kubelet::{Kubelet, Standing},
    warn,
};

const YURTHUB_CERTIFICATE: &str = "/var/lib/yurthub/pki/yurthub-current.pem";
const YURTHUB_AUTHORITY: &str = "/var/lib/yurthub/pki/ca.crt";
const GET_A_TOKEN: &str =
    "`bothy token create --print-join-command` at the control plane prints the whole command";

pub struct Credentials {
    pub settings: config::Settings,
    /// A token that the cluster accepts, and that cluster's CA.
    pub token: Option<(Token, Authority)>,
}

impl Credentials {
    pub async fn choose(options: &Join, token: Option<Token>, kubelet: &Kubelet) -> Result<Self> {
        let mut servers = options.servers.clone();
        if let (Standing::Direct { config, .. }, true) = (&kubelet.standing, servers.is_empty()) {
            servers.push(config.cluster_url.to_string().parse()?);
        }
        ensure!(
            !servers.is_empty(),
            "name the API server, as in `bothy join HOST:6443`; {GET_A_TOKEN}"
        );
        let list = servers.iter().map(Server::to_string).collect::<Vec<_>>().join(",");
        let mut chosen = match token {
            Some(token) => Self::by_token(options, token, servers, kubelet).await?,
            None => Self { settings: lent(servers, kubelet).await?, token: None },
        };
        chosen.settings.push(("server-addr", list));
        Ok(chosen)
    }

    async fn by_token(
        options: &Join,
        token: Token,
        servers: Vec<Server>,
        kubelet: &Kubelet,
    ) -> Result<Self> {
        let trusted = match &kubelet.standing {
            Standing::Direct { config, .. } => Cluster::of(config).authority,
            _ => Authority::default(),
        };
        let pins = BTreeSet::from_iter(options.token.pins.iter().cloned());
        let pins = if pins.is_empty() { trusted.pins() } else { pins };
        match (options.token.any_authority == Some(true), pins.is_empty()) {
            (true, true) => {
                warn("without a CA's hash, whoever knows the token can pose as the cluster")
            }
            (true, false) => {
                warn("--discovery-token-unsafe-skip-ca-verification has no effect: the CA is known")
            }
            (false, true) => bail!("--token needs --discovery-token-ca-cert-hash; {GET_A_TOKEN}"),
            (false, false) => {}
        }
        let trust = Trust { any: pins.is_empty(), known: false, pins };
        let offer = Bootstrap::Token(token.clone(), trust);
        let checked = offer.check(&Settings { servers, ..Settings::default() }, None).await;
        let authority = match checked {
            Ok(cluster) => cluster.authority,
            Err(error) => {
                bail!("{error}. Check the address, the token and the hash: {GET_A_TOKEN}")
            }
        };
        ensure!(
            trusted.is_empty() || trusted.overlaps(&authority),
            "kubelet is in another cluster: it trusts the CA {trusted}, and the token's is {authority}. \
             Take the node out of its cluster first"
        );
        Ok(Self {
            settings: vec![("bootstrap-mode", "token".into())],
            token: Some((token, authority)),
        })
    }
}

/// The credentials that are on the node already.
async fn lent(servers: Vec<Server>, kubelet: &Kubelet) -> Result<config::Settings> {
    let (text, rotated) = (|path: &Path| path.display().to_string(), kubelet.rotated_certificate());
    match (&kubelet.standing, kubelet.client_authority()) {
        (Standing::Direct { path, config, certificate }, _) => {
            if let Err(error) = try_out(config, servers).await {
                bail!(
                    "kubelet's credentials do not work: {error}. Join with the link up, or give a --token"
                );
            }
            if certificate.is_some()
                && !(kubelet.rotates() && kubeconfig::files(path).contains(&rotated))
            {
                warn(&format!(
                    "kubelet does not renew the certificate of {path:?}. \
                     Once it has expired, the node needs `bothy renew certificate --token`"
                ));
            }
            Ok(vec![("node-kubeconfig", text(path))])
        }
        // The agent takes YurtHub's certificates over by itself. Given the hash, it does so under any address.
        (Standing::BehindHub, _) if Path::new(YURTHUB_CERTIFICATE).exists() => {
            let pem = config::read(YURTHUB_AUTHORITY.as_ref())?.unwrap_or_default();
            let authority = Authority::from_pem(&pem)
                .with_context(|| format!("{YURTHUB_AUTHORITY} holds no CA: give a --token"))?;
            Ok(vec![
                ("bootstrap-mode", "token".into()),
                ("discovery-token-ca-cert-hash", authority.to_string()),
            ])
        }
        (Standing::BehindHub, Some(authority)) if rotated.exists() => Ok(vec![
            ("bootstrap-mode", "kubeletcertificate".into()),
            ("kubelet-ca-file", text(&authority)),
            ("kubelet-client-certificate", text(&rotated)),
        ]),
        _ => bail!("this node has no credentials yet, so it needs a --token; {GET_A_TOKEN}"),
    }
}

/// Whether the API server answers, and knows the user. No `servers` means the kubeconfig's own.
pub async fn try_out(config: &kube::Config, servers: Vec<Server>) -> Result<()> {
    let api = Api::connect(config, &Settings { servers, ..Settings::default() }).await?;
    api.object("/api").await.map(drop).context("the API server refuses them")
}
