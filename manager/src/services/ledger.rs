//! When a Service's faults are told: once they have lasted, when they spread or return, and again
//! before their Event expires. No I/O.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use crate::events::Repeat;

/// The longest pause between the reports of a fault that keeps spreading or returning.
const LONGEST_GAP: Duration = Duration::from_mins(5);
/// How many of a fault's subjects are followed. A thousand Services may each lack a thousand pools.
const FOLLOWED: usize = 50;
/// How many bytes of names a message holds.
const LISTED: usize = 400;

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub reason: &'static str,
    pub cause: String,
    /// The pools, nodes or keys that it concerns, if any.
    pub subjects: Vec<String>,
    /// How many more there are.
    further: usize,
    pub effect: &'static str,
    /// Whether it may pass by itself, as when pods are starting.
    pub may_pass: bool,
}

impl Fault {
    pub fn new(reason: &'static str, cause: impl Into<String>, effect: &'static str) -> Self {
        Self {
            reason,
            cause: cause.into(),
            subjects: Vec::new(),
            further: 0,
            effect,
            may_pass: false,
        }
    }

    /// `None` if it concerns nothing.
    pub fn of(self, subjects: impl IntoIterator<Item = impl Into<String>>) -> Option<Self> {
        let mut rest = subjects.into_iter().fuse();
        let subjects: Vec<_> = rest.by_ref().take(FOLLOWED).map(Into::into).collect();
        (!subjects.is_empty()).then_some(Self { subjects, further: rest.count(), ..self })
    }

    pub fn passing(self) -> Self {
        Self { may_pass: true, ..self }
    }

    pub fn message(&self) -> String {
        let (mut text, mut more) = (self.cause.clone(), self.further);
        for (shown, subject) in self.subjects.iter().enumerate() {
            if shown > 0 && text.len() + subject.len() > self.cause.len() + LISTED {
                more += self.subjects.len() - shown;
                break;
            }
            text.extend([if shown == 0 { ": " } else { ", " }, subject]);
        }
        if more > 0 {
            text += &format!(" and {more} more");
        }
        format!("{text}. {}", self.effect)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// How long a fault that may pass must last.
    pub delay: Duration,
    /// How often one that stays is told again.
    pub interval: Duration,
}

/// What is known of one Service's faults.
#[derive(Default)]
pub struct Ledger {
    /// By reason and cause.
    tracks: BTreeMap<(&'static str, String), Track>,
    reviewed: bool,
}

struct Track {
    /// When each subject will have lasted, and whether it has been told.
    subjects: BTreeMap<String, (Instant, bool)>,
    told: Option<Instant>,
    /// The pause that follows `told`, even if there is news.
    gap: Duration,
    repeat: Repeat,
}

impl Ledger {
    /// Takes the present faults. Returns those to tell, and when to look again.
    pub fn review(
        &mut self,
        faults: Vec<Fault>,
        pace: Pace,
        now: Instant,
    ) -> (Vec<(Fault, Repeat)>, Option<Instant>) {
        // What is there at the first look, an earlier process may have told.
        let repeat = if self.reviewed { Repeat::Always } else { Repeat::IfGone };
        self.reviewed = true;
        let mut absent = std::mem::take(&mut self.tracks);
        let (mut tell, mut looks) = (Vec::new(), Vec::new());
        for fault in faults {
            let key = (fault.reason, fault.cause.clone());
            let fresh = Track { subjects: BTreeMap::new(), told: None, gap: pace.delay, repeat };
            let mut track = absent.remove(&key).unwrap_or(fresh);
            tell.extend(track.follow(fault, pace, now));
            looks.extend(track.due(pace));
            self.tracks.insert(key, track);
        }
        for (key, mut track) in absent {
            if track.is_recent(now) {
                track.subjects.clear();
                self.tracks.insert(key, track);
            }
        }
        (tell, looks.into_iter().min())
    }
}

impl Track {
    fn follow(&mut self, mut fault: Fault, pace: Pace, now: Instant) -> Option<(Fault, Repeat)> {
        let delay = if fault.may_pass { pace.delay } else { Duration::ZERO };
        let whole = fault.subjects.is_empty().then(String::new);
        let state = |subject: &String| *self.subjects.get(subject).unwrap_or(&(now + delay, false));
        let present = fault.subjects.iter().chain(&whole);
        self.subjects = present.map(|subject| (subject.clone(), state(subject))).collect();
        self.due(pace).filter(|due| *due <= now)?;

        self.subjects.values_mut().for_each(|(ripe, told)| *told = *ripe <= now);
        fault.subjects.retain(|subject| self.subjects.get(subject).is_some_and(|(_, told)| *told));
        self.gap = if self.is_recent(now) { (2 * self.gap).min(LONGEST_GAP) } else { delay };
        self.told = Some(now);
        Some((fault, std::mem::replace(&mut self.repeat, Repeat::Always)))
    }

    fn due(&self, pace: Pace) -> Option<Instant> {
        let due = |&(ripe, told): &(Instant, bool)| match self.told {
            None => ripe,
            Some(last) if told => last + pace.interval,
            Some(last) => ripe.max(last + self.gap),
        };
        self.subjects.values().map(due).min()
    }

    fn is_recent(&self, now: Instant) -> bool {
        self.told.is_some_and(|told| now < told + 2 * LONGEST_GAP)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PACE: Pace = Pace { delay: Duration::from_secs(10), interval: Duration::from_secs(1500) };

    /// What is told in an hour, if the subjects change at these seconds and the ledger is looked at
    /// only then and when it asks. `!` marks what is sent even if the API server has the same.
    fn told(may_pass: bool, changes: &[(u64, &str)]) -> Vec<String> {
        let (start, mut ledger, mut told) = (Instant::now(), Ledger::default(), Vec::new());
        let (mut subjects, mut look) = ("", None);
        for second in 0..3600 {
            let now = start + Duration::from_secs(second);
            let change = changes.iter().find(|(at, _)| *at == second);
            if change.is_none() && look != Some(now) {
                continue;
            }
            subjects = change.map_or(subjects, |(_, subjects)| subjects);
            let fault = Fault { may_pass, ..Fault::new("Odd", "", "") }.of(subjects.chars());
            let (tell, next) = ledger.review(Vec::from_iter(fault), PACE, now);
            told.extend(tell.iter().map(|(fault, repeat)| {
                let mark = if *repeat == Repeat::Always { "!" } else { "" };
                format!("{second} {}{mark}", fault.subjects.concat())
            }));
            look = next;
        }
        told
    }

    #[test]
    fn a_fault_is_told_when_it_has_lasted_spreads_or_returns_and_before_it_expires() {
        for (may_pass, changes, expected) in [
            (false, &[(0, "a")][..], "0 a, 1500 a!, 3000 a!"),
            (false, &[(0, "a"), (1, ""), (2, "a"), (3, "")], "0 a, 2 a!"),
            (false, &[(0, ""), (5, "a"), (6, "")], "5 a!"),
            (true, &[(0, "ab"), (9, "")], ""),
            (true, &[(0, "a"), (8, "b"), (16, "c"), (24, "a"), (32, "")], ""),
            (true, &[(0, "abc"), (5, "ab"), (50, "a"), (2000, "")], "10 ab, 1510 a!"),
            (true, &[(0, "a"), (5, "ab"), (99, "")], "10 a, 20 ab!"),
            (true, &[(0, "a"), (20, ""), (30, "a"), (99, "")], "10 a, 40 a!"),
        ] {
            assert_eq!(told(may_pass, changes).join(", "), expected, "{changes:?}");
        }
    }

    #[test]
    fn a_fault_that_flaps_is_told_ever_more_seldom() {
        let changes = Vec::from_iter((0..240).map(|n| (n * 15, ["ab", "a"][n as usize % 2])));
        let told = told(true, &changes);
        assert!((10..=17).contains(&told.len()), "{told:?}");
    }

    #[test]
    fn a_message_keeps_its_effect_however_many_it_concerns() {
        let message = |count| {
            let pools = (0..count).map(|n| format!("pool-{n:03}"));
            Fault::new("Odd", "Empty", "It fails").of(pools).unwrap().message()
        };
        assert_eq!(message(2), "Empty: pool-000, pool-001. It fails");
        assert!(message(1000).ends_with("pool-039 and 960 more. It fails"), "{}", message(1000));
    }
}
