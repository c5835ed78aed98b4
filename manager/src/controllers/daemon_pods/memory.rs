//! What is remembered of a DaemonSet between passes. Losing it only makes waits begin again.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    mem::take,
    time::Duration,
};

use tokio::time::Instant;

use super::{heartbeats::Heartbeats, spot::Wait};

#[derive(Default)]
pub struct Memory {
    /// The UID and the generation that `hash` was read for.
    pub read_for: (String, i64),
    pub hash: String,
    /// The UIDs of pods that the cache may not yet show as deleted.
    pub deleted: HashSet<String>,
    /// Whether a rolling update has begun, and a node has yet to pass.
    pub is_rolling: bool,
    pub heartbeats: Heartbeats,
    pub waits: Waits,
}

/// When each node's wait began. No node's clock has a say in it.
#[derive(Default)]
pub struct Waits {
    earlier: HashMap<(String, Wait), Instant>,
    asked: RefCell<HashMap<(String, Wait), Instant>>,
}

impl Waits {
    pub fn elapsed(&self, node: &str, wait: Wait) -> Duration {
        let key = (node.to_owned(), wait);
        let since = self.earlier.get(&key).copied().unwrap_or_else(Instant::now);
        self.asked.borrow_mut().insert(key, since);
        since.elapsed()
    }

    /// Ends the waits that this pass did not ask about. True if any go on.
    pub fn end_pass(&mut self) -> bool {
        self.earlier = take(self.asked.get_mut());
        !self.earlier.is_empty()
    }
}
