//! The certificates that the hub serves with: to pods, and as a leader to YurtHubs.

use std::{
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
    time::Duration,
};

use bothy_enrol::{Api, Error, Held, Holder, Issued, Names, Purpose, Request, Subject};
use bothy_link::Link;
use futures::future::BoxFuture;
use rustls::sign::CertifiedKey;
use tokio::sync::watch;

use super::{
    NODES, SERVICE,
    pki::{self, Pki},
};

const NAMES: [&str; 4] = [
    "kubernetes",
    "kubernetes.default",
    "kubernetes.default.svc",
    "kubernetes.default.svc.cluster.local",
];

/// Who is shown a certificate.
#[derive(Clone, Copy, PartialEq)]
pub enum Callers {
    /// They take the hub for the Service `kubernetes`.
    Pods,
    /// They know their leader by its address alone.
    Followers,
}

pub type Port = watch::Sender<Option<Arc<CertifiedKey>>>;

pub struct Serving {
    callers: Callers,
    file: &'static str,
    pki: Pki,
    link: Link,
    /// Without the ClusterIP, which is read for each request.
    request: Request,
    port: Port,
}

/// What any of a node's serving certificates is asked for and kept with.
#[derive(Clone)]
pub struct Applicant {
    pub node: String,
    pub pki: Pki,
    pub link: Link,
    pub lifetime: Option<Duration>,
}

impl Applicant {
    /// The holder of a certificate for `address`, which it sends to `port`.
    pub fn serving(&self, callers: Callers, address: IpAddr, port: Port) -> Serving {
        let (kind, file, dns) = match callers {
            Callers::Pods => ("serving", pki::SERVING, NAMES.map(String::from).into()),
            Callers::Followers => ("leader", pki::LEADER, Default::default()),
        };
        // A request for the node's address alone would be taken for kubelet's, and left pending.
        let ips = [address, Ipv4Addr::LOCALHOST.into()].into();
        let request = Request {
            prefix: format!("bothy-{kind}-{}", self.node),
            subject: Subject {
                common_name: super::user(&self.node),
                organizations: [NODES.into()].into(),
            },
            names: Names { dns, ips },
            signer: Request::SERVING_SIGNER,
            purpose: Purpose::Server,
            lifetime: self.lifetime,
        };
        Serving { callers, file, pki: self.pki.clone(), link: self.link.clone(), request, port }
    }
}

impl Holder for Serving {
    fn held(&self) -> BoxFuture<'_, Held> {
        Box::pin(async {
            let Some(stored) = self.pki.load(self.file).await else { return Held::default() };
            let outdated = stored.predates(&self.link.authority())
                || self.request.mismatch(&stored.pair.certificate).is_some();
            // Even an expired one: the clock that says so may be wrong, and callers are to judge.
            let new = stored.pair.certified;
            if self.port.borrow().as_ref().is_none_or(|old| old.cert != new.cert) {
                self.port.send_replace(Some(new));
            }
            Held { certificate: Some(stored.pair.certificate), outdated, ..Held::default() }
        })
    }

    fn request<'a>(&'a self, _: &'a Held) -> BoxFuture<'a, Result<Request, Error>> {
        Box::pin(async {
            if self.callers == Callers::Followers {
                return Ok(self.request.clone());
            }
            let service = Api::from(self.link.clone()).object(SERVICE).await?;
            let ip = service["spec"]["clusterIP"].as_str().and_then(|ip| ip.parse::<IpAddr>().ok());
            let mut request = self.request.clone();
            request.names.ips.extend(ip);
            Ok(request)
        })
    }

    fn keep<'a>(&'a self, Issued { pair, .. }: &'a Issued) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async {
            self.pki.store(self.file, pair, &self.link.authority()).await;
            Ok(())
        })
    }
}
