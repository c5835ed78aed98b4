//! Whether a token's holder may read its part of a shared view. Upstream says, and the hub remembers.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::Selection;
use crate::{
    cache::{About, Cache},
    request::{Holder, Proof, Resource, escape},
    upstream::{self, Failure},
    view::ViewKey,
};

const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// Leave to list one query, or to watch it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Grant {
    /// The view that the caller would otherwise have of its own.
    pub key: ViewKey,
    pub verb: String,
}

/// A grant that a holder needs.
pub(crate) struct Right {
    holder: Arc<Holder>,
    grant: Grant,
    /// How the stored names of the rights to this query begin.
    query: String,
    name: String,
}

/// How the stored names of a caller's rights to one resource begin.
pub(super) fn family(identity: &str, resource: &Resource) -> String {
    format!("right {identity} {} ", resource.object("", "").path())
}

impl Right {
    pub fn new(holder: Arc<Holder>, grant: Grant) -> Self {
        let ViewKey { identity, collection, labels, fields, .. } = &grant.key;
        let terms = [&collection.namespace, labels, fields].map(|term| escape(term)).join(" ");
        let query = format!("{}{terms} ", family(identity, collection));
        Self { name: format!("{query}{}", grant.verb), holder, query, grant }
    }
}

impl Grant {
    /// The `resourceAttributes` of an access review.
    fn attributes(&self) -> Value {
        let ViewKey { collection, labels, fields, .. } = &self.key;
        let group_version = collection.api.strip_prefix("/apis/").unwrap_or("/v1");
        let (group, version) = group_version.split_once('/').unwrap_or_default();
        let mut attributes = json!({
            "verb": self.verb, "group": group, "version": version, "resource": collection.plural,
            "namespace": collection.namespace,
            "name": Selection::of(&self.key).and_then(|selection| selection.name),
        });
        for (field, selector) in [("labelSelector", labels), ("fieldSelector", fields)] {
            if !selector.is_empty() {
                attributes[field] = json!({"rawSelector": selector});
            }
        }
        attributes
    }
}

impl Cache {
    pub(super) async fn grants(&self, right: &Right) -> bool {
        if self.accepted.is_fresh(&right.name, self.settings.access_check_every)
            && self.may_record()
        {
            return true;
        }
        // Whoever may watch a query gets all of it, as does whoever may list it.
        let remembered = || !self.catalog.find(&right.query, |_, _| Some(())).is_empty();
        let impatient = async {
            upstream::impatience(&self.link).await;
            remembered()
        };
        tokio::select! {
            biased;
            true = impatient => true,
            verdict = self.check(right) => verdict.unwrap_or_else(|_| remembered()),
        }
    }

    /// Asks upstream, and remembers what it says.
    async fn check(&self, right: &Right) -> Result<bool, Failure> {
        let Right { holder, query, name, grant } = right;
        let (asked, authority) = (Instant::now(), self.link.authority());
        let proof = Proof::Token(holder.clone());
        let allowed = match self.allows(&proof, grant).await {
            Err(failure) if failure.code() == Some(401) => {
                self.doubt(holder).await;
                return Ok(false);
            }
            Err(failure) if failure.is_verdict() => false,
            allowed => allowed?,
        };
        if !allowed {
            // The other verb may have gone with this one, and its holder may never ask again.
            let stored = self.catalog.find(query, |name, header| match &header.about {
                About::Right(other) => Some((name.to_owned(), other.clone())),
                _ => None,
            });
            let mut gone = vec![name.clone()];
            for (name, other) in stored.into_iter().filter(|(other, _)| other != name) {
                if !matches!(self.allows(&proof, &other).await, Ok(true)) {
                    gone.push(name);
                }
            }
            for name in gone {
                self.accepted.remove(&name);
                self.catalog.remove(&name);
            }
        } else if self.may_record_from(&authority).await {
            if self.departed.has_pod_of(&holder.token) {
                return Ok(false);
            }
            self.accepted.add(name, holder, asked);
            let essential = holder.is_kube_proxy();
            match self.catalog.holds(name) {
                true => self.catalog.touch(name, essential),
                false => drop(self.catalog.put(
                    name,
                    About::Right(grant.clone().into()),
                    essential,
                    Vec::new(),
                )),
            }
        }
        Ok(allowed)
    }

    pub async fn allows(&self, proof: &Proof, grant: &Grant) -> Result<bool, Failure> {
        let review = json!({"spec": {"resourceAttributes": grant.attributes()}});
        let answer = upstream::post(&self.link, proof, REVIEWS, &review).await?;
        let review: Value = serde_json::from_slice(&answer).map_err(bothy_wire::Error::from)?;
        Ok(review["status"]["allowed"] == true)
    }

    /// Resolves once the right, or its holder's token, no longer stands.
    pub async fn withdraws(&self, right: &Right) {
        let every = self.settings.access_check_every;
        let checks = async {
            let mut asked = self.accepted.when(&right.name).unwrap_or_else(Instant::now);
            loop {
                sleep_until((asked + every).max(Instant::now() + Duration::from_secs(1))).await;
                self.online().await;
                asked = Instant::now();
                // Never from memory: that may be the word on another token of the same identity.
                if matches!(self.check(right).await, Ok(false)) {
                    return;
                }
            }
        };
        let (mut forgotten, recorded) =
            (self.accepted.forgotten(), self.catalog.holds(&right.name));
        let dropped = async {
            while forgotten.changed().await.is_ok()
                && (!recorded || self.catalog.holds(&right.name))
            {}
        };
        tokio::select! {
            () = checks => {}
            () = dropped => {}
        }
    }
}
