//! Slows down a write that something else keeps undoing, since each crosses a node's link.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

/// How many writes in a row follow at once.
const PROMPT: u32 = 10;
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// A row ends when no write was needed for this long.
const CALM: Duration = Duration::from_mins(1);

/// Each row of writes, by what is written to.
#[derive(Default)]
pub struct Repairs(HashMap<String, Row>);

struct Row {
    /// A digest of what they were to bring about. Another begins a new row.
    goal: u64,
    writes: u32,
    next: Instant,
}

impl Repairs {
    /// How long this write has to wait, if at all.
    pub fn pause(&self, key: &str, goal: u64, now: Instant) -> Option<Duration> {
        let row = self.0.get(key).filter(|row| row.goal == goal && row.next > now)?;
        Some(row.next - now)
    }

    pub fn note(&mut self, key: &str, goal: u64, now: Instant) {
        self.0.retain(|_, row| now < row.next + CALM);
        let earlier = self.0.get(key).filter(|row| row.goal == goal);
        let writes = earlier.map_or(1, |row| row.writes.saturating_add(1));
        let seconds = writes.checked_sub(PROMPT).map_or(0, |more| 2u64.saturating_pow(more));
        let next = now + Duration::from_secs(seconds).min(LONGEST_PAUSE);
        self.0.insert(key.into(), Row { goal, writes, next });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_until_the_goal_changes_or_there_is_calm() {
        let (mut repairs, mut now) = (Repairs::default(), Instant::now());
        let pauses = Vec::from_iter((0..100).map(|_| {
            let pause = repairs.pause("a", 1, now).unwrap_or_default();
            now += pause;
            repairs.note("a", 1, now);
            pause.as_secs()
        }));
        assert_eq!(pauses, [&[0; 10][..], &[1, 2, 4, 8, 16, 32], &[60; 84]].concat());
        assert_eq!([repairs.pause("a", 2, now), repairs.pause("b", 1, now)], [None; 2]);
        now += LONGEST_PAUSE + CALM;
        repairs.note("a", 1, now);
        assert_eq!(repairs.pause("a", 1, now), None);
    }
}
