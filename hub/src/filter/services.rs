//! What Services say about their endpoints. No I/O.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use bothy_api::pools::Scope;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Service {
    pub scope: Option<Scope>,
    pub publishes_unready: bool,
}

/// The Services that are not plain, by `namespace/name`.
///
/// Each change makes a copy, since watches hold on to the state that their clients were shown.
/// Copies share the shards that did not change, which makes them cheap to take and to compare.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Services {
    pub digest: u64,
    shards: BTreeMap<u8, Arc<BTreeMap<String, Service>>>,
}

impl Services {
    pub fn get(&self, key: &str) -> Service {
        let found = self.shards.get(&shard_of(key)).and_then(|shard| shard.get(key));
        found.copied().unwrap_or_default()
    }

    pub fn set(&mut self, key: String, service: Service) {
        let (old, number) = (self.get(&key), shard_of(&key));
        if old == service {
            return;
        }
        self.digest ^= digest(&key, old) ^ digest(&key, service);
        let shard = Arc::make_mut(self.shards.entry(number).or_default());
        if service != Service::default() {
            shard.insert(key, service);
        } else if shard.remove(&key).is_some() && shard.is_empty() {
            self.shards.remove(&number);
        }
    }

    /// The keys of those that are not the same in `other`.
    pub fn unlike<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let mut keys = BTreeSet::new();
        for (these, those) in [(self, other), (other, self)] {
            for (number, shard) in &these.shards {
                let twin = those.shards.get(number);
                if twin.is_none_or(|twin| !Arc::ptr_eq(shard, twin)) {
                    let differs = |(key, it): &(_, _)| twin.and_then(|t| t.get(*key)) != Some(*it);
                    keys.extend(
                        shard.iter().filter(differs).map(|(key, _): (&String, _)| key.as_str()),
                    );
                }
            }
        }
        keys
    }
}

fn shard_of(key: &str) -> u8 {
    key.bytes().fold(0, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte))
}

fn digest(key: &str, service: Service) -> u64 {
    let mut sum = DefaultHasher::new();
    (key, service).hash(&mut sum);
    if service == Service::default() { 0 } else { sum.finish() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_know_how_they_differ_and_equal_contents_are_equal_however_they_came_about() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut services, mut model) = (Services::default(), BTreeMap::new());
        for _ in 0..60 {
            let (before, model_before) = (services.clone(), model.clone());
            for _ in 0..rng.usize(..20) {
                let scope = [None, Some(Scope::Node), Some(Scope::Pool)][rng.usize(..3)];
                let key = format!("default/{}", rng.u16(..400));
                services.set(key.clone(), Service { scope, publishes_unready: false });
                model.insert(key, scope);
            }
            let was = |key: &str| model_before.get(key).copied().flatten();
            let changed = model.iter().filter(|(key, scope)| was(key) != **scope);
            let changed: BTreeSet<_> = changed.map(|(key, _)| key.as_str()).collect();
            assert_eq!(services.unlike(&before), changed);
            assert_eq!(services.digest == before.digest, changed.is_empty());

            let mut fresh = Services::default();
            for (key, scope) in &model {
                assert_eq!(services.get(key).scope, *scope);
                fresh.set(key.clone(), Service { scope: *scope, publishes_unready: false });
            }
            assert_eq!(fresh, services);
        }
    }
}
