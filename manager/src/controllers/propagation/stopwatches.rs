//! How long something has been so. Only this manager's clock counts, so a restart gives the full time again.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use bothy_daemon::lock;

/// By a binding's key, and then by what is timed.
#[derive(Default)]
pub struct Stopwatches(Mutex<HashMap<String, HashMap<String, Instant>>>);

/// Those of one binding, for one pass. What the pass does not ask for is stopped.
pub struct Laps<'a> {
    all: &'a Stopwatches,
    key: &'a str,
    old: HashMap<String, Instant>,
    new: HashMap<String, Instant>,
    /// Until the next of them is up.
    pub soonest: Option<Duration>,
}

impl Stopwatches {
    pub fn of<'a>(&'a self, key: &'a str) -> Laps<'a> {
        let old = lock(&self.0).remove(key).unwrap_or_default();
        Laps { all: self, key, old, new: HashMap::new(), soonest: None }
    }

    pub fn is_running(&self, key: &str) -> bool {
        lock(&self.0).contains_key(key)
    }

    pub fn forget(&self, key: &str) {
        lock(&self.0).remove(key);
    }
}

impl Laps<'_> {
    /// Whether every pass for `span` has asked this.
    pub fn has_lasted(&mut self, what: String, span: Duration) -> bool {
        let since = self.old.get(&what).copied().unwrap_or_else(Instant::now);
        self.new.insert(what, since);
        self.is_up(span.saturating_sub(since.elapsed()))
    }

    /// Whether nothing is `left`. Otherwise it notes when to look again.
    pub fn is_up(&mut self, left: Duration) -> bool {
        if !left.is_zero() {
            self.soonest = Some(self.soonest.map_or(left, |other| other.min(left)));
        }
        left.is_zero()
    }
}

impl Drop for Laps<'_> {
    fn drop(&mut self) {
        if !self.new.is_empty() {
            lock(&self.all.0).insert(self.key.into(), std::mem::take(&mut self.new));
        }
    }
}
