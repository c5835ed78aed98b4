//! Keeps the webhooks registered and this replica's certificate trusted, and renews that.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use bothy_daemon::{Backoff, describe, election::Standing, files::Watch, probes::Check};
use bothy_rest::{Detail, Error, Rest, Verb, found};
use k8s_openapi::jiff::Timestamp;
use prometheus_client::metrics::gauge::Gauge;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use super::{
    Hook,
    certificate::{Certificate, Source},
    configuration,
    settings::Route,
};

const PATH: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/bothy-manager";
const PERIOD: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(500);
/// For every API server to hear of a write.
const SPREAD: Duration = Duration::from_secs(2);

pub struct Registrar {
    pub api: Rest,
    pub hooks: Vec<&'static Hook>,
    pub route: Route,
    pub standing: watch::Receiver<Standing>,
    pub source: Source,
    /// The one that is served.
    pub certificate: watch::Sender<Arc<Certificate>>,
    pub expiry: Gauge,
    pub check: watch::Sender<Check>,
}

/// What one look hands to the next.
#[derive(Default)]
struct Renewal {
    successor: Option<Certificate>,
    /// Why the files were last found unusable.
    fault: Option<String>,
}

impl Registrar {
    pub async fn run(self) {
        let (mut backoff, mut renewal) = (Backoff::new(FIRST_RETRY, PERIOD), Renewal::default());
        let mut files = Watch::default();
        loop {
            self.source.files.iter().for_each(|mounted| files.follow(&mounted.paths()));
            self.renew(&mut renewal);
            let pause = match self.look(&mut renewal.successor).await {
                Ok(true) => {
                    backoff.reset();
                    self.report(renewal.fault.as_deref());
                    PERIOD
                }
                Ok(false) => {
                    sleep(SPREAD).await;
                    backoff.next_delay()
                }
                Err(error) => {
                    self.complain(&error);
                    backoff.next_delay()
                }
            };
            timeout(pause, files.changed()).await.ok();
        }
    }

    /// Finds a successor. One under the same authority has nothing to wait for.
    fn renew(&self, Renewal { successor, fault }: &mut Renewal) {
        let served = self.certificate.borrow().clone();
        match self.source.successor(successor.as_ref().unwrap_or(&served)) {
            Ok(next) => (*successor, *fault) = (next.or(successor.take()), None),
            Err(error) => {
                let error = describe(&*error);
                if fault.replace(error.clone()).as_ref() != Some(&error) {
                    warn!(error, "the webhooks keep their former certificate");
                }
            }
        }
        self.serve(successor.take_if(|next| next.authority == served.authority));
    }

    fn serve(&self, successor: Option<Certificate>) {
        if let Some(successor) = successor {
            self.expiry.set(successor.expiry);
            self.certificate.send_replace(Arc::new(successor));
            info!("renewed the webhooks' certificate");
        }
    }

    /// True if all was as it should be. A `successor` is served only once it is found trusted.
    async fn look(&self, successor: &mut Option<Certificate>) -> Result<bool> {
        let served = self.certificate.borrow().clone();
        let both = [&*served].into_iter().chain(&*successor);
        let pems: Vec<&str> = both.map(|certificate| &*certificate.authority).collect();

        let object: Value = found(self.api.get(PATH).await)?.unwrap_or_default();
        let present = object["webhooks"].as_array().map_or(&[][..], Vec::as_slice);
        let ours = configuration::describe(&self.hooks, &self.route);
        let leads = *self.standing.borrow() == Standing::Leading;
        let now = Timestamp::now().as_second();
        let wanted = configuration::settle(present, &ours, leads, &pems, now);
        if wanted != present {
            self.write(&object["metadata"]["resourceVersion"], wanted).await?;
            return Ok(false);
        }
        self.serve(successor.take());
        Ok(true)
    }

    /// Unusable files fail no check: the Service would drop a replica that still works.
    fn report(&self, fault: Option<&str>) {
        if self.certificate.borrow().expiry < Timestamp::now().as_second() {
            return self.fail("their certificate has expired: renew the one in --cert-dir".into());
        }
        let note = fault.map(|fault| format!(", with the former certificate: {fault}"));
        self.check
            .send_modify(|check| *check = Ok(format!("registered{}", note.unwrap_or_default())));
    }

    async fn write(&self, version: &Value, webhooks: Vec<Value>) -> Result<(), Error> {
        let body = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": crate::NAME, "resourceVersion": version},
            "webhooks": webhooks,
        });
        // Unlike a POST, an apply that creates can be granted by name.
        let verb = if version.is_null() { Verb::Apply } else { Verb::Merge };
        let path = format!("{PATH}?fieldManager={}", crate::NAME);
        match self.api.write::<IgnoredAny>(verb, &path, &body, Detail::Metadata).await {
            // Another replica came first.
            Ok(_) | Err(Error { code: 409, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn complain(&self, error: &anyhow::Error) {
        // The link tells of outages, in which the registration stands.
        if let Some(Error { code: 0 | 429 | 500.., .. }) = error.downcast_ref() {
            return;
        }
        self.fail(describe(&**error));
    }

    fn fail(&self, error: String) {
        if self.check.send_replace(Err(error.clone())).err().as_ref() != Some(&error) {
            warn!(error, "the API server cannot use the webhooks");
        }
    }
}

/// Removes what an earlier run registered, which the API server would call in vain.
pub async fn withdraw(api: Rest) {
    let mut backoff = Backoff::new(FIRST_RETRY, PERIOD);
    loop {
        match api.write::<IgnoredAny>(Verb::Delete, PATH, &json!({}), Detail::Whole).await {
            Ok(_) => return info!("removed the webhooks' configuration, since none is on"),
            // Whoever runs no webhooks may well have left out the rights for them.
            Err(Error { code: 403 | 404, .. }) => return,
            Err(_) => sleep(backoff.next_delay()).await,
        }
    }
}
