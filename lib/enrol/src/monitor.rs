//! How a certificate stands, for a status, and a way to ask for its renewal.

use std::sync::{Arc, Mutex};

use bothy_daemon::lock;
use tokio::sync::Notify;

use crate::Certificate;

/// A window on a [`Renewal`](crate::Renewal). Clones share it.
#[derive(Clone, Default)]
pub struct Monitor(Arc<Shared>);

#[derive(Default)]
struct Shared {
    condition: Mutex<Condition>,
    demand: Notify,
}

/// What a renewal last found.
#[derive(Clone, Debug, Default)]
pub struct Condition {
    /// The one in use.
    pub certificate: Option<Certificate>,
    /// When it is to be renewed, in Unix seconds. None if someone else must.
    pub due: Option<i64>,
    /// How many this process has obtained.
    pub renewals: u64,
    /// What is wrong.
    pub problem: Option<String>,
}

impl Monitor {
    /// What the renewal last found.
    pub fn condition(&self) -> Condition {
        lock(&self.0.condition).clone()
    }

    /// Makes the certificate due now, if the agent renews it.
    pub fn renew(&self) {
        self.0.demand.notify_one();
    }

    pub(crate) fn show(&self, condition: Condition) {
        *lock(&self.0.condition) = condition;
    }

    pub(crate) async fn demanded(&self) {
        self.0.demand.notified().await;
    }
}
