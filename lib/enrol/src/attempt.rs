//! One try for a certificate. It may be dropped at any point: the next one resumes it.

use std::sync::{Arc, Mutex};

use bothy_daemon::lock;
use bothy_link::{Link, Settings};
use tokio::time::Instant;

use crate::{
    Api, Bootstrap, Error, Held, Holder, Issued,
    bootstrap::Entry,
    clock::Clock,
    csr::{Csr, PendingKey},
    plan::Way,
};

/// What all tries share.
pub(crate) struct Asker {
    pub link: Link,
    pub settings: Settings,
    pub holder: Arc<dyn Holder>,
    pub key: PendingKey,
    pub clock: Clock,
    /// Since when the request under way has waited, and for what.
    pub waiting: Mutex<Option<(Instant, String)>>,
}

/// A certificate, and the credential that asked for it unless that was the link's.
pub(crate) type Obtained = (Issued, Option<Bootstrap>);

impl Asker {
    /// None if there turns out to be nothing to ask for.
    pub async fn ask(
        &self,
        way: Way,
        held: &Held,
        offers: &[Bootstrap],
    ) -> Result<Option<Obtained>, Error> {
        let (api, requester, cluster, offer) = match way {
            Way::Link | Way::MoreGroups => {
                (Api::from(self.link.clone()), String::new(), None, None)
            }
            Way::Bootstrap | Way::NewAuthority => {
                let offers = if way == Way::Bootstrap { offers } else { &offers[..1] };
                let (Entry { api, cluster, requester }, offer) = self.enter(held, offers).await?;
                let known = held.cluster.as_ref().map(|known| &known.authority);
                if way == Way::NewAuthority && known == Some(&cluster.authority) {
                    return Ok(None);
                }
                (api, requester, Some(cluster), Some(offer.clone()))
            }
        };
        let mut request = self.holder.request(held).await?;
        if let Some(old) =
            held.certificate.as_ref().filter(|_| way == Way::Link && held.lacks_groups)
        {
            request.subject = old.subject.clone();
        }
        let key = self.key.get(held.certificate.as_ref()).await?;
        let waiting = |what| {
            let mut waiting = lock(&self.waiting);
            *waiting = Some((waiting.take().map_or_else(Instant::now, |(since, _)| since), what));
        };
        let (name, clock) = (&request.name(&key, &requester), &self.clock);
        let csr = Csr { api: &api, request: &request, key: &key, name, clock, waiting: &waiting };
        Ok(Some((Issued { pair: csr.complete().await?, cluster }, offer)))
    }

    /// The first of `offers` that is accepted, or else what is wrong with each.
    async fn enter<'a>(
        &self,
        held: &Held,
        offers: &'a [Bootstrap],
    ) -> Result<(Entry, &'a Bootstrap), Error> {
        let mut errors = Vec::new();
        for offer in offers {
            match offer.open(&self.settings, held.cluster.as_ref()).await {
                Ok(entry) => return Ok((entry, offer)),
                Err(error) => errors.push(error),
            }
        }
        let text = errors.iter().map(Error::to_string).collect::<Vec<_>>().join("; ");
        let silent = errors.iter().any(|error| matches!(error, Error::Unreachable(_)));
        Err(if silent { Error::Unreachable(text) } else { Error::Failed(text) })
    }

    /// Asks the API server for the time. Over a link that is down the answer cannot be verified,
    /// so it is good for naming the cause, and is asked for again once the link is up.
    pub async fn ask_the_time(&self, held: &Held) -> Option<()> {
        let api = match self.link.is_up() {
            true => Api::from(self.link.clone()),
            false => {
                Api::connect(&held.cluster.as_ref()?.unverified(), &self.settings).await.ok()?
            }
        };
        self.clock.hear(api.call("/readyz", None).await.ok()?.date);
        Some(())
    }
}
