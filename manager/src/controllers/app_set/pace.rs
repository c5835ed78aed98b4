//! Slows down a write that is refused, or that something keeps undoing: each may restart pods.

use std::time::{Duration, Instant};

/// How many accepted writes in a row follow at once.
const PROMPT: u32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// A row of writes to one workload, all with the same aim.
pub struct Row {
    aim: u64,
    writes: u32,
    next: Instant,
    /// Why the last one failed.
    pub refusal: Option<String>,
}

impl Row {
    /// Another aim, or a minute of calm, begins a new row.
    pub fn after(earlier: Option<&Self>, aim: u64, refusal: Option<String>, now: Instant) -> Self {
        let earlier = earlier.filter(|row| row.aim == aim && !row.is_over(now));
        let writes = earlier.map_or(1, |row| row.writes.saturating_add(1));
        let late = writes.checked_sub(if refusal.is_some() { 1 } else { PROMPT });
        let pause = Duration::from_secs(late.map_or(0, |late| 2u64.saturating_pow(late)));
        Self { aim, writes, next: now + pause.min(LONGEST_PAUSE), refusal }
    }

    pub fn holds_back(&self, aim: u64, now: Instant) -> bool {
        self.aim == aim && now < self.next
    }

    pub fn is_over(&self, now: Instant) -> bool {
        now > self.next + LONGEST_PAUSE
    }
}
