//! Open watches that must follow every change without listing again.

use std::collections::BTreeMap;

use bothy_tests::PATIENCE;
use tokio::time::timeout;

use super::Reading;
use crate::hub::support::{ENCODINGS, Event, Events, Object};

/// One watch, and what its client holds.
pub struct Watcher {
    pub reading: Reading,
    pub accept: &'static str,
    pub held: BTreeMap<String, Object>,
    /// The versions that it was told, from the first list's on. It would resume from the last.
    pub versions: Vec<String>,
    events: Events,
}

impl Watcher {
    /// Takes one event as an informer does. True for a bookmark.
    async fn step(&mut self, wanted: &[&str], forbidden: &[&str]) -> bool {
        let lines = self.reading.lines(self.held.values());
        let state = format!(
            "{} as {} has {lines:?}, and waits for {wanted:?}",
            self.reading.path, self.accept
        );
        let next = timeout(PATIENCE * 9 / 10, self.events.try_next()).await.expect(&state);
        let Event { change, object } = next.expect(&state).expect(&state);
        let line = self.reading.line(&object);
        assert!(
            !line.split(' ').any(|word| forbidden.contains(&word)),
            "{line} got through: {state}"
        );
        self.versions.push(object.version.clone());
        match (change.as_str(), self.held.remove(&object.name)) {
            ("BOOKMARK", None) => return true,
            ("DELETED", Some(_)) => return false,
            ("ADDED", None) => {}
            ("MODIFIED", Some(old)) => {
                assert_ne!(
                    old.version, object.version,
                    "client-go takes {line} for a resync: {state}"
                );
            }
            (_, old) => panic!("{change} {object:?} after {old:?}: {state}"),
        }
        assert!(object.kind.is_some(), "client-go cannot decode {object:?}");
        self.held.insert(object.name.clone(), object);
        false
    }
}

/// A watch of each reading in each encoding, which all come to the same lines.
pub struct Watchers {
    pub each: Vec<Watcher>,
    /// The values that no event may have.
    pub forbidden: &'static [&'static str],
}

impl Watchers {
    /// Opens them once lists give `first`.
    pub async fn start(readings: &[&Reading], first: &[impl AsRef<str>]) -> Self {
        let mut each = Vec::new();
        for &reading in readings {
            reading.comes_to(first).await;
            for accept in ENCODINGS {
                let (objects, version, events) = reading.stream(accept).await;
                let held = objects.into_iter().map(|it| (it.name.clone(), it)).collect();
                each.push(Watcher {
                    reading: reading.clone(),
                    accept,
                    held,
                    versions: vec![version],
                    events,
                });
            }
        }
        Self { each, forbidden: &[] }
    }

    /// Waits until each holds these lines, after a change of the watched objects.
    pub async fn see(&mut self, wanted: &[impl AsRef<str>]) {
        self.follow(wanted, false).await;
    }

    /// The same after a change of a filter's inputs, whose events must end with a bookmark.
    pub async fn are_told(&mut self, wanted: &[impl AsRef<str>]) {
        self.follow(wanted, true).await;
    }

    async fn follow(&mut self, wanted: &[impl AsRef<str>], to_bookmark: bool) {
        let wanted = Vec::from_iter(wanted.iter().map(AsRef::as_ref));
        for watcher in &mut self.each {
            let mut marked = false;
            while watcher.reading.lines(watcher.held.values()) != wanted || to_bookmark && !marked {
                marked = watcher.step(&wanted, self.forbidden).await;
            }
        }
    }
}
