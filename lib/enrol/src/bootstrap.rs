//! The credentials with which a first certificate is asked for, or one after an expiry.

use std::{collections::BTreeSet, fmt, path::PathBuf};

use bothy_daemon::files::Watch;
use bothy_link::{Settings, kubeconfig};
use http::StatusCode;
use serde_json::json;
use tokio::sync::watch;

use crate::{Api, Cluster, Error, Pin, Token, csr, der, discovery::discover, files};

/// A credential that may ask for certificates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bootstrap {
    /// A kubeconfig, read anew for each try, and the pins, if any, that its server's CA must match.
    File(PathBuf, BTreeSet<Pin>),
    /// A token, and which CAs to believe.
    Token(Token, Trust),
}

/// Which CAs are believed when a cluster is discovered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trust {
    /// Those with these keys.
    pub pins: BTreeSet<Pin>,
    /// Those that are trusted already.
    pub known: bool,
    /// Any that the token has signed, provided that there are no pins.
    pub any: bool,
}

/// A connection on which a bootstrap credential was accepted.
pub(crate) struct Entry {
    pub api: Api,
    pub cluster: Cluster,
    /// Tells one credential from another. It may be secret.
    pub requester: String,
}

impl fmt::Display for Bootstrap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path, _) => write!(f, "bootstrap file {path:?}"),
            Self::Token(token, _) => write!(f, "{token:?}"),
        }
    }
}

impl Bootstrap {
    /// The cluster that accepts this credential. `known` is the one that was used so far.
    pub async fn check(
        &self,
        settings: &Settings,
        known: Option<&Cluster>,
    ) -> Result<Cluster, Error> {
        Ok(self.open(settings, known).await?.cluster)
    }

    /// Puts the bootstrap file among `offers` first whenever it changes, or a file that it names
    /// does. Never returns.
    pub async fn follow_files(offers: &watch::Sender<Vec<Self>>) {
        let file = offers.borrow().iter().find(|offer| matches!(offer, Self::File(..))).cloned();
        let Some(file @ Self::File(path, _)) = &file else { return std::future::pending().await };
        let (mut watch, mut seen) = (Watch::default(), None);
        loop {
            let named =
                || if path.is_file() { kubeconfig::files(path) } else { vec![path.clone()] };
            let paths = named();
            watch.follow(&paths);
            let mut content = Vec::new();
            for path in &paths {
                content.extend(files::read(path).await.ok().flatten().unwrap_or_default());
            }
            let digest = der::sha256_hex(&content);
            // Removing the file once it has served is no offer.
            if seen.replace(digest.clone()).is_some_and(|seen| seen != digest) && path.exists() {
                offers.send_modify(|offers| offers.sort_by_key(|offer| offer != file));
            }
            if named() == paths {
                watch.changed().await;
            }
        }
    }

    pub(crate) async fn open(
        &self,
        settings: &Settings,
        known: Option<&Cluster>,
    ) -> Result<Entry, Error> {
        let entry = match self {
            Self::File(path, pins) => Box::pin(by_file(path, pins, settings)).await,
            Self::Token(token, trust) => Box::pin(by_token(token, trust, settings, known)).await,
        };
        entry.map_err(|error| error.within(self))
    }
}

async fn by_file(
    path: &std::path::Path,
    pins: &BTreeSet<Pin>,
    settings: &Settings,
) -> Result<Entry, Error> {
    // Opening a pipe would block, and its content would not last for a second try.
    if path.exists() && !path.is_file() {
        return Err(Error::Failed("it is not a regular file".into()));
    }
    let mut config = kubeconfig::load(path, None, settings.servers.first()).await?;
    let cluster = Cluster::of(&config);
    if config.accept_invalid_certs || cluster.authority.is_empty() {
        let why = "it must name a certificate authority, and not skip TLS verification";
        return Err(Error::Failed(why.into()));
    }
    let authority = cluster.authority.only(|pin| pins.is_empty() || pins.contains(pin));
    if authority.is_empty() {
        return Err(Error::Failed(format!(
            "its CA is {}, which matches no CA certificate hash that was given",
            cluster.authority
        )));
    }
    config.root_cert = Cluster { authority, ..cluster.clone() }.anonymous().root_cert;
    Ok(Entry { cluster, ..enter(&config, settings).await? })
}

async fn by_token(
    token: &Token,
    trust: &Trust,
    settings: &Settings,
    known: Option<&Cluster>,
) -> Result<Entry, Error> {
    let place = known.cloned().or_else(|| settings.servers.first().map(Cluster::at));
    let place = place.ok_or_else(|| Error::Failed("no API server is known".into()))?;
    let known = known.filter(|known| trust.known && !known.authority.is_empty());
    let mut pins = trust.pins.clone();
    pins.extend(known.iter().flat_map(|known| known.authority.pins()));
    let pins = (!trust.any || !trust.pins.is_empty()).then_some(&pins);

    let enter = async |cluster: &Cluster| {
        enter(&cluster.config(json!({"token": token.expose()}))?, settings).await
    };
    match (discover(&place, settings, token, pins).await, known) {
        (Ok(authority), _) => enter(&Cluster { authority, ..place }).await,
        (Err(error @ Error::Unreachable(_)), _) | (Err(error), None) => Err(error),
        // Under a CA that is known, a token need not have signed anything.
        (Err(error), Some(known)) => enter(known)
            .await
            .map_err(|other| other.within(format_args!("{error}; and under the present CA"))),
    }
}

async fn enter(config: &kube::Config, settings: &Settings) -> Result<Entry, Error> {
    let api = Api::connect(config, settings).await?;
    // A credential that may read requests is told that there is no such one.
    let reply = api.call(&format!("{}/bothy-access-check", csr::PATH), None).await?;
    if reply.status != StatusCode::NOT_FOUND {
        reply.ok()?;
    }
    let requester = serde_json::to_string(&config.auth_info).unwrap_or_default();
    Ok(Entry { api, cluster: Cluster::of(config), requester })
}
