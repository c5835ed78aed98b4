//! Which Works name an object, and which of them gets it.

use std::collections::{BTreeMap, BTreeSet};

use super::manifest::Target;

/// A Work that wants an object.
#[derive(Clone, Debug, Default)]
pub struct Claimant {
    pub uid: String,
    pub name: String,
    /// Seconds since the epoch.
    pub created: i64,
    pub suspended: bool,
    /// The object's key as this Work spells it.
    pub key: String,
    /// It has applied the object before.
    pub has_receipt: bool,
}

/// The Work that has the object keeps it; otherwise the oldest gets it. `named` is the Work that
/// the live object names. A suspended Work keeps what it has, but gains nothing.
pub fn winner<'a>(claimants: &'a [Claimant], named: Option<&str>) -> Option<&'a Claimant> {
    let is_named = |claimant: &Claimant| Some(claimant.name.as_str()) == named;
    let eligible = claimants.iter().filter(|c| !c.suspended || c.has_receipt || is_named(c));
    eligible.min_by_key(|c| (!is_named(c), !c.has_receipt, c.created, &c.name))
}

/// From objects to the UIDs of the Works that name them.
///
/// Only the member knows whether a kind has namespaces, so they come last and can be passed over.
#[derive(Default)]
pub struct Index(BTreeMap<String, BTreeMap<String, BTreeSet<String>>>);

impl Index {
    pub fn add(&mut self, target: &Target, uid: &str) {
        let namespaces = self.0.entry(stem(target)).or_default();
        namespaces.entry(target.namespace.clone()).or_default().insert(uid.into());
    }

    pub fn remove(&mut self, target: &Target, uid: &str) {
        let stem = stem(target);
        let Some(namespaces) = self.0.get_mut(&stem) else { return };
        let Some(uids) = namespaces.get_mut(&target.namespace) else { return };
        uids.remove(uid);
        if uids.is_empty() {
            namespaces.remove(&target.namespace);
        }
        if namespaces.is_empty() {
            self.0.remove(&stem);
        }
    }

    /// Each Work that names the object, with the namespace that it gives.
    pub fn find(&self, target: &Target, namespaced: bool) -> Vec<(&str, &str)> {
        let namespaces = self.0.get(&stem(target)).into_iter().flatten();
        namespaces
            .filter(|(namespace, _)| !namespaced || **namespace == target.namespace)
            .flat_map(|(namespace, uids)| uids.iter().map(|uid| (uid.as_str(), namespace.as_str())))
            .collect()
    }
}

fn stem(target: &Target) -> String {
    format!("{}/{}/{}", target.of.group(), target.of.kind, target.name)
}
