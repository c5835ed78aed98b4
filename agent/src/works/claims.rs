//! Which Works name an object, and which of them gets it.

use std::collections::BTreeSet;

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
pub struct Index(BTreeSet<Claim>);

#[derive(Default, Eq, Ord, PartialEq, PartialOrd)]
struct Claim {
    /// `GROUP/KIND/NAME`.
    stem: Box<str>,
    namespace: Box<str>,
    uid: Box<str>,
}

impl Claim {
    fn new(target: &Target, namespace: &str, uid: &str) -> Self {
        let stem = [target.of.group(), &target.of.kind, &target.name].join("/");
        Self { stem: stem.into(), namespace: namespace.into(), uid: uid.into() }
    }
}

impl Index {
    pub fn add(&mut self, target: &Target, uid: &str) {
        self.0.insert(Claim::new(target, &target.namespace, uid));
    }

    pub fn remove(&mut self, target: &Target, uid: &str) {
        self.0.remove(&Claim::new(target, &target.namespace, uid));
    }

    /// Each Work that names the object, with the namespace that it gives.
    pub fn find(&self, target: &Target, namespaced: bool) -> Vec<(&str, &str)> {
        let first = Claim::new(target, if namespaced { &target.namespace } else { "" }, "");
        let same = |claim: &&Claim| {
            claim.stem == first.stem && (!namespaced || claim.namespace == first.namespace)
        };
        let claims = self.0.range(&first..).take_while(same);
        claims.map(|claim| (&*claim.uid, &*claim.namespace)).collect()
    }

    /// The Work of each claim to an object of this kind.
    pub fn of_kind(&self, group: &str, kind: &str) -> impl Iterator<Item = &str> {
        let first = Claim { stem: format!("{group}/{kind}/").into(), ..Claim::default() };
        let claims = self.0.range(&first..);
        claims.take_while(move |claim| claim.stem.starts_with(&*first.stem)).map(|it| &*it.uid)
    }
}
