//! When each member was last heard from, by the manager's own clock.
//!
//! A Lease's time is only compared with its last value, so a member's clock may be wrong.

use std::{
    cell::RefCell,
    collections::HashMap,
    time::{Duration, Instant},
};

use serde::Deserialize;

use crate::cache::{Cached, Source};

/// A member's Lease.
#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Heartbeat {
    pub metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Metadata {
    pub name: String,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    renew_time: Option<String>,
}

impl Cached for Heartbeat {
    const SOURCE: Source =
        Source::BuiltIn("/apis/coordination.k8s.io/v1/namespaces/karmada-cluster/leases");
}

/// Since when, by name. It starts empty whenever the controller does, so all get their full time.
#[derive(Default)]
pub struct Stopwatches(RefCell<HashMap<String, Instant>>);

impl Stopwatches {
    /// Starts one, unless it runs.
    pub fn read(&self, name: &str) -> Duration {
        self.0.borrow_mut().entry(name.into()).or_insert_with(Instant::now).elapsed()
    }

    /// Starts one anew, if it runs.
    pub fn reset(&self, name: &str) {
        if let Some(since) = self.0.borrow_mut().get_mut(name) {
            *since = Instant::now();
        }
    }

    pub fn forget(&self, name: &str) {
        self.0.borrow_mut().remove(name);
    }
}
