//! Keeps the webhooks registered and this replica's certificate trusted, and renews that.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use bothy_daemon::{Backoff, describe, election::Standing, probes::Check};
use bothy_rest::{Detail, Error, Rest, Verb, found};
use k8s_openapi::jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{sync::watch, time::sleep};
use tracing::{info, warn};

use super::{Hook, certificate::Certificate, configuration, settings::Route};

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
    /// The one that is served.
    pub certificate: watch::Sender<Arc<Certificate>>,
    pub check: watch::Sender<Check>,
}

impl Registrar {
    pub async fn run(self) {
        let (mut backoff, mut successor) = (Backoff::new(FIRST_RETRY, PERIOD), None);
        loop {
            let pause = match self.look(&mut successor).await {
                Ok(true) => {
                    backoff.reset();
                    self.check.send_modify(|check| *check = Ok("registered".into()));
                    PERIOD
                }
                Ok(false) => SPREAD + backoff.next_delay(),
                Err(error) => {
                    self.complain(&error);
                    backoff.next_delay()
                }
            };
            sleep(pause).await;
        }
    }

    /// True if all was as it should be. A `successor` is served only once it is found trusted.
    async fn look(&self, successor: &mut Option<Certificate>) -> Result<bool> {
        let served = self.certificate.borrow().clone();
        if served.is_due() && successor.as_ref().is_none_or(Certificate::is_due) {
            *successor = Some(Certificate::new(&self.route.host())?);
        }
        let pems: Vec<&str> = [&*served].into_iter().chain(&*successor).map(|c| &*c.pem).collect();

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
        if let Some(successor) = successor.take() {
            self.certificate.send_replace(Arc::new(successor));
            info!("renewed the webhooks' certificate");
        }
        Ok(true)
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
        let error = describe(&**error);
        if self.check.send_replace(Err(error.clone())).err().as_ref() != Some(&error) {
            warn!(error, "cannot register the webhooks");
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
