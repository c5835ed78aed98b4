//! Tells the EndpointSlice reporter which Services the applied Works export.

use std::{collections::BTreeSet, time::Duration};

use bothy_api::{networking::EXPORT, work::APPLIED};
use tokio::{sync::watch, time::sleep};

use super::{conditions::find, entry::Entry, manifest::Target, state::State};

/// The namespaces and names of Services that have a ServiceExport, or whose Work is labelled for export.
pub type Exported = BTreeSet<(String, String)>;

const GROUP: &str = "multicluster.x-k8s.io";
const KIND: &str = "ServiceExport";
/// A burst of changes costs one look through the Works.
const PAUSE: Duration = Duration::from_millis(200);

/// The feed is empty until the Works are known: a store that is lost or behind must withdraw no report.
pub async fn run(state: &State, feed: &watch::Sender<Option<Exported>>) {
    let mut synced = state.synced.subscribe();
    loop {
        drop(synced.wait_for(|synced| *synced).await);
        sleep(PAUSE).await;
        if !*synced.borrow() {
            continue;
        }
        let now = Some(state.read(|replica| {
            replica
                .wanting(GROUP, KIND)
                .chain(replica.wanting("", "Service"))
                .flat_map(of)
                .collect()
        }));
        if *feed.borrow() != now {
            feed.send_replace(now);
        }
        state.edited.notified().await;
    }
}

pub fn of(entry: &Entry) -> impl Iterator<Item = (String, String)> {
    let is_export = |target: &&Target| match (target.of.group(), target.of.kind.as_str()) {
        (GROUP, KIND) => true,
        ("", "Service") => entry.work.has_label(EXPORT),
        _ => false,
    };
    let is_delivered = |target: &&Target| {
        let applied = find(entry.work.conditions(), APPLIED).is_some_and(|it| it.status == "True");
        entry.is_wanted() && (applied || entry.receipts.contains_key(&target.key()))
    };
    let exports = entry.targets.iter().filter(is_export).filter(is_delivered);
    exports.map(|target| (target.namespace.clone(), target.name.clone()))
}
