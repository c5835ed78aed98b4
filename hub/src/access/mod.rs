//! Who the holder of a bearer token is: what upstream says, or with no link what it has said.

mod known;
mod review;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use bothy_daemon::lock;
use bothy_wire::Status;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

pub(crate) use known::Known;

use crate::{
    cache::{Cache, MAX_ENTRIES, tokens_bound_to},
    request::{Holder, Token, pod_identities},
    upstream::{self, Failure},
};

/// The API server goes on accepting a deleted pod's token for 10 s, and longer if it is behind.
const AFTERLIFE: Duration = Duration::from_secs(120);

/// The UIDs of the pods that have just left the node, and when.
#[derive(Default)]
pub(crate) struct Departed(Mutex<HashMap<String, Instant>>);

impl Departed {
    fn add(&self, uid: &str) {
        let mut departed = lock(&self.0);
        departed.retain(|_, when| when.elapsed() < AFTERLIFE);
        departed.insert(uid.into(), Instant::now());
    }

    pub fn has_pod_of(&self, token: &Token) -> bool {
        let when = token.pod().and_then(|(_, pod)| lock(&self.0).get(&pod.uid).copied());
        when.is_some_and(|when| when.elapsed() < AFTERLIFE)
    }
}

/// What upstream has lately accepted: tokens by their digests, and rights by their names.
#[derive(Default)]
pub(crate) struct Accepted {
    /// With whose they are, and when upstream was asked.
    recent: Mutex<HashMap<String, (Arc<str>, Instant)>>,
    forgotten: watch::Sender<()>,
}

impl Accepted {
    fn get(&self, name: &str) -> Option<(Arc<str>, Instant)> {
        lock(&self.recent).get(name).cloned()
    }

    pub fn when(&self, name: &str) -> Option<Instant> {
        self.get(name).map(|(_, asked)| asked)
    }

    pub fn is_fresh(&self, name: &str, max_age: Duration) -> bool {
        self.when(name).is_some_and(|asked| asked.elapsed() < max_age)
    }

    pub fn add(&self, name: &str, holder: &Holder, asked: Instant) {
        let mut recent = lock(&self.recent);
        if recent.len() < MAX_ENTRIES {
            recent.insert(name.into(), (holder.identity.clone(), asked));
        }
    }

    pub fn remove(&self, name: &str) {
        lock(&self.recent).remove(name);
    }

    /// Forgets what is of the identities that begin with `prefix`.
    pub fn forget(&self, prefix: &str) {
        lock(&self.recent).retain(|_, (identity, _)| !identity.starts_with(prefix));
        self.forgotten.send_replace(());
    }

    /// Hears of every later [`forget`](Self::forget).
    pub fn forgotten(&self) -> watch::Receiver<()> {
        self.forgotten.subscribe()
    }

    pub fn trim(&self, max_age: Duration) {
        lock(&self.recent).retain(|_, (_, asked)| asked.elapsed() < max_age);
    }
}

impl Cache {
    /// Who holds `token`. `None` if upstream is there but will not say, and must judge the request.
    pub async fn identify(&self, token: &Token) -> Result<Option<Arc<Holder>>, Status> {
        if let Some((identity, asked)) = self.accepted.get(&token.digest)
            && asked.elapsed() < self.settings.access_check_every
            && !token.has_expired()
            && self.may_record()
        {
            return Ok(Some(Holder::new(identity, token.clone())));
        }
        let impatient = async {
            upstream::impatience(&self.link).await;
            self.remembered(token).await
        };
        let judged = tokio::select! {
            biased;
            Some(holder) = impatient => Ok(holder),
            judged = self.judge(token) => judged,
        };
        let refusal = |why: String| Err(Status::new(401, "Unauthorized", why));
        match judged {
            Ok(holder) => Ok(Some(holder)),
            Err(failure) if failure.code() == Some(401) => {
                refusal("the control plane does not accept this token".into())
            }
            Err(failure) => match self.remembered(token).await {
                None if !self.link.is_up() => {
                    refusal(format!("the hub cannot vouch for this token, and {failure}"))
                }
                holder => Ok(holder),
            },
        }
    }

    /// Asks upstream who holds `token`, and remembers the verdict.
    pub async fn judge(&self, token: &Token) -> Result<Arc<Holder>, Failure> {
        let (asked, authority) = (Instant::now(), self.link.authority());
        match review::user_of(&self.link, token).await {
            Ok(user) => {
                let holder = Holder::new(token.identity(user), token.clone());
                let may_record = self.may_record_from(&authority).await;
                if self.departed.has_pod_of(token) {
                    return Err(Failure::Unauthorized(None));
                }
                if may_record {
                    self.accepted.add(&token.digest, &holder, asked);
                    self.note_accepted(&holder);
                }
                Ok(holder)
            }
            Err(failure) => {
                // A token that has merely run out is still the best that an offline pod can get.
                if let Failure::Unauthorized(time) = failure
                    && !token.had_expired(time)
                    && self.may_record()
                {
                    self.note_revoked(token);
                }
                Err(failure)
            }
        }
    }

    /// Checks a token on which a request got 401. That may have been an aggregated API's own trouble.
    pub async fn doubt(&self, holder: &Holder) {
        self.accepted.forget(&holder.identity);
        let _ = self.identify(&holder.token).await;
    }

    /// Resolves once upstream no longer takes the token for the same identity.
    pub async fn disowns(&self, holder: &Holder) {
        loop {
            let asked = self.accepted.when(&holder.token.digest).unwrap_or_else(Instant::now);
            let due = asked + self.settings.access_check_every;
            sleep_until(due.max(Instant::now() + Duration::from_secs(1))).await;
            self.online().await;
            match self.identify(&holder.token).await {
                Ok(Some(now)) if now.identity == holder.identity => {}
                _ => return,
            }
        }
    }

    /// Drops the tokens of a pod that is gone, and all that it has read.
    pub fn forget_pod(&self, uid: &str) {
        self.departed.add(uid);
        self.catalog.remove_all(&tokens_bound_to(&self.identity, uid));
        self.forget_reads_of(uid);
    }

    /// Drops all that a pod has read.
    pub fn forget_reads_of(&self, pod: &str) {
        self.forget_identities(&pod_identities(pod));
        self.catalog.remove_all(&known::name(&pod_identities(pod)));
    }

    /// Drops what was read under the identities that begin with `prefix`, and ends their watches.
    fn forget_identities(&self, prefix: &str) {
        self.accepted.forget(prefix);
        for kind in ["view", "answer", "token", "right"] {
            self.catalog.remove_all(&format!("{kind} {prefix}"));
        }
    }
}
