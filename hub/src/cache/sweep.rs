//! Removes what upstream would no longer give, such as the Secrets of departed pods.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use bothy_link::Pace;
use tokio::time::sleep;

use super::{About, Cache, Verdict, answers::Subject};
use crate::{
    request::{Proof, Representation},
    share::Grant,
    upstream::{self, Failure},
};

const GAP: Duration = Duration::from_millis(100);

/// A stored collection, with what it was read from if that can be asked about.
struct Entry {
    name: String,
    tick: u64,
    subject: Option<Subject>,
    grant: Option<Box<Grant>>,
}

/// Whether upstream can be asked on an identity's behalf.
enum Standing {
    Provable(Proof),
    /// Not at present.
    Unknown,
    /// Never again, but its holder still watches.
    Lapsing,
    /// Never again.
    Lapsed,
}

impl Cache {
    /// `awaited` has the expired tokens that kubelet was given until this sweep to replace.
    pub(super) async fn sweep(&self, awaited: &mut HashSet<String>) {
        let overdue = std::mem::take(awaited);
        for (identity, entries) in self.entries_by_identity() {
            let mut standing = self.standing(&identity, &overdue, awaited).await;
            // A view that is fed has a token behind it, and ends by itself when that fails.
            let in_use = entries.iter().any(|entry| self.is_in_use(&entry.name));
            if in_use && matches!(standing, Standing::Lapsed) {
                standing = Standing::Lapsing;
            }
            for Entry { name, tick, subject, grant } in entries {
                if !self.link.is_up() || !self.may_record() {
                    return;
                }
                let gone = match (&standing, subject) {
                    (Standing::Lapsed, _) => true,
                    (Standing::Lapsing, subject) if subject.is_some() || grant.is_some() => {
                        !self.is_in_use(&name)
                    }
                    (Standing::Provable(proof), _) if let Some(grant) = &grant => {
                        sleep(GAP).await;
                        matches!(self.allows(proof, grant).await, Ok(false))
                    }
                    (Standing::Provable(proof), Some(subject))
                        if self.views.get(&name).is_none() =>
                    {
                        sleep(GAP).await;
                        match self.still_stands(proof, &subject).await {
                            Ok(stands) => !stands,
                            Err(failure) => matches!(failure.code(), Some(403 | 404)),
                        }
                    }
                    _ => false,
                };
                if gone && self.catalog.header(&name).is_some_and(|header| header.tick == tick) {
                    tracing::debug!(name, "removing from the cache what upstream no longer gives");
                    self.catalog.remove(&name);
                }
            }
        }
    }

    /// A right that is watched under is checked again and again.
    fn is_in_use(&self, name: &str) -> bool {
        self.views.get(name).is_some() || self.accepted.when(name).is_some()
    }

    fn entries_by_identity(&self) -> BTreeMap<String, Vec<Entry>> {
        let entries = self.catalog.find("", |name, header| {
            let subject = match &header.about {
                About::View(saved) => {
                    Some(Subject { uri: saved.key.uri("limit=1"), uid: String::new() })
                }
                About::Answer(recorded) if recorded.verdict() == Verdict::Found => {
                    recorded.subject.clone()
                }
                _ => None,
            };
            let grant = match &header.about {
                About::Right(grant) => Some(grant.clone()),
                _ => None,
            };
            Some(Entry { name: name.to_owned(), tick: header.tick, subject, grant })
        });
        let mut grouped = BTreeMap::<_, Vec<_>>::new();
        for entry in entries {
            let identity = entry.name.split(' ').nth(1).unwrap_or_default().to_owned();
            grouped.entry(identity).or_default().push(entry);
        }
        grouped
    }

    async fn standing(
        &self,
        identity: &str,
        overdue: &HashSet<String>,
        awaited: &mut HashSet<String>,
    ) -> Standing {
        if identity == &*self.identity {
            return Standing::Provable(Proof::Node);
        }
        let Some(token) = self.newest_token(identity).await else { return Standing::Lapsed };
        match self.judge(&token).await {
            Ok(holder) if &*holder.identity == identity => Standing::Provable(Proof::Token(holder)),
            // Just after an outage, kubelet has yet to renew it.
            Err(Failure::Unauthorized(time))
                if token.had_expired(time)
                    && !overdue.contains(&token.digest)
                    && self.has_pod_of(&token).await =>
            {
                awaited.insert(token.digest);
                Standing::Unknown
            }
            Ok(_) | Err(Failure::Unauthorized(_)) => Standing::Lapsed,
            Err(_) => Standing::Unknown,
        }
    }

    async fn still_stands(&self, proof: &Proof, subject: &Subject) -> Result<bool, Failure> {
        let Subject { uri, uid } = subject;
        if !uid.is_empty() {
            return Ok(upstream::uid(&self.link, proof, uri).await? == *uid);
        }
        let accept = Representation::METADATA.header(uri.contains('?'));
        upstream::get(&self.link, proof, uri, &accept, Pace::Prompt).await.map(|_| true)
    }
}
