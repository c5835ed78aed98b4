//! Which waiting Work gets a worker, so that slow passes leave room for the others.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use tokio::time::Instant;

/// A pass that takes longer, behind a webhook that hangs for example, gives up its worker.
pub const SLOW: Duration = Duration::from_secs(3);
/// Slow passes included, no more than this many run for each worker.
const OVERCOMMIT: usize = 8;
/// The lane of Works that need no script and no interpreter webhook.
const BUILT_IN: u64 = 0;

/// The order in which waiting Works get a worker.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Rank {
    Foundation,
    Changed,
    Drifted,
    Recheck,
    /// Last, since a script that loops or a webhook that hangs makes each retry slow.
    Failing,
}

struct Running {
    rank: Rank,
    lane: u64,
    began: Instant,
}

pub struct Turns {
    workers: usize,
    lanes: HashMap<u64, BTreeSet<(Rank, Instant, String)>>,
    running: HashMap<String, Running>,
}

impl Turns {
    pub fn new(workers: usize) -> Self {
        Self { workers, lanes: HashMap::new(), running: HashMap::new() }
    }

    pub fn waiting(&self) -> usize {
        self.lanes.values().map(BTreeSet::len).sum()
    }

    pub fn add(&mut self, uid: String, rank: Rank, lane: u64, now: Instant) {
        self.lanes.entry(lane).or_default().insert((rank, now, uid));
    }

    /// Moves the waiting Works to the lanes that they now belong in.
    pub fn regroup(&mut self, lane: impl Fn(&str) -> u64) {
        for (rank, since, uid) in std::mem::take(&mut self.lanes).into_values().flatten() {
            let lane = lane(&uid);
            self.add(uid, rank, lane, since);
        }
    }

    /// The next Work for which there is room. It counts as running until `finish`.
    pub fn start(&mut self, now: Instant) -> Option<String> {
        let heads = self.lanes.iter().filter_map(|(lane, works)| Some((works.first()?, *lane)));
        let (_, lane) = heads.filter(|(head, lane)| self.has_room(head.0, *lane, now)).min()?;
        let (rank, _, uid) = self.lanes.get_mut(&lane)?.pop_first()?;
        self.running.insert(uid.clone(), Running { rank, lane, began: now });
        Some(uid)
    }

    /// Returns when the turn began.
    pub fn finish(&mut self, uid: &str) -> Option<Instant> {
        self.running.remove(uid).map(|pass| pass.began)
    }

    fn has_room(&self, rank: Rank, lane: u64, now: Instant) -> bool {
        let all = || self.running.values();
        let brisk = || all().filter(|pass| now - pass.began < SLOW);
        let all_but_one = self.workers.saturating_sub(1).max(1);
        let (workers, overcommit) = match rank {
            Rank::Recheck | Rank::Failing => (all_but_one, OVERCOMMIT - 1),
            _ => (self.workers, OVERCOMMIT),
        };
        self.running.len() < self.workers.saturating_mul(overcommit)
            && brisk().count() < workers
            && (rank == Rank::Foundation || brisk().all(|pass| pass.rank != Rank::Foundation))
            // More would only queue for the same script, holding on to it after it is replaced.
            && (lane == BUILT_IN || all().filter(|pass| pass.lane == lane).count() < all_but_one)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sixty Works whose passes never end, once all that can start have.
    fn jammed(workers: usize, rank: Rank, lane: u64) -> (Turns, Instant) {
        let (mut turns, mut now) = (Turns::new(workers), Instant::now());
        (0..60).for_each(|n| turns.add(n.to_string(), rank, BUILT_IN, now));
        turns.regroup(|_| lane);
        for _ in 0..60 {
            now += SLOW;
            while turns.start(now).is_some() {}
        }
        (turns, now)
    }

    #[test]
    fn works_behind_one_script_leave_room_for_any_other_whatever_their_rank() {
        for workers in [1, 5] {
            for rank in [Rank::Changed, Rank::Drifted, Rank::Recheck, Rank::Failing] {
                let (mut turns, now) = jammed(workers, rank, 7);
                turns.add("other".into(), Rank::Failing, BUILT_IN, now);
                assert_eq!(turns.start(now).unwrap(), "other");
            }
        }
    }

    #[test]
    fn rechecks_and_retries_leave_room_for_drift() {
        for rank in [Rank::Recheck, Rank::Failing] {
            let (mut turns, now) = jammed(5, rank, BUILT_IN);
            turns.add("drifted".into(), Rank::Drifted, BUILT_IN, now);
            assert_eq!(turns.start(now).unwrap(), "drifted");

            let mut turns = Turns::new(5);
            (0..60).for_each(|n| turns.add(n.to_string(), rank, n, now));
            assert_eq!(std::iter::from_fn(|| turns.start(now)).count(), 4);
            turns.add("drifted".into(), Rank::Drifted, BUILT_IN, now);
            assert_eq!(turns.start(now).unwrap(), "drifted");
        }
    }
}
