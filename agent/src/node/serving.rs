//! The certificate of the TLS port.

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

pub struct Serving {
    pki: Pki,
    link: Link,
    /// Without the ClusterIP, which is read for each request.
    request: Request,
    pub port: watch::Sender<Option<Arc<CertifiedKey>>>,
}

impl Serving {
    pub fn new(
        node: &str,
        address: IpAddr,
        pki: Pki,
        link: Link,
        lifetime: Option<Duration>,
    ) -> Self {
        let ips = [address, Ipv4Addr::LOCALHOST.into()].into();
        let request = Request {
            prefix: format!("bothy-serving-{node}"),
            subject: Subject {
                common_name: super::user(node),
                organizations: [NODES.into()].into(),
            },
            names: Names { dns: NAMES.map(String::from).into(), ips },
            signer: Request::SERVING_SIGNER,
            purpose: Purpose::Server,
            lifetime,
        };
        Self { pki, link, request, port: watch::Sender::new(None) }
    }
}

impl Holder for Serving {
    fn held(&self) -> BoxFuture<'_, Held> {
        Box::pin(async {
            let Some(stored) = self.pki.load(pki::SERVING).await else { return Held::default() };
            let outdated = stored.predates(&self.link.authority())
                || self.request.mismatch(&stored.pair.certificate).is_some();
            // Even an expired one: the clock that says so may be wrong, and it is for pods to judge.
            let new = stored.pair.certified;
            if self.port.borrow().as_ref().is_none_or(|old| old.cert != new.cert) {
                self.port.send_replace(Some(new));
            }
            Held { certificate: Some(stored.pair.certificate), outdated, ..Held::default() }
        })
    }

    fn request<'a>(&'a self, _: &'a Held) -> BoxFuture<'a, Result<Request, Error>> {
        Box::pin(async {
            let service = Api::from(self.link.clone()).object(SERVICE).await?;
            let ip = service["spec"]["clusterIP"].as_str().and_then(|ip| ip.parse::<IpAddr>().ok());
            let mut request = self.request.clone();
            request.names.ips.extend(ip);
            Ok(request)
        })
    }

    fn keep<'a>(&'a self, Issued { pair, .. }: &'a Issued) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async {
            self.pki.store(pki::SERVING, pair, &self.link.authority()).await;
            Ok(())
        })
    }
}
