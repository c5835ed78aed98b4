//! What is stored about tokens, and which of them that vouches for when there is no link.

use std::sync::Arc;

use bothy_wire::Meta;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    cache::{About, Cache, Relayed, keep_latest, tokens_bound_to},
    request::{Holder, Token, is_pod},
    view::{Replica, item_key},
};

/// Upstream's latest verdicts on the tokens of one identity, as their digests. The collection's
/// one entry, if it has one, is a ServiceAccount's token for the sweep. No person's token is kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Known {
    accepted: Vec<String>,
    /// The digest of that entry.
    kept: Option<String>,
    /// Upstream has refused a pod's token before its expiry, and has accepted none since.
    revoked: bool,
}

/// What the hub knows of a token that it cannot ask about.
#[derive(Clone, Copy)]
struct Facts {
    accepted: bool,
    revoked: bool,
    expired: bool,
    /// The hub saw it issued to the node, for the API server.
    relayed: bool,
    pod_is_here: bool,
}

impl Facts {
    fn vouch(self) -> bool {
        !self.revoked && (self.accepted && !self.expired || self.relayed && self.pod_is_here)
    }
}

pub(super) fn name(identity: &str) -> String {
    format!("caller {identity}")
}

impl Cache {
    /// The holder of `token`, if what is stored vouches for it.
    pub(super) async fn remembered(&self, token: &Token) -> Option<Arc<Holder>> {
        let (identity, relayed) = self.recognise(token).filter(|_| self.may_serve())?;
        let known = self.known(&identity);
        let facts = Facts {
            accepted: known.accepted.contains(&token.digest),
            revoked: known.revoked,
            expired: token.has_expired(),
            relayed,
            pod_is_here: relayed && self.has_pod_of(token).await,
        };
        facts.vouch().then(|| Holder::new(identity, token.clone()))
    }

    /// The identity of a token that the hub has seen accepted or issued, and whether the latter.
    fn recognise(&self, token: &Token) -> Option<(String, bool)> {
        if let Some(identity) = token.pod_identity().filter(|id| self.has_relayed(token, id)) {
            return Some((identity, true));
        }
        let mut holders = self.catalog.find(&name(""), |name, header| match &header.about {
            About::Caller(known) if known.accepted.contains(&token.digest) => {
                Some((header.tick, name.split_once(' ')?.1.to_owned()))
            }
            _ => None,
        });
        // A user whose groups have changed is the identity that upstream named last.
        holders.sort();
        holders.pop().map(|(_, identity)| (identity, false))
    }

    fn has_relayed(&self, token: &Token, identity: &str) -> bool {
        // A named audience may be another service's, unless upstream has been seen to take it.
        let taken = !self.known(identity).accepted.is_empty();
        let relayed = self.relayed_for_pod_of(token);
        relayed.iter().any(|(_, r)| r.digests.contains(&token.digest) && (r.for_api || taken))
    }

    fn relayed_for_pod_of(&self, token: &Token) -> Vec<(String, Relayed)> {
        let Some((_, pod)) = token.pod() else { return Vec::new() };
        let slots = tokens_bound_to(&self.identity, &pod.uid);
        self.catalog.find(&slots, |name, header| match &header.about {
            About::Answer(recorded) => Some((name.to_owned(), recorded.relayed.clone()?)),
            _ => None,
        })
    }

    /// Whether the latest view of the node's pods has the pod that `token` is bound to.
    pub(crate) async fn has_pod_of(&self, token: &Token) -> bool {
        let Some((namespace, pod)) = token.pod() else { return false };
        let views = self.catalog.find(&self.node_pods().query_name(), |name, header| {
            Some((header.tick, name.to_owned()))
        });
        let Some((_, latest)) = views.into_iter().max() else { return false };
        let has_pod = |pods: &Replica| {
            let item = pods.items.get(&item_key(namespace, &pod.name));
            item.and_then(|item| Meta::of_item(pods.shape.encoding, item).ok())
                .is_some_and(|meta| meta.uid == pod.uid)
        };
        self.read(&latest, has_pod).await.unwrap_or(false)
    }

    fn known(&self, identity: &str) -> Known {
        match self.catalog.header(&name(identity)).map(|header| header.about) {
            Some(About::Caller(known)) => known,
            _ => Known::default(),
        }
    }

    pub(super) fn note_accepted(&self, holder: &Holder) {
        let (name, Holder { identity, token }) = (name(&holder.identity), holder);
        let was = self.recognise(token).map(|(was, _)| was).filter(|was| **was != **identity);
        if let Some(was) = was {
            self.forget_identities(&was);
            self.catalog.remove(&self::name(&was));
        }
        let mut known = Known { revoked: false, ..self.known(identity) };
        let keepable = token.is_of_service_account();
        let news =
            keep_latest(&mut known.accepted, &token.digest) || keepable && known.kept.is_none();
        if news || !self.catalog.holds(&name) {
            known.kept = keepable.then(|| token.digest.clone());
            let entry =
                keepable.then(|| ("token".into(), Bytes::copy_from_slice(token.text().as_bytes())));
            self.catalog.put(
                &name,
                About::Caller(known),
                holder.is_kube_proxy(),
                Vec::from_iter(entry),
            );
        }
    }

    /// Forgets a revoked token, and with an identity's last one all that it has read. A forged
    /// token changes nothing.
    pub(super) fn note_revoked(&self, token: &Token) {
        let Some((identity, _)) = self.recognise(token) else { return };
        let before = self.known(&identity);
        let mut known = Known { kept: None, revoked: is_pod(&identity), ..before.clone() };
        known.accepted.retain(|digest| !known.revoked && *digest != token.digest);
        if known == before {
            return;
        }
        self.accepted.forget(&identity);
        if known.accepted.is_empty() {
            tracing::info!(identity, "upstream has revoked a token; dropping what its holder read");
            self.forget_identities(&identity);
        }
        self.catalog.put(&name(&identity), About::Caller(known), false, Vec::new());
    }

    /// The newest token of `identity` that the hub has: kubelet renews those of a pod that is silent.
    pub(crate) async fn newest_token(&self, identity: &str) -> Option<Token> {
        let (_, mut entries) = self.catalog.load(&name(identity)).await?;
        let mut newest = Token::new(str::from_utf8(&entries.pop()?.1).ok()?)?;
        for (name, _) in self.relayed_for_pod_of(&newest) {
            if let Some(token) = self.catalog.answer(&name).await.and_then(|a| a.issued_token())
                && token.pod_identity().as_deref() == Some(identity)
                && token.expiry() > newest.expiry()
            {
                newest = token;
            }
        }
        Some(newest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offline_a_token_counts_if_it_is_accepted_and_current_or_relayed_for_a_pod_that_is_here() {
        for (facts, vouched) in [
            ("", false),
            ("here", false),
            ("accepted", true),
            ("accepted expired here", false),
            ("accepted revoked", false),
            ("relayed here", true),
            ("relayed here expired", true),
            ("relayed expired", false),
            ("relayed", false),
            ("relayed here revoked", false),
        ] {
            let has = |fact| facts.contains(fact);
            let known = Facts {
                accepted: has("accepted"),
                revoked: has("revoked"),
                expired: has("expired"),
                relayed: has("relayed"),
                pod_is_here: has("here"),
            };
            assert_eq!(known.vouch(), vouched, "{facts}");
        }
    }
}
