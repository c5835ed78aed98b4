//! Keeps the state of one cluster from being served, or uploaded, in another.
//!
//! CAs get replaced, and a node may not read `kube-system`. So a cluster counts as another only
//! when both its CA and the UID of its `kubernetes` Service differ.

use std::time::Duration;

use bothy_daemon::Backoff;
use bothy_link::GRACE;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::Cache;
use crate::{
    request::{Proof, Resource},
    upstream,
};

const NAME: &str = "cluster";
const FIRST_DELAY: Duration = Duration::from_millis(250);
const MAX_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cluster {
    authority: String,
    /// Absent while it cannot be read.
    service_uid: Option<String>,
}

impl Cluster {
    fn is_other_than(&self, known: &Self) -> bool {
        let uids = self.service_uid.as_ref().zip(known.service_uid.as_ref());
        self.authority != known.authority && uids.is_some_and(|(ours, theirs)| ours != theirs)
    }
}

/// Whether both name CAs, and no CA is among both. A rotation passes through a bundle of old and new.
fn are_strangers(one: &str, other: &str) -> bool {
    !one.is_empty()
        && !other.is_empty()
        && !one.split(',').any(|a| other.split(',').any(|b| a == b))
}

impl Cache {
    /// Whether what upstream says may be stored beside what is there.
    pub fn may_record(&self) -> bool {
        self.met_under.borrow().as_deref().is_none_or(|met| *met == *self.link.authority())
    }

    /// The same, for an answer that was asked for under `authority`. Under a new CA it waits a
    /// moment for proof, since a client may never ask again.
    pub async fn may_record_from(&self, authority: &str) -> bool {
        (self.may_record() || timeout(GRACE, self.online()).await.is_ok())
            && *authority == *self.link.authority()
    }

    /// Whether what is stored may be served. Under a wholly new CA, that must first be shown.
    pub fn may_serve(&self) -> bool {
        let met = self.met_under.borrow();
        !met.as_deref().is_some_and(|met| are_strangers(met, &self.link.authority()))
    }

    /// Resolves when the link is up and leads to the cluster that the store is of.
    pub async fn online(&self) {
        let (mut met, mut authority) = (self.met_under.subscribe(), self.link.authorities());
        loop {
            self.link.up().await;
            if self.may_record() {
                return;
            }
            tokio::select! {
                _ = met.changed() => {}
                _ = authority.changed() => {}
            }
        }
    }

    /// The cluster that the store is of. Under the same CA, nothing need wait for more proof.
    pub(super) async fn known_cluster(&self) -> Option<Cluster> {
        let stored = self.catalog.store.load(NAME).await;
        let known: Option<Cluster> = stored.and_then(|c| serde_json::from_slice(&c.header).ok());
        self.met_under.send_replace(known.as_ref().map(|known| known.authority.clone()));
        known
    }

    /// Finds out which cluster the link leads to, and again whenever its CA changes.
    pub(super) async fn follow_cluster(&self, mut known: Option<Cluster>) {
        let (store, mut authorities) = (&self.catalog.store, self.link.authorities());
        let mut losses = store.losses();
        loop {
            let mut cluster = self.meet_cluster().await;
            if known.as_ref().is_some_and(|known| cluster.is_other_than(known)) {
                self.leave_cluster().await;
            }
            cluster.service_uid = cluster.service_uid.or(known.clone().and_then(|k| k.service_uid));
            let header = serde_json::to_vec(&cluster).unwrap_or_default();
            let save = || store.replace(NAME, header.clone().into(), Vec::new());
            if known.replace(cluster.clone()).as_ref() != Some(&cluster) {
                save();
            }
            self.met_under.send_replace(Some(cluster.authority.clone()));
            while *self.link.authority() == *cluster.authority {
                tokio::select! {
                    _ = authorities.changed() => {}
                    Ok(()) = losses.changed() => {}
                }
                if !store.holds(NAME) {
                    save();
                }
            }
        }
    }

    async fn meet_cluster(&self) -> Cluster {
        let mut backoff = Backoff::new(FIRST_DELAY, MAX_DELAY);
        let service = Resource::core("services", "default", "kubernetes").path();
        loop {
            self.link.up().await;
            let authority = self.link.authority().to_string();
            match upstream::uid(&self.link, &Proof::Node, &service).await {
                _ if *authority != *self.link.authority() => {}
                Ok(uid) => return Cluster { authority, service_uid: Some(uid) },
                Err(failure) if failure.is_verdict() => {
                    tracing::warn!(%failure, "cannot tell this cluster from another");
                    return Cluster { authority, service_uid: None };
                }
                Err(failure) => sleep(backoff.next_delay_after(failure.retry_after())).await,
            }
        }
    }

    async fn leave_cluster(&self) {
        let mut backoff = Backoff::new(FIRST_DELAY, MAX_DELAY);
        self.accepted.forget("");
        self.catalog.disown(true);
        self.events.clear();
        self.filters.forget_cluster(&self.settings.filters);
        loop {
            match self.catalog.store.set_aside("it is of another cluster").await {
                Ok(path) => break tracing::warn!(?path, "set aside the cache of another cluster"),
                Err(error) => tracing::warn!(%error, "cannot set aside another cluster's cache"),
            }
            sleep(backoff.next_delay()).await;
        }
        self.catalog.disown(false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn authorities_are_strangers_only_with_no_ca_in_common() {
        for (one, other, strangers) in [
            ("a", "a", false),
            ("a", "a,b", false),
            ("a,b", "b", false),
            ("", "b", false),
            ("a,b", "c", true),
        ] {
            assert_eq!(are_strangers(one, other), strangers, "{one} {other}");
            assert_eq!(are_strangers(other, one), strangers, "{other} {one}");
        }
    }

    #[test]
    fn a_cluster_is_another_only_when_both_marks_differ() {
        let cluster = |authority: &str, uid: Option<&str>| Cluster {
            authority: authority.into(),
            service_uid: uid.map(String::from),
        };
        for (authority, uid, other) in [
            ("ca", Some("uid"), false),
            ("new", Some("uid"), false),
            ("ca", Some("new"), false),
            ("new", None, false),
            ("new", Some("new"), true),
        ] {
            assert_eq!(cluster(authority, uid).is_other_than(&cluster("ca", Some("uid"))), other);
        }
    }
}
