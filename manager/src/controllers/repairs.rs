//! Slows down a write that is refused, or that something else keeps undoing.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// A row ends when no write was needed for this long.
const CALM: Duration = Duration::from_mins(1);

/// Each row of writes, by what is written to. `PROMPT` accepted ones in a row follow at once.
#[derive(Default)]
pub struct Repairs<const PROMPT: u32>(HashMap<String, Row>);

struct Row {
    /// A digest of what they were to bring about. Another begins a new row.
    goal: u64,
    writes: u32,
    next: Instant,
    refusal: Option<String>,
}

impl<const PROMPT: u32> Repairs<PROMPT> {
    /// How long this write has to wait, if at all.
    pub fn pause(&self, key: &str, goal: u64, now: Instant) -> Option<Duration> {
        let row = self.0.get(key).filter(|row| row.goal == goal && row.next > now)?;
        Some(row.next - now)
    }

    /// Why the last write failed, if it did.
    pub fn refusal(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.refusal.as_deref()
    }

    pub fn note(&mut self, key: &str, goal: u64, refusal: Option<String>, now: Instant) {
        self.0.retain(|_, row| now < row.next + CALM);
        let earlier = self.0.get(key).filter(|row| row.goal == goal);
        let writes = earlier.map_or(1, |row| row.writes.saturating_add(1));
        let late = writes.checked_sub(if refusal.is_some() { 1 } else { PROMPT });
        let pause = Duration::from_secs(late.map_or(0, |late| 2u64.saturating_pow(late)));
        self.0.insert(
            key.into(),
            Row { goal, writes, next: now + pause.min(LONGEST_PAUSE), refusal },
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_until_the_goal_changes_or_there_is_calm() {
        for (refusal, prompt) in [(None, 10), (Some("no"), 1)] {
            let (mut repairs, mut now) = (Repairs::<10>::default(), Instant::now());
            let pauses = Vec::from_iter((0..prompt + 90).map(|_| {
                let pause = repairs.pause("a", 1, now).unwrap_or_default();
                now += pause;
                repairs.note("a", 1, refusal.map(Into::into), now);
                pause.as_secs()
            }));
            assert_eq!(pauses, [&vec![0; prompt][..], &[1, 2, 4, 8, 16, 32], &[60; 84]].concat());
            assert_eq!(repairs.refusal("a"), refusal);
            assert_eq!([repairs.pause("a", 2, now), repairs.pause("b", 1, now)], [None; 2]);
            now += LONGEST_PAUSE + CALM;
            repairs.note("a", 1, None, now);
            assert_eq!(repairs.pause("a", 1, now), None);
        }
    }
}
