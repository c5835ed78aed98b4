//! One CertificateSigningRequest, from its creation to its certificate.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bothy_daemon::Backoff;
use http::StatusCode;
use serde_json::Value;
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use crate::{
    Api, Certificate, Error, Pair, Request, api::Events, certificate::show, clock::Clock, files,
    key::Key,
};

pub(crate) const PATH: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
const WATCH: Duration = Duration::from_mins(30);
/// The clocks of a signer and an API server may differ by this many seconds.
const TOLERANCE: i64 = 60;

/// The key of the request under way. It is on disk too, so that a restart resumes the request.
pub(crate) struct PendingKey {
    path: PathBuf,
    key: Mutex<Option<Arc<Key>>>,
    /// Whether the file is out of date, even if it could not be removed.
    spent: AtomicBool,
}

impl PendingKey {
    pub fn new(path: PathBuf) -> Self {
        Self { path, key: Mutex::default(), spent: AtomicBool::new(false) }
    }

    pub async fn get(&self, held: Option<&Certificate>) -> Result<Arc<Key>, Error> {
        let mut slot = self.key.lock().await;
        if let Some(key) = &*slot {
            return Ok(key.clone());
        }
        let stored =
            files::read(&self.path).await.ok().flatten().filter(|_| !self.spent.load(Relaxed));
        // After a crash, the file may hold the key that is already in use.
        let stored = stored.and_then(|pem| Key::from_pem(&pem));
        let stored = stored.filter(|key| held.is_none_or(|held| held.public_key != key.public()));
        let key = stored.map_or_else(Key::generate, Ok)?;
        if let Err(error) = files::write(&self.path, key.pem.as_str()).await {
            warn!(%error, "a restart would not resume this request for a certificate");
        }
        Ok(slot.insert(Arc::new(key)).clone())
    }

    pub async fn discard(&self) {
        *self.key.lock().await = None;
        self.spent.store(true, Relaxed);
        if let Err(error) = files::remove(&self.path).await {
            warn!(%error, "a spent key stays on disk");
        }
    }
}

pub(crate) struct Csr<'a> {
    pub api: &'a Api,
    pub request: &'a Request,
    pub key: &'a Key,
    pub name: &'a str,
    pub clock: &'a Clock,
    /// Told what the request is waiting for.
    pub waiting: &'a (dyn Fn(String) + Sync),
}

impl Api {
    /// Obtains one certificate for a key that is kept nowhere. `waiting` is told what holds it up.
    /// Also returns the name of the CertificateSigningRequest.
    pub async fn certificate(
        &self,
        request: &Request,
        waiting: &(dyn Fn(String) + Sync),
    ) -> Result<(Pair, String), Error> {
        let (key, clock) = (&Key::generate()?, &Clock::new());
        let name = request.name(key, "");
        let csr = Csr { api: self, request, key, name: &name, clock, waiting };
        Ok((csr.complete().await?, name))
    }
}

impl Csr<'_> {
    /// Makes the request unless it exists, and waits for its outcome, however long that takes.
    pub async fn complete(&self) -> Result<Pair, Error> {
        let mut pauses = Backoff::new(Duration::from_secs(1), Duration::from_mins(5));
        let (name, seconds) = (self.name, WATCH.as_secs());
        // Without a version, a watch fails where etcd is too old to say how far it has come.
        let query = format!("resourceVersion=0&timeoutSeconds={seconds}");
        let watch = format!("{PATH}?watch=true&fieldSelector=metadata.name%3D{name}&{query}");
        let (mut may_watch, mut first) = (true, true);
        loop {
            // Before the read, so that no change falls between the two.
            let mut events = None;
            if may_watch {
                match self.api.watch(&watch).await {
                    // Karmada lets a member only create and get.
                    Err(Error::Forbidden(_)) => may_watch = false,
                    started => events = Some(started?),
                }
            }
            let object = self.read(std::mem::take(&mut first)).await?;
            if let Some(pair) = self.judge(&object)? {
                return Ok(pair);
            }
            if let Some(events) = events
                && let Ok(outcome) =
                    timeout(WATCH + Duration::from_mins(1), self.follow(events)).await
                && let Some(pair) = outcome?
            {
                return Ok(pair);
            }
            sleep(pauses.next_delay()).await;
        }
    }

    async fn read(&self, create: bool) -> Result<Value, Error> {
        let mut reply = self.api.call(&format!("{PATH}/{}", self.name), None).await?;
        if reply.status == StatusCode::NOT_FOUND {
            if !create {
                return Err(self.deleted());
            }
            reply = self.api.call(PATH, Some(self.request.object(self.name, self.key)?)).await?;
            if reply.status.is_success() {
                info!(csr = self.name, subject = %self.request.subject, "asked for a certificate");
            }
        }
        self.clock.hear(reply.date);
        reply.ok()
    }

    async fn follow(&self, mut events: Events) -> Result<Option<Pair>, Error> {
        while let Some(event) = events.next().await {
            match event["type"].as_str() {
                Some("DELETED") => return Err(self.deleted()),
                Some("ADDED" | "MODIFIED") => match self.judge(&event["object"])? {
                    None => {}
                    issued => return Ok(issued),
                },
                _ => break,
            }
        }
        Ok(None)
    }

    fn deleted(&self) -> Error {
        Error::Denied(format!("CertificateSigningRequest {} was deleted", self.name))
    }

    fn judge(&self, object: &Value) -> Result<Option<Pair>, Error> {
        let verdict = judge(object, self.request, self.key, self.clock.read().now())?;
        Ok(verdict.map_err(self.waiting).ok())
    }
}

/// The certificate, or what the request is still waiting for.
pub(crate) fn judge(
    object: &Value,
    request: &Request,
    key: &Key,
    now: i64,
) -> Result<Result<Pair, String>, Error> {
    let (status, name) = (&object["status"], object["metadata"]["name"].as_str());
    let csr = format!("CertificateSigningRequest {}", name.unwrap_or_default());
    let condition = |kind: &str| {
        let mut all = status["conditions"].as_array().into_iter().flatten();
        all.find(|condition| condition["type"] == kind)
    };
    for (kind, verb) in [("Denied", "was denied"), ("Failed", "failed")] {
        if let Some(condition) = condition(kind) {
            let [reason, message] =
                ["reason", "message"].map(|field| condition[field].as_str().unwrap_or_default());
            return Err(Error::Denied(format!("{csr} {verb} ({reason}): {message:?}")));
        }
    }
    let Some(chain) = status["certificate"].as_str() else {
        return Ok(Err(match condition("Approved") {
            Some(_) => format!("{csr} is approved, but {} has not signed it", request.signer),
            None => format!("{csr} is not approved"),
        }));
    };
    let unusable = |why: &str| format!("the certificate of {csr} is unusable: {why}");
    let chain = BASE64_STANDARD.decode(chain).unwrap_or_default();
    let pair = Pair::from_pem(&[key.pem.as_bytes(), &chain].concat());
    let pair = pair.map_err(|why| Error::Denied(unusable(why)))?;
    let issued = &pair.certificate;
    if let Some(why) = request.mismatch(issued) {
        Err(Error::Denied(unusable(&why)))
    } else if issued.not_after <= now {
        Err(Error::Denied(unusable(&format!("it expired at {}", show(issued.not_after)))))
    } else if issued.not_before > now + TOLERANCE {
        Err(Error::Failed(unusable(&format!("it starts at {}", show(issued.not_before)))))
    } else {
        Ok(Ok(pair))
    }
}
