//! A client certificate that someone else renews, and the agent's own while that one is of no use.
//!
//! The link chooses between the two. The CA is always the lender's, so no token moves such a node.

use bothy_enrol::{Cluster, Error, Held, Holder, Issued, Request};
use bothy_link::{Link, kubeconfig};
use futures::future::BoxFuture;

use super::{
    client,
    pki::{self, Pki},
};

pub struct StandIn {
    pub pki: Pki,
    pub link: Link,
    pub request: Request,
}

/// Whether a bootstrap credential that leads to `entered` can help a node that is lent `known`.
pub fn admit(known: Option<&Cluster>, entered: &Cluster) -> Result<(), Error> {
    if known.is_some_and(|known| known.authority.overlaps(&entered.authority)) {
        return Ok(());
    }
    Err(Error::Failed(
        "the cluster's CA is not the node's: put it in --kubelet-ca-file or --node-kubeconfig first"
            .into(),
    ))
}

impl Holder for StandIn {
    fn held(&self) -> BoxFuture<'_, Held> {
        Box::pin(async {
            let certificate = self.link.certificate().map(Into::into);
            let cluster = self.link.config().map(|config| Cluster::of(&config));
            let mut held = Held { certificate, cluster, lent: true, ..Held::default() };
            let Ok(own) = kubeconfig::load(&self.pki.path(pki::STAND_IN), None, None).await else {
                return held;
            };
            let own = Held::of(&own).await;
            if own.certificate.is_some() && own.certificate == held.certificate {
                let [then, now] =
                    [&own, &held].map(|it| Some(it.cluster.as_ref()?.authority.pins()));
                (held.lent, held.outdated) = (false, then != now);
                client::compare(&mut held, &self.request);
            }
            held
        })
    }

    fn request<'a>(&'a self, _: &'a Held) -> BoxFuture<'a, Result<Request, Error>> {
        Box::pin(async { Ok(self.request.clone()) })
    }

    fn keep<'a>(
        &'a self,
        Issued { pair, cluster }: &'a Issued,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            let known = self.link.config().map(|config| Cluster::of(&config));
            if let Some(entered) = cluster {
                admit(known.as_ref(), entered)?;
            }
            let known = known.ok_or_else(|| Error::Failed("no API server is known".into()))?;
            self.pki.write(pki::STAND_IN, known.kubeconfig(None, pair.user())).await;
            self.link.reload().await?;
            if self.link.certificate().is_some_and(|used| pair.certificate == used.into()) {
                return Ok(());
            }
            let why = "the new certificate is not used: the node has been given a later one";
            Err(Error::Denied(why.into()))
        })
    }

    fn report(&self, problem: Option<&str>, usable: bool) {
        self.link.explain(problem.filter(|_| !usable).map(String::from));
    }
}
