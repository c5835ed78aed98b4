//! Keeps the state of one cluster from being served, or uploaded, in another.
//!
//! CAs get replaced, and a node may not read `kube-system`. So a cluster counts as another only
//! when both its CA and the UID of its `kubernetes` Service differ.

use std::time::Duration;

use bothy_daemon::Backoff;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::Cache;
use crate::{request::Resource, upstream};

const NAME: &str = "cluster";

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

impl Cache {
    /// The cluster that the store is of. Under the same CA, nothing need wait for more proof.
    pub(super) async fn known_cluster(&self) -> Option<Cluster> {
        let stored = self.catalog.store.load(NAME).await;
        let known: Option<Cluster> = stored.and_then(|c| serde_json::from_slice(&c.header).ok());
        let same = known.as_ref().is_none_or(|known| known.authority == *self.link.authority());
        self.same_cluster.send_replace(same);
        known
    }

    pub(super) async fn identify_cluster(&self, known: Option<Cluster>) {
        let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(30));
        let service = Resource::core("services", "default", "kubernetes").path();
        let service_uid = loop {
            self.link.up().await;
            match upstream::uid(&self.link, &service).await {
                Ok(uid) => break Some(uid),
                Err(failure) if failure.is_verdict() => {
                    tracing::warn!(%failure, "cannot tell this cluster from another");
                    break None;
                }
                Err(failure) => sleep(backoff.next_delay_after(failure.retry_after())).await,
            }
        };
        let mut cluster = Cluster { authority: self.link.authority().to_string(), service_uid };
        if known.as_ref().is_some_and(|known| cluster.is_other_than(known)) {
            self.leave_cluster(backoff).await;
        }
        cluster.service_uid = cluster.service_uid.or(known.clone().and_then(|k| k.service_uid));
        let header = serde_json::to_vec(&cluster).unwrap_or_default();
        let (store, mut losses) = (&self.catalog.store, self.catalog.store.losses());
        if known != Some(cluster) {
            store.replace(NAME, header.clone().into(), Vec::new());
        }
        self.same_cluster.send_replace(true);
        while losses.changed().await.is_ok() {
            if !store.holds(NAME) {
                store.replace(NAME, header.clone().into(), Vec::new());
            }
        }
    }

    async fn leave_cluster(&self, mut backoff: Backoff) {
        self.catalog.disown(true);
        self.events.clear();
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
