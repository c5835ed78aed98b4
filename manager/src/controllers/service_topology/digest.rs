//! Which slices YurtHub must be sent again, and when. No I/O.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, Instant},
};

use bothy_api::pools::Scope;
use serde_json::json;

use crate::{events::fingerprint, services::Fleet};

/// What YurtHub's filter reads of the pools.
#[derive(Default)]
pub struct Memberships {
    /// By node, a digest of each pool that lists it.
    pools: HashMap<String, Vec<u64>>,
    /// A YurtHub whose pool does not exist filters nothing, so that pool's coming concerns all.
    missing: u64,
}

impl Memberships {
    pub fn of(fleet: &Fleet) -> Self {
        let mut pools = HashMap::<_, Vec<_>>::new();
        for (pool, members) in &fleet.pools {
            let digest = fingerprint(&json!([pool, members]));
            members.iter().for_each(|node| pools.entry(node.clone()).or_default().push(digest));
        }
        Self { pools, missing: fingerprint(&json!(fleet.missing)) }
    }

    /// Differs whenever some YurtHub could make something else of endpoints on these nodes. It has
    /// whole pools, since a newcomer needs its neighbours' endpoints, and pods may move within one.
    pub fn digest<'a>(&self, scope: Scope, nodes: impl Iterator<Item = &'a str>) -> String {
        match scope {
            Scope::Node => "node".into(),
            Scope::Pool => {
                let pools = BTreeSet::from_iter(nodes.filter_map(|n| self.pools.get(n)).flatten());
                format!("pool-{:016x}", fingerprint(&json!([pools, self.missing])))
            }
        }
    }
}

/// `None` for a Service that is not confined.
pub type Digest = Option<String>;

/// The refresh of one slice, or of one Endpoints object.
#[derive(Default)]
pub struct Refresh {
    pending: Option<(Digest, Instant)>,
    /// Our last write, and the generation that it met. It outweighs what the watch shows, which may
    /// be behind, and so we do not fight an owner that strips annotations.
    written: Option<(Digest, Option<i64>)>,
    trigger: i64,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Rest,
    Wait(Instant),
    Write(Digest),
}

impl Refresh {
    /// A digest is written `delay` after it was first wanted, even if another is wanted by then. So
    /// every change is followed by a write that long after it, and churn postpones none.
    pub fn step(&mut self, seen: &Seen, wanted: Digest, delay: Duration, now: Instant) -> Step {
        let held = match &self.written {
            Some((digest, generation)) if *generation == seen.generation => digest.as_deref(),
            _ => seen.digest,
        };
        let pending = self.pending.take().into_iter().chain([(wanted, now + delay)]);
        self.pending = pending.into_iter().find(|(digest, _)| digest.as_deref() != held);
        match &self.pending {
            None => Step::Rest,
            Some((_, due)) if now < *due => Step::Wait(*due),
            Some((digest, _)) => Step::Write(digest.clone()),
        }
    }

    pub fn wrote(&mut self, digest: Digest, generation: Option<i64>) {
        (self.pending, self.written) = (None, Some((digest, generation)));
    }

    /// Unix seconds, as yurt-manager writes, but later than the object's and than our last.
    pub fn next_trigger(&mut self, seen: Option<&str>, now: i64) -> i64 {
        let last = seen.and_then(|text| text.parse().ok()).unwrap_or(0).max(self.trigger);
        self.trigger = now.max(last.saturating_add(1));
        self.trigger
    }
}

/// What the watch shows of an object.
pub struct Seen<'a> {
    pub digest: Option<&'a str>,
    pub generation: Option<i64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_changes_with_the_pools_of_its_endpoints_and_no_others() {
        let digest = |pools, nodes: &str| {
            Memberships::of(&Fleet::sketch(pools)).digest(Scope::Pool, nodes.split(','))
        };
        let before = digest("a=a1,a2 b=b1", "a1,x");
        for (pools, nodes, same) in [
            ("a=a1,a2 b=b1,b2 c=c1", "a1,x", true),
            ("a=a2,a1", "x,a2,a1,y", true),
            ("a=a1,a2,a3 b=b1", "a1,x", false),
            ("a=a1 b=b1,a2", "a1,x", false),
            ("a=a2 b=b1", "a1,x", false),
            ("a=a1,a2 b=b1,x", "a1,x", false),
            ("a=a1,a2 b=b1,a1", "a1,x", false),
            ("b=b1", "a1,x", false),
        ] {
            assert_eq!(digest(pools, nodes) == before, same, "{pools} with {nodes}");
        }
        let fleet = Fleet { missing: ["c".into()].into(), ..Fleet::sketch("a=a1,a2 b=b1") };
        assert_ne!(Memberships::of(&fleet).digest(Scope::Pool, ["a1"].into_iter()), before);
    }

    /// The writes to an object that shows `a` for ever, when each second wants one letter.
    fn writes(wanted: &str) -> String {
        let (mut refresh, start, mut writes) = (Refresh::default(), Instant::now(), Vec::new());
        let seen = Seen { digest: Some("a"), generation: Some(1) };
        for (second, letter) in (0..).zip(wanted.chars()) {
            let (now, wanted) = (start + Duration::from_secs(second), Some(letter.into()));
            let wanted = wanted.filter(|_| letter != '-');
            while let Step::Write(digest) =
                refresh.step(&seen, wanted.clone(), Duration::from_secs(2), now)
            {
                writes.push(format!("{second}{}", digest.as_deref().unwrap_or("-")));
                refresh.wrote(digest, seen.generation);
            }
        }
        writes.join(" ")
    }

    #[test]
    fn every_change_is_followed_by_a_write_and_nothing_else_is() {
        for (wanted, expected) in [
            ("aaaaaaaa", ""),
            ("bbbbbbbb", "2b"),
            ("a-------", "3-"),
            ("bccccccc", "2b 4c"),
            ("baaaaaaa", "2b 4a"),
            ("bcdefghi", "2b 4d 6f"),
        ] {
            assert_eq!(writes(wanted), expected, "{wanted}");
        }
    }

    #[test]
    fn no_two_triggers_are_the_same() {
        let mut refresh = Refresh::default();
        let seen = [(None, 50), (None, 50), (Some("60"), 50), (Some("soon"), 70)];
        assert_eq!(seen.map(|(seen, now)| refresh.next_trigger(seen, now)), [50, 51, 61, 70]);
    }

    #[test]
    fn an_object_that_its_owner_made_anew_gets_its_digest_back() {
        let (mut refresh, now) = (Refresh::default(), Instant::now());
        refresh.wrote(Some("a".into()), Some(1));
        let seen = Seen { digest: None, generation: Some(2) };
        let step = refresh.step(&seen, Some("a".into()), Duration::ZERO, now);
        assert_eq!(step, Step::Write(Some("a".into())));
    }
}
