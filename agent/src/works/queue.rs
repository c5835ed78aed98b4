//! Which Works are due, with backoff. A Work is handed to one taker at a time.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Mutex,
    time::Duration,
};

use bothy_daemon::{Backoff, lock};
use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::Limiter;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// Repairs that follow each other closer than this count as a fight with another writer.
const CALM: Duration = Duration::from_secs(10);
const LONGEST_TRUCE: Duration = Duration::from_secs(5);

/// What comes after a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Rest,
    /// Try again with backoff, and no sooner than the server asked.
    Retry(Option<Duration>),
    /// Try again with backoff, but within this time.
    RetryWithin(Duration),
}

/// How failures are retried.
#[derive(Clone, Debug)]
pub struct Retries {
    /// For each Work.
    pub backoff: Backoff,
    /// For all together.
    pub limit: Limiter,
}

impl Default for Retries {
    fn default() -> Self {
        Self { backoff: Backoff::new(FIRST_RETRY, LAST_RETRY), limit: Limiter::default() }
    }
}

struct Slot {
    due: Option<Instant>,
    taken: bool,
    failing: bool,
    drifted: bool,
    retries: Backoff,
    truces: Backoff,
    truce_ends: Option<Instant>,
}

impl Slot {
    fn new(retries: &Retries) -> Self {
        Self {
            due: None,
            taken: false,
            failing: false,
            drifted: false,
            retries: retries.backoff.clone(),
            truces: Backoff::new(Duration::from_millis(10), LONGEST_TRUCE),
            truce_ends: None,
        }
    }
}

#[derive(Default)]
struct Schedule {
    retries: Retries,
    /// Boxed, since up to half of the table is empty.
    slots: HashMap<String, Box<Slot>>,
    /// The slots that are due and not taken.
    order: BTreeSet<(Instant, String)>,
}

impl Schedule {
    fn add(&mut self, uid: &str, at: Instant) {
        let slot = self.slots.entry(uid.into()).or_insert_with(|| Slot::new(&self.retries).into());
        if let Some(due) = slot.due {
            self.order.remove(&(due, uid.into()));
        }
        let due = slot.due.map_or(at, |due| due.min(at));
        slot.due = Some(due);
        if !slot.taken {
            self.order.insert((due, uid.into()));
        }
    }

    fn take(&mut self, now: Instant) -> Option<String> {
        self.order.first().filter(|(due, _)| *due <= now)?;
        let (_, uid) = self.order.pop_first()?;
        let slot = self.slots.get_mut(&uid)?;
        (slot.due, slot.taken) = (None, true);
        Some(uid)
    }

    fn repaired(&mut self, uid: &str, now: Instant) {
        let Some(slot) = self.slots.get_mut(uid).filter(|slot| slot.taken) else { return };
        if slot.truce_ends.is_some_and(|end| now > end + CALM) {
            slot.truces.reset();
        }
        let end = now + slot.truces.next_delay();
        slot.truce_ends = Some(end);
        slot.due = slot.due.map(|due| due.max(end));
    }

    fn add_drifted(&mut self, uid: &str, now: Instant) {
        let truce = self.slots.get(uid).and_then(|slot| slot.truce_ends);
        self.add(uid, truce.map_or(now, |end| end.max(now)));
        if let Some(slot) = self.slots.get_mut(uid) {
            slot.drifted = true;
        }
    }

    fn finish(&mut self, uid: &str, next: Next, now: Instant) {
        let Some(slot) = self.slots.get_mut(uid) else { return };
        slot.taken = false;
        let retry = match next {
            Next::Rest => None,
            Next::Retry(asked) => {
                // A turn that is due anyway would waste its token.
                let turn = slot.due.unwrap_or_else(|| self.retries.limit.reserve(now));
                Some(turn.max(now + slot.retries.next_delay_after(asked)))
            }
            Next::RetryWithin(limit) => Some(now + slot.retries.next_delay().min(limit)),
        };
        slot.failing = retry.is_some();
        if !slot.failing {
            slot.retries.reset();
        }
        if let Some(at) = retry.or(slot.due) {
            self.add(uid, at);
        } else if slot.truce_ends.is_none() && !slot.drifted {
            // It says nothing that a new one would not.
            self.slots.remove(uid);
        }
    }
}

#[derive(Default)]
pub struct Queue {
    schedule: Mutex<Schedule>,
    changed: Notify,
}

impl Queue {
    pub fn new(retries: Retries) -> Self {
        Self {
            schedule: Mutex::new(Schedule { retries, ..Schedule::default() }),
            ..Self::default()
        }
    }

    pub fn add(&self, uid: &str) {
        self.edit(|schedule| schedule.add(uid, Instant::now()));
    }

    /// Like `add`, but waits out a truce.
    pub fn add_drifted(&self, uid: &str) {
        self.edit(|schedule| schedule.add_drifted(uid, Instant::now()));
    }

    /// Whether the Work was added for drift since this was last asked.
    pub fn take_drift(&self, uid: &str) -> bool {
        let mut schedule = lock(&self.schedule);
        schedule.slots.get_mut(uid).is_some_and(|slot| std::mem::take(&mut slot.drifted))
    }

    /// Notes a repair by a Work's taker. If drift keeps coming back, the next waits ever longer.
    pub fn repaired(&self, uid: &str) {
        lock(&self.schedule).repaired(uid, Instant::now());
    }

    /// Cuts every backoff short, because the cause of the failures may have gone.
    pub fn retry_now(&self) {
        self.edit(|schedule| {
            let waiting = schedule.slots.iter().filter(|(_, slot)| slot.failing || slot.taken);
            for uid in waiting.map(|(uid, _)| uid.clone()).collect::<Vec<_>>() {
                schedule.add(&uid, Instant::now());
            }
        });
    }

    /// A Work that is due. The taker must `finish` or `forget` it.
    pub fn take(&self) -> Option<String> {
        lock(&self.schedule).take(Instant::now())
    }

    pub fn finish(&self, uid: &str, next: Next) {
        self.edit(|schedule| schedule.finish(uid, next, Instant::now()));
    }

    /// Finishes with a Work that no longer exists.
    pub fn forget(&self, uid: &str) {
        lock(&self.schedule).slots.remove(uid);
    }

    /// Resolves once a Work is due. For one waiter at a time.
    pub async fn due(&self) {
        loop {
            let first = lock(&self.schedule).order.first().map(|(due, _)| *due);
            match first {
                Some(due) if due <= Instant::now() => return,
                Some(due) => drop(timeout_at(due, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    fn edit(&self, edit: impl FnOnce(&mut Schedule)) {
        edit(&mut lock(&self.schedule));
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes the one Work as soon as it is due, and returns how long that took.
    fn wait(schedule: &mut Schedule, now: &mut Instant) -> Duration {
        let (due, _) = schedule.order.first().cloned().unwrap();
        assert_eq!(schedule.take(due - Duration::from_nanos(1)), None);
        assert!(schedule.take(due).is_some());
        due - std::mem::replace(now, due)
    }

    #[test]
    fn a_work_added_during_its_turn_gets_one_more_afterwards() {
        let (mut schedule, now) = (Schedule::default(), Instant::now());
        schedule.add("a", now);
        assert_eq!(schedule.take(now).unwrap(), "a");
        schedule.add("a", now);
        schedule.add("a", now);
        assert_eq!(schedule.take(now), None);
        schedule.finish("a", Next::Rest, now);
        assert_eq!(schedule.take(now).unwrap(), "a");
        schedule.finish("a", Next::Rest, now);
        assert!(schedule.order.is_empty() && schedule.slots.is_empty());
    }

    #[test]
    fn retries_back_off_within_their_limits() {
        let (mut schedule, mut now) = (Schedule::default(), Instant::now());
        schedule.add("a", now);
        schedule.take(now);
        let mut after = |next| {
            schedule.finish("a", next, now);
            wait(&mut schedule, &mut now)
        };
        let minute = Duration::from_secs(60);
        assert!(after(Next::Retry(None)) <= FIRST_RETRY);
        let longest = (0..20).map(|_| after(Next::Retry(None))).max().unwrap();
        assert!((LAST_RETRY / 2..=LAST_RETRY).contains(&longest));
        assert!(after(Next::Retry(Some(minute))) > minute);
        assert_eq!(after(Next::RetryWithin(FIRST_RETRY)), FIRST_RETRY);
    }

    #[test]
    fn retries_keep_to_the_chosen_delay_and_share_one_rate() {
        let second = Duration::from_secs(1);
        let retries =
            Retries { backoff: Backoff::new(second, second), limit: Limiter::new(0.1, 1) };
        let (mut schedule, now) = (Schedule { retries, ..Schedule::default() }, Instant::now());
        for uid in ["a", "b", "c"] {
            schedule.add(uid, now);
            schedule.take(now);
            schedule.finish(uid, Next::Retry(None), now);
        }
        let waits: Vec<_> = schedule.order.iter().map(|(due, _)| *due - now).collect();
        assert!((second / 2..=second).contains(&waits[0]));
        assert_eq!(waits[1..], [second * 10, second * 20]);
    }

    #[test]
    fn a_fight_slows_down_and_calm_ends_it() {
        let (mut schedule, mut now) = (Schedule::default(), Instant::now());
        schedule.add("a", now);
        schedule.take(now);
        let mut round = |pause| {
            now += pause;
            schedule.repaired("a", now);
            schedule.finish("a", Next::Rest, now);
            schedule.add_drifted("a", now);
            wait(&mut schedule, &mut now)
        };
        let longest = (0..20).map(|_| round(Duration::ZERO)).max().unwrap();
        assert!((LONGEST_TRUCE / 2..=LONGEST_TRUCE).contains(&longest));
        assert!(round(CALM * 2) < FIRST_RETRY);
    }
}
