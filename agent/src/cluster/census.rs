//! Keeps the inventory current, by paged lists and watches.

use std::{future::pending, pin::pin, time::Duration};

use bothy_daemon::lock;
use futures::TryStreamExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};

use super::{
    Cluster, Complaint, Term,
    inventory::{Inventory, Tally},
};
use crate::works::rest::{Change, Detail, Error, Result};

const NODES: &str = "/api/v1/nodes?";
/// A pod that finishes leaves this selection, which a watch reports as its deletion.
const PODS: &str = "/api/v1/pods?fieldSelector=status.phase!%3DSucceeded,status.phase!%3DFailed&";
const WATCH_SPAN: Duration = Duration::from_secs(300);

pub async fn run(cluster: &Cluster, term: &Term) {
    if cluster.settings.summaries {
        // A control plane without the kind Cluster has no use for any of this.
        term.registered().await;
        let nodes = Census { cluster, term, path: NODES, slot: |all| &mut all.nodes };
        let pods = Census { cluster, term, path: PODS, slot: |all| &mut all.pods };
        tokio::join!(nodes.follow("nodes"), pods.follow("pods"));
    }
    pending().await
}

struct Census<'a, T> {
    cluster: &'a Cluster,
    term: &'a Term,
    path: &'static str,
    slot: fn(&mut Inventory) -> &mut Option<T>,
}

impl<T: Tally> Census<'_, T> {
    async fn follow(&self, kind: &str) {
        let (mut backoff, mut complaint) = (self.cluster.backoff(), Complaint::default());
        let mut cursor = None;
        loop {
            let (began, mut asked) = (Instant::now(), None);
            if let Err(error) = self.session(&mut cursor).await {
                if error.code != 410 {
                    complaint.say(format!(
                        "cannot follow the member's {kind}; keeping the last sums: {error}"
                    ));
                }
                // A member that was down may have been restored, and our cursor be in its future.
                (cursor, asked) = (None, error.retry_after);
            }
            if cursor.is_some() && began.elapsed() > self.cluster.settings.period {
                backoff.reset();
                complaint.clear();
            }
            sleep(backoff.next_delay_after(asked)).await;
        }
    }

    async fn session(&self, cursor: &mut Option<String>) -> Result<()> {
        let cursor = match cursor {
            Some(cursor) => cursor,
            None => cursor.insert(self.list().await?),
        };
        let mut events = pin!(self.cluster.member.watch(self.path, cursor, WATCH_SPAN).await?);
        while let Some(event) = events.try_next().await? {
            let (text, mut inventory) = (event.object.get(), lock(&self.term.inventory));
            let tally = (self.slot)(&mut inventory).as_mut();
            let tally = tally.ok_or_else(|| Error::other("an event came before the listing"))?;
            match event.change {
                Change::Added | Change::Modified => tally.set(serde_json::from_str(text)?),
                Change::Deleted => tally.remove(&serde_json::from_str(text)?),
                Change::Bookmark | Change::Error => {}
            }
            *cursor = serde_json::from_str::<Versioned>(text)?.metadata.resource_version;
        }
        Ok(())
    }

    /// The old tally serves until the new one is whole.
    async fn list(&self) -> Result<String> {
        let mut tally = T::default();
        let each = |item: &RawValue| {
            tally.set(serde_json::from_str(item.get())?);
            Ok(())
        };
        let cursor = self.cluster.member.list(self.path, Detail::Whole, each).await?;
        if (self.slot)(&mut lock(&self.term.inventory)).replace(tally).is_none() {
            self.term.wake.notify_one();
        }
        Ok(cursor)
    }
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}
