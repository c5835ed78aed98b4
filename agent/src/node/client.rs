//! The node's client certificate: the agent's own, or one that it only reports on.

use std::{collections::BTreeSet, time::Duration};

use bothy_enrol::{
    Api, Authority, Cluster, Error, Held, Holder, Issued, Names, Pair, Purpose, Request, Subject,
};
use bothy_link::{Link, Settings, kubeconfig};
use futures::{FutureExt, future::BoxFuture};
use serde_json::json;
use tracing::warn;

use super::{
    NODES, SERVICE,
    pki::{self, Pki},
};

/// What yurt-manager's approver looks for, and OpenYurt's roles are bound to.
const HUBS: &str = "openyurt:yurthub";

/// A certificate that the agent obtains and renews.
pub struct Own {
    pub pki: Pki,
    pub settings: Settings,
    pub link: Link,
    pub request: Request,
}

pub fn request(
    node: &str,
    mut organizations: BTreeSet<String>,
    lifetime: Option<Duration>,
) -> Request {
    organizations.extend([HUBS.into(), NODES.into()]);
    Request {
        prefix: format!("bothy-client-{node}"),
        subject: Subject { common_name: super::user(node), organizations },
        names: Names::default(),
        signer: Request::CLIENT_SIGNER,
        purpose: Purpose::Client,
        lifetime,
    }
}

/// Notes how the certificate differs from what the flags ask for. A renewal may drop a group, but
/// adds none but the hubs'.
pub fn compare(held: &mut Held, request: &Request) {
    let Some(certificate) = &held.certificate else { return };
    let mut lacking = request.subject.organizations.difference(&certificate.subject.organizations);
    held.lacks_groups = lacking.any(|group| group != HUBS);
    held.outdated |= !held.lacks_groups && request.mismatch(certificate).is_some();
}

impl Own {
    /// The cluster of the last enrolment, with the CAs that are trusted now.
    async fn cluster(&self) -> Option<Cluster> {
        let (path, server) = (self.pki.path(pki::KUBECONFIG), self.settings.servers.first());
        if path.is_file()
            && let Ok(config) = kubeconfig::load(&path, None, server).await
        {
            return Some(Cluster::of(&config));
        }
        // What the link has in memory outlasts the files.
        let cluster = self.link.config().map(|config| Cluster::of(&config));
        let mut cluster = cluster.or_else(|| server.map(Cluster::at))?;
        if let Some(pem) = self.pki.read(pki::AUTHORITY).await {
            cluster.authority = Authority::from_pem(&pem).unwrap_or(cluster.authority);
        }
        Some(cluster)
    }

    /// Mends a kubeconfig that was lost or damaged, which takes no new certificate.
    pub async fn restore(&self) {
        self.pki.warn_of_damage(pki::CLIENT).await;
        if self.pki.load(pki::CLIENT).await.is_some()
            && let Some(cluster) = self.cluster().await
        {
            self.write_kubeconfig(&cluster).await;
        }
        // The link says what is wrong.
        let _ = self.link.reload().await;
    }

    async fn write_kubeconfig(&self, cluster: &Cluster) {
        let user = json!({"client-certificate": pki::CLIENT, "client-key": pki::CLIENT});
        self.pki.write(pki::KUBECONFIG, cluster.kubeconfig(Some(pki::AUTHORITY), user)).await;
    }

    async fn store(&self, Issued { pair, cluster: entered }: &Issued) -> Result<(), Error> {
        let known = self.cluster().await;
        let cluster = entered.as_ref().or(known.as_ref());
        let cluster = cluster.ok_or_else(|| Error::Failed("no API server is known".into()))?;
        let uid = match entered {
            Some(entered) => self.admit(entered, known.as_ref(), pair).await?,
            None => service_uid(&self.link.clone().into()).await.unwrap_or_default(),
        };
        // A CA file belongs to the operator, but for an enrolment.
        if entered.is_some() || !self.pki.path(pki::AUTHORITY).exists() {
            self.pki.write(pki::AUTHORITY, cluster.authority.to_pem()).await;
        }
        self.pki.store(pki::CLIENT, pair, &cluster.authority.to_string()).await;
        self.write_kubeconfig(cluster).await;
        if let Some(uid) = uid {
            self.pki.write(pki::CLUSTER_UID, uid).await;
        }
        Ok(self.link.reload().await?)
    }

    /// Tries a new certificate out, and refuses one of another cluster. A token may not read
    /// the UID that tells a new CA from a new cluster, so this cannot be known sooner.
    async fn admit(
        &self,
        cluster: &Cluster,
        known: Option<&Cluster>,
        pair: &Pair,
    ) -> Result<Option<String>, Error> {
        let api = Api::connect(&cluster.config(pair.user())?, &self.settings).await;
        let uid = service_uid(&api.map_err(|e| e.within("the new certificate"))?).await?;
        let recorded = self.pki.read(pki::CLUSTER_UID).await;
        let new = &cluster.authority;
        if known.is_some_and(|known| known.authority.overlaps(new)) {
            return Ok(uid);
        }
        match (recorded, &uid) {
            (Some(recorded), Some(uid)) if recorded.trim_ascii() != uid.as_bytes() => {
                return Err(Error::Final(format!(
                    "the bootstrap credential is for another cluster: both the CA and the UID of \
                     Service default/kubernetes differ. To move the node there, stop the agent and \
                     remove {:?}",
                    self.pki.dir()
                )));
            }
            _ if known.is_none_or(|known| known.authority.is_empty()) => {}
            (Some(_), Some(_)) => warn!(%new, "the cluster's CA has been replaced"),
            _ => warn!(%new, "trusting another CA, with no way to tell if the cluster is the same"),
        }
        Ok(uid)
    }
}

/// None if the node may not read it.
async fn service_uid(api: &Api) -> Result<Option<String>, Error> {
    match api.object(SERVICE).await {
        Err(Error::Forbidden(_)) => Ok(None),
        service => Ok(service?["metadata"]["uid"].as_str().map(String::from)),
    }
}

impl Holder for Own {
    fn held(&self) -> BoxFuture<'_, Held> {
        Box::pin(async {
            let (cluster, user) = (self.cluster().await, &self.request.subject.common_name);
            let authority = cluster.as_ref().map(|known| known.authority.to_string());
            let authority = authority.unwrap_or_default();
            // Without a CA to go with it, or under another name, it is of no use.
            let stored = self.pki.load(pki::CLIENT).await.filter(|stored| {
                !authority.is_empty() && stored.pair.certificate.subject.common_name == *user
            });
            let outdated = stored.as_ref().is_some_and(|stored| stored.predates(&authority));
            let certificate = stored.map(|stored| stored.pair.certificate);
            let mut held = Held { certificate, cluster, outdated, ..Held::default() };
            compare(&mut held, &self.request);
            held
        })
    }

    fn request<'a>(&'a self, _: &'a Held) -> BoxFuture<'a, Result<Request, Error>> {
        Box::pin(async { Ok(self.request.clone()) })
    }

    fn keep<'a>(&'a self, issued: &'a Issued) -> BoxFuture<'a, Result<(), Error>> {
        self.store(issued).boxed()
    }

    fn report(&self, problem: Option<&str>, usable: bool) {
        self.link.explain(problem.filter(|_| !usable).map(String::from));
    }
}

/// A kubeconfig that no token can stand in for. The link itself tells clients of its certificate.
pub struct Lent(pub Link);

impl Holder for Lent {
    fn held(&self) -> BoxFuture<'_, Held> {
        let certificate = self.0.certificate().map(Into::into);
        Box::pin(async { Held { certificate, ..Held::default() } })
    }

    fn request<'a>(&'a self, _: &'a Held) -> BoxFuture<'a, Result<Request, Error>> {
        Box::pin(async { Err(not_ours()) })
    }

    fn keep<'a>(&'a self, _: &'a Issued) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async { Err(not_ours()) })
    }
}

pub fn not_ours() -> Error {
    Error::Final(
        "the node's credentials are not the agent's to renew, since --node-kubeconfig is not a \
         file with a certificate for system:node:NAME: put new ones there"
            .into(),
    )
}
