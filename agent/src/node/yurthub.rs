//! Takes over the certificates of the YurtHub that ran here, so that the switch needs no token.
//!
//! Its files are only read: they are the way back.

use std::path::PathBuf;

use bothy_enrol::{Authority, Cluster, Pair, files};
use bothy_link::{Link, Server, kubeconfig};
use rustls::{
    RootCertStore,
    client::verify_server_cert_signed_by_trust_anchor,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tracing::{info, warn};

use super::pki::{self, Pki};
use crate::flags::{self, Common};

const KUBECONFIG: &str = "yurthub.conf";
const AUTHORITY: &str = "pki/ca.crt";
const CLIENT: &str = "pki/yurthub-current.pem";
const SERVING: &str = "pki/yurthub-server-current.pem";

pub struct YurtHub {
    /// A command line that was written for YurtHub may name its directory in `--root-dir`.
    dirs: [PathBuf; 2],
    user: String,
}

impl YurtHub {
    pub fn new(node: &flags::Node, common: &Common) -> Self {
        let dirs = [common.root_dir.clone(), node.yurthub_dir.clone()];
        Self { dirs, user: super::user(&node.name) }
    }

    /// The directory that has the file `theirs`, unless the agent has had its own.
    fn source(&self, theirs: &str, pki: &Pki, ours: &str) -> Option<&PathBuf> {
        self.dirs.iter().find(|dir| dir.join(theirs).exists()).filter(|_| !pki.path(ours).exists())
    }

    pub async fn hand_over_client(&self, pki: &Pki, node: &flags::Node) {
        let Some(dir) = self.source(CLIENT, pki, pki::CLIENT) else { return };
        match self.client(dir, pki, node).await {
            Ok((authority, pair)) => {
                if !pki.path(pki::AUTHORITY).exists() {
                    pki.write(pki::AUTHORITY, authority.to_pem()).await;
                }
                pki.store(pki::CLIENT, &pair, &authority.to_string()).await;
                info!("took over YurtHub's client certificate from {dir:?}");
            }
            Err(why) => warn!("YurtHub's client certificate in {dir:?} is not used: {why}"),
        }
    }

    async fn client(
        &self,
        dir: &std::path::Path,
        pki: &Pki,
        node: &flags::Node,
    ) -> Result<(Authority, Pair), String> {
        let pair = self.pair(dir.join(CLIENT)).await?;
        let authority = Authority::from_pem(&read(dir.join(AUTHORITY)).await?);
        let authority = authority.ok_or(format!("{AUTHORITY} holds no certificate"))?;
        let pins = &node.enrolment.trust.pins;
        let trusted = pki.read(pki::AUTHORITY).await.and_then(|pem| Authority::from_pem(&pem));
        if !pins.is_empty() && pins.is_disjoint(&authority.pins())
            || trusted.is_some_and(|trusted| !trusted.overlaps(&authority))
        {
            return Err(format!("its CA, {authority}, is not the one that the agent is to trust"));
        }
        // Without a hash, the address is all that tells a node that has been moved since.
        if pins.is_empty() {
            let was = kubeconfig::load(&dir.join(KUBECONFIG), None, None).await;
            let was = was.map_err(|error| error.to_string())?.cluster_url.to_string();
            if !was.parse::<Server>().is_ok_and(|was| node.servers.contains(&was)) {
                return Err(format!(
                    "it was for {was}, which --server-addr does not name. If that is the same \
                     cluster, give --discovery-token-ca-cert-hash={authority}"
                ));
            }
        }
        Ok((authority, pair))
    }

    /// The renewal replaces it at once if it lacks a name.
    pub async fn hand_over_serving(&self, pki: &Pki, link: &Link) {
        let Some(dir) = self.source(SERVING, pki, pki::SERVING) else { return };
        let Some(cluster) = link.config().map(|config| Cluster::of(&config)) else { return };
        match self.pair(dir.join(SERVING)).await {
            Ok(pair) if is_signed_by(&pair, &cluster.authority) => {
                pki.store(pki::SERVING, &pair, &link.authority()).await;
                info!("took over YurtHub's serving certificate from {dir:?}");
            }
            other => {
                let why = other.err().unwrap_or_else(|| "another CA has signed it".into());
                warn!("YurtHub's serving certificate in {dir:?} is not used: {why}");
            }
        }
    }

    async fn pair(&self, path: PathBuf) -> Result<Pair, String> {
        let pair = Pair::from_pem(&read(path).await?)?;
        match &pair.certificate.subject.common_name {
            name if *name == self.user => Ok(pair),
            name => Err(format!("it is for {name:?}, not for {:?}", self.user)),
        }
    }
}

async fn read(path: PathBuf) -> Result<Vec<u8>, String> {
    let content = files::read(&path).await.map_err(|error| error.to_string())?;
    content.ok_or_else(|| format!("there is no {path:?}"))
}

/// Judged at the certificate's own time, since the node's clock may be wrong.
fn is_signed_by(pair: &Pair, authority: &Authority) -> bool {
    let mut roots = RootCertStore::empty();
    let pem = authority.to_pem();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    let time = UnixTime::since_unix_epoch(std::time::Duration::from_secs(
        pair.certificate.not_after.try_into().unwrap_or_default(),
    ));
    let verify = || {
        let (own, chain) = pair.certified.cert.split_first()?;
        let own = ParsedCertificate::try_from(own).ok()?;
        let algorithms = CryptoProvider::get_default()?.signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&own, &roots, chain, time, algorithms).ok()
    };
    verify().is_some()
}
