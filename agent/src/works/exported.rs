//! Tells the EndpointSlice reporter which Services the applied Works export.

use std::{collections::BTreeSet, time::Duration};

use bothy_api::work::APPLIED;
use tokio::{sync::watch, time::sleep};

use super::{conditions::find, entry::Entry, manifest::Target, state::State};

/// The namespaces and names of ServiceExports.
pub type Exported = BTreeSet<(String, String)>;

const GROUP: &str = "multicluster.x-k8s.io";
const KIND: &str = "ServiceExport";
/// A burst of changes costs one look through the Works.
const PAUSE: Duration = Duration::from_millis(200);

pub async fn run(state: &State, feed: &watch::Sender<Exported>) {
    loop {
        let now: Exported =
            state.read(|replica| replica.wanting(GROUP, KIND).flat_map(of).collect());
        if *feed.borrow() != now {
            feed.send_replace(now);
        }
        state.edited.notified().await;
        sleep(PAUSE).await;
    }
}

pub fn of(entry: &Entry) -> impl Iterator<Item = (String, String)> {
    let is_export = |target: &&Target| target.of.kind == KIND && target.of.group() == GROUP;
    let is_delivered = |target: &&Target| {
        let applied = find(entry.work.conditions(), APPLIED).is_some_and(|it| it.status == "True");
        entry.is_wanted() && (applied || entry.receipts.contains_key(&target.key()))
    };
    let exports = entry.targets.iter().filter(is_export).filter(is_delivered);
    exports.map(|target| (target.namespace.clone(), target.name.clone()))
}
