//! Keys that wait for a worker. Each waits once, and no two workers have the same one.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    future::pending,
    sync::Mutex,
    time::Duration,
};

use bothy_daemon::lock;
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until},
};

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    filled: Notify,
}

#[derive(Default)]
struct State {
    /// May hold keys that are no longer wanted, or are taken. Those are skipped.
    line: VecDeque<String>,
    wanted: HashSet<String>,
    taken: HashSet<String>,
    timers: BTreeSet<(Instant, String)>,
    due: HashMap<String, Instant>,
}

impl Queue {
    pub fn push(&self, key: &str) {
        lock(&self.state).push(key);
        self.filled.notify_waiters();
    }

    /// Puts it ahead of the others.
    pub fn push_first(&self, key: &str) {
        lock(&self.state).push_first(key);
        self.filled.notify_waiters();
    }

    /// Pushes it after `delay`, unless a worker takes it before.
    pub fn push_after(&self, key: &str, delay: Duration) {
        if let Some(at) = Instant::now().checked_add(delay) {
            lock(&self.state).push_at(key, at);
            self.filled.notify_waiters();
        }
    }

    /// The next key, which is nobody else's until [`Self::done`].
    pub async fn take(&self) -> String {
        loop {
            let filled = self.filled.notified();
            let next = match lock(&self.state).take(Instant::now()) {
                Ok(key) => return key,
                Err(next) => next,
            };
            let timer = async {
                match next {
                    Some(at) => sleep_until(at).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                () = filled => {}
                () = timer => {}
            }
        }
    }

    pub fn done(&self, key: &str) {
        lock(&self.state).done(key);
        self.filled.notify_waiters();
    }
}

impl State {
    fn push(&mut self, key: &str) {
        if self.wanted.insert(key.into()) && !self.taken.contains(key) {
            self.line.push_back(key.into());
        }
    }

    fn push_first(&mut self, key: &str) {
        self.wanted.insert(key.into());
        self.line.push_front(key.into());
    }

    fn push_at(&mut self, key: &str, at: Instant) {
        let at = self.cancel(key).map_or(at, |other| other.min(at));
        self.due.insert(key.into(), at);
        self.timers.insert((at, key.into()));
    }

    fn cancel(&mut self, key: &str) -> Option<Instant> {
        let (key, at) = self.due.remove_entry(key)?;
        self.timers.remove(&(at, key));
        Some(at)
    }

    /// A key, or else when the next is due.
    fn take(&mut self, now: Instant) -> Result<String, Option<Instant>> {
        while let Some((_, key)) = self.timers.first().filter(|(at, _)| *at <= now).cloned() {
            self.cancel(&key);
            self.push(&key);
        }
        while let Some(key) = self.line.pop_front() {
            if !self.taken.contains(&key) && self.wanted.remove(&key) {
                self.cancel(&key);
                self.taken.insert(key.clone());
                return Ok(key);
            }
        }
        Err(self.timers.first().map(|(at, _)| *at))
    }

    fn done(&mut self, key: &str) {
        self.taken.remove(key);
        if self.wanted.contains(key) {
            self.line.push_back(key.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(state: &mut State, now: Instant) -> Vec<String> {
        std::iter::from_fn(|| state.take(now).ok()).collect()
    }

    #[test]
    fn a_key_waits_once_and_comes_again_only_after_its_worker_is_done() {
        let (mut state, now) = (State::default(), Instant::now());
        ["a", "b", "a", "c"].iter().for_each(|key| state.push(key));
        state.push_first("c");
        assert_eq!(drain(&mut state, now), ["c", "a", "b"]);
        state.push("a");
        state.push_first("b");
        assert!(drain(&mut state, now).is_empty());
        ["a", "b", "c"].iter().for_each(|key| state.done(key));
        assert_eq!(drain(&mut state, now), ["a", "b"]);
    }

    #[test]
    fn the_earliest_timer_counts_and_a_turn_cancels_it() {
        let (mut state, now) = (State::default(), Instant::now());
        let after = |seconds| now + Duration::from_secs(seconds);
        for (key, seconds) in [("a", 5), ("a", 2), ("a", 9), ("b", 1)] {
            state.push_at(key, after(seconds));
        }
        state.push("b");
        assert_eq!(drain(&mut state, now), ["b"]);
        assert_eq!(state.take(now), Err(Some(after(2))));
        assert_eq!(drain(&mut state, after(2)), ["a"]);
        assert_eq!(state.take(after(2)), Err(None));
    }
}
