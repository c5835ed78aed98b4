//! A view: the replica of one list query, which a feed keeps current and clients read.

mod feed;
mod fetch;
mod key;
mod registry;
mod replica;
mod saved;

use std::{
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use bothy_daemon::lock;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub(crate) use fetch::{Gathered, latest_version};
pub(crate) use key::ViewKey;
pub(crate) use registry::{Lease, Views};
pub(crate) use replica::{Change, Changes, Expired, Listing, Position, Replica, item_key};
pub(crate) use saved::Saved;

use crate::request::Proof;

/// A view that is in memory.
pub(crate) struct View {
    pub key: ViewKey,
    pub name: String,
    /// That of the latest caller, whose token is the likeliest to be current.
    proof: Mutex<Proof>,
    state: Mutex<State>,
    changed: watch::Sender<()>,
    /// How many leases there are.
    users: watch::Sender<usize>,
    /// Cancelled when the view may no longer answer, as when it is evicted or refused.
    pub ended: CancellationToken,
}

#[derive(Default)]
pub(crate) struct State {
    pub phase: Phase,
    /// Whether it is live by way of a neighbour.
    pub led: bool,
    /// Absent until a list is complete.
    pub replica: Option<Replica>,
    /// Counts the replicas that did not follow from the one before. Their watchers must relist.
    pub epoch: u64,
    /// The latest version that upstream is known to have reached, if that is past the cursor.
    pub latest: u64,
    /// The version from which a watch was last refused as too old.
    pub expired: Option<u64>,
    essential: bool,
    /// The budget had no room for it.
    unfit: bool,
    /// The cursor that the store has.
    saved: u64,
}

/// What the feed is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Reading the store.
    #[default]
    Loading,
    /// Waiting for the link, or catching up.
    Syncing,
    /// Following upstream.
    Live,
    /// Upstream has asked for this long a pause.
    Throttled(Duration),
    /// The last attempt failed, for this reason.
    Failing(String),
}

impl View {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn proof(&self) -> Proof {
        lock(&self.proof).clone()
    }

    /// Hears of every later change of the state.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Resolves once the state is as `wanted`.
    pub async fn until(&self, wanted: impl Fn(&State) -> bool) {
        let mut changes = self.changes();
        while !wanted(&self.state()) && changes.changed().await.is_ok() {}
    }

    /// Resolves once the cursor is at `version` or past it.
    pub async fn reached(&self, version: u64) {
        self.until(|state| state.replica.as_ref().is_some_and(|it| it.cursor >= version)).await;
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.send_replace(());
        result
    }

    /// Whether kubelet or kube-proxy reads it, and the budget had no room for it.
    pub fn is_essential_and_unfit(&self) -> bool {
        let state = self.state();
        state.essential && state.unfit
    }

    pub fn cursor(&self) -> Option<u64> {
        self.state().replica.as_ref().map(|replica| replica.cursor)
    }

    /// Notes a version that upstream has reached.
    pub fn saw(&self, version: u64) {
        self.change(|state| state.latest = state.latest.max(version));
    }
}
